//! Which server a pipeline names, going by its suites.

use crate::suite::{ServerFile, Suite};

pub(super) const DEMO: &str = "demo";

fn references(suites: &[Suite]) -> impl Iterator<Item = &str> {
    let choices = suites.iter().flat_map(|suite| &suite.servers);
    choices.filter_map(|choice| choice.reference())
}

/// The first server that a suite refers to, or else the first that one defines and that a single word can stand for.
pub(super) fn named_by(suites: &[Suite]) -> Option<String> {
    if let Some(reference) = references(suites).next() {
        return Some(reference.to_owned());
    }
    let mut choices = suites.iter().flat_map(|suite| &suite.servers);
    choices.find_map(|choice| url_or_command(choice.inline()?))
}

/// `None` if it takes more than that to reach the server.
fn url_or_command(server: &ServerFile) -> Option<String> {
    let description = server.describe();
    if !description.env.is_empty() || !description.headers.is_empty() || description.cwd.is_some() {
        return None;
    }
    let line = description.url.xor(description.command)?;
    (!line.contains('$')).then_some(line)
}

pub(super) fn uses_demo(suites: &[Suite]) -> bool {
    references(suites).any(|reference| reference == DEMO)
}

/// Whether every suite has just this one server.
pub(super) fn is_only_one(suites: &[Suite], server: &str) -> bool {
    suites
        .iter()
        .all(|suite| matches!(&suite.servers[..], [only] if only.reference() == Some(server)))
}
