//! Typos and dead servers, which must not pass for what a step expects.

use crate::support::*;

fn with_prompts() -> Project {
    let script = r#"while read -r line; do
      id=$(echo "$line" | sed -n 's/.*"id":\([0-9]*\).*/\1/p')
      case $line in
        *'"initialize"'*) reply='"result":{"protocolVersion":"2025-06-18","capabilities":{"prompts":{}},"serverInfo":{"name":"s","version":"1"}}' ;;
        *prompts/list*) reply='"result":{"prompts":[{"name":"greeting"}]}' ;;
        *) reply='"error":{"code":-32602,"message":"Invalid params"}' ;;
      esac
      [ -z "$id" ] || echo "{\"jsonrpc\":\"2.0\",\"id\":$id,$reply}"
    done"#;
    let project = Project::empty().server("command: sh server.sh\nprotocol_version: 2025-06-18");
    project.write("server.sh", script);
    project
}

#[test]
fn a_misspelt_name_does_not_pass_for_the_expected_error() {
    let project = Project::new();
    for expected in ["true", "-32602", "{matches: '.'}"] {
        project
            .steps(&format!("{{call: get_ordr, expect_error: {expected}}}"))
            .erred("did you mean `get_order`?");
    }
    project
        .steps("{send: {method: tools/call, params: {name: getOrder}}, expect_error: true}")
        .erred("did you mean");
    project
        .steps("{call: get_ordr, expect_error: 'Unknown tool: get_ordr'}")
        .passed();
    project.steps("{call: no_such_thing, expect_error: true}").passed();

    let project = with_prompts();
    project
        .steps("{prompt: greting, expect_error: true}")
        .erred("no prompt `greting`; did you mean `greeting`?");
    project
        .steps("{prompt: greting, allow_error: true}")
        .erred("no prompt `greting`");
    project.steps("{prompt: greeting, expect_error: true}").passed();
}

#[test]
fn a_known_failure_does_not_hide_a_typo() {
    let known = |project: Project, step: &str| project.case(&format!("known_failure: a bug, steps: [{step}]")).run("");
    known(Project::new(), "{call: get_ordr}").erred("`known_failure` does not cover a typo");
    known(with_prompts(), "{prompt: greting}").erred("`known_failure` does not cover a typo");
    assert_eq!(
        known(Project::new(), "{call: not_built_yet}").of_cases("status"),
        ["skipped"]
    );
    assert_eq!(
        known(with_prompts(), "{prompt: greeting}").of_cases("status"),
        ["skipped"]
    );

    let model = model::Model::new();
    let expecting = "known_failure: a bug, user_message: Hi, expect_tools: {called: [get_ordr]}";
    Project::new()
        .with(&model)
        .case(expecting)
        .run("")
        .erred("does not cover a typo");
}

#[test]
fn a_case_of_commands_alone_needs_a_server_that_starts() {
    Project::empty()
        .fixture(&["--exit-at-start"], "")
        .steps("{run: 'true'}")
        .erred("cannot connect");
    Project::new().steps("{run: 'true'}").passed();
}

#[test]
fn a_raw_request_with_no_expected_reply_has_to_succeed() {
    let project = Project::new();
    let calling = |tool: &str| {
        let request =
            format!("{{jsonrpc: '2.0', id: 1, method: tools/call, params: {{name: {tool}, arguments: {{}}}}}}");
        project
            .write("calls_test.yaml", format!("case: call\nin: {request}\n"))
            .mcp_t("run calls_test.yaml fx --json")
    };
    calling("echo").passed();
    calling("no_such_thing").failed("Unknown tool: no_such_thing");
    calling("fail").failed("a tool error: Out of stock");
}

#[test]
fn retries_repeat_only_silence_and_never_a_write() {
    let attempts = |server: &str, step: &str| {
        let project = Project::empty().fixture(&[], server);
        let ran = project.steps(&format!("{{{step}, retries: 1, timeout: 200ms}}"));
        (project.calls().len(), ran)
    };
    let (sent, ran) = attempts("", "call: sleep");
    assert_eq!(sent, 1);
    ran.failed("it was not sent again");
    assert_eq!(attempts("tools: {read_only: [sleep]}", "call: sleep").0, 2);
    assert_eq!(attempts("", "call: get_nothing").0, 1);
    let (_, ran) = attempts("tools: {deny: [echo]}", "call: echo");
    assert_lacks(&ran.erred("`tools.deny`").warnings(), "repeated");
}
