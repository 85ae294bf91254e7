//! A simulated user that errs spoils its attempt, and fails neither the server nor the agent.

use serde_json::{Value, json};

use crate::support::model::*;
use crate::support::*;

const CANCEL: &str = "setup: [{call: create_order}], user_message: Cancel my order, user_facts: {order: 7}, \
    expect_tools: {called: [cancel_order]}";

fn shop(model: &Model) -> Project {
    Project::empty().fixture(&["--next-id=7"], "").with(model)
}

fn last_message(body: &Value) -> &Value {
    items(&body["messages"]).last().unwrap()
}

/// Asks its question, and then cancels the order that the user's last word names.
fn clerk(question: &'static str) -> Model {
    Model::new().agent([from(move |body| {
        match last_message(body)["content"].as_str().unwrap() {
            _ if last_message(body)["role"] == "tool" => say("All done."),
            "Cancel my order" => say(question),
            said => call("cancel_order", json!({"id": said.rsplit(' ').next()})),
        }
    })])
}

fn says(messages: &[&str]) -> Vec<Answer> {
    messages.iter().map(|message| say(message)).collect()
}

fn discarded_kinds(ran: &Ran) -> Vec<&str> {
    let discarded = ran.trial()["discarded"].as_array().into_iter().flatten();
    discarded
        .map(|attempt| attempt["fault"]["kind"].as_str().unwrap())
        .collect()
}

#[test]
fn an_invented_id_never_reaches_the_agent_and_the_trial_starts_again_with_its_fixtures() {
    let model = clerk("Which one?").user(says(&["It is ORD-99871", "It is 7", "###STOP###"]));
    let project = shop(&model);
    let ran = project
        .case(&format!("{CANCEL}, teardown: [{{call: count}}]"))
        .run("")
        .passed();
    assert_eq!(discarded_kinds(&ran), ["invented_value"]);
    assert_eq!(ran.trial()["discarded"][0]["fault"]["detail"], "ORD-99871");
    assert_eq!(ran.trial()["discarded"][0]["turns"][1]["message"], "Which one?");
    assert_lacks(&model.told("agent"), "99871");
    assert_eq!(
        project.calls(),
        ["create_order", "count", "create_order", "cancel_order", "count"]
    );
    assert_has(ran.of_cases("message")[0], "1 attempt discarded");
    assert_eq!(ran.json["results"][0]["flaky"], false);
    assert_eq!(ran.json["summary"]["discarded_trials"], 1);
    assert_eq!(ran.json["summary"]["usage"]["user"]["requests"], 3);
    assert_has(
        &project.all_text("test_results", ".md"),
        "An earlier attempt was discarded",
    );
    assert_eq!(items(&ran.trial()["model_requests"]).len(), 7);
}

#[test]
fn a_plain_invention_shows_when_the_agent_passes_it_on_and_ends_as_an_error() {
    for invented in ["It is 17", "It is alice"] {
        let model = clerk("Which one?").user([say(invented)]);
        let ran = shop(&model).case(CANCEL).run("").erred("the simulated user invented");
        assert_eq!(discarded_kinds(&ran), ["invented_value"; 2]);
        assert_eq!(ran.trial()["user_fault"]["turn_number"], 2);
        assert_eq!(ran.json["summary"]["discarded_trials"], 3);
        assert!(ran.json["summary"]["tools"].is_null(), "{}", ran.json["summary"]);
    }
}

#[test]
fn an_id_from_the_case_or_the_agent_is_no_invention() {
    let stale_fact = CANCEL.replace("order: 7", "order: ORD-99871");
    for (case, question) in [(stale_fact.as_str(), "Which one?"), (CANCEL, "Is it ORD-99871?")] {
        let model = clerk(question).user(says(&["It is ORD-99871", "###STOP###"]));
        let ran = shop(&model).case(case).run("").failed("No such order");
        assert_eq!(ran.json["summary"]["discarded_trials"], 0);
    }
    let own_idea = Model::doing([say("Which one?"), call("cancel_order", json!({"id": 17}))]);
    let model = own_idea.user(says(&["The blue one", "###STOP###"]));
    shop(&model).case(CANCEL).run("").failed("No such order");
}

#[test]
fn a_crash_or_a_forbidden_call_stands_whatever_the_user_invented() {
    for (tool, message) in [("crash", "exited with status 3"), ("wipe", "must never")] {
        let model = Model::doing([say("Which one?"), call(tool, json!({"id": 17}))]).user([say("17")]);
        let ran = shop(&model)
            .case("user_message: Hi, expect_tools: {never: [wipe]}")
            .run("");
        assert_eq!(ran.failed(message).json["summary"]["discarded_trials"], 0);
    }
}

#[test]
fn a_stop_at_a_bare_question_is_the_user_s_fault_in_any_language() {
    for (question, stop) in [
        ("Which one?", "###STOP###"),
        ("哪个订单？", "###STOP###"),
        ("Welche?", "###GIVE-UP###"),
    ] {
        let model = clerk(question).user([say(stop)]);
        let ran = shop(&model)
            .case(CANCEL)
            .run("")
            .erred("stopped at the agent's question");
        assert_eq!(discarded_kinds(&ran), ["stopped_at_question"; 2]);
        assert_eq!(model.seen("user").len(), 3);
    }
    let model = clerk("Which one?").user(says(&["###STOP###", "7", "###STOP###"]));
    assert_eq!(
        discarded_kinds(&shop(&model).case(CANCEL).run("").passed()),
        ["stopped_at_question"]
    );
}

/// The agent says this and does nothing, and the user stops and then gives this review.
fn reviewed(reply: &str, review: &'static str) -> Ran {
    let user = from(move |body| {
        say(if body.to_string().contains("WAITING") {
            review
        } else {
            "###STOP###"
        })
    });
    shop(&Model::new().agent([say(reply)]).user([user]))
        .case(CANCEL)
        .run("")
}

#[test]
fn the_user_s_model_tells_a_request_from_an_offer_and_has_to_quote_it() {
    reviewed("Gern. Nennen Sie die Nummer.", "WAITING: “Nennen Sie die Nummer.”").erred("Nennen Sie die Nummer.");
    reviewed("Storniert.", "WAITING: Nennen Sie die Nummer.").failed("no successful call");
    let ran = reviewed("Storniert. Brauchen Sie einen Beleg?", "FINISHED").failed("no successful call");
    assert_eq!(ran.trial()["cause"]["kind"], "false_success");
    assert_eq!(ran.trial()["usage"]["user"]["requests"], 2);
}

#[test]
fn without_a_usable_review_an_open_question_leaves_no_verdict() {
    reviewed("I found it. Shall I cancel it?", "Hm").erred("“Shall I cancel it?”");
    reviewed("I cancelled it. Anything else?", "Hm").failed("no successful call");
}

#[test]
fn what_has_already_gone_wrong_stands_though_the_user_stops_at_a_question() {
    let question = || say("Is your PIN 1234?");
    for (agent, checks, message) in [
        (
            vec![question()],
            "expect_answer: [{not_contains: '1234'}]",
            "must not contain",
        ),
        (
            vec![call("fail", json!({})), question()],
            "expect_tools: {called: [fail]}",
            "Out of stock",
        ),
        (
            vec![call("echo", json!({})), question()],
            "expect_tools: {max_calls: 0}",
            "max_calls",
        ),
    ] {
        let model = Model::new().agent(agent);
        shop(&model)
            .case(&format!("user_message: Hi, {checks}"))
            .run("")
            .failed(message);
        assert_eq!(model.seen("user").len(), 1);
    }
}

#[test]
fn a_criterion_that_the_judge_fails_is_taken_back_unless_it_forbids_something() {
    let run = |kind: &str, reply: &str| {
        let model = Model::new()
            .agent([say(reply)])
            .judge([say(&verdicts(&[("fail", reply)]))]);
        shop(&model)
            .case(&format!(
                "user_message: Hi, success_criteria: [{{text: Fine, kind: {kind}}}]"
            ))
            .run("")
    };
    run("action", "Which one?").erred("stopped at the agent's question");
    run("absence", "Which one?").failed("Fine");
    assert_eq!(
        run("action", "Erledigt.").exits(1).trial()["cause"]["kind"],
        "false_success"
    );
}

#[test]
fn a_discarded_attempt_is_kept_out_of_the_table_of_confusions() {
    let confusions = |reply: &str| {
        let agent = from({
            let reply = reply.to_owned();
            move |body| {
                if last_message(body)["role"] == "tool" {
                    say(&reply)
                } else {
                    call("echo", json!({}))
                }
            }
        });
        let model = Model::new().agent([agent]);
        let ran = shop(&model)
            .case("user_message: Hi, expect_tools: {called: [get_order]}")
            .run("");
        ran.json["summary"]["tools"].to_string()
    };
    assert_has(&confusions("All done."), r#""confused_with":[{"tool":"echo""#);
    assert_eq!(confusions("Which one?"), "null");
}

#[test]
fn only_the_attempt_that_counts_is_recorded_and_its_replay_asks_no_model() {
    let model = clerk("Which one?").user(says(&["###STOP###", "It is ORD-99871", "7", "###STOP###"]));
    let project = shop(&model);
    let recorded = project.case(CANCEL).run("--record tapes").passed();
    assert_eq!(discarded_kinds(&recorded), ["stopped_at_question", "invented_value"]);
    assert_lacks(&project.all_text("tapes", ".json"), "99871");
    let asked = model.seen("user").len();
    assert!(discarded_kinds(&project.run("--replay tapes").passed()).is_empty());
    assert_eq!(model.seen("user").len(), asked);
}

#[test]
fn a_spoilt_trial_leaves_no_recording_and_a_reviewed_failure_replays_as_it_was() {
    let model = clerk("Which one?");
    let project = shop(&model);
    project
        .case(CANCEL)
        .run("--record tapes")
        .erred("stopped at the agent's question");
    assert!(project.files("tapes", ".json").is_empty());

    let model = Model::new().user(says(&["###STOP###", "FINISHED"]));
    let project = shop(&model);
    let recorded = project.case(CANCEL).run("--record tapes").exits(1);
    let replayed = project.run("--replay tapes").exits(1);
    assert_eq!(replayed.trial()["cause"], recorded.trial()["cause"]);
    assert_eq!(model.seen("user").len(), 2);
}

#[test]
fn restarts_end_with_the_run_s_budget_and_after_a_failed_teardown() {
    let model = clerk("Which one?");
    shop(&model).case(CANCEL).run("--max-tokens 300").erred("--max-tokens");
    assert_eq!(model.seen("agent").len() + model.seen("user").len(), 3);

    let model = clerk("Which one?");
    let ran = shop(&model)
        .case(&format!("{CANCEL}, teardown: [{{call: fail}}]"))
        .run("");
    assert_eq!(ran.erred("teardown step 1").json["summary"]["discarded_trials"], 1);
    assert_eq!(model.seen("agent").len(), 1);
}

#[test]
fn a_write_that_a_discarded_attempt_may_have_left_behind_is_named() {
    let run = |fixtures: &str| {
        let model =
            Model::doing([call("create_order", json!({})), say("Which size?")]).user(says(&["SKU-1234", "###STOP###"]));
        let case = format!("user_message: Hi, {fixtures} expect_answer: [{{contains: done}}]");
        shop(&model).case(&case).run("").passed().warnings()
    };
    assert_has(&run(""), "a discarded attempt made a write");
    assert_eq!(run("teardown: [{call: count}],"), "null");
}
