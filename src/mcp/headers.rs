//! The HTTP headers that mirror parts of a request, from revision 2026-07-28.

use base64::prelude::{BASE64_STANDARD, Engine};
use reqwest::header::{HeaderMap, HeaderName, HeaderValue};
use serde_json::Value;

const ANNOTATION: &str = "x-mcp-header";

/// An argument that the tool's schema wants repeated in a header.
#[derive(Clone)]
pub struct Mirrored {
    pub header: HeaderName,
    pub path: Vec<String>,
}

pub fn for_request(method: &str, params: &Value, mirrored: &[Mirrored]) -> HeaderMap {
    let mut headers = HeaderMap::new();
    let name = match method {
        "tools/call" | "prompts/get" => params["name"].as_str(),
        "resources/read" => params["uri"].as_str(),
        "tasks/get" | "tasks/update" | "tasks/cancel" => params["taskId"].as_str(),
        _ => None,
    };
    headers.extend(encode(method).map(|value| (HeaderName::from_static("mcp-method"), value)));
    headers.extend(name.and_then(encode).map(|value| (HeaderName::from_static("mcp-name"), value)));
    for Mirrored { header, path } in mirrored {
        let value = match path.iter().fold(&params["arguments"], |value, key| &value[key]) {
            Value::String(text) => encode(text),
            value @ (Value::Number(_) | Value::Bool(_)) => encode(&value.to_string()),
            _ => None,
        };
        headers.extend(value.map(|value| (header.clone(), value)));
    }
    headers
}

fn encode(text: &str) -> Option<HeaderValue> {
    let looks_encoded = text.starts_with("=?base64?") && text.ends_with("?=");
    let is_plain = text.bytes().all(|byte| (b' '..=b'~').contains(&byte)) && text.trim() == text && !looks_encoded;
    let text = if is_plain { text.to_owned() } else { format!("=?base64?{}?=", BASE64_STANDARD.encode(text)) };
    HeaderValue::try_from(text).ok()
}

/// The mirrored arguments of a tool, or why a client must reject the tool.
pub fn mirrored_in(schema: &Value) -> Result<Vec<Mirrored>, String> {
    let mut found = Vec::new();
    collect(schema, Some(&[]), &mut found)?;
    Ok(found)
}

/// `path` is `None` once the way here has passed through anything but `properties`.
fn collect(schema: &Value, path: Option<&[String]>, found: &mut Vec<Mirrored>) -> Result<(), String> {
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
                let name = value.as_str().filter(|name| !name.is_empty());
                let header = name.and_then(|name| HeaderName::try_from(format!("mcp-param-{name}")).ok());
                let header = header.ok_or_else(|| format!("{ANNOTATION} {value} is not a header name"))?;
                let path = path
                    .filter(|path| !path.is_empty())
                    .ok_or_else(|| format!("{ANNOTATION} {value} is not on a plain property"))?;
                let types = schema["type"].as_array().map_or(std::slice::from_ref(&schema["type"]), Vec::as_slice);
                let is_plain = |kind: &Value| matches!(kind.as_str(), Some("string" | "integer" | "boolean"));
                if !types.iter().any(is_plain) || !types.iter().all(|kind| is_plain(kind) || kind == "null") {
                    return Err(format!("{ANNOTATION} {value} is not on a string, integer or boolean"));
                }
                if found.iter().any(|other| other.header == header) {
                    return Err(format!("{ANNOTATION} {value} is used twice"));
                }
                found.push(Mirrored { header, path: path.to_vec() });
            }
            "const" | "default" | "enum" | "examples" => {}
            _ => collect(value, None, found)?,
        }
    }
    Ok(())
}
