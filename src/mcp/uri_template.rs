//! The URI templates of resources (RFC 6570).

use iri_string::spec::UriSpec;
use iri_string::template::UriTemplateStr;
use iri_string::template::simple_context::{self, SimpleContext};
use regex::Regex;
use serde_json::{Map, Value};

use crate::util::json::as_text;

#[derive(Debug, thiserror::Error)]
pub enum TemplateError {
    #[error("the URI is not a valid template: {0}")]
    Malformed(#[from] iri_string::template::Error),
    #[error("the URI has no {{{0}}}, so that value cannot be sent")]
    UnknownVariable(String),
    #[error("there is no value for {{{0}}} in the URI")]
    MissingValue(String),
}

#[derive(Clone, Copy)]
pub struct UriTemplate<'a>(&'a str);

impl<'a> UriTemplate<'a> {
    pub fn parse(text: &'a str) -> Result<Self, TemplateError> {
        UriTemplateStr::new(&in_ascii(text))?;
        Ok(Self(text))
    }

    /// The template of an item of `resources/templates/list`, if it has a valid one.
    pub fn of_listed(item: &'a Value) -> Option<Self> {
        Self::parse(item["uriTemplate"].as_str()?).ok()
    }

    pub fn as_str(self) -> &'a str {
        self.0
    }

    pub fn variables(self) -> impl Iterator<Item = &'a str> {
        self.expressions()
            .flat_map(UriTemplateStr::variables)
            .map(|name| name.as_str())
    }

    /// Each with its braces.
    fn expressions(self) -> impl Iterator<Item = &'a UriTemplateStr> {
        self.0
            .split_inclusive('}')
            .filter_map(|piece| UriTemplateStr::new(&piece[piece.find('{')?..]).ok())
    }

    /// Those in `{name}` and `{+name}`. Any other expression brings its own separator, and so can be left out.
    pub fn required_variables(self) -> impl Iterator<Item = &'a str> {
        self.expressions()
            .filter(|expression| !expression.as_str()[1..].starts_with(['#', '.', '/', ';', '?', '&']))
            .flat_map(UriTemplateStr::variables)
            .map(|name| name.as_str())
    }

    /// The same made-up value for each required variable.
    pub fn sample_values(self) -> Map<String, Value> {
        self.required_variables()
            .map(|name| (name.to_owned(), "1".into()))
            .collect()
    }

    pub fn expand(self, values: &Map<String, Value>) -> Result<String, TemplateError> {
        if let Some(name) = values.keys().find(|name| self.variables().all(|known| known != *name)) {
            return Err(TemplateError::UnknownVariable(name.clone()));
        }
        if let Some(name) = self
            .required_variables()
            .find(|name| values.get(*name).is_none_or(Value::is_null))
        {
            return Err(TemplateError::MissingValue(name.to_owned()));
        }
        let mut context = SimpleContext::new();
        for (name, value) in values {
            context.insert(name, template_value(value));
        }
        let template = in_ascii(self.0);
        Ok(UriTemplateStr::new(&template)?
            .expand::<UriSpec, _>(&context)?
            .to_string())
    }

    /// Whether some values give this URI.
    pub fn matches(self, uri: &str) -> bool {
        let mut pattern = String::from("^");
        for piece in self.as_str().split_inclusive('}') {
            let (literal, expression) = piece.split_once('{').unwrap_or((piece, ""));
            pattern += &literal_pattern(literal);
            pattern += expression_pattern(expression);
        }
        pattern += "$";
        Regex::new(&pattern).is_ok_and(|pattern| pattern.is_match(uri))
    }
}

/// The URI that an agent's call to the resource tool means: `uri`, with any other arguments as its variables.
pub fn uri_of_arguments(arguments: &Value) -> Result<Value, TemplateError> {
    let uri = &arguments["uri"];
    let Some(template) = uri.as_str().and_then(|uri| UriTemplate::parse(uri).ok()) else {
        return Ok(uri.clone());
    };
    if template.variables().next().is_none() {
        return Ok(uri.clone());
    }
    let mut values = Map::new();
    for name in template.variables().filter(|name| *name != "uri") {
        values.insert(name.to_owned(), arguments[name].clone());
    }
    template.expand(&values).map(Value::from)
}

fn template_value(value: &Value) -> simple_context::Value {
    let text = |value: &Value| as_text(value).into_owned();
    match value {
        Value::Null => simple_context::Value::Undefined,
        Value::Array(items) => simple_context::Value::List(items.iter().map(text).collect()),
        Value::Object(fields) => {
            simple_context::Value::Assoc(fields.iter().map(|(key, value)| (key.clone(), text(value))).collect())
        }
        scalar => text(scalar).into(),
    }
}

/// RFC 6570 has other characters percent-encoded, where iri-string refuses them.
fn in_ascii(text: &str) -> String {
    percent_encoding::utf8_percent_encode(text, percent_encoding::CONTROLS).to_string()
}

/// A URI that is written by hand may not be percent-encoded.
fn literal_pattern(literal: &str) -> String {
    format!("(?:{}|{})", regex::escape(literal), regex::escape(&in_ascii(literal)))
}

/// What an expression can expand to. It is given without its opening brace.
fn expression_pattern(expression: &str) -> &'static str {
    let is_one_segment = !expression.contains(['*', ',']);
    match expression.chars().next() {
        None => "",
        Some('+') => ".*",
        Some('#') => "(?:#.*)?",
        Some('.') => r"(?:\.[^/?#]*)?",
        Some('/') if is_one_segment => "(?:/[^/?#]*)?",
        Some('/') => "(?:/[^?#]*)?",
        Some(';') => "(?:;[^/?#]*)?",
        Some('?') => r"(?:\?[^#]*)?",
        Some('&') => "(?:&[^#]*)?",
        // FastMCP lets `{path*}` span segments.
        Some(_) if expression.contains('*') => "[^?#]*",
        Some(_) => "[^/?#]*",
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::json;

    use super::*;

    #[test]
    fn a_uri_of_another_template_does_not_match() {
        let matches = |template, uri| UriTemplate::parse(template).unwrap().matches(uri);
        assert!(matches("note://{id}", "note://a"));
        assert!(!matches("note://{id}", "note://a/comments"));
        assert!(!matches("note://all{?tag}", "note://allergies"));
        assert!(matches("file:///{+path}", "file:///a/b"));
    }

    #[test]
    fn an_agent_gives_a_uri_or_a_template_with_its_values() {
        assert_eq!(uri_of_arguments(&json!({"uri": "note://é b"})).unwrap(), "note://é b");
        assert_eq!(
            uri_of_arguments(&json!({"uri": "note://{id}{?tag}", "id": "a b"})).unwrap(),
            "note://a%20b"
        );
        assert!(matches!(
            uri_of_arguments(&json!({"uri": "note://{id}"})),
            Err(TemplateError::MissingValue(_))
        ));
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn every_expansion_matches_its_template(
            text in r"x://(([a/é.]){0,2}\{[+#./;?&]?[ab]\*?(,[ab])?\}){1,3}",
            value in "[a/?#&é ]{0,4}",
        ) {
            let template = UriTemplate::parse(&text).unwrap();
            let value_of = |name| if name == "a" { json!(value) } else { json!([value, "z"]) };
            let values = template.variables().map(|name| (name.to_owned(), value_of(name))).collect();
            let uri = template.expand(&values).unwrap();
            prop_assert!(template.matches(&uri), "{}", uri);
        }
    }
}
