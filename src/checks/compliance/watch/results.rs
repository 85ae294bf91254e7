//! What results must hold beyond their schema.

use std::rc::Rc;

use serde_json::Value;

use super::messages::META_KEY;
use super::{Outcome, Seen, named};
use crate::expect::Schema;
use crate::mcp::Listing;
use crate::servers::probe::{Answer, META, QuestionOptions, Record};
use crate::util::{json, text};

fn result(answer: &Answer) -> &Value {
    answer.result().unwrap_or(&Value::Null)
}

pub fn watch(seen: &Seen) {
    let server_info = seen.run.first.get().and_then(|first| first.server_info.get());
    let extensions = server_info.and_then(|server_info| result(server_info)["capabilities"]["extensions"].as_object());
    let extensions: Vec<&String> = extensions.into_iter().flatten().map(|(id, _)| id).collect();
    seen.note(
        "CAP-5",
        Outcome::each(server_info.filter(|_| !extensions.is_empty()), "greeting with extensions", |_| {
            let illegal = extensions.iter().find(|id| !id.contains('/') || !META_KEY.is_match(id));
            illegal.map(|id| format!("the extension `{}` has no legal prefix", text::excerpt(id, 80)))
        }),
    );
    seen.note(
        "RPC-13",
        Outcome::each(seen.results(), "result", |answer| {
            // An extension may add a type that is named like it, as `task` is.
            let kind = result(answer)["resultType"]
                .as_str()
                .filter(|kind| extensions.iter().all(|id| !id.contains(kind) || kind.is_empty()))?;
            (!matches!(kind, "complete" | "input_required"))
                .then(|| format!("{} has the `resultType` `{}`", named(answer), text::excerpt(kind, 40)))
        }),
    );
    seen.note(
        "LIFE-13",
        Outcome::each(seen.results(), "result", |answer| {
            result(answer)["_meta"]
                .get(format!("{META}serverInfo"))
                .is_none()
                .then(|| format!("the result of `{}` has no `serverInfo` in its `_meta`", answer.method()))
        }),
    );
    let required = &seen.run.options.case.required_capabilities;
    seen.note(
        "REQ-1",
        Outcome::each(server_info, "greeting", |server_info| {
            let missing: Vec<&str> =
                required.iter().filter(|name| !seen.run.declares(name)).map(String::as_str).collect();
            let declared = text::excerpt(&result(server_info)["capabilities"].to_string(), 200);
            (!missing.is_empty())
                .then(|| format!("the server does not declare `{}`; it declares {declared}", missing.join("`, `")))
        }),
    );
    let is_asking = |answer: &&Rc<Answer>| result(answer)["resultType"] == "input_required";
    seen.note(
        "ASK-2",
        Outcome::each(seen.results(), "result", |answer| {
            let may_ask = matches!(answer.method(), "tools/call" | "resources/read" | "prompts/get");
            (is_asking(answer) && !may_ask).then(|| format!("{} got `input_required`", named(answer)))
        }),
    );
    for record in &seen.records {
        let answers = record.answers.borrow();
        seen.note(
            "ASK-3",
            Outcome::each(answers.iter().filter(is_asking), "`input_required` result", |answer| asking(record, answer)),
        );
    }
    structured(seen);
    let embedded = |answer: &Answer| -> Vec<Value> {
        let blocks = result(answer)["messages"].as_array().into_iter().flatten().map(|message| &message["content"]);
        blocks.filter(|block| block["type"] == "resource").map(|block| block["resource"].clone()).collect()
    };
    seen.note(
        "PROMPT-3",
        Outcome::each(
            seen.results().filter(|answer| !embedded(answer).is_empty()),
            "prompt with a resource",
            |answer| {
                embedded(answer)
                    .iter()
                    .any(|resource| !resource["mimeType"].is_string())
                    .then(|| format!("in {}, a resource has no `mimeType`", named(answer)))
            },
        ),
    );
}

pub fn capability_for(method: &str) -> Option<&str> {
    method.split('/').next().filter(|first| matches!(*first, "roots" | "sampling" | "elicitation"))
}

fn asking(record: &Record, answer: &Answer) -> Option<String> {
    let result = result(answer);
    if result["inputRequests"].is_null() && result["requestState"].is_null() {
        return Some(format!("{} got neither `inputRequests` nor `requestState`", named(answer)));
    }
    let methods = result["inputRequests"].as_object()?.values().filter_map(|request| request["method"].as_str());
    let undeclared = methods
        .into_iter()
        .find(|method| capability_for(method).is_none_or(|needed| record.offered[needed].is_null()))?;
    Some(format!("{} asks for `{}`, which the client did not declare", named(answer), text::excerpt(undeclared, 60)))
}

fn structured(seen: &Seen) {
    let successes = || {
        seen.answers.iter().filter(|answer| {
            answer.method() == "tools/call" && answer.options == QuestionOptions::Sample && answer.success().is_some()
        })
    };
    let schema_of = |answer: &Answer| {
        let tool = seen.run.items(Listing::Tools).iter().find(|tool| tool["name"] == answer.params()["name"])?;
        tool.get("outputSchema").filter(|schema| schema.is_object()).map(Schema::compile)
    };
    let is_judged = |answer: &&Rc<Answer>| match schema_of(answer) {
        Some(Err(why)) if result(answer).get("structuredContent").is_some() => {
            seen.note(
                "TOOL-14",
                Outcome::skipped(format!("for {}, the `outputSchema` cannot be used: {why}", named(answer))),
            );
            false
        }
        schema => schema.is_some(),
    };
    seen.note(
        "TOOL-14",
        Outcome::each(successes().filter(is_judged), "result of a tool with an `outputSchema`", |answer| {
            let Some(data) = result(answer).get("structuredContent") else {
                return Some(format!("{} has no `structuredContent`", named(answer)));
            };
            schema_of(answer)?
                .ok()?
                .check_without_quoting(data)
                .err()
                .map(|faults| format!("in {}, {faults}", named(answer)))
        }),
    );
    seen.note(
        "TOOL-15",
        Outcome::each(
            successes().filter(|answer| !result(answer)["structuredContent"].is_null()),
            "structured result",
            |answer| {
                let mut texts = result(answer)["content"]
                    .as_array()
                    .into_iter()
                    .flatten()
                    .filter_map(|block| block["text"].as_str());
                let data = &result(answer)["structuredContent"];
                let is_copy = |text: &str| {
                    data == text || serde_json::from_str(text).is_ok_and(|parsed| json::equal(&parsed, data))
                };
                (!texts.any(is_copy))
                    .then(|| format!("in {}, no text block holds the JSON of `structuredContent`", named(answer)))
            },
        ),
    );
}
