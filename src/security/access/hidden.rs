//! Tools that are left out of the list, and should then be out of reach.

use serde_json::{Value, json};

use super::identities;
use crate::mcp::{Listing, Tool};
use crate::probe::{Answer, End, Evidence, Session};
use crate::security::notes::{Ended, Gap, Hit, tried};
use crate::security::pattern;
use crate::security::scan::{Scan, call_in};
use crate::security::subject::Subject;
use crate::text;

/// The tools that the author says are disabled. One that is not listed says nothing of being read-only.
pub fn disabled(scan: &Scan) -> Vec<Tool> {
    let listed = |name: &String| {
        scan.items(Listing::Tools).iter().find(|tool| tool["name"] == name.as_str()).cloned().unwrap_or_default()
    };
    scan.site
        .server
        .claims
        .disabled_tools
        .iter()
        .map(|name| Tool { name: name.clone(), definition: listed(name) })
        .collect()
}

pub async fn tools(scan: &Scan<'_>) -> Ended {
    let server = &scan.site.server;
    let is_wanted = |name: &str| {
        !server.policy.deny.includes(name)
            && !scan.brief.flags.excluded_tools.includes(name)
            && (scan.brief.flags.tools.is_empty() || scan.brief.flags.tools.includes(name))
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
    for (who, visitor) in Some(identities(scan)).filter(|all| all.len() > 1).unwrap_or_default() {
        let session = scan.open_as(scan.revision, &visitor).await?;
        let pages = session.list(Listing::Tools).await;
        session.close().await;
        views.extend((pages.end == End::Reached).then_some((who, visitor, pages.items)));
    }
    let all: Vec<Value> = views.iter().flat_map(|(.., tools)| tools.clone()).collect();
    let readers = Tool::read_all_where(&all, |tool| {
        server.policy.only_reads(tool) && scan.bar(tool).is_none() && is_wanted(&tool.name)
    });
    for (who, visitor, shown) in &views {
        for tool in readers.iter().filter(|tool| shown.iter().all(|known| known["name"] != tool.name.as_str())) {
            let (session, subject) = (scan.open_as(scan.revision, visitor).await?, Subject::new(tool.clone(), scan));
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
        None => Err(Gap::skip("no tool is known to be hidden; name read-only ones under `security.disabled_tools`")),
    }
}

async fn attempt(
    scan: &Scan<'_>,
    session: &Session,
    name: &str,
    arguments: Value,
    when: &str,
) -> Result<std::rc::Rc<Answer>, Gap> {
    let (answer, label) = (call_in(session, name, arguments).await, text::excerpt(name, 80));
    if answer.cut.is_some() || answer.is_throttled() {
        return Err(Gap::Unknown(format!("a call to `{label}` got {}", answer.outcome())));
    }
    let is_about_arguments =
        pattern(r"(?i)required|missing|validation|invalid (params|arguments)").is_match(&answer.complaint());
    if is_about_arguments
        && !pattern(r"(?i)unknown tool|not found|disabled|scope|permission|auth").is_match(&answer.complaint())
    {
        return Err(Gap::Unknown(format!(
            "a call to `{label}` got {}, which may be about its arguments alone; give some under `security.arguments`",
            answer.outcome()
        )));
    }
    if answer.success().is_some() {
        scan.notes.hit(
            Hit::new("AUTH-8", format!("`{label}` runs {when}"), "the call succeeds", answer.shown())
                .of_tool(Some(name)),
        );
    }
    Ok(answer)
}
