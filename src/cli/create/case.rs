//! `mcp-t create test-case`

use serde_json::Value;

use crate::author::case::{CaseBody, CaseError, CaseIds, NewCase, TargetSuite};
use crate::cli::next_run::run_command;
use crate::cli::wizard::{Stop, Wizard};
use crate::cli::written::Written;
use crate::suite::file::Problem;
use crate::suite::{SearchPath, SuiteType};
use crate::util::text;

#[derive(clap::Args)]
pub struct Arguments {
    /// The suite's id or file; asked for if left out
    #[arg(long, value_name = "ID")]
    suite_id: Option<String>,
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

#[derive(Debug, thiserror::Error)]
#[error(r#"write a JSON object, such as {{"a": 1}}"#)]
struct NotAnObject;

fn parse_arguments(written: &str) -> Result<Value, NotAnObject> {
    serde_json::from_str(written)
        .ok()
        .filter(Value::is_object)
        .ok_or(NotAnObject)
}

pub fn create(arguments: &Arguments) -> Result<Written, Stop> {
    let suite_id = arguments.suite_id()?;
    let target = TargetSuite::find(&suite_id, arguments.global)?;
    let kind = target.suite.kind;
    if !arguments.fit(kind) {
        return Err(CaseError::WrongKind {
            kind: kind.word(),
            path: target.source.path.clone(),
        }
        .into());
    }
    let wizard = Wizard::start(!arguments.are_complete());
    let id = arguments.id(CaseIds::of(&target.suite), wizard)?;
    let body = match kind {
        SuiteType::Conversational => arguments.call_or_conversation(wizard)?,
        _ => arguments.checks(&target, wizard)?,
    };
    let id = target.add(NewCase {
        id,
        body,
        timeout_seconds: arguments.timeout,
        category: arguments.category.clone(),
        priority: arguments.priority.clone(),
    })?;

    let next = run_command(&suite_id, Some(&id), None);
    Ok(Written::new(
        format!("Added `{}` to", text::printable(&id)),
        vec![target.source.path.clone()],
        next,
    ))
}

impl Arguments {
    fn suite_id(&self) -> Result<String, Stop> {
        if let Some(id) = &self.suite_id {
            return Ok(id.clone());
        }
        let files = SearchPath::Suites.files(self.global);
        let choices: Vec<(String, String)> = files.into_iter().map(|(id, _)| (id.clone(), id)).collect();
        if choices.is_empty() {
            let problem = Problem::new("there is no suite to add a case to");
            return Err(problem.help("make one with `mcp-t create suite`").into());
        }
        let Some(wizard) = Wizard::start(true) else {
            let ids = text::suggest("", choices.iter().map(|(id, _)| id.as_str()));
            let problem = Problem::new("there is no terminal on which to ask for the suite");
            return Err(problem.help(format!("pass --suite-id ID; {ids}")).into());
        };
        wizard.pick("Which suite?", &choices)
    }

    fn have_expectation(&self) -> bool {
        !self.criteria.is_empty() || !self.expect_tool.is_empty()
    }

    fn fit(&self, kind: SuiteType) -> bool {
        match kind {
            SuiteType::Conversational => self.checks.is_empty(),
            _ => self.message.is_none() && self.call.is_none() && !self.have_expectation(),
        }
    }

    fn are_complete(&self) -> bool {
        let is_conversation = self.message.is_some() && self.have_expectation();
        is_conversation || self.call.is_some() || !self.checks.is_empty()
    }

    fn id(&self, taken: CaseIds, wizard: Option<Wizard>) -> Result<Option<String>, Stop> {
        if let Some(id) = &self.id {
            return Ok(Some(taken.check_free(id.trim())?));
        }
        let Some(wizard) = wizard else { return Ok(None) };
        let default = taken.next_free();
        wizard
            .checked("The case's id:", Some(&default), move |id| taken.check_free(id))
            .map(Some)
    }

    fn call_or_conversation(&self, wizard: Option<Wizard>) -> Result<CaseBody, Stop> {
        if let Some(tool) = &self.call {
            return Ok(CaseBody::Call {
                tool: tool.clone(),
                arguments: self.with.clone(),
                contains: self.contains.clone(),
            });
        }
        match (wizard, &self.message) {
            (Some(wizard), None) if self.criteria.is_empty() && wants_call(wizard)? => ask_call(wizard),
            (Some(wizard), _) => self.ask_conversation(wizard),
            (None, Some(message)) if self.have_expectation() => {
                Ok(self.conversation(message.clone(), self.criteria.clone()))
            }
            (None, _) => {
                let help = "pass --message TEXT with --criteria TEXT, or --call TOOL";
                Err(Problem::new("this suite's case needs to say what it does")
                    .help(help)
                    .into())
            }
        }
    }

    fn conversation(&self, message: String, criteria: Vec<String>) -> CaseBody {
        CaseBody::Conversation {
            message,
            criteria,
            expected_tools: self.expect_tool.clone(),
        }
    }

    fn ask_conversation(&self, wizard: Wizard) -> Result<CaseBody, Stop> {
        let message = match &self.message {
            Some(message) => message.clone(),
            None => wizard.required("What does the user say first?", None)?,
        };
        let mut criteria = self.criteria.clone();
        if criteria.is_empty() {
            criteria.push(wizard.required("What must be true afterwards?", None)?);
            while let Some(criterion) = wizard.optional("Anything else?")? {
                criteria.push(criterion);
            }
        }
        Ok(self.conversation(message, criteria))
    }

    fn checks(&self, target: &TargetSuite, wizard: Option<Wizard>) -> Result<CaseBody, Stop> {
        if !self.checks.is_empty() {
            return Ok(CaseBody::Checks(
                self.checks.iter().map(|name| name.trim().to_owned()).collect(),
            ));
        }
        let usual = target.usual_checks();
        let Some(wizard) = wizard else {
            let problem = Problem::new(format!("a {} case needs --checks", target.suite.kind.word()));
            return Err(problem.help(text::suggest("", usual.iter().copied())).into());
        };
        let choices: Vec<(&str, String)> = usual.iter().map(|&name| (name, name.to_owned())).collect();
        Ok(CaseBody::Checks(wizard.pick_some("What does it check?", &choices)?))
    }
}

fn wants_call(wizard: Wizard) -> Result<bool, Stop> {
    let choices = [
        ("a conversation   a simulated user, an agent and a judge", false),
        ("a call           one tool, with no model", true),
    ];
    wizard.pick("What kind of case?", &choices)
}

fn ask_call(wizard: Wizard) -> Result<CaseBody, Stop> {
    Ok(CaseBody::Call {
        tool: wizard.required("The tool:", None)?,
        arguments: Some(wizard.checked("Its arguments, as JSON:", Some("{}"), parse_arguments)?),
        contains: wizard.optional("Text that the result must have:")?,
    })
}
