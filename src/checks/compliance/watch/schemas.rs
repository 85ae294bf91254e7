//! Whether a tool's schema is a valid JSON Schema.

use jsonschema::error::ValidationErrorKind;
use jsonschema::{Draft, draft4, draft6, draft7, draft201909, draft202012};
use serde_json::Value;

use crate::record::Revision;
use crate::util::text;

const DEFAULT_DIALECT: Draft = Draft::Draft202012;

pub fn has_known_dialect(schema: &Value) -> bool {
    DEFAULT_DIALECT.detect(schema) != Draft::Unknown
}

/// A schema and all those within it. Defaults and examples are data, whatever keys they have.
pub fn subschemas(root: &Value) -> Vec<&Value> {
    let mut found = vec![root];
    let mut next = 0;
    while let Some(schema) = found.get(next).copied() {
        next += 1;
        let Some(keywords) = schema.as_object() else { continue };
        for (keyword, value) in keywords {
            match (keyword.as_str(), value) {
                ("const" | "default" | "enum" | "examples", _) => {}
                ("properties" | "patternProperties" | "$defs" | "definitions", Value::Object(named)) => {
                    found.extend(named.values());
                }
                (_, Value::Array(several)) => found.extend(several),
                _ => found.push(value),
            }
        }
    }
    found
}

/// Why a schema is invalid. One in a dialect that we do not know, or with a remote `$ref`, gets the benefit of the doubt.
pub fn invalidity(schema: &Value, revision: Revision) -> Option<String> {
    let dialects = match schema.get("$schema") {
        Some(_) => vec![DEFAULT_DIALECT.detect(schema)],
        // The older revisions name no default dialect.
        None if revision < Revision::Nov2025 => vec![DEFAULT_DIALECT, Draft::Draft7, Draft::Draft4],
        None => vec![DEFAULT_DIALECT],
    };
    if dialects.contains(&Draft::Unknown) {
        return None;
    }
    if dialects.iter().all(|dialect| misfit_in(*dialect, schema).is_some()) {
        return misfit_in(dialects[0], schema);
    }
    dangling_reference(schema)
}

/// Where a schema does not fit the meta-schema of a dialect.
fn misfit_in(dialect: Draft, schema: &Value) -> Option<String> {
    let checked = match dialect {
        Draft::Draft4 => draft4::meta::validate(schema),
        Draft::Draft6 => draft6::meta::validate(schema),
        Draft::Draft7 => draft7::meta::validate(schema),
        Draft::Draft201909 => draft201909::meta::validate(schema),
        Draft::Draft202012 => draft202012::meta::validate(schema),
        _ => Ok(()),
    };
    let error = checked.err()?;
    Some(text::excerpt(&format!("at {}, {error}", error.instance_path()), 200))
}

fn dangling_reference(schema: &Value) -> Option<String> {
    let is_remote = |schema: &&Value| schema["$ref"].as_str().is_some_and(|target| !target.starts_with('#'));
    if subschemas(schema).iter().any(is_remote) {
        return None;
    }
    let error = jsonschema::validator_for(schema).err()?;
    matches!(error.kind(), ValidationErrorKind::Referencing(_)).then(|| text::excerpt(&error.to_string(), 200))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn an_older_dialect_passes_only_before_there_was_a_default() {
        let of_draft_7 = json!({"type": "array", "items": [{"type": "string"}]});
        assert_eq!(invalidity(&of_draft_7, Revision::Jun2025), None);
        assert!(invalidity(&of_draft_7, Revision::Nov2025).is_some());
    }

    #[test]
    fn only_a_local_reference_has_to_resolve() {
        assert!(invalidity(&json!({"$ref": "#/$defs/missing"}), Revision::Nov2025).is_some());
        assert_eq!(
            invalidity(&json!({"$ref": "urn:example:other"}), Revision::Nov2025),
            None
        );
    }
}
