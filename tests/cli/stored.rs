//! `tests/stored/1` is a project as format version 1 wrote it. Its files never change, and every version opens them.

use std::path::Path;

use serde_json::Value;
use sha2::Digest;

use crate::support::model::*;
use crate::support::*;

fn copy(from: &Path, to: &Path) {
    std::fs::create_dir_all(to).unwrap();
    for entry in std::fs::read_dir(from).unwrap().flatten() {
        let (from, to) = (entry.path(), to.join(entry.file_name()));
        if from.is_dir() { copy(&from, &to) } else { _ = std::fs::copy(from, to).unwrap() }
    }
}

fn project() -> Project {
    let project = Project::empty().env("PATH", &Path::new(BINARY).parent().unwrap().display().to_string());
    copy(&Path::new(ROOT).join("tests/stored/1"), &project.path(""));
    project
}

/// Later versions may add keys.
#[track_caller]
fn assert_kept(stored: &Value, read: &Value, path: &str) {
    match stored {
        Value::Object(fields) => {
            fields.iter().for_each(|(key, field)| assert_kept(field, &read[key], &format!("{path}.{key}")))
        }
        Value::Array(items) => {
            assert_eq!(read.as_array().map(Vec::len), Some(items.len()), "{path}");
            items
                .iter()
                .enumerate()
                .for_each(|(index, item)| assert_kept(item, &read[index], &format!("{path}[{index}]")));
        }
        // Parsing may round a fraction's last digit.
        Value::Number(number) if number.is_f64() => {
            assert!((stored.as_f64().unwrap() - read.as_f64().unwrap()).abs() < 1e-9, "{path}")
        }
        _ => assert_eq!(stored, read, "{path}"),
    }
}

#[test]
fn runs_of_each_type_open_whole_and_a_trace_is_not_taken_for_one() {
    let project = project();
    let files = std::fs::read_dir(project.path("test_results/runs")).unwrap().flatten().map(|entry| entry.path());
    let runs = files.filter(|path| path.extension().unwrap() == "json");
    let runs: Vec<Value> = runs.map(|path| serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap()).collect();
    assert_eq!((runs.len(), project.mcp_t("list runs --json").json["runs"].as_array().unwrap().len()), (3, 4));
    for run in runs {
        assert_kept(&run, &project.mcp_t(&format!("show run {} --json", run["run_id"])).json, "$");
        project.mcp_t(&format!("report {} --output r.html", run["run_id"])).passed();
    }
}

#[test]
fn a_suite_runs_with_its_server_snapshot_model_recording_and_baseline() {
    let ran = project().mcp_t("run shop --replay tapes --baseline main --json").passed();
    assert_eq!(ran.of_cases("status"), ["passed", "passed", "passed", "failed"]);
    assert_eq!(ran.json["comparison"]["forgiven"], 1);
}

#[test]
fn a_journal_is_resumed() {
    let ran = project().mcp_t("run --resume 4507b93e --json").passed();
    assert_has(&ran.stderr, "Keeping 1 finished trial");
    assert_eq!(ran.of_cases("status"), ["passed", "passed"]);
}

#[test]
fn a_label_a_session_and_a_fingerprint_are_used() {
    let model = Model::new().judge([say(&verdicts(&[("pass", "coffee")]))]);
    let project = project().with(&model);
    assert_eq!(project.mcp_t("calibrate --json").exits(2).json["judged"], 1);
    assert_has(&project.mcp_t("record replay session shop").passed().stdout, "list_orders");
    let before = project.all_text("test_results/fingerprints", "");
    assert_eq!(project.mcp_t("run checks --json").passed().check("POI-4")["status"], "passed");
    assert_eq!(project.all_text("test_results/fingerprints", ""), before);
}

#[test]
fn a_login_is_used() {
    let (site, project) = (Site::start(&["--tokens=access-token-1"]), project());
    let url = format!("{}/mcp", site.origin);
    // The file's name follows from the address, and the token would have expired.
    let name = format!("127_0_0_1.12ca17b4-{:.32x}.json", sha2::Sha256::digest(format!("{url}\n")));
    let line = format!("call {url} echo");
    project.mcp_t(&line).exits(2);
    let login = project.read("login.json").replace("3600", "9999999999");
    project.write(&format!("home/.local/share/mcp-t/logins/{name}"), login).mcp_t(&line).passed();
}
