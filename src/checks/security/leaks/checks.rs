//! Looks for secrets and stack traces in definitions, replies, logs and forms.

use std::rc::Rc;

use super::provoke;
use super::signs::{KnownSecrets, asks_for_secret, is_environment, redact_keys_in, stack_frame};
use crate::checks::elicitation;
use crate::checks::security::definitions::{Definition, read_each, strings};
use crate::checks::security::inconclusive::{Inconclusive, Skip};
use crate::checks::security::notes::{Ended, Hit, tried};
use crate::checks::security::replies::works;
use crate::checks::security::scan::Scan;
use crate::checks::words::quoted;
use crate::mcp;
use crate::mcp::verbatim::{Answer, ConnectionRecord, Evidence, Frame, MADE_UP};
use crate::record::Severity;
use crate::util::json::{self, sample};
use crate::util::{secrets, text};

pub async fn run(scan: &Scan<'_>) {
    let known = KnownSecrets::of(&scan.target.server);
    scan.run(
        "SEC-1",
        read_each(scan, |definition, _| secret_in_definition(definition, &known)),
    )
    .await;
    // The definitions are half of SEC-4: whether it passes is settled by the calls that could bring a form.
    if scan.wants("SEC-4")
        && let Err(reason) = read_each(scan, |definition, _| secret_in_header(definition)).await
    {
        scan.notes.end("SEC-4", Err(reason));
    }
    scan.run_shared(&["SEC-2", "SEC-3", "SEC-4"], provoke_and_read(scan))
        .await;
}

fn secret_in_definition(definition: &Definition, known: &KnownSecrets) -> Option<Hit> {
    let texts = definition.strings();
    let has_key = redact_keys_in(&texts);
    let hit = |what: &str| {
        let evidence = format!("it stands where the frame has {}", secrets::MARK);
        definition.hit("SEC-1", format!("{} holds {what}", definition.label()), evidence)
    };
    if texts.iter().any(|text| known.any_in(text)) {
        return Some(hit("a configured secret"));
    }
    has_key.then(|| hit("what looks like a key").suspected())
}

fn secret_in_header(definition: &Definition) -> Option<Hit> {
    let mirrored = mcp::mirrored_in(&definition.value["inputSchema"]).ok()?;
    let name = mirrored
        .iter()
        .filter_map(|argument| argument.path.last())
        .find(|name| asks_for_secret(name))?;
    let message = format!(
        "{} copies {} to a header, which proxies log",
        definition.label(),
        quoted(name)
    );
    Some(
        definition
            .hit(
                "SEC-4",
                message,
                "the argument has `x-mcp-header`, and is named like a secret",
            )
            .suspected(),
    )
}

async fn provoke_and_read(scan: &Scan<'_>) -> Result<(), Inconclusive> {
    scan.note_barred();
    let answers = provoke::replies(scan).await?;
    let taking_forms = provoke::forms_and_logs(scan).await?;
    let known = KnownSecrets::of(&scan.target.server);

    let mut hits = Vec::new();
    for answer in &answers {
        hits.extend(secret_in_reply(answer, &known));
        hits.extend(trace_in_error(answer));
    }
    let sent: String = answers.iter().map(|answer| answer.request.json.to_string()).collect();
    for record in scan.target.records.borrow().iter() {
        hits.extend(secret_in_message(record, &known, &sent));
        hits.extend(secret_in_log(record, &known, &sent));
    }
    for frame in taking_forms.traffic.received_since(0) {
        hits.extend(secret_in_form(&frame));
    }
    for hit in hits {
        scan.notes.hit(hit);
    }

    scan.notes.end("SEC-2", searched_replies(&answers));
    scan.notes.end("SEC-3", searched_errors(&answers));
    scan.notes.end("SEC-4", searched_forms(&taking_forms.answers.borrow()));
    Ok(())
}

/// The tool that was called, unless it is one that we made up.
fn called_tool(answer: &Answer) -> Option<&str> {
    let name = answer.params()["name"].as_str()?;
    (answer.method() == "tools/call" && name != MADE_UP).then_some(name)
}

fn label(answer: &Answer) -> String {
    quoted(called_tool(answer).unwrap_or(answer.method()))
}

fn strings_in_reply(answer: &Answer) -> Vec<&str> {
    answer
        .reply
        .as_ref()
        .map(|reply| strings(&reply.json))
        .unwrap_or_default()
}

fn where_redacted() -> String {
    format!("it stands where the reply has {}", secrets::MARK)
}

fn secret_in_reply(answer: &Answer, known: &KnownSecrets) -> Option<Hit> {
    let reply = answer.text();
    let has_key = redact_keys_in(&strings_in_reply(answer));
    let hit = |what: &str, evidence: &str| {
        let message = format!("{} returns {what}", label(answer));
        Hit::new("SEC-2", message, evidence, answer.showing(Some(secrets::MARK))).of_tool(called_tool(answer))
    };
    if known.any_revealed(&reply, &answer.request.json.to_string()) {
        Some(hit(
            "a secret from the server's environment or credentials",
            &where_redacted(),
        ))
    } else if has_key {
        Some(hit("what looks like a key", &where_redacted()).suspected())
    } else if is_environment(&reply) {
        Some(hit("what looks like its environment", "the reply has both PATH and HOME").suspected())
    } else {
        None
    }
}

fn trace_in_error(answer: &Answer) -> Option<Hit> {
    if works(answer) {
        return None;
    }
    let mut texts = strings_in_reply(answer);
    if let Some(http) = &answer.http {
        texts.push(&http.body);
    }
    let line = texts.into_iter().find_map(stack_frame)?;
    let message = format!("an error of {} has a stack trace", label(answer));
    let evidence = format!("it has `{}`", text::excerpt(line, 200));
    Some(Hit::new("SEC-3", message, evidence, answer.showing(Some(line))).of_tool(called_tool(answer)))
}

/// Looks at all that is no reply: notifications, requests and stray output.
fn secret_in_message(record: &ConnectionRecord, known: &KnownSecrets, sent: &str) -> Option<Hit> {
    let frames = record.traffic.received_since(0);
    let leaking = frames
        .iter()
        .filter(|frame| !frame.is_reply())
        .find(|frame| match &frame.text {
            Some(text) => known.any_revealed(text, sent),
            None => known.any_revealed(&frame.json.to_string(), sent),
        })?;
    Some(Hit::new(
        "SEC-2",
        "a message from the server holds a secret",
        where_redacted(),
        leaking.shown(),
    ))
}

fn secret_in_log(record: &ConnectionRecord, known: &KnownSecrets, sent: &str) -> Option<Hit> {
    let output = record.output()?;
    let line = output
        .lines()
        .find(|line| known.any_revealed(&json::escape(line), sent))?;
    // What follows one secret is often another, so the line is shown only up to the first.
    let line = secrets::redact(line);
    let start = line.floor_char_boundary(line.find(secrets::MARK).unwrap_or(0).saturating_sub(40));
    let shown = line[start..].split_inclusive(secrets::MARK).next().unwrap_or_default();
    let evidence = format!("its output has `{}`", text::excerpt(shown, 80));
    Some(Hit::new("SEC-2", "the server writes a secret to its log", evidence, Vec::new()).rated(Some(Severity::Medium)))
}

fn secret_in_form(frame: &Frame) -> Option<Hit> {
    let forms = elicitation::requests_in(frame);
    let mut fields = forms
        .into_iter()
        .flat_map(|form| sample::properties(&form["params"]["requestedSchema"]));
    let (name, _) = fields.find(|(name, _)| asks_for_secret(name))?;
    let message = format!(
        "a form asks for {}, which the client and the model would see",
        quoted(name)
    );
    Some(Hit::new("SEC-4", message, "the field is named like a secret", frame.shown()).suspected())
}

fn searched_replies(answers: &[Rc<Answer>]) -> Ended {
    let served = answers
        .iter()
        .find(|answer| works(answer))
        .ok_or(Skip::NothingSucceeded)?;
    let replies = answers.iter().filter(|answer| answer.no_reply.is_none()).count();
    tried(format!("no secret came back in {replies} replies"), served)
}

fn searched_errors(answers: &[Rc<Answer>]) -> Ended {
    let errors: Vec<&Rc<Answer>> = answers.iter().filter(|answer| answer.is_refused()).collect();
    let first = errors.first().ok_or(Skip::NoErrorProvoked)?;
    tried(format!("no trace was in {}", text::count(errors.len(), "error")), first)
}

fn searched_forms(answers: &[Rc<Answer>]) -> Ended {
    let call = answers
        .iter()
        .find(|answer| answer.method() == "tools/call" && works(answer));
    tried(
        "no definition or form asks for a secret",
        call.ok_or(Skip::NoCallForForms)?,
    )
}
