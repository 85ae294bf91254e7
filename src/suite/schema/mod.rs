//! The shapes of suite and server files, from which their JSON Schemas are made. Each comment is shown by editors.
//!
//! The readers stay the authority, since they also check what no schema can. A test holds the two to the same keys.
#![allow(dead_code, reason = "these types are only described, never built")]

mod servers;
mod steps;
mod suites;

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde_json::{Value, json};

pub fn suite() -> Value {
    finished(schemars::schema_for!(suites::Suite).to_value())
}

pub fn server() -> Value {
    finished(schemars::schema_for!(servers::Server).to_value())
}

/// Closes every object to keys that are not ours or `x-*`.
fn finished(mut schema: Value) -> Value {
    fn close(schema: &mut Value) {
        if schema.get("properties").is_some() {
            schema["patternProperties"] = json!({"^[xX]-": {}});
            schema["additionalProperties"] = false.into();
        }
    }
    close(&mut schema);
    if let Some(definitions) = schema["$defs"].as_object_mut() {
        for definition in definitions.values_mut() {
            close(definition);
        }
    }
    schema
}

#[derive(JsonSchema)]
#[schemars(untagged, inline)]
enum Either<A, B> {
    First(A),
    Second(B),
}

#[derive(JsonSchema)]
#[schemars(inline, extend("pattern" = r"\$[{<]"))]
struct Variable(String);

/// A value, or a variable that stands for one.
type Var<T> = Option<Either<T, Variable>>;
/// A list, or its one item.
type List<T> = Option<Either<Vec<T>, T>>;
type Scalar = Either<String, Either<f64, bool>>;
type Text = Option<Scalar>;
type Texts = Option<BTreeMap<String, Text>>;
type Time = Option<Either<f64, String>>;
type Object = Option<BTreeMap<String, Value>>;

macro_rules! choices {
    ($($name:ident: $($word:literal)+;)+) => {$(
        #[derive(JsonSchema)]
        #[schemars(inline, extend("enum" = [$($word),+]))]
        struct $name(String);
    )+};
}

choices! {
    SuiteType: "conversational" "compliance" "security";
    CriterionKind: "action" "fact" "words" "absence";
    SavedAs: "text" "number";
    Isolation: "case" "suite";
    Breakdown: "server_crash" "server_timeout";
    Patience: "low" "medium" "high";
    Revision: "2024-11-05" "2025-03-26" "2025-06-18" "2025-11-25" "2026-07-28";
    Revisions: "all" "negotiated";
    Category: "handshake" "capabilities" "tools" "resources" "advanced" "auth";
    AuthMethod: "auto" "bearer_token" "token" "api_key" "oauth" "none";
    Group: "auth" "injection" "rate_limit" "poisoning" "tool_poisoning" "secrets" "transport" "isolation" "agent" "prompt_injection";
    Severity: "info" "low" "medium" "high" "critical";
    Listing: "tools" "resources" "resource_templates" "prompts";
    JsonType: "string" "number" "integer" "boolean" "array" "object" "null";
    DataAs: "json" "text" "items" "text_items" "prompt" "mcpspec" "mcpspec_raw";
    LogSource: "stderr" "notifications";
    Answer: "accept" "decline" "cancel";
    Transport: "stdio" "http" "sse" "streamable_http" "streamable-http" "url";
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;
    use std::sync::Arc;

    use super::*;
    use crate::suite::Suite;
    use crate::suite::file::{KEYS_READ, Source, Variables};
    use crate::util::environment::Environment;

    /// A suite of each type, which between them have every kind of map.
    const SUITES: [&str; 3] = [
        "server: {url: 'http://localhost', command: a, oauth: {}, roots: [{uri: /}], tools: {}, security: {}, identities: {a: {headers: {a: b}}}}
models: {agent: {}}
services: {a: {command: a}}
test_cases:
- {test_id: a, user_message: a, success_criteria: [{text: a, kind: fact}], reference: [{reply: a}], expect_tools: {called: [{name: a, with: {}}, {any_of: [a]}]}}
- test_id: b
  known_failure: {reason: a}
  steps: [{run: a}, {exchange: []}, {send: {method: a}, eventually: {timeout: 1}, expect_error: {}}, {call: a, save: {n: {path: $.text, matches: (1), as: number}}, expect: [{length: {lt: 1}}], expect_log: [{contains: a}]}]",
        "test_cases: [{test_id: a, check_categories: tools}]",
        "test_cases: [{test_id: a, auth_method: none, waivers: [{id: INJ-1, reason: a}]}]",
    ];

    #[test]
    fn the_schemas_have_the_keys_that_the_readers_take() {
        let schema = suite();
        let variables = Variables::new(&[], Arc::new(Environment::default()));
        let validator = jsonschema::validator_for(&schema).unwrap();
        for text in SUITES {
            let source = Source::new("s.yaml".into(), &format!("suite_id: s\nname: s\n{text}"));
            Suite::read(&source, &variables, None).unwrap();
            validator.validate(&source.literal().unwrap()).unwrap();
        }
        let types = schema["$defs"].as_object().unwrap().values().chain([&schema]);
        let described: BTreeSet<&str> = types
            .flat_map(|one| one["properties"].as_object().unwrap().keys())
            .map(String::as_str)
            .collect();
        assert_eq!(described, KEYS_READ.take());
    }
}
