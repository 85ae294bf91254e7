//! Adds one case to the end of a suite.

use std::path::PathBuf;
use std::sync::Arc;

use serde_json::{Map, Value, json};

use super::one_suite::find_one_suite;
use super::scope::Scope;
use super::suite_edit::SuiteEdit;
use crate::suite;
use crate::suite::file::{Problem, Problems, Source, Variables};
use crate::suite::{SearchPath, Suite, SuiteType};
use crate::util::environment::Environment;

#[derive(Debug, thiserror::Error)]
pub enum CaseError {
    #[error("the global folder has no suite `{0}`")]
    NoGlobalSuite(String),
    #[error("these flags are not for a {kind} suite, which {} is", path.display())]
    WrongKind { kind: &'static str, path: PathBuf },
    #[error("the suite already has a case `{0}`")]
    IdTaken(String),
}

impl crate::util::UserError for CaseError {}

/// What a new case does.
pub enum CaseBody {
    Conversation {
        message: String,
        criteria: Vec<String>,
        expected_tools: Vec<String>,
    },
    Call {
        tool: String,
        arguments: Option<Value>,
        contains: Option<String>,
    },
    /// The categories of a compliance suite, or the groups of a security suite.
    Checks(Vec<String>),
}

pub struct NewCase {
    /// `None` for the next of `test_1`, `test_2` and so on.
    pub id: Option<String>,
    pub body: CaseBody,
    pub timeout_seconds: Option<u32>,
    pub category: Option<String>,
    pub priority: Option<String>,
}

/// The ids of a suite's cases.
#[derive(Clone)]
pub struct CaseIds(Vec<String>);

impl CaseIds {
    pub fn of(suite: &Suite) -> Self {
        Self(suite.cases.iter().map(|case| case.id.clone()).collect())
    }

    pub fn next_free(&self) -> String {
        let mut candidates = (self.0.len() + 1..).map(|number| format!("test_{number}"));
        candidates.find(|id| !self.0.contains(id)).unwrap_or_default()
    }

    pub fn check_free(&self, id: &str) -> Result<String, CaseError> {
        if id.is_empty() || self.0.iter().any(|taken| taken == id) {
            return Err(CaseError::IdTaken(id.to_owned()));
        }
        Ok(id.to_owned())
    }
}

/// The suite that a case is added to.
pub struct TargetSuite {
    pub source: Arc<Source>,
    pub suite: Suite,
}

impl TargetSuite {
    pub fn find(id: &str, is_global: bool) -> Result<Self, Problems> {
        let source = if is_global {
            find_global(id)?
        } else {
            find_anywhere(id)?
        };
        let suite = Suite::read(&source, &Variables::lenient(Environment::load()?.into()), None)?;
        Ok(Self { source, suite })
    }

    /// The usual names for [`CaseBody::Checks`] in this suite.
    pub fn usual_checks(&self) -> &'static [&'static str] {
        match self.suite.kind {
            SuiteType::Compliance => &["handshake", "capabilities", "tools", "resources", "advanced", "auth"],
            _ => &["auth", "injection", "poisoning", "secrets", "rate_limit"],
        }
    }

    /// Returns the id that the case got.
    pub fn add(&self, new: NewCase) -> Result<String, Problems> {
        let edit = SuiteEdit::open(&self.source)?;
        // Another command may have added a case since the suite was read.
        let id = match new.id {
            Some(id) => id,
            None => CaseIds::of(&edit.suite()?).next_free(),
        };
        let mut case = json!({"test_id": id});
        self.write_body(new.body, &mut case);
        if let Some(seconds) = new.timeout_seconds {
            case["timeout_seconds"] = seconds.into();
        }
        if let Some(category) = new.category {
            case["metadata"]["category"] = category.into();
        }
        if let Some(priority) = new.priority {
            case["metadata"]["priority"] = priority.into();
        }
        edit.add(&[case])?;
        Ok(id)
    }

    fn write_body(&self, body: CaseBody, case: &mut Value) {
        match body {
            CaseBody::Conversation {
                message,
                criteria,
                expected_tools,
            } => {
                case["user_message"] = message.into();
                if !criteria.is_empty() {
                    case["success_criteria"] = criteria.into();
                }
                if !expected_tools.is_empty() {
                    case["expect_tools"] = json!({"called": expected_tools});
                }
            }
            CaseBody::Call {
                tool,
                arguments,
                contains,
            } => {
                let mut step = json!({"call": tool});
                if let Some(arguments) = arguments
                    && !arguments.as_object().is_some_and(Map::is_empty)
                {
                    step["with"] = arguments;
                }
                if let Some(text) = contains {
                    step["expect"] = json!([{"path": "$.text", "contains": text}]);
                }
                case["steps"] = json!([step]);
            }
            CaseBody::Checks(names) if self.suite.kind == SuiteType::Compliance => {
                case["check_categories"] = names.into();
            }
            CaseBody::Checks(names) => {
                case["vulnerability_checks"] = names.into();
                let document = self.source.literal().unwrap_or_default();
                if document["auth_method"].is_null() {
                    case["auth_method"] = document["test_cases"][0]["auth_method"]
                        .as_str()
                        .unwrap_or("auto")
                        .into();
                }
            }
        }
    }
}

fn find_global(id: &str) -> Result<Arc<Source>, Problems> {
    match Scope::new(true)?.existing(SearchPath::Suites, id).pop() {
        Some(path) => Ok(Source::read(&path)?),
        None => Err(CaseError::NoGlobalSuite(id.to_owned()).into()),
    }
}

fn find_anywhere(id: &str) -> Result<Arc<Source>, Problems> {
    let source = find_one_suite(id)?;
    if !source.path.is_file() && suite::built_in_suites().any(|built_in| built_in.path == source.path) {
        let problem = Problem::new(format!("`{id}` is built in, and has no file to add to"));
        return Err(problem.help("make one with `mcp-t create suite`").into());
    }
    Ok(source)
}
