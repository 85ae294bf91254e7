//! The command with which to try a suite that was just written. It has to work as it stands.

use std::sync::Arc;

use crate::author::{ServerChoice, find_one_suite};
use crate::llm::{self, ModelName};
use crate::record::Role;
use crate::suite::file::Variables;
use crate::suite::{Case, Suite};
use crate::util::environment::Environment;
use crate::util::text;

/// Runs the suite, or one case of it. With no model for its conversations, that is a dry run; with no server, all
/// that can be done is to validate it.
pub fn run_command(id: &str, case: Option<&str>, model: Option<&ModelName>) -> String {
    match run_words(id, case, model) {
        Some(words) => text::shell_line(words.iter().map(String::as_str)),
        None => validate_command(id),
    }
}

pub fn validate_command(id: &str) -> String {
    text::shell_line(["mcp-t", "validate", id])
}

fn run_words(id: &str, case: Option<&str>, model: Option<&ModelName>) -> Option<Vec<String>> {
    let environment = Arc::new(Environment::load().ok()?);
    let source = find_one_suite(id).ok()?;
    let suite = Suite::read(&source, &Variables::lenient(environment.clone()), None).ok()?;
    let mut words = vec!["mcp-t".to_owned(), "run".to_owned(), id.to_owned()];
    if suite.servers.is_empty() {
        let variables = Variables::new(&[], environment.clone());
        let [only] = ServerChoice::candidates(false, &variables).try_into().ok()?;
        words.push(only);
    }
    if let Some(case) = case {
        words.extend(["--case".to_owned(), case.to_owned()]);
    }
    let is_run = |one: &&Case| one.common.skip.is_none() && case.is_none_or(|id| one.id == id);
    let needs_model = suite.cases.iter().filter(is_run).any(|case| !case.roles().is_empty());
    let has_model =
        suite.models[Role::Agent].model.is_some() || matches!(llm::default_model(&environment), Ok(Some(_)));
    if let Some(model) = model {
        words.extend(["--model".to_owned(), model.to_string()]);
    } else if needs_model && !has_model {
        words.push("--dry-run".to_owned());
    }
    Some(words)
}
