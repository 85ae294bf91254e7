//! Holds every message to the official schema. A misfit counts against the rule that names it, or else RPC-10.

use serde_json::Value;

use super::seen::{Seen, request_label, result_of};
use crate::checks::compliance::outcome::{Outcome, OutcomeKind};
use crate::checks::words::quoted;
use crate::mcp::verbatim::{Answer, ListedItem, QuestionKind};
use crate::mcp::{Misfit, Types};
use crate::util::text;

/// What a rule has to have seen before the lack of a misfit counts as a pass.
struct Coverage {
    id: &'static str,
    method: &'static str,
    noun: &'static str,
    /// Whether a result has what the rule looks at.
    is_in: fn(&Value) -> bool,
}

const fn covers(id: &'static str, method: &'static str, noun: &'static str, is_in: fn(&Value) -> bool) -> Coverage {
    Coverage {
        id,
        method,
        noun,
        is_in,
    }
}

fn any(list: &Value, is_wanted: impl Fn(&Value) -> bool) -> bool {
    list.as_array().is_some_and(|items| items.iter().any(is_wanted))
}

const COVERAGE: [Coverage; 15] = [
    covers("LIFE-1", "initialize", "greeting", |_| true),
    covers("LIFE-8", "server/discover", "greeting", |_| true),
    covers("TOOL-1", "tools/list", "page", |_| true),
    covers("TOOL-2", "tools/list", "page with tools", |result| {
        any(&result["tools"], |_| true)
    }),
    covers("TOOL-3", "tools/list", "page with an `outputSchema`", |result| {
        any(&result["tools"], |tool| tool.get("outputSchema").is_some())
    }),
    covers("TOOL-12", "tools/call", "result", |_| true),
    covers("TOOL-13", "tools/call", "result with media", |result| {
        any(&result["content"], |block| {
            block["type"] == "image" || block["type"] == "audio"
        })
    }),
    covers("RES-1", "resources/list", "page", |_| true),
    covers("RES-2", "resources/list", "page with resources", |result| {
        any(&result["resources"], |_| true)
    }),
    covers("RES-4", "resources/templates/list", "page with templates", |result| {
        any(&result["resourceTemplates"], |_| true)
    }),
    covers("RES-6", "resources/read", "result", |_| true),
    covers("RES-7", "resources/read", "result with a `blob`", |result| {
        any(&result["contents"], |part| part.get("blob").is_some())
    }),
    covers("PROMPT-1", "prompts/list", "page", |_| true),
    covers("PROMPT-2", "prompts/get", "result", |_| true),
    covers("CACHE-1", "server/discover", "greeting", |_| true),
];

pub fn watch(seen: &Seen) {
    let types = Types::of(seen.run.revision);
    let is_modern = seen.run.revision.is_modern();
    let answers: Vec<_> = seen
        .results()
        .filter(|answer| answer.kind != QuestionKind::Rough)
        .collect();
    for answer in &answers {
        let result = result_of(answer);
        for misfit in types.misfits(types.of_result(answer.method(), result), result) {
            seen.note(
                rule_for(answer.method(), result, &misfit, is_modern),
                breach(answer, &misfit),
            );
        }
    }

    let mut count = answers.len();
    for frame in seen.frames() {
        let Some(method) = frame.method() else { continue };
        let Some(type_name) = types.of_method(method) else {
            continue;
        };
        count += 1;
        for Misfit { place, message, .. } in types.misfits(type_name, &frame.json) {
            // The envelope has rules of its own.
            if place.starts_with("/params") {
                seen.note(
                    "RPC-10",
                    Outcome::broken(format!("in `{method}`, {place} {message}"), frame),
                );
            }
        }
    }
    seen.note(
        "RPC-10",
        Outcome::held(
            format!("held for {}", text::count(count, "message")),
            seen.results().next(),
        ),
    );

    for coverage in &COVERAGE {
        let covered = answers.iter().filter(|answer| coverage.includes(answer));
        seen.note(coverage.id, Outcome::held_for(covered, coverage.noun));
    }
}

impl Coverage {
    fn includes(&self, answer: &Answer) -> bool {
        let result = result_of(answer);
        // Any other call was wrong on purpose.
        let is_sound = self.method != "tools/call" || answer.kind == QuestionKind::Sample;
        let is_final = result["resultType"] != "input_required";
        answer.method() == self.method && is_sound && is_final && (self.is_in)(result)
    }
}

fn path_of(misfit: &Misfit) -> Vec<&str> {
    misfit.place.split('/').skip(1).collect()
}

/// The rule that a misfit in the result of `method` counts against.
fn rule_for(method: &str, result: &Value, misfit: &Misfit, is_modern: bool) -> &'static str {
    let path = path_of(misfit);
    let is_media = |index: &str| {
        matches!(
            result
                .pointer(&format!("/content/{index}/type"))
                .and_then(Value::as_str),
            Some("image" | "audio")
        )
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

fn breach(answer: &Answer, misfit: &Misfit) -> Outcome {
    let path = path_of(misfit);
    let mut place = if path.is_empty() {
        "the result".to_owned()
    } else {
        text::excerpt(&misfit.place, 160)
    };
    let item = listed_item(answer, &path);
    if let Some(name) = item.as_ref().and_then(|item| item.value()["name"].as_str()) {
        place += &format!(" (of {})", quoted(name));
    }
    let message = format!("in {}, {place} {}", request_label(answer), misfit.message);

    // `true` is a valid schema for a property, although MCP's own schema refuses it.
    let is_property = matches!(path[..], ["tools", _, _, "properties", _]);
    let is_excused = is_property && result_of(answer).pointer(&misfit.place).is_some_and(Value::is_boolean);
    let kind = if is_excused {
        OutcomeKind::Excused
    } else {
        OutcomeKind::Broken
    };
    match item {
        Some(item) => Outcome::new(kind, message, item),
        None => Outcome::new(kind, message, answer),
    }
}

/// The item of a list into which `path` leads.
fn listed_item<'a>(page: &'a Answer, path: &[&'a str]) -> Option<ListedItem<'a>> {
    let [key, index, ..] = *path else { return None };
    let index = index.parse().ok()?;
    page.method()
        .ends_with("/list")
        .then_some(ListedItem { page, key, index })
}
