//! Comparing JSON values and picking parts of them.

pub mod changing;
mod mask;
mod path;
pub mod sample;

pub use mask::Mask;
pub use path::Path;
use serde_json::{Number, Value};

/// Equality in which `1` and `1.0` are the same number, and integers keep all 64 bits.
pub fn equal(a: &Value, b: &Value) -> bool {
    match (a, b) {
        (Value::Number(a), Value::Number(b)) => compare(a, b).is_eq(),
        (Value::Array(a), Value::Array(b)) => a.len() == b.len() && a.iter().zip(b).all(|(a, b)| equal(a, b)),
        (Value::Object(a), Value::Object(b)) => {
            a.len() == b.len() && a.iter().all(|(key, a)| b.get(key).is_some_and(|b| equal(a, b)))
        }
        _ => a == b,
    }
}

pub fn compare(a: &Number, b: &Number) -> std::cmp::Ordering {
    match (a.as_i128(), b.as_i128()) {
        (Some(a), Some(b)) => a.cmp(&b),
        _ => a.as_f64().partial_cmp(&b.as_f64()).unwrap_or(std::cmp::Ordering::Equal),
    }
}

/// Whether everything in `part` is in `whole`. Each item of a list needs an item of its own, in any order.
pub fn is_subset(part: &Value, whole: &Value) -> bool {
    match (part, whole) {
        (Value::Object(part), Value::Object(whole)) => {
            part.iter().all(|(key, part)| whole.get(key).is_some_and(|whole| is_subset(part, whole)))
        }
        (Value::Array(part), Value::Array(whole)) => {
            let fits = |index: usize, item: usize| is_subset(&part[index], &whole[item]);
            let mut owners = vec![None; whole.len()];
            (0..part.len()).all(|index| claim(index, &fits, &mut owners, &mut vec![false; whole.len()]))
        }
        _ => equal(part, whole),
    }
}

/// Gives as many of the `wanted` as possible an item of their own, and says for each whether it got one.
pub fn pair_up(wanted: usize, items: usize, fits: &dyn Fn(usize, usize) -> bool) -> Vec<bool> {
    let mut owners = vec![None; items];
    (0..wanted).map(|index| claim(index, fits, &mut owners, &mut vec![false; items])).collect()
}

/// Finds `index` an item, moving earlier claims where a vague one took a needed item.
fn claim(index: usize, fits: &dyn Fn(usize, usize) -> bool, owners: &mut [Option<usize>], tried: &mut [bool]) -> bool {
    if let Some(free) = (0..owners.len()).find(|item| owners[*item].is_none() && fits(index, *item)) {
        owners[free] = Some(index);
        return true;
    }
    for item in 0..owners.len() {
        if tried[item] || !fits(index, item) {
            continue;
        }
        tried[item] = true;
        if owners[item].is_some_and(|owner| claim(owner, fits, owners, tried)) {
            owners[item] = Some(index);
            return true;
        }
    }
    false
}

/// The JSON pointer to a key of the object at `pointer`.
pub fn below(pointer: &str, key: &str) -> String {
    format!("{pointer}/{}", key.replace('~', "~0").replace('/', "~1"))
}

/// JSON text that is the same for values that differ only in the order of their keys.
pub fn canonical(value: &Value) -> String {
    let mut sorted = value.clone();
    sorted.sort_all_objects();
    sorted.to_string()
}

/// A string as it is, and anything else as JSON.
pub fn as_text(value: &Value) -> std::borrow::Cow<'_, str> {
    value.as_str().map_or_else(|| value.to_string().into(), Into::into)
}

/// The JSON objects that stand in a text, such as a model's answer with prose around it, each with its own text.
pub fn objects_in(text: &str) -> impl Iterator<Item = (&str, Value)> {
    /// Each failed attempt may read far, so their number is bounded.
    const MAX_ATTEMPTS: usize = 200;
    let mut rest = text;
    let attempt = move || {
        rest = &rest[rest.find('{')?..];
        let mut values = serde_json::Deserializer::from_str(rest).into_iter::<Value>();
        let found = values.next().and_then(Result::ok).map(|object| (&rest[..values.byte_offset()], object));
        rest = &rest[found.as_ref().map_or(1, |(written, _)| written.len())..];
        Some(found)
    };
    std::iter::from_fn(attempt).take(MAX_ATTEMPTS).flatten()
}

/// The items of a list, or any other value alone.
pub fn one_or_all(value: &Value) -> &[Value] {
    value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice)
}

/// Each value that holds no other, with its JSON pointer.
pub fn leaves(value: &Value) -> Vec<(String, &Value)> {
    fn gather<'a>(value: &'a Value, pointer: String, found: &mut Vec<(String, &'a Value)>) {
        match value {
            Value::Array(items) => {
                items.iter().enumerate().for_each(|(index, item)| gather(item, format!("{pointer}/{index}"), found))
            }
            Value::Object(fields) => fields.iter().for_each(|(key, field)| {
                gather(field, format!("{pointer}/{}", key.replace('~', "~0").replace('/', "~1")), found)
            }),
            leaf => found.push((pointer, leaf)),
        }
    }
    let mut found = Vec::new();
    gather(value, String::new(), &mut found);
    found
}

/// Text as it stands between the quotes of a JSON string.
pub fn escape(text: &str) -> String {
    let quoted = Value::from(text).to_string();
    quoted[1..quoted.len() - 1].to_owned()
}

pub fn type_name(value: &Value) -> &'static str {
    match value {
        Value::Null => "null",
        Value::Bool(_) => "boolean",
        Value::Number(_) => "number",
        Value::String(_) => "string",
        Value::Array(_) => "array",
        Value::Object(_) => "object",
    }
}

/// A value from a suite, in which text from a variable may stand for a number or a boolean.
#[derive(Clone, Default)]
pub struct Loose {
    pub value: Value,
    /// JSON pointers to those strings.
    pub untyped: Vec<String>,
    /// Its numbers and booleans may stand for their text.
    pub may_be_text: bool,
}

impl Loose {
    /// The value with such text typed as `model` has it at the same place.
    pub fn like(&self, model: &Value) -> Value {
        self.typed(|pointer, typed| model.pointer(pointer).is_some_and(|there| type_name(there) == type_name(typed)))
    }

    /// The value with such text typed as a JSON Schema asks.
    pub fn fitting(&self, schema: &Value) -> Value {
        self.typed(|pointer, typed| {
            let mut schemas = alternatives(schema, schema, 0);
            for key in pointer.split('/').skip(1).map(|key| key.replace("~1", "/").replace("~0", "~")) {
                let below = schemas.iter().filter_map(|above| above["properties"].get(&key).or(above.get("items")));
                schemas = below.flat_map(|below| alternatives(below, schema, 0)).collect();
            }
            let allows = |name: &str| {
                schemas.iter().any(|schema| {
                    schema["type"] == name
                        || schema["type"].as_array().is_some_and(|types| types.contains(&name.into()))
                })
            };
            let allows_plain = |plain: &Value| allows(type_name(plain)) || plain.is_number() && allows("integer");
            match typed.as_str() {
                Some(text) => allows("string") && !serde_json::from_str(text).is_ok_and(|plain| allows_plain(&plain)),
                None => !allows("string") && allows_plain(typed),
            }
        })
    }

    fn typed(&self, wanted: impl Fn(&str, &Value) -> bool) -> Value {
        let mut value = self.value.clone();
        if self.may_be_text {
            spell_out(&mut value, "", &wanted);
        }
        for pointer in &self.untyped {
            let Some(place) = value.pointer_mut(pointer) else { continue };
            let typed = place.as_str().and_then(|text| serde_json::from_str::<Value>(&text.to_lowercase()).ok());
            if let Some(typed) =
                typed.filter(|typed| (typed.is_number() || typed.is_boolean()) && wanted(pointer, typed))
            {
                *place = typed;
            }
        }
        value
    }
}

/// Turns numbers and booleans into their text where that is `wanted`.
fn spell_out(value: &mut Value, pointer: &str, wanted: &impl Fn(&str, &Value) -> bool) {
    let below = |key: &str, part: &mut Value| {
        spell_out(part, &format!("{pointer}/{}", key.replace('~', "~0").replace('/', "~1")), wanted)
    };
    match value {
        Value::Array(items) => items.iter_mut().enumerate().for_each(|(index, item)| below(&index.to_string(), item)),
        Value::Object(fields) => fields.iter_mut().for_each(|(key, field)| below(key, field)),
        Value::Number(_) | Value::Bool(_) if wanted(pointer, &value.to_string().into()) => {
            *value = value.to_string().into()
        }
        _ => {}
    }
}

/// Whether `whole` is an object with each of these keys, at exactly this value.
pub fn has_fields(whole: &Value, fields: &Value) -> bool {
    let has = |(key, value): (&String, &Value)| whole.get(key).is_some_and(|own| equal(own, value));
    whole.is_object() && fields.as_object().is_some_and(|fields| fields.iter().all(has))
}

/// A schema and those that it refers to or combines.
pub fn alternatives<'a>(schema: &'a Value, root: &'a Value, depth: usize) -> Vec<&'a Value> {
    let referred = schema["$ref"].as_str().and_then(|target| root.pointer(target.strip_prefix('#')?));
    let combined = ["anyOf", "oneOf", "allOf"].into_iter().filter_map(|key| schema[key].as_array()).flatten();
    let further = referred.into_iter().chain(combined).filter(|_| depth < 3);
    std::iter::once(schema).chain(further.flat_map(|other| alternatives(other, root, depth + 1))).collect()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::json;

    use super::*;

    fn values() -> impl Strategy<Value = Value> {
        let leaf = prop_oneof![Just(Value::Null), (0..3).prop_map(Value::from), "[ab]".prop_map(Value::from)];
        leaf.prop_recursive(3, 20, 4, |inner| {
            let list = prop::collection::vec(inner.clone(), 0..4).prop_map(Value::from);
            prop_oneof![list, prop::collection::btree_map("[abc]", inner, 0..3).prop_map(Value::from_iter)]
        })
    }

    fn thinned(value: &Value) -> Value {
        match value {
            Value::Array(items) => items.iter().rev().step_by(2).map(thinned).collect(),
            Value::Object(fields) => fields.iter().skip(1).map(|(key, value)| (key.clone(), thinned(value))).collect(),
            other => other.clone(),
        }
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn a_thinned_value_is_a_subset_and_a_grown_one_is_not(value in values()) {
            prop_assert!(is_subset(&value, &value) && is_subset(&thinned(&value), &value));
            prop_assert!(!is_subset(&json!([value, value]), &json!([value])));
        }

        #[test]
        fn neighbouring_integers_differ(n in 1_u64 << 53..u64::MAX) {
            prop_assert!(!equal(&n.into(), &(n + 1).into()));
        }
    }

    #[test]
    fn a_vague_item_gives_way_to_an_exact_one() {
        assert!(is_subset(&json!([{}, {"a": 1.0}]), &json!([{"a": 1}, {"b": 2}])));
    }
}
