//! Which model replies count as answers.

use serde_json::{Value, json};

use crate::CHAT;
use crate::models::APIS;
use crate::support::model::*;
use crate::support::*;

/// A case that any answer passes.
const NEVER: &str = "user_message: Hi, max_turns: 1, expect_tools: {never: [count]}";

/// A reply in the form of the provider's API.
pub fn ending(provider: &str, text: &str, reason: impl Into<Value>) -> Answer {
    let reason = reason.into();
    let body = match provider {
        "anthropic" => json!({"content": [{"type": "text", "text": text}], "stop_reason": reason}),
        "openai-responses" => {
            let message = json!({"type": "message", "content": [{"type": "output_text", "text": text}]});
            json!({"output": [message], "status": reason})
        }
        _ => json!({"choices": [{"message": {"content": text}, "finish_reason": reason}]}),
    };
    http(200, body)
}

fn answered(answer: Answer, flags: &str) -> Ran {
    let model = Model::new().agent([answer]);
    Project::new()
        .with(&model)
        .case(NEVER)
        .run(&format!("--model-retries 0 {flags}"))
}

fn spoken(text: &str) -> Value {
    answered(say(text), "").passed().trial()["turns"][1]["message"].clone()
}

#[test]
fn only_a_reason_that_means_finished_makes_an_answer() {
    for reason in ["stop", "STOP", "eos", "end_turn"] {
        answered(ending("openai", "Hello.", reason), "").passed();
    }
    for reason in [
        "network_error",
        "content_filter: PROHIBITED_CONTENT",
        "function_call_filter: MALFORMED_FUNCTION_CALL",
        "tool_calls",
    ] {
        answered(ending("openai", "Hello.", reason), "").erred(&format!("`{reason}`"));
    }
    for (provider, _) in APIS {
        let flags = format!("--model {provider}/m");
        answered(ending(provider, "Hello.", "in_progress"), &flags).erred("`in_progress`");
        answered(ending(provider, "Hello.", Value::Null), &flags).erred("no finish reason");
        answered(say(" \n"), &flags).erred("the reply was empty");
    }
}

#[test]
fn a_gateway_s_stop_does_not_hide_the_model_s_own_reason() {
    let with_native = |reason: &str| {
        let choice = json!({"message": {"content": "Hello."}, "finish_reason": "stop", "native_finish_reason": reason});
        answered(http(200, json!({"choices": [choice]})), "")
    };
    with_native("MALFORMED_FUNCTION_CALL").erred("MALFORMED_FUNCTION_CALL");
    with_native("natural_end").passed();
}

#[test]
fn a_reply_that_the_provider_broke_off_is_asked_for_again() {
    let model = Model::doing([ending("openai", "Hel", "network_error")]);
    let ran = Project::new().with(&model).case(NEVER).run("").passed();
    assert_eq!(ran.trial()["turns"][1]["message"], "All done.");
}

#[test]
fn a_tool_call_left_in_the_text_is_an_error() {
    for text in [
        r#"Let me look. <tool_call>{"name": "count", "arguments": {}}</tool_call>"#,
        "<tool_call>\n<function=count>\n</function>\n</tool_call>",
        "One moment. <tool_call>count\n<arg_key>n</arg_key>",
        "One moment. <tool_call>",
        "```xml\n<tool_call>{\"name\": \"count\"}</tool_call>\n```",
        "[TOOL_CALLS]count[ARGS]{}",
        r#"<|python_tag|>{"name": "count", "parameters": {}}"#,
        "<|channel|>commentary to=functions.count <|message|>{}",
        r#"{"name": "count", "arguments": {}}"#,
    ] {
        answered(say(text), "").erred("a tool call in its text");
    }
}

#[test]
fn a_call_in_the_text_is_harmless_only_if_it_was_also_read() {
    let run = |written: &str| {
        let text = format!(r#"<tool_call>{{"name": "{written}"}}</tool_call>"#);
        let model = Model::doing([Answer::Reply(text, vec![("echo".to_owned(), "{}".to_owned())])]);
        Project::new().with(&model).case(NEVER).run("")
    };
    run("echo").passed();
    run("count").erred("a tool call in its text");
}

#[test]
fn an_answer_may_speak_of_marks() {
    for text in [
        "Qwen wraps its calls in <tool_call> and </tool_call> tags.",
        r#"It looks like `<tool_call>{"name": "count"}</tool_call>`."#,
        "For example:\n```\n<think>hm</think>\n<tool_call>{\"name\": \"other\"}</tool_call>\n```",
        "Reasoning stands between <think> and </think>, or in <think>...</think> blocks.",
        "The log ends with </think>.",
        r#"{"quote": "So.</think>Yes"}"#,
        r#"{"name": "Ada", "arguments": 3}"#,
    ] {
        assert_eq!(spoken(text), text);
    }
}

#[test]
fn reasoning_is_not_speech() {
    for text in [
        "They greet me.\n</think>\n\nHello.",
        "they greet me</think>Hello.",
        "<thinking>A \"greeting.</thinking>\nHello.",
        "<think>One.</think><think>Two.</think>Hello.",
        "Hello. <think>Was that right?</think>",
        "[THINK]A greeting.[/THINK]Hello.",
        "◁think▷A greeting.◁/think▷Hello.",
        "<|channel|>analysis<|message|>A greeting.<|end|><|start|>assistant<|channel|>final<|message|>Hello.<|return|>",
        "analysisA greeting.assistantfinalHello.",
    ] {
        assert_eq!(spoken(text), "Hello.", "{text}");
    }
    for text in ["<think>They greet me, so", "They greet me.</think>"] {
        answered(say(text), "").erred("only reasoning");
    }
}

#[test]
fn the_reasoning_of_the_user_and_the_judge_decides_nothing() {
    let draft = verdicts(&[("pass", "All done.")]);
    let model = Model::new()
        .user([say("I could write ###GIVE-UP### now.</think>Go on."), say("###STOP###")])
        .judge([say(&format!("<thinking>{draft}</thinking>"))]);
    let ran = Project::new().with(&model).case(CHAT).run("").erred("unusable twice");
    assert_eq!(ran.trial()["turns"][2]["message"], "Go on.");
}

#[test]
fn an_empty_answer_in_a_recording_does_not_pass_either() {
    let model = Model::new();
    let project = Project::new().with(&model);
    project.case(NEVER).run("--record tapes").passed();
    project.write(
        "tapes/s/c.json",
        project.read("tapes/s/c.json").replace("All done.", ""),
    );
    project.run("--replay tapes").erred("the reply was empty");
}

#[test]
fn a_prompt_that_was_cut_is_an_error_and_a_cached_one_is_not() {
    let long = "The kettle is on and the tea is in the pot. ".repeat(950);
    let run = |provider: &str, message: &str, usage: Value| {
        let choice = json!({"message": {"content": "Hello."}, "finish_reason": "stop"});
        let model = Model::new().agent([http(200, json!({"choices": [choice], "usage": usage}))]);
        let project = Project::new().with(&model).env("OLLAMA_BASE_URL", &model.url);
        project
            .case(&NEVER.replace("Hi", message))
            .run(&format!("--model {provider}/m"))
    };
    let read = |tokens: u64| json!({"prompt_tokens": tokens});
    let cached = |tokens: u64, cached: u64| json!({"prompt_tokens": tokens, "cached_tokens": cached});
    for provider in ["ollama", "openai"] {
        run(provider, &long, read(2050))
            .erred("read 2050 tokens")
            .erred("OLLAMA_CONTEXT_LENGTH");
        run(provider, &long, cached(3000, 0)).erred("cut the prompt");
        run(provider, &long, read(11_500)).passed();
        run(provider, &long, read(12)).passed();
        run(provider, &long, cached(2050, 9400)).passed();
        run(provider, "Hi", read(2050)).passed();
    }
    // Ollama also drops whole messages, which leaves any number of tokens.
    run("ollama", &long, cached(300, 0)).erred("cut the prompt");
    run("openai", &long, read(3000)).passed();
    run("openai", &long, cached(6000, 5500)).passed();
}
