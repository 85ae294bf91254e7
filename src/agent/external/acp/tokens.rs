//! Counts the tokens that a program reports during a turn.

use serde_json::Value;
use serde_json_path::JsonPath;

use crate::agent::external::profile::TokenPaths;
use crate::record::Usage;

pub fn count(message: &Value, paths: &TokenPaths, usage: &mut Usage) {
    add(message, &paths.input, &mut usage.input_tokens);
    add(message, &paths.cached, &mut usage.cached_tokens);
    add(message, &paths.output, &mut usage.output_tokens);
}

fn add(message: &Value, paths: &[JsonPath], sum: &mut Option<u64>) {
    let found = paths.iter().flat_map(|path| path.query(message));
    for tokens in found.filter_map(Value::as_u64) {
        *sum = Some(sum.unwrap_or(0).saturating_add(tokens));
    }
}
