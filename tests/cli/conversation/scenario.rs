//! What the simulated user knows and wants, how long it stays, and how it fills in forms.

use serde_json::{Value, json};

use super::{chat, user_messages};
use crate::support::model::*;
use crate::support::*;

const ANY_ANSWER: &str = "expect_answer: [{matches: '.'}]";

fn run(model: &Model, keys: &str) -> Ran {
    Project::new().with(model).case(keys).run("")
}

#[test]
fn stalling_in_varied_words_uses_up_patience() {
    let excuses = [
        "One moment.",
        "Bear with me.",
        "Nearly there.",
        "Still on it.",
        "Soon now.",
    ];
    let model = Model::new().agent(excuses.map(say)).user([say("Well?")]);
    let ran = run(
        &model,
        "user_message: Hi, user_patience_level: low, expect_tools: {called: [count]}",
    );
    assert_eq!(user_messages(&ran).len(), 3);
    assert_eq!(
        ran.failed("ran out of patience").trial()["cause"]["kind"],
        "user_gave_up"
    );
}

#[test]
fn so_does_a_call_that_brings_nothing_new() {
    let turns_with = |tool: &str| {
        let agent = (0..5).flat_map(|_| [call(tool, json!({})), say("Looking.")]);
        let model = Model::new().agent(agent).user([say("Well?")]);
        let ran = run(
            &model,
            &format!("user_message: Hi, user_patience_level: low, max_turns: 5, {ANY_ANSWER}"),
        );
        user_messages(&ran).len()
    };
    assert_eq!(turns_with("echo"), 3);
    assert_eq!(turns_with("count"), 5);
}

#[test]
fn questions_that_draw_out_facts_cost_no_patience() {
    for facts in [["Oslo", "large", "Monday", "card"], ["北京", "大杯", "周一", "现金"]] {
        let agent = ["Where?", "Size?", "When?", "How?", "All done."].map(say);
        let model = Model::new()
            .agent(agent)
            .user(facts.into_iter().chain(["###STOP###"]).map(say));
        let keys = format!(
            "user_message: Hi, user_patience_level: low, user_facts: {}, {ANY_ANSWER}",
            json!(facts)
        );
        assert_eq!(run(&model, &keys).passed().trial()["completion_reason"], "user_done");
    }
}

#[test]
fn a_question_that_the_facts_do_not_cover_does_not_end_a_sound_conversation() {
    let out_of_scope = "###OUT-OF-SCOPE###";
    for (user, delivered) in [
        (vec![out_of_scope, "Egal."], "Egal."),
        (vec!["No idea. ###OUT-OF-SCOPE###"], "No idea."),
        (vec![out_of_scope, out_of_scope], "I don't know."),
    ] {
        let model = Model::doing([say("Any note for the kitchen?"), call("count", json!({}))])
            .user(user.into_iter().chain(["###STOP###"]).map(say));
        let ran = run(&model, "user_message: Hi, expect_tools: {called: [count]}").passed();
        assert_has(user_messages(&ran)[1], delivered);
        assert_eq!(ran.trial()["completion_reason"], "user_done");
    }
}

#[test]
fn it_ends_one_in_which_the_agent_cannot_go_on() {
    let model = Model::new()
        .agent([say("Which one?")])
        .user([say("###OUT-OF-SCOPE###")]);
    let ran = run(&model, "user_message: Hi, expect_tools: {called: [count]}").failed("does not cover");
    assert_eq!(user_messages(&ran).len(), 2);
    assert_eq!(ran.trial()["cause"]["kind"], "missing_facts");
}

#[test]
fn a_goal_reaches_the_agent_only_through_the_user() {
    let model = Model::doing([say("What do you need?")]).user([say("Cancel ORD-4711"), say("###STOP###")]);
    let ran = chat(&model, "user_goal: Have ORD-4711 cancelled").passed();
    assert_eq!(user_messages(&ran), ["Hi", "Cancel ORD-4711"]);
    assert_lacks(&model.told("agent"), "Have ORD");
    assert_has_all(&model.told("user"), &["Have ORD-4711 cancelled", "does not know yet"]);
    assert_has(&model.told("judge"), "Have ORD-4711 cancelled");
    let model = Model::new();
    chat(&model, "").passed();
    assert_lacks(&model.told("user"), "does not know yet");
}

const TWO_REQUESTS: &str = "setup: [{call: echo, with: {zip: Z-9}, save: {zip: $.data.zip}}], user_message: First, \
    user_follow_up: 'Now count ${zip}', expect_tools: {called: [count]}";

#[test]
fn a_second_request_is_sent_when_the_first_is_done_and_replays() {
    let model = Model::doing([say("One."), call("count", json!({}))]);
    let project = Project::new().with(&model);
    let ran = project.case(TWO_REQUESTS).run("--record tapes").passed();
    assert_eq!(user_messages(&ran), ["First", "Now count Z-9"]);
    let prompts = model.seen("user");
    assert_lacks(&prompts[0].body.to_string(), "Now count");
    assert_has(&prompts[1].body["messages"][0].to_string(), "Now count Z-9");
    project.run("--replay tapes").passed();
}

#[test]
fn a_case_does_not_pass_on_a_request_that_was_never_made() {
    let counting = || Model::doing([call("count", json!({}))]);
    run(&counting().user([say("###GIVE-UP###")]), TWO_REQUESTS).failed("was never sent");
    let chatty = counting().user([say("More")]);
    run(&chatty, &format!("{TWO_REQUESTS}, max_turns: 2")).erred("was never sent, since it reached `max_turns`");
}

#[test]
fn a_stop_at_a_question_about_the_first_request_is_found_too() {
    let agent = from(|body| {
        say(if body.to_string().contains("Now count") {
            "Two."
        } else {
            "Which one?"
        })
    });
    run(&Model::new().agent([agent]), TWO_REQUESTS).erred("question in turn 1");
}

#[test]
fn keys_that_could_have_no_effect_are_refused() {
    for (keys, reason) in [
        (
            "user_goal: A, steps: [{say: A, expect: [{contains: a}]}]",
            "needs `user_message`",
        ),
        ("user_follow_up: A, steps: [{call: echo}]", "needs `user_message`"),
        ("user_facts: A, steps: [{call: echo}]", "or a `say` step"),
        ("token_budget: 5, steps: [{call: echo}]", "needs a conversation"),
        (
            "user_message: A, user_follow_up: [B, C], max_turns: 2, success_criteria: D",
            "more requests",
        ),
    ] {
        Project::new().case(keys).run("").refused(reason);
    }
}

fn form() -> Answer {
    let schema = json!({"properties": {"city": {"type": "string"}, "order_id": {"type": "string"}}});
    let params = json!({"message": "Where?", "requestedSchema": schema});
    call("ask", json!({"method": "elicitation/create", "params": params}))
}

fn form_answer(ran: &Ran, turn: usize) -> &Value {
    &ran.trial()["turns"][turn]["tool_calls"][0]["asides"][0]["answer"]
}

#[test]
fn a_form_in_a_say_case_is_answered_by_the_step_or_else_by_the_user() {
    let model = Model::doing([form(), say("One."), form()]).user([say(r#"{"city": "Bergen"}"#)]);
    let project = Project::new().with(&model);
    let steps = format!("steps: [{{say: Ship it, answer: {{city: Oslo}}}}, {{say: And again}}], {ANY_ANSWER}");
    let ran = project
        .case(&format!("{steps}, user_facts: {{home: Bergen}}"))
        .run("--record tapes")
        .passed();
    assert_eq!(form_answer(&ran, 1)["content"], json!({"city": "Oslo"}));
    assert_eq!(form_answer(&ran, 3)["content"], json!({"city": "Bergen"}));
    assert_eq!(model.seen("user").len(), 1);
    assert_has_all(&model.told("user"), &["Ship it", "And again", "home: Bergen"]);
    assert_eq!(
        form_answer(&project.run("--replay tapes").passed(), 3),
        form_answer(&ran, 3)
    );

    let model = Model::doing([form()]).user([say(r#"{"city": "Oslo"}"#)]);
    let ran = run(&model, &format!("steps: [{{say: Ship it to Oslo}}], {ANY_ANSWER}")).passed();
    assert_eq!(form_answer(&ran, 1)["action"], "accept");
    assert_eq!(ran.trial()["models"]["user"], "openai/scripted");
}

#[test]
fn an_id_that_is_invented_in_a_form_is_not_sent() {
    for opening in ["user_message: Ship 7", "steps: [{say: Ship 7}]"] {
        let filled = |id: &str| say(&json!({"order_id": id}).to_string());
        let model = Model::doing([form(), say("One."), form()]).user([filled("17"), filled("7"), say("###STOP###")]);
        let ran = run(&model, &format!("{opening}, {ANY_ANSWER}")).passed();
        let discarded = &ran.trial()["discarded"][0];
        assert_eq!(discarded["fault"]["detail"], "17");
        assert_eq!(
            discarded["turns"][1]["tool_calls"][0]["asides"][0]["answer"],
            json!({"action": "cancel"})
        );
        assert_eq!(form_answer(&ran, 1)["content"], json!({"order_id": "7"}));
    }
}
