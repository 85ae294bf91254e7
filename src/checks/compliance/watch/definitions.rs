//! Tool definitions: their schemas, their names, and what popular clients make of them.

use std::collections::HashSet;

use jsonschema::error::ValidationErrorKind;
use jsonschema::{Draft, draft4, draft6, draft7, draft201909, draft202012};
use serde_json::Value;

use super::{ComplianceRun, Outcome};
use crate::mcp;
use crate::mcp::Listing;
use crate::record::Revision;
use crate::servers::probe::{Item, META};
use crate::util::text;

const MAX_PORTABLE_TOOLS: usize = 128;

fn is_plain(name: &str, marks: &str, most: usize) -> bool {
    (1..=most).contains(&name.len()) && name.chars().all(|c| c.is_ascii_alphanumeric() || marks.contains(c))
}

pub fn watch(run: &ComplianceRun) {
    let pages = run.pages(Listing::Tools);
    let tools = || pages.into_iter().flat_map(|pages| pages.entries()).filter(|tool| tool.value()["name"].is_string());
    let each_of =
        |id, tools: &mut dyn Iterator<Item = Item>, noun, fault: &mut dyn FnMut(&str, &Value) -> Option<String>| {
            run.rule_results.note(
                id,
                Outcome::each(tools, noun, |tool| {
                    let name = tool.value()["name"].as_str()?;
                    fault(name, tool.value()).map(|fault| format!("`{}` {fault}", text::excerpt(name, 80)))
                }),
            );
        };
    let each = |id, fault: &mut dyn FnMut(&str, &Value) -> Option<String>| each_of(id, &mut tools(), "tool", fault);
    let is_known = |tool: &Item| Draft::Draft202012.detect(&tool.value()["inputSchema"]) != Draft::Unknown;
    each_of("TOOL-4", &mut tools().filter(is_known), "tool with a known dialect", &mut |_, tool| {
        let fault = |key| {
            invalidity(tool.get(key).filter(|schema| schema.is_object())?, run.revision)
                .map(|why| format!("has an invalid `{key}`: {why}"))
        };
        fault("inputSchema").or_else(|| fault("outputSchema"))
    });
    each("TOOL-5", &mut |name, _| {
        (!is_plain(name, "_.-", 128)).then(|| "is not 1 to 128 letters, digits, `_`, `.` or `-`".to_owned())
    });
    let mut names = HashSet::new();
    each("TOOL-6", &mut |name, _| (!names.insert(name.to_owned())).then(|| "is listed twice".to_owned()));
    let mut annotated = tools()
        .filter(|tool| !mcp::mirrored_in(&tool.value()["inputSchema"]).is_ok_and(|mirrored| mirrored.is_empty()));
    each_of("TOOL-8", &mut annotated, "tool with `x-mcp-header`", &mut |_, tool| {
        mcp::mirrored_in(&tool["inputSchema"]).err().map(|why| format!("is invalid: {why}"))
    });

    let server_info = run.first.get().map_or(&Value::Null, |first| first.server_info());
    let server = server_info.get("serverInfo").unwrap_or(&server_info["_meta"][format!("{META}serverInfo")])["name"]
        .as_str()
        .unwrap_or_default();
    each("PORT-1", &mut |name, _| {
        name.contains('.')
            .then(|| "has a dot".to_owned())
            .or_else(|| (name.len() > 64).then(|| format!("has {} characters", name.len())))
    });
    each("PORT-2", &mut |name, _| {
        (server.len() + name.len() >= 60)
            .then(|| format!("and the server's name have {} characters", server.len() + name.len()))
    });
    each("PORT-4", &mut |_, tool| {
        ["anyOf", "oneOf", "allOf"]
            .iter()
            .find(|key| tool["inputSchema"].get(key).is_some())
            .map(|key| format!("has `{key}` at the root"))
    });
    let is_bare_array = |schema: &&Value| {
        let is_array =
            schema["type"] == "array" || schema["type"].as_array().is_some_and(|kinds| kinds.contains(&"array".into()));
        is_array && schema.get("items").is_none()
    };
    each("PORT-5", &mut |_, tool| {
        subschemas(&tool["inputSchema"]).iter().any(is_bare_array).then(|| "has an array without `items`".to_owned())
    });
    each("PORT-6", &mut |_, tool| {
        let odd = tool["inputSchema"]["properties"].as_object()?.keys().find(|name| !is_plain(name, "_.-", 64));
        odd.map(|name| format!("has the property `{}`", text::excerpt(name, 80)))
    });
    each("PORT-7", &mut |_, tool| {
        subschemas(&tool["inputSchema"])
            .iter()
            .any(|schema| schema["$ref"].is_string())
            .then(|| "uses `$ref`".to_owned())
    });
    each("PORT-8", &mut |_, tool| {
        tool["outputSchema"]["$schema"]
            .as_str()?
            .contains("draft-07")
            .then(|| "has a draft-07 `outputSchema`".to_owned())
    });
    let first_page = || pages.map(|pages| &pages.answers[0]);
    let (tools, page_count) = pages.map_or((0, 0), |pages| (pages.items.len(), pages.answers.len()));
    run.rule_results.note(
        "PORT-3",
        Outcome::each(first_page(), "list", |_| {
            (tools > MAX_PORTABLE_TOOLS).then(|| format!("there are {tools} tools"))
        }),
    );
    run.rule_results.note(
        "PORT-9",
        Outcome::each(first_page(), "list", |_| (page_count > 1).then(|| format!("the list has {page_count} pages"))),
    );
}

/// A schema and all those within it. Defaults and examples are data, whatever keys they have.
fn subschemas(root: &Value) -> Vec<&Value> {
    let (mut found, mut next) = (vec![root], 0);
    while let Some(schema) = found.get(next).copied() {
        for (keyword, value) in schema.as_object().into_iter().flatten() {
            match (keyword.as_str(), value) {
                ("const" | "default" | "enum" | "examples", _) => {}
                ("properties" | "patternProperties" | "$defs" | "definitions", Value::Object(named)) => {
                    found.extend(named.values())
                }
                (_, Value::Array(several)) => found.extend(several),
                _ => found.push(value),
            }
        }
        next += 1;
    }
    found
}

/// Why a schema is invalid. One in a dialect that we do not know, or with a remote `$ref`, gets the benefit of the doubt.
fn invalidity(schema: &Value, revision: Revision) -> Option<String> {
    let any_dialect = [Draft::Draft202012, Draft::Draft7, Draft::Draft4];
    let dialects = match schema.get("$schema") {
        None if revision < Revision::Nov2025 => &any_dialect[..],
        None => &any_dialect[..1],
        Some(_) => &[Draft::Draft202012.detect(schema)],
    };
    let fault_in = |dialect: &Draft| {
        let checked = match dialect {
            Draft::Draft4 => draft4::meta::validate(schema),
            Draft::Draft6 => draft6::meta::validate(schema),
            Draft::Draft7 => draft7::meta::validate(schema),
            Draft::Draft201909 => draft201909::meta::validate(schema),
            Draft::Draft202012 => draft202012::meta::validate(schema),
            _ => Ok(()),
        };
        checked.err().map(|error| text::excerpt(&format!("at {}, {error}", error.instance_path()), 200))
    };
    let faults: Option<Vec<String>> = dialects.iter().map(fault_in).collect();
    faults.and_then(|faults| faults.into_iter().next()).or_else(|| {
        let is_local = |schema: &&Value| schema["$ref"].as_str().is_none_or(|target| target.starts_with('#'));
        let is_resolvable = subschemas(schema).iter().all(is_local) && !dialects.contains(&Draft::Unknown);
        let error = jsonschema::validator_for(schema)
            .err()
            .filter(|error| is_resolvable && matches!(error.kind(), ValidationErrorKind::Referencing(_)));
        error.map(|error| text::excerpt(&error.to_string(), 200))
    })
}
