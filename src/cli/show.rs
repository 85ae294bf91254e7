//! `mcp-t show`

use std::sync::Arc;

use serde::Serialize;
use serde_json::{Value, json};

use super::output::{Outcome, Output, Printable};
use super::show_run::show_run;
use crate::record::{ServerDescription, SuiteDescription};
use crate::report::style::{PLAIN, paint};
use crate::report::table::table;
use crate::store::RunStore;
use crate::suite;
use crate::suite::file::Variables;
use crate::suite::{Body, Case, Suite, SuiteType, Waiver};
use crate::util::environment::Environment;
use crate::util::{UserError, json, secrets};

#[derive(clap::Args)]
pub struct Arguments {
    #[command(subcommand)]
    subject: Subject,
}

#[derive(clap::Subcommand)]
enum Subject {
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
        /// Show only the cases with these ids, and cut nothing from them; `*` matches any text
        #[arg(long = "case", value_name = "ID")]
        cases: Vec<String>,
        /// Look in the global folder
        #[arg(long)]
        global: bool,
    },
}

#[derive(Debug, thiserror::Error)]
#[error("{0} holds several suites; name one of its files")]
struct SeveralSuites(String);

impl UserError for SeveralSuites {}

pub fn run(arguments: &Arguments, output: Output) -> Outcome {
    let variables = Variables::lenient(Arc::new(Environment::load()?));
    match &arguments.subject {
        Subject::Server { id } => {
            let server = suite::find_server(id, None, &variables, &[])?;
            Ok(output.print(&ShownServer(server.describe())))
        }
        Subject::Suite { id } => {
            let [source] = &suite::find_suites(id)?[..] else {
                return Err(SeveralSuites(id.clone()).into());
            };
            let suite = Suite::read(source, &variables, None)?;
            Ok(output.print(&ShownSuite::of(&suite)))
        }
        Subject::Run { id, cases, global } => show_run(&RunStore::new(*global)?.find(id)?, cases, output),
    }
}

#[derive(Serialize)]
struct ShownServer(ServerDescription);

impl Printable for ShownServer {
    fn render(&self) -> Vec<String> {
        vec![settings_table(&json!(self.0))]
    }
}

#[derive(Serialize)]
struct ShownSuite<'a> {
    #[serde(flatten)]
    description: SuiteDescription,
    test_cases: Vec<Value>,
    #[serde(skip)]
    suite: &'a Suite,
}

impl<'a> ShownSuite<'a> {
    fn of(suite: &'a Suite) -> Self {
        let test_cases = suite
            .cases
            .iter()
            .map(|case| secrets::redacted_document(describe(case)))
            .collect();
        Self {
            description: suite.describe(),
            test_cases,
            suite,
        }
    }

    fn conversations_table(&self) -> String {
        let mut rows = Vec::new();
        for (case, described) in self.suite.cases.iter().zip(&self.test_cases) {
            let opening = if described["user_message"].is_null() {
                "steps"
            } else {
                "user_message"
            };
            rows.push(vec![
                cell(&described["test_id"]),
                cell(&described[opening]),
                cell(&described["success_criteria"]),
                cell(&case.labels().into()),
            ]);
        }
        table(&["Case", "Message or steps", "Criteria", "Tags"], rows)
    }

    fn checks_table(&self) -> String {
        let mut rows = Vec::new();
        for described in &self.test_cases {
            let mut settings = described.as_object().cloned().unwrap_or_default();
            settings.retain(|key, value| key != "test_id" && !value.is_null() && *value != json!([]));
            rows.push(vec![cell(&described["test_id"]), cell(&settings.into())]);
        }
        table(&["Case", "Settings"], rows)
    }
}

impl Printable for ShownSuite<'_> {
    fn render(&self) -> Vec<String> {
        let is_conversational = self.suite.kind == SuiteType::Conversational;
        let cases = if is_conversational {
            self.conversations_table()
        } else {
            self.checks_table()
        };
        vec![settings_table(&json!(self.description)), cases]
    }
}

/// A line for each item or field.
fn cell(value: &Value) -> String {
    let field = |(key, value): (&String, &Value)| format!("{}: {}", paint(PLAIN, key), cell(value).replace('\n', ", "));
    let lines: Vec<String> = match value {
        Value::Null => Vec::new(),
        Value::Array(items) => items.iter().map(cell).collect(),
        Value::Object(fields) => fields.iter().map(field).collect(),
        plain => vec![paint(PLAIN, &json::as_text(plain))],
    };
    lines.join("\n")
}

fn settings_table(settings: &Value) -> String {
    let mut rows = Vec::new();
    for (key, value) in settings.as_object().into_iter().flatten() {
        if !value.is_null() {
            rows.push(vec![key.clone(), cell(value)]);
        }
    }
    table(&["Setting", "Value"], rows)
}

fn describe(case: &Case) -> Value {
    let waivers = |waivers: &[Waiver]| waivers.iter().map(Waiver::as_flag).collect::<Vec<_>>();
    let of_body = match &case.body {
        Body::Conversational(body) => json!({
            "user_message": body.user_message.as_deref(),
            "steps": body.steps.iter().map(|step| step.describe()).collect::<Vec<_>>(),
            "success_criteria": body.expectations.iter().flat_map(|expectations| expectations.criteria.iter()).collect::<Vec<_>>(),
            "expect_first_call": body.first_call.as_deref().map(ToString::to_string),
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
    let mut described = json!({"test_id": case.id});
    for (key, value) in of_body.as_object().into_iter().flatten() {
        described[key] = value.clone();
    }
    described["tags"] = json!(case.common.tags);
    described["metadata"] = json!(case.metadata);
    described["skip"] = json!(case.common.skip);
    described["timeout_seconds"] = json!(case.common.timeout.as_secs_f64());
    described
}
