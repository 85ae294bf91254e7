//! Makes a server say as much as it will.

use std::rc::Rc;

use serde_json::{Value, json};

use crate::checks::security::arrival::require_arrival;
use crate::checks::security::inconclusive::Inconclusive;
use crate::checks::security::replies::{reaches_tool, sent_arguments};
use crate::checks::security::scan::{Scan, sample_in};
use crate::mcp::Listing;
use crate::mcp::verbatim::{Answer, MADE_UP, META, ProbeSession};

/// How many resources are read, and how many prompts are got.
const SAMPLE_SIZE: usize = 10;
/// How many strings of a tool get a text that tends to cause errors.
const MAX_ODD_STRINGS: usize = 3;

/// Sound and unsound calls, reads and gets, with the server's log turned up.
pub async fn replies(scan: &Scan<'_>) -> Result<Vec<Rc<Answer>>, Inconclusive> {
    let session = scan.session().await?;
    if session.declares("logging") && !scan.revision.is_modern() {
        session
            .question("logging/setLevel", json!({"level": "debug"}))
            .rough()
            .send()
            .await;
    }
    let mut answers = Vec::new();
    for tool in scan.readers() {
        let control = scan.control(tool).await?;
        let asks_for_input = control
            .result()
            .is_some_and(|result| result["resultType"] == "input_required");
        if !reaches_tool(&control) && !asks_for_input {
            scan.note_unworking(tool, &control);
        }
        if control.is_silence() {
            continue;
        }
        let harmless = sent_arguments(&control);
        for unsound in tool.unsound_calls(harmless) {
            answers.push(scan.call(tool, unsound.arguments).await?);
        }
        for point in tool.points.iter().take(MAX_ODD_STRINGS) {
            answers.push(
                scan.call(tool, tool.with(point, harmless, &format!("{MADE_UP}/'\"\0")))
                    .await?,
            );
        }
        answers.push(control);
    }
    if !scan.options.is_limited_to_tools() {
        for (method, params) in other_requests(scan) {
            let session = scan.session().await?;
            answers.push(require_arrival(sample_in(&session, method, params).await)?);
        }
    }
    Ok(answers)
}

fn other_requests(scan: &Scan) -> Vec<(&'static str, Value)> {
    let mut requests = Vec::new();
    for resource in scan.items(Listing::Resources).iter().take(SAMPLE_SIZE) {
        requests.push(("resources/read", json!({"uri": resource["uri"]})));
    }
    for prompt in scan.items(Listing::Prompts).iter().take(SAMPLE_SIZE) {
        requests.push(("prompts/get", json!({"name": prompt["name"]})));
    }
    requests.push(("tools/call", json!({"name": MADE_UP, "arguments": {}})));
    requests.push(("resources/read", json!({"uri": format!("{MADE_UP}://resource")})));
    requests
}

/// Calls again as a client that takes forms and logs, and returns that client's closed session.
pub async fn forms_and_logs(scan: &Scan<'_>) -> Result<ProbeSession, Inconclusive> {
    let identity = scan.identity.clone().offering(json!({"elicitation": {}}));
    let session = scan.open_as(scan.revision, &identity).await?;
    for tool in scan.readers() {
        let control = scan.control(tool).await?;
        if control.no_reply.is_some() {
            continue;
        }
        let mut call = session
            .call(tool.name(), sent_arguments(&control).clone())
            .within(session.patience());
        if session.is_modern() {
            call = call.edited(|frame| frame["params"]["_meta"][format!("{META}logLevel")] = "debug".into());
        }
        call.send().await;
    }
    session.close().await;
    Ok(session)
}
