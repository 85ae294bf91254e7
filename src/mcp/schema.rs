//! Holds messages to the types of a revision's official JSON Schema.

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;

use base64::prelude::{BASE64_STANDARD, Engine};
use jsonschema::error::ValidationErrorKind;
use jsonschema::{ValidationError, Validator};
use serde_json::{Value, json};

use crate::record::Revision;
use crate::util::{json, text};

const SOURCES: [&str; 5] = [
    include_str!("schemas/2024-11-05.json"),
    include_str!("schemas/2025-03-26.json"),
    include_str!("schemas/2025-06-18.json"),
    include_str!("schemas/2025-11-25.json"),
    include_str!("schemas/2026-07-28.json"),
];
const MAX_MISFITS: usize = 200;

/// One way in which a value does not fit its type.
pub struct Misfit {
    /// A JSON pointer to the value, or to where a missing one belongs.
    pub place: String,
    /// It never quotes the value, which may be someone's data.
    pub message: String,
    /// The value is text, but not in the format that it should have.
    pub is_format: bool,
}

pub struct Types {
    revision: Revision,
    schema: Value,
    /// The key under which the schema keeps its types.
    store: &'static str,
    compiled: RefCell<HashMap<String, Option<Rc<Validator>>>>,
}

/// Holds the content of a call's, a read's or a get's result to the protocol.
pub fn check_content(revision: Revision, method: &str, result: &Value) -> Result<(), String> {
    thread_local! {
        static TYPES: [std::cell::OnceCell<Types>; 5] = Default::default();
    }
    let misfits = TYPES.with(|all| {
        let types = all[revision as usize].get_or_init(|| Types::of(revision));
        types.misfits(types.of_result(method, result), result)
    });
    let misfit = misfits.into_iter().find(|misfit| {
        misfit.place.is_empty() || misfit.place.starts_with("/content") || misfit.place.starts_with("/messages")
    });
    misfit.map_or(Ok(()), |Misfit { place, message, .. }| Err(format!("in the result, {place} {message}")))
}

fn is_base64(text: &str) -> bool {
    BASE64_STANDARD.decode(text.replace(['\r', '\n'], "")).is_ok()
}

impl Types {
    pub fn of(revision: Revision) -> Self {
        let mut schema: Value = serde_json::from_str(SOURCES[revision as usize]).expect("a built-in schema");
        // It leaves out fractions and null, which the TypeScript source allows.
        schema.pointer_mut("/$defs/JSONValue").into_iter().for_each(|any| *any = json!({}));
        let store = if schema.get("$defs").is_some() { "$defs" } else { "definitions" };
        Self { revision, schema, store, compiled: RefCell::default() }
    }

    fn validator(&self, name: &str) -> Option<Rc<Validator>> {
        let compile = || {
            self.schema[self.store].get(name)?;
            let mut schema = self.schema.clone();
            schema["$ref"] = format!("#/{}/{name}", self.store).into();
            let options = jsonschema::options().should_validate_formats(true).with_format("byte", is_base64);
            Some(Rc::new(options.build(&schema).expect("a built-in schema")))
        };
        self.compiled.borrow_mut().entry(name.to_owned()).or_insert_with(compile).clone()
    }

    /// The type of the request or notification that has this method.
    pub fn of_method(&self, method: &str) -> Option<&str> {
        let types = self.schema[self.store].as_object()?.iter();
        types
            .filter(|(name, _)| !name.starts_with("Client"))
            .find(|(_, of)| of["properties"]["method"]["const"] == method)
            .map(|(name, _)| name.as_str())
    }

    /// The type of a result. The union of all results lets nearly anything pass, so the method decides.
    pub fn of_result(&self, method: &str, result: &Value) -> &'static str {
        match method {
            _ if self.revision.is_modern() && result["resultType"] == "input_required" => "InputRequiredResult",
            "initialize" => "InitializeResult",
            "server/discover" => "DiscoverResult",
            "tools/list" => "ListToolsResult",
            "tools/call" => "CallToolResult",
            "resources/list" => "ListResourcesResult",
            "resources/templates/list" => "ListResourceTemplatesResult",
            "resources/read" => "ReadResourceResult",
            "prompts/list" => "ListPromptsResult",
            "prompts/get" => "GetPromptResult",
            "completion/complete" => "CompleteResult",
            "tasks/list" => "ListTasksResult",
            _ => "Result",
        }
    }

    pub fn misfits(&self, name: &str, value: &Value) -> Vec<Misfit> {
        let Some(validator) = self.validator(name) else { return Vec::new() };
        validator.iter_errors(value).take(MAX_MISFITS).flat_map(|error| self.explain(&error)).collect()
    }

    fn explain(&self, error: &ValidationError) -> Vec<Misfit> {
        let (place, value) = (error.instance_path().as_str(), error.instance());
        let misfit = |place: String, message: String| {
            vec![Misfit { place, message, is_format: matches!(error.kind(), ValidationErrorKind::Format { .. }) }]
        };
        match error.kind() {
            ValidationErrorKind::Required { property } => {
                misfit(format!("{place}/{}", json::as_text(property)), "is missing".to_owned())
            }
            ValidationErrorKind::Format { format } => {
                let wanted = [("byte", "base64"), ("uri", "a URI"), ("uri-template", "a URI template")]
                    .into_iter()
                    .find(|(name, _)| name == format);
                misfit(place.to_owned(), format!("is not {}", wanted.map_or(format.as_str(), |(_, wanted)| wanted)))
            }
            ValidationErrorKind::AnyOf { .. } => {
                let inner = intended_type(place, value).map(|name| self.misfits(name, value)).unwrap_or_default();
                if !inner.is_empty() {
                    return inner
                        .into_iter()
                        .map(|misfit| Misfit { place: format!("{place}{}", misfit.place), ..misfit })
                        .collect();
                }
                let found = match value["type"].as_str() {
                    Some(kind) => format!("has the type `{}`", text::excerpt(kind, 40)),
                    None => format!("is {}", json::type_name(value)),
                };
                misfit(place.to_owned(), format!("{found}, and fits nothing that {} allows there", self.revision))
            }
            _ => {
                let said = error.masked_with("").to_string();
                misfit(
                    place.to_owned(),
                    format!("is {}, which does not fit: it {}", json::type_name(value), text::excerpt(&said, 160)),
                )
            }
        }
    }
}

/// Which member of a union a value was meant to be, so that its own fault can be named.
fn intended_type(place: &str, value: &Value) -> Option<&'static str> {
    Some(match value["type"].as_str() {
        Some("text") => "TextContent",
        Some("image") => "ImageContent",
        Some("audio") => "AudioContent",
        Some("resource") => "EmbeddedResource",
        Some("resource_link") => "ResourceLink",
        _ if !(place.ends_with("/resource") || place.starts_with("/contents/")) => return None,
        _ if value.get("blob").is_some() => "BlobResourceContents",
        _ => "TextResourceContents",
    })
    .filter(|_| value.is_object())
}
