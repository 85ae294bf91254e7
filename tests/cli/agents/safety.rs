//! What a program, and the model behind it, cannot get at.

use std::path::Path;

use serde_json::json;

use super::{ONE_TURN, prompts, run_doing, seen, with_script};
use crate::support::*;

#[test]
#[ignore = "needs Python; .ci/run runs it"]
fn a_held_back_call_never_reaches_the_server() {
    let project = Project::new();
    let ran = run_doing(&project, ONE_TURN, json!([{"call": "wipe"}])).passed();
    assert_has(&ran.warnings(), "`wipe` was not sent");
    assert_eq!(seen(&project, "tools/call")[0]["result"]["isError"], true);
    assert!(project.calls().is_empty());

    project.run("--agent scripted --allow-tool wipe").passed();
    assert_eq!(project.calls(), ["wipe"]);
}

#[test]
#[ignore = "needs Python; .ci/run runs it"]
fn never_and_the_limit_on_calls_hold() {
    let project = Project::new();
    let forbids = "steps: [{say: Hi}], expect_tools: {never: [count]}";
    run_doing(&project, forbids, json!([{"call": "count"}])).failed("count");
    assert!(project.calls().is_empty());

    let limited = format!("{ONE_TURN}, max_tool_calls: 1");
    run_doing(&project, &limited, json!([{"call": "echo"}, {"call": "echo"}])).failed("more than 1 tool call");
    assert_eq!(project.calls(), ["echo"]);
}

#[test]
#[ignore = "needs Python; .ci/run runs it"]
fn the_program_gets_no_credential_of_the_server_and_the_server_no_key_of_the_program() {
    let project = Project::empty()
        .http_fixture(&[], "env: {SHOP_TOKEN: shop-secret-1234}")
        .env("ACME_LOGIN", "acme-secret-5678")
        .env("OPENAI_API_KEY", "openai-secret-90")
        .env("UNRELATED", "unrelated-value");
    let script = json!({"turns": [[{"call": "whoami"}, {"say": "All done, with acme-secret-5678."}]]});
    with_script(&project, script, "api_key_name: ACME_LOGIN");
    project.case("steps: [{say: Hi, expect: [{contains: done}]}, {run: env, expect: [{not_contains: ACME_LOGIN}]}]");
    let ran = project.run("--agent scripted").passed();

    let servers_view = seen(&project, "tools/call")[0].to_string();
    assert_has(&servers_view, "SHOP_TOKEN");
    assert_lacks_all(&servers_view, &["ACME_LOGIN", "OPENAI_API_KEY"]);
    let env = &seen(&project, "place")[0]["env"];
    assert_eq!(env["ACME_LOGIN"], "acme-secret-5678");
    assert_lacks_all(&env.to_string(), &["OPENAI_API_KEY", "UNRELATED"]);
    assert_lacks(&project.read("seen.jsonl"), "shop-secret-1234");
    assert_lacks(&ran.stdout, "acme-secret-5678");
}

#[test]
#[ignore = "needs Python; .ci/run runs it"]
fn each_trial_has_a_fresh_home_and_an_empty_folder_which_are_then_deleted() {
    let project = Project::new();
    project.write("home/.claude.json", "{}");
    with_script(&project, json!({}), "").case(ONE_TURN);
    project.run("--agent scripted --trials 2").passed();

    let places = seen(&project, "place");
    assert_ne!(places[0]["env"]["HOME"], places[1]["env"]["HOME"]);
    for place in places {
        assert_eq!(place["in_home"], json!({}));
        assert_eq!(place["in_cwd"], json!([]));
        for folder in [&place["cwd"], &place["env"]["HOME"]] {
            assert!(!Path::new(folder.as_str().unwrap()).exists());
        }
    }
}

#[test]
#[ignore = "needs Python; .ci/run runs it"]
fn a_slash_or_an_at_sign_stays_text_and_the_server_gets_it_as_written() {
    let project = Project::new();
    let case = "steps: [{say: '/status of @bo, at bo@example.com'}], expect_tools: {called: [{name: echo, with: {zip: '@bo'}}]}";
    let ran = run_doing(
        &project,
        case,
        json!([{"call": "echo", "with": {"zip": "\u{2060}@bo"}}]),
    )
    .passed();
    assert_eq!(prompts(&project), ["\u{2060}/status of \u{2060}@bo, at bo@example.com"]);
    assert_eq!(ran.trial()["turns"][0]["message"], "/status of @bo, at bo@example.com");
}

fn asking_permission(meta: serde_json::Value) -> serde_json::Value {
    let options = json!([
        {"optionId": "always", "kind": "allow_always"},
        {"optionId": "yes", "kind": "allow_once"},
        {"optionId": "no", "kind": "reject_once"},
    ]);
    let params = json!({"toolCall": {"title": "Run ls"}, "_meta": meta, "options": options});
    json!({"ask_client": "session/request_permission", "params": params})
}

fn permissions(project: &Project) -> Vec<serde_json::Value> {
    let replies = seen(project, "session/request_permission");
    replies
        .iter()
        .map(|reply| reply["result"]["outcome"]["optionId"].clone())
        .collect()
}

#[test]
#[ignore = "needs Python; .ci/run runs it"]
fn permission_is_given_for_the_servers_tools_only_and_no_file_is_served() {
    let project = Project::new();
    let turn = json!([
        asking_permission(json!({"mcp": true})),
        asking_permission(json!({"mcp": false})),
        asking_permission(json!({})),
        {"ask_client": "fs/read_text_file", "params": {"path": project.path("script.json")}},
        {"say": "All done."},
    ]);
    with_script(&project, json!({"turns": [turn]}), "server_tool_mark: $._meta.mcp").case(ONE_TURN);
    let ran = project.run("--agent scripted").passed();
    assert_eq!(permissions(&project), ["yes", "no", "no"]);
    assert_has(&ran.warnings(), "refused a tool of its own: Run ls");
    assert_eq!(seen(&project, "fs/read_text_file")[0]["error"]["code"], -32601);
}

#[test]
#[ignore = "needs Python; .ci/run runs it"]
fn a_program_whose_own_tools_are_on_needs_the_flag() {
    let project = Project::new().env("OPENAI_API_KEY", "openai-secret-90");
    let script = json!({"turns": [[asking_permission(json!({})), {"say": "No."}]]});
    project.write("script.json", script.to_string()).case(ONE_TURN);
    let agent = format!("--agent 'acp:python3 {ROOT}/tests/cli/agents/scripted_agent.py script.json'");
    project.run(&agent).refused("--allow-agent-tools");
    assert!(!project.path("seen.jsonl").exists());

    let ran = project.run(&format!("{agent} --allow-agent-tools")).exits(1);
    assert_eq!(permissions(&project), ["yes"]);
    assert_eq!(seen(&project, "place")[0]["env"]["OPENAI_API_KEY"], "openai-secret-90");
    assert_has(ran.of_cases("rerun")[0], "--allow-agent-tools");
}

#[test]
#[ignore = "needs Python; .ci/run runs it"]
fn the_relays_port_serves_only_the_address_that_the_program_was_given() {
    let project = Project::new();
    let turn =
        json!([{"post_to_path": "/guess/0/mcp"}, {"post_to_path": "/mcp"}, {"call": "echo"}, {"say": "All done."}]);
    with_script(&project, json!({"turns": [turn]}), "relay: http").case(ONE_TURN);
    project.run("--agent scripted").passed();
    assert_eq!(seen(&project, "status"), [404, 404]);
    assert_eq!(project.calls(), ["echo"]);
}
