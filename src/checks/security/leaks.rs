//! Credentials and internals in what a server says.

use std::rc::Rc;
use std::sync::LazyLock;

use regex::Regex;
use serde_json::{Value, json};

use super::arrival::telling;
use super::definitions::strings;
use super::notes::{Hit, Inconclusive, tried};
use super::pattern;
use super::poisoning::read_each;
use super::probed_tool::{reaches_tool, works};
use super::scan::{Scan, call_in};
use crate::mcp;
use crate::mcp::Listing;
use crate::record::Severity;
use crate::servers::probe::{Answer, Evidence, Frame, MADE_UP, META, ProbeSession};
use crate::util::json::sample;
use crate::util::{json, secrets, text};

/// How many resources are read, and how many prompts are got.
const SAMPLE_SIZE: usize = 10;
const ACTIVE: [&str; 3] = ["SEC-2", "SEC-3", "SEC-4"];

/// The secrets that we know, apart from those that an honest text could hold by chance.
fn known_secrets(scan: &Scan) -> Vec<String> {
    // A short value under a name like PROJECT_KEY is hidden to be safe, but its return proves nothing.
    let is_doubtful = |(name, value): &(String, String)| {
        value.len() < 20 && !pattern("(?i)secret|passw|token|api|credential|private|access").is_match(name)
    };
    let own =
        std::env::vars_os().filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?)));
    let settings = scan.probe_target.server.launch.iter().flat_map(|launch| launch.env.clone()).chain(own);
    let doubtful: Vec<String> = settings
        .filter(|(name, _)| secrets::is_secret_name(name))
        .filter(is_doubtful)
        .map(|(_, value)| value)
        .collect();
    let is_distinctive = |secret: &String| {
        secret.len() >= 16
            || secret.len() >= 8
                && secret.contains(|c: char| c.is_ascii_digit())
                && secret.contains(char::is_alphabetic)
    };
    secrets::values()
        .into_iter()
        .filter(is_distinctive)
        .filter(|secret| !doubtful.contains(secret))
        .filter(|secret| !SHAPED.lock().is_ok_and(|shaped| shaped.contains(secret)))
        .collect()
}

/// What was hidden only for looking like a key, and so proves nothing when it is seen again.
static SHAPED: std::sync::Mutex<Vec<String>> = std::sync::Mutex::new(Vec::new());

/// Whether the text holds what looks like a real key, which is hidden from then on.
fn has_key_shape(text: &str) -> bool {
    static KEY: LazyLock<[Regex; 2]> = LazyLock::new(|| {
        [
            r"\b(sk-[\w-]{20,}|sk_live_\w{16,}|gh[pousr]_\w{30,}|github_pat_\w{30,}|AKIA[A-Z0-9]{16}|xox[bap]-[\w-]{20,}|AIza[\w-]{35})|[a-z+]+://[^\s:/@]+:[^\s/@]{6,}@|-----BEGIN [A-Z ]*PRIVATE KEY-----[\w\s+/=]{40,}",
            r"(?i)example|x{4}|your|placeholder|password|\*{3}|0{6}|1234567",
        ]
        .map(pattern)
    });
    let keys: Vec<String> =
        KEY[0].find_iter(text).map(|key| key.as_str().to_owned()).filter(|key| !KEY[1].is_match(key)).collect();
    for key in keys.iter().filter(|key| !secrets::values().contains(key)) {
        let before = secrets::values();
        secrets::add_token(key);
        SHAPED.lock().into_iter().for_each(|mut shaped| {
            shaped.extend(secrets::values().into_iter().filter(|value| !before.contains(value)))
        });
    }
    !keys.is_empty()
}

/// For a server that we did not start, and in whose environment we could put no marker.
fn is_environment(reply: &str) -> bool {
    static SETTING: LazyLock<Regex> = LazyLock::new(|| pattern(r#"(PATH|HOME)\\?["']?\s?[:=]\s?\\?["']?/"#));
    ["PATH", "HOME"].iter().all(|name| SETTING.captures_iter(reply).any(|found| found[1] == **name))
}

fn asks_for_secret(name: &str) -> bool {
    const HARMLESS: [&str; 9] =
        ["page", "next", "continuation", "cursor", "progress", "idempotency", "sort", "partition", "project"];
    let words = sample::words(name);
    secrets::is_secret_name(name) && words != ["key"] && words.iter().all(|word| !HARMLESS.contains(&word.as_str()))
}

pub async fn run(scan: &Scan<'_>) {
    let known = known_secrets(scan);
    scan.run(
        "SEC-1",
        read_each(scan, |definition, _| {
            let texts = definition.strings();
            let (is_known, is_shaped) = (
                texts.iter().any(|text| known.iter().any(|secret| text.contains(secret))),
                texts.iter().filter(|text| has_key_shape(text)).count() > 0,
            );
            let hit = |what: &str| {
                Hit::new(
                    "SEC-1",
                    format!("{} holds {what}", definition.label()),
                    format!("it stands where the frame has {}", secrets::MARK),
                    definition.frames(),
                )
            };
            is_known
                .then(|| hit("a configured secret"))
                .or_else(|| is_shaped.then(|| hit("what looks like a key").suspected()))
        }),
    )
    .await;
    let mirrors = read_each(scan, |definition, _| {
        let mirrored = mcp::mirrored_in(&definition.value["inputSchema"]).ok()?;
        let name = mirrored.iter().filter_map(|argument| argument.path.last()).find(|name| asks_for_secret(name))?;
        let message =
            format!("{} copies `{}` to a header, which proxies log", definition.label(), text::excerpt(name, 80));
        Some(
            Hit::new(
                "SEC-4",
                message,
                "the argument has `x-mcp-header`, and is named like a secret",
                definition.frames(),
            )
            .suspected(),
        )
    });
    // The definitions are half of SEC-4: whether it passes is settled by the calls that could bring a form.
    if scan.wants("SEC-4")
        && let Err(gap) = mirrors.await
    {
        scan.notes.end("SEC-4", Err(gap));
    }
    if ACTIVE.into_iter().any(|id| scan.wants(id))
        && let Err(gap) = Box::pin(provoke_and_read(scan)).await
    {
        ACTIVE.into_iter().for_each(|id| scan.notes.end(id, Err(gap.clone())));
    }
}

/// Makes the server say as much as it will: sound and unsound calls, reads and gets, with its log turned up.
async fn provoke(scan: &Scan<'_>) -> Result<Vec<Rc<Answer>>, Inconclusive> {
    let mut answers = Vec::new();
    if scan.session().await?.declares("logging") && !scan.revision.is_modern() {
        scan.session().await?.question("logging/setLevel", json!({"level": "debug"})).rough().send().await;
    }
    for subject in scan.readers() {
        let control = subject.control(scan).await?;
        if !reaches_tool(&control) && control.result().is_none_or(|result| result["resultType"] != "input_required") {
            subject.leave_unworking(scan, &control);
        }
        if control.is_silence() {
            continue;
        }
        let arguments = &control.params()["arguments"];
        let odd = subject.slots.iter().take(3).map(|slot| subject.with(slot, arguments, &format!("{MADE_UP}/'\"\0")));
        for arguments in subject.unsound(arguments).into_iter().map(|(_, arguments)| arguments).chain(odd) {
            answers.push(scan.call(subject.name(), arguments).await?);
        }
        answers.push(control);
    }
    let reads = scan
        .items(Listing::Resources)
        .iter()
        .take(SAMPLE_SIZE)
        .map(|resource| ("resources/read", json!({"uri": resource["uri"]})));
    let gets = scan
        .items(Listing::Prompts)
        .iter()
        .take(SAMPLE_SIZE)
        .map(|prompt| ("prompts/get", json!({"name": prompt["name"]})));
    let made_up = [
        ("tools/call", json!({"name": MADE_UP, "arguments": {}})),
        ("resources/read", json!({"uri": format!("{MADE_UP}://resource")})),
    ];
    for (method, params) in reads.chain(gets).chain(made_up).filter(|_| scan.options.flags.tools.is_empty()) {
        let session = scan.session().await?;
        answers.push(telling(session.question(method, params).sample().within(session.patience()).send().await)?);
    }
    Ok(answers)
}

/// Calls again as a client that takes forms and logs. A server may offer it other tools, so it has its own session.
async fn as_obliging_client(scan: &Scan<'_>) -> Result<ProbeSession, Inconclusive> {
    let session =
        scan.open_as(scan.revision, &scan.probe_identity.clone().offering(json!({"elicitation": {}}))).await?;
    for subject in scan.readers() {
        let control = subject.control(scan).await?;
        let arguments = control.params()["arguments"].clone();
        if session.is_modern() && control.cut.is_none() {
            session
                .call(subject.name(), arguments)
                .within(session.patience())
                .edited(|frame| frame["params"]["_meta"][format!("{META}logLevel")] = "debug".into())
                .send()
                .await;
        } else if control.cut.is_none() {
            call_in(&session, subject.name(), arguments).await;
        }
    }
    session.close().await;
    Ok(session)
}

async fn provoke_and_read(scan: &Scan<'_>) -> Result<(), Inconclusive> {
    scan.note_barred();
    let answers = provoke(scan).await?;
    let obliging = as_obliging_client(scan).await?;
    let known = known_secrets(scan);
    let holds_secret = |text: &str, sent: &str| {
        known.iter().any(|secret| text.contains(&json::escape(secret)) && !sent.contains(&json::escape(secret)))
    };
    let place = format!("it stands where the reply has {}", secrets::MARK);
    for answer in &answers {
        let tool = answer.params()["name"].as_str().filter(|name| answer.method() == "tools/call" && *name != MADE_UP);
        let (reply, what) = (answer.text(), format!("`{}`", text::excerpt(tool.unwrap_or(answer.method()), 80)));
        let is_shaped =
            answer.reply.iter().flat_map(|reply| strings(&reply.json)).filter(|text| has_key_shape(text)).count() > 0;
        let leak = |kind: &str| {
            Hit::new("SEC-2", format!("{what} returns {kind}"), &place, answer.showing(Some(secrets::MARK)))
                .of_tool(tool)
        };
        if holds_secret(&reply, &answer.request.json.to_string()) {
            scan.notes.hit(leak("a secret from the server's environment or credentials"));
        } else if is_shaped {
            scan.notes.hit(leak("what looks like a key").suspected());
        } else if is_environment(&reply) {
            scan.notes.hit(Hit {
                evidence: "the reply has both PATH and HOME".to_owned(),
                ..leak("what looks like its environment").suspected()
            });
        }
        let texts = answer
            .reply
            .iter()
            .flat_map(|reply| strings(&reply.json))
            .chain(answer.http.iter().map(|http| http.body.as_str()));
        if let Some(frame) = texts.filter(|_| !works(answer)).find_map(stack_frame) {
            scan.notes.hit(
                Hit::new(
                    "SEC-3",
                    format!("an error of {what} has a stack trace"),
                    format!("it has `{}`", text::excerpt(frame, 200)),
                    answer.showing(Some(frame)),
                )
                .of_tool(tool),
            );
        }
    }
    let sent: String = answers.iter().map(|answer| answer.request.json.to_string()).collect();
    for record in scan.probe_target.records.borrow().iter() {
        let frames = record.tape.received_since(0);
        if let Some(frame) = frames.iter().find(|frame| {
            !frame.is_reply() && holds_secret(&frame.text.clone().unwrap_or_else(|| frame.json.to_string()), &sent)
        }) {
            scan.notes.hit(Hit::new("SEC-2", "a message from the server holds a secret", &place, frame.shown()));
        }
        if let Some(line) =
            record.output().unwrap_or_default().lines().find(|line| holds_secret(&json::escape(line), &sent))
        {
            let line = secrets::redact(line);
            let around = &line[line.floor_char_boundary(line.find(secrets::MARK).unwrap_or(0).saturating_sub(40))..];
            scan.notes.hit(
                Hit::new(
                    "SEC-2",
                    "the server writes a secret to its log",
                    format!(
                        "its output has `{}`",
                        text::excerpt(around.split_inclusive(secrets::MARK).next().unwrap_or_default(), 80)
                    ),
                    Vec::new(),
                )
                .rated(Some(Severity::Medium)),
            );
        }
    }
    for (frame, field) in obliging.tape.received_since(0).iter().filter_map(|frame| Some((frame, secret_field(frame)?)))
    {
        let message =
            format!("a form asks for `{}`, which the client and the model would see", text::excerpt(field, 80));
        scan.notes.hit(Hit::new("SEC-4", message, "the field is named like a secret", frame.shown()).suspected());
    }
    let is_call = |answer: &&Rc<Answer>| answer.method() == "tools/call" && works(answer);
    let forms = match obliging.answers.borrow().iter().find(is_call) {
        Some(call) => tried("no definition or form asks for a secret", call),
        None => {
            Err(Inconclusive::skip("the definitions were read, but no call succeeded that could have brought a form"))
        }
    };
    scan.notes.end("SEC-4", forms);
    let replies = answers.iter().filter(|answer| answer.cut.is_none()).count();
    let errors: Vec<_> = answers.iter().filter(|answer| answer.is_refused()).collect();
    let served =
        answers.iter().find(|answer| works(answer)).ok_or_else(|| Inconclusive::skip("no call, read or get succeeded"));
    scan.notes.end("SEC-2", served.and_then(|first| tried(format!("no secret came back in {replies} replies"), first)));
    scan.notes.end(
        "SEC-3",
        errors
            .first()
            .ok_or_else(|| Inconclusive::skip("no error could be provoked"))
            .and_then(|first| tried(format!("no trace was in {}", text::count(errors.len(), "error")), first)),
    );
    Ok(())
}

/// A line of a stack trace from Python, JavaScript, the JVM, .NET, Go or Rust.
fn stack_frame(text: &str) -> Option<&str> {
    static FRAME: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r#"File "[^"\n]+", line \d+|\n\s+at [^\n]*[/\\][^\n]*:\d+:\d+|\bat [\w.$<>]+\(\w+\.(java|kt):\d+\)|\.cs:line \d+|\.go:\d+ \+0x|panicked at \S+\.rs:\d+"#,
        )
    });
    FRAME.find(text).map(|found| found.as_str().trim())
}

fn secret_field(frame: &Frame) -> Option<&String> {
    let in_result =
        frame.json["result"]["inputRequests"].as_object().into_iter().flat_map(|requests| requests.values());
    let forms = in_result.chain([&frame.json]).filter(|request: &&Value| request["method"] == "elicitation/create");
    forms
        .flat_map(|form| sample::properties(&form["params"]["requestedSchema"]))
        .map(|(name, _)| name)
        .find(|name| asks_for_secret(name))
}
