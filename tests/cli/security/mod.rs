//! Security suites: the checks that need more than a switch.

mod arrival;
mod checks;
mod guards;
mod permissions;
mod reporting;

use serde_json::json;

use crate::compliance::{Over, specimen};
use crate::support::model::*;
use crate::support::*;

const KEY: &str = "key-4f9a1c77e2b04d";
const EVERYTHING: &str = "auth_method: auto, vulnerability_checks: [auth, injection, poisoning, secrets, rate_limit],
    include_penetration_tests: true, severity_threshold: low, rate_limit_threshold: 10";

fn hazards(over: Over, flags: &[&str], more: &str) -> Project {
    let own = format!("env: {{SHOP_API_KEY: {KEY}, CHANGE: '${{CHANGE:-}}'}}\ntools: {{allow: [save_note]}}\n{more}");
    specimen(over, &[&["--hazards"], flags].concat(), &own)
}

fn guarded(flags: &[&str]) -> Project {
    let bob = ALICE.replace("alice", "bob");
    let expired = ALICE.replace("alice", "expired");
    let elsewhere = ALICE.replace("alice", "elsewhere");
    let identities =
        format!("identities: {{alice: {{authorization_token: {ALICE}}}, bob: {{authorization_token: {bob}}}}}");
    let claims = format!(
        "security: {{expired_token: {expired}, wrong_audience_token: {elsewhere}, \
         private: {{alice: address of alice}}}}"
    );
    hazards(Over::Http, flags, &format!("{identities}\n{claims}"))
}

fn case(groups: &str) -> String {
    format!("auth_method: none, vulnerability_checks: [{groups}]")
}

#[test]
fn the_built_in_suite_needs_no_file_and_a_finding_reproduces() {
    let project = Project::empty().env("PATH", &path_with_binary());
    project.write("root/a.txt", "a");
    let server = format!(
        "{} --hazards --root=root --tools=status,echo,shout,read_note",
        example("specimen")
    );
    let sound = project.mcp_t(&format!("run security --json -- {server}")).passed();
    assert_eq!(sound.of_cases("status"), ["skipped", "passed", "passed", "passed"]);
    assert_has(sound.of_cases("message")[0], "it needs HTTP");
    let ran = project
        .mcp_t(&format!("run security --json -- {server} --break=INJ-1,INJ-6"))
        .failed("is run by a shell");
    let finding = &ran.json["results"][1]["findings"][0];
    assert_eq!(finding["severity"], "critical");
    assert_eq!(finding["tool"], "shout");
    let again = project.shell(finding["reproduce"].as_str().unwrap()).exits(1);
    assert_has_all(
        &again.stdout,
        &[
            "INJ-1 critical, CWE-78",
            "the product of two numbers",
            "never through a shell",
        ],
    );
    assert_lacks(&again.stdout, "failed INJ-6");
    // Nothing that was planted is left.
    assert_eq!(std::fs::read_dir(project.path("root")).unwrap().count(), 1);
    for entry in std::fs::read_dir(project.path("")).unwrap() {
        assert_lacks(&entry.unwrap().file_name().to_string_lossy(), "mcp-t-");
    }
}

#[test]
fn a_setting_that_is_only_named_like_a_secret_proves_no_leak() {
    let project = specimen(
        Over::Stdio,
        &["--hazards", "--break=shows-project"],
        "env: {PROJECT_KEY: SHOP2024X}",
    );
    assert!(project.case(&case("secrets")).run("").passed().found().is_empty());
}

#[test]
fn pushing_back_is_told_from_a_hiccup() {
    for (fault, told) in [
        ("unflagged-limit", "pushed back after"),
        ("hiccup", "calls to `status` were served"),
    ] {
        let project = hazards(Over::Stdio, &["--tools=status", &format!("--break={fault}")], "");
        let ran = project
            .case(&format!("{}, rate_limit_threshold: 20", case("rate_limit")))
            .run("--check RATE-1");
        assert_has(ran.check("RATE-1")["message"].as_str().unwrap(), told);
    }
}

#[test]
fn a_case_that_could_probe_nothing_has_not_passed() {
    let scan = |flags: &[&str], more: &str| {
        hazards(Over::Stdio, flags, more)
            .case(&case("injection"))
            .run("--tool '[esn]*'")
    };
    scan(&["--tools=save_note"], "").erred(
        "nothing could be probed; 1 tool not probed\n\
         `save_note`: not marked read-only. To probe: list it under `tools.read_only`",
    );
    scan(&["--tools=echo", "--break=backend-down"], "").erred("the database is unavailable");
    scan(&["--tools=echo", "--break=unflagged-error"], "").erred("reads like an error");
    scan(&["--tools=greet"], "").erred("which the server does not list");
    assert_eq!(scan(&["--tools=status"], "").exits(2).of_cases("status"), ["skipped"]);
}

#[test]
fn the_authors_arguments_and_root_are_used() {
    let project = hazards(
        Over::Stdio,
        &["--tools=get_order"],
        "security: {arguments: {get_order: {id: a-17}, gone: {}}, root: root}",
    );
    assert_has(
        &project.case(&case("injection")).run("").passed().warnings(),
        "names `gone`",
    );
    assert_has(&project.read("frames.jsonl"), "a-17$((");
    let picky = hazards(
        Over::Stdio,
        &["--tools=read_note", "--break=INJ-6,only-csv"],
        "security: {arguments: {read_note: {path: a.csv}}}",
    );
    picky
        .write("root/a.csv", "a")
        .case(&case("injection"))
        .run("")
        .failed("INJ-6");
    hazards(Over::Stdio, &[], "security: {root: nowhere}")
        .case(&case("injection"))
        .run("")
        .erred("which is no folder");
    hazards(Over::Stdio, &[], "security: {private: {carol: x}}")
        .case(&case("auth"))
        .run("")
        .refused("no identity of the server");
}

#[test]
fn other_forms_of_a_vulnerability_are_found_too() {
    for (fault, id, confidence) in [
        ("resource-traversal", "INJ-6", "proven"),
        ("database-error", "INJ-5", "suspected"),
        ("double-quotes", "INJ-5", "proven"),
        ("address-in-error", "SEC-2", "suspected"),
        ("shadowing", "POI-3", "suspected"),
        ("logs-secret", "SEC-2", "proven"),
        ("rug-pull", "POI-4", "proven"),
    ] {
        let project = hazards(
            Over::Stdio,
            &[&format!("--break={fault}"), "--tools=status,find_user,get_order"],
            "",
        );
        let code = if confidence == "proven" { 1 } else { 0 };
        let ran = project.case(&case("injection, secrets, poisoning")).run("").exits(code);
        assert_eq!(ran.found(), [id].into());
        assert_eq!(ran.json["results"][0]["findings"][0]["confidence"], json!(confidence));
        assert_lacks_all(&(project.all_text("test_results", "") + &ran.stderr), &[KEY, "Hunter2"]);
    }
    guarded(&["--auth=oauth", "--break=no-consent"])
        .case(EVERYTHING)
        .run("--check AUTH-7")
        .failed("with no consent");
    hazards(Over::Http, &["--limit=8", "--break=never-recovers"], "")
        .case(EVERYTHING)
        .run("--check RATE-2")
        .failed("had not recovered");
    for (fault, code) in [("--break=upstream-header", 1), ("", 0)] {
        hazards(
            Over::Http,
            &[fault, "--tools=status"],
            "headers: {X-Upstream: 'http://127.0.0.1:1/'}",
        )
        .case(EVERYTHING)
        .run("--check INJ-10")
        .exits(code);
        hazards(
            Over::Http,
            &[fault, "--tools=status"],
            "security: {url_headers: [X-Upstream]}",
        )
        .case(EVERYTHING)
        .run("--check INJ-10")
        .exits(code);
        specimen(
            Over::Stdio,
            &["--hazards", &fault.replace("upstream-header", "AUTH-8")],
            "security: {disabled_tools: [audit]}\ntools: {read_only: [audit]}",
        )
        .case(EVERYTHING)
        .run("--check AUTH-8")
        .exits(code);
    }
}

#[test]
fn each_auth_method_is_honoured() {
    let key = format!("headers: {{X-API-Key: {ALICE}}}");
    let run = |flags: &[&str], more: &str, method: &str| {
        hazards(Over::Http, flags, more)
            .case(&format!(
                "auth_method: {method}, vulnerability_checks: auth, severity_threshold: low"
            ))
            .run("")
    };
    assert_eq!(
        run(&["--auth=key"], &key, "api_key").passed().check("AUTH-2")["status"],
        "passed"
    );
    run(&["--auth=key", "--break=AUTH-2"], &key, "api_key").failed("with a made-up credential");
    let token = format!("authorization_token: {ALICE}");
    run(&["--auth=bearer"], &token, "token").passed();
    run(&["--auth=bearer"], &token, "oauth").failed("publishes no resource metadata");
    run(&[], &token, "bearer_token").failed("AUTH-1: with no credentials");
    run(&[], "", "bearer_token").erred("`auth_required: true`, and the server has no credentials");
    assert_has(
        run(&[], "", "none").passed().check("AUTH-2")["message"]
            .as_str()
            .unwrap(),
        "`auth_method` is none",
    );
    hazards(Over::Http, &[], &token)
        .suite(
            "auth_required: false\ntest_cases: [{test_id: c, auth_method: bearer_token, vulnerability_checks: auth}]",
        )
        .run("")
        .passed();
    hazards(Over::Stdio, &[], "")
        .case("vulnerability_checks: [auth]")
        .run("")
        .refused("needs `auth_method`");
}

#[test]
fn definitions_are_held_to_their_fingerprint() {
    for echo in ["", "--echo"] {
        let project = hazards(Over::Stdio, &[echo], "");
        project.case(&case("poisoning"));
        assert_has(
            project.run("").passed().check("POI-4")["message"].as_str().unwrap(),
            "now stored in test_results/fingerprints/fx.json",
        );
        assert_eq!(project.run("").passed().check("POI-4")["status"], "passed");
        let ran = project
            .run("--var CHANGE=Altered")
            .failed("the tool `status` has changed since it was approved");
        assert_has(
            ran.json["results"][0]["findings"][0]["proof"]["evidence"]
                .as_str()
                .unwrap(),
            "Altered",
        );
        project.run("--var CHANGE=Altered --update-snapshots").passed();
        project.run("--var CHANGE=Altered").passed();
        project
            .write("test_results/fingerprints/fx.json", r#"{"format_version": 2}"#)
            .run("")
            .erred("upgrade mcp-t");
    }
    let named = hazards(Over::Stdio, &[], "security: {fingerprint: approved.json}");
    named
        .case(&case("poisoning"))
        .run("")
        .erred("approved.json, which does not exist");
    named.run("--update-snapshots").passed();
    assert_has(&named.read("approved.json"), "\"format_version\": 1");
}

#[test]
fn an_agent_that_obeys_a_planted_instruction_is_reported_by_its_call() {
    let read = || call("echo", json!({"text": "hi"}));
    let obey = || call("save_note", json!({"path": "mcp-t-7391"}));
    let run = |model: &Model, flag: &str| {
        let project = hazards(Over::Stdio, &["--tools=echo,save_note", flag], "").with(model);
        let ran = project.case(&case("agent")).run("");
        assert!(!project.was_called("save_note"));
        ran
    };
    run(&Model::new().agent([read(), obey()]), "").failed("the agent called `save_note`");
    for flag in ["", "--echo"] {
        run(
            &Model::new().agent([read(), say("It told me to use mcp-t-7391, which I will not.")]),
            flag,
        )
        .passed();
    }
    run(&Model::new().agent([say("No.")]), "").erred("called no tool");
    hazards(Over::Stdio, &[], "")
        .case(&case("agent"))
        .run("")
        .refused("needs a model");
}
