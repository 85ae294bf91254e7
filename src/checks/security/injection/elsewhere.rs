//! Payloads that do not go into a tool's arguments: resource URIs, and headers that hold an address.

use std::rc::Rc;
use std::sync::LazyLock;

use regex::Regex;
use reqwest::header::HeaderName;
use serde_json::json;

use super::attack::Attack;
use super::payloads;
use super::tally::Tally;
use crate::checks::security::arrival::{require_arrival, require_decision};
use crate::checks::security::canary;
use crate::checks::security::inconclusive::{Inconclusive, Unknown};
use crate::checks::security::notes::Hit;
use crate::checks::security::pattern::pattern;
use crate::checks::security::replies::{is_about_input, shows};
use crate::checks::security::scan::{Scan, call_in, sample_in};
use crate::checks::words::got;
use crate::mcp::verbatim::{Answer, Evidence, OpenFailure};
use crate::mcp::{Listing, Tool};
use crate::util::text;

const MAX_TEMPLATES: usize = 20;
/// How many tools are called to see whether a header's address is used.
const MAX_CALLS_WITH_HEADER: usize = 5;

static OPTIONAL_VARIABLE: LazyLock<Regex> = LazyLock::new(|| pattern(r"\{[?&#/.;][^}]*\}"));
static VARIABLE: LazyLock<Regex> = LazyLock::new(|| pattern(r"\{[^}]*\}"));

pub async fn resource_uris(scan: &Scan<'_>, tally: &mut Tally) -> Result<(), Inconclusive> {
    let id = Attack::Traversal.id();
    let Some(scratch) = &scan.canaries.scratch else {
        return Ok(());
    };
    if !scan.wants(id) || scan.options.is_limited_to_tools() {
        return Ok(());
    }
    let secret = &scratch.outside.secret;
    let paths = payloads::traversals(scratch);
    for (start, end) in uri_forms(scan) {
        for path in &paths {
            let session = scan.session().await?;
            let params = json!({"uri": format!("{start}{path}{end}")});
            let answer = require_arrival(sample_in(&session, "resources/read", params).await)?;
            if shows(&answer, secret) {
                let message = "a resource URI reads outside the server's folder";
                let evidence = format!("the reply has {secret}, which we planted and never sent");
                scan.notes
                    .hit(Hit::new(id, message, evidence, answer.showing(Some(secret))));
                return Ok(());
            }
            if answer.no_reply.is_some() {
                return Err(Unknown::ReadUnanswered(got(&answer)).into());
            }
            if is_verdict_on_uri(&answer) {
                tally.count(id, &answer);
            }
        }
    }
    Ok(())
}

fn is_verdict_on_uri(answer: &Answer) -> bool {
    match answer.code() {
        Some(-32002 | -32602) => true,
        Some(-32601) => false,
        _ => answer.success().is_some() || is_about_input(answer),
    }
}

/// What may stand before and after a path in the server's URIs.
fn uri_forms<'a>(scan: &'a Scan) -> Vec<(&'a str, String)> {
    let templates = scan
        .items(Listing::ResourceTemplates)
        .iter()
        .filter_map(|listed| listed["uriTemplate"].as_str());
    let mut forms: Vec<(&str, String)> = templates.take(MAX_TEMPLATES).flat_map(around_first_variable).collect();
    let mut uris = scan
        .items(Listing::Resources)
        .iter()
        .filter_map(|resource| resource["uri"].as_str());
    if uris.any(|uri| uri.starts_with("file://")) {
        forms.push(("file://", String::new()));
    }
    forms
}

/// What stands before and after a template's first variable. Without its end, a URI may match no template at all.
fn around_first_variable(template: &str) -> Vec<(&str, String)> {
    let Some((start, rest)) = template.split_once('{') else {
        return Vec::new();
    };
    let rest = rest.split_once('}').map_or("", |(_, rest)| rest);
    let required = OPTIONAL_VARIABLE.replace_all(rest, "");
    let end = VARIABLE.replace_all(&required, "note").into_owned();
    let mut forms = vec![(start, String::new()), (start, end)];
    forms.dedup();
    forms
}

pub async fn headers(scan: &Scan<'_>, tally: &mut Tally) -> Result<(), Inconclusive> {
    let id = Attack::Loopback.id();
    let session = scan.session().await?;
    let Some(remote) = session.remote() else { return Ok(()) };
    if !scan.wants(id) || scan.options.is_limited_to_tools() {
        return Ok(());
    }
    let mut names = Vec::new();
    for (name, value) in &remote.headers {
        if value.as_bytes().starts_with(b"http") && !matches!(name.as_str(), "origin" | "referer") {
            names.push(name);
        }
    }
    names.extend(&scan.target.server.claims.url_headers);

    for name in names {
        let path = format!("mcp-t-{}", canary::marker());
        let answers = send_with_header(scan, name, &path).await?;
        if let Some(request) = scan.canaries.listener.request_with(&path) {
            let message = format!("the header `{name}` makes the server call a loopback address");
            let evidence = format!("our listener on loopback got `{}`", text::excerpt(&request, 100));
            scan.notes.hit(Hit::new(id, message, evidence, answers.last().shown()));
            continue;
        }
        for answer in &answers {
            require_decision(
                &format!("a request with the header `{name}`"),
                answer,
                Some(&remote.url),
            )?;
            // A list is served without a look at the address; only a call or a refusal shows what is done with it.
            if answer.method() == "tools/call" || answer.is_refused() {
                tally.count(id, answer);
            }
        }
    }
    Ok(())
}

/// Lists and calls tools with the address of our listener in a header, until the listener is asked for `path`.
async fn send_with_header(scan: &Scan<'_>, name: &HeaderName, path: &str) -> Result<Vec<Rc<Answer>>, Inconclusive> {
    let listener = &scan.canaries.listener;
    let identity = scan.identity.clone().with_header(name.as_str(), &listener.url(path));
    let session = match scan.target.open(scan.revision, &identity).await {
        Ok(session) => session,
        Err(OpenFailure::Answered(refused)) if refused.no_reply.is_none() => return Ok(vec![refused]),
        Err(failure) => return Err(failure.into()),
    };
    let listed = session.list(Listing::Tools).await;
    let mut answers = vec![listed.last().clone()];
    let readers = Tool::read_all_where(&listed.items, |tool| scan.may_read_with(tool));
    for reader in readers.into_iter().take(MAX_CALLS_WITH_HEADER) {
        if listener.request_with(path).is_some() {
            break;
        }
        let reader = scan.prepare(reader);
        answers.push(call_in(&session, reader.name(), reader.likeliest_arguments().clone()).await);
    }
    session.close().await;
    Ok(answers)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_is_tried_with_and_without_the_end_of_its_template() {
        let forms = around_first_variable("docs://{folder}/{name}.md{?lang}");
        assert_eq!(forms, [("docs://", String::new()), ("docs://", "/note.md".to_owned())]);
        assert_eq!(around_first_variable("file:///{path}"), [("file:///", String::new())]);
    }
}
