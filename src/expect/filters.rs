//! Filters for expressions, beside Jinja's own.

use minijinja::value::{Serde, ValueKind};
use minijinja::{Environment, Error, ErrorKind, Value};
use serde_json::Value as Json;

use crate::util::json;

type Function = fn(f64) -> f64;

pub const MATHS: [(&str, Function); 13] = [
    ("floor", f64::floor),
    ("ceil", f64::ceil),
    ("trunc", f64::trunc),
    ("sqrt", f64::sqrt),
    ("cbrt", f64::cbrt),
    ("exp", f64::exp),
    ("log", f64::ln),
    ("ln", f64::ln),
    ("log2", f64::log2),
    ("log10", f64::log10),
    ("sin", f64::sin),
    ("cos", f64::cos),
    ("tan", f64::tan),
];

pub fn add_to(environment: &mut Environment) {
    for (name, function) in MATHS {
        environment.add_filter(name, move |number: f64| function(number));
    }
    environment.add_filter("truthy", |value: Value| {
        let is_no_number = f64::try_from(value.clone()).is_ok_and(f64::is_nan);
        matches!(value.kind(), ValueKind::Seq | ValueKind::Map) || value.is_true() && !is_no_number
    });
    environment.add_filter("number", number);
    environment.add_filter("remainder", |value: Value, by: Value| {
        Ok::<_, Error>(number(value)? % number(by)?)
    });
    environment.add_filter("same_as", |a: Value, b: Value| {
        Ok::<_, Error>(json::equal(&known(&a)?, &known(&b)?))
    });
    environment.add_filter("order", |a: Value, b: Value| match (known(&a)?, known(&b)?) {
        (Json::Number(a), Json::Number(b)) => Ok(json::compare(&a, &b) as i8),
        (Json::String(a), Json::String(b)) => Ok(a.cmp(&b) as i8),
        (a, b) => Err(unusable(format!(
            "it orders a {} against a {}",
            json::type_name(&a),
            json::type_name(&b)
        ))),
    });
    environment.add_filter("like", |text: Value, other: Value| {
        let typed = text
            .as_str()
            .and_then(|text| serde_json::from_str::<Json>(text).ok())
            .map(|typed| Value::from(Serde(typed)));
        typed
            .filter(|typed| typed.kind() == other.kind() && other.as_str().is_none())
            .unwrap_or(text)
    });
    environment.add_filter("js_length", |value: Value| match value.as_str() {
        Some(text) => Ok(Value::from(text.encode_utf16().count())),
        None if value.kind() == ValueKind::Seq => Ok(Value::from(value.len())),
        None => value.get_attr("length"),
    });
    environment.add_filter("index_of", |within: Value, wanted: Value| {
        let place = match (known(&within)?, known(&wanted)?) {
            (Json::String(text), Json::String(part)) => text.find(&part).map(|at| text[..at].encode_utf16().count()),
            (Json::Array(items), wanted) => items.iter().position(|item| json::equal(item, &wanted)),
            (other, _) => return Err(unusable(format!("it looks for that in a {}", json::type_name(&other)))),
        };
        Ok(place.map_or(-1, |place| place as i64))
    });
    environment.add_filter("json_text", |value: Value| {
        known(&value).map(|value| json::as_text(&value).into_owned())
    });
    environment.add_filter("python_text", |value: Value| {
        known(&value).map(|value| value.as_str().map_or_else(|| python(&value), str::to_owned))
    });
}

fn unusable(why: String) -> Error {
    Error::new(ErrorKind::InvalidOperation, why)
}

fn known(value: &Value) -> Result<Json, Error> {
    serde_json::to_value(value)
        .ok()
        .filter(|_| !value.is_undefined())
        .ok_or_else(|| unusable("a value is missing".to_owned()))
}

fn number(value: Value) -> Result<f64, Error> {
    known(&value)?
        .as_f64()
        .ok_or_else(|| unusable(format!("a {} is no number", value.kind())))
}

/// As Python prints it.
fn python(value: &Json) -> String {
    use serde_json::Value::{Array, Bool, Null, Number, Object, String};
    match value {
        Null => "None".to_owned(),
        Bool(flag) => if *flag { "True" } else { "False" }.to_owned(),
        Number(number) => number.to_string(),
        String(text) if text.contains('\'') => value.to_string(),
        String(text) => format!("'{}'", json::escape(text).replace("\\\"", "\"")),
        Array(items) => format!("[{}]", items.iter().map(python).collect::<Vec<_>>().join(", ")),
        Object(fields) => {
            let entries = fields
                .iter()
                .map(|(key, field)| format!("{}: {}", python(&key.as_str().into()), python(field)));
            format!("{{{}}}", entries.collect::<Vec<_>>().join(", "))
        }
    }
}
