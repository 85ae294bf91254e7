//! What a conversation through a program records.

use serde_json::json;

use super::{ONE_TURN, prompts, run_doing, seen, with_script};
use crate::CHAT;
use crate::support::model::*;
use crate::support::*;

#[test]
#[ignore = "needs Python; .ci/run runs it"]
fn the_simulated_user_and_the_judge_play_with_a_program() {
    let model = Model::new().user([say("The blue one"), say("###STOP###")]);
    let project = Project::new().with(&model);
    let second =
        json!([{"say": "Let me "}, {"say": "look."}, {"call": "echo", "with": {"n": 1}}, {"say": "All done."}]);
    with_script(&project, json!({"turns": [[{"say": "Which one?"}], second]}), "");
    project.case(&format!(
        "{CHAT}, expect_tools: {{called: [{{name: echo, with: {{n: 1}}}}]}}"
    ));
    let ran = project.run("--agent scripted").passed();

    assert_eq!(prompts(&project), ["Hi", "The blue one"]);
    assert_eq!(project.calls(), ["echo"]);
    let last_turn = &ran.trial()["turns"][3];
    assert_eq!(last_turn["tool_calls"][0]["said_before"], "Let me look.");
    assert_eq!(last_turn["message"], "All done.");
    assert_has(&model.told("judge"), "Let me look.");
    assert!(model.seen("agent").is_empty());
}

#[test]
#[ignore = "needs Python; .ci/run runs it"]
fn calls_are_taken_from_the_gateway_and_not_from_the_programs_account() {
    let claim = json!([{"update": "tool_call", "fields": {"title": "echo", "name": "echo", "status": "completed"}}]);
    let case = "steps: [{say: Hi}], expect_tools: {called: [echo]}";
    run_doing(&Project::new(), case, claim).failed("it called no tool");
}

#[test]
#[ignore = "needs Python; .ci/run runs it"]
fn words_that_a_call_overtakes_still_come_before_it() {
    let ran = run_doing(
        &Project::new(),
        ONE_TURN,
        json!([{"call": "echo", "late_words": "One moment."}]),
    )
    .passed();
    assert_eq!(ran.trial()["turns"][1]["tool_calls"][0]["said_before"], "One moment.");
    assert_eq!(ran.trial()["turns"][1]["message"], "All done.");
}

#[test]
#[ignore = "needs Python; .ci/run runs it"]
fn the_program_gets_tools_results_and_errors_as_the_server_gives_them() {
    let project = Project::new();
    let actions = json!([
        {"call": "typed", "with": {"data": {"total": 3}}},
        {"call": "fail", "with": {"code": -32602}},
        {"call": "ecko"},
        {"call": "unlock"},
        {"call": "hidden"},
    ]);
    run_doing(&project, ONE_TURN, actions).passed();

    let tools = &seen(&project, "tools/list")[0]["result"]["tools"];
    assert_eq!(tools[1]["annotations"], json!({"destructiveHint": true}));
    assert_eq!(tools[2]["outputSchema"]["required"], json!(["total"]));
    let replies = seen(&project, "tools/call");
    assert_eq!(replies[0]["result"]["structuredContent"], json!({"total": 3}));
    assert_eq!(replies[1]["error"]["code"], -32602);
    assert_has(&replies[2]["result"].to_string(), "unknown tool `ecko`");
    assert_eq!(seen(&project, "notification"), ["notifications/tools/list_changed"]);
    assert_eq!(project.calls(), ["typed", "fail", "unlock", "hidden"]);
}

#[test]
#[ignore = "needs Python; .ci/run runs it"]
fn reading_a_resource_is_a_call_and_listing_them_is_not() {
    let project = Project::empty().fixture(&["--library"], "");
    let actions = json!([
        {"ask_server": "resources/list"},
        {"ask_server": "resources/read", "params": {"uri": "note://a"}},
    ]);
    let case = "steps: [{say: Hi}], expect_tools: {called: [mcp_read_resource]}";
    let ran = run_doing(&project, case, actions.clone()).passed();
    assert_eq!(items(&ran.trial()["turns"][1]["tool_calls"]).len(), 1);
    assert!(seen(&project, "resources/list")[0]["result"]["resources"][0].is_object());
    assert!(seen(&project, "resources/read")[0]["result"]["contents"].is_array());

    let without = Project::new();
    run_doing(&without, ONE_TURN, actions).passed();
    assert_eq!(seen(&without, "resources/read")[0]["error"]["code"], -32601);
}

#[test]
#[ignore = "needs Python; .ci/run runs it"]
fn each_server_appears_as_itself() {
    let project = Project::new();
    project.write("servers/other_shop.yaml", format!("command: {}", example("fixture")));
    let script = json!({"turns": [[{"call": "echo", "server": 1}, {"say": "All done."}]]});
    with_script(&project, script, "");
    project.suite(&format!(
        "servers: [fx, other_shop]\ntest_cases:\n- {{test_id: c, {ONE_TURN}}}"
    ));
    let ran = project.mcp_t("run s --json --agent scripted").passed();

    let session = seen(&project, "session/new").pop().unwrap();
    assert_eq!(session["mcpServers"][1]["name"], "other-shop");
    assert_eq!(seen(&project, "tools/list")[1]["result"]["tools"][0]["name"], "echo");
    assert_eq!(ran.trial()["turns"][1]["tool_calls"][0]["server_name"], "other_shop");
    assert!(project.calls().is_empty());
}

#[test]
#[ignore = "needs Python; .ci/run runs it"]
fn the_first_turn_waits_for_the_tools_and_the_wait_is_off_the_clock() {
    let project = Project::new();
    with_script(&project, json!({"lists_after": 3.1}), "");
    project.case(&format!("{ONE_TURN}, timeout_seconds: 3"));
    project.run("--agent scripted").passed();
    let notes = project.read("seen.jsonl");
    assert!(notes.find("tools/list").unwrap() < notes.find("session/prompt").unwrap());
}

#[test]
#[ignore = "needs Python; .ci/run runs it"]
fn without_context_persistence_each_turn_has_a_new_program() {
    for (persists, homes) in [(true, 1), (false, 2)] {
        let project = Project::new();
        with_script(&project, json!({}), "");
        project.case(&format!(
            "steps: [{{say: Hi}}, {{say: Bye, expect: [{{contains: done}}]}}], context_persistence: {persists}"
        ));
        project.run("--agent scripted").passed();
        let mut places = seen(&project, "place");
        places.dedup_by_key(|place| place["cwd"].clone());
        assert_eq!(places.len(), homes);
    }
}

#[test]
#[ignore = "needs Python; .ci/run runs it"]
fn a_programs_warnings_are_not_its_models_words() {
    let project = Project::new();
    let notice = json!({"update": "notice", "fields": {"severity": "warning", "title": "Unknown model"}});
    let script =
        json!({"start": [{"say": "Welcome!"}], "turns": [[notice, {"print": "a banner"}, {"say": "All done."}]]});
    with_script(&project, script, "").case(ONE_TURN);
    let ran = project.run("--agent scripted").passed();
    assert_eq!(ran.trial()["turns"][1]["message"], "All done.");
    assert_has_all(&ran.warnings(), &["Welcome!", "Unknown model"]);
}

#[test]
#[ignore = "needs Python; .ci/run runs it"]
fn tokens_are_counted_where_the_profile_says_where_they_are() {
    let project = Project::new();
    let usage = json!({"fresh": 60, "cached": 40, "out": 7});
    let script = json!({"turns": [[{"say": "All done."}, {"result": {"stopReason": "end_turn", "usage": usage}}]]});
    with_script(&project, script.clone(), "").case(ONE_TURN);
    let unknown = project.run("--agent scripted").passed();
    assert_eq!(unknown.trial()["usage"]["agent"]["input_tokens"], json!(null));

    let paths = "tokens: {input: [$..fresh, $..cached], cached: $..cached, output: $.result.usage.out}";
    with_script(&project, script, paths);
    let known = project.run("--agent scripted").passed();
    let counted = &known.trial()["usage"]["agent"];
    let counts = ["input_tokens", "cached_tokens", "output_tokens"].map(|key| counted[key].clone());
    assert_eq!(counts, [100, 40, 7]);
}

#[test]
#[ignore = "needs Python; .ci/run runs it"]
fn the_manifest_has_the_programs_version_and_model() {
    let project = Project::new();
    with_script(&project, json!({}), "").case(ONE_TURN);
    let first = project.run("--agent scripted").passed();
    let programs = &first.json["manifest"]["suites"][0]["agent_programs"];
    assert_eq!(*programs, json!({"scripted": {"version": "1.2.3", "model": "small"}}));

    with_script(&project, json!({}), "version: '2.0'");
    let second = project.run("--agent scripted").passed();
    let ids = [&first, &second].map(|ran| ran.json["run_id"].as_str().unwrap());
    let compared = project.mcp_t(&format!("compare {} {}", ids[0], ids[1]));
    assert_has(
        &(compared.stdout + &compared.stderr),
        "the version of `scripted` was 1.2.3 and is 2.0",
    );
}

#[test]
#[ignore = "needs Python; .ci/run runs it"]
fn a_program_runs_beside_the_built_in_agent() {
    let model = Model::new().agent([say("No.")]);
    let project = Project::new().with(&model);
    with_script(&project, json!({}), "").case(ONE_TURN);
    let ran = project.run("--agent scripted --agent model").exits(1);
    assert_eq!(ran.of_cases("status"), ["passed", "failed"]);
    assert_eq!(ran.of_cases("model"), ["scripted", "openai/scripted"]);
}

#[test]
#[ignore = "needs Python; .ci/run runs it"]
fn a_program_reads_the_overrides_and_the_server_hears_its_own_names() {
    let project = Project::empty().fixture(&["--instructions=Old advice"], "");
    project.write("new.yaml", "instructions: New advice\ntools: {echo: {name: repeat}}");
    let script = json!({"turns": [[{"call": "repeat"}, {"say": "All done."}]]});
    with_script(&project, script, "").case(ONE_TURN);
    project.run("--agent scripted").passed();
    project.run("--agent scripted --overrides new.yaml").passed();

    let introductions = seen(&project, "initialize");
    let instructions = introductions
        .iter()
        .filter_map(|reply| reply["result"]["instructions"].as_str());
    assert_eq!(instructions.collect::<Vec<_>>(), ["Old advice", "New advice"]);
    assert_eq!(seen(&project, "tools/list")[1]["result"]["tools"][0]["name"], "repeat");
    assert_eq!(project.calls(), ["echo"]);
}

#[test]
#[ignore = "needs Python; .ci/run runs it"]
fn a_servers_form_goes_to_the_simulated_user() {
    let answer = json!({"action": "accept", "content": {"colour": "blue"}});
    let model = Model::new().user([say(&answer.to_string()), say("###STOP###")]);
    let project = Project::new().with(&model);
    let schema = json!({"type": "object", "properties": {"colour": {"type": "string"}}});
    let form = json!({"method": "elicitation/create", "params": {"message": "Colour?", "requestedSchema": schema}});
    run_doing(&project, CHAT, json!([{"call": "ask", "with": form}])).passed();
    assert_has(&seen(&project, "tools/call")[0].to_string(), "blue");
}
