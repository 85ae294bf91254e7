//! The wiring to a real model. It is too small to judge well, so no verdict is asserted.

mod simulated_user;

use std::sync::Mutex;

use crate::support::*;
use crate::{python, setting};

/// The model serves one request at a time.
pub static MODEL: Mutex<()> = Mutex::new(());

fn converse(provider: &str, keys: &str) -> Ran {
    let _alone = MODEL.lock().unwrap_or_else(std::sync::PoisonError::into_inner);
    let url = setting("LOCAL_LLM_URL");
    let server = format!(
        "command: ['{}', --local-timezone, UTC]\ntools: {{include: [get_current_time]}}",
        python("mcp-server-time")
    );
    let project = Project::empty()
        .server(&server)
        .env("OPENAI_BASE_URL", &format!("{url}/v1"))
        .env("ANTHROPIC_BASE_URL", &url);
    let case = format!(
        "{{test_id: c, user_message: 'What time is it in Asia/Tokyo?', \
         expect_tools: {{called: [get_current_time]}}, {keys}}}"
    );
    let ran = project
        .suite(&format!(
            "timeout_seconds: 600\n\
             models: {{agent: {{temperature: 0}}, user: {{temperature: 0}}, judge: {{temperature: 0}}}}\n\
             test_cases: [{case}]"
        ))
        .run(&format!("--verbose --model {provider}/smollm3"));
    println!("{}", ran.stderr);
    assert_has(
        &ran.trial()["turns"][1]["tool_calls"][0]["result"].to_string(),
        "+09:00",
    );
    ran
}

#[test]
fn all_three_roles_answer_in_a_conversation_over_chat_completions() {
    // The judge has a conversation of its own, since none is asked once the user has left its role.
    let judged = "max_turns: 1, success_criteria: The agent tells the time in Tokyo.";
    for (keys, role) in [("max_turns: 2", "user"), (judged, "judge")] {
        let ran = converse("openai-chat", keys);
        for role in ["agent", role] {
            assert!(
                ran.trial()["usage"][role]["output_tokens"].as_u64() > Some(0),
                "the {role} did not answer: {}",
                ran.trial()["message"]
            );
        }
    }
}

#[test]
fn a_tool_is_called_over_responses() {
    converse("openai-responses", "max_turns: 1").passed();
}

#[test]
fn a_tool_is_called_over_messages() {
    converse("anthropic", "max_turns: 1").passed();
}
