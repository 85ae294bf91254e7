//! The HTTP headers that mirror parts of a request, from revision 2026-07-28.

use base64::prelude::{BASE64_STANDARD, Engine};
use reqwest::header::{HeaderMap, HeaderName, HeaderValue};
use serde_json::Value;

use crate::util::json;

const ANNOTATION: &str = "x-mcp-header";

/// An argument that the tool's schema wants repeated in a header.
#[derive(Clone)]
pub struct Mirrored {
    pub header: HeaderName,
    pub path: Vec<String>,
}

/// Why a client must reject a tool. Each variant holds the value of the annotation.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum MirrorError {
    #[error("{ANNOTATION} {0} is not a header name")]
    BadName(Box<Value>),
    #[error("{ANNOTATION} {0} is not on a plain property")]
    BadPlace(Box<Value>),
    #[error("{ANNOTATION} {0} is not on a string, integer or boolean")]
    BadType(Box<Value>),
    #[error("{ANNOTATION} {0} is used twice")]
    Repeated(Box<Value>),
}

pub fn for_request(method: &str, params: &Value, mirrored: &[Mirrored]) -> HeaderMap {
    let mut headers = HeaderMap::new();
    if let Some(value) = encode(method) {
        headers.insert("mcp-method", value);
    }
    let name = match method {
        "tools/call" | "prompts/get" => params["name"].as_str(),
        "resources/read" => params["uri"].as_str(),
        "tasks/get" | "tasks/update" | "tasks/cancel" => params["taskId"].as_str(),
        _ => None,
    };
    if let Some(value) = name.and_then(encode) {
        headers.insert("mcp-name", value);
    }
    for Mirrored { header, path } in mirrored {
        let argument = path.iter().fold(&params["arguments"], |value, key| &value[key]);
        let value = match argument {
            Value::String(text) => encode(text),
            Value::Number(_) | Value::Bool(_) => encode(&argument.to_string()),
            _ => None,
        };
        if let Some(value) = value {
            headers.insert(header.clone(), value);
        }
    }
    headers
}

fn encode(text: &str) -> Option<HeaderValue> {
    let looks_encoded = text.starts_with("=?base64?") && text.ends_with("?=");
    let is_plain = text.bytes().all(|byte| (b' '..=b'~').contains(&byte)) && text.trim() == text && !looks_encoded;
    let text = if is_plain {
        text.to_owned()
    } else {
        format!("=?base64?{}?=", BASE64_STANDARD.encode(text))
    };
    HeaderValue::try_from(text).ok()
}

/// The mirrored arguments of a tool, or why a client must reject the tool.
pub fn mirrored_in(schema: &Value) -> Result<Vec<Mirrored>, MirrorError> {
    let mut found = Vec::new();
    collect(schema, Some(&[]), &mut found)?;
    Ok(found)
}

/// `path` is `None` once the way here has passed through anything but `properties`.
fn collect(schema: &Value, path: Option<&[String]>, found: &mut Vec<Mirrored>) -> Result<(), MirrorError> {
    if let Value::Array(schemas) = schema {
        return schemas.iter().try_for_each(|schema| collect(schema, None, found));
    }
    for (keyword, value) in schema.as_object().into_iter().flatten() {
        match keyword.as_str() {
            "properties" => {
                for (name, property) in value.as_object().into_iter().flatten() {
                    let path = path.map(|path| [path, std::slice::from_ref(name)].concat());
                    collect(property, path.as_deref(), found)?;
                }
            }
            ANNOTATION => {
                let mirrored = read_annotation(value, schema, path)?;
                if found.iter().any(|other| other.header == mirrored.header) {
                    return Err(MirrorError::Repeated(value.clone().into()));
                }
                found.push(mirrored);
            }
            "const" | "default" | "enum" | "examples" => {}
            _ => collect(value, None, found)?,
        }
    }
    Ok(())
}

fn read_annotation(annotation: &Value, schema: &Value, path: Option<&[String]>) -> Result<Mirrored, MirrorError> {
    let written = || Box::new(annotation.clone());
    let name = annotation.as_str().filter(|name| !name.is_empty());
    let Some(header) = name.and_then(|name| HeaderName::try_from(format!("mcp-param-{name}")).ok()) else {
        return Err(MirrorError::BadName(written()));
    };
    let Some(path) = path.filter(|path| !path.is_empty()) else {
        return Err(MirrorError::BadPlace(written()));
    };
    let types = json::one_or_all(&schema["type"]);
    let is_plain = |name: &Value| matches!(name.as_str(), Some("string" | "integer" | "boolean"));
    if !types.iter().any(is_plain) || !types.iter().all(|name| is_plain(name) || name == "null") {
        return Err(MirrorError::BadType(written()));
    }
    Ok(Mirrored {
        header,
        path: path.to_vec(),
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_value_that_a_header_cannot_hold_is_sent_as_base64() {
        assert_eq!(encode("eu-west").unwrap(), "eu-west");
        assert_eq!(encode("é").unwrap(), "=?base64?w6k=?=");
        assert_eq!(encode(" a").unwrap(), "=?base64?IGE=?=");
    }

    #[test]
    fn an_annotation_needs_a_plain_property_and_a_name_of_its_own() {
        let error = |properties| mirrored_in(&json!({"properties": properties})).err();
        let region = json!({"type": "string", ANNOTATION: "Region"});
        assert_eq!(error(json!({"a": region})), None);
        assert!(matches!(
            error(json!({"a": region, "b": region})),
            Some(MirrorError::Repeated(_))
        ));
        assert!(matches!(
            error(json!({"a": {"items": region}})),
            Some(MirrorError::BadPlace(_))
        ));
        assert!(matches!(
            error(json!({"a": {"type": "number", ANNOTATION: "A"}})),
            Some(MirrorError::BadType(_))
        ));
        assert!(matches!(
            error(json!({"a": {"type": "string", ANNOTATION: "a b"}})),
            Some(MirrorError::BadName(_))
        ));
    }
}
