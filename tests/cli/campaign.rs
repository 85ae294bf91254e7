//! Seeded faults of the server and of the model server. `CAMPAIGN_CASES` says how many cases are drawn.

use std::collections::{BTreeMap, HashSet};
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
const MODEL_FAULTS: [&str; 8] = ["hang", "die-mid-frame", "flood", "429", "500", "garbage", "empty", "no-choices"];
/// These are tried again, so a single one must not change the verdict.
const PASSING_MODEL_FAULTS: [&str; 3] = ["die-mid-frame", "429", "500"];

#[derive(Clone, Debug)]
enum Fault {
    None,
    Server { method: &'static str, kind: &'static str },
    Model { role: &'static str, kind: &'static str, is_once: bool },
}

#[derive(Clone, Debug)]
struct Case {
    fault: Fault,
    converses: bool,
    seed: usize,
}

impl Case {
    fn draw(rng: &mut TestRng) -> Self {
        let [what, first, second, seed] = [(); 4].map(|()| rng.next_u32() as usize);
        let (pick, role) = (|from: &[&'static str]| from[second % from.len()], ["agent", "user", "judge"][first % 3]);
        let fault = match what % 10 {
            0 => Fault::None,
            1 => Fault::Model { role, kind: pick(&PASSING_MODEL_FAULTS), is_once: true },
            2..=4 => Fault::Model { role, kind: pick(&MODEL_FAULTS), is_once: false },
            _ => Fault::Server { method: METHODS[first % METHODS.len()], kind: pick(&SERVER_FAULTS) },
        };
        Self { converses: matches!(fault, Fault::Model { .. }) || what / 10 % 2 == 0, fault, seed: seed % 100_000 }
    }

    fn is_sound(&self) -> bool {
        matches!(self.fault, Fault::None | Fault::Model { is_once: true, .. })
    }

    fn identity(&self) -> Value {
        let (method, kind) =
            if let Fault::Server { method, kind } = self.fault { (method, kind) } else { ("no", "no") };
        format!("{method} {kind} {}", self.seed).into()
    }

    fn written(&self, number: usize) -> Value {
        let id = format!("c{number}");
        if !self.converses {
            return json!({"test_id": id, "identity": id, "steps": [{"call": "look", "expect": [{"equals": "The kettle is on."}]}]});
        }
        json!({
            "test_id": id, "identity": id, "user_message": format!("Is kettle @{number}@ on?"), "max_turns": 2,
            "success_criteria": "It is on.", "expect_tools": {"called": ["look"]},
        })
    }
}

fn broken_model(kind: &str, seed: usize) -> Answer {
    let refusal = json!({"error": {"message": format!("No more for the key {MODEL_SECRET}")}});
    match kind {
        "hang" => Answer::After(Duration::from_secs(600), say("All done.").into()),
        "die-mid-frame" => {
            Answer::Cut(r#"{"choices": [{"message": {"content": "All done."}}]}"#[..seed % 50].to_owned())
        }
        "flood" => Answer::Endless,
        "garbage" => Answer::Http(200, &[], format!("<html>\u{0}\u{1b}[2J{MODEL_SECRET}")),
        "empty" => http(200, json!({})),
        "no-choices" => http(200, json!({"choices": [], "output": null, "content": 7})),
        status => http(status.parse().unwrap(), refusal),
    }
}

/// The judge passes everything, quoting what a sound server says.
fn models(cases: &[Case]) -> Model {
    let (cases, struck) = (Arc::new(cases.to_vec()), Arc::new(Mutex::new(HashSet::new())));
    let playing = |own: &'static str, sound: fn(&str) -> Answer| {
        let (cases, struck) = (cases.clone(), struck.clone());
        [from(move |body| {
            let body = body.to_string();
            let number: usize = body.split("kettle @").nth(1).unwrap().split('@').next().unwrap().parse().unwrap();
            match cases[number].fault {
                Fault::Model { role, kind, is_once }
                    if role == own && (struck.lock().unwrap().insert(number) || !is_once) =>
                {
                    broken_model(kind, cases[number].seed)
                }
                _ => sound(&body),
            }
        })]
    };
    Model::new()
        .agent(playing(
            "agent",
            |body| if body.contains("signed-") { say("All done.") } else { call("look", json!({})) },
        ))
        .user(playing("user", |_| say("###STOP###")))
        .judge(playing("judge", |_| say(&verdicts(&[("pass", "The kettle is on.")]))))
}

/// The processes that were started in the project's folder.
fn survivors(project: &Project) -> Vec<std::path::PathBuf> {
    let folder = project.path("").canonicalize().unwrap();
    let processes = std::fs::read_dir("/proc").unwrap().flatten().map(|entry| entry.path());
    processes.filter(|process| process.join("cwd").read_link().is_ok_and(|cwd| cwd == folder)).collect()
}

fn run_batch(cases: &[Case], batch: usize) -> Vec<(String, String)> {
    let is_http = batch % 2 == 1;
    let identity = |(number, case): (usize, &Case)| {
        let carried = if is_http {
            json!({"headers": {"x-fault": case.identity()}})
        } else {
            json!({"env": {"FAULT": case.identity()}})
        };
        (format!("c{number}"), carried)
    };
    let mut server = json!({
        "command": [example("unreliable")], "env": {"API_TOKEN": SERVER_SECRET}, "tool_timeout": 4, "connection_timeout": 4,
        "identities": cases.iter().enumerate().map(identity).collect::<Value>(),
    });
    if is_http {
        (server["args"], server["url"]) = (json!(["${PORT}"]), json!("http://127.0.0.1:${PORT}/mcp"));
    }
    let model = models(cases);
    let project = Project::empty().server(&server.to_string()).with(&model).env("OPENAI_API_KEY", MODEL_SECRET);
    let written: Value = cases.iter().enumerate().map(|(number, case)| case.written(number)).collect();
    let api = ["openai-chat", "openai-responses", "anthropic"][batch % 3];
    let flags = format!(
        "-j 10 -v --model {api}/scripted --model-retries 1 --model-timeout 4 --reporter html=test_results/r.html"
    );
    let project = project.env("ANTHROPIC_API_KEY", MODEL_SECRET);
    let ran = project.suite(&format!("test_cases: {written}")).capped(&format!("run s fx --json {flags}"));

    assert!(matches!(ran.code, 1 | 2) && ran.of_cases("status").len() == cases.len(), "batch {batch}: {}", ran.stderr);
    assert_eq!(survivors(&project), [] as [std::path::PathBuf; 0], "batch {batch} left processes behind");
    let told = ["agent", "user", "judge"].map(|role| model.told(role)).concat();
    for (place, text) in [
        ("stdout", &ran.stdout),
        ("stderr", &ran.stderr),
        ("a file", &project.all_text("test_results", "")),
        ("a prompt", &told),
    ] {
        assert!(!text.contains(SERVER_SECRET) && !text.contains(MODEL_SECRET), "batch {batch}: a secret is in {place}");
    }
    ran.of_cases("status").into_iter().zip(ran.of_cases("message")).map(|(a, b)| (a.to_owned(), b.to_owned())).collect()
}

#[test]
fn no_fault_brings_a_false_pass_a_hang_a_panic_a_leak_or_an_orphan() {
    let count: usize = std::env::var("CAMPAIGN_CASES").map_or(2 * BATCH, |count| count.parse().unwrap());
    let mut rng = TestRng::from_seed(RngAlgorithm::ChaCha, &[7; 32]);
    let cases: Vec<Case> = (0..count).map(|_| Case::draw(&mut rng)).collect();
    let (mut tally, mut wrong) = (BTreeMap::<_, usize>::new(), Vec::new());
    for (batch, cases) in cases.chunks(BATCH).enumerate() {
        for (case, (status, message)) in cases.iter().zip(run_batch(cases, batch)) {
            // Beside the floods, a slow machine can run out of time on any case.
            let was_late =
                ["timed out", "no reply within", "did not answer within"].iter().any(|sign| message.contains(sign));
            let is_right = match (&case.fault, status.as_str()) {
                (_, "passed") => case.is_sound(),
                _ if case.is_sound() => was_late,
                (Fault::Model { .. }, _) => status == "error" || was_late,
                _ => status != "skipped" && !message.is_empty(),
            };
            wrong.extend((!is_right).then(|| format!("batch {batch}, {case:?}: {status}, {message}")));
            let side = if case.is_sound() {
                "sound"
            } else if matches!(case.fault, Fault::Model { .. }) {
                "model"
            } else {
                "server"
            };
            *tally.entry(format!("{side} {status}")).or_default() += 1;
        }
    }
    println!("{tally:?}");
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
    assert!(2 * tally["sound passed"] > cases.iter().filter(|case| case.is_sound()).count());
}
