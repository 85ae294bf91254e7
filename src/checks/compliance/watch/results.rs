//! What results must hold beyond their schema.

use std::rc::Rc;

use serde_json::Value;

use super::meta::is_legal_key;
use super::seen::{Seen, client_capability_for, request_label, result_of};
use crate::catalogue::compliance::REQUIRED_CAPABILITIES;
use crate::checks::compliance::outcome::Outcome;
use crate::checks::compliance::run::ComplianceRun;
use crate::checks::words::quoted;
use crate::expect::Schema;
use crate::mcp::Listing;
use crate::mcp::verbatim::{Answer, ConnectionRecord, META, QuestionKind};
use crate::util::{json, text};

pub fn watch(seen: &Seen) {
    let run = seen.run;
    let with_extensions = run.opening().filter(|opening| !extensions(opening).is_empty());
    seen.note(
        "CAP-5",
        Outcome::each(with_extensions, "greeting with extensions", |opening| {
            illegal_extension(opening)
        }),
    );
    seen.note(
        REQUIRED_CAPABILITIES,
        Outcome::each(run.opening(), "greeting", |opening| missing_capabilities(run, opening)),
    );

    let extensions = run.opening().map(|opening| extensions(opening)).unwrap_or_default();
    seen.note(
        "RPC-13",
        Outcome::each(seen.results(), "result", |answer| {
            unknown_result_type(answer, &extensions)
        }),
    );
    seen.note(
        "LIFE-13",
        Outcome::each(seen.results(), "result", |answer| missing_server_info(answer)),
    );
    seen.note(
        "ASK-2",
        Outcome::each(seen.results(), "result", |answer| asks_where_it_may_not(answer)),
    );
    for record in &seen.records {
        let answers = record.answers.borrow();
        let asking = answers.iter().filter(|answer| requires_input(answer));
        seen.note(
            "ASK-3",
            Outcome::each(asking, "`input_required` result", |answer| unanswerable(record, answer)),
        );
    }

    let calls: Vec<&Rc<Answer>> = seen
        .answers
        .iter()
        .filter(|answer| is_successful_sample_call(answer))
        .collect();
    output_schemas(seen, &calls);
    let structured = calls
        .iter()
        .filter(|answer| !result_of(answer)["structuredContent"].is_null());
    seen.note(
        "TOOL-15",
        Outcome::each(structured, "structured result", |answer| missing_text_copy(answer)),
    );

    let embedding = seen.results().filter(|answer| !embedded_resources(answer).is_empty());
    seen.note(
        "PROMPT-3",
        Outcome::each(embedding, "prompt with a resource", |answer| missing_mime_type(answer)),
    );
}

fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

/// The ids of the extensions that the server declares.
fn extensions(opening: &Answer) -> Vec<&str> {
    match result_of(opening)["capabilities"]["extensions"].as_object() {
        Some(declared) => declared.keys().map(String::as_str).collect(),
        None => Vec::new(),
    }
}

fn illegal_extension(opening: &Answer) -> Option<String> {
    let id = extensions(opening)
        .into_iter()
        .find(|id| !id.contains('/') || !is_legal_key(id))?;
    Some(format!("the extension {} has no legal prefix", quoted(id)))
}

fn missing_capabilities(run: &ComplianceRun, opening: &Answer) -> Option<String> {
    let required = run.options.case.required_capabilities.iter().map(String::as_str);
    let missing: Vec<&str> = required.filter(|name| !run.declares(name)).collect();
    if missing.is_empty() {
        return None;
    }
    let declared = text::excerpt(&result_of(opening)["capabilities"].to_string(), 200);
    Some(format!(
        "the server does not declare `{}`; it declares {declared}",
        missing.join("`, `")
    ))
}

fn unknown_result_type(answer: &Answer, extensions: &[&str]) -> Option<String> {
    let kind = result_of(answer)["resultType"].as_str()?;
    // An extension may add a type that is named like it, as `task` is.
    let is_of_extension = !kind.is_empty() && extensions.iter().any(|id| id.contains(kind));
    if is_of_extension || matches!(kind, "complete" | "input_required") {
        return None;
    }
    Some(format!(
        "{} has the `resultType` `{}`",
        request_label(answer),
        text::excerpt(kind, 40)
    ))
}

fn missing_server_info(answer: &Answer) -> Option<String> {
    let is_missing = result_of(answer)["_meta"].get(format!("{META}serverInfo")).is_none();
    is_missing.then(|| format!("the result of `{}` has no `serverInfo` in its `_meta`", answer.method()))
}

fn requires_input(answer: &Answer) -> bool {
    result_of(answer)["resultType"] == "input_required"
}

fn asks_where_it_may_not(answer: &Answer) -> Option<String> {
    let may_ask = matches!(answer.method(), "tools/call" | "resources/read" | "prompts/get");
    (requires_input(answer) && !may_ask).then(|| format!("{} got `input_required`", request_label(answer)))
}

/// Why the client cannot go on from an `input_required` result.
fn unanswerable(record: &ConnectionRecord, answer: &Answer) -> Option<String> {
    let result = result_of(answer);
    if result["inputRequests"].is_null() && result["requestState"].is_null() {
        return Some(format!(
            "{} got neither `inputRequests` nor `requestState`",
            request_label(answer)
        ));
    }
    let is_declared =
        |method: &str| client_capability_for(method).is_some_and(|needed| !record.offered()[needed].is_null());
    let mut methods = result["inputRequests"]
        .as_object()?
        .values()
        .filter_map(|request| request["method"].as_str());
    let undeclared = text::excerpt(methods.find(|method| !is_declared(method))?, 60);
    Some(format!(
        "{} asks for `{undeclared}`, which the client did not declare",
        request_label(answer)
    ))
}

fn is_successful_sample_call(answer: &Answer) -> bool {
    answer.method() == "tools/call" && answer.kind == QuestionKind::Sample && answer.success().is_some()
}

fn output_schema<'a>(run: &'a ComplianceRun, call: &Answer) -> Option<&'a Value> {
    let tool = run
        .items(Listing::Tools)
        .iter()
        .find(|tool| tool["name"] == call.params()["name"])?;
    tool.get("outputSchema").filter(|schema| schema.is_object())
}

fn output_schemas(seen: &Seen, calls: &[&Rc<Answer>]) {
    let mut judged = Vec::new();
    for &call in calls {
        let Some(schema) = output_schema(seen.run, call) else {
            continue;
        };
        let label = request_label(call);
        let breach = match (result_of(call).get("structuredContent"), Schema::compile(schema)) {
            (None, _) => Some(format!("{label} has no `structuredContent`")),
            (Some(data), Ok(schema)) => schema
                .check_without_quoting(data)
                .err()
                .map(|why| format!("in {label}, {why}")),
            (Some(_), Err(why)) => {
                seen.note(
                    "TOOL-14",
                    Outcome::skipped(format!("for {label}, the `outputSchema` cannot be used: {why}")),
                );
                continue;
            }
        };
        judged.push((call, breach));
    }
    let mut outcome = Outcome::held_for(
        judged.iter().map(|(call, _)| call),
        "result of a tool with an `outputSchema`",
    );
    for (call, breach) in judged {
        if let Some(message) = breach {
            outcome = outcome.and(Outcome::broken(message, call));
        }
    }
    seen.note("TOOL-14", outcome);
}

fn missing_text_copy(answer: &Answer) -> Option<String> {
    let result = result_of(answer);
    let data = &result["structuredContent"];
    let is_copy =
        |text: &str| data == text || serde_json::from_str(text).is_ok_and(|parsed| json::equal(&parsed, data));
    let has_copy = items(&result["content"])
        .iter()
        .filter_map(|block| block["text"].as_str())
        .any(is_copy);
    (!has_copy).then(|| {
        format!(
            "in {}, no text block holds the JSON of `structuredContent`",
            request_label(answer)
        )
    })
}

fn embedded_resources(answer: &Answer) -> Vec<&Value> {
    let blocks = items(&result_of(answer)["messages"])
        .iter()
        .map(|message| &message["content"]);
    blocks
        .filter(|block| block["type"] == "resource")
        .map(|block| &block["resource"])
        .collect()
}

fn missing_mime_type(answer: &Answer) -> Option<String> {
    let is_missing = embedded_resources(answer)
        .iter()
        .any(|resource| !resource["mimeType"].is_string());
    is_missing.then(|| format!("in {}, a resource has no `mimeType`", request_label(answer)))
}
