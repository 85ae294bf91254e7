//! Which probes may be sent, and to which tools and hosts.

use super::{EVERYTHING, case, guarded, hazards};
use crate::compliance::{Over, specimen};
use crate::support::*;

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
