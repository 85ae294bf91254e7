//! Finds arguments whose name calls for a format or a unit that is stated nowhere.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use crate::mcp::Tool;
use crate::util::json::sample;
use crate::util::json::sample::Sampler;

/// Something that has to be said of some arguments.
pub struct Need {
    /// The last word of such an argument's name.
    names: &'static [&'static str],
    types: &'static [&'static str],
    /// Keys of a schema that say it.
    keywords: &'static [&'static str],
    /// Words that say it.
    statement: LazyLock<Regex>,
}

#[rustfmt::skip]
pub static FORMAT: Need = Need {
    names: &[
        "date", "time", "datetime", "timestamp", "since", "until", "deadline", "due", "at", "timezone", "duration",
        "phone", "country", "currency", "locale", "color", "colour",
    ],
    types: &["string"],
    keywords: &["format", "pattern", "enum", "const", "examples", "default"],
    statement: LazyLock::new(|| {
        let pattern = r"(?i)\b(e\.g|such as|example|like|one of|format|iso|rfc|iana|yyyy|hh:mm|unix|epoch|hex|code)|\d";
        Regex::new(pattern).expect("a fixed pattern")
    }),
};

#[rustfmt::skip]
pub static UNIT: Need = Need {
    names: &[
        "timeout", "duration", "delay", "interval", "ttl", "time", "timestamp", "amount", "price", "cost", "budget",
        "distance", "radius", "weight", "speed",
    ],
    types: &["number", "integer"],
    keywords: &["format", "enum", "const"],
    statement: LazyLock::new(|| {
        let pattern = r"(?ix)[$€£%]|\b(
            \w*second|sec|ms|minute|hour|day|week|month|year|unix|epoch|cent|dollar|euro|usd|eur|gbp|currency|unit
            |\w*met(er|re)|km|mile|mph|foot|feet|pixel|px|\w*gram|kg|pound|lb|percent|token|point
        )s?\b";
        Regex::new(pattern).expect("a fixed pattern")
    }),
};

pub fn lacking(tools: &[Tool], need: &Need) -> Vec<String> {
    let mut found = Vec::new();
    for tool in tools {
        let sampler = Sampler::new(tool.input_schema(), "");
        let whole = sampler.flat(tool.input_schema());
        for (name, schema) in sample::properties(&whole) {
            let schema = sampler.flat(schema);
            if need.applies_to(name, &schema) && !need.is_met(name, &schema, tool) {
                found.push(format!("{}.{name}", tool.name));
            }
        }
    }
    found
}

impl Need {
    fn applies_to(&self, name: &str, schema: &Value) -> bool {
        let last_word = sample::words(name).pop().unwrap_or_default();
        let types = schema["type"]
            .as_array()
            .map_or(std::slice::from_ref(&schema["type"]), Vec::as_slice);
        self.names.contains(&last_word.as_str())
            && self.types.iter().any(|wanted| types.iter().any(|kind| kind == wanted))
    }

    fn is_met(&self, name: &str, schema: &Value, tool: &Tool) -> bool {
        let spaced_name = sample::words(name).join(" ");
        let texts = [
            &spaced_name,
            schema["description"].as_str().unwrap_or_default(),
            tool.description(),
        ];
        self.keywords.iter().any(|key| !schema[key].is_null()) || texts.iter().any(|text| self.statement.is_match(text))
    }
}
