//! Logins, client credentials and token commands.

use crate::support::*;

fn project(site: &Site, more: &str) -> Project {
    site.project(more)
        .env("BROWSER", &format!("{} --browse", example("fixture")))
}

#[test]
fn a_login_is_stored_privately_used_and_refreshed() {
    let site = Site::start(&["--oauth"]);
    let project = project(&site, "oauth: true");
    project.steps("{call: echo}").erred("mcp-t login");
    project.mcp_t("login fx").passed();
    let ran = project
        .steps("{call: echo, with: {revoke: access}}, {call: whoami}")
        .passed();
    project
        .steps("{call: echo, with: {revoke: access}}, {call: echo}")
        .passed();
    assert_has(&ran.stdout, "[redacted]");
    assert_lacks(&project.all_text("test_results", ""), "access-token-");
    assert_has(
        &project.all_text("home/.local/share/mcp-t/logins", ".json"),
        "refresh-token-3",
    );
    #[cfg(unix)]
    for file in project.files("home/.local/share/mcp-t/logins", "") {
        let metadata = project.path(&file).metadata().unwrap();
        assert_eq!(std::os::unix::fs::MetadataExt::mode(&metadata) & 0o777, 0o600, "{file}");
    }
}

#[test]
fn a_login_that_cannot_be_renewed_is_an_error() {
    let site = Site::start(&["--oauth"]);
    let project = project(&site, "");
    assert_eq!(
        project
            .mcp_t(&format!("login {}/mcp --json", site.origin))
            .passed()
            .json["logged_in"],
        true
    );
    project.case("steps: [{call: echo, with: {revoke: all}}, {call: echo, expect_error: true}]");
    project
        .mcp_t(&format!("run s {}/mcp --json", site.origin))
        .erred("step 2, call echo: the login cannot be renewed");
}

#[test]
fn a_missing_scope_is_asked_for_by_flag_or_during_the_run() {
    for flags in [None, Some("--login")] {
        let site = Site::start(&["--oauth"]);
        let project = project(&site, "oauth: true");
        project.mcp_t("login fx").passed();
        project.steps("{call: wipe}").erred("--scope");
        if flags.is_none() {
            project.mcp_t("login fx --scope write").passed();
        }
        project.run(flags.unwrap_or_default()).passed();
    }
}

#[test]
fn each_identity_has_its_own_login_and_can_bring_a_client_document() {
    let site = Site::start(&["--oauth"]);
    let port = closed_port();
    let port = port.rsplit(':').next().unwrap();
    let project = project(
        &site,
        &format!(
            "identities:
  ann: {{oauth: {{client_metadata_url: 'https://client.invalid/c.json', redirect_port: {port}}}}}
  bob: {{oauth: true}}"
        ),
    );
    assert_has(
        &project.mcp_t("login fx --identity ann").passed().stderr,
        &format!("127.0.0.1%3A{port}%2Fcallback"),
    );
    assert_has(&project.all_text("home", ".json"), "https://client.invalid/c.json");
    project.steps("{call: echo, identity: ann}").passed();
    project.steps("{call: echo, identity: bob}").erred("--identity bob");
    project.run("--login").passed();
    project.mcp_t("login fx").refused("add `oauth: true`");
}

#[test]
fn an_answer_from_another_issuer_is_refused() {
    let site = Site::start(&["--oauth", "--wrong-iss=https://other.invalid"]);
    let project = project(&site, "oauth: true");
    project.mcp_t("login fx").refused("issuer mismatch");
    assert_eq!(project.files("home", ".json"), [""; 0]);
}

#[test]
fn client_credentials_need_no_person() {
    let site = Site::start(&["--oauth"]);
    let settings = |secret, more: &str| {
        format!("oauth: {{client_id: ci, client_secret: {secret}, scopes: [read, write], {more}}}")
    };
    for more in [String::new(), format!("token_url: '{}/token'", site.origin)] {
        site.project(&settings("client-secret-1", &more))
            .steps("{call: wipe, with: {revoke: access}}, {call: wipe}")
            .passed();
        assert_lacks(
            &site
                .project(&settings("client-secret-2", &more))
                .steps("{call: echo}")
                .erred("invalid_grant")
                .stdout,
            "client-secret-2",
        );
    }
}

#[test]
fn a_token_command_is_run_once_and_its_token_is_secret() {
    let site = Site::start(&["--tokens=from-the-vault"]);
    let project = site.project("token_command: [sh, -c, 'echo x >> runs; cat token']");
    project.write("token", "from-the-vault\n");
    assert_lacks(
        &project.steps("{call: whoami}, {call: echo}").passed().stdout,
        "from-the-vault",
    );
    assert_eq!(project.read("runs"), "x\n");
    site.project("token_command: [sh, -c, 'echo locked >&2; exit 4']")
        .steps("{call: echo}")
        .erred("exited with status 4: locked");
}

#[test]
fn a_server_that_admits_strangers_still_gets_the_token() {
    let site = Site::start(&[]);
    let project = site.project("oauth: {client_id: ci, client_secret: client-secret-1}");
    project
        .case("steps: [{call: whoami, expect: [{path: $.data.headers.authorization, contains: access-token}]}]")
        .run("--login")
        .passed();
}

#[test]
fn parallel_jobs_and_processes_use_a_refresh_token_once() {
    let site = Site::start(&["--oauth", "--slow-refresh=400"]);
    let project = project(&site, "oauth: true");
    project.mcp_t("login fx").passed();
    project.steps("{call: echo, with: {revoke: access}}").passed();
    project.case("steps: [{call: echo}]");
    let processes: Vec<_> = (0..3)
        .map(|_| project.start("run s fx --json --trials 4 -j4"))
        .collect();
    for process in processes {
        Ran::of(process).passed();
    }
    assert_has(&project.all_text("home", ".json"), "refresh-token-2");
}

#[test]
fn a_renewal_is_stored_although_its_case_gave_up() {
    let site = Site::start(&["--oauth", "--slow-refresh=1200"]);
    let project = project(&site, "oauth: true");
    project.mcp_t("login fx").passed();
    project
        .steps("{call: echo, with: {revoke: access}}, {call: echo, timeout: 0.6}")
        .exits(1);
    project.steps("{call: echo}").passed();
}

#[test]
fn a_token_from_another_process_that_is_out_of_date_is_renewed_too() {
    let site = Site::start(&["--oauth"]);
    let project = project(&site, "oauth: true");
    project.mcp_t("login fx").passed();
    let revoke = "{call: echo, with: {revoke: access}}";
    let other = format!("{{run: [{BINARY}, call, fx, echo, revoke=access]}}");
    project.steps(&format!("{revoke}, {other}, {{call: echo}}")).passed();
    assert_has(&project.all_text("home", ".json"), "refresh-token-3");
}

#[test]
fn the_browser_outlives_the_login() {
    for command in ["login fx", "run s fx --login"] {
        let site = Site::start(&["--oauth"]);
        let project = site.project("oauth: true");
        let browser = format!("{} --browse --stay={}", example("fixture"), project.path("").display());
        let project = project.env("BROWSER", &browser);
        project.case("steps: [{call: echo}]").mcp_t(command).passed();
        project.write("knock", "");
        wait_until(|| project.path("still-open").exists());
    }
}
