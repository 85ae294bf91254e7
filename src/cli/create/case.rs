//! `mcp-t create test-case`

use std::sync::Arc;

use serde_json::{Map, Value, json};

use super::report;
use crate::cli::Output;
use crate::cli::wizard::{Stop, Wizard};
use crate::suite::file::{Problem, Source, Variables};
use crate::suite::{SearchPath, Suite, SuiteType};
use crate::util::environment::Environment;
use crate::{author, suite};

#[derive(clap::Args)]
pub struct Arguments {
    /// The suite's id or file
    #[arg(long, value_name = "ID")]
    suite_id: String,
    /// The new case's id
    #[arg(long, visible_alias = "test-id")]
    id: Option<String>,
    /// Look for the suite in the global folder only
    #[arg(long)]
    global: bool,
    /// What the simulated user says first
    #[arg(
        long,
        visible_alias = "user-message",
        value_name = "TEXT",
        help_heading = "A conversation",
        conflicts_with = "call"
    )]
    message: Option<String>,
    /// What must be true afterwards; give it once for each criterion
    #[arg(
        long,
        visible_alias = "success-criteria",
        value_name = "TEXT",
        help_heading = "A conversation",
        conflicts_with = "call"
    )]
    criteria: Vec<String>,
    /// A tool that the agent must call
    #[arg(long, value_name = "TOOL", help_heading = "A conversation", conflicts_with = "call")]
    expect_tool: Vec<String>,
    /// The tool to call, with no model
    #[arg(long, value_name = "TOOL", help_heading = "A call")]
    call: Option<String>,
    /// Its arguments
    #[arg(long, value_name = "JSON", help_heading = "A call", requires = "call", value_parser = parse_arguments)]
    with: Option<Value>,
    /// Text that its result must have
    #[arg(long, value_name = "TEXT", help_heading = "A call", requires = "call")]
    contains: Option<String>,
    /// In a compliance or security suite, the categories or groups to check
    #[arg(long, value_name = "NAMES", value_delimiter = ',', conflicts_with_all = ["message", "criteria", "call", "expect_tool"])]
    checks: Vec<String>,
    /// Seconds for the whole case
    #[arg(long, value_name = "SECONDS", value_parser = clap::value_parser!(u32).range(1..))]
    timeout: Option<u32>,
    /// Kept in the case's metadata
    #[arg(long)]
    category: Option<String>,
    /// Kept in the case's metadata
    #[arg(long)]
    priority: Option<String>,
}

fn parse_arguments(written: &str) -> Result<Value, String> {
    serde_json::from_str(written)
        .ok()
        .filter(Value::is_object)
        .ok_or_else(|| "write a JSON object, such as {\"a\": 1}".to_owned())
}

fn call(tool: &str, with: Option<&Value>, contains: Option<&str>) -> Value {
    let mut step = json!({"call": tool});
    with.filter(|with| **with != json!({})).into_iter().for_each(|with| step["with"] = with.clone());
    contains.into_iter().for_each(|text| step["expect"] = json!([{"path": "$.text", "contains": text}]));
    json!({"steps": [step]})
}

impl Arguments {
    fn conversational(&self, wizard: Option<Wizard>) -> Result<Value, Stop> {
        let (mut message, mut criteria) = (self.message.clone(), self.criteria.clone());
        if let Some(tool) = &self.call {
            return Ok(call(tool, self.with.as_ref(), self.contains.as_deref()));
        }
        if let Some(wizard) = wizard {
            let kinds =
                ["a conversation   a simulated user, an agent and a judge", "a call           one tool, with no model"];
            if message.is_none() && criteria.is_empty() && wizard.choose("What kind of case?", &kinds)? == 1 {
                let (tool, with) = (
                    wizard.required("The tool:", None)?,
                    wizard.checked("Its arguments, as JSON:", Some("{}"), parse_arguments)?,
                );
                return Ok(call(&tool, Some(&with), wizard.optional("Text that the result must have:")?.as_deref()));
            }
            if message.is_none() {
                message = Some(wizard.required("What does the user say first?", None)?);
            }
            if criteria.is_empty() {
                criteria.push(wizard.required("What must be true afterwards?", None)?);
                while let Some(more) = wizard.optional("Anything else?")? {
                    criteria.push(more);
                }
            }
        }
        let Some(message) = message.filter(|_| !criteria.is_empty() || !self.expect_tool.is_empty()) else {
            return Err(Problem::new("this suite's case needs to say what it does")
                .help("pass --message TEXT with --criteria TEXT, or --call TOOL")
                .into());
        };
        let mut case = json!({"user_message": message});
        if !criteria.is_empty() {
            case["success_criteria"] = criteria.into();
        }
        if !self.expect_tool.is_empty() {
            case["expect_tools"] = json!({"called": self.expect_tool});
        }
        Ok(case)
    }

    fn checking(&self, source: &Source, kind: SuiteType, wizard: Option<Wizard>) -> Result<Value, Stop> {
        let (key, known) = match kind {
            SuiteType::Compliance => {
                ("check_categories", &["handshake", "capabilities", "tools", "resources", "advanced", "auth"][..])
            }
            _ => ("vulnerability_checks", &["auth", "injection", "poisoning", "secrets", "rate_limit"][..]),
        };
        let checks: Vec<&str> = match wizard {
            _ if !self.checks.is_empty() => self.checks.iter().map(|name| name.trim()).collect(),
            Some(wizard) => {
                wizard.choose_some("What does it check?", known)?.into_iter().map(|index| known[index]).collect()
            }
            None => {
                return Err(Problem::new(format!("a {} case needs --checks", kind.word()))
                    .help(crate::util::text::suggest("", known.iter().copied()))
                    .into());
            }
        };
        let mut case = json!({key: checks});
        let literal = source.literal().unwrap_or_default();
        if kind == SuiteType::Security && literal["auth_method"].is_null() {
            case["auth_method"] = literal["test_cases"][0]["auth_method"].as_str().unwrap_or("auto").into();
        }
        Ok(case)
    }
}

fn find(arguments: &Arguments) -> Result<Arc<Source>, Stop> {
    let id = &arguments.suite_id;
    if arguments.global {
        let path = author::Scope::new(true)?.existing(SearchPath::Suites, id).pop();
        return Ok(Source::read(&path.ok_or_else(|| format!("the global folder has no suite `{id}`"))?)?);
    }
    match &suite::find_suites(id)?[..] {
        [source] if !suite::built_in_suites().any(|own| own.path == source.path && !source.path.is_file()) => {
            Ok(source.clone())
        }
        [_] => Err(Problem::new(format!("`{id}` is built in, and has no file to add to"))
            .help("make one with `mcp-t create suite`")
            .into()),
        _ => Err(format!("{id} holds several suites; name one of its files").into()),
    }
}

fn case_ids(suite: &Suite) -> Vec<String> {
    suite.cases.iter().map(|case| case.id.clone()).collect()
}

fn next_id(taken: &[String]) -> String {
    (taken.len() + 1..).map(|number| format!("test_{number}")).find(|id| !taken.contains(id)).unwrap_or_default()
}

pub fn run(arguments: &Arguments, output: Output) -> Result<u8, Stop> {
    let source = find(arguments)?;
    let suite = Suite::read(&source, &Variables::lenient(Environment::load()?.into()), None)?;
    let is_for_checks = suite.kind != SuiteType::Conversational;
    let is_for_talk = arguments.message.is_some()
        || arguments.call.is_some()
        || !arguments.criteria.is_empty()
        || !arguments.expect_tool.is_empty();
    if is_for_checks && is_for_talk || !is_for_checks && !arguments.checks.is_empty() {
        return Err(format!(
            "these flags are not for a {} suite, which {} is",
            suite.kind.word(),
            source.path.display()
        )
        .into());
    }
    let is_told = !arguments.checks.is_empty()
        || arguments.call.is_some()
        || arguments.message.is_some() && !(arguments.criteria.is_empty() && arguments.expect_tool.is_empty());
    let wizard = Wizard::start(!is_told);
    let taken = case_ids(&suite);
    let default = next_id(&taken);
    let is_free = move |id: &str| {
        if id.is_empty() || taken.iter().any(|known| known == id) {
            Err(format!("the suite already has a case `{id}`"))
        } else {
            Ok(id.to_owned())
        }
    };
    let chosen_id = match (&arguments.id, wizard) {
        (Some(id), _) => Some(is_free(id.trim())?),
        (None, Some(wizard)) => Some(wizard.checked("The case's id:", Some(&default), is_free)?),
        (None, None) => None,
    };
    let body = if is_for_checks {
        arguments.checking(&source, suite.kind, wizard)?
    } else {
        arguments.conversational(wizard)?
    };
    // Only now, so that nobody waits for a wizard. Another command may have taken the default id meanwhile.
    let edit = author::SuiteEdit::open(&source)?;
    let id = match chosen_id {
        Some(id) => id,
        None => next_id(&case_ids(&edit.suite()?)),
    };
    let mut case: Map<String, Value> = [("test_id".to_owned(), id.clone().into())]
        .into_iter()
        .chain(body.as_object().cloned().unwrap_or_default())
        .collect();
    case.extend(arguments.timeout.map(|seconds| ("timeout_seconds".to_owned(), seconds.into())));
    let metadata: Value = [("category", &arguments.category), ("priority", &arguments.priority)]
        .into_iter()
        .filter_map(|(key, value)| Some((key, value.clone()?)))
        .collect();
    case.extend((metadata != json!({})).then(|| ("metadata".to_owned(), metadata)));
    edit.add(&[case.into()])?;
    let words = ["mcp-t", "run", &arguments.suite_id]
        .into_iter()
        .chain(suite.servers.is_empty().then_some("SERVER"))
        .chain(["--case", &id]);
    report(
        output,
        &format!("Added `{}` to", crate::util::text::printable(&id)),
        &[&source.path],
        &[],
        &crate::util::text::shell_line(words),
    );
    Ok(0)
}
