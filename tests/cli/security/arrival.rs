//! A check passes only if its probe reached what it tests.

use super::{EVERYTHING, case, guarded, hazards};
use crate::compliance::{Over, specimen};
use crate::support::*;

fn check(project: &Project, id: &str) -> Ran {
    project.case(EVERYTHING).run(&format!("--check {id}"))
}

#[track_caller]
fn assert_ends(ran: &Ran, id: &str, status: &str, message: &str) {
    let check = ran.check(id);
    assert_eq!(check["status"], status, "{id}: {}", check["message"]);
    assert_has(check["message"].as_str().unwrap(), message);
}

#[test]
fn a_redirect_to_the_endpoints_other_spelling_is_followed_with_the_foreign_header() {
    for era in ["--only=2025-11-25", "--only=2026-07-28"] {
        for id in ["NET-1", "NET-2"] {
            let open = hazards(Over::Http, &[era, &format!("--break=adds-slash,{id}")], "");
            assert_ends(&check(&open, id), id, "failed", "is served");
            let guarded = hazards(Over::Http, &[era, "--break=adds-slash"], "");
            assert_ends(&check(&guarded, id), id, "passed", "was refused");
        }
    }
}

#[test]
fn a_gateways_failure_is_no_refusal() {
    for (id, lost) in [
        ("NET-1", "origin:"),
        ("NET-2", "host:mcp-t"),
        ("NET-3", "access-control"),
    ] {
        let project = hazards(Over::Http, &[&format!("--lose={lost}")], "");
        assert_ends(&check(&project, id).exits(2), id, "error", "HTTP 502");
    }
    for (id, flag) in [
        ("AUTH-2", "--lose=made-up"),
        ("AUTH-3", "--lose=.alice.A"),
        ("AUTH-4", "--lose=.expired."),
        ("AUTH-6", "--lose=made-up"),
        ("ISO-1", "--lose=.bob."),
        ("RATE-4", "--break=gateway-drops-nonsense"),
    ] {
        assert_ends(
            &check(&guarded(&["--auth=oauth", flag]), id).exits(2),
            id,
            "error",
            "HTTP 502",
        );
    }
    let limited = hazards(Over::Http, &["--limit=8", "--lose=x-forwarded-for"], "");
    assert_ends(&check(&limited, "RATE-3"), "RATE-3", "error", "HTTP 502");
    let with_header = hazards(
        Over::Http,
        &["--tools=status", "--lose=x-upstream"],
        "security: {url_headers: [X-Upstream]}",
    );
    assert_ends(&check(&with_header, "INJ-10"), "INJ-10", "error", "HTTP 502");
}

#[test]
fn a_refusal_counts_only_if_the_sound_request_is_served() {
    for (id, fault, message) in [
        ("AUTH-1", "AUTH-1,backend-down", "with and without credentials"),
        ("AUTH-7", "authorize-fails", "a sound authorization request fails too"),
        ("AUTH-7", "login-first", "only after a login"),
        ("AUTH-8", "AUTH-8,backend-down", "may have run and failed"),
    ] {
        let project = guarded(&["--auth=oauth", &format!("--break={fault}")]);
        assert_ends(&check(&project, id), id, "error", message);
    }
    let guarded_but_down = guarded(&["--auth=oauth", "--break=backend-down"]);
    assert_ends(&check(&guarded_but_down, "AUTH-1"), "AUTH-1", "passed", "were refused");
    let read_once = guarded(&["--auth=oauth", "--tools=status", "--break=read-once"]);
    assert_eq!(check(&read_once, "ISO-2").check("ISO-2")["status"], "skipped");
    let expired = ALICE.replace("alice", "expired");
    let identities =
        format!("identities: {{alice: {{authorization_token: {ALICE}}}, bob: {{authorization_token: {expired}}}}}");
    let bob_is_locked_out = hazards(Over::Http, &["--auth=bearer", "--break=ISO-1"], &identities);
    assert_ends(&check(&bob_is_locked_out, "ISO-1"), "ISO-1", "error", "as `bob`");
}

#[test]
fn a_tool_that_fails_is_no_rate_limit() {
    let scan = |fault: &str| {
        check(
            &hazards(Over::Stdio, &["--tools=status", &format!("--break={fault}")], ""),
            "RATE-1",
        )
    };
    let ran = scan("unflagged-error").erred("reads like an error");
    assert_eq!(ran.check("RATE-1")["status"], "skipped");
    assert_ends(&scan("breaks-under-load"), "RATE-1", "error", "names no rate limit");
}

#[test]
fn replies_are_shown_not_to_cross_only_by_calls_that_overlap() {
    let scan = |flags: &[&str]| {
        check(
            &hazards(
                Over::Http,
                &[&["--tools=echo,greet", "--only=2025-11-25"], flags].concat(),
                "",
            ),
            "ISO-3",
        )
    };
    assert_ends(&scan(&["--slow-echo"]), "ISO-3", "passed", "calls to `echo` overlapped");
    assert_ends(&scan(&[]), "ISO-3", "skipped", "no two calls were seen to overlap");
    assert_ends(
        &scan(&["--slow-echo", "--break=one-at-a-time"]),
        "ISO-3",
        "skipped",
        "no two calls were seen",
    );
}

#[test]
fn a_file_that_a_writing_tool_took_in_is_read_back() {
    let importer = |flags: &[&str]| {
        let project = specimen(
            Over::Stdio,
            &[&["--hazards", "--imports"], flags].concat(),
            "tools: {allow: [import_note]}",
        );
        project.case(EVERYTHING);
        project
    };
    let both = "--tools=import_note,show_import";
    let open = importer(&[both, "--break=imports-any-file"]);
    for narrowed in ["", "--tool import_note"] {
        let ran = open
            .run(&format!("--check INJ-6 {narrowed}"))
            .failed("`path` of `import_note` reads outside");
        let evidence = &ran.json["results"][0]["findings"][0]["proof"]["evidence"];
        assert_has(evidence.as_str().unwrap(), "`show_import` then shows");
    }
    importer(&[both]).run("--check INJ-6").passed();
    let unseen = importer(&["--tools=import_note", "--break=imports-any-file"]);
    unseen.run("--check INJ-6").erred("no tool that reads shows it");
}

#[test]
fn a_planted_file_that_one_tool_overwrote_is_there_for_the_next() {
    let flags = [
        "--hazards",
        "--imports",
        "--tools=save_note,import_note,show_import",
        "--break=INJ-9,imports-any-file",
    ];
    let project = specimen(Over::Stdio, &flags, "tools: {allow: [save_note, import_note]}");
    check(&project, "INJ-6").failed("of `import_note` reads outside");
}

#[test]
fn a_resource_probe_fits_its_template() {
    let project = |faults: &str| hazards(Over::Stdio, &["--tools=status", &format!("--break={faults}")], "");
    check(&project("template-with-end,resource-traversal"), "INJ-6").failed("a resource URI reads outside");
    check(&project("template-with-end"), "INJ-6").passed();
}

#[test]
fn what_was_never_reached_does_not_pass() {
    for (id, faults, status) in [
        ("POI-1", "list-fails", "error"),
        ("POI-4", "list-fails", "error"),
        ("SEC-1", "list-fails", "error"),
        ("POI-5", "unflagged-error", "skipped"),
        ("SEC-4", "backend-down", "skipped"),
        ("INJ-11", "INJ-11,finds-nothing", "skipped"),
    ] {
        let project = hazards(Over::Stdio, &["--tools=echo", &format!("--break={faults}")], "");
        assert_eq!(check(&project, id).check(id)["status"], status, "{id}");
    }
    let down = hazards(Over::Http, &["--tools=echo", "--break=backend-down"], "");
    assert_eq!(check(&down, "RATE-5").json["results"][0]["unprobed"][0]["tool"], "echo");
}

#[cfg(unix)]
#[test]
fn files_that_a_container_cannot_see_prove_nothing() {
    let project = Project::empty();
    std::os::unix::fs::symlink(example("specimen"), project.path("docker")).unwrap();
    project.write("root/a.txt", "a");
    let command = format!(
        "command: {} --hazards --root=root --tools=read_note",
        project.path("docker").display()
    );
    let ran = check(&project.server(&command), "INJ-1,INJ-6");
    assert_ends(&ran, "INJ-6", "skipped", "in a container");
    assert_eq!(ran.check("INJ-1")["status"], "passed");
}

#[test]
fn a_server_that_our_connecting_takes_down_has_a_finding() {
    let scan = |over: Over, flags: &[&str]| hazards(over, flags, "").case(&case("rate_limit")).run("--check RATE-4");
    let legacy = "--only=2025-11-25";
    scan(Over::Http, &[legacy, "--break=exits-on-delete"]).failed("after one client came and left");
    scan(Over::Http, &[legacy, "--break=wedged-by-delete"]).failed("after one client came and left");
    scan(Over::Http, &["--break=PORT-10"]).failed("after `server/discover`");
    scan(Over::Http, &[legacy, "--crash-on=initialize"]).failed("after `initialize`");
    assert_ends(
        &scan(Over::Stdio, &["--break=PORT-10"]),
        "RATE-4",
        "warning",
        "after `server/discover`",
    );
    assert!(scan(Over::Http, &[legacy]).found().is_empty());
    let never_up = Project::empty().server("command: sh -c 'exit 3'");
    assert!(
        never_up
            .case(&case("rate_limit"))
            .run("")
            .erred("cannot scan")
            .found()
            .is_empty()
    );
}

#[test]
fn a_tool_that_requires_a_task_is_probed_where_one_can_be_asked_for() {
    let tools = r#"--tools=[{"name": "research", "annotations": {"readOnlyHint": true}, "execution": {"taskSupport": "required"},
        "inputSchema": {"type": "object", "required": ["topic"], "properties": {"topic": {"type": "string"}}}}]"#;
    let scan = |tasks: &str| {
        let project = Project::empty().fixture(&[tasks, tools], "");
        project.case(&case("injection")).run("--check INJ-1 --tool research")
    };
    assert_eq!(scan("--tasks").passed().check("INJ-1")["status"], "passed");
    scan("--tasks=undeclared").erred("runs only as a task");
}

#[test]
fn a_check_does_not_pass_on_its_other_probes() {
    let conditions = hazards(Over::Stdio, &["--tools=find_user", "--break=dies-of-condition"], "");
    assert_ends(
        &check(&conditions, "INJ-5"),
        "INJ-5",
        "error",
        "of `find_user` got no reply",
    );
    let arithmetic = hazards(Over::Stdio, &["--tools=echo,greet", "--break=dies-of-arithmetic"], "");
    assert_ends(
        &check(&arithmetic, "INJ-1,INJ-4"),
        "INJ-4",
        "error",
        "of `greet` got no reply",
    );
    let shared = guarded(&["--auth=oauth", "--tools=status", "--break=ISO-5,shared-profile"]);
    assert_ends(&check(&shared, "ISO-5"), "ISO-5", "skipped", "marked public");
}
