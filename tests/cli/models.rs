//! Providers: their APIs, their failures, and budgets.

use std::io::{BufRead, BufReader};
use std::time::Duration;

use serde_json::{Value, json};

use crate::CHAT;
use crate::caching::unmarked;
use crate::support::model::*;
use crate::support::*;

pub const APIS: [(&str, &str); 3] = [
    ("openai-chat", "/v1/chat/completions"),
    ("openai-responses", "/v1/responses"),
    ("anthropic", "/v1/messages"),
];

pub fn many_cases() -> String {
    format!("test_cases: [{{test_id: c, each: [{{n: 1}}, {{n: 2}}, {{n: 3}}, {{n: 4}}], {CHAT}}}]")
}

fn history(body: &Value) -> &[Value] {
    body["messages"].as_array().or(body["input"].as_array()).unwrap()
}

#[test]
fn each_api_replays_reasoning_keeps_its_prefix_and_counts_tokens() {
    for (provider, path) in APIS {
        let model = Model::doing([call("count", json!({})), call("fail", json!({}))]);
        let project = Project::new()
            .with(&model)
            .env("OPENAI_API_KEY", "openai-key-1")
            .env("ANTHROPIC_API_KEY", "anthropic-key-1");
        let usage =
            project.case(CHAT).run(&format!("--model {provider}/m")).passed().json["summary"]["usage"]["agent"].clone();
        assert_eq!(
            ["input_tokens", "cached_tokens", "output_tokens", "cost_usd"].map(|key| usage[key].clone()),
            [json!(300), json!(120), json!(30), json!(null)]
        );
        let seen = model.seen("agent");
        let second = &seen[1].body;
        let third = &seen[2].body;
        assert_eq!(seen[0].path, path);
        assert!(history(&unmarked(third)).starts_with(history(&unmarked(second))));
        assert_eq!(second["tools"].as_array().unwrap(), third["tools"].as_array().unwrap());
        assert_has_all(&third.to_string(), &["signed-1", "signed-2", "Out of stock"]);
        assert_lacks_all(&third.to_string(), &["temperature", "tool_choice", "effort"]);
        assert_eq!(third["stream"], false);
        assert_has(&model.last("judge").to_string(), "json_schema");
        let (header, key) = if provider == "anthropic" {
            ("x-api-key", "anthropic-key-1")
        } else {
            ("authorization", "Bearer openai-key-1")
        };
        assert_eq!(seen[0].headers[header].to_str().unwrap(), key);
        assert_eq!(seen[0].headers.contains_key("authorization"), provider != "anthropic");
    }
}

#[test]
fn a_role_s_options_are_sent_in_each_api_s_words() {
    let places = [
        ["/max_tokens", "/reasoning_effort"],
        ["/max_output_tokens", "/reasoning/effort"],
        ["/max_tokens", "/output_config/effort"],
    ];
    for ((provider, _), [limit, effort]) in APIS.into_iter().zip(places) {
        let model = Model::new();
        let role = format!("{{model: {provider}/m, temperature: 0.5, reasoning_effort: low, max_output_tokens: 99}}");
        Project::new()
            .with(&model)
            .suite(&format!(
                "models: {{agent: {role}}}\ntest_cases: [{{test_id: c, {CHAT}}}]"
            ))
            .run("")
            .passed();
        assert_eq!(
            ["/temperature", limit, effort].map(|place| model.last("agent").pointer(place).cloned().unwrap()),
            [json!(0.5), json!(99), json!("low")]
        );
        assert!(model.last("user").get("temperature").is_none());
    }
}

#[test]
fn flags_beat_the_suite_which_beats_the_environment() {
    let model = Model::new();
    let project = Project::new().with(&model);
    let chosen = |models: &str, flags: &str| {
        project
            .suite(&format!("models: {{{models}}}\ntest_cases: [{{test_id: c, {CHAT}}}]"))
            .run(flags)
            .passed();
        ["agent", "user", "judge"].map(|role| model.last(role)["model"].clone())
    };
    assert_eq!(chosen("", ""), ["scripted"; 3]);
    assert_eq!(chosen("agent: openai/a, judge: anthropic/j", ""), ["a", "a", "j"]);
    assert_eq!(
        chosen(
            "agent: openai/a, judge: anthropic/j",
            "--model openai/x --user-model openai/y"
        ),
        ["x", "y", "j"]
    );
    assert_eq!(
        chosen("judge: anthropic/j", "--judge-model openai/z"),
        ["scripted", "scripted", "z"]
    );
}

#[test]
fn one_key_of_any_provider_is_enough_and_goes_only_to_its_owner() {
    for (key, base, name) in [
        ("OPENAI_API_KEY", "OPENAI_BASE_URL", "gpt-6.1-terra"),
        ("ANTHROPIC_API_KEY", "ANTHROPIC_BASE_URL", "claude-sonnet-5-6"),
        ("GEMINI_API_KEY", "GEMINI_BASE_URL", "gemini-3.8-flash"),
        ("OPENROUTER_API_KEY", "OPENROUTER_BASE_URL", "openai/gpt-6.1-terra"),
    ] {
        let model = Model::new();
        assert_has(
            &Project::new()
                .env(key, "the-one-key\n")
                .env(base, &model.url)
                .case(CHAT)
                .run("")
                .passed()
                .stderr,
            &format!("chosen by {key}"),
        );
        assert_eq!(model.last("judge")["model"], name);
    }
    for (provider, base, path) in [
        ("ollama", "OLLAMA_BASE_URL", "/v1/chat/completions"),
        ("llamacpp", "LLAMACPP_BASE_URL", "/v1/chat/completions"),
        ("vllm", "VLLM_BASE_URL", "/v1/chat/completions"),
        ("azure", "AZURE_OPENAI_ENDPOINT", "/openai/v1/responses"),
    ] {
        let model = Model::new();
        Project::new()
            .env("OPENAI_API_KEY", "openai-key-1")
            .env("AZURE_OPENAI_API_KEY", "azure-key-1")
            .env(base, &model.url)
            .case(CHAT)
            .run(&format!("--model {provider}/m:8b"))
            .passed();
        let seen = model.seen("agent").remove(0);
        assert_eq!(&*seen.path, path);
        assert_eq!(
            seen.headers.get("authorization").map(|key| key.to_str().unwrap()),
            (provider == "azure").then_some("Bearer azure-key-1")
        );
    }
}

#[test]
fn without_a_model_a_conversation_says_how_to_set_one() {
    let project = Project::new();
    project
        .case(CHAT)
        .run("")
        .refused("OPENAI_API_KEY")
        .refused("--replay DIR");
    project.run("--model gpt-6-luna").refused("such as openai/gpt-6-luna");
    project.run("--model antropic/x").refused("did you mean `anthropic`?");
    project.run("--model anthropic/x").refused("set ANTHROPIC_API_KEY");
    assert!(project.frames().is_empty());
}

#[test]
fn passing_failures_are_retried_visibly_and_only_so_often() {
    let waits: [&[_]; 3] = [
        &[("retry-after", "0.2")],
        &[("retry-after-ms", "30")],
        &[("retry-after", "Thu, 01 Jan 2015 00:00:00 GMT")],
    ];
    let model = Model::doing(
        [429, 529, 500]
            .into_iter()
            .zip(waits)
            .map(|(status, wait)| Answer::Http(status, wait, "<html>busy</html>".to_owned())),
    );
    let ran = Project::new().with(&model).case(CHAT).run("").passed();
    assert_has_all(
        &ran.stderr,
        &[
            "retry 1 of 4 in 200 ms",
            "retry 2 of 4 in 30 ms",
            "retry 3 of 4 in 0 ms",
        ],
    );
    for (provider, _) in APIS {
        let model = Model::new().agent([http(500, json!({"error": {"message": "down", "code": 500}}))]);
        Project::new()
            .with(&model)
            .case(CHAT)
            .run(&format!("--model {provider}/m --model-retries 2"))
            .erred("down (after 3 attempts)");
        assert_eq!(model.seen("agent").len(), 3);
    }
}

#[test]
fn a_long_retry_after_is_capped_and_a_slow_model_times_out() {
    let model = Model::new().agent([Answer::Http(429, &[("retry-after", "600")], String::new())]);
    let project = Project::new().with(&model);
    let mut child = project.case(CHAT).start("run s fx --json");
    let mut notices = BufReader::new(child.stderr.as_mut().unwrap())
        .lines()
        .map(Result::unwrap);
    assert_has(
        &notices.find(|line| line.contains("retry 1")).unwrap(),
        "retry 1 of 4 in 60",
    );
    signal(&child, "-INT");
    child.wait_with_output().unwrap();
    let model = Model::new().agent([Answer::After(Duration::from_secs(600), Box::new(say("late")))]);
    Project::new()
        .with(&model)
        .case(CHAT)
        .run("--model-timeout 200ms --model-retries 0")
        .erred("--model-timeout");
}

#[test]
fn a_bad_key_or_spent_quota_stops_the_run_with_one_message() {
    for (status, error, advice) in [
        (
            401,
            json!({"message": "Incorrect key openai-key-1"}),
            "check the key in OPENAI_API_KEY",
        ),
        (
            429,
            json!({"message": "Pay up", "type": "insufficient_quota"}),
            "out of quota",
        ),
        (
            400,
            json!({"message": "Your credit balance is too low"}),
            "out of quota",
        ),
        (404, json!({"message": "No such model"}), "check the model's name"),
    ] {
        let model = Model::new().agent([http(status, json!({"error": error}))]);
        let ran = Project::new()
            .with(&model)
            .env("OPENAI_API_KEY", "openai-key-1")
            .suite(&many_cases())
            .mcp_t("run s fx -j1")
            .exits(2);
        assert_eq!(ran.stdout.matches(advice).count(), 1, "{}", ran.stdout);
        assert_eq!(model.seen("agent").len(), 1, "{}", ran.stdout);
        assert_has(&ran.stdout, "4 errors (stopped)");
        assert_lacks(&ran.stdout, "openai-key-1");
    }
}

#[test]
fn a_reply_that_is_refused_cut_off_or_too_long_is_an_error_without_a_retry() {
    for (provider, status, body, cause) in [
        (
            "openai",
            400,
            json!({"error": {"message": "temperature is not supported"}}),
            "temperature is not supported",
        ),
        (
            "openai",
            400,
            json!({"error": {"message": "This model's maximum context length is 8"}}),
            "the largest tool result is that of `count`",
        ),
        (
            "openai",
            200,
            json!({"choices": [{"finish_reason": "length", "message": {"content": "All"}}]}),
            "cut off",
        ),
        (
            "openai",
            200,
            json!({"choices": [{"message": {"refusal": "No."}}]}),
            "refused",
        ),
        ("openai", 200, json!("<html>"), "did not answer with a JSON object"),
        (
            "openai-responses",
            200,
            json!({"status": "incomplete", "output": []}),
            "cut off",
        ),
        (
            "anthropic",
            200,
            json!({"stop_reason": "refusal", "content": []}),
            "refused",
        ),
    ] {
        let model = Model::doing([call("count", json!({})), http(status, body)]);
        Project::new()
            .with(&model)
            .case(CHAT)
            .run(&format!("--model {provider}/m"))
            .erred(cause);
    }
}

#[test]
fn calls_without_ids_get_distinct_ones() {
    let call = json!({"id": "", "function": {"name": "count", "arguments": {}}});
    let model = Model::doing([http(
        200,
        json!({"choices": [{"message": {"tool_calls": [call, call]}}]}),
    )]);
    Project::new().with(&model).case(CHAT).run("").passed();
    let messages = model.last("agent")["messages"].clone();
    let id = |message: &Value| message["tool_call_id"].as_str().unwrap().to_owned();
    assert_ne!(id(&messages[3]), id(&messages[4]));
    assert_eq!(messages[2]["tool_calls"][0]["id"], id(&messages[3]));
    assert_eq!(messages[2]["tool_calls"][1]["id"], id(&messages[4]));
}

#[test]
fn names_and_schemas_are_adapted_and_reported() {
    let schema = json!({
        "anyOf": [
            {"properties": {"a b": {"type": "string", "nullable": true}}},
            {"properties": {"l": {"type": "array"}, "k": {"$ref": "#/$defs/k"}}},
        ],
        "$defs": {"k": {"const": "x"}},
    });
    let tools = format!("--tools={}", json!([{"name": "files.read", "inputSchema": schema}]));
    for (provider, argument, gone, warning) in [
        ("openai", "a b", "anyOf", "array without `items`"),
        ("anthropic", "a_b", "nullable", "argument name `a b`"),
        ("gemini", "a b", "$ref", "`const`"),
    ] {
        let model = Model::doing([call("files_read", json!({argument: "1"}))]);
        let project = Project::empty()
            .fixture(&[&tools], "tools: {include: [files.read]}")
            .with(&model)
            .env("GEMINI_BASE_URL", &model.url);
        let ran = project
            .case(&format!(
                "{CHAT}, expect_tools: {{called: [{{name: files.read, with: {{a b: '1'}}}}]}}"
            ))
            .run(&format!("--model {provider}/m"))
            .passed();
        assert_lacks(&model.last("agent")["tools"].to_string(), gone);
        assert_has_all(
            &ran.warnings(),
            &["offered as `files_read`", "`anyOf` at the top", warning],
        );
    }
    assert!(Project::new().with(&Model::new()).case(CHAT).run("").passed().trial()["warnings"].is_null());
}

#[test]
fn every_kind_of_content_reaches_the_model_as_far_as_its_api_allows() {
    let blocks = json!([
        {"type": "image", "mimeType": "image/png", "data": "SU1BR0U="},
        {"type": "audio", "mimeType": "audio/wav", "data": "U09VTkQ="},
        {"type": "resource_link", "uri": "note://far", "name": "far"},
        {"type": "resource", "resource": {"uri": "note://near", "text": "Inside"}},
        {"type": "hologram"},
    ]);
    let shown = |body: Value| {
        history(&body)
            .iter()
            .filter(|message| !message.to_string().contains("\"reply\""))
            .map(Value::to_string)
            .collect::<String>()
    };
    let script = || {
        [
            call("reply", json!({"content": blocks, "structuredContent": {"total": 77}})),
            call("reply", json!({"content": []})),
        ]
    };
    for (provider, _) in APIS {
        let model = Model::doing(script());
        Project::new()
            .with(&model)
            .case(CHAT)
            .run(&format!("--model {provider}/m"))
            .passed();
        let shown = shown(model.last("agent"));
        assert_has_all(
            &shown,
            &[
                "[audio audio/wav, 5 bytes]",
                "note://far",
                "Inside",
                "hologram",
                "77",
                "(empty result)",
            ],
        );
        assert_eq!(shown.matches("SU1BR0U=").count(), 1);
        assert_eq!(shown.contains("U09VTkQ="), provider == "openai-chat");
    }
    let model = Model::doing([
        script()[0].clone(),
        http(400, json!({"error": {"message": "no vision"}})),
    ]);
    Project::new().with(&model).case(CHAT).run("").passed();
    assert_lacks(&shown(model.last("agent")), "SU1BR0U=");
}

#[test]
fn claude_s_thinking_is_dropped_once_the_tools_change() {
    let model = Model::doing([call("unlock", json!({})), call("hidden", json!({}))]);
    Project::new()
        .with(&model)
        .case(CHAT)
        .run("--model anthropic/m")
        .passed();
    assert_eq!(
        ["signed-1", "signed-2"].map(|signature| model.last("agent").to_string().contains(signature)),
        [false, true]
    );
}

#[test]
fn budgets_stop_the_run_and_cost_is_never_guessed() {
    let model = Model::new();
    let project = Project::new().with(&model);
    let ran = project
        .suite(&many_cases())
        .run("-j1 --max-tokens 400")
        .erred("--max-tokens is 400");
    assert_eq!(ran.of_cases("status"), ["passed", "error", "error", "error"]);
    project
        .run("--max-cost 1")
        .refused("needs the price of openai/scripted");
    let ran = project
        .run("-j1 --max-cost 0.7 --price openai/scripted=1000/2000")
        .erred("--max-cost is 0.7");
    assert_eq!(ran.of_cases("status"), ["passed", "passed", "error", "error"]);
    let ran = project
        .suite(&format!(
            "models: {{agent: {{price: 1000/2000/500}}}}\n{}",
            many_cases()
        ))
        .mcp_t("run s fx --max-cost 9")
        .passed();
    assert_has(&ran.stdout, "for $1.2000");
}
