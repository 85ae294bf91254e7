//! `mcp-t coverage`

use serde::{Serialize, Serializer};
use serde_json::{Value, json};

use super::options::{self, SuiteArguments};
use super::output::{Outcome, Output, Printable, exit_code_of, warn_left_out, warning_line};
use crate::record::Status;
use crate::report::style;
use crate::report::style::{BOLD, DIM, PLAIN, WARNING, paint};
use crate::report::table::table;
use crate::store::RunStore;
use crate::suite::file::Variables;
use crate::suite::{Caller, Suite};
use crate::toolbox::coverage::{Coverage, CoverageRequest, CoveredItem, SuiteCoverage, read_suite};
use crate::util::text;

#[derive(clap::Args)]
#[command(mut_args(without_folders))]
pub struct Arguments {
    #[command(flatten)]
    target: SuiteArguments,
    /// Exit with 1 if less than this percentage was exercised
    #[arg(long, value_name = "PERCENT", value_parser = options::parse_percent)]
    min: Option<f64>,
    /// Count what the server offers to this one of its identities
    #[arg(long, value_name = "NAME")]
    identity: Option<String>,
    /// Look for the run in the global folder
    #[arg(long)]
    global: bool,
}

/// Unlike `mut_arg`, this leaves the arguments in their order.
fn without_folders(argument: clap::Arg) -> clap::Arg {
    if argument.get_id() == "suite" {
        return argument.help("A suite's id or file");
    }
    argument
}

pub async fn run(arguments: Arguments, output: Output) -> Outcome {
    let target = &arguments.target;
    let (environment, variables) = target.variables.load()?;
    let suite = read_suite(&target.suite, &variables, &Variables::lenient(environment))?;
    let server = match options::server(target.server.as_deref(), &target.command, &variables)? {
        Some(server) => server,
        None => options::only_server(&suite)?,
    };
    let request = CoverageRequest {
        suite: &suite,
        written: &target.suite,
        server: &server,
        caller: Caller::named(arguments.identity.clone()),
        variables: &variables,
        store: RunStore::new(arguments.global)?,
        on_unreadable: &warn_left_out,
    };
    let measured = request.measure().await?;
    Ok(output.print(&CoverageResult {
        suite: &suite,
        server: &server.name,
        measured,
        min_percent: arguments.min,
    }))
}

struct CoverageResult<'a> {
    suite: &'a Suite,
    server: &'a str,
    measured: SuiteCoverage,
    min_percent: Option<f64>,
}

impl CoverageResult<'_> {
    fn status(&self) -> Status {
        match self.min_percent {
            Some(min) if self.measured.percent < min => Status::Failed,
            _ => Status::Passed,
        }
    }

    fn warnings(&self) -> Vec<String> {
        let SuiteCoverage {
            run,
            cases_run,
            inventory,
            ..
        } = &self.measured;
        let mut warnings = inventory.warnings.clone();
        if *cases_run < self.suite.cases.len() {
            warnings.push(format!(
                "that run had only {cases_run} of the suite's {} cases",
                self.suite.cases.len()
            ));
        }
        if run.replayed {
            warnings.push(crate::report::replay_notice().to_owned());
        }
        warnings
    }

    fn conclusion(&self) -> String {
        // Rounded down, so that 99.96 does not read as all.
        let exercised = format!("{}% exercised", (self.measured.percent * 10.0).floor() / 10.0);
        match (self.min_percent, self.status()) {
            (None, _) => exercised,
            (Some(min), Status::Passed) => format!("{exercised}, which meets the minimum of {min}%"),
            (Some(min), _) => format!("{exercised}, below the minimum of {min}%"),
        }
    }
}

impl Serialize for CoverageResult<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let coverage = &self.measured.coverage;
        let summary: Value = coverage
            .counts()
            .into_iter()
            .map(|(kind, count)| (kind, json!(count)))
            .collect();
        let document = json!({
            "suite_id": self.suite.id,
            "run_id": self.measured.run.run_id,
            "percent": self.measured.percent,
            "min": self.min_percent,
            "passed": self.status() == Status::Passed,
            "warnings": self.warnings(),
            "summary": summary,
            "tools": coverage.tools,
            "resources": coverage.resources,
            "prompts": coverage.prompts,
        });
        document.serialize(serializer)
    }
}

impl Printable for CoverageResult<'_> {
    fn render(&self) -> Vec<String> {
        let SuiteCoverage { run, coverage, .. } = &self.measured;
        let of_run = format!(
            " on {}, run of {}",
            self.server,
            run.local_time().strftime("%Y-%m-%d %H:%M")
        );
        let title = paint(BOLD, &self.suite.name) + &paint(PLAIN, &of_run);
        let mut lines = vec![title, item_table(coverage), count_line(coverage)];
        lines.extend(self.warnings().iter().map(|warning| warning_line(warning)));
        lines.push(paint(style::of(self.status()), &self.conclusion()));
        lines
    }

    fn exit_code(&self) -> u8 {
        exit_code_of(self.status())
    }
}

fn item_table(coverage: &Coverage) -> String {
    let mut rows = Vec::new();
    for (kind, items) in [
        ("tool", &coverage.tools),
        ("resource", &coverage.resources),
        ("prompt", &coverage.prompts),
    ] {
        rows.extend(items.iter().map(|item| item_row(kind, item)));
    }
    table(&["Kind", "Name", "Uses", "Parameters never given"], rows)
}

fn item_row(kind: &str, item: &CoveredItem) -> Vec<String> {
    let uses = match (item.uses, item.successes) {
        (0, _) => paint(style::of(Status::Failed), "none"),
        (uses, 0) => paint(WARNING, &format!("{uses}, all refused")),
        (uses, _) => uses.to_string(),
    };
    let unused = item.parameters.iter().filter(|parameter| !parameter.covered);
    let unused: Vec<&str> = unused.map(|parameter| parameter.name.as_str()).collect();
    vec![
        paint(DIM, kind),
        paint(PLAIN, &text::excerpt(&item.name, 80)),
        uses,
        paint(PLAIN, &text::excerpt(&unused.join(", "), 120)),
    ]
}

fn count_line(coverage: &Coverage) -> String {
    let offered = coverage.counts().into_iter().filter(|(_, count)| count.total > 0);
    let counts: Vec<String> = offered
        .map(|(kind, count)| format!("{} of {} {kind}", count.covered, count.total))
        .collect();
    counts.join(", ")
}
