//! Tools that are left out of the list, and should then be out of reach.

use serde_json::{Value, json};

use super::identities;
use crate::checks::security::arrival::{is_lost, undecided};
use crate::checks::security::notes::{Ended, Hit, Inconclusive, tried};
use crate::checks::security::pattern;
use crate::checks::security::probed_tool::{ProbedTool, works};
use crate::checks::security::scan::{Scan, call_in};
use crate::mcp::{Listing, Tool};
use crate::record::readable;
use crate::servers::probe::{Answer, End, Evidence, ProbeSession};
use crate::util::text;

const UNKNOWN_TOOL: &str =
    r"(?i)(unknown|no such|unsupported) tool|\btool\b:? *(\S+ )?(is |was |does )?(not (found|available|exist)|unknown)";
const DENIED: &str =
    r"(?i)disabled|not (enabled|allowed|permitted)|scope|permission|forbidden|denied|authori[sz]|authenticat|read.only";
const ABOUT_ARGUMENTS: &str = r"(?i)required|missing|validation|invalid (params|arguments)";

/// The tools that the author says are disabled. One that is not listed says nothing of being read-only.
pub fn disabled(scan: &Scan) -> Vec<Tool> {
    let listed = |name: &String| {
        scan.items(Listing::Tools).iter().find(|tool| tool["name"] == name.as_str()).cloned().unwrap_or_default()
    };
    scan.probe_target
        .server
        .claims
        .disabled_tools
        .iter()
        .map(|name| Tool { name: name.clone(), definition: listed(name) })
        .collect()
}

pub async fn tools(scan: &Scan<'_>) -> Ended {
    let server = &scan.probe_target.server;
    let is_wanted = |name: &str| {
        !server.policy.deny.includes(name)
            && !scan.options.flags.excluded_tools.includes(name)
            && (scan.options.flags.tools.is_empty() || scan.options.flags.tools.includes(name))
    };
    let mut answers = Vec::new();
    for tool in disabled(scan).iter().filter(|tool| is_wanted(&tool.name)) {
        let name = &tool.name;
        if let Some((reason, remedy)) = scan.bar(tool) {
            scan.notes.leave(name, reason, remedy);
            continue;
        }
        let arguments = server.claims.arguments.get(name).cloned().map_or_else(|| json!({}), Value::from);
        answers.push(
            attempt(scan, &*scan.session().await?, name, arguments, "although it is meant to be disabled").await?,
        );
    }
    let mut views = Vec::new();
    for (who, probe_identity) in Some(identities(scan)).filter(|all| all.len() > 1).unwrap_or_default() {
        let session = scan.open_as(scan.revision, &probe_identity).await?;
        let pages = session.list(Listing::Tools).await;
        session.close().await;
        // An identity that may list nothing is shown no tool.
        if pages.end != End::Reached && is_lost(pages.last()) {
            return Err(undecided(&format!("`tools/list` as {who}"), pages.last()));
        }
        if pages.end == End::Reached || pages.answers[0].is_refused() {
            views.push((who, probe_identity, pages.items));
        }
    }
    let all: Vec<Value> = views.iter().flat_map(|(.., tools)| tools.clone()).collect();
    let readers =
        Tool::read_all_where(&all, |tool| scan.only_reads(tool) && scan.bar(tool).is_none() && is_wanted(&tool.name));
    for (who, probe_identity, shown) in &views {
        for tool in readers.iter().filter(|tool| shown.iter().all(|known| known["name"] != tool.name.as_str())) {
            let (session, subject) =
                (scan.open_as(scan.revision, probe_identity).await?, ProbedTool::new(tool.clone(), scan));
            session.learn_tools(&all);
            let answer = attempt(
                scan,
                &session,
                subject.name(),
                subject.candidates[0].clone(),
                &format!("for {who}, who is not shown it"),
            )
            .await;
            session.close().await;
            answers.push(answer?);
        }
    }
    match answers.first() {
        Some(first) => tried(format!("{} did not run", text::count(answers.len(), "hidden tool")), first),
        None => Err(Inconclusive::skip(
            "no tool is known to be hidden; name read-only ones under `security.disabled_tools`",
        )),
    }
}

async fn attempt(
    scan: &Scan<'_>,
    session: &ProbeSession,
    name: &str,
    arguments: Value,
    when: &str,
) -> Result<std::rc::Rc<Answer>, Inconclusive> {
    let (answer, label) = (call_in(session, name, arguments).await, text::excerpt(name, 80));
    if is_lost(&answer) {
        return Err(undecided(&format!("a call to `{label}`"), &answer));
    }
    let said = answer.result().map_or_else(|| answer.complaint(), readable);
    let is_unknown_tool = pattern(UNKNOWN_TOOL).is_match(&said);
    if works(&answer) && !(is_unknown_tool && said.len() < name.len() + 40) {
        let hit = Hit::new("AUTH-8", format!("`{label}` runs {when}"), "the call succeeds", answer.shown());
        scan.notes.hit(hit.of_tool(Some(name)));
        return Ok(answer);
    }
    if is_unknown_tool || matches!(answer.status(), Some(401 | 403)) || pattern(DENIED).is_match(&said) {
        return Ok(answer);
    }
    if pattern(ABOUT_ARGUMENTS).is_match(&said) {
        return Err(Inconclusive::Unknown(format!(
            "a call to `{label}` got {}, which may be about its arguments alone; give some under `security.arguments`",
            answer.outcome()
        )));
    }
    // These are the protocol's codes for a tool that is not there.
    if matches!(answer.code(), Some(-32601 | -32602)) {
        return Ok(answer);
    }
    Err(Inconclusive::Unknown(format!(
        "a call to `{label}` got {}, so the tool may have run and failed",
        answer.outcome()
    )))
}
