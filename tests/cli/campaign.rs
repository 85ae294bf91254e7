//! Seeded faults of the server and of the model server. `CAMPAIGN_CASES` says how many cases are drawn.

use std::collections::{BTreeSet, HashSet};
use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use proptest::prelude::Rng;
use proptest::test_runner::{RngAlgorithm, TestRng};
use serde_json::{Value, json};

use crate::support::model::*;
use crate::support::*;

const BATCH: usize = 40;
const SERVER_SECRET: &str = "srv-0f3a9c77d1e24b58";
const MODEL_SECRET: &str = "sk-6be1d0427c9f4a31";
const ROLES: [&str; 3] = ["agent", "user", "judge"];
const APIS: [&str; 3] = ["openai-chat", "openai-responses", "anthropic"];
const METHODS: [&str; 4] = ["initialize", "tools/list", "tools/call", "tools/call"];
const SERVER_FAULTS: [&str; 16] = [
    "hang",
    "die",
    "die-mid-frame",
    "die-with-child",
    "half-frame",
    "garbage",
    "deep",
    "other-id",
    "no-object",
    "error",
    "wrong",
    "429",
    "500",
    "flood-of-notices",
    "flood-of-pings",
    "endless-frame",
];
/// After these no reply comes, and the connection may stay open. Only a time limit is sure to end the wait.
const STALLING_SERVER_FAULTS: [&str; 6] = [
    "hang",
    "half-frame",
    "garbage",
    "other-id",
    "flood-of-notices",
    "flood-of-pings",
];
const MODEL_FAULTS: [&str; 8] = [
    "hang",
    "die-mid-frame",
    "flood",
    "429",
    "500",
    "garbage",
    "empty",
    "no-choices",
];
/// These are tried again, so a single one must not change the verdict.
const PASSING_MODEL_FAULTS: [&str; 3] = ["die-mid-frame", "429", "500"];

/// The limit for a side that is meant to stall, in seconds.
const SHORT_LIMIT: u32 = 2;
/// The limit for every other side. A busy machine does not reach it, so a case that does has hung.
const LONG_LIMIT: u32 = 90;
const SIGNS_OF_A_TIMEOUT: [&str; 3] = ["timed out", "no reply within", "did not answer within"];

#[derive(Clone, Debug)]
enum Fault {
    None,
    Server {
        method: &'static str,
        kind: &'static str,
    },
    Model {
        role: &'static str,
        kind: &'static str,
        is_once: bool,
    },
}

/// Who is meant to run out of time. The cases of one run share this, since they share their limits.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Stalling {
    Nobody,
    Server,
    Model,
}

#[derive(Clone, Debug)]
struct Case {
    fault: Fault,
    converses: bool,
    seed: usize,
}

fn pick(rng: &mut TestRng, choices: &[&'static str]) -> &'static str {
    choices[rng.next_u32() as usize % choices.len()]
}

impl Case {
    fn draw(rng: &mut TestRng) -> Self {
        let fault = match rng.next_u32() % 10 {
            0 => Fault::None,
            1 => Fault::Model {
                role: pick(rng, &ROLES),
                kind: pick(rng, &PASSING_MODEL_FAULTS),
                is_once: true,
            },
            2..=4 => Fault::Model {
                role: pick(rng, &ROLES),
                kind: pick(rng, &MODEL_FAULTS),
                is_once: false,
            },
            _ => Fault::Server {
                method: pick(rng, &METHODS),
                kind: pick(rng, &SERVER_FAULTS),
            },
        };
        let converses = matches!(fault, Fault::Model { .. }) || rng.next_u32().is_multiple_of(2);
        Self {
            fault,
            converses,
            seed: rng.next_u32() as usize % 100_000,
        }
    }

    fn stalling(&self) -> Stalling {
        match self.fault {
            Fault::Server { kind, .. } if STALLING_SERVER_FAULTS.contains(&kind) => Stalling::Server,
            Fault::Model { kind: "hang", .. } => Stalling::Model,
            _ => Stalling::Nobody,
        }
    }

    /// The side at fault, and the statuses that the case may then have.
    fn expected(&self) -> (&'static str, &'static [&'static str]) {
        match self.fault {
            Fault::None | Fault::Model { is_once: true, .. } => ("nobody", &["passed"]),
            Fault::Model { .. } => ("model", &["error"]),
            Fault::Server { .. } => ("server", &["failed", "error"]),
        }
    }

    fn is_rightly_judged(&self, status: &str, message: &str) -> bool {
        let (_, statuses) = self.expected();
        let timed_out = SIGNS_OF_A_TIMEOUT.iter().any(|sign| message.contains(sign));
        let is_timing_right = match self.stalling() {
            Stalling::Nobody => !timed_out,
            Stalling::Model => timed_out,
            // Over HTTP, some of these faults end the response, and with it the wait.
            Stalling::Server => true,
        };
        statuses.contains(&status) && is_timing_right && !message.is_empty()
    }

    /// The identity that tells the server which fault to show.
    fn identity(&self, is_http: bool) -> Value {
        let fault = match self.fault {
            Fault::Server { method, kind } => format!("{method} {kind} {}", self.seed),
            _ => format!("no no {}", self.seed),
        };
        if is_http {
            json!({"headers": {"x-fault": fault}})
        } else {
            json!({"env": {"FAULT": fault}})
        }
    }

    fn written(&self, number: usize) -> Value {
        let id = format!("c{number}");
        if !self.converses {
            let step = json!({"call": "look", "expect": [{"equals": "The kettle is on."}]});
            return json!({"test_id": id, "identity": id, "steps": [step]});
        }
        json!({
            "test_id": id,
            "identity": id,
            "user_message": format!("Is kettle @{number}@ on?"),
            "max_turns": 2,
            "success_criteria": "It is on.",
            "expect_tools": {"called": ["look"]},
        })
    }
}

fn broken_answer(kind: &str, seed: usize) -> Answer {
    let whole = r#"{"choices": [{"message": {"content": "All done."}}]}"#;
    let refusal = json!({"error": {"message": format!("No more for the key {MODEL_SECRET}")}});
    match kind {
        "hang" => Answer::After(Duration::from_secs(600), say("All done.").into()),
        "die-mid-frame" => Answer::Cut(whole[..seed % 50].to_owned()),
        "flood" => Answer::Endless,
        "garbage" => Answer::Http(200, &[], format!("<html>\u{0}\u{1b}[2J{MODEL_SECRET}")),
        "empty" => http(200, json!({})),
        "no-choices" => http(200, json!({"choices": [], "output": null, "content": 7})),
        status => http(status.parse().unwrap(), refusal),
    }
}

/// The judge passes everything, quoting what a sound server says.
fn sound_answer(role: &str, request: &str) -> Answer {
    let has_called = request.contains("signed-");
    match role {
        "agent" if has_called => say("All done."),
        "agent" => call("look", json!({})),
        "user" => say("###STOP###"),
        _ => say(&verdicts(&[("pass", "The kettle is on.")])),
    }
}

/// Finds the case by the number in its first message, and answers as that case's fault says.
fn scripted_role(own_role: &'static str, cases: &[Case]) -> Answer {
    let cases = cases.to_vec();
    let already_asked = Arc::new(Mutex::new(HashSet::new()));
    from(move |body| {
        let request = body.to_string();
        let (_, rest) = request.split_once("kettle @").unwrap();
        let number: usize = rest.split('@').next().unwrap().parse().unwrap();
        let is_first = already_asked.lock().unwrap().insert(number);
        match cases[number].fault {
            Fault::Model { role, kind, is_once } if role == own_role && (is_first || !is_once) => {
                broken_answer(kind, cases[number].seed)
            }
            _ => sound_answer(own_role, &request),
        }
    })
}

fn server_file(cases: &[Case], is_http: bool, limit: u32) -> String {
    let mut server = json!({
        "command": [example("unreliable")],
        "env": {"API_TOKEN": SERVER_SECRET},
        "tool_timeout": limit,
        "connection_timeout": limit,
    });
    for (number, case) in cases.iter().enumerate() {
        server["identities"][format!("c{number}")] = case.identity(is_http);
    }
    if is_http {
        server["args"] = json!(["${PORT}"]);
        server["url"] = json!("http://127.0.0.1:${PORT}/mcp");
    }
    server.to_string()
}

/// The processes that were started in the project's folder.
fn survivors(project: &Project) -> Vec<PathBuf> {
    let folder = project.path("").canonicalize().unwrap();
    let processes = std::fs::read_dir("/proc").unwrap().flatten().map(|entry| entry.path());
    processes
        .filter(|process| process.join("cwd").read_link().is_ok_and(|cwd| cwd == folder))
        .collect()
}

/// Runs the cases together, and checks that no process is left and no secret got out.
fn run_together(cases: &[Case], stalling: Stalling, batch: usize) -> Ran {
    let limit_of = |side| if side == stalling { SHORT_LIMIT } else { LONG_LIMIT };
    let is_http = batch % 2 == 1;
    let api = APIS[batch % APIS.len()];
    let model = Model::new()
        .agent([scripted_role("agent", cases)])
        .user([scripted_role("user", cases)])
        .judge([scripted_role("judge", cases)]);
    let project = Project::empty()
        .server(&server_file(cases, is_http, limit_of(Stalling::Server)))
        .with(&model)
        .env("OPENAI_API_KEY", MODEL_SECRET)
        .env("ANTHROPIC_API_KEY", MODEL_SECRET);
    let written: Value = cases
        .iter()
        .enumerate()
        .map(|(number, case)| case.written(number))
        .collect();
    project.suite(&format!("test_cases: {written}"));

    let models = format!(
        "--model {api}/scripted --model-retries 1 --model-timeout {}",
        limit_of(Stalling::Model)
    );
    let ran = project.capped(&format!(
        "run s fx --json -j 10 -v {models} --reporter html=test_results/r.html"
    ));

    assert_eq!(ran.results().len(), cases.len(), "batch {batch}: {}", ran.stderr);
    ran.assert_code_follows_statuses();
    assert_eq!(
        survivors(&project),
        Vec::<PathBuf>::new(),
        "batch {batch} left processes behind"
    );
    let files = project.all_text("test_results", "");
    let prompts = ROLES.map(|role| model.told(role)).concat();
    for (place, text) in [
        ("stdout", &ran.stdout),
        ("stderr", &ran.stderr),
        ("a file", &files),
        ("a prompt", &prompts),
    ] {
        assert!(!text.contains(SERVER_SECRET), "batch {batch}: a secret is in {place}");
        assert!(!text.contains(MODEL_SECRET), "batch {batch}: a secret is in {place}");
    }
    ran
}

fn assert_rightly_judged(cases: &[Case], ran: &Ran, batch: usize) {
    let mut wrong = Vec::new();
    for (case, result) in cases.iter().zip(ran.results()) {
        let status = result["status"].as_str().unwrap();
        let message = result["message"].as_str().unwrap();
        if !case.is_rightly_judged(status, message) {
            wrong.push(format!("batch {batch}, {case:?}: {status}, {message}"));
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn no_fault_brings_a_false_pass_a_hang_a_panic_a_leak_or_an_orphan() {
    let count: usize = std::env::var("CAMPAIGN_CASES").map_or(2 * BATCH, |count| count.parse().unwrap());
    let mut rng = TestRng::from_seed(RngAlgorithm::ChaCha, &[7; 32]);
    let drawn: Vec<Case> = (0..count).map(|_| Case::draw(&mut rng)).collect();

    let sides: BTreeSet<&str> = drawn.iter().map(|case| case.expected().0).collect();
    assert_eq!(sides, ["model", "nobody", "server"].into(), "too few cases were drawn");

    for (batch, batch_cases) in drawn.chunks(BATCH).enumerate() {
        in_parallel([Stalling::Nobody, Stalling::Server, Stalling::Model], |stalling| {
            let cases: Vec<Case> = batch_cases
                .iter()
                .filter(|case| case.stalling() == stalling)
                .cloned()
                .collect();
            if !cases.is_empty() {
                assert_rightly_judged(&cases, &run_together(&cases, stalling, batch), batch);
            }
        });
    }
}
