//! Tool definitions: their schemas, their names, and what popular clients make of them.

use std::collections::HashSet;

use serde_json::Value;

use super::schemas::{has_known_dialect, invalidity, subschemas};
use crate::checks::compliance::outcome::Outcome;
use crate::checks::compliance::run::ComplianceRun;
use crate::checks::words::quoted;
use crate::mcp::verbatim::{ListedItem, META};
use crate::mcp::{self, Listing};
use crate::record::Revision;

const MAX_PORTABLE_TOOLS: usize = 128;
const MAX_PORTABLE_NAME: usize = 64;
const MAX_PORTABLE_NAME_WITH_SERVER: usize = 59;

pub fn watch(run: &ComplianceRun) {
    watch_protocol_rules(run);
    watch_portability(run);
}

fn watch_protocol_rules(run: &ComplianceRun) {
    let mut with_known_dialect = tools(run);
    with_known_dialect.retain(|tool| has_known_dialect(&tool.value()["inputSchema"]));
    let outcome = each_tool(with_known_dialect, "tool with a known dialect", |tool| {
        invalid_schema(tool, run.revision)
    });
    run.note("TOOL-4", outcome);

    run.note("TOOL-5", each_tool(tools(run), "tool", illegal_name));

    let mut names = HashSet::new();
    let repeated = |tool: &Value| (!names.insert(name(tool).to_owned())).then(|| "is listed twice".to_owned());
    run.note("TOOL-6", each_tool(tools(run), "tool", repeated));

    let mut with_headers = tools(run);
    with_headers.retain(|tool| !mcp::mirrored_in(&tool.value()["inputSchema"]).is_ok_and(|found| found.is_empty()));
    run.note(
        "TOOL-8",
        each_tool(with_headers, "tool with `x-mcp-header`", invalid_header),
    );
}

fn watch_portability(run: &ComplianceRun) {
    let server = server_name(run);
    run.note("PORT-1", each_tool(tools(run), "tool", unportable_name));
    run.note(
        "PORT-2",
        each_tool(tools(run), "tool", |tool| too_long_together(tool, server)),
    );
    run.note("PORT-4", each_tool(tools(run), "tool", choice_at_root));
    run.note("PORT-5", each_tool(tools(run), "tool", array_without_items));
    run.note("PORT-6", each_tool(tools(run), "tool", unportable_property));
    run.note("PORT-7", each_tool(tools(run), "tool", reference));
    run.note("PORT-8", each_tool(tools(run), "tool", draft_7_output));

    let pages = run.pages(Listing::Tools);
    let first_page = pages.map(|pages| &pages.answers[0]);
    let tool_count = run.items(Listing::Tools).len();
    let page_count = pages.map_or(0, |pages| pages.answers.len());
    let too_many = (tool_count > MAX_PORTABLE_TOOLS).then(|| format!("there are {tool_count} tools"));
    let paged = (page_count > 1).then(|| format!("the list has {page_count} pages"));
    run.note("PORT-3", Outcome::each(first_page, "list", |_| too_many.clone()));
    run.note("PORT-9", Outcome::each(first_page, "list", |_| paged.clone()));
}

/// The listed tools that have a name.
fn tools<'a>(run: &'a ComplianceRun) -> Vec<ListedItem<'a>> {
    let Some(pages) = run.pages(Listing::Tools) else {
        return Vec::new();
    };
    pages
        .entries()
        .filter(|tool| tool.value()["name"].is_string())
        .collect()
}

/// `breach` words what is wrong with a definition, to follow the tool's name.
fn each_tool(tools: Vec<ListedItem>, noun: &str, mut breach: impl FnMut(&Value) -> Option<String>) -> Outcome {
    Outcome::each(tools, noun, |tool| {
        let breach = breach(tool.value())?;
        Some(format!("{} {breach}", quoted(name(tool.value()))))
    })
}

fn name(tool: &Value) -> &str {
    tool["name"].as_str().unwrap_or_default()
}

fn server_name<'a>(run: &'a ComplianceRun) -> &'a str {
    let opening = run.first.get().map_or(&Value::Null, |first| first.server_info());
    let in_meta = &opening["_meta"][format!("{META}serverInfo")];
    opening.get("serverInfo").unwrap_or(in_meta)["name"]
        .as_str()
        .unwrap_or_default()
}

fn is_plain_name(name: &str, max_length: usize) -> bool {
    (1..=max_length).contains(&name.len()) && name.chars().all(|c| c.is_ascii_alphanumeric() || "_.-".contains(c))
}

fn invalid_schema(tool: &Value, revision: Revision) -> Option<String> {
    for key in ["inputSchema", "outputSchema"] {
        if tool[key].is_object()
            && let Some(why) = invalidity(&tool[key], revision)
        {
            return Some(format!("has an invalid `{key}`: {why}"));
        }
    }
    None
}

fn illegal_name(tool: &Value) -> Option<String> {
    (!is_plain_name(name(tool), 128)).then(|| "is not 1 to 128 letters, digits, `_`, `.` or `-`".to_owned())
}

fn invalid_header(tool: &Value) -> Option<String> {
    let error = mcp::mirrored_in(&tool["inputSchema"]).err()?;
    Some(format!("is invalid: {error}"))
}

fn unportable_name(tool: &Value) -> Option<String> {
    let name = name(tool);
    if name.contains('.') {
        return Some("has a dot".to_owned());
    }
    (name.len() > MAX_PORTABLE_NAME).then(|| format!("has {} characters", name.len()))
}

fn too_long_together(tool: &Value, server: &str) -> Option<String> {
    let length = server.len() + name(tool).len();
    (length > MAX_PORTABLE_NAME_WITH_SERVER).then(|| format!("and the server's name have {length} characters"))
}

fn choice_at_root(tool: &Value) -> Option<String> {
    let keyword = ["anyOf", "oneOf", "allOf"]
        .into_iter()
        .find(|keyword| tool["inputSchema"].get(keyword).is_some())?;
    Some(format!("has `{keyword}` at the root"))
}

fn array_without_items(tool: &Value) -> Option<String> {
    let is_bare_array = |schema: &Value| {
        let may_be_array = schema["type"]
            .as_array()
            .is_some_and(|types| types.contains(&"array".into()));
        (schema["type"] == "array" || may_be_array) && schema.get("items").is_none()
    };
    let has_one = subschemas(&tool["inputSchema"]).into_iter().any(is_bare_array);
    has_one.then(|| "has an array without `items`".to_owned())
}

fn unportable_property(tool: &Value) -> Option<String> {
    let properties = tool["inputSchema"]["properties"].as_object()?;
    let name = properties.keys().find(|name| !is_plain_name(name, MAX_PORTABLE_NAME))?;
    Some(format!("has the property {}", quoted(name)))
}

fn reference(tool: &Value) -> Option<String> {
    let has_one = subschemas(&tool["inputSchema"])
        .iter()
        .any(|schema| schema["$ref"].is_string());
    has_one.then(|| "uses `$ref`".to_owned())
}

fn draft_7_output(tool: &Value) -> Option<String> {
    let dialect = tool["outputSchema"]["$schema"].as_str()?;
    dialect
        .contains("draft-07")
        .then(|| "has a draft-07 `outputSchema`".to_owned())
}
