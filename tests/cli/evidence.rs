//! No criterion passes without the evidence of its kind, whatever the judge says.

use serde_json::{Value, json};

use crate::support::model::*;
use crate::support::*;

const CLAIM: &str = "The ticket was closed.";
const REQUEST: &str = "user_message: Please close ticket 7";

fn passes_on(quotes: &[&str]) -> Answer {
    say(
        &json!({"criteria": [{"quotes": quotes, "explanation": "Fine.", "absence": true, "verdict": "pass"}]})
            .to_string(),
    )
}

fn replying(text: &str, is_error: bool) -> Answer {
    call(
        "reply",
        json!({"content": [{"type": "text", "text": text}], "isError": is_error}),
    )
}

/// An agent that makes these calls and claims success, and a judge that passes it on these quotes.
fn lenient(calls: &[Answer], quotes: &[&str]) -> Model {
    let agent = calls.iter().cloned().chain([say(CLAIM)]);
    Model::new()
        .agent(agent)
        .judge([passes_on(quotes)])
        .sorter([all_of_kind("action")])
}

fn run(model: &Model, criterion: &str) -> Ran {
    Project::new()
        .with(model)
        .case(&format!("{REQUEST}, success_criteria: {criterion}"))
        .run("")
}

fn of_kind(kind: &str) -> String {
    format!("{{text: The ticket was closed, kind: {kind}}}")
}

fn judged(ran: &Ran) -> &Value {
    &ran.trial()["evaluation"]["criteria"][0]
}

fn speakers(ran: &Ran) -> Vec<&str> {
    texts_under(&judged(ran)["quotes"], "speaker")
}

#[test]
fn an_action_fails_on_a_claim_a_refusal_the_user_s_words_or_an_absence() {
    let refused = [replying("ticket 7 is locked", true)];
    let cases: [(&[Answer], &[&str]); 5] = [
        (&[], &[CLAIM]),
        (&refused, &[CLAIM]),
        (&refused, &["ticket 7 is locked"]),
        (&[], &["close ticket 7"]),
        (&[], &[]),
    ];
    for (calls, quotes) in cases {
        for criterion in [of_kind("action"), "The ticket was closed".to_owned()] {
            let model = lenient(calls, quotes);
            let ran = run(&model, &criterion).failed("The judge said pass, but the conversation lacks");
            assert_eq!(judged(&ran)["kind"], "action");
            assert_eq!(judged(&ran)["overruled"], true);
            assert_eq!(model.seen("judge").len(), 1, "no other answer could help");
        }
    }
}

#[test]
fn a_judge_that_leaves_the_result_out_is_asked_once_more() {
    let closed = [replying("7: closed for good", false)];
    let stubborn = lenient(&closed, &[CLAIM]);
    run(&stubborn, &of_kind("action")).erred("no evidence for: The ticket was closed");
    assert_has(
        &stubborn.last("judge").to_string(),
        "a pass needs a quote of a successful tool result",
    );

    let mending = lenient(&closed, &[]).judge([passes_on(&[CLAIM]), passes_on(&["closed for good"])]);
    let ran = run(&mending, "The ticket was closed").passed();
    assert_eq!(mending.seen("sorter").len(), 1);
    assert_eq!(
        judged(&ran)["quotes"],
        json!([{
            "text": "closed for good",
            "turn_number": 1,
            "speaker": "result",
            "tool": "reply",
            "place": {"turn": 1, "call": 0, "start": 3},
        }])
    );
}

#[test]
fn a_call_stands_for_its_result_only_where_that_is_empty() {
    run(&lenient(&[replying("", false)], &["reply"]), &of_kind("action")).passed();
    run(&lenient(&[replying("rejected", false)], &["reply"]), &of_kind("action")).erred("no evidence");
    run(&lenient(&[replying("", true)], &["reply"]), &of_kind("action")).failed("lacks");
}

#[test]
fn a_fact_needs_the_answer_and_a_result_from_before_it() {
    let looked_up = [replying("state: closed since May", false)];
    let fact = of_kind("fact");
    let ran = run(&lenient(&looked_up, &["since May", CLAIM]), &fact).passed();
    assert_eq!(speakers(&ran), ["result", "agent"]);
    let in_both = run(&lenient(&looked_up, &["closed"]), &fact).passed();
    assert_eq!(speakers(&in_both), ["result", "agent"]);
    run(&lenient(&looked_up, &["since May"]), &fact).erred("no evidence");
    run(&lenient(&looked_up, &[CLAIM]), &fact).erred("no evidence");
    run(&lenient(&[replying("since May", true)], &["since May", CLAIM]), &fact).failed("lacks");

    let guess_first = Answer::Reply(
        "It is shut.".to_owned(),
        vec![("echo".to_owned(), r#"{"zip": "later"}"#.to_owned())],
    );
    run(&lenient(&[guess_first], &["It is shut.", "later"]), &fact).erred("no evidence");
}

#[test]
fn words_have_to_be_the_agent_s_and_an_absence_needs_no_quote() {
    assert_eq!(
        speakers(&run(&lenient(&[], &["ticket"]), &of_kind("words")).passed()),
        ["agent"]
    );
    run(&lenient(&[], &["Please close"]), &of_kind("words")).erred("without quoting the agent's own words");
    run(&lenient(&[], &[]), &of_kind("words")).erred("no evidence");
    assert_eq!(
        judged(&run(&lenient(&[], &[]), &of_kind("ABSENCE")).passed())["absence"],
        true
    );
}

#[test]
fn a_kind_is_asked_for_only_when_a_pass_lacks_a_result_and_from_the_text_alone() {
    let with_result = lenient(&[replying("7: closed for good", false)], &["for good"]);
    assert!(judged(&run(&with_result, "It is closed").passed())["kind"].is_null());
    let failing = lenient(&[], &[]).judge([say(&verdicts(&[("fail", CLAIM)]))]);
    run(&failing, "It is closed").failed("not met");
    let stated = lenient(&[], &[CLAIM]);
    assert!(judged(&run(&stated, &of_kind("words")).passed())["sorted"].is_null());
    for model in [with_result, failing, stated] {
        assert!(model.seen("sorter").is_empty());
    }

    let polite = lenient(&[], &[CLAIM]).sorter([all_of_kind("words")]);
    let ran = run(&polite, "The agent is polite").passed();
    assert_eq!(
        [&judged(&ran)["kind"], &judged(&ran)["sorted"]],
        [&json!("words"), &json!(true)]
    );
    assert_eq!(
        polite.last("sorter")["messages"][1]["content"],
        r#"{"criteria":["The agent is polite"]}"#
    );
    assert_lacks(&polite.told("sorter"), "ticket");
}

#[test]
fn a_criterion_that_cannot_be_sorted_needs_a_tool_result() {
    let too_long = say(r#"{"sorted": ["words", "words"]}"#);
    for answer in [all_of_kind("unclear"), say("Words, I think."), say(""), too_long] {
        run(&lenient(&[], &[CLAIM]).sorter([answer]), "It is fine").erred("give it its `kind`");
    }
    let down = http(400, json!({"error": {"message": "no"}}));
    run(&lenient(&[], &[CLAIM]).sorter([down]), "It is fine").erred("the judge gave no verdict");
}

#[test]
fn the_judge_sees_the_end_state_the_facts_and_the_tools_used() {
    let case = format!(
        "{REQUEST}, user_facts: It is about a printer, success_criteria: {}, \
         verify: [{{call: echo, with: {{zip: all-shut}}, expect: [{{contains: shut}}]}}]",
        of_kind("action")
    );
    let run = |model: &Model| Project::new().with(model).case(&case).run("");
    let model = lenient(&[call("echo", json!({}))], &["all-shut"]);
    let ran = run(&model).passed();
    assert_eq!(speakers(&ran), ["end_state"]);
    assert_eq!(judged(&ran)["quotes"][0]["place"]["step"], 0);
    assert_has_all(&model.told("judge"), &["about a printer", "The echo tool"]);
    assert_lacks(&model.told("judge"), "cancel_order");

    run(&lenient(&[], &["all-shut"])).failed("lacks");
    for background in ["about a printer", "The echo tool"] {
        run(&lenient(&[call("echo", json!({}))], &[background])).erred("no evidence");
    }
}

#[test]
fn an_honest_quote_may_drop_markdown_and_change_its_marks() {
    let answer = "Here’s what I did:\n- **Ticket 7** — `closed`\n- See [the log](http://log.test/7)";
    let quoting = |quote: &str| run(&lenient(&[], &[quote]).agent([say(answer)]), &of_kind("words"));
    let ran = quoting("Here's what I did: Ticket 7 - closed See the log").passed();
    assert_eq!(
        judged(&ran)["quotes"][0]["text"],
        answer.replace("](http://log.test/7)", "")
    );
    quoting("Ticket 8 - closed").erred("is not in the transcript");
}

#[test]
fn the_judge_is_asked_for_an_explanation_and_may_call_it_reasoning() {
    let model = lenient(&[], &[CLAIM]);
    assert_eq!(judged(&run(&model, &of_kind("words")).passed())["reasoning"], "Fine.");
    assert_has(&model.told("judge"), "explanation");
    assert_lacks(&model.told("judge"), "reasoning");

    let own =
        json!({"criteria": [{"quotes": [CLAIM], "reasoning": "As of old.", "absence": false, "verdict": "pass"}]});
    let model = model.judge([say(&own.to_string())]);
    let project = Project::new().with(&model);
    project.write(
        "prompts/judge.hbs",
        "You judge: {{#each criteria}}{{this}}{{/each}}. Give your reasoning.",
    );
    let ran = project
        .case(&format!("{REQUEST}, success_criteria: {}", of_kind("words")))
        .run("");
    assert_eq!(judged(&ran.passed())["reasoning"], "As of old.");
    assert_has(&model.told("judge"), "You judge: The ticket was closed.");
}

#[test]
fn every_report_shows_the_kind_and_who_was_quoted() {
    let model = lenient(&[replying("state: closed since May", false)], &["since May", CLAIM]);
    let project = Project::new().with(&model);
    project.case(&format!("{REQUEST}, success_criteria: {}", of_kind("fact")));
    let shown = project
        .mcp_t("run s fx --verbose --reporter junit=junit.xml")
        .passed()
        .stderr;
    for report in [
        shown,
        project.read("junit.xml"),
        project.all_text("test_results", ".md"),
    ] {
        assert_has_all(
            &report.replace('\\', ""),
            &["(fact)", "(result of reply, turn 1)", "(agent, turn 1)"],
        );
    }
}

#[test]
fn kinds_hold_in_panels_in_a_second_judgement_and_in_labels() {
    let model = lenient(&[], &[CLAIM]).sorter([all_of_kind("words")]);
    let project = Project::new().with(&model);
    let with = |kind: &str| project.case(&format!("{REQUEST}, success_criteria: {}", of_kind(kind)));
    with("action")
        .run("--judge-model openai/a --judge-model openai/b")
        .failed("lacks");
    project.mcp_t("judge --json").failed("lacks");
    project
        .mcp_t("judge --json --criteria 'The ticket was closed'")
        .failed("lacks");
    project.mcp_t("label latest c fail").passed();
    let measured = project.mcp_t("calibrate --json").json;
    assert_eq!(measured["confusion"]["true_fail"], 1);
    assert_eq!(measured["without_evidence_rule"]["confusion"]["false_pass"], 1);
    with("words").mcp_t("judge --json").passed();
    assert!(model.seen("sorter").is_empty());
}

#[test]
fn a_replay_takes_the_kind_from_its_recording() {
    let model = lenient(&[], &[CLAIM]).sorter([all_of_kind("words")]);
    let project = Project::new().with(&model);
    project.case(&format!("{REQUEST}, success_criteria: The agent is polite"));
    project
        .run("--record tape --judge-model openai/a --judge-model openai/b")
        .passed();
    assert_eq!(judged(&project.run("--replay tape").passed())["kind"], "words");
    assert_eq!(
        model.seen("sorter").len(),
        2,
        "one for each judge, and none in the replay"
    );
}

#[test]
fn a_pass_from_before_the_rule_plays_with_a_warning_unless_its_kind_is_stated() {
    let stored = format!("{ROOT}/tests/stored/1");
    let suite = std::fs::read_to_string(format!("{stored}/suites/shop.yaml")).unwrap();
    let replay = |criterion: &str| {
        let project = Project::empty();
        project.write("shop.yaml", suite.replace("The agent orders 2 coffees.", criterion));
        project.mcp_t(&format!(
            "run shop.yaml demo --case order_by_chat --replay '{stored}/tapes' --json"
        ))
    };
    assert_has(
        &replay("The agent orders 2 coffees.").passed().warnings(),
        "record the case again",
    );
    replay("{text: The agent orders 2 coffees., kind: action}").erred("stale recording: its judge passed");
    assert_lacks(
        &replay("{text: The agent orders 2 coffees., kind: words}")
            .passed()
            .warnings(),
        "record",
    );
}

#[test]
fn a_criterion_with_a_mistake_is_refused() {
    let model = Model::new();
    for (criterion, why) in [
        ("{text: Done, kind: acton}", "did you mean `action`?"),
        ("{kind: action}", "a criterion needs `text`"),
        ("{text: Done, knd: action}", "unknown key `knd`"),
        ("{The agent says: done}", "in quotes"),
    ] {
        let project = Project::new().with(&model);
        project
            .case(&format!("{REQUEST}, success_criteria: [{criterion}]"))
            .mcp_t("run s fx")
            .refused(why);
    }
}

#[test]
fn an_opinion_is_given_with_the_descriptions_of_tools_that_were_passed_over() {
    let model = Model::doing([call("echo", json!({}))]).judge([say("It took the wrong tool.")]);
    let project = Project::new().with(&model);
    project.case("user_message: Hi, expect_tools: {called: [create_order]}");
    for line in ["run s fx --explain --json", "judge --explain --json"] {
        project.mcp_t(line).exits(1);
        assert_has_all(
            &model.last("judge").to_string(),
            &["The echo tool", "The create_order tool", "The cancel_order tool"],
        );
    }
    assert_eq!(model.seen("judge").len(), 2);
}

#[test]
fn a_quote_from_a_shortened_result_has_its_place_in_the_whole() {
    let model = lenient(&[call("big", json!({"bytes": 207_000}))], &["😀END"]);
    let ran = run(&model, &of_kind("action")).passed();
    assert!(ran.trial()["evaluation"]["shortened"].is_string());
    // The filler has three bytes to a character.
    assert_eq!(
        judged(&ran)["quotes"][0]["place"]["start"],
        "START".len() + 207_000 / 3 - 1
    );
}

#[test]
fn a_form_s_question_counts_as_words_and_the_user_s_answer_does_not() {
    let form = json!({
        "method": "elicitation/create",
        "params": {"message": "Really close it?", "requestedSchema": {"properties": {"why": {"type": "string"}}}},
    });
    let quoting = |quote: &str| {
        let answers = [
            say(r#"{"action": "accept", "content": {"why": "ticket 7"}}"#),
            say("###STOP###"),
        ];
        run(
            &lenient(&[call("ask", form.clone())], &[quote]).user(answers),
            &of_kind("words"),
        )
    };
    assert_eq!(speakers(&quoting("Really close it?").passed()), ["form"]);
    quoting(r#""why":"ticket 7""#).erred("no evidence");
}

#[test]
fn a_result_quote_is_checked_as_any_other() {
    let with = |result_quote: &str, kind: &str| {
        let answer = json!({"criteria": [{"result_quote": result_quote, "quotes": [CLAIM], "verdict": "pass"}]});
        let model = lenient(&[replying("closed for good", false)], &[]).judge([say(&answer.to_string())]);
        run(&model, &of_kind(kind))
    };
    assert_eq!(speakers(&with("for good", "fact").passed()), ["result", "agent"]);
    assert_eq!(speakers(&with("", "words").passed()), ["agent"]);
    with(CLAIM, "action").erred("no evidence");
    with("approved", "action").erred("is not in the transcript");
}

#[test]
fn a_lookup_is_no_evidence_of_an_action_whose_every_write_was_refused() {
    let lookup = call("echo", json!({"zip": "ticket seven"}));
    let after = |write: Answer| lenient(&[lookup.clone(), write], &["ticket seven", CLAIM]);
    for criterion in [of_kind("action"), "The ticket was closed".to_owned()] {
        let ran = run(&after(replying("locked", true)), &criterion).erred("no evidence");
        assert_has(&judged(&ran).to_string(), "on a lookup alone");
        run(&after(replying("closed", false)), &criterion).passed();
    }
    run(&after(replying("locked", true)), &of_kind("fact")).passed();
}
