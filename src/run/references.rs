//! Checks the identities and servers that a suite names.

use super::plan;
use crate::suite::file::{Problem, Problems};
use crate::suite::{Caller, Case, ServerFile, Step, Suite, SuiteType};
use crate::util::text;

pub fn check_references(suite: &Suite, servers: &[ServerFile], problems: &mut Problems) {
    if suite.kind != SuiteType::Conversational && servers.len() > 1 {
        let message = format!(
            "{} names several servers, and a {} suite checks one",
            suite.path.display(),
            suite.kind.word()
        );
        problems.push(Problem::new(message).help("name one under `server`, and run the suite once for each"));
    }
    for file in servers {
        check_private_data(file, problems);
    }
    for case in &suite.cases {
        if let Some(caller) = &case.caller {
            check_caller(caller, &case.at, servers, problems);
        }
    }
    let steps: Vec<&Step> = suite
        .cases
        .iter()
        .flat_map(Case::all_steps)
        .chain(plan::fixture_steps(suite))
        .collect();
    for step in &steps {
        if let Some(caller) = &step.caller {
            check_caller(caller, &step.at, servers, problems);
        }
    }
    let server_names: Vec<&str> = servers.iter().map(|file| file.name.as_str()).collect();
    for step in &steps {
        if let Some(name) = &step.server
            && is_unknown(name, &server_names)
        {
            let help = text::suggest(name, server_names.iter().copied());
            problems.push(Problem::new(format!("{}: the suite has no server `{name}`", step.at)).help(help));
        }
    }
}

fn check_private_data(file: &ServerFile, problems: &mut Problems) {
    let server = &file.server;
    for (name, _) in &server.claims.private {
        if server.identities().all(|known| known != name) {
            let message = format!("`security.private` names `{name}`, which is no identity of the server");
            problems.push(Problem::new(message).help(text::suggest(name, server.identities())));
        }
    }
}

/// `at` is the file and line that name the caller.
fn check_caller(caller: &Caller, at: &str, servers: &[ServerFile], problems: &mut Problems) {
    let identities: Vec<&str> = servers.iter().flat_map(|file| file.server.identities()).collect();
    if let Some(name) = &caller.identity
        && is_unknown(name, &identities)
    {
        let help = text::suggest(name, identities.iter().copied());
        problems.push(Problem::new(format!("{at}: the server has no identity `{name}`")).help(help));
    }
    if !caller.headers.is_empty() && servers.iter().all(|file| !file.server.is_http()) {
        problems.push(Problem::new(format!(
            "{at}: `headers` need an HTTP server, and this one speaks stdio"
        )));
    }
}

/// A name that holds a variable is checked later, when it has its value.
fn is_unknown(name: &str, known: &[&str]) -> bool {
    !name.contains('$') && !known.contains(&name)
}
