//! `mcp-t show`

use std::path::Path;
use std::sync::Arc;

use serde_json::{Value, json};

use super::{Outcome, Output};
use crate::record::{Run, StoredRun};
use crate::report::style::{PLAIN, WARNING, paint};
use crate::report::table::table;
use crate::report::{style, terminal};
use crate::store::RunStore;
use crate::suite;
use crate::suite::file::Variables;
use crate::suite::{Body, Case, Suite, SuiteType, Waiver};
use crate::util::environment::Environment;
use crate::util::{json, secrets};

#[derive(clap::Args)]
pub struct Arguments {
    #[command(subcommand)]
    what: What,
}

#[derive(clap::Subcommand)]
enum What {
    /// A server's settings, with their defaults
    Server {
        /// An id or a file
        id: String,
    },
    /// A suite's settings and cases
    Suite {
        /// An id or a file
        id: String,
    },
    /// A run, with its transcripts
    Run {
        /// `latest`, the start of a run's id, or a file
        #[arg(default_value = "latest")]
        id: String,
        /// Look in the global folder
        #[arg(long)]
        global: bool,
    },
}

pub fn run(arguments: &Arguments, output: Output) -> Outcome {
    let variables = Variables::lenient(Arc::new(Environment::load()?));
    match &arguments.what {
        What::Server { id } => {
            let server = suite::find_server(id, None, &variables, &[])?.describe();
            if output.json { style::json(&server) } else { settings(&server) }
        }
        What::Suite { id } => {
            let [source] = &suite::find_suites(id)?[..] else {
                return Err(format!("{id} holds several suites; name one of its files").into());
            };
            show_suite(&Suite::read(source, &variables, None)?, output);
        }
        What::Run { id, global } => {
            let readable = RunStore::read_despite_damage(&RunStore::new(*global)?.find(id)?)?;
            let is_damaged = !readable.damage.is_empty();
            let (run, results) = readable.with_damage_as_errors();
            if output.json {
                style::json(&StoredRun { run: &run, results })
            } else {
                terminal::whole(&run, &results)
            }
            if is_damaged {
                return Ok(2);
            }
        }
    }
    Ok(0)
}

/// For a command that searches the stored runs, and would otherwise use an older one without saying so.
pub(super) fn head_or_warn(path: &Path) -> Option<Run> {
    let warn = |why: &String| style::err(&paint(WARNING, &format!("Left out: {why}")));
    RunStore::read_head(path).inspect_err(warn).ok()
}

fn cell(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::Array(items) => items.iter().map(cell).collect::<Vec<_>>().join("\n"),
        Value::Object(fields) => fields
            .iter()
            .map(|(key, value)| format!("{}: {}", paint(PLAIN, key), cell(value).replace('\n', ", ")))
            .collect::<Vec<_>>()
            .join("\n"),
        plain => paint(PLAIN, &json::as_text(plain)),
    }
}

fn settings(described: &Value) {
    let set = described.as_object().into_iter().flatten().filter(|(_, value)| !value.is_null());
    style::out(&table(&["Setting", "Value"], set.map(|(key, value)| vec![key.clone(), cell(value)])));
}

fn describe(case: &Case) -> Value {
    let waivers = |waivers: &[Waiver]| waivers.iter().map(Waiver::as_flag).collect::<Vec<_>>();
    let own = match &case.body {
        Body::Conversational(body) => json!({
            "user_message": body.user_message.as_deref(),
            "steps": body.steps.iter().map(|step| step.describe()).collect::<Vec<_>>(),
            "success_criteria": body.expectations.iter().flat_map(|expectations| expectations.criteria.iter()).collect::<Vec<_>>(),
            "max_turns": body.dialogue.max_turns,
            "max_tool_calls": body.dialogue.max_tool_calls,
            "context_persistence": body.dialogue.context_persistence,
            "user_patience_level": body.dialogue.patience.word(),
            "conversation_style": body.dialogue.style,
        }),
        Body::Compliance(body) => json!({
            "check_categories": body.categories.iter().map(|category| category.word()).collect::<Vec<_>>(),
            "protocol_version": body.revisions.word(),
            "required_capabilities": body.required_capabilities,
            "strict_mode": body.strict,
            "waivers": waivers(&body.waivers),
        }),
        Body::Security(body) => json!({
            "vulnerability_checks": body.groups.iter().map(|group| group.word()).collect::<Vec<_>>(),
            "auth_method": body.auth_method.map(|method| method.word()),
            "severity_threshold": body.threshold,
            "rate_limit_threshold": body.rate_limit,
            "include_penetration_tests": body.penetration,
            "waivers": waivers(&body.waivers),
        }),
    };
    let common = json!({"tags": case.common.tags, "metadata": case.metadata, "skip": case.common.skip, "timeout_seconds": case.common.timeout.as_secs_f64()});
    [json!({"test_id": case.id}), own, common]
        .iter()
        .filter_map(Value::as_object)
        .flatten()
        .map(|(key, value)| (key, value.clone()))
        .collect()
}

fn show_suite(suite: &Suite, output: Output) {
    let (mut described, cases) =
        (suite.describe(), suite.cases.iter().map(|case| secrets::redacted_document(describe(case))));
    if output.json {
        described["test_cases"] = cases.collect();
        return style::json(&described);
    }
    settings(&described);
    if suite.kind != SuiteType::Conversational {
        let row = |mut described: Value| {
            let id = described["test_id"].take();
            described
                .as_object_mut()
                .into_iter()
                .for_each(|fields| fields.retain(|_, value| !value.is_null() && *value != json!([])));
            vec![cell(&id), cell(&described)]
        };
        return style::out(&table(&["Case", "Settings"], cases.map(row)));
    }
    let row = |(case, described): (&Case, Value)| {
        let does = if described["user_message"].is_null() { &described["steps"] } else { &described["user_message"] };
        vec![cell(&described["test_id"]), cell(does), cell(&described["success_criteria"]), cell(&case.labels().into())]
    };
    style::out(&table(&["Case", "Message or steps", "Criteria", "Tags"], suite.cases.iter().zip(cases).map(row)));
}
