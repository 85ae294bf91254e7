//! A tool's arguments, which the page sends as text so that no number is rounded on the way.

use std::collections::BTreeMap;

use serde_json::value::RawValue;
use serde_json::{Map, Number, Value};

use super::error::ApiError;

/// Refuses a number that would reach the server as another.
pub fn parse(written: &str) -> Result<Value, ApiError> {
    let arguments: Map<String, Value> = serde_json::from_str(written).map_err(ApiError::BadArguments)?;
    check_numbers(written.trim(), "")?;
    Ok(arguments.into())
}

/// `json` is valid, and is the value of `field`.
fn check_numbers(json: &str, field: &str) -> Result<(), ApiError> {
    if let Ok(members) = serde_json::from_str::<BTreeMap<String, &RawValue>>(json) {
        let dot = if field.is_empty() { "" } else { "." };
        for (name, member) in members {
            check_numbers(member.get(), &format!("{field}{dot}{name}"))?;
        }
    } else if let Ok(items) = serde_json::from_str::<Vec<&RawValue>>(json) {
        for (index, item) in items.iter().enumerate() {
            check_numbers(item.get(), &format!("{field}[{index}]"))?;
        }
    } else if let Ok(number) = serde_json::from_str::<Number>(json) {
        let sent = number.to_string();
        if significant_digits(&sent) != significant_digits(json) {
            return Err(ApiError::InexactNumber {
                field: field.to_owned(),
                typed: json.to_owned(),
                sent,
            });
        }
    }
    Ok(())
}

fn significant_digits(number: &str) -> String {
    let mantissa = number.split(['e', 'E']).next().unwrap_or_default();
    mantissa.replace(['-', '.'], "").trim_matches('0').to_owned()
}
