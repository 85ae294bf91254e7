//! What a server asks of the client and tells it during a call, in both eras.

use serde_json::json;

use crate::CHAT;
use crate::support::model::*;
use crate::support::*;

fn both_eras_and_transports(more: &str) -> [Project; 4] {
    let modern = ["--discover=modern"];
    [
        Project::empty().fixture(&[], more),
        Project::empty().fixture(&modern, more),
        Project::empty().http_fixture(&[], more),
        Project::empty().http_fixture(&modern, more),
    ]
}

#[test]
fn roots_sampling_and_elicitation_are_answered_and_recorded() {
    let sampling = json!({
        "method": "sampling/createMessage",
        "params": {
            "systemPrompt": "Rhyme",
            "messages": [{"role": "user", "content": {"type": "text", "text": "A word?"}}],
        },
    });
    let form = json!({
        "method": "elicitation/create",
        "params": {
            "message": "Your city?",
            "requestedSchema": {"properties": {"city": {"type": "string"}, "size": {"default": 2}}},
        },
    });
    for project in both_eras_and_transports("roots: [{uri: 'file:///data', name: Data}, suites]") {
        let asks = [
            call("ask", json!({"method": "roots/list"})),
            call("ask", sampling.clone()),
            say("Orange"),
            call("ask", form.clone()),
        ];
        let model = Model::doing(asks).user([
            say(r#"{"action": "accept", "content": {"city": "Oslo"}}"#),
            say("###STOP###"),
        ]);
        let ran = project
            .with(&model)
            .case(&format!("{CHAT}, user_facts: {{city: Oslo}}"))
            .run("")
            .passed();
        for (index, (method, answer)) in [
            ("roots/list", "/suites"),
            ("sampling/createMessage", "Orange"),
            ("elicitation/create", r#"{"city":"Oslo","size":2}"#),
        ]
        .into_iter()
        .enumerate()
        {
            let call = &ran.trial()["turns"][1]["tool_calls"][index];
            assert_eq!(call["asides"][0]["method"], method);
            assert_has(call["result"]["content"][0]["text"].as_str().unwrap(), answer);
        }
        assert_eq!(model.seen("agent")[2].body["messages"][0]["content"], "Rhyme");
        assert_has_all(&model.seen("user")[0].body.to_string(), &["city: Oslo", "Your city?"]);
    }
}

#[test]
fn a_step_answers_a_form_itself() {
    for project in both_eras_and_transports("") {
        let step = |answer, result| {
            format!(
                "{{call: ask, with: {{method: elicitation/create}}, answer: {answer}, \
                 expect: [{{path: $.data.result, equals: {result}}}]}}"
            )
        };
        project
            .steps(
                &[
                    step("{city: Oslo}", "{action: accept, content: {city: Oslo}}"),
                    step("decline", "{action: decline}"),
                ]
                .join(", "),
            )
            .passed();
    }
}

#[test]
fn only_what_is_served_is_advertised() {
    let project = Project::new();
    project
        .steps(
            "{call: ask, with: {method: ping}, expect: [{path: $.data.result, equals: {}}]}, \
             {call: ask, with: {method: sampling/createMessage}, expect: [{path: $.data.error.code, equals: -32601}]}",
        )
        .passed();
    assert_eq!(
        project
            .frames()
            .iter()
            .find(|frame| frame["method"] == "initialize")
            .unwrap()["params"]["capabilities"],
        json!({})
    );
}

#[test]
fn a_model_that_fails_in_sampling_is_not_the_server_s_fault() {
    let sampling = json!({
        "method": "sampling/createMessage",
        "params": {"messages": [{"role": "user", "content": {"type": "text", "text": "?"}}]},
    });
    let model = Model::doing([call("ask", sampling), http(400, json!({"error": {"message": "no"}}))]);
    Project::empty()
        .fixture(&["--discover=modern"], "")
        .with(&model)
        .case(CHAT)
        .run("")
        .erred("no reply from the agent");
}

#[test]
fn progress_and_logs_are_in_the_transcript() {
    let model = Model::doing([
        call("sleep", json!({"ms": 1, "ticks": 2})),
        call("log", json!({"notify": "warming up"})),
    ]);
    let project = Project::new().with(&model);
    project.case(CHAT).run("").passed();
    let shown = project.mcp_t("show run latest").passed().stdout;
    assert_has_all(&shown, &["progress: 1", "log: [info] warming up"]);
}
