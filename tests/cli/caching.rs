//! Prompts start the same from turn to turn and from case to case, and are marked for the providers that need it.

use serde_json::{Value, json};

use crate::CHAT;
use crate::models::{APIS, many_cases};
use crate::support::model::*;
use crate::support::*;

const MARKS: [&str; 2] = ["cache_control", "prompt_cache_breakpoint"];

/// The body as a provider's cache sees it: without marks, and with a lone block of text as plain text.
pub fn unmarked(value: &Value) -> Value {
    match value {
        Value::Array(blocks) if blocks.len() == 1 && blocks[0]["type"] == "text" => blocks[0]["text"].clone(),
        Value::Array(items) => items.iter().map(unmarked).collect(),
        Value::Object(fields) => {
            let kept = fields.iter().filter(|(key, _)| !MARKS.contains(&key.as_str()));
            kept.map(|(key, field)| (key.clone(), unmarked(field))).collect()
        }
        other => other.clone(),
    }
}

/// The JSON pointer of each block that has a mark.
fn marked_places(value: &Value) -> Vec<String> {
    let children: Vec<(String, &Value)> = match value {
        Value::Array(items) => (0..).map(|index: usize| index.to_string()).zip(items).collect(),
        Value::Object(fields) => fields.iter().map(|(key, field)| (key.clone(), field)).collect(),
        _ => Vec::new(),
    };
    let mut places = Vec::new();
    for (key, child) in children {
        if MARKS.contains(&key.as_str()) {
            places.push(String::new());
        }
        places.extend(marked_places(child).iter().map(|below| format!("/{key}{below}")));
    }
    places.sort();
    places
}

fn places_of(model: &Model, role: &str) -> Vec<Vec<String>> {
    model.seen(role).iter().map(|seen| marked_places(&seen.body)).collect()
}

/// Byte for byte, all that a provider puts before the first message.
fn opening(body: &Value) -> String {
    let mut body = unmarked(body);
    let fields = body.as_object_mut().unwrap();
    let messages = fields.shift_remove("messages").or_else(|| fields.shift_remove("input"));
    let first = messages.unwrap()[0].clone();
    if first["role"] != "user" {
        body["system"] = first["content"].clone();
    }
    body.to_string()
}

fn project(model: &Model) -> Project {
    let address = format!("{}/v1", model.url);
    Project::new()
        .with(model)
        .env("OPENROUTER_BASE_URL", &address)
        .env("VLLM_BASE_URL", &address)
}

fn two_calls() -> Model {
    Model::doing([call("count", json!({})), call("count", json!({}))])
}

#[test]
fn each_role_starts_the_same_in_every_case_trial_and_run() {
    let cases = "parallelism: 1\ntest_cases:\n\
         - {test_id: a, user_message: 'Find ${UNIQUE}', user_facts: My id is 7, success_criteria: {text: A, kind: words}}\n\
         - {test_id: b, user_message: 'Order ${UNIQUE}', success_criteria: {text: B, kind: words}}";
    for (provider, _) in APIS {
        let model = Model::new();
        let project = project(&model);
        project.suite(cases);
        for _ in 0..2 {
            project
                .run(&format!("--trials 2 --model {provider}/gpt-6-luna"))
                .passed();
        }
        let openings = |role| -> Vec<String> { model.seen(role).iter().map(|seen| opening(&seen.body)).collect() };
        for role in ["agent", "judge"] {
            let openings = openings(role);
            assert_eq!(openings.len(), 8);
            assert!(openings.iter().all(|later| *later == openings[0]), "{provider} {role}");
        }
        // What the user has from its case comes after all the rules.
        let of_user = openings("user");
        let (rules, _) = of_user[0].split_once("Find u").unwrap();
        assert_has_all(rules, &["Never invent", "###STOP###", "Your style", "Your patience"]);
        assert!(of_user.iter().all(|later| later.starts_with(rules)), "{provider}");
    }
}

#[test]
fn each_request_of_a_conversation_repeats_the_one_before_it() {
    for name in ["openai/m", "anthropic/m", "openrouter/anthropic/claude-opus-5.6"] {
        let model = two_calls().user([say("Go on, please."), say("And more."), say("###STOP###")]);
        project(&model).case(CHAT).run(&format!("--model {name}")).passed();
        for (role, requests) in [("agent", 5), ("user", 3)] {
            let bodies: Vec<Value> = model.seen(role).iter().map(|seen| unmarked(&seen.body)).collect();
            assert_eq!(bodies.len(), requests);
            for pair in bodies.windows(2) {
                assert_eq!(opening(&pair[0]), opening(&pair[1]));
                let [earlier, later] = [0, 1].map(|index| pair[index]["messages"].to_string());
                assert!(later.starts_with(earlier.trim_end_matches(']')), "{name} {role}");
            }
        }
    }
}

#[test]
fn a_server_that_shuffles_its_tools_does_not_change_the_prompt() {
    let tool = |name: &str| json!({"name": name, "inputSchema": {"type": "object", "properties": {}}});
    let lists = [["b", "c", "a"], ["a", "b", "c"], ["a", "d", "b"]].map(|names| json!(names.map(tool)));
    let model = Model::new();
    let project = Project::empty().with(&model);
    // Each start of the server takes the next list.
    project.write("lists", lists.map(|list| format!("{list}\n")).concat());
    let script = r#"echo >> starts; exec "$0" "--tools=$(sed -n "$(($(wc -l < starts)))p" lists)""#;
    let command = json!(["sh", "-c", script, example("fixture")]);
    let server = json!({"command": command, "cwd": project.path(""), "tools": {"include": ["a", "b", "c", "d"]}});
    let project = project.server(&server.to_string());
    project.case(CHAT).run("--trials 3 -j1").passed();
    let names_of = |seen: &Seen| -> String {
        let tools = items(&seen.body["tools"]).iter();
        tools.map(|tool| tool["function"]["name"].as_str().unwrap()).collect()
    };
    let offered: Vec<String> = model.seen("agent").iter().map(names_of).collect();
    assert_eq!(offered, ["bca", "bca", "adb"]);
    assert_eq!(project.read("starts").lines().count(), 3);
}

#[test]
fn claude_is_told_to_cache_the_opening_and_what_the_next_request_repeats() {
    let model = two_calls().user([say("Go on, please."), say("###STOP###")]);
    project(&model).case(CHAT).run("--model anthropic/m").passed();
    let of_agent = places_of(&model, "agent");
    assert_eq!(of_agent[0], ["/messages/0/content/0", "/system/0"]);
    assert_eq!(
        of_agent[2],
        ["/messages/2/content/0", "/messages/4/content/0", "/system/0"]
    );
    assert_eq!(
        model.last("agent")["system"][0]["cache_control"],
        json!({"type": "ephemeral"})
    );
    // No other request has this transcript, and most users are asked only once.
    assert_eq!(places_of(&model, "judge"), [["/system/0"]]);
    let of_user = places_of(&model, "user");
    assert_eq!([of_user[0].len(), of_user[1].len()], [0, 3]);
}

#[test]
fn what_only_one_request_holds_is_not_marked() {
    let model = Model::new().agent([call("count", json!({}))]);
    let first_call = project(&model);
    first_call.case("user_message: Count, expect_first_call: count");
    first_call.run("--model anthropic/m").passed();
    assert_eq!(places_of(&model, "agent"), [["/system/0"]]);

    let model = Model::new();
    let judge = "{system_prompt: 'You judge by {{#each criteria}}{{this}}{{/each}}'}";
    project(&model)
        .suite(&format!(
            "models: {{judge: {judge}}}\ntest_cases: [{{test_id: c, {CHAT}}}]"
        ))
        .run("--model anthropic/m")
        .passed();
    assert_lacks(&model.last("judge").to_string(), "cache_control");
}

#[test]
fn claude_behind_a_gateway_is_marked_where_that_gateway_takes_it() {
    let third_request = |name: &str| {
        let model = two_calls();
        project(&model).case(CHAT).run(&format!("--model {name}")).passed();
        marked_places(&model.last("agent"))
    };
    assert_eq!(
        third_request("openrouter/anthropic/claude-opus-5.6"),
        [
            "/messages/0/content/0",
            "/messages/3/content/0",
            "/messages/5/content/0"
        ]
    );
    assert_eq!(
        third_request("openai/claude-opus-5-6"),
        ["/messages/0/content/0", "/messages/1/content/0"]
    );
}

#[test]
fn newer_gpt_models_get_a_key_and_a_breakpoint_after_the_opening() {
    for (provider, place) in [
        ("openai-chat", "/messages/0/content/0"),
        ("openai-responses", "/input/0/content/0"),
    ] {
        let model = Model::new();
        let flags = format!("--model {provider}/gpt-6.1-terra");
        project(&model).suite(&many_cases()).run(&flags).passed();
        let [agent, user, judge] = ["agent", "user", "judge"].map(|role| model.last(role));
        for body in [&agent, &judge] {
            assert_eq!(marked_places(body), [place]);
            assert_eq!(
                body.pointer(place).unwrap()["prompt_cache_breakpoint"],
                json!({"mode": "explicit"})
            );
            assert!(body["instructions"].is_null());
        }
        let key = agent["prompt_cache_key"].as_str().unwrap();
        assert!(
            model
                .seen("agent")
                .iter()
                .all(|seen| seen.body["prompt_cache_key"] == key)
        );
        assert_ne!(judge["prompt_cache_key"].as_str().unwrap(), key);
        // Only the agent's last message is worth the breakpoint that OpenAI would put after it.
        let modes = [&agent, &user, &judge].map(|body| body["prompt_cache_options"]["mode"].as_str());
        assert_eq!(modes, [None, Some("explicit"), Some("explicit")]);
        assert!(marked_places(&user).is_empty());
    }
}

#[test]
fn other_models_get_no_field_that_they_might_refuse() {
    for name in [
        "openai/m",
        "openai/gpt-5.5",
        "vllm/claude-distilled",
        "openrouter/google/gemini-3.8-flash",
    ] {
        let model = Model::new();
        project(&model).case(CHAT).run(&format!("--model {name}")).passed();
        for role in ["agent", "user", "judge"] {
            assert_lacks_all(&model.last(role).to_string(), &["cache_control", "prompt_cache"]);
        }
    }
}

#[test]
fn a_gateway_that_refuses_the_marks_is_asked_without_them() {
    let model = Model::new().agent([from(|body| match marked_places(body).len() {
        0 => say("All done."),
        _ => http(400, json!({"error": {"message": "content must be a string"}})),
    })]);
    let ran = project(&model)
        .case(CHAT)
        .run("--model openai/claude-opus-5-6")
        .passed();
    assert_has(&ran.warnings(), "did not take the marks for prompt caching");
    assert_eq!(model.seen("agent").len(), 2);
    assert!(marked_places(&model.last("judge")).is_empty());
}

#[test]
fn the_cached_share_is_shown_wherever_tokens_are() {
    let model = Model::new();
    let project = project(&model);
    project.case(CHAT);
    let shown = project
        .mcp_t("run s fx --model openai/a --model openai/b")
        .passed()
        .stdout;
    for report in [shown, project.all_text("test_results", ".md")] {
        assert_has_all(
            &report,
            &[
                "200 tokens in (40% cached)",
                "110 (40% cached)",
                "110 tokens (40% cached)",
            ],
        );
    }
    let ran = project.run("").passed();
    assert_eq!(ran.json["summary"]["usage"]["agent"]["cached_share"], 0.4);
    assert_eq!(ran.trial()["usage"]["judge"]["cached_share"], 0.4);
}

fn reply_with(usage: Value, message: Value) -> Answer {
    http(
        200,
        json!({"choices": [{"finish_reason": "stop", "message": message}], "usage": usage}),
    )
}

#[test]
fn a_reply_that_says_nothing_of_the_cache_does_not_hide_the_share_of_the_others() {
    let calling = json!({"tool_calls": [{"id": "1", "function": {"name": "count", "arguments": "{}"}}]});
    let answer = json!({"content": "All done."});
    let silent = json!({"prompt_tokens": 100, "completion_tokens": 0});
    let details = json!({"cached_tokens": 100, "cache_write_tokens": 80});
    let telling = json!({"prompt_tokens": 300, "completion_tokens": 0, "prompt_tokens_details": details});
    let usage_with = |replies: Vec<Answer>| {
        let model = Model::new().agent(replies);
        let name = "openrouter/anthropic/claude-sonnet-5.6";
        let flags = format!("--model {name} --price {name}=1000/0");
        project(&model).case(CHAT).run(&flags).passed().json["summary"]["usage"]["agent"].clone()
    };
    let usage = usage_with(vec![
        reply_with(silent.clone(), calling),
        reply_with(telling, answer.clone()),
    ]);
    assert_eq!(usage["cached_share"], 0.25);
    assert_eq!(usage["cache_write_tokens"], 80);
    // 220 fresh tokens, 80 at 1.25 times the price, and 100 at the vendor's twentieth of it.
    assert!((usage["cost_usd"].as_f64().unwrap() - 0.325).abs() < 1e-9, "{usage}");
    assert!(usage_with(vec![reply_with(silent, answer)])["cached_share"].is_null());
}
