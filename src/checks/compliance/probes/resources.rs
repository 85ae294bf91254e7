//! Reading and subscribing to resources.

use serde_json::json;

use super::{Outcome, ProbeSequence, needs, spread};
use crate::mcp::{Listing, UriTemplate};
use crate::servers::probe::MADE_UP;
use crate::util::text;

pub async fn run(lane: &mut ProbeSequence<'_>) {
    let run = lane.run;
    if !needs(run, "resources", &["RES-5", "RES-8", "RES-9", "RES-10"]) {
        return;
    }
    let uris: Vec<&str> =
        run.items(Listing::Resources).iter().filter_map(|resource| resource["uri"].as_str()).collect();
    run.rule_results.note("RES-5", Outcome::vacant("the server lists no resource"));
    for uri in spread(&uris) {
        lane.run("RES-5", async |session| {
            let answer = session.question("resources/read", json!({"uri": uri})).sample().with_progress().send().await;
            let sent = format!("reading `{}`", text::excerpt(uri, 80));
            // A client is meant to fetch a web address by itself.
            match answer.is_silence() || answer.is_refused() && uri.starts_with("https://") {
                true => Outcome::skipped(format!("{sent} got {}", answer.outcome())),
                false => Outcome::expect_result(&answer, &sent),
            }
        })
        .await;
    }
    let templates: Vec<UriTemplate> =
        run.items(Listing::ResourceTemplates).iter().filter_map(UriTemplate::of_listed).collect();
    for template in spread(&templates) {
        let Ok(uri) = template.expand(&template.sample_values()) else { continue };
        lane.run("RES-5", async |session| {
            let answer = session.question("resources/read", json!({"uri": uri})).sample().with_progress().send().await;
            let sent = format!("reading `{}`", text::excerpt(&uri, 80));
            // The values are made up, so there may well be no such resource.
            match answer.is_silence() || answer.is_refused() {
                true => Outcome::skipped(format!("{sent} got {}", answer.outcome())),
                false => Outcome::expect_result(&answer, &sent),
            }
        })
        .await;
    }
    let (id, code) = if run.revision.is_modern() { ("RES-9", -32602) } else { ("RES-8", -32002) };
    lane.probe(id, async |session| {
        if templates.iter().any(|template| template.as_str().starts_with('{')) {
            return Outcome::skipped("one of the server's templates fits any URI");
        }
        Outcome::expect_code(
            &*session.ask("resources/read", json!({"uri": format!("{MADE_UP}://resource")})).await,
            code,
            "a made-up URI",
        )
    })
    .await;
    if needs(run, "resources.subscribe", &["RES-10"]) {
        lane.probe("RES-10", async |session| {
            let mut outcome = Outcome::skipped("the server lists no resource to subscribe to");
            for (uri, method) in uris.first().into_iter().cycle().zip(["resources/subscribe", "resources/unsubscribe"])
            {
                outcome = outcome.and(Outcome::expect_result(
                    &*session.ask(method, json!({"uri": uri})).await,
                    &format!("`{method}`"),
                ));
            }
            outcome
        })
        .await;
    }
}
