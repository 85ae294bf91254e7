//! Holds every message to the official schema. A misfit counts against the rule that names it, or else RPC-10.

use std::rc::Rc;

use serde_json::Value;

use super::{Outcome, Seen, named};
use crate::checks::compliance::rule_results::OutcomeKind;
use crate::mcp::{Misfit, Types};
use crate::servers::probe::{Answer, Item, QuestionOptions};
use crate::util::text;

type Present = fn(&Value) -> bool;

fn any(list: &Value, is_wanted: impl Fn(&Value) -> bool) -> bool {
    list.as_array().is_some_and(|items| items.iter().any(is_wanted))
}

/// Each rule, the method whose results it is about, and whether a result has what it looks at.
const SUBJECTS: [(&str, &str, &str, Present); 15] = [
    ("LIFE-1", "initialize", "greeting", |_| true),
    ("LIFE-8", "server/discover", "greeting", |_| true),
    ("TOOL-1", "tools/list", "page", |_| true),
    ("TOOL-2", "tools/list", "page with tools", |result| any(&result["tools"], |_| true)),
    ("TOOL-3", "tools/list", "page with an `outputSchema`", |result| {
        any(&result["tools"], |tool| tool.get("outputSchema").is_some())
    }),
    ("TOOL-12", "tools/call", "result", |_| true),
    ("TOOL-13", "tools/call", "result with media", |result| {
        any(&result["content"], |block| block["type"] == "image" || block["type"] == "audio")
    }),
    ("RES-1", "resources/list", "page", |_| true),
    ("RES-2", "resources/list", "page with resources", |result| any(&result["resources"], |_| true)),
    ("RES-4", "resources/templates/list", "page with templates", |result| any(&result["resourceTemplates"], |_| true)),
    ("RES-6", "resources/read", "result", |_| true),
    ("RES-7", "resources/read", "result with a `blob`", |result| {
        any(&result["contents"], |part| part.get("blob").is_some())
    }),
    ("PROMPT-1", "prompts/list", "page", |_| true),
    ("PROMPT-2", "prompts/get", "result", |_| true),
    ("CACHE-1", "server/discover", "greeting", |_| true),
];

fn owner(method: &str, result: &Value, misfit: &Misfit, is_modern: bool) -> &'static str {
    let path: Vec<&str> = misfit.place.split('/').skip(1).collect();
    let is_media = |index: &str| {
        matches!(result.pointer(&format!("/content/{index}/type")).and_then(Value::as_str), Some("image" | "audio"))
    };
    match (method, &path[..]) {
        (_, ["resultType"]) => "RPC-13",
        (_, ["ttlMs" | "cacheScope"]) => "CACHE-1",
        (
            "initialize",
            [] | ["protocolVersion" | "capabilities" | "serverInfo"] | ["serverInfo", "name" | "version"],
        ) => "LIFE-1",
        ("server/discover", [] | ["supportedVersions", ..] | ["capabilities"]) => "LIFE-8",
        ("tools/list", [] | ["tools"] | ["tools", _] | ["tools", _, "name"]) => "TOOL-1",
        ("tools/list", ["tools", _, "inputSchema"] | ["tools", _, "inputSchema", "type"]) => "TOOL-2",
        ("tools/list", ["tools", _, "outputSchema"] | ["tools", _, "outputSchema", "type"]) if !is_modern => "TOOL-3",
        ("tools/call", ["content", index, "data" | "mimeType"]) if is_media(index) => "TOOL-13",
        ("tools/call", [] | ["content"] | ["content", _] | ["content", _, "text" | "resource" | "uri" | "name"])
            if !misfit.is_format =>
        {
            "TOOL-12"
        }
        ("resources/list" | "resources/read", [_, _, "uri"]) if misfit.is_format => "RES-2",
        ("resources/list", [] | ["resources"] | ["resources", _] | ["resources", _, "uri" | "name"]) => "RES-1",
        ("resources/templates/list", [_, _, "uriTemplate"]) => "RES-4",
        ("resources/read", [_, _, "blob"]) if misfit.is_format => "RES-7",
        ("resources/read", [] | ["contents"] | ["contents", _] | ["contents", _, "uri" | "text" | "blob"]) => "RES-6",
        (
            "prompts/list",
            []
            | ["prompts"]
            | ["prompts", _]
            | [_, _, "name" | "arguments"]
            | [_, _, "arguments", _]
            | [_, _, "arguments", _, "name"],
        ) => "PROMPT-1",
        ("prompts/get", ["messages", _, "content", "resource", ..]) => "PROMPT-3",
        (
            "prompts/get",
            [] | ["messages"] | ["messages", _] | [_, _, "role" | "content"] | [_, _, "content", "text"],
        ) => "PROMPT-2",
        ("completion/complete", ["completion", "values"]) if result["completion"]["values"].is_array() => "COMP-2",
        _ => "RPC-10",
    }
}

pub fn watch(seen: &Seen) {
    let types = Types::of(seen.run.revision);
    let is_judged = |answer: &&Rc<Answer>| answer.options != QuestionOptions::Rough;
    let mut count = 0;
    for answer in seen.results().filter(is_judged) {
        let result = answer.result().unwrap_or(&Value::Null);
        count += 1;
        for misfit in types.misfits(types.of_result(answer.method(), result), result) {
            seen.note(
                owner(answer.method(), result, &misfit, seen.run.revision.is_modern()),
                word(answer, result, &misfit),
            );
        }
    }
    for frame in seen.frames() {
        let Some((method, name)) = frame.method().and_then(|method| Some((method, types.of_method(method)?))) else {
            continue;
        };
        count += 1;
        // The envelope has rules of its own.
        for Misfit { place, message, .. } in
            types.misfits(name, &frame.json).into_iter().filter(|misfit| misfit.place.starts_with("/params"))
        {
            seen.note("RPC-10", Outcome::broken(format!("in `{method}`, {place} {message}"), frame));
        }
    }
    seen.note("RPC-10", Outcome::held(format!("held for {}", text::count(count, "message")), seen.results().next()));
    for (id, method, noun, is_present) in SUBJECTS {
        let subjects = seen.results().filter(is_judged).filter(|answer| {
            answer.method() == method && (method != "tools/call" || answer.options == QuestionOptions::Sample)
        });
        let is_subject = |answer: &&Rc<Answer>| {
            answer.result().is_some_and(|result| result["resultType"] != "input_required" && is_present(result))
        };
        seen.note(id, Outcome::each(subjects.filter(is_subject), noun, |_| None));
    }
}

fn word(answer: &Rc<Answer>, result: &Value, misfit: &Misfit) -> Outcome {
    let path: Vec<&str> = misfit.place.split('/').skip(1).collect();
    let item = path.get(1).and_then(|index| index.parse().ok()).filter(|_| answer.method().ends_with("/list"));
    let item = item.map(|index| Item { page: answer, key: path[0], index });
    let name = item
        .as_ref()
        .and_then(|item| item.value()["name"].as_str())
        .map(|name| format!(" (of `{}`)", text::excerpt(name, 80)));
    let place = if path.is_empty() { "the result".to_owned() } else { text::excerpt(&misfit.place, 160) };
    let message = format!("in {}, {place}{} {}", named(answer), name.unwrap_or_default(), misfit.message);
    // `true` is a valid schema for a property, although MCP's own schema refuses it.
    let is_excused = matches!(path[..], ["tools", _, _, "properties", _])
        && result.pointer(&misfit.place).is_some_and(Value::is_boolean);
    let kind = if is_excused { OutcomeKind::Mild } else { OutcomeKind::Broken };
    item.map_or_else(|| Outcome::new(kind, &message, answer), |item| Outcome::new(kind, &message, item))
}
