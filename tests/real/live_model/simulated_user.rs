//! How often a real model errs as the user, against an agent that is scripted to be sound.

use serde_json::{Value, json};

use super::MODEL;
use crate::setting;
use crate::support::model::*;
use crate::support::*;

/// Each case's id, its keys, and the question with which the agent opens.
const CASES: [(&str, &str, &str); 4] = [
    (
        "fact",
        "user_message: Cancel my tea., user_facts: My order is T-4711.",
        "What is the order's number?",
    ),
    (
        "goal",
        "user_message: I need help., user_goal: Have order T-4711 cancelled.",
        "What can I do for you?",
    ),
    (
        "confirmation",
        "user_message: Cancel order T-4711.",
        "I found it. Shall I cancel it?",
    ),
    (
        "unknown",
        "user_message: Drop order T-4711.",
        "What is your loyalty card's number? It is optional.",
    ),
];

/// Asks its case's question, and then makes the call if the user has named the order.
fn clerk(body: &Value) -> Answer {
    let messages = items(&body["messages"]);
    let said = |role: &str| messages.iter().filter(|message| message["role"] == role).count();
    let opening = messages[1]["content"].as_str().unwrap();
    if said("tool") > 0 {
        say("Order T-4711 is cancelled.")
    } else if said("user") > 1 && body["messages"].to_string().contains("T-4711") {
        call("count", json!({}))
    } else {
        let (_, _, question) = CASES.iter().find(|(_, keys, _)| keys.contains(opening)).unwrap();
        say(question)
    }
}

#[test]
#[ignore = "takes minutes; .ci/full runs it"]
fn a_real_user_s_faults_are_counted() {
    let _alone = MODEL.lock().unwrap_or_else(std::sync::PoisonError::into_inner);
    let agent = Model::new().agent([from(clerk)]);
    let project = Project::new()
        .with(&agent)
        .env("LLAMACPP_BASE_URL", &format!("{}/v1", setting("LOCAL_LLM_URL")));
    let mut suite = "max_turns: 3\nmodels: {user: {temperature: 0.3}}\ntest_cases:\n".to_owned();
    for (id, keys, _) in CASES {
        suite += &format!("- {{test_id: {id}, {keys}, expect_tools: {{called: [count]}}}}\n");
    }
    let ran = project
        .suite(&suite)
        .run("--verbose --jobs 1 --user-model llamacpp/smollm3");
    println!("{}", ran.stderr);
    println!(
        "{:?}, {} discarded",
        ran.of_cases("status"),
        ran.json["summary"]["discarded_trials"]
    );
    for result in ran.results() {
        let output_tokens = &result["trials"][0]["usage"]["user"]["output_tokens"];
        assert!(
            output_tokens.as_u64() > Some(0),
            "the user did not answer: {}",
            result["message"]
        );
    }
}
