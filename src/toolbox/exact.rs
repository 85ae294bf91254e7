//! Carries numbers that a `Value` would round, such as 2^70 or 0.12345678901234567890, from text to text.
//!
//! `protect` turns each into a marked string before parsing, and `restore` turns it back after serialising.

use std::borrow::Cow;
use std::sync::LazyLock;

use regex::Regex;
use serde_json::{Number, Value};

const NUMBER: &str = r"-?(?:0|[1-9][0-9]*)(?:\.[0-9]+)?(?:[eE][-+]?[0-9]+)?";
const DIGITS_OF_DOUBLE: usize = 17;

/// Unicode's noncharacters, in an order that no server or client can know.
static MARK: LazyLock<String> = LazyLock::new(|| {
    let noncharacter = |byte: u8| char::from_u32(0xFDD0 + u32::from(byte % 32));
    uuid::Uuid::new_v4()
        .into_bytes()
        .into_iter()
        .filter_map(noncharacter)
        .collect()
});
/// Numbers of up to 15 digits with a short exponent are all safe.
static MAY_BE_ROUNDED: LazyLock<Regex> = LazyLock::new(|| pattern(r"[0-9][0-9.]{15}|[0-9][eE][-+]?[0-9]{3}"));
static STRING_OR_NUMBER: LazyLock<Regex> = LazyLock::new(|| pattern(&format!(r#"(?s)"(?:[^"\\]|\\.)*"?|{NUMBER}"#)));
static NUMBER_AND_QUOTE: LazyLock<Regex> = LazyLock::new(|| pattern(&format!(r#"\A{NUMBER}""#)));

fn pattern(written: &str) -> Regex {
    Regex::new(written).expect("a fixed pattern")
}

/// Borrowed if every number is safe as it is.
pub fn protect(json: &str) -> Cow<'_, str> {
    if !MAY_BE_ROUNDED.is_match(json) {
        return json.into();
    }
    let mut protected = String::new();
    let mut copied_to = 0;
    for token in STRING_OR_NUMBER.find_iter(json) {
        // A number in the place of a key is a mistake, and has to stay one.
        let is_key = json[token.end()..].trim_start().starts_with(':');
        if !is_key && !token.as_str().starts_with('"') && !is_safe(token.as_str()) {
            protected.extend([
                &json[copied_to..token.start()],
                "\"",
                MARK.as_str(),
                token.as_str(),
                "\"",
            ]);
            copied_to = token.end();
        }
    }
    if copied_to == 0 {
        return json.into();
    }
    (protected + &json[copied_to..]).into()
}

/// rmcp takes no request id beyond `i64`, so that is the limit for integers.
fn is_safe(number: &str) -> bool {
    if is_integer(number) {
        return number.parse::<i64>().is_ok();
    }
    let parsed = number.parse::<Number>();
    parsed.is_ok_and(|parsed| Decimal::of(&parsed.to_string()) == Decimal::of(number))
}

fn is_integer(number: &str) -> bool {
    !number.contains(['.', 'e', 'E'])
}

pub fn parse(json: &str) -> serde_json::Result<Value> {
    serde_json::from_str(&protect(json))
}

/// A number that was redacted or quoted in the meantime stays text, without its mark.
pub fn restore(json: &str) -> Cow<'_, str> {
    if !json.contains(MARK.as_str()) {
        return json.into();
    }
    let mut pieces = json.split(MARK.as_str());
    let mut restored = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let starts_string = restored.ends_with('"') && !restored.ends_with("\\\"");
        match piece.split_once('"') {
            Some((number, rest)) if starts_string && NUMBER_AND_QUOTE.is_match(piece) => {
                restored.pop();
                restored.extend([number, rest]);
            }
            _ => restored.push_str(piece),
        }
    }
    restored.into()
}

/// How a protected number was written.
pub fn spelling(value: &Value) -> Option<&str> {
    value.as_str()?.strip_prefix(MARK.as_str())
}

/// Whether it is a protected integer that `round` would turn into another.
pub fn is_huge_integer(value: &Value) -> bool {
    spelling(value).is_some_and(|number| is_integer(number) && number.parse::<u64>().is_err())
}

/// Puts the nearest ordinary number in the place of each protected one. One that has none becomes text.
pub fn round(value: &mut Value) {
    if let Some(number) = spelling(value) {
        *value = number.parse().map_or_else(|_| number.into(), Value::Number);
    } else if let Value::Array(items) = value {
        items.iter_mut().for_each(round);
    } else if let Value::Object(fields) = value {
        fields.values_mut().for_each(round);
    }
}

/// A number's value, however it is spelt.
#[derive(Debug, Default, PartialEq)]
pub struct Decimal {
    is_negative: bool,
    /// Without zeros at either end.
    digits: String,
    exponent: i128,
}

impl Decimal {
    /// `None` unless it is a number, ordinary or protected.
    pub fn of_value(value: &Value) -> Option<Self> {
        match value {
            Value::Number(number) => Some(Self::of(&number.to_string())),
            other => spelling(other).map(Self::of),
        }
    }

    /// C writes 0.1 as 0.10000000000000001, and stored runs and older recordings hold that as 0.1.
    pub fn is_same_as(&self, other: &Self) -> bool {
        self == other || (self.short_fraction().is_some() && self.short_fraction() == other.short_fraction())
    }

    /// The double that it stands for, if it is no integer and has no more digits than a double is written with.
    fn short_fraction(&self) -> Option<f64> {
        if self.exponent >= 0 || self.digits.len() > DIGITS_OF_DOUBLE {
            return None;
        }
        let sign = if self.is_negative { "-" } else { "" };
        let double: f64 = format!("{sign}{}e{}", self.digits, self.exponent).parse().ok()?;
        (double != 0.0).then_some(double)
    }

    fn of(number: &str) -> Self {
        let (mantissa, exponent) = number.split_once(['e', 'E']).unwrap_or((number, "0"));
        let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
        let all_digits = format!("{}{fraction}", whole.trim_start_matches('-'));
        let significant = all_digits.trim_end_matches('0');
        if significant.is_empty() {
            return Self::default();
        }
        let shift = (all_digits.len() - significant.len()) as i128 - fraction.len() as i128;
        Self {
            is_negative: whole.starts_with('-'),
            digits: significant.trim_start_matches('0').to_owned(),
            exponent: exponent.parse().unwrap_or(i128::MAX).saturating_add(shift),
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn every_number_keeps_its_value_and_every_text_stays_text(
            number in r"-?(0|[1-9][0-9]{0,30})(\.[0-9]{1,30})?([eE][-+]?[0-9]{1,4})?",
            around in r#"["\\:é ]{0,4}"#,
        ) {
            let text = Value::from(format!("{around}{number}{around}"));
            let written = parse(&format!("[{text},{number}]"))?.to_string();
            let restored = restore(&written);
            let spelt = restored.strip_prefix(&format!("[{text},")).and_then(|rest| rest.strip_suffix(']'));
            prop_assert_eq!(spelt.map(Decimal::of), Some(Decimal::of(&number)));
        }
    }

    #[test]
    fn spellings_of_one_number_are_equal_and_neighbours_are_not() {
        assert_eq!(Decimal::of("1500"), Decimal::of("0.0150E+5"));
        assert_eq!(Decimal::of("-0.0"), Decimal::of("0"));
        assert_ne!(Decimal::of("9007199254740993"), Decimal::of("9007199254740992.0"));
        assert_ne!(Decimal::of("-15"), Decimal::of("15"));
        assert_ne!(Decimal::of("150"), Decimal::of("15"));
    }
}
