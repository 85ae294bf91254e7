//! Providers' own errors, limits and prices, as their documentation has them.

use std::time::Duration;

use serde_json::{Value, json};

use crate::CHAT;
use crate::models::{APIS, many_cases};
use crate::replies::ending;
use crate::support::model::*;
use crate::support::*;

const IMAGE: &str = "SU1BR0U=";

fn error(status: u16, error: Value) -> Answer {
    Answer::Http(status, &[], json!({"error": error}).to_string())
}

fn after(seconds: f64, answer: Answer) -> Answer {
    Answer::After(Duration::from_secs_f64(seconds), Box::new(answer))
}

fn fetch_image() -> Answer {
    call(
        "reply",
        json!({"content": [{"type": "image", "mimeType": "image/png", "data": IMAGE}]}),
    )
}

fn shows_image(body: &Value) -> bool {
    body.to_string().contains(&format!("base64,{IMAGE}"))
}

fn sample(max_tokens: u64) -> Answer {
    let messages = json!([{"role": "user", "content": {"type": "text", "text": "A word?"}}]);
    call(
        "ask",
        json!({"method": "sampling/createMessage", "params": {"messages": messages, "maxTokens": max_tokens}}),
    )
}

#[test]
fn moderation_errs_only_its_case_and_keeps_its_details() {
    let metadata = json!({"reasons": ["violence"], "flagged_input": "insufficient credits", "provider_name": "Acme"});
    let filter = json!({"content_filter_result": {"jailbreak": {"filtered": true}}});
    for (refusal, detail) in [
        (
            error(403, json!({"message": "Not this input", "metadata": metadata})),
            "violence",
        ),
        (
            error(
                200,
                json!({"code": 403, "message": "Request blocked: injection patterns"}),
            ),
            "injection patterns",
        ),
        (
            error(
                400,
                json!({"code": "content_filter", "message": "Filtered", "innererror": filter}),
            ),
            "jailbreak",
        ),
    ] {
        let model = Model::doing([refusal]);
        let ran = Project::new()
            .with(&model)
            .suite(&many_cases())
            .run("-j1")
            .erred(detail);
        assert_eq!(ran.of_cases("status"), ["error", "passed", "passed", "passed"]);
        assert_lacks(&ran.stdout, "check the key");
    }
    let model = Model::new().agent([error(403, json!({"message": "This key may not use the model"}))]);
    Project::new().with(&model).case(CHAT).run("").erred("check the key");
}

#[test]
fn a_refused_reply_keeps_its_details() {
    let details = json!({"category": "cyber", "explanation": "It asks for an exploit."});
    let filtered = json!({"finish_reason": "content_filter", "content_filter_results": {"hate": {"filtered": true}}});
    let part = json!({"type": "message", "content": [{"type": "refusal", "refusal": "Not that."}]});
    for (provider, body, detail) in [
        (
            "anthropic",
            json!({"stop_reason": "refusal", "stop_details": details}),
            "cyber; It asks for an exploit.",
        ),
        ("openai-chat", json!({"choices": [filtered]}), "filtered as hate"),
        (
            "openai-responses",
            json!({"status": "completed", "output": [part]}),
            "Not that.",
        ),
    ] {
        let model = Model::new().agent([http(200, body)]);
        Project::new()
            .with(&model)
            .case(CHAT)
            .run(&format!("--model {provider}/m"))
            .erred(detail);
    }
}

#[test]
fn a_temporary_402_is_retried() {
    let in_flight = json!({"message": "Wait", "metadata": {"limit_source": "openrouter_in_flight_budget"}});
    let model = Model::doing([error(402, in_flight), http(402, json!({"error": {"message": "Soon"}}))]);
    Project::new().with(&model).case(CHAT).run("").passed();
}

#[test]
fn a_spent_quota_stops_the_run_whatever_its_status() {
    let in_choice = json!({"choices": [{"finish_reason": "error", "error": {"code": 402, "message": "Pay"}}]});
    for answer in [
        error(402, json!({"message": "Pay"})),
        error(
            403,
            json!({"message": "No", "metadata": {"limit_source": "openrouter_guardrail_budget"}}),
        ),
        error(
            400,
            json!({"message": "You have reached your specified workspace API usage limits."}),
        ),
        error(429, json!({"message": "Rate limit exceeded: free-models-per-day"})),
        error(500, json!({"type": "insufficient_quota"})),
        error(200, json!({"code": "insufficient_quota"})),
        Answer::Http(200, &[], in_choice.to_string()),
        Answer::Http(429, &[("retry-after", "86400")], String::new()),
    ] {
        let model = Model::new().agent([answer]);
        Project::new()
            .with(&model)
            .suite(&many_cases())
            .run("-j1")
            .erred("out of quota");
        assert_eq!(model.seen("agent").len(), 1);
    }
}

#[test]
fn a_refused_image_falls_back_to_text_with_a_warning() {
    for (status, message, requests) in [
        (404, "No endpoints found that support image input", 3),
        (500, "image input is not supported - hint: provide the mmproj", 3),
        (500, "Something broke", 4),
    ] {
        let refuse = from(move |body| match shows_image(body) {
            true => http(status, json!({"error": {"message": message}})),
            false => say("All done."),
        });
        let model = Model::new().agent([fetch_image(), refuse]);
        let ran = Project::new().with(&model).case(CHAT).run("--model-retries 1").passed();
        assert_has(&ran.warnings(), &format!("HTTP {status}: {message}"));
        assert_eq!(model.seen("agent").len(), requests);
    }
}

#[test]
fn an_outage_does_not_cost_the_image() {
    let model = Model::doing([
        fetch_image(),
        http(500, json!({"error": {"message": "Something broke"}})),
    ]);
    let ran = Project::new().with(&model).case(CHAT).run("").passed();
    assert!(shows_image(&model.last("agent")));
    assert_lacks(&ran.warnings(), "images");
}

#[test]
fn one_400_turns_off_nothing_for_other_cases() {
    let refusal = || error(400, json!({"message": "Not this one"}));
    let model = Model::doing([fetch_image(), refusal(), say("All done."), fetch_image()])
        .judge([refusal(), say(&verdicts(&[("pass", "All done.")]))]);
    let suite = format!("test_cases: [{{test_id: a, {CHAT}}}, {{test_id: b, {CHAT}}}]");
    let ran = Project::new().with(&model).suite(&suite).run("-j1").passed();
    assert_has(&ran.warnings(), "did not take images");
    assert_has(&ran.warnings(), "did not take structured output");
    let second_trial = ran.results()[1]["trials"][0].as_object().unwrap();
    assert_eq!(second_trial.get("warnings"), None);
    assert!(shows_image(&model.last("agent")));
    assert_eq!(model.last("judge")["response_format"]["type"], "json_schema");
}

#[test]
fn extra_headers_reach_only_their_provider_and_stay_secret() {
    const SECRET: &str = "gw-7c1f09e2b4a85d36";
    let echo = http(503, json!({"error": {"message": format!("Who is {SECRET}?")}}));
    let model = Model::doing([echo, call("whoami", json!({}))]);
    let project = Project::empty()
        .fixture(&[], "")
        .with(&model)
        .env("OPENAI_API_KEY", "openai-key-1")
        .env(
            "OPENAI_CUSTOM_HEADERS",
            &format!("X-Gateway: {SECRET}\nX-Title: Tea\\nAuthorization: Basic dGVhOnBvdA=="),
        );
    let ran = project.case(CHAT).run("--judge-model anthropic/j").passed();
    let headers = model.seen("agent").remove(0).headers;
    assert_eq!(headers["x-gateway"], SECRET);
    assert_eq!(headers["x-title"], "Tea");
    assert_eq!(
        headers.get_all("authorization").iter().collect::<Vec<_>>(),
        ["Basic dGVhOnBvdA=="]
    );
    assert!(!model.seen("judge")[0].headers.contains_key("x-gateway"));
    assert_has(&ran.stderr, "Who is [redacted]?");
    assert_lacks(&ran.stdout, "CUSTOM_HEADERS");

    let ran = project
        .env("OPENAI_CUSTOM_HEADERS", SECRET)
        .run("")
        .refused("line 1 of OPENAI_CUSTOM_HEADERS");
    assert_lacks(&ran.stderr, SECRET);
}

#[test]
fn sampling_keeps_to_the_server_s_max_tokens() {
    for (provider, key, reason) in [
        ("openai-chat", "max_tokens", "length"),
        ("openai-responses", "max_output_tokens", "incomplete"),
        ("anthropic", "max_tokens", "max_tokens"),
    ] {
        let model = Model::doing([sample(20), ending(provider, "Oran", reason)]);
        let project = Project::new().with(&model);
        project
            .case(CHAT)
            .run(&format!("--model {provider}/m --record tapes"))
            .passed();
        assert_eq!(model.seen("agent")[1].body[key], 20);
        let ran = project.run(&format!("--model {provider}/m --replay tapes")).passed();
        let answer = &ran.trial()["turns"][1]["tool_calls"][0]["asides"][0]["answer"];
        assert_eq!(answer["stopReason"], "maxTokens");
        assert_eq!(answer["content"]["text"], "Oran");
    }
    let model = Model::doing([sample(20), ending("openai", "<think>A word", "length")]);
    Project::new()
        .with(&model)
        .case(CHAT)
        .run("")
        .erred("all 20 tokens of the server's `maxTokens`");
}

#[test]
fn cached_tokens_are_priced_as_cached_also_in_the_budget() {
    let cost = |ran: Ran| {
        ran.passed().json["summary"]["usage"]["agent"]["cost_usd"]
            .as_f64()
            .unwrap()
    };
    // A request has 60 fresh tokens, 40 cached ones at a tenth of the price, and 10 of output.
    for (provider, _) in APIS {
        let model = Model::new();
        let name = format!("{provider}/gpt-6-luna");
        let flags = format!("--model {name} --price {name}=1000/2000 --max-cost 0.2");
        let cost = cost(Project::new().with(&model).case(CHAT).run(&flags));
        assert!((cost - 0.084).abs() < 1e-9, "{provider}: {cost}");
    }
    let usage = json!({"input_tokens": 10, "cache_creation_input_tokens": 80, "output_tokens": 0});
    let reply = json!({"content": [{"type": "text", "text": "All done."}], "stop_reason": "end_turn", "usage": usage});
    let model = Model::new().agent([http(200, reply)]);
    let cost = cost(
        Project::new()
            .with(&model)
            .case(CHAT)
            .run("--model anthropic/m --price anthropic/m=1000/0/100"),
    );
    assert!((cost - 0.11).abs() < 1e-9, "{cost}");
}

#[test]
fn a_refused_temperature_stops_the_run_and_a_tool_s_argument_of_that_name_does_not() {
    let run = |message: &str| {
        let model = Model::new().agent([error(400, json!({"message": message}))]);
        let suite = format!("models: {{agent: {{temperature: 0.2}}}}\n{}", many_cases());
        let ran = Project::new().with(&model).suite(&suite).run("-j1");
        (ran, model.seen("agent").len())
    };
    for message in [
        "Unsupported parameter: 'temperature' is not supported with this model.",
        "`temperature` is deprecated for this model.",
    ] {
        let (ran, requests) = run(message);
        assert_eq!(requests, 1);
        assert_eq!(ran.erred("remove `temperature`").json["state"], "stopped");
    }
    let (ran, requests) = run("Invalid schema for function 'heat': 'temperature' has no type");
    assert_eq!(requests, 4);
    assert_lacks(&ran.erred("Invalid schema").stdout, "remove `temperature`");
}

#[test]
fn gemini_gets_only_the_keywords_that_it_accepts() {
    let properties = json!({
        "url": {"type": "string", "format": "uri", "x-order": 1},
        "size": {"type": ["integer", "null"], "exclusiveMinimum": 0, "maximum": 9},
        "note": {"anyOf": [{"type": "string"}, {"type": "null"}], "description": "A note"},
        "id": {"oneOf": [{"const": "new"}, {"type": "integer", "enum": [1, 2]}]},
        "pair": {"type": "array", "prefixItems": [{"type": "number"}], "uniqueItems": true},
        "const": {"allOf": [{"$ref": "#/$defs/named"}, {"properties": {"on": {"type": "boolean"}}}]},
        "map": {"type": "object", "propertyNames": {"pattern": "a"}, "additionalProperties": true},
    });
    let named = json!({"type": "object", "properties": {"name": {"type": "string"}}, "required": ["name"]});
    let tree = json!({"type": "object", "properties": {"left": {"$ref": "#"}, "right": {"allOf": [{"$ref": "#"}]}}});
    let schema =
        json!({"type": "object", "properties": properties, "required": ["url", "gone"], "$defs": {"named": named}});
    let tools = format!(
        "--tools={}",
        json!([{"name": "t", "inputSchema": schema}, {"name": "u", "inputSchema": tree}])
    );
    let model = Model::new();
    let project = Project::empty()
        .fixture(&[&tools], "tools: {include: [t, u]}")
        .env("GEMINI_BASE_URL", &model.url);
    let ran = project.case(CHAT).run("--model gemini/m").passed();
    let expected = json!({
        "url": {"type": "string", "description": "(format: \"uri\")"},
        "size": {"type": "integer", "maximum": 9, "description": "(exclusiveMinimum: 0)", "nullable": true},
        "note": {"type": "string", "description": "A note", "nullable": true},
        "id": {"anyOf": [{"type": "string", "enum": ["new"]}, {"type": "integer", "description": "(enum: [1,2])"}]},
        "pair": {"type": "array", "items": {"type": "number"}, "description": "(uniqueItems: true)"},
        "const": {
            "type": "object",
            "properties": {"name": {"type": "string"}, "on": {"type": "boolean"}},
            "required": ["name"],
        },
        "map": {"type": "object"},
    });
    let offered = &model.last("agent")["tools"];
    assert_eq!(
        offered[0]["function"]["parameters"],
        json!({"type": "object", "properties": expected, "required": ["url"]})
    );
    assert_lacks(&offered[1].to_string(), "$ref");
    assert_has(&ran.warnings(), "Gemini refuses `propertyNames`");
}

#[test]
fn a_hung_request_is_retried_within_the_case() {
    let model = Model::doing([after(600.0, say("Late."))]);
    let ran = Project::new()
        .with(&model)
        .case(&format!("{CHAT}, timeout_seconds: 6"))
        .run("")
        .passed();
    assert_has(&ran.stderr, "no reply within");
}

#[test]
fn a_slow_model_gets_all_of_the_case_s_time_and_no_more() {
    // The answer comes after half of the case's time.
    let model = Model::new().agent([after(4.2, say("All done."))]);
    Project::new()
        .with(&model)
        .case(&format!("{CHAT}, timeout_seconds: 8"))
        .run("")
        .passed();
    let model = Model::new().agent([after(600.0, say("Late."))]);
    Project::new()
        .with(&model)
        .case(&format!("{CHAT}, timeout_seconds: 1"))
        .run("")
        .erred("`timeout_seconds`");
}

#[test]
fn waiting_for_a_rate_limit_does_not_use_the_case_s_time() {
    let model = Model::doing([Answer::Http(429, &[("retry-after", "4")], String::new())]);
    let suite = format!("timeout_seconds: 3\n{}", many_cases());
    Project::new().with(&model).suite(&suite).run("-j2").passed();
}

#[test]
fn a_slow_model_in_sampling_does_not_use_the_tool_s_time() {
    in_parallel([&[][..], &["--discover=modern"]], |flags| {
        let model = Model::doing([sample(20), after(2.5, say("Orange"))]);
        Project::empty()
            .fixture(flags, "tool_timeout: 2")
            .with(&model)
            .case(CHAT)
            .run("")
            .passed();
    });
}

#[test]
fn a_server_that_gives_up_on_a_slow_model_is_not_blamed() {
    let messages = json!([{"role": "user", "content": {"type": "text", "text": "A word?"}}]);
    let question = json!({"method": "sampling/createMessage", "params": {"messages": messages}, "gives_up": true});
    let model = Model::doing([call("ask", question), say("Orange")]);
    Project::new()
        .with(&model)
        .case(CHAT)
        .run("")
        .erred("the server stopped waiting for the model");
}

#[test]
fn a_step_s_timeout_is_the_server_s_only_if_the_server_used_it() {
    let run = |answers: Vec<Answer>| {
        let model = Model::doing(answers);
        Project::new()
            .with(&model)
            .case("steps: [{say: Hi, timeout: 2s, expect: [{path: $.text, contains: done}]}]")
            .run("--model-timeout 60s")
    };
    let slow_tool = vec![call("sleep", json!({}))];
    let slow_model = vec![after(600.0, say("Late."))];
    let both_slow = vec![after(1.5, call("sleep", json!({"ms": 700})))];
    let slow_sampling = vec![sample(20), after(600.0, say("Late."))];
    let rate_limit = vec![Answer::Http(429, &[("retry-after", "2.5")], String::new())];
    run(slow_tool).failed("while calling `sleep`");
    in_parallel([slow_model, both_slow, slow_sampling], |answers| {
        run(answers).erred("of which the model took");
    });
    run(rate_limit).passed();
}
