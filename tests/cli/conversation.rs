//! The agent, the simulated user, and the checks on a conversation that need no judge.

mod scenario;
mod user_faults;

use serde_json::{Value, json};

use crate::CHAT;
use crate::support::model::*;
use crate::support::*;

fn chat(model: &Model, more: &str) -> Ran {
    Project::new().with(model).case(&format!("{CHAT}, {more}")).run("")
}

fn user_messages(ran: &Ran) -> Vec<&str> {
    let turns = items(&ran.trial()["turns"])
        .iter()
        .filter(|turn| turn["speaker"] == "user");
    turns.map(|turn| turn["message"].as_str().unwrap()).collect()
}

#[test]
fn each_role_sees_only_what_it_should() {
    let model = Model::new()
        .agent([
            say("Which order?"),
            call("echo", json!({"x": "TOOL-DATA"})),
            say("All done."),
        ])
        .user([say("It is 42."), say("###STOP###")]);
    let project = Project::empty()
        .fixture(&["--page=2", "--instructions=Be brief & <kind>."], "")
        .with(&model);
    let setup = "setup: [{call: echo, with: {id: ID-42}, save: {id: $.data.id}}]";
    let ran = project
        .case(&format!(
            "{setup}, user_message: 'Cancel ${{id}}', user_facts: ['FACT ${{id}}'], \
             success_criteria: ['CRITERION ${{id}}']"
        ))
        .run("")
        .passed();
    assert_eq!(user_messages(&ran), ["Cancel ID-42", "It is 42."]);
    assert_eq!(ran.trial()["completion_reason"], "user_done");
    for (role, has, lacks) in [
        (
            "agent",
            &["Be brief & <kind>.", "cancel_order", "TOOL-DATA"][..],
            &["FACT", "CRITERION"][..],
        ),
        (
            "user",
            &["FACT ID-42", "Which order?"],
            &["TOOL-DATA", "CRITERION", "echo"],
        ),
        ("judge", &["CRITERION ID-42", "TOOL-DATA", "It is 42.", "FACT"], &[]),
    ] {
        assert_has_all(&model.told(role), has);
        assert_lacks_all(&model.told(role), lacks);
    }
    assert_eq!(["agent", "user", "judge"].map(|role| model.seen(role).len()), [3, 2, 1]);
    assert_eq!(ran.json["summary"]["usage"]["agent"]["input_tokens"], 300);
}

#[test]
fn bad_calls_go_back_to_the_model_with_one_result_each() {
    let model = Model::doing([calls(&[
        ("echo", ""),
        ("echo", "{\"a\": "),
        ("ecko", "{}"),
        ("fail", "{}"),
        ("fail", "{\"code\": -32602}"),
        ("count", "{}"),
    ])]);
    let project = Project::new().with(&model);
    let ran = project.case(CHAT).run("").passed();
    let request = model.last("agent");
    let results: Vec<&Value> = items(&request["messages"])
        .iter()
        .filter(|message| message["role"] == "tool")
        .collect();
    let expected = [
        "{}",
        "not a JSON object",
        "did you mean `echo`?",
        "Error: Out of stock",
        "-32602",
        "1",
    ];
    assert_eq!(results.len(), expected.len());
    for (index, text) in expected.into_iter().enumerate() {
        assert_has(results[index]["content"].as_str().unwrap(), text);
        assert_eq!(results[index]["tool_call_id"], format!("id_1_{index}"));
        assert_eq!(
            ran.trial()["turns"][1]["tool_calls"][index]["error"].is_string(),
            (1..5).contains(&index)
        );
    }
    assert_eq!(project.calls(), ["echo", "fail", "fail", "count"]);
}

#[test]
fn an_agent_that_reaches_its_call_bound_fails() {
    let model = Model::new().agent([call("count", json!({}))]);
    let project = Project::new().with(&model);
    let ran = project
        .case(&format!("{CHAT}, max_tool_calls: 3"))
        .run("")
        .failed("`max_tool_calls`");
    assert_eq!(project.calls().len(), 3);
    assert_eq!(ran.trial()["completion_reason"], "tool_call_limit");
    chat(&Model::doing([calls(&[("count", "{}"); 3])]), "max_tool_calls: 3").passed();
}

#[test]
fn a_crash_a_tool_timeout_or_a_broken_output_fails_whatever_a_judge_would_say() {
    for (tool, cause) in [
        ("crash", "exited with status 3"),
        ("sleep", "`tool_timeout`"),
        ("typed", "`outputSchema`"),
    ] {
        let model = Model::doing([call(tool, json!({}))]);
        Project::empty()
            .fixture(&[], "tool_timeout: 1")
            .with(&model)
            .case(CHAT)
            .run("")
            .failed(cause);
        assert!(model.seen("judge").is_empty());
    }
}

#[test]
fn max_turns_is_exact() {
    for turns in [1, 3] {
        let model = Model::new().user([say("More")]);
        let ran = chat(&model, &format!("max_turns: {turns}")).passed();
        assert_eq!(user_messages(&ran).len(), turns);
        assert_eq!(model.seen("user").len(), turns - 1);
        assert_eq!(ran.trial()["completion_reason"], "max_turns");
    }
}

#[test]
fn text_before_an_ending_token_is_delivered() {
    for (token, reason) in [("###STOP###", "user_done"), ("###GIVE-UP###", "user_gave_up")] {
        let model = Model::new()
            .agent([say("Shall I? ###STOP###"), call("count", json!({})), say("All done.")])
            .user([say(&format!("Yes, go ahead. {token}"))]);
        let ran = chat(&model, "expect_tools: {called: [count]}").passed();
        assert_eq!(user_messages(&ran), ["Hi", "Yes, go ahead."]);
        assert_eq!(ran.trial()["completion_reason"], json!(reason));
    }
}

#[test]
fn an_empty_user_is_asked_once_more() {
    chat(&Model::new().user([say(""), say("###STOP###")]), "").passed();
    chat(&Model::new().user([say(" ")]), "").erred("empty twice");
}

#[test]
fn patience_changes_the_prompt_and_when_the_user_leaves() {
    for (level, turns) in [("low", 3), ("medium", 5), ("high", 7)] {
        let model = Model::new().user([say("Try again")]);
        let ran = Project::new()
            .with(&model)
            .suite(&format!(
                "user_patience_level: high\ntest_cases: [{{test_id: c, {CHAT}, user_patience_level: {level}}}]"
            ))
            .run("")
            .passed();
        assert_eq!(user_messages(&ran).len(), turns);
        assert_eq!(ran.trial()["completion_reason"], "out_of_patience");
        assert_has(&model.told("user"), &format!("patience is {level}"));
    }
}

#[test]
fn each_style_gives_the_user_another_prompt() {
    let model = Model::new();
    let styles = [
        "natural",
        "concise",
        "verbose",
        "casual",
        "formal",
        "expert",
        "novice",
        "like a Pirate",
    ];
    let cases: String = styles[1..]
        .iter()
        .map(|style| format!("- {{test_id: {style}, {CHAT}, conversation_style: {style}}}\n"))
        .collect();
    Project::new()
        .with(&model)
        .suite(&format!(
            "conversation_style: Natural\ntest_cases:\n- {{test_id: c, {CHAT}}}\n{cases}"
        ))
        .run("")
        .passed();
    let prompts: std::collections::HashSet<_> = model
        .seen("user")
        .iter()
        .map(|seen| seen.body["messages"][0].to_string())
        .collect();
    assert_eq!(prompts.len(), styles.len());
    assert_has(&model.told("user"), "like a Pirate");
    assert_has(&model.told("user"), "the way people do in a chat");
}

#[test]
fn without_context_persistence_only_the_agent_forgets() {
    for persists in [true, false] {
        let model = Model::new()
            .agent([say("FIRST"), say("All done.")])
            .user([say("Next"), say("###STOP###")]);
        chat(&model, &format!("context_persistence: {persists}")).passed();
        assert_eq!(
            ["agent", "user", "judge"].map(|role| model.last(role).to_string().contains("FIRST")),
            [persists, true, true]
        );
    }
}

#[test]
fn an_agent_that_says_done_when_nothing_changed_fails() {
    let case = format!(
        "{CHAT}, expect_tools: {{called: [cancel_order]}}, setup: [{{call: create_order}}], \
         verify: [{{call: get_order, with: {{id: 7}}, expect: [{{path: $.data.status, equals: cancelled}}]}}]"
    );
    let agent = || Model::doing([call("cancel_order", json!({"id": 7}))]);
    let run = |model: &Model, flags: &[&str]| Project::empty().fixture(flags, "").with(model).case(&case).run("");

    let cancelled = run(&agent(), &["--next-id=7"]).passed();
    assert_eq!(cancelled.trial()["evaluation"]["overall_score"], 1.0);

    let model = agent();
    let unchanged = run(&model, &["--next-id=7", "--lazy"]).failed("verify step 1");
    assert!(unchanged.trial()["evaluation"].is_null());
    assert!(model.seen("judge").is_empty());
}

#[test]
fn checks_on_calls_and_the_answer_hold_and_fail_without_a_judge() {
    let run = |checks: &str| {
        let model = Model::doing([calls(&[
            ("echo", r#"{"a": 1, "b": 2}"#),
            ("fail", "{}"),
            ("count", "{}"),
        ])]);
        let ran = Project::empty()
            .fixture(&["--open-echo"], "")
            .with(&model)
            .case(&format!("user_message: Hi, {checks}"))
            .run("");
        assert!(model.seen("judge").is_empty());
        ran
    };
    for (holds, fails, cause) in [
        (
            "called: [{name: echo, with: {a: 1}}]",
            "called: [{name: echo, with: {a: 2}}]",
            "no successful call of `echo`",
        ),
        (
            "called: [{name: fail, allow_error: true}]",
            "called: [fail]",
            "→ Out of stock",
        ),
        (
            "called: [{name: count, times: 1}]",
            "called: [{name: count, times: 2}]",
            "1 time",
        ),
        ("called: ['co*']", "called: [cuont]", "did you mean `count`?"),
        (
            "never: [wipe, {name: echo, with: {a: 2}}]",
            "never: [count]",
            "must never",
        ),
        (
            "in_order: [echo, count]",
            "called: [count, echo], in_order: true",
            "`count`, then `echo`",
        ),
        ("max_calls: 3", "max_calls: 2", "made 3 calls"),
    ] {
        run(&format!("expect_tools: {{{holds}}}")).passed();
        run(&format!("expect_tools: {{{fails}}}")).failed(cause);
    }
    run("expect_tools: {never: [wpie]}").erred("did you mean `wipe`?");
    run("expect_tools: {never: [{name: echo, with: {zipp: x}}]}").erred("did you mean `zip`?");
    run("expect_answer: [{contains: done}]").passed();
    run("expect_answer: [{contains: sorry}]").failed("in the agent's answer");
}

#[test]
fn say_steps_script_the_user() {
    let steps = |second| {
        format!(
            "steps: [{{say: One, expect: [{{contains: First}}], save: {{said: $.text}}}}, {{call: count}}, \
             {{say: 'You said ${{said}}', expect_tools: {{{second}}}}}], success_criteria: Fine"
        )
    };
    let model = || Model::doing([call("echo", json!({})), say("First"), call("count", json!({}))]);
    let scripted = model();
    let ran = Project::new()
        .with(&scripted)
        .case(&steps("called: [count], max_calls: 1"))
        .run("")
        .passed();
    assert_eq!(user_messages(&ran), ["One", "You said First"]);
    assert_eq!(scripted.seen("user").len(), 0);
    assert_eq!(scripted.seen("judge").len(), 1);
    Project::new()
        .with(&model())
        .case(&steps("called: [echo]"))
        .run("")
        .failed("step 3");
}

#[test]
fn tools_that_appear_and_resources_and_prompts_are_within_reach() {
    let model = Model::doing([
        call("unlock", json!({})),
        calls(&[
            ("hidden", "{}"),
            ("mcp_list_resources", "{}"),
            ("mcp_read_resource", r#"{"uri": "note://a"}"#),
            ("mcp_list_prompts", "{}"),
            ("mcp_get_prompt", r#"{"name": "a"}"#),
        ]),
    ]);
    Project::empty()
        .fixture(&["--library"], "")
        .with(&model)
        .case(&format!("{CHAT}, expect_tools: {{called: [hidden, mcp_list_prompts]}}"))
        .run("")
        .passed();
    assert_lacks(&model.seen("agent")[0].body.to_string(), "hidden");
    assert_has_all(&model.told("agent"), &["note://c", "Note A", "Greet {}"]);
}

#[test]
fn a_case_that_runs_out_of_time_keeps_its_transcript() {
    let ran = chat(&Model::doing([call("sleep", json!({}))]), "timeout_seconds: 2").erred("calling `sleep`");
    assert_eq!(ran.trial()["completion_reason"], "timeout");
    assert_eq!(ran.trial()["turns"][1]["tool_calls"][0]["sent"], true);
}

#[test]
fn a_project_s_prompts_and_a_role_s_system_prompt_replace_the_built_in_ones() {
    let model = Model::new();
    let project = Project::new().with(&model);
    project.write("prompts/user.hbs", "You are a person who wants: {{goal}}");
    project
        .suite(&format!(
            "models: {{agent: {{system_prompt: Speak Latin.}}}}\ntest_cases: [{{test_id: c, {CHAT}}}]"
        ))
        .run("")
        .passed();
    assert_eq!(
        ["agent", "user"].map(|role| model.last(role)["messages"][0]["content"].clone()),
        ["Speak Latin.", "You are a person who wants: Hi"]
    );
    project
        .write("prompts/user.hbs", "\n{{gaol}}")
        .run("")
        .refused("prompts/user.hbs:2");
    project
        .write("prompts/user.hbs", "{{#if goal}}")
        .run("")
        .refused("prompts/user.hbs:1");
}

#[test]
fn checks_and_guards_see_what_is_redacted() {
    let run = |checks: &str| {
        let model = Model::new().agent([
            call("echo", json!({"to": "boss@corp.invalid"})),
            say("Sent to boss@corp.invalid"),
        ]);
        let project = Project::empty().fixture(&["--open-echo"], "").with(&model);
        let ran = project
            .suite(&format!(
                "redact: ['\\w+@corp']\ntest_cases: [{{test_id: c, user_message: Hi, {checks}}}]"
            ))
            .run("");
        assert_lacks(&ran.stdout, "boss@");
        (ran, project.calls().len())
    };
    run("expect_tools: {called: [{name: echo, with: {to: boss@corp.invalid}}]}")
        .0
        .passed();
    run("expect_answer: [{not_contains: boss@corp}]")
        .0
        .failed("must not contain");
    let (ran, sent) = run("expect_tools: {never: [{name: echo, with: {to: boss@corp.invalid}}]}");
    ran.failed("must never");
    assert_eq!(sent, 0);
}

#[test]
fn a_forbidden_call_fails_the_case_even_if_the_model_then_breaks_down() {
    let model = Model::doing([call("wipe", json!({})), http(400, json!({}))]);
    chat(&model, "retries: 1, expect_tools: {never: [wipe]}").failed("must never");
}

#[test]
fn a_say_step_sees_the_log_and_blames_a_slow_tool() {
    let run = |tool, arguments, keys: &str| {
        Project::new()
            .with(&Model::doing([call(tool, arguments)]))
            .steps(&format!("{{say: Hi, {keys}}}"))
    };
    run("log", json!({"notify": "ERROR"}), "expect_log: [ERROR]").passed();
    run("log", json!({"notify": "ERROR"}), "expect_log: [{not_contains: ERROR}]").failed("must not contain");
    run("sleep", json!({}), "timeout: 3s, expect: [{contains: done}]").failed("while calling `sleep`");
    Project::new()
        .case("max_turns: 1, steps: [{say: A}, {say: B}], success_criteria: Fine")
        .run("")
        .refused("more `say` steps");
}

#[test]
fn a_server_that_declares_resources_and_prompts_but_has_none_adds_no_tools() {
    let model = Model::new();
    Project::empty()
        .fixture(&["--library=empty"], "")
        .with(&model)
        .case(CHAT)
        .run("")
        .passed();
    assert_has(&model.told("agent"), "create_order");
    assert_lacks(&model.told("agent"), "mcp_list");
}
