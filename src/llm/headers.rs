//! The extra headers that a user has a provider's requests carry, as gateways need.

use reqwest::header::{HeaderMap, HeaderName, HeaderValue};

use crate::util::secrets;

/// It never quotes the line, which may hold a secret.
#[derive(Debug, thiserror::Error)]
#[error("line {line} of {variable} is not a header; write `Name: value`, one on each line")]
pub struct BadHeader {
    variable: String,
    line: usize,
}

/// Reads `Name: value` lines, and learns the secrets among them. A written `\n` also ends a line.
pub fn parse(variable: &str, written: &str) -> Result<HeaderMap, BadHeader> {
    let mut headers = HeaderMap::new();
    for (index, line) in written.replace("\\n", "\n").lines().enumerate() {
        if line.trim().is_empty() {
            continue;
        }
        let Some((name, value)) = parse_line(line) else {
            return Err(BadHeader {
                variable: variable.to_owned(),
                line: index + 1,
            });
        };
        headers.append(name, value);
    }
    Ok(headers)
}

fn parse_line(line: &str) -> Option<(HeaderName, HeaderValue)> {
    let (name, value) = line.split_once(':')?;
    let name = name.trim();
    let value = value.trim();
    secrets::add_named(name, value);
    if looks_like_credential(value) {
        secrets::add_token(value);
    }
    let mut value = HeaderValue::from_str(value).ok()?;
    value.set_sensitive(true);
    Some((name.parse().ok()?, value))
}

/// Gateways name their headers freely, so the value has to tell.
fn looks_like_credential(value: &str) -> bool {
    let has_scheme = ["bearer ", "basic "]
        .iter()
        .any(|scheme| value.to_lowercase().starts_with(scheme));
    let is_opaque = value.len() >= 16 && !value.contains(' ') && !value.contains("://");
    has_scheme || is_opaque
}
