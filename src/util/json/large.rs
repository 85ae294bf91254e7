//! Reads and writes JSON that may be very large, with no copy beyond the result.
//!
//! A buffer that grows leaves its earlier copies behind, and serde_json has one for writing and one for escapes.

use std::fmt;
use std::io::{self, Write};

use serde::Deserializer;
use serde::de::{Error, MapAccess, SeqAccess, Visitor};
use serde_json::value::RawValue;
use serde_json::{Map, Value};

/// Up to this size, copies do not matter.
const SMALL_BYTES: usize = 1 << 20;
/// How much of a long string is unescaped at a time.
const PIECE_BYTES: usize = 16 << 10;
/// Each level reads the text once more, and MCP has its long strings near the top.
const MAX_LEVELS: usize = 6;

/// Gives what `serde_json::from_str` does.
pub fn parse(text: &str) -> serde_json::Result<Value> {
    if text.len() <= SMALL_BYTES {
        return serde_json::from_str(text);
    }
    let parser = PieceParser {
        piece_bytes: PIECE_BYTES,
        levels_left: MAX_LEVELS,
    };
    // Only the whole text gives an error its true position.
    parser.parse(text).or_else(|_| serde_json::from_str(text))
}

#[derive(Clone, Copy)]
struct PieceParser {
    piece_bytes: usize,
    levels_left: usize,
}

impl PieceParser {
    fn parse(self, text: &str) -> serde_json::Result<Value> {
        if text.len() <= self.piece_bytes || self.levels_left == 0 || !text.contains('\\') {
            return serde_json::from_str(text);
        }
        if let Some(escaped) = text.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')) {
            return self.unescape(escaped).map(Value::String);
        }
        let below = Self {
            levels_left: self.levels_left - 1,
            ..self
        };
        let mut reader = serde_json::Deserializer::from_str(text);
        let value = reader.deserialize_any(below)?;
        reader.end()?;
        Ok(value)
    }

    fn unescape(self, mut escaped: &str) -> serde_json::Result<String> {
        let mut text = String::with_capacity(escaped.len());
        while !escaped.is_empty() {
            let (piece, rest) = escaped.split_at(self.end_of_piece(escaped));
            text += &serde_json::from_str::<String>(&format!("\"{piece}\""))?;
            escaped = rest;
        }
        Ok(text)
    }

    /// Never inside an escape, nor between the halves of a surrogate pair.
    fn end_of_piece(self, escaped: &str) -> usize {
        let mut end = 0;
        while end < self.piece_bytes.min(escaped.len()) {
            end += match escaped.as_bytes()[end..] {
                [b'\\', b'u', b'd' | b'D', b'8' | b'9' | b'a' | b'b' | b'A' | b'B', ..] => 12,
                [b'\\', b'u', ..] => 6,
                [b'\\', ..] => 2,
                _ => 1,
            };
        }
        escaped.ceil_char_boundary(end)
    }
}

impl<'de> Visitor<'de> for PieceParser {
    type Value = Value;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a list or an object")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<Value, A::Error> {
        let mut items = Vec::new();
        while let Some(item) = list.next_element::<&RawValue>()? {
            items.push(self.parse(item.get()).map_err(Error::custom)?);
        }
        Ok(items.into())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut object: A) -> Result<Value, A::Error> {
        let mut fields = Map::new();
        while let Some((key, field)) = object.next_entry::<String, &RawValue>()? {
            fields.insert(key, self.parse(field.get()).map_err(Error::custom)?);
        }
        Ok(fields.into())
    }
}

/// Gives what `serde_json::value::to_raw_value` does.
pub fn to_raw(value: &Value) -> serde_json::Result<Box<RawValue>> {
    if string_bytes(value) <= SMALL_BYTES {
        return serde_json::value::to_raw_value(value);
    }
    let mut length = ByteCount(0);
    serde_json::to_writer(&mut length, value)?;
    let mut bytes = Vec::with_capacity(length.0);
    serde_json::to_writer(&mut bytes, value)?;
    RawValue::from_string(String::from_utf8(bytes).map_err(Error::custom)?)
}

fn string_bytes(value: &Value) -> usize {
    match value {
        Value::String(text) => text.len(),
        Value::Array(items) => items.iter().map(string_bytes).sum(),
        Value::Object(fields) => fields.values().map(string_bytes).sum(),
        Value::Null | Value::Bool(_) | Value::Number(_) => 0,
    }
}

struct ByteCount(usize);

impl Write for ByteCount {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0 += bytes.len();
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// What is left of `text` after the value, if it starts with the value exactly as we would write it.
pub fn strip_written<'t>(text: &'t str, value: &Value) -> Option<&'t str> {
    let mut unmatched = Unmatched(text.as_bytes());
    serde_json::to_writer(&mut unmatched, value).ok()?;
    text.get(text.len() - unmatched.0.len()..)
}

/// Takes only the bytes that it starts with.
struct Unmatched<'t>(&'t [u8]);

impl Write for Unmatched<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.write_all(bytes).map(|()| bytes.len())
    }

    fn write_all(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.0 = self.0.strip_prefix(bytes).ok_or(io::ErrorKind::InvalidData)?;
        Ok(())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    const PART: &str = r#"a|界|🙂|"|\\\\|\\n|\\"|\\/|\\u0041|\\ud83d\\ude42|\\uD83D\\uDE42|\\ud83d|\\ude42|\\u00|\\"#;

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn pieces_give_what_the_whole_does(parts in prop::collection::vec(PART, 0..6), piece_bytes in 1..9_usize) {
            let string = format!("\"{}\"", parts.concat());
            let parser = PieceParser { piece_bytes, levels_left: 3 };
            for text in [format!(r#" {{"b": 1, "z": [1.50, {string}, [[{string}]]], "b": {string}}} "#), string] {
                let in_pieces = parser.parse(&text).ok().map(|value| value.to_string());
                let whole = serde_json::from_str::<Value>(&text).ok().map(|value| value.to_string());
                prop_assert_eq!(in_pieces, whole);
            }
        }
    }
}
