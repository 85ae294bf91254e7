//! JSON Schema: the draft that `$schema` names, else 2020-12. A remote `$ref` is never fetched.

use serde_json::Value;

use crate::util::text;

const MAX_FAULTS_SHOWN: usize = 5;

pub struct Schema(Box<jsonschema::Validator>);

impl Schema {
    pub fn compile(schema: &Value) -> Result<Self, String> {
        let validator = jsonschema::validator_for(schema).map_err(|error| text::excerpt(&error.to_string(), 300))?;
        Ok(Self(Box::new(validator)))
    }

    pub fn check(&self, value: &Value) -> Result<(), String> {
        self.check_with(value, |error| error.to_string())
    }

    /// For a value that may be someone's data.
    pub fn check_without_quoting(&self, value: &Value) -> Result<(), String> {
        self.check_with(value, |error| error.masked_with("the value").to_string())
    }

    fn check_with(&self, value: &Value, word: impl Fn(&jsonschema::ValidationError) -> String) -> Result<(), String> {
        if self.0.is_valid(value) {
            return Ok(());
        }
        let describe = |error: jsonschema::ValidationError| match error.instance_path().as_str() {
            "" => text::excerpt(&word(&error), 200),
            place => format!("at {place}, {}", text::excerpt(&word(&error), 200)),
        };
        Err(self.0.iter_errors(value).take(MAX_FAULTS_SHOWN).map(describe).collect::<Vec<_>>().join("; "))
    }
}
