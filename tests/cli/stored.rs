//! `tests/stored/1` is a project as format version 1 wrote it. Its files never change, and every version opens them.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};
use sha2::Digest;

use crate::support::model::*;
use crate::support::*;

const SHOP_RUN: &str = "test_results/runs/2026-12-26_19-34-51-183_8137356e-2310-485e-ba07-e3e9eb06791c.json";
const TRACE: &str = "test_results/runs/2026-12-26_19-34-51-183_8137356e-2310-485e-ba07-e3e9eb06791c.trace.jsonl";
const JOURNAL: &str = "test_results/runs/2026-12-26_19-34-52-528_4507b93e-3edf-4303-9ec6-243a1387a7f9.jsonl";
const RUNS: [&str; 3] = [
    SHOP_RUN,
    "test_results/runs/2026-12-26_19-34-51-950_eb51bd21-1f24-48e0-acc0-2b7e9b1c4e7a.json",
    "test_results/runs/2026-12-26_19-35-18-611_554ed086-2e2c-4e94-9dfb-ae4aacfb5077.json",
];
const BASELINE: &str = "test_results/baselines/main.json";
const LABEL: &str = "test_results/labels/order_by_chat.f379344f.json";
const FINGERPRINT: &str = "test_results/fingerprints/shop.json";
const SESSION: &str = "recordings/session.json";
const MODEL_RECORDING: &str = "tapes/shop/order_by_chat.json";
const SNAPSHOT: &str = "suites/snapshots/shop/refusal/soup.json";
const LOGIN: &str = "login.json";

const REPLAY_CHAT: &str = "run shop --case order_by_chat --replay tapes";
const RUN_REFUSAL: &str = "run shop --case refusal";

/// Each file, and a command that succeeds only if it can read that file.
const READERS: [(&str, &str); 13] = [
    ("servers/shop.yaml", "show server shop"),
    ("suites/shop.yaml", "show suite shop"),
    ("suites/long.yaml", "show suite long"),
    ("suites/checks.yaml", "show suite checks"),
    (RUNS[0], "report 8137356e"),
    (RUNS[1], "report eb51bd21"),
    (RUNS[2], "report 554ed086"),
    (JOURNAL, "show run 4507b93e"),
    (BASELINE, "compare main 8137356e"),
    (FINGERPRINT, "run checks --check POI-4"),
    (SESSION, "record replay session shop"),
    (MODEL_RECORDING, REPLAY_CHAT),
    (SNAPSHOT, RUN_REFUSAL),
];
/// These need more than a command, and have tests of their own below.
const READ_BELOW: [&str; 3] = [LABEL, LOGIN, TRACE];

fn stored_folder() -> PathBuf {
    Path::new(ROOT).join("tests/stored/1")
}

fn project() -> Project {
    let project = Project::empty().env("PATH", &path_with_binary());
    for file in files_below(&stored_folder()) {
        project.write(&file, std::fs::read(stored_folder().join(&file)).unwrap());
    }
    project
}

fn json_lines(text: &str) -> Vec<Value> {
    text.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

/// For a file that no command prints back. A key is read if nonsense in its place makes the reader fail.
///
/// `objects` has the JSON pointers of the objects whose keys are tried.
#[track_caller]
fn assert_keys_are_read(project: &Project, file: &str, objects: &[&str], succeeds: impl Fn() -> bool) {
    let stored = project.read_json(file);
    assert!(succeeds(), "{file} cannot be used as it is stored");
    let mut unread = Vec::new();
    for pointer in objects {
        for key in stored.pointer(pointer).expect(pointer).as_object().unwrap().keys() {
            let mut damaged = stored.clone();
            damaged.pointer_mut(pointer).unwrap()[key] = json!([[true]]);
            project.write(file, damaged.to_string());
            if succeeds() {
                unread.push(format!("{pointer}/{key}"));
            }
        }
    }
    assert!(unread.is_empty(), "these keys of {file} are not read: {unread:?}");
}

#[test]
fn no_file_goes_unread() {
    let with_reader: BTreeSet<&str> = READERS.iter().map(|(file, _)| *file).chain(READ_BELOW).collect();
    let files = files_below(&stored_folder());
    assert_eq!(files.iter().map(String::as_str).collect::<BTreeSet<_>>(), with_reader);

    for (file, reader) in READERS {
        let project = project();
        project.mcp_t(reader).passed();
        project.write(file, "{damaged\n");
        assert_eq!(project.mcp_t(reader).code, 2, "`{reader}` does not read {file}");
    }
}

#[test]
fn runs_of_each_type_and_the_baseline_lose_no_key() {
    let project = project();
    for file in RUNS.into_iter().chain([BASELINE]) {
        let shown = project.mcp_t(&format!("show run {file} --json")).passed();
        assert_kept(&project.read_json(file), &shown.json, file);
    }
}

#[test]
fn a_journal_loses_no_key_and_is_resumed() {
    let project = project();
    let mut results = json_lines(&project.read(JOURNAL));
    let mut run = results.remove(0);
    run["results"] = results.into();
    // The first line was written before any case ended. Its totals are counted again.
    run["summary"]["passed"] = json!(1);
    run["summary"]["total_tests"] = json!(1);
    run["summary"]["pass_rate"] = json!(1.0);
    assert_kept(&run, &project.mcp_t("show run 4507b93e --json").passed().json, JOURNAL);

    let resumed = project.mcp_t("run --resume 4507b93e --json").passed();
    assert_has(&resumed.stderr, "Keeping 1 finished trial");
    assert_eq!(resumed.of_cases("status"), ["passed", "passed"]);
}

/// A trace is written for the user's own tools, and no command reads it.
#[test]
fn a_trace_belongs_to_its_run_and_a_new_one_has_all_of_its_keys() {
    let keys_in = |file_text: &str| -> BTreeSet<String> {
        json_lines(file_text)
            .iter()
            .flat_map(|line| line.as_object().unwrap().keys().cloned())
            .collect()
    };
    let project = project();
    let stored_keys = keys_in(&project.read(TRACE));
    assert_eq!(
        project.mcp_t("list runs --json").passed().json["runs"]
            .as_array()
            .unwrap()
            .len(),
        RUNS.len() + 1
    );
    project.mcp_t("clean --keep 0").passed();
    assert!(!project.path(TRACE).exists());

    project.mcp_t(&format!("{RUN_REFUSAL} --trace")).passed();
    let new_keys = keys_in(&project.all_text("test_results", ".trace.jsonl"));
    assert!(
        new_keys.is_superset(&stored_keys),
        "{new_keys:?} lacks some of {stored_keys:?}"
    );
}

#[test]
fn a_suite_runs_with_its_server_snapshot_model_recording_and_baseline() {
    let ran = project()
        .mcp_t("run shop --replay tapes --baseline main --json")
        .passed();
    assert_eq!(ran.of_cases("status"), ["passed", "passed", "passed", "failed"]);
    assert_eq!(ran.json["comparison"]["forgiven"], 1);
}

#[test]
fn a_model_recording_and_a_snapshot_lose_no_key() {
    let project = project();
    let objects = [
        "",
        "/models",
        "/exchanges/0",
        "/exchanges/0/request/0",
        "/exchanges/0/reply",
    ];
    assert_keys_are_read(&project, MODEL_RECORDING, &objects, || {
        project.mcp_t(REPLAY_CHAT).code == 0
    });
    assert_keys_are_read(&project, SNAPSHOT, &[""], || project.mcp_t(RUN_REFUSAL).code == 0);
}

#[test]
fn a_label_loses_no_key() {
    let model = Model::new().judge([say(&verdicts(&[("pass", "coffee")]))]);
    let project = project().with(&model);
    // Its trial has the form of those in a run.
    assert_keys_are_read(&project, LABEL, &[""], || {
        project.mcp_t("calibrate --json").json["judged"] == 1
    });
}

#[test]
fn a_session_loses_no_key_when_a_proxy_adds_to_it() {
    let project = project();
    let stored = project.read_json(SESSION);
    project
        .mcp_t("call list_orders -- mcp-t record proxy session shop")
        .passed();
    let mut rewritten = project.read_json(SESSION);
    let added = rewritten["steps"].as_array_mut().unwrap().pop().unwrap();
    assert_eq!(added["params"]["name"], "list_orders");
    assert_kept(&stored, &rewritten, SESSION);
}

#[test]
fn a_fingerprint_loses_no_key_and_stays_as_it_is() {
    let project = project();
    let is_approved = || project.mcp_t("run checks --check POI-4 --json").check("POI-4")["status"] == "passed";
    let before = project.read(FINGERPRINT);
    assert!(is_approved());
    assert_eq!(project.read(FINGERPRINT), before);
    assert_keys_are_read(&project, FINGERPRINT, &["", "/definitions"], is_approved);
}

#[test]
fn a_login_loses_no_key() {
    let site = Site::start(&["--tokens=access-token-1"]);
    let project = project();
    let url = format!("{}/mcp", site.origin);
    let call = format!("call {url} echo");
    project.mcp_t(&call).exits(2);

    // The file's name follows from the address. Its issuer is gone, and its token would have expired.
    let address_hash = sha2::Sha256::digest(format!("{url}\n"));
    let file = format!("home/.local/share/mcp-t/logins/127_0_0_1.12ca17b4-{address_hash:.32x}.json");
    let mut login = project.read_json(LOGIN);
    login["issuer"] = json!(site.origin);
    login["tokens"]["expires_in"] = json!(9_999_999_999_u64);
    project.write(&file, login.to_string());
    // `tokens` is the issuer's reply, which is kept as it came.
    assert_keys_are_read(&project, &file, &[""], || project.mcp_t(&call).code == 0);
}
