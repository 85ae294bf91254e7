//! JSON Schema: the draft that `$schema` names, else 2020-12. A remote `$ref` is never fetched.

use std::fmt;

use jsonschema::{ValidationError, Validator};
use serde_json::Value;

use crate::util::text;

const MAX_VIOLATIONS_SHOWN: usize = 5;

pub struct Schema(Box<Validator>);

#[derive(Debug, thiserror::Error)]
#[error("{}", text::excerpt(&.0.to_string(), 300))]
pub struct InvalidSchema(Box<ValidationError<'static>>);

/// The first few ways in which a value breaks a schema.
#[derive(Debug, thiserror::Error)]
pub struct Violations(Vec<Violation>);

#[derive(Debug)]
struct Violation {
    /// A JSON pointer into the value.
    place: String,
    /// In the validator's words.
    what: String,
}

impl Schema {
    pub fn compile(schema: &Value) -> Result<Self, InvalidSchema> {
        match jsonschema::validator_for(schema) {
            Ok(validator) => Ok(Self(Box::new(validator))),
            Err(error) => Err(InvalidSchema(Box::new(error))),
        }
    }

    pub fn check(&self, value: &Value) -> Result<(), Violations> {
        self.check_with(value, |error| error.to_string())
    }

    /// For a value that may be someone's data.
    pub fn check_without_quoting(&self, value: &Value) -> Result<(), Violations> {
        self.check_with(value, |error| error.masked_with("the value").to_string())
    }

    fn check_with(&self, value: &Value, describe: impl Fn(&ValidationError) -> String) -> Result<(), Violations> {
        if self.0.is_valid(value) {
            return Ok(());
        }
        let mut violations = Vec::new();
        for error in self.0.iter_errors(value).take(MAX_VIOLATIONS_SHOWN) {
            let place = error.instance_path().as_str().to_owned();
            violations.push(Violation {
                place,
                what: text::excerpt(&describe(&error), 200),
            });
        }
        Err(Violations(violations))
    }
}

impl fmt::Display for Violations {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        for (index, Violation { place, what }) in self.0.iter().enumerate() {
            if index > 0 {
                f.write_str("; ")?;
            }
            if !place.is_empty() {
                write!(f, "at {place}, ")?;
            }
            f.write_str(what)?;
        }
        Ok(())
    }
}
