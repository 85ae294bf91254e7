//! Looks into JSON documents.

use serde_json::Value;

/// The items of a list that has some, so that a loop over them tests something.
#[track_caller]
pub fn items(list: &Value) -> &[Value] {
    match list.as_array() {
        Some(items) if !items.is_empty() => items,
        _ => panic!("{list} is no list with items"),
    }
}

/// The text under this key in each item of a list.
#[track_caller]
pub fn texts_under<'a>(list: &'a Value, key: &str) -> Vec<&'a str> {
    items(list).iter().map(|item| item[key].as_str().expect(key)).collect()
}

/// Every stored key is there, with its value. Later versions may add keys.
#[track_caller]
pub fn assert_kept(stored: &Value, read: &Value, path: &str) {
    match stored {
        Value::Object(fields) => {
            assert!(read.is_object(), "{path} became {read}");
            for (key, field) in fields {
                let path = format!("{path}.{key}");
                let Some(read_field) = read.get(key) else {
                    panic!("{path} is lost")
                };
                assert_kept(field, read_field, &path);
            }
        }
        Value::Array(items) => {
            assert_eq!(read.as_array().map(Vec::len), Some(items.len()), "{path}");
            for (index, item) in items.iter().enumerate() {
                assert_kept(item, &read[index], &format!("{path}[{index}]"));
            }
        }
        // Parsing may round a fraction's last digit.
        Value::Number(number) if number.is_f64() => {
            let difference = stored.as_f64().unwrap() - read.as_f64().unwrap();
            assert!(difference.abs() < 1e-9, "{path}");
        }
        _ => assert_eq!(stored, read, "{path}"),
    }
}
