//! `mcp-t compare`

use super::options::StoreFlag;
use super::{Outcome, Output};
use crate::record::{Comparison, Status};
use crate::report::style::{DIM, paint};
use crate::report::{style, terminal};
use crate::store::Baseline;

#[derive(clap::Args)]
pub struct Arguments {
    /// The earlier run and the later one; by default the last two. With --baseline, only the later
    #[arg(value_name = "RUN", num_args = 0..=2)]
    runs: Vec<String>,
    /// The baseline, or the run's file, to compare with
    #[arg(long, value_name = "NAME")]
    baseline: Option<String>,
    #[command(flatten)]
    store: StoreFlag,
}

pub fn run(arguments: &Arguments, output: Output) -> Outcome {
    let store = arguments.store.store()?;
    let open = |wanted: &str| match store.find(wanted) {
        Ok(path) => Baseline::read(&path, None),
        Err(why) => Baseline::read(&store.find_baseline(wanted).map_err(|_| why)?, Some(wanted)),
    };
    let run = |index: usize, otherwise| open(arguments.runs.get(index).map_or(otherwise, String::as_str));
    let (before, after) = match &arguments.baseline {
        Some(_) if arguments.runs.len() > 1 => {
            return Err("give either two runs, or --baseline and at most one".to_owned().into());
        }
        Some(name) => (store.baseline(name)?, run(0, "latest")?),
        None => (run(0, "previous")?, run(1, "latest")?),
    };
    if before.name.is_some() {
        before.check_suites_of(&after.run).map_err(|error| error.to_string())?;
    }
    let mut found = Comparison::of(&before, &after.run, &after.outcomes);
    found.warnings.extend((before.run.run_id == after.run.run_id).then(|| "both sides are the same run".to_owned()));
    let code = found.exit_code(&after.run);
    if output.json {
        style::json(&found);
    } else {
        style::out(&format!(
            "{} {}",
            terminal::heading(&after.run),
            paint(DIM, &format!("run {}", after.run.short_id()))
        ));
        terminal::comparison(&found, if code == 0 { Status::Passed } else { Status::Error });
    }
    Ok(code)
}
