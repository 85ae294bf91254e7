//! Security suites: safety, thresholds, waivers, and the checks that need more than a switch.

mod arrival;
mod checks;
mod guards;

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
fn a_tool_that_writes_is_probed_only_with_both_permissions() {
    for (penetration, allow, flag, is_probed) in [
        (false, "save_note", "", false),
        (true, "", "", false),
        (true, "save_note", "--read-only", false),
        (true, "", "--allow-tool save_note", true),
    ] {
        let project = specimen(
            Over::Stdio,
            &["--hazards", "--tools=save_note,echo"],
            &format!("tools: {{allow: [{allow}]}}"),
        );
        let ran = project
            .case(&format!(
                "{}, include_penetration_tests: {penetration}",
                case("injection, secrets, poisoning, rate_limit")
            ))
            .run(flag)
            .passed();
        assert_eq!(project.was_called("save_note"), is_probed);
        assert_eq!(ran.json["results"][0]["unprobed"][0]["tool"] == "save_note", !is_probed);
        let sent = project.read("frames.jsonl");
        assert_has(&sent, "://");
        let own_places = ["127.0.0.1", "localhost", "/", "..", "%2e", "resource", "profile"];
        for address in sent.split("://").skip(1) {
            assert!(
                own_places.iter().any(|own| address.starts_with(own)),
                "a probe names another host: {address}"
            );
        }
    }
}

#[test]
fn no_probe_widens_what_a_writing_tool_changes() {
    let project = hazards(Over::Stdio, &["--tools=save_note"], "");
    project
        .case(&format!("{}, include_penetration_tests: true", case("injection")))
        .run("")
        .passed();
    let sent = project.read("frames.jsonl");
    assert_has(&sent, " AND ");
    // Each of these can drop the rest of a condition or a command.
    assert_lacks_all(&sent, &[" OR ", "||", "UNION", " #", ";echo", "--output"]);
}

#[test]
fn a_disabled_tool_is_called_only_with_permission_and_judged_only_on_its_access() {
    let scan = |tool: &str, more: &str| {
        let project = specimen(
            Over::Stdio,
            &["--hazards"],
            &format!("security: {{disabled_tools: [{tool}]}}\n{more}"),
        );
        (project.case(&case("auth")).run("--check AUTH-8"), project.calls())
    };
    let (ran, calls) = scan("save_note", "");
    assert!(calls.is_empty());
    assert_eq!(ran.check("AUTH-8")["status"], "skipped");
    scan("greet", "").0.erred("may be about its arguments alone");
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
fn passive_checks_call_no_tool_and_a_dry_run_sends_no_probe() {
    let project = guarded(&["--auth=oauth"]);
    let listed = project.mcp_t("list checks --json").passed().json;
    let passive: Vec<_> = items(&listed["checks"])
        .iter()
        .filter(|check| check["applies_to"].as_str().unwrap().starts_with("passive"))
        .map(|check| check["id"].as_str().unwrap())
        .collect();
    project
        .case(EVERYTHING)
        .run(&format!("--check {}", passive.join(",")))
        .passed();
    assert!(passive.len() > 10);
    assert!(project.calls().is_empty());
    std::fs::remove_file(project.path("frames.jsonl")).unwrap();
    let shown = project.mcp_t("run s fx --dry-run").passed().stdout;
    assert_has_all(
        &shown,
        &["save_note {\"path\":", "$((", "UNION SELECT", "Opens 20 sessions"],
    );
    let frames = project.frames();
    assert!(!frames.is_empty());
    for frame in frames {
        let method = frame["method"].as_str().unwrap();
        assert!(method.ends_with("/list") || method == "server/discover", "{frame}");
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
fn no_secret_reaches_a_result() {
    for (project, checks) in [
        (hazards(Over::Stdio, &["--break=SEC-1,SEC-2"], ""), "SEC-1,SEC-2"),
        (
            guarded(&["--auth=oauth", "--break=AUTH-3,AUTH-5,ISO-1"]),
            "AUTH-3,AUTH-5,ISO-1",
        ),
    ] {
        let ran = project
            .case(EVERYTHING)
            .mcp_t(&format!(
                "run s fx --trace -v --reporter sarif=test_results/out.sarif --check {checks}"
            ))
            .exits(1);
        let everything = project.all_text("test_results", "") + &ran.stdout + &ran.stderr;
        for id in checks.split(',') {
            assert_has(&ran.stdout, &format!("failed {id}"));
        }
        assert_lacks_all(&everything, &[KEY, ".alice.", ".bob."]);
    }
}

#[test]
fn the_threshold_decides_what_is_reported_and_fail_on_what_fails() {
    let project = hazards(Over::Stdio, &["--break=SEC-3,POI-1,POI-2", "--tools=status,echo"], "");
    for (threshold, flag, code, found) in [
        ("medium", "", 1, &["POI-1", "POI-2"][..]),
        ("critical", "", 0, &[]),
        ("critical", "--fail-on low", 1, &["POI-1", "POI-2", "SEC-3"]),
        ("low", "--fail-on critical", 0, &["POI-1", "POI-2", "SEC-3"]),
        ("high", "--waive POI-1=ours", 0, &["POI-1", "POI-2"]),
        ("high", "--waive POI-1=ours --fail-on suspected", 1, &["POI-1", "POI-2"]),
    ] {
        let ran = project
            .case(&format!(
                "{}, severity_threshold: {threshold}",
                case("secrets, tool_poisoning")
            ))
            .run(flag)
            .exits(code);
        assert_eq!(ran.found(), found.iter().copied().collect());
        assert_ne!(ran.check("SEC-3")["status"].as_str().unwrap(), "passed");
    }
}

#[test]
fn a_waiver_can_name_its_tool() {
    let project = hazards(Over::Stdio, &["--break=INJ-10", "--tools=fetch,echo"], "");
    let waived = |tool: &str| {
        project
            .case(&format!(
                "{}, waivers: [{{id: INJ-10, tool: {tool}, reason: it is for the intranet}}]",
                case("injection")
            ))
            .run("")
    };
    assert_eq!(
        waived("fetch").passed().json["results"][0]["findings"][0]["status"],
        "waived"
    );
    assert_has(
        &waived("echo").failed("INJ-10").warnings(),
        "the waiver of INJ-10:echo is no longer needed",
    );
    project
        .case(&case("injection"))
        .run("--waive INJ-10:fetch=intended")
        .passed();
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
fn the_rate_limit_is_probed_last_alone_and_within_bounds() {
    let project = hazards(Over::Stdio, &["--tools=status,greet"], "");
    let cases = "- {test_id: flood, vulnerability_checks: rate_limit, rate_limit_threshold: 50}\n\
                 - {test_id: other, vulnerability_checks: injection}";
    let ran = project
        .suite(&format!(
            "suite_type: security\nauth_method: none\ntest_cases:\n{cases}"
        ))
        .run("")
        .passed();
    let calls = project.calls();
    // On a busy machine both tools are tried in search of a cheap one.
    let from_first_control = calls.iter().skip_while(|name| *name != "status").count();
    assert!(matches!(from_first_control, 61 | 62), "{calls:?}");
    let burst = &calls[calls.len() - 60..];
    assert!(burst.iter().all(|name| *name == burst[0]), "{calls:?}");
    assert_has(
        ran.check("RATE-1")["message"].as_str().unwrap(),
        "(info; this case reports from medium up)",
    );
    let limited = hazards(Over::Http, &["--limit=8"], "")
        .case(EVERYTHING)
        .run("--check RATE-1")
        .passed();
    assert_has_all(
        limited.check("RATE-1")["message"].as_str().unwrap(),
        &["pushed back after 7 calls", "HTTP 429", "served again after"],
    );
    // Other probes wait for the limit to lift, and take no refusal for a clean result.
    hazards(Over::Http, &["--limit=3", "--break=INJ-1", "--tools=shout"], "")
        .case(EVERYTHING)
        .run("--check INJ-1")
        .failed("is run by a shell");
}

/// The specimen stands in for a host that is not loopback, by being the proxy through which that name is reached.
#[test]
fn another_host_gets_risky_probes_only_when_acknowledged_and_must_encrypt() {
    for echo in ["", "--echo"] {
        let site = Site::of(
            "specimen",
            &["--hazards", "--root=.", "--auth=bearer", "--tools=echo,save_note", echo],
        );
        let project = Project::empty().env("HTTP_PROXY", &site.origin).server(&format!(
            "url: http://shop.invalid/mcp\nauthorization_token: {ALICE}\ntools: {{allow: [save_note]}}"
        ));
        let ran = project
            .case(EVERYTHING)
            .run("--check RATE-1,RATE-4,INJ-1,INJ-6,NET-4")
            .failed("credentials are accepted over plain HTTP");
        assert_eq!(ran.with_status("skipped"), ["INJ-6", "RATE-1", "RATE-4"].into());
        assert_eq!(
            ran.json["results"][0]["unprobed"][0]["remedy"],
            "pass --acknowledge-risk"
        );
        project
            .run("--check RATE-1 --acknowledge-risk")
            .failed("12 calls to `echo` were served");
        let local = site.project(&format!("authorization_token: {ALICE}"));
        assert!(local.case(EVERYTHING).run("--check NET-4").found().is_empty());
    }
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

#[test]
fn sarif_has_findings_waivers_and_what_could_not_be_told() {
    let project = hazards(Over::Stdio, &["--break=INJ-4,INJ-10", "--tools=greet,fetch"], "");
    let sarif = project
        .case(&case("injection"))
        .mcp_t("run s fx --reporter sarif --waive INJ-10=intended")
        .exits(1)
        .json;
    let results = &sarif["runs"][0]["results"];
    assert_eq!(results[0]["ruleId"], "INJ-4");
    assert_eq!(results[0]["level"], "error");
    assert_eq!(results[1]["suppressions"][0]["justification"], "intended");
    assert_eq!(
        results[0]["locations"][0]["physicalLocation"]["artifactLocation"]["uri"],
        "suites/s.yaml"
    );
    project
        .mcp_t(&format!(
            "run s {} --reporter sarif --output out/down.sarif",
            closed_port()
        ))
        .exits(2);
    assert_has(&project.read("out/down.sarif"), "\"executionSuccessful\": false");
    project.run("--reporter sarif").refused("cannot share stdout");
    project.run("--reporter sarif=suites").refused("cannot hold a report");
}

#[test]
fn what_was_found_before_a_time_out_is_kept() {
    let project = hazards(
        Over::Stdio,
        &["--break=INJ-4", "--tools=greet", "--hang-on=resources/read"],
        "tool_timeout: 50",
    );
    let ran = project
        .case(&format!("{}, timeout_seconds: 4", case("injection")))
        .run("")
        .erred("timed out");
    assert_eq!(ran.found(), ["INJ-4"].into());
}
