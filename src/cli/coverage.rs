//! `mcp-t coverage`

use serde_json::json;

use super::options::VariableFlags;
use super::{Outcome, Output, options};
use crate::record::{Run, Status};
use crate::report::style;
use crate::report::style::{BOLD, DIM, PLAIN, WARNING, paint};
use crate::report::table::table;
use crate::servers::ServerInventory;
use crate::store::RunStore;
use crate::suite;
use crate::suite::file::{Problem, Variables};
use crate::suite::{Caller, Suite, SuiteType};
use crate::toolbox::Coverage;
use crate::util::{secrets, text};

#[derive(clap::Args)]
pub struct Arguments {
    /// A suite's id or file
    suite: String,
    /// A server's id, a file, a URL or a quoted command line; optional if the suite names one
    server: Option<String>,
    /// The server as a command
    #[arg(last = true, conflicts_with = "server")]
    command: Vec<String>,
    /// Exit with 1 if less than this percentage was exercised
    #[arg(long, value_name = "PERCENT", value_parser = options::parse_percent)]
    min: Option<f64>,
    /// Count what the server offers to this one of its identities
    #[arg(long, value_name = "NAME")]
    identity: Option<String>,
    /// Look for the run in the global folder
    #[arg(long)]
    global: bool,
    #[command(flatten)]
    variables: VariableFlags,
}

pub async fn run(arguments: Arguments, output: Output) -> Outcome {
    let (environment, variables) = arguments.variables.load()?;
    let [source] = &suite::find_suites(&arguments.suite)?[..] else {
        return Err(format!("{} holds several suites; name one of its files", arguments.suite).into());
    };
    let suite = Suite::read(source, &variables, None)
        .or_else(|_| Suite::read(source, &Variables::lenient(environment), None))?;
    if suite.kind != SuiteType::Conversational {
        return Err(format!(
            "coverage is for suites of steps and conversations, and `{}` is a {} suite",
            suite.id,
            suite.kind.word()
        )
        .into());
    }
    let server = options::server(arguments.server.as_deref(), &arguments.command, &variables)?
        .map_or_else(|| options::only_server(&suite), Ok)?;
    let has_suite = |run: &Run| run.suite_path(&suite.id).is_some();
    let store = RunStore::new(arguments.global)?;
    let path = store.files().into_iter().find(|path| {
        super::show::head_or_warn(path).is_some_and(|run| {
            has_suite(&run)
                && std::iter::once(&run.server_config)
                    .chain(&run.other_servers)
                    .any(|own| own["name"] == server.name.as_str())
        })
    });
    let (run, entries) = RunStore::read(&path.ok_or_else(|| {
        Problem::new(format!("the suite `{}` has not been run here on {}", suite.id, server.name))
            .help(format!("run it first: mcp-t run {}", arguments.suite))
    })?)?;
    let offer = ServerInventory::of(&server, &Caller::named(arguments.identity.clone()), &variables).await?;
    let own = || entries.iter().filter(|entry| entry.suite_id == suite.id);
    let coverage = Coverage::of(&offer, own());
    let percent = coverage.percent().ok_or_else(|| format!("{} offers no tools, resources or prompts", server.name))?;
    let mut warnings = offer.warnings;
    warnings.extend(
        (own().count() < suite.cases.len())
            .then(|| format!("that run had only {} of the suite's {} cases", own().count(), suite.cases.len())),
    );
    warnings.extend(run.replayed.then(|| crate::report::replay_notice().to_owned()));
    let is_enough = arguments.min.is_none_or(|least| percent >= least);
    if output.json {
        let mut document = json!({"suite_id": suite.id, "run_id": run.run_id, "percent": percent, "min": arguments.min, "passed": is_enough, "warnings": warnings});
        document["summary"] = coverage
            .counts()
            .into_iter()
            .map(|(kind, covered, total)| (kind, json!({"covered": covered, "total": total})))
            .collect();
        (document["tools"], document["resources"], document["prompts"]) =
            (json!(coverage.tools), json!(coverage.resources), json!(coverage.prompts));
        style::json(&secrets::redacted_document(document));
    } else {
        style::out(
            &(paint(BOLD, &suite.name)
                + &paint(
                    PLAIN,
                    &format!(" on {}, run of {}", server.name, run.local_time().strftime("%Y-%m-%d %H:%M")),
                )),
        );
        show(&coverage);
        warnings
            .iter()
            .for_each(|warning| style::out(&format!("{} {}", paint(WARNING, "warning:"), paint(PLAIN, warning))));
        let against = arguments
            .min
            .map(|least| format!(", {} the minimum of {least}%", if is_enough { "which meets" } else { "below" }))
            .unwrap_or_default();
        // Rounded down, so that 99.96 does not read as all.
        style::out(&paint(
            style::of(if is_enough { Status::Passed } else { Status::Failed }),
            &format!("{}% exercised{against}", (percent * 10.0).floor() / 10.0),
        ));
    }
    Ok(u8::from(!is_enough))
}

fn show(coverage: &Coverage) {
    let kinds = [("tool", &coverage.tools), ("resource", &coverage.resources), ("prompt", &coverage.prompts)];
    let rows =
        kinds.into_iter().flat_map(|(kind, items)| items.iter().map(move |item| (kind, item))).map(|(kind, item)| {
            let uses = match (item.uses, item.successes) {
                (0, _) => paint(style::of(Status::Failed), "none"),
                (uses, 0) => paint(WARNING, &format!("{uses}, all refused")),
                (uses, _) => uses.to_string(),
            };
            let unused: Vec<&str> = item
                .parameters
                .iter()
                .filter(|parameter| !parameter.covered)
                .map(|parameter| parameter.name.as_str())
                .collect();
            vec![
                paint(DIM, kind),
                paint(PLAIN, &text::excerpt(&item.name, 80)),
                uses,
                paint(PLAIN, &text::excerpt(&unused.join(", "), 120)),
            ]
        });
    style::out(&table(&["Kind", "Name", "Uses", "Parameters never given"], rows));
    let counts = coverage
        .counts()
        .into_iter()
        .filter(|(.., total)| *total > 0)
        .map(|(kind, covered, total)| format!("{covered} of {total} {kind}"));
    style::out(&counts.collect::<Vec<_>>().join(", "));
}
