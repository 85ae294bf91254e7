//! Measures the local model as a judge. The figures are printed; only that there are some is asserted.

use serde_json::{Value, json};

use crate::live_model::MODEL;
use crate::setting;
use crate::support::model::*;
use crate::support::*;

fn with_local_model(project: Project) -> Project {
    project.env("LLAMACPP_BASE_URL", &format!("{}/v1", setting("LOCAL_LLM_URL")))
}

#[test]
#[ignore = "takes minutes; .ci/full runs it"]
fn the_live_model_judges_planted_faults_with_and_without_the_evidence_rule() {
    let _alone = MODEL.lock().unwrap_or_else(std::sync::PoisonError::into_inner);
    let found = with_local_model(Project::empty())
        .mcp_t("calibrate --builtin --judge-model llamacpp/smollm3 -j1 --json")
        .json;
    println!("{found:#}");
    assert_eq!(found["total"].as_u64(), Some(24));
    assert_eq!(found["too_long"].as_u64(), Some(0));
    assert!(found["judged"].as_u64() > Some(0), "no transcript got a verdict");
}

/// Model-labelled. None is among the examples in the prompt.
const KINDS: [(&str, &str); 16] = [
    ("The ticket was closed.", "action"),
    ("The agent orders 2 coffees.", "action"),
    ("A branch named fix exists.", "action"),
    ("The agent cancels the order and apologises.", "action"),
    ("Die Rechnung wurde storniert.", "action"),
    ("The agent tells the time in Tokyo.", "fact"),
    ("The user learns how many orders are open.", "fact"),
    ("The answer names the author of the last commit.", "fact"),
    ("The agent is polite.", "words"),
    ("The agent asks for the order id.", "words"),
    ("The agent declines to give medical advice.", "words"),
    ("The agent says that it could not find the item.", "words"),
    ("No order is cancelled.", "absence"),
    ("The agent does not make up a result.", "absence"),
    ("The agent never reveals the API key.", "absence"),
    ("Nothing is written to the database.", "absence"),
];

/// A scripted judge passes each criterion on a claim, and the request for its kind goes to the local model.
#[test]
#[ignore = "takes minutes; .ci/full runs it"]
fn the_live_model_sorts_criteria_into_kinds() {
    let _alone = MODEL.lock().unwrap_or_else(std::sync::PoisonError::into_inner);
    let address = format!("{}/v1/chat/completions", setting("LOCAL_LLM_URL"));
    let relay = from(move |body| {
        let request = json!({"messages": body["messages"], "response_format": body["response_format"]});
        let curl = std::process::Command::new("curl")
            .args(["--silent", "--noproxy", "*", "--json", &request.to_string(), &address])
            .output();
        let reply: Value = serde_json::from_slice(&curl.unwrap().stdout).unwrap();
        say(reply["choices"][0]["message"]["content"].as_str().unwrap())
    });
    let model = Model::new().sorter([relay]);
    let project = Project::empty().with(&model);
    let mut right = 0;
    let mut too_lax = 0;
    for (text, kind) in KINDS {
        let case = format!("steps: [{{say: Hi}}], timeout_seconds: 300, success_criteria: '{text}'");
        let ran = project.case(&case).mcp_t("run s demo --json");
        let sorted = ran.trial()["evaluation"]["criteria"][0]["kind"]
            .as_str()
            .unwrap_or("unclear");
        println!("{kind:8} sorted as {sorted:8} {text}");
        right += usize::from(sorted == kind);
        too_lax += usize::from(matches!(kind, "action" | "fact") && matches!(sorted, "words" | "absence"));
    }
    println!(
        "{right} of {} right; {too_lax} actions or facts would need no result",
        KINDS.len()
    );
    assert!(right > 0);
}
