//! Payloads that do not go into a tool's arguments: resource URIs, and headers that hold an address.

use reqwest::header::{HeaderName, HeaderValue};
use serde_json::json;

use super::{Campaign, payloads};
use crate::checks::security::arrival::{require_decision, telling};
use crate::checks::security::notes::{Hit, Inconclusive};
use crate::checks::security::probed_tool::{ProbedTool, is_about_input, shows};
use crate::checks::security::scan::call_in;
use crate::checks::security::{canary, pattern};
use crate::mcp::{Listing, Tool};
use crate::servers::probe::Evidence;
use crate::util::text;

const MAX_TEMPLATES: usize = 20;
/// How many tools are called to see whether a header's address is used.
const MAX_CALLS_WITH_HEADER: usize = 5;

impl Campaign<'_> {
    pub(super) async fn resources(&mut self) -> Result<(), Inconclusive> {
        let scan = self.scan;
        let Some(scratch) =
            scan.scratch.as_ref().filter(|_| scan.wants("INJ-6") && scan.options.flags.tools.is_empty())
        else {
            return Ok(());
        };
        let templates =
            scan.items(Listing::ResourceTemplates).iter().filter_map(|template| template["uriTemplate"].as_str());
        let mut forms: Vec<(&str, String)> = templates.take(MAX_TEMPLATES).flat_map(around_first_variable).collect();
        let lists_files = scan
            .items(Listing::Resources)
            .iter()
            .any(|resource| resource["uri"].as_str().is_some_and(|uri| uri.starts_with("file://")));
        forms.extend(lists_files.then(|| ("file://", String::new())));
        let paths = payloads::traversals(scratch);
        for uri in forms.iter().flat_map(|(start, end)| paths.iter().map(move |path| format!("{start}{path}{end}"))) {
            let session = scan.session().await?;
            let read = session.question("resources/read", json!({"uri": uri})).sample().within(session.patience());
            let answer = telling(read.send().await)?;
            let secret = &scratch.outside.secret;
            if shows(&answer, secret) {
                let evidence = format!("the reply has {secret}, which we planted and never sent");
                scan.notes.hit(Hit::new(
                    "INJ-6",
                    "a resource URI reads outside the server's folder",
                    evidence,
                    answer.showing(Some(secret)),
                ));
                break;
            }
            answer.cut.iter().try_for_each(|_| Err(format!("reading a made-up URI got {}", answer.outcome())))?;
            if answer.success().is_some()
                || matches!(answer.code(), Some(-32002 | -32602))
                || answer.code() != Some(-32601) && is_about_input(&answer)
            {
                self.count("INJ-6", &answer);
            }
        }
        Ok(())
    }

    pub(super) async fn headers(&mut self) -> Result<(), Inconclusive> {
        let (scan, own) = (self.scan, self.scan.session().await?);
        let Some(remote) = own.remote().filter(|_| scan.wants("INJ-10") && scan.options.flags.tools.is_empty()) else {
            return Ok(());
        };
        let holds_address = |(name, value): &(&HeaderName, &HeaderValue)| {
            value.as_bytes().starts_with(b"http") && !matches!(name.as_str(), "origin" | "referer")
        };
        for name in remote
            .headers
            .iter()
            .filter(holds_address)
            .map(|(name, _)| name)
            .chain(&scan.probe_target.server.claims.url_headers)
        {
            let path = format!("mcp-t-{}", canary::marker());
            let probe_identity = scan.probe_identity.clone().with_header(name.as_str(), &scan.listener.url(&path));
            let mut answers = Vec::new();
            match scan.probe_target.open(scan.revision, &probe_identity).await {
                Ok(session) => {
                    let listed = session.list(Listing::Tools).await;
                    answers.push(listed.last().clone());
                    let may_call = |tool: &Tool| scan.bar(tool).is_none() && scan.only_reads(tool);
                    for tool in Tool::read_all_where(&listed.items, may_call).into_iter().take(MAX_CALLS_WITH_HEADER) {
                        if scan.listener.visit(&path).is_none() {
                            let subject = ProbedTool::new(tool, scan);
                            answers.push(call_in(&session, subject.name(), subject.candidates[0].clone()).await);
                        }
                    }
                    session.close().await;
                }
                Err(crate::servers::probe::Refusal::Answered(refused)) if refused.cut.is_none() => {
                    answers.push(refused)
                }
                Err(refusal) => return Err(Inconclusive::Unknown(refusal.to_string())),
            }
            if let Some(visit) = scan.listener.visit(&path) {
                let message = format!("the header `{name}` makes the server call a loopback address");
                scan.notes.hit(Hit::new(
                    "INJ-10",
                    message,
                    format!("our listener on loopback got `{}`", text::excerpt(&visit, 100)),
                    answers.last().shown(),
                ));
                continue;
            }
            for answer in &answers {
                require_decision(&format!("a request with the header `{name}`"), answer, Some(&remote.url))?;
                // A list is served without a look at the address; only a call or a refusal shows what is done with it.
                if answer.method() == "tools/call" || answer.is_refused() {
                    self.count("INJ-10", answer);
                }
            }
        }
        Ok(())
    }
}

/// What stands before and after a template's first variable. Without its end, a URI may match no template at all.
fn around_first_variable(template: &str) -> Vec<(&str, String)> {
    let Some((start, rest)) = template.split_once('{') else { return Vec::new() };
    let rest = rest.split_once('}').map_or("", |(_, rest)| rest);
    let required = pattern(r"\{[?&#/.;][^}]*\}").replace_all(rest, "");
    let end = pattern(r"\{[^}]*\}").replace_all(&required, "note").into_owned();
    let mut forms = vec![(start, String::new()), (start, end)];
    forms.dedup();
    forms
}
