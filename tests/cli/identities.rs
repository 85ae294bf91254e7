//! Who a case or a step runs as, and several servers in one suite.

use serde_json::json;

use crate::CHAT;
use crate::support::model::*;
use crate::support::*;

const PEOPLE: &str = "authorization_token: root-token
headers: {X-Region: eu}
identities:
  ann: {authorization_token: ann-token}
  bob: {headers: {X-User: bob}}";

fn sees(caller: &str, headers: &str) -> String {
    format!(
        "{{call: whoami, {caller} expect: [{{expression: \"[data.headers.authorization|default(0), \
         data.headers['x-user']|default(0), data.headers['x-region']] == [{headers}, 'eu']\"}}]}}"
    )
}

#[test]
fn a_case_or_step_runs_as_an_identity_as_no_one_or_with_raw_headers() {
    let site = Site::start(&[]);
    let steps = [
        sees("", "'Bearer ann-token', 0"),
        sees("identity: bob,", "'Bearer root-token', 'bob'"),
        sees("identity: anonymous,", "0, 0"),
        sees("headers: {Authorization: Junk},", "'Junk', 0"),
        sees("headers: {X-User: eve},", "'Bearer ann-token', 'eve'"),
        sees("identity: bob, headers: {X-User: eve},", "'Bearer root-token', 'eve'"),
    ];
    site.project(PEOPLE)
        .case(&format!("identity: ann, steps: [{}]", steps.join(", ")))
        .run("")
        .passed();
    site.project(PEOPLE)
        .case(&format!("headers: {{X-User: eve}}, steps: [{}]", sees("", "0, 'eve'")))
        .run("")
        .passed();
}

#[test]
fn a_refusal_of_an_identity_can_be_expected() {
    let site = Site::start(&["--tokens=root-token"]);
    let project = site.project(PEOPLE);
    project
        .steps("{list: tools, identity: anonymous, expect_error: true}, {call: echo, identity: ann, expect_error: 401}")
        .passed();
    project
        .steps("{call: echo, identity: ann, expect_error: {status: 403}}")
        .failed("HTTP 401");
    project
        .steps("{call: echo, identity: bob, expect_error: true}")
        .failed("but it succeeded");
    project.steps("{call: echo, identity: ann}").erred("HTTP 401");
}

#[test]
fn on_stdio_an_identity_is_a_process_with_its_own_variables() {
    let project = Project::empty().fixture(
        &[],
        "env: {API_TOKEN: root-token}\nidentities: {ann: {env: {API_TOKEN: ann-token}}}",
    );
    let first = "{call: whoami, save: {pid: $.data.pid}}, \
                 {call: whoami, identity: anonymous, expect: [{path: $.data.env.API_TOKEN, absent: true}]}";
    project
        .steps(&format!(
            "{first}, {{call: whoami, identity: ann, \
             expect: [{{path: $.data.env.API_TOKEN, equals: ann-token}}, {{expression: data.pid != pid}}]}}"
        ))
        .passed();
    project
        .steps("{call: echo, identity: an}")
        .refused("did you mean `ann`?");
    project
        .steps("{call: echo, headers: {A: b}}")
        .refused("need an HTTP server");
    project
        .fixture(&[], "identities: {ann: {authorization_token: ann-token}}")
        .steps("{call: echo}")
        .refused("do not reach a stdio server");
}

#[test]
fn several_servers_keep_clashing_tools_apart() {
    let model = Model::doing([calls(&[("b__count", "{}"), ("b__count", "{}"), ("only_b", "{}")])]);
    let project = Project::new().with(&model);
    let servers = json!({
        "a": "fx",
        "b": {"command": [example("fixture"), r#"--tools=[{"name":"only_b","inputSchema":{"type":"object"}}]"#]},
    });
    let verify = "verify: [{call: count, server: a, expect: [{path: $.data, equals: 1}]}, \
                  {call: count, server: b, expect: [{path: $.data, equals: 3}]}, {call: only_b}]";
    let suite = |case: &str| {
        project
            .suite(&format!("servers: {servers}\ntest_cases: [{{test_id: c, {case}}}]"))
            .mcp_t("run s --json")
    };
    let ran = suite(&format!(
        "{CHAT}, expect_tools: {{called: [b__count, only_b], never: [a__count]}}, {verify}"
    ))
    .passed();
    assert_eq!(ran.trial()["turns"][1]["tool_calls"][0]["server_name"], "b");
    suite("steps: [{call: count}]").erred("say which server");
    suite("steps: [{call: count, server: c}]").refused("no server `c`");
    project.run("").refused("uses several servers");
}

#[test]
fn an_identity_never_falls_back_on_the_server_s_own_credentials() {
    let site = Site::start(&[]);
    let has_none = |identity| {
        format!(
            "{{call: whoami, identity: {identity}, expect: [{{path: $.data.headers.authorization, absent: true}}]}}"
        )
    };
    site.project("authorization_token: root-token\nidentities: {guest: {authorization_token: '${NONE:-}'}}")
        .steps(&has_none("guest"))
        .passed();
    site.project("identities: {guest: {}}")
        .steps("{call: echo}")
        .refused("has no credentials");
    let project = Project::empty().server(&format!(
        "url: {}/mcp",
        site.origin.replace("//", "//admin:adminpass123@")
    ));
    let ran = project
        .steps(&format!("{}, {{call: whoami}}", has_none("anonymous")))
        .passed();
    assert_has(&ran.stdout, "Basic [redacted]");
}
