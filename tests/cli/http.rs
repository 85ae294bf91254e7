//! The two HTTP transports.

use crate::support::*;

const ECHO: &str = "{call: echo, with: {a: é😀}, expect: [{path: $.data.a, equals: é😀}]}";

#[test]
fn json_replies_and_awkward_event_streams_are_read_in_both_eras() {
    for flags in [
        &[][..],
        &["--json-replies"],
        &["--discover=modern"],
        &["--discover=modern", "--json-replies"],
    ] {
        Project::empty().http_fixture(flags, "").steps(ECHO).passed();
    }
}

#[test]
fn the_token_headers_and_agreed_version_are_sent() {
    let site = Site::start(&["--version=2025-06-18"]);
    let sent = "{call: whoami, expect: [{path: $.data.headers, \
                subset: {authorization: Bearer abc12345, x-tenant: '7', mcp-protocol-version: '2025-06-18'}}]}";
    for token in ["abc12345", "Bearer abc12345"] {
        site.project(&format!("authorization_token: {token}\nheaders: {{X-Tenant: 7}}"))
            .steps(sent)
            .passed();
    }
    site.project("authorization_token: ''")
        .steps("{call: whoami, expect: [{path: $.data.headers.authorization, absent: true}]}")
        .passed();
}

#[test]
fn the_version_header_is_not_sent_in_a_revision_from_before_it() {
    let unsent = "{call: whoami, expect: [{path: $.data.headers, contains: host, not_contains: mcp-protocol-version}]}";
    Site::start(&["--version=2025-03-26"])
        .project("")
        .steps(unsent)
        .passed();
}

#[test]
fn the_legacy_transport_is_detected_or_named() {
    let site = Site::start(&[]);
    for more in ["", "transport: sse"] {
        let ran = Project::empty()
            .server(&format!("url: {}/sse\n{more}", site.origin))
            .steps(ECHO)
            .passed();
        assert_eq!(ran.json["server_config"]["server_info"]["transport"], "sse");
    }
}

#[test]
fn credentials_follow_a_redirect_only_within_their_origin() {
    let project = Project::empty();
    let other = Site::start(&[&project.frames_flag()]);
    let site = Site::start(&["--tokens=abc12345", &format!("--away={}/mcp", other.origin)]);
    let at = |path| format!("url: {}{path}\nauthorization_token: abc12345", site.origin);
    let project = project.server(&at("/moved"));
    project.steps(ECHO).passed();
    let project = project.server(&at("/away"));
    project
        .steps(ECHO)
        .erred(&format!("a redirect to {}/mcp", other.origin));
    let project = project.server(&at("/sse"));
    project.steps(ECHO).erred("origin");
    assert!(project.frames().is_empty());
}

#[test]
fn an_expired_session_is_renewed_and_noted() {
    let project = Project::empty().http_fixture(&[], "");
    assert_has(
        &project
            .steps("{call: echo, with: {expire: true}}, {call: count}")
            .passed()
            .warnings(),
        "session expired",
    );
    assert_eq!(project.calls(), ["echo", "count"]);
}

#[test]
fn a_cut_stream_is_resumed_if_it_can_be_and_the_call_is_never_sent_again() {
    let project = Project::empty().http_fixture(&[], "");
    project
        .steps("{call: count, with: {cut: resumable}, expect: [{path: $.data, equals: 1}]}")
        .passed();
    project.steps("{call: count, with: {cut: for good}}").failed("stream");
    assert_eq!(project.calls(), ["count", "count"]);
}

#[test]
fn an_http_refusal_ends_the_request_with_its_status_and_body() {
    let project = Project::empty().http_fixture(&[], "");
    project
        .steps("{call: echo, with: {http_status: 500}}")
        .failed("HTTP 500")
        .failed("Oops");
    project
        .steps("{call: echo, with: {http_status: 502}}")
        .erred("HTTP 502");
    project
        .steps("{call: echo, with: {http_status: 401}, expect_error: true}")
        .erred("HTTP 401");
    Site::start(&["--tokens=abc12345"])
        .project("")
        .steps(ECHO)
        .erred("WWW-Authenticate: Bearer")
        .erred("mcp-t login");
}

#[test]
fn localhost_is_reached_past_a_proxy_and_a_closed_port_lists_the_addresses_tried() {
    let site = Site::start(&[]);
    let project = Project::empty()
        .env("HTTP_PROXY", &closed_port())
        .env("ALL_PROXY", &closed_port());
    project
        .case(&format!("steps: [{ECHO}]"))
        .mcp_t(&format!("run s {}/mcp", site.origin.replace("127.0.0.1", "localhost")))
        .passed();
    project
        .mcp_t(&format!(
            "run s {} --json",
            closed_port().replace("127.0.0.1", "localhost")
        ))
        .erred("127.0.0.1:");
}

#[test]
fn auth_required_needs_credentials_over_http_only() {
    let suite = format!("auth_required: true\ntest_cases: [{{test_id: c, steps: [{ECHO}]}}]");
    let site = Site::start(&[]);
    site.project("").suite(&suite).run("").erred("`auth_required: true`");
    site.project("headers: {X-Api-Key: abc12345}")
        .suite(&suite)
        .run("")
        .passed();
    Project::new().suite(&suite).run("").passed();
}

#[test]
fn a_server_that_mcp_t_starts_is_reported_when_it_dies_or_its_port_is_taken() {
    Project::empty()
        .http_fixture(&["--exit-at-start"], "")
        .steps(ECHO)
        .erred("exited with status 7");
    Project::empty()
        .http_fixture(&[], "")
        .steps("{call: crash}")
        .failed("exited with status 3")
        .failed("the disk is on fire");
    Project::empty()
        .server("command: sleep 60\nurl: http://127.0.0.1:${PORT}/mcp\nconnection_timeout: 200ms")
        .steps(ECHO)
        .erred("did not listen");
    Site::start(&[])
        .project("command: sleep 60")
        .steps(ECHO)
        .erred("something else already listens");
}

#[test]
fn a_free_port_gives_each_case_a_process_and_a_fixed_port_one_for_all() {
    let suite = |second| {
        format!(
            "parallelism: 1\n\
             test_cases:\n\
             - {{test_id: a, steps: [{{call: count}}]}}\n\
             - {{test_id: b, steps: [{{call: count, expect: [{{path: $.data, equals: {second}}}]}}]}}"
        )
    };
    Project::empty().http_fixture(&[], "").suite(&suite(1)).run("").passed();
    let origin = closed_port();
    Project::empty()
        .fixture(
            &[&format!("--http={}", origin.rsplit(':').next().unwrap())],
            &format!("url: {origin}/mcp"),
        )
        .suite(&suite(2))
        .run("")
        .passed();
    assert!(std::net::TcpStream::connect(origin.trim_start_matches("http://")).is_err());
}

#[test]
fn multi_byte_text_is_cut_for_display_at_any_offset() {
    let cases: String = (0..12)
        .map(|pad| {
            format!(
                "- {{test_id: c{pad}, steps: [{{call: echo, with: {{t: {}{}}}, \
                 expect: [{{path: $.text, equals: x}}]}}]}}\n",
                "a".repeat(pad),
                "漢─😀".repeat(2000)
            )
        })
        .collect();
    let ran = Project::empty()
        .http_fixture(&[], "")
        .suite(&format!("isolation: suite\ntest_cases:\n{cases}"))
        .mcp_t("run s fx -v")
        .exits(1);
    assert_has(&ran.stdout, "12 failed");
    assert!(!ran.stdout.contains('\u{fffd}'));
}
