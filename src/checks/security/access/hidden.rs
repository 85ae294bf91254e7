//! Tools that are left out of the list, and should then be out of reach.

use std::rc::Rc;
use std::sync::LazyLock;

use regex::Regex;
use serde_json::{Value, json};

use super::identities::{User, users};
use crate::checks::plan::Planned;
use crate::checks::security::arrival::{is_lost, undecided};
use crate::checks::security::inconclusive::{Inconclusive, Skip, Unknown};
use crate::checks::security::notes::{Ended, Hit, tried};
use crate::checks::security::pattern::pattern;
use crate::checks::security::replies::{said, works};
use crate::checks::security::scan::{Scan, call_in};
use crate::checks::security::unprobed::Bar;
use crate::checks::words::{got, quoted};
use crate::mcp::verbatim::{Answer, Evidence, ListEnd, ProbeSession};
use crate::mcp::{Listing, Tool};
use crate::util::text;

static UNKNOWN_TOOL: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?i)(unknown|no such|unsupported) tool|\btool\b:? *(\S+ )?(is |was |does )?(not (found|available|exist)|unknown)",
    )
});
static DENIED: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?i)disabled|not (enabled|allowed|permitted)|scope|permission|forbidden|denied|authori[sz]|authenticat|read.only",
    )
});
static ABOUT_ARGUMENTS: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?i)required|missing|validation|invalid (params|arguments)"));

/// The tools that one user is shown.
struct View {
    user: User,
    tools: Vec<Value>,
}

pub async fn check(scan: &Scan<'_>) -> Ended {
    let mut answers = call_disabled(scan).await?;
    answers.extend(call_those_of_others(scan).await?);
    let first = answers.first().ok_or(Skip::NoHiddenTool)?;
    tried(
        format!("{} did not run", text::count(answers.len(), "hidden tool")),
        first,
    )
}

/// The calls to disabled tools that would be sent.
pub fn plan(scan: &Scan) -> Vec<Planned> {
    if !scan.wants("AUTH-8") {
        return Vec::new();
    }
    let mut planned = Vec::new();
    for tool in disabled(scan) {
        let bar = scan.bar(&tool);
        planned.push(Planned {
            id: "AUTH-8",
            probe: "A call by name",
            arguments: Some(given_arguments(scan, &tool)),
            skipped: bar.map(Bar::with_remedy),
            writes: bar.is_none() && !scan.only_reads(&tool),
            tool: Some(tool.name),
        });
    }
    planned
}

/// The tools that the author says are disabled. One that is not listed says nothing of being read-only.
fn disabled(scan: &Scan) -> Vec<Tool> {
    let mut tools = Vec::new();
    for name in &scan.target.server.claims.disabled_tools {
        let listed = scan
            .items(Listing::Tools)
            .iter()
            .find(|tool| tool["name"] == name.as_str());
        tools.push(Tool {
            name: name.clone(),
            definition: listed.cloned().unwrap_or_default().into(),
        });
    }
    tools
}

fn given_arguments(scan: &Scan, tool: &Tool) -> Value {
    match scan.target.server.claims.arguments.get(&tool.name) {
        Some(given) => given.clone().into(),
        None => json!({}),
    }
}

async fn call_disabled(scan: &Scan<'_>) -> Result<Vec<Rc<Answer>>, Inconclusive> {
    let mut answers = Vec::new();
    for tool in disabled(scan)
        .iter()
        .filter(|tool| scan.options.selects_tool(&tool.name))
    {
        match scan.bar(tool) {
            Some(Bar::Denied | Bar::Excluded) => {}
            Some(bar) => scan.notes.leave_unprobed(&tool.name, bar.into()),
            None => {
                let session = scan.session().await?;
                let circumstance = "although it is meant to be disabled";
                answers.push(attempt(scan, &session, &tool.name, given_arguments(scan, tool), circumstance).await?);
            }
        }
    }
    Ok(answers)
}

async fn views(scan: &Scan<'_>) -> Result<Vec<View>, Inconclusive> {
    let users = users(scan);
    if users.len() < 2 {
        return Ok(Vec::new());
    }
    let mut views = Vec::new();
    for user in users {
        let session = scan.open_as(scan.revision, &user.identity).await?;
        let pages = session.list(Listing::Tools).await;
        session.close().await;
        let is_whole = pages.end == ListEnd::Reached;
        if !is_whole && is_lost(pages.last()) {
            return Err(undecided(&format!("`tools/list` as {}", user.label), pages.last()));
        }
        // A user who may list nothing is shown no tool.
        if is_whole || pages.answers[0].is_refused() {
            views.push(View {
                user,
                tools: pages.items,
            });
        }
    }
    Ok(views)
}

/// Calls as each user the read-only tools that only others are shown.
async fn call_those_of_others(scan: &Scan<'_>) -> Result<Vec<Rc<Answer>>, Inconclusive> {
    let views = views(scan).await?;
    let all: Vec<Value> = views.iter().flat_map(|view| view.tools.clone()).collect();
    let readers = Tool::read_all_where(&all, |tool| {
        scan.may_read_with(tool) && scan.options.selects_tool(&tool.name)
    });
    let mut answers = Vec::new();
    for view in &views {
        for reader in &readers {
            if view.tools.iter().any(|shown| shown["name"] == reader.name.as_str()) {
                continue;
            }
            let session = scan.open_as(scan.revision, &view.user.identity).await?;
            session.learn_tools(&all);
            let arguments = scan.prepare(reader.clone()).likeliest_arguments().clone();
            let circumstance = format!("for {}, who is not shown it", view.user.label);
            let answer = attempt(scan, &session, &reader.name, arguments, &circumstance).await;
            session.close().await;
            answers.push(answer?);
        }
    }
    Ok(answers)
}

/// Calls a hidden tool. Fails unless the answer shows either that it ran or that it was kept from running.
async fn attempt(
    scan: &Scan<'_>,
    session: &ProbeSession,
    name: &str,
    arguments: Value,
    circumstance: &str,
) -> Result<Rc<Answer>, Inconclusive> {
    let answer = call_in(session, name, arguments).await;
    if is_lost(&answer) {
        return Err(undecided(&format!("a call to {}", quoted(name)), &answer));
    }
    let said = said(&answer);
    let is_unknown_tool = UNKNOWN_TOOL.is_match(&said);
    // Some servers say in an ordinary result that they have no such tool. A long result only happens to have the words.
    let says_nothing_else = is_unknown_tool && said.len() < name.len() + 40;
    if works(&answer) && !says_nothing_else {
        let message = format!("{} runs {circumstance}", quoted(name));
        scan.notes
            .hit(Hit::new("AUTH-8", message, "the call succeeds", answer.shown()).of_tool(Some(name)));
        return Ok(answer);
    }
    if is_unknown_tool || matches!(answer.status(), Some(401 | 403)) || DENIED.is_match(&said) {
        return Ok(answer);
    }
    if ABOUT_ARGUMENTS.is_match(&said) {
        return Err(Unknown::RefusedForArguments {
            tool: name.to_owned(),
            got: got(&answer),
        }
        .into());
    }
    // These are the protocol's codes for a tool that is not there.
    if matches!(answer.code(), Some(-32601 | -32602)) {
        return Ok(answer);
    }
    Err(Unknown::MayHaveRun {
        tool: name.to_owned(),
        got: got(&answer),
    }
    .into())
}
