//! Filters for expressions, beside Jinja's own.

use minijinja::value::ValueKind;
use minijinja::{Environment, Value};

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
    MATHS.into_iter().for_each(|(name, function)| environment.add_filter(name, move |number: f64| function(number)));
    environment.add_filter("truthy", |value: Value| {
        matches!(value.kind(), ValueKind::Seq | ValueKind::Map) || value.is_true()
    });
    environment.add_filter("js_length", |value: Value| match value.as_str() {
        Some(text) => Ok(Value::from(text.encode_utf16().count())),
        None if value.kind() == ValueKind::Seq => Ok(Value::from(value.len())),
        None => value.get_attr("length"),
    });
    environment.add_filter("index_of", |within: Value, wanted: Value| {
        let place = match within.as_str().zip(wanted.as_str()) {
            Some((text, part)) => text.find(part).map(|at| text[..at].encode_utf16().count()),
            None => within.try_iter()?.position(|item| item == wanted),
        };
        Ok::<_, minijinja::Error>(place.map_or(-1, |place| place as i64))
    });
    let as_json = |value: &Value| serde_json::to_value(value).unwrap_or_default();
    environment.add_filter("json_text", move |value: Value| crate::json::as_text(&as_json(&value)).into_owned());
    environment.add_filter("python_text", move |value: Value| {
        value.as_str().map_or_else(|| python(&as_json(&value)), str::to_owned)
    });
}

/// As Python prints it.
fn python(value: &serde_json::Value) -> String {
    use serde_json::Value::{Array, Bool, Null, Number, Object, String};
    match value {
        Null => "None".to_owned(),
        Bool(flag) => if *flag { "True" } else { "False" }.to_owned(),
        Number(number) => number.to_string(),
        String(text) if text.contains('\'') => value.to_string(),
        String(text) => format!("'{}'", crate::json::escape(text).replace("\\\"", "\"")),
        Array(items) => format!("[{}]", items.iter().map(python).collect::<Vec<_>>().join(", ")),
        Object(fields) => {
            let entries =
                fields.iter().map(|(key, field)| format!("{}: {}", python(&key.as_str().into()), python(field)));
            format!("{{{}}}", entries.collect::<Vec<_>>().join(", "))
        }
    }
}
