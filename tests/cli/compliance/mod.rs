//! Compliance suites: strictness, revisions, waivers, safety, and servers that crash, hang or are down.

mod rules;
mod starts;

use serde_json::json;

use crate::support::*;

#[derive(Clone, Copy)]
pub enum Over {
    Stdio,
    Http,
    Sse,
}

/// A project whose server `fx` is the specimen. `more` is further YAML for the server's file.
pub fn specimen(over: Over, flags: &[&str], more: &str) -> Project {
    let project = Project::empty();
    std::fs::create_dir(project.path("root")).unwrap();
    let root = format!("--root={}", project.path("root").display());
    let mut command = vec![example("specimen"), project.frames_flag(), root];
    command.extend(
        flags
            .iter()
            .filter(|flag| !flag.is_empty())
            .map(|flag| flag.to_string()),
    );
    let url = match over {
        Over::Stdio => "",
        Over::Http => "url: http://127.0.0.1:${PORT}/mcp",
        Over::Sse => "url: http://127.0.0.1:${PORT}/sse",
    };
    if !url.is_empty() {
        command.push("--http=${PORT}".to_owned());
    }
    project.server(&format!("command: {}\n{url}\n{more}", json!(command)))
}

fn built_in(project: &Project, flags: &str) -> Ran {
    project.mcp_t(&format!("run compliance fx --json {flags}"))
}

#[test]
fn the_built_in_suite_needs_no_file_and_checks_the_negotiated_revision() {
    let project = Project::empty();
    project.write("compliance/policy.json", "{}");
    let ran = project
        .mcp_t(&format!(
            "run compliance --json -- {} --only=2025-03-26",
            example("specimen")
        ))
        .passed();
    let check = ran.check("RPC-11");
    assert_eq!(check["status"], "passed");
    assert_eq!(check["level"], "MUST");
    assert_eq!(check["protocol_version"], "2025-03-26");
    assert_has(check["spec"].as_str().unwrap(), "2025-03-26/basic#batching");
    assert_has(
        ran.check("OAUTH-1")["message"].as_str().unwrap(),
        "applies only to HTTP",
    );
    assert_eq!(project.mcp_t("show run --json").passed().json, ran.json);
    project.mcp_t("run compliance demo").passed();
}

#[test]
fn strictness_decides_which_breaches_fail() {
    // A SHOULD, a MUST, and a SHOULD that stops a client.
    for (fault, codes) in [
        ("PAGE-3", [0, 1, 0, 0]),
        ("RPC-4", [1, 1, 0, 1]),
        ("PAGE-1", [1, 1, 1, 1]),
        ("PORT-1", [0, 0, 0, 0]),
    ] {
        let project = specimen(Over::Stdio, &[&format!("--break={fault}")], "");
        let settings = [
            ("true", ""),
            ("true", "--fail-on should"),
            ("false", ""),
            ("false", "--fail-on MUST"),
        ];
        for ((strict, flag), code) in settings.into_iter().zip(codes) {
            let ran = project
                .suite(&format!(
                    "suite_type: compliance\nstrict_mode: {strict}\ntest_cases: [{{test_id: c}}]"
                ))
                .run(flag)
                .exits(code);
            assert_eq!(ran.check(fault)["status"], if code == 0 { "warning" } else { "failed" });
            assert_eq!(ran.json["results"][0]["portability"].is_array(), fault == "PORT-1");
        }
    }
}

#[test]
fn what_the_specification_excuses_only_warns() {
    for (fault, id) in [("refuse-versions", "LIFE-3"), ("boolean-schema", "RPC-10")] {
        let ran = built_in(
            &specimen(Over::Stdio, &[&format!("--break={fault}"), "--only=2025-06-18"], ""),
            "",
        )
        .passed();
        assert_eq!(ran.with_status("warning"), [id].into());
    }
    assert!(
        built_in(
            &specimen(Over::Http, &["--break=polling"], ""),
            "--protocol-version 2025-11-25"
        )
        .passed()
        .breaches()
        .is_empty()
    );
}

#[test]
fn other_forms_of_a_fault_are_found_too() {
    let faults = [
        ("--break=reply-twice", "got two replies"),
        ("--break=dangling-ref", "/$defs/gone"),
        ("--break=errors-without-id", "has the id null"),
        ("--break=in-array", "wrapped in an array"),
        ("--break=prints-once", "stdout has `Server ready!`"),
        ("--break=prints-at-exit", "stdout has `Shutting down`"),
        ("--break=not-a-number", "is not valid JSON"),
        ("--ignore=ping", "`ping` got no reply"),
        ("--ignore=mcp-t-made-up", "`tools/call` of `mcp-t-made-up` got no reply"),
        ("--crash-on=ping", "LIFE-6"),
        ("--crash-on=notifications/initialized", "LIFE-1"),
        ("--hang-on=tools/call", "the server hung"),
    ];
    for (flag, cause) in faults {
        let is_silence = flag.starts_with("--ignore") || flag.starts_with("--hang");
        let limit = if is_silence { "tool_timeout: 1.5" } else { "" };
        let project = specimen(Over::Stdio, &[flag, "--only=2025-11-25"], limit);
        built_in(&project, "").failed(cause);
        assert_lacks(&project.all_text("test_results", ""), "Jane");
    }
    assert!(
        built_in(&specimen(Over::Stdio, &["--break=lone-surrogate"], ""), "")
            .passed()
            .breaches()
            .is_empty()
    );
    built_in(
        &specimen(Over::Stdio, &["--break=no-newline", "--only=2025-06-18"], ""),
        "--check STDIO-2",
    )
    .failed("not ended by a newline");
}

#[test]
fn a_declined_revision_is_skipped_among_all_and_fails_by_name() {
    let project = specimen(Over::Stdio, &["--only=2024-11-05,2025-03-26"], "");
    let ran = project.case("protocol_version: all").run("").passed();
    let statuses = texts_under(&ran.results()[0]["revisions"], "status");
    assert_eq!(statuses, ["passed", "passed", "skipped", "skipped", "skipped"]);
    let shown = project.mcp_t("run s fx").passed().stdout;
    assert!(
        regex::Regex::new(r"RPC-11 +│ - +│ passed +│ -")
            .unwrap()
            .is_match(&shown),
        "{shown}"
    );
    assert_has(
        &project.all_text("test_results", ".md"),
        "| RPC-11 | - | passed | - | - | - |",
    );
    project
        .case("protocol_version: 2025-06-18")
        .run("")
        .failed("declines 2025-06-18: it offers 2025-03-26");
    project
        .case("protocol_version: 2026-07-28")
        .run("")
        .failed("declines 2026-07-28");
    assert_has(
        &project.case("check_categories: [tools]").run("").passed().warnings(),
        "2025-03-26 was checked",
    );
    assert_has(
        specimen(Over::Stdio, &[], "")
            .case("check_categories: tools")
            .run("")
            .passed()
            .of_cases("message")[0],
        "in 2025-06-18",
    );
}

#[test]
fn categories_and_capabilities_are_honoured() {
    let project = specimen(Over::Stdio, &["--break=RES-1"], "");
    let ran = project
        .case("check_categories: [Tools], required_capabilities: [tools, resources.subscribe]")
        .run("")
        .passed();
    assert!(
        ran.checks()
            .iter()
            .all(|check| check["category"] == "tools" || check["id"] == "REQ-1")
    );
    project
        .case("check_categories: [tools], required_capabilities: [prompts.listChanged]")
        .run("")
        .failed("does not declare `prompts.listChanged`");
    project
        .case("required_capabilities: [tols]")
        .run("")
        .refused("did you mean `tools`");
    project
        .case("check_categories: [tool]")
        .run("")
        .refused("did you mean `tools`");
    project
        .case("check_categories: []")
        .run("")
        .refused("nothing would be checked");
    project
        .case("protocol_version: 2025-01-01")
        .run("")
        .refused("choose from 2024-11-05");
    assert_eq!(
        project
            .case("check_categories: [auth]")
            .run("")
            .exits(2)
            .of_cases("status"),
        ["skipped"]
    );
    // A list that cannot be read leaves its own category unjudged.
    specimen(Over::Stdio, &["--break=CAP-1"], "")
        .case("check_categories: [resources]")
        .run("")
        .erred("`prompts/list` could not be read");
}

#[test]
fn a_server_that_is_down_is_an_error_and_nothing_passes() {
    let project = Project::empty();
    for (server, cause) in [
        (closed_port(), "cannot connect"),
        ("'sh -c \"echo usage; exit 4\"'".to_owned(), "exited with status 4"),
    ] {
        for suite in ["compliance", "security"] {
            let ran = project.mcp_t(&format!("run {suite} {server} --json")).erred(cause);
            assert!(ran.with_status("passed").is_empty());
            assert!(!ran.with_status("error").is_empty());
        }
    }
    built_in(&specimen(Over::Http, &["--auth=bearer"], ""), "").erred("HTTP 401");
}

#[test]
fn oauth_is_checked_from_outside_and_only_where_it_is_used() {
    let ran = specimen(Over::Http, &["--auth=oauth"], "")
        .case("check_categories: [auth]")
        .run("")
        .passed();
    assert_eq!(ran.with_status("passed").len(), 4);
    let token = format!("authorization_token: {ALICE}");
    assert_has(
        built_in(&specimen(Over::Http, &["--auth=bearer"], &token), "")
            .passed()
            .check("OAUTH-2")["message"]
            .as_str()
            .unwrap(),
        "no sign of OAuth",
    );
    let open = specimen(Over::Http, &[], &token);
    open.suite("auth_required: true\ntest_cases: [{test_id: c, check_categories: [auth]}]")
        .run("")
        .failed("without a token should get HTTP 401");
}

#[test]
fn a_crash_or_a_hang_is_a_finding_and_the_rest_goes_on() {
    for over in [Over::Stdio, Over::Http] {
        for (flag, id, cause) in [
            ("--break=crash-on-bad-json", "ERR-2", "exited with status 3"),
            ("--crash-on=tasks/get", "TASK-1", "uncaught TypeError"),
            ("--hang-on=mcp-t-made-up/method", "ERR-1", "the server hung"),
        ] {
            let ran = built_in(
                &specimen(over, &[flag], "tool_timeout: 1.5"),
                "--protocol-version 2025-11-25",
            )
            .failed(cause);
            assert_eq!(ran.check(id)["status"], "failed");
            assert!(ran.with_status("error").is_empty(), "{flag}");
            assert!(
                ["ERR-3", "PROMPT-4", "TOOL-14"]
                    .iter()
                    .all(|id| ran.check(id)["status"] == "passed"),
                "{flag}"
            );
        }
    }
}

#[test]
fn a_server_of_which_only_one_can_run_is_checked_in_turns() {
    assert!(
        built_in(&specimen(Over::Stdio, &["--lock=lock"], ""), "")
            .passed()
            .with_status("error")
            .is_empty()
    );
}

#[test]
fn only_a_sample_of_harmless_tools_is_called_and_their_results_are_not_stored() {
    let project = specimen(Over::Stdio, &["--risky"], "tools: {deny: [ask]}");
    built_in(&project, "").failed("`environment`, /content/1 has the type `bogus`");
    assert!(project.was_called("slow"));
    assert!(!project.calls().iter().any(|name| name == "erase" || name == "ask"));
    assert_lacks(&project.all_text("test_results", ""), "private address");
    let many = specimen(Over::Stdio, &["--break=PORT-3"], "tools: {allow: [erase]}");
    built_in(&many, "--read-only").passed();
    assert!(!many.was_called("erase"));
    assert!(std::collections::BTreeSet::from_iter(many.calls()).len() <= 12);
    built_in(&many, "").passed();
    assert!(many.was_called("erase"));
}

#[test]
fn a_dry_run_lists_the_checks_and_calls_and_makes_none() {
    let project = specimen(Over::Stdio, &[], "");
    let case = built_in(&project, "--dry-run --allow-tool erase").passed().json["suites"][0]["cases"][0].clone();
    assert_eq!(case["writing_tools"], json!(["erase"]));
    assert!(case["probes"].as_array().unwrap().len() > 120);
    assert!(project.calls().is_empty());
}

#[test]
fn a_waiver_needs_a_reason_and_is_reported_once_needless() {
    let faulty = specimen(Over::Stdio, &["--break=RPC-4"], "");
    let sound = specimen(Over::Stdio, &[], "");
    for waivers in ["{rpc-4: the SDK does it}", "[{id: RPC-4, reason: the SDK does it}]"] {
        let case = format!("check_categories: [handshake], waivers: {waivers}");
        let ran = faulty.case(&case).run("").passed();
        assert_eq!(ran.check("RPC-4")["status"], "waived");
        assert_eq!(ran.check("RPC-4")["waiver"], "the SDK does it");
        assert_eq!(ran.warnings(), "null");
        assert_has(
            &sound.case(&case).run("").passed().warnings(),
            "the waiver of RPC-4 is no longer needed",
        );
    }
    built_in(&faulty, "--waive 'RPC-4=known'").passed();
    built_in(&faulty, "--waive RPC-4").refused("needs its reason");
    faulty
        .case("check_categories: [tools], waivers: {RPC-44: why}")
        .run("")
        .refused("did you mean `RPC-4`");
    faulty
        .case("check_categories: [tools], waivers: {INJ-1: why}")
        .run("")
        .refused("it is a security check");
    faulty
        .case("check_categories: [tools], waivers: [{id: RPC-4}]")
        .run("")
        .refused("needs `reason`");
}

#[test]
fn explain_gives_the_rule_and_the_frames_of_the_last_run() {
    let project = specimen(Over::Http, &["--break=HTTP-12"], "");
    assert_has(&project.mcp_t("explain http-12").passed().stdout, "No recent run");
    let shown = project
        .mcp_t("run compliance fx --protocol-version 2025-11-25")
        .exits(1)
        .stdout;
    let explained = project.mcp_t("explain HTTP-12").passed().stdout;
    for part in [
        "MUST",
        "transports#session-management",
        "POST /mcp",
        "\"method\":\"ping\"",
        "HTTP 400",
        "Answer 404",
    ] {
        for text in [&shown, &explained, &project.all_text("test_results", ".md")] {
            assert_has(text, part);
        }
    }
    assert_has(&shown, "--protocol-version 2025-11-25");
    assert_eq!(
        project.mcp_t("explain HTTP-12 --run latest --json").passed().json["last_run"]["checks"][0]["status"],
        "failed"
    );
    project
        .mcp_t("explain INJ-1 --run latest")
        .refused("does not have INJ-1");
    assert_has(
        &project.mcp_t("explain HTTP-12 --global").passed().stdout,
        "No recent run",
    );
    project.mcp_t("explain HTP-12").refused("did you mean `HTTP-12`");
}

#[test]
fn flags_that_would_do_nothing_are_refused() {
    let project = specimen(Over::Stdio, &[], "");
    for flag in [
        "--fail-on high",
        "--tool greet",
        "--acknowledge-risk",
        "--waive INJ-1=why",
    ] {
        built_in(&project, flag).refused("is for security suites");
    }
    built_in(&project, "--check INJ-1").refused("no case has the check INJ-1");
    project
        .mcp_t("run security fx --protocol-version all")
        .refused("is for compliance suites");
    assert_eq!(built_in(&project, "--check rpc-4,TOOL-9").passed().checks().len(), 2);
}

#[test]
fn the_python_tools_templates_run() {
    let project = specimen(
        Over::Http,
        &["--auth=oauth", "--limit=1000"],
        &format!("authorization_token: {ALICE}"),
    );
    let head = json!({
        "description": null,
        "created_at": "2025-01-01T10:00:00.123456",
        "parallelism": 1,
        "auth_required": true,
    });
    let case = |id: &str| {
        json!({
            "test_id": id,
            "protocol_version": "2025-06-18",
            "required_capabilities": [],
            "check_categories": [id],
            "metadata": null,
        })
    };
    let mut suite = json!({
        "suite_id": "c",
        "name": "C",
        "suite_type": "compliance",
        "strict_mode": true,
        "test_cases": (["handshake", "capabilities", "tools", "auth"].map(case)),
    });
    suite.as_object_mut().unwrap().extend(head.as_object().unwrap().clone());
    project.write("configs/suites/compliance-tests.json", suite.to_string());
    assert_eq!(
        project.mcp_t("run compliance-tests fx --json").passed().json["summary"]["passed"],
        4
    );
    assert_eq!(
        project.mcp_t("show suite compliance-tests --json").passed().json["test_cases"][2]["check_categories"],
        json!(["tools"])
    );
}
