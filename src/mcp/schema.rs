//! Holds messages to the types of a revision's official JSON Schema.

use std::cell::RefCell;
use std::collections::{BTreeMap, HashMap};
use std::rc::Rc;

use base64::prelude::{BASE64_STANDARD, Engine};
use jsonschema::error::ValidationErrorKind;
use jsonschema::{ValidationError, Validator};
use serde_json::{Value, json};

use crate::record::Revision;
use crate::util::{json, text};

const MAX_MISFITS: usize = 200;

/// One way in which a value does not fit its type.
#[derive(Debug)]
pub struct Misfit {
    /// A JSON pointer to the value, or to where a missing one belongs.
    pub place: String,
    /// It never quotes the value, which may be someone's data.
    pub message: String,
    /// The value is text, but not in the format that it should have.
    pub is_format: bool,
}

impl Misfit {
    fn new(place: &str, message: String) -> Self {
        Self {
            place: place.to_owned(),
            message,
            is_format: false,
        }
    }
}

pub struct Types {
    revision: Revision,
    schema: Value,
    /// The key under which the schema keeps its types.
    types_key: &'static str,
    compiled: RefCell<HashMap<String, Option<Rc<Validator>>>>,
}

/// The content of a result breaks the protocol.
#[derive(Debug, thiserror::Error)]
#[error("in the result, {} {}", .0.place, .0.message)]
pub struct ContentError(pub Misfit);

/// Holds the content of a call's, a read's or a get's result to the protocol.
pub fn check_content(revision: Revision, method: &str, result: &Value) -> Result<(), ContentError> {
    thread_local! {
        static TYPES: RefCell<BTreeMap<Revision, Types>> = RefCell::default();
    }
    let misfits = TYPES.with_borrow_mut(|all| {
        let types = all.entry(revision).or_insert_with(|| Types::of(revision));
        types.misfits(types.of_result(method, result), result)
    });
    let is_in_content = |misfit: &Misfit| {
        misfit.place.is_empty() || misfit.place.starts_with("/content") || misfit.place.starts_with("/messages")
    };
    match misfits.into_iter().find(is_in_content) {
        Some(misfit) => Err(ContentError(misfit)),
        None => Ok(()),
    }
}

fn official_schema(revision: Revision) -> &'static str {
    match revision {
        Revision::Nov2024 => include_str!("schemas/2024-11-05.json"),
        Revision::Mar2025 => include_str!("schemas/2025-03-26.json"),
        Revision::Jun2025 => include_str!("schemas/2025-06-18.json"),
        Revision::Nov2025 => include_str!("schemas/2025-11-25.json"),
        Revision::Jul2026 => include_str!("schemas/2026-07-28.json"),
    }
}

fn is_base64(text: &str) -> bool {
    BASE64_STANDARD.decode(text.replace(['\r', '\n'], "")).is_ok()
}

impl Types {
    pub fn of(revision: Revision) -> Self {
        let mut schema: Value = serde_json::from_str(official_schema(revision)).expect("a built-in schema");
        // It leaves out fractions and null, which the TypeScript source allows.
        if let Some(any_value) = schema.pointer_mut("/$defs/JSONValue") {
            *any_value = json!({});
        }
        let types_key = if schema.get("$defs").is_some() {
            "$defs"
        } else {
            "definitions"
        };
        Self {
            revision,
            schema,
            types_key,
            compiled: RefCell::default(),
        }
    }

    fn validator(&self, name: &str) -> Option<Rc<Validator>> {
        let compile = || {
            self.schema[self.types_key].get(name)?;
            let mut schema = self.schema.clone();
            schema["$ref"] = format!("#/{}/{name}", self.types_key).into();
            let options = jsonschema::options()
                .should_validate_formats(true)
                .with_format("byte", is_base64);
            Some(Rc::new(options.build(&schema).expect("a built-in schema")))
        };
        self.compiled
            .borrow_mut()
            .entry(name.to_owned())
            .or_insert_with(compile)
            .clone()
    }

    /// The type of the request or notification that has this method.
    pub fn of_method(&self, method: &str) -> Option<&str> {
        for (name, definition) in self.schema[self.types_key].as_object()? {
            if !name.starts_with("Client") && definition["properties"]["method"]["const"] == method {
                return Some(name);
            }
        }
        None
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
        let Some(validator) = self.validator(name) else {
            return Vec::new();
        };
        validator
            .iter_errors(value)
            .take(MAX_MISFITS)
            .flat_map(|error| self.explain(&error))
            .collect()
    }

    fn explain(&self, error: &ValidationError) -> Vec<Misfit> {
        let place = error.instance_path().as_str();
        let value = error.instance();
        let misfit = match error.kind() {
            ValidationErrorKind::Required { property } => {
                Misfit::new(&format!("{place}/{}", json::as_text(property)), "is missing".to_owned())
            }
            ValidationErrorKind::Format { format } => {
                let wanted = match format.as_str() {
                    "byte" => "base64",
                    "uri" => "a URI",
                    "uri-template" => "a URI template",
                    other => other,
                };
                Misfit {
                    is_format: true,
                    ..Misfit::new(place, format!("is not {wanted}"))
                }
            }
            ValidationErrorKind::AnyOf { .. } => return self.explain_union(place, value),
            _ => {
                let said = text::excerpt(&error.masked_with("").to_string(), 160);
                Misfit::new(
                    place,
                    format!("is {}, which does not fit: it {said}", json::type_name(value)),
                )
            }
        };
        vec![misfit]
    }

    fn explain_union(&self, place: &str, value: &Value) -> Vec<Misfit> {
        let mut misfits = intended_type(place, value)
            .map(|name| self.misfits(name, value))
            .unwrap_or_default();
        for misfit in &mut misfits {
            misfit.place.insert_str(0, place);
        }
        if misfits.is_empty() {
            let found = match value["type"].as_str() {
                Some(name) => format!("has the type `{}`", text::excerpt(name, 40)),
                None => format!("is {}", json::type_name(value)),
            };
            misfits.push(Misfit::new(
                place,
                format!("{found}, and fits nothing that {} allows there", self.revision),
            ));
        }
        misfits
    }
}

/// Which member of a union a value was meant to be, so that its own mistake can be named.
fn intended_type(place: &str, value: &Value) -> Option<&'static str> {
    if !value.is_object() {
        return None;
    }
    let is_resource = place.ends_with("/resource") || place.starts_with("/contents/");
    match value["type"].as_str() {
        Some("text") => Some("TextContent"),
        Some("image") => Some("ImageContent"),
        Some("audio") => Some("AudioContent"),
        Some("resource") => Some("EmbeddedResource"),
        Some("resource_link") => Some("ResourceLink"),
        _ if is_resource && value.get("blob").is_some() => Some("BlobResourceContents"),
        _ if is_resource => Some("TextResourceContents"),
        _ => None,
    }
}
