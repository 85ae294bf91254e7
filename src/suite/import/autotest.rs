//! mcp-autotest: each YAML document is a case of raw messages, `in*` to send and `out*` to expect.

use std::path::Path;
use std::sync::Arc;

use serde_json::{Value, json};

use super::patterns::in_our_dialect;
use crate::expect::REGEX_KEY;
use crate::suite::file::{Field, Problem, Problems, Source, escaped_json, literal_text};

pub fn translate(source: &Arc<Source>) -> Result<Arc<Source>, Problems> {
    let folder = source.path.parent().filter(|folder| *folder != Path::new("")).unwrap_or(Path::new("."));
    let (name, id) = (super::folder_name(folder), source.id());
    source.translated(Some(folder.to_owned()), |documents| {
        let cases = documents.items().into_iter().zip(1..);
        let mut cases: Vec<Value> = cases.map(|(case, number)| read_case(case, id.trim_end_matches("_test"), number)).collect();
        // What a file sends before its own `initialize` is meant to come before any.
        let opens = |case: &Value| case["steps"][0]["exchange"].as_array().into_iter().flatten().any(|frame| frame["method"] == "initialize");
        let opening = cases.iter().position(opens).map_or(0, |index| index + 1);
        cases[..opening].iter_mut().for_each(|case| case["steps"][0]["handshake"] = false.into());
        json!({"suite_id": name, "name": name, "isolation": "suite", "lock": "connection", "test_cases": super::with_own_ids(cases)})
    })
}

fn read_case(case: Field, file: &str, number: usize) -> Value {
    let (mut name, mut frames, mut wanted) = (number.to_string(), Vec::new(), Vec::new());
    for (key, field) in case.entries() {
        match key.to_lowercase().as_str() {
            "case" => name = field.word().unwrap_or(name),
            key if key.starts_with("in") && (field.is_map() || field.is_list()) => frames.push(read_json(field, false)),
            key if key.starts_with("out") && field.is_map() => {
                // `becomes` leaves nulls out, and a null is expected like any other value.
                let mut shape = field.becomes(json!({}));
                read_json(field, true)
                    .as_object()
                    .into_iter()
                    .flatten()
                    .for_each(|(key, part)| shape[key] = part.clone());
                wanted.push(shape);
            }
            key if key.starts_with("x-") => {}
            _ => field.complain(
                Problem::new(format!("`{}` would be ignored", crate::util::text::excerpt(&key, 60))).help(
                    "a case has `case`, messages under keys that start with `in` or `out`, and notes under `x-…`",
                ),
            ),
        }
    }
    if frames.is_empty() && wanted.is_empty() && case.is_map() {
        case.complain(Problem::new("this case sends nothing and expects nothing").help("add `in` and `out`"));
    }
    let step = case.becomes(json!({"exchange": frames, "receive": Some(wanted).filter(|wanted| !wanted.is_empty())}));
    case.becomes(json!({"test_id": literal_text(&format!("{file}: {name}")), "steps": [step]}))
}

fn read_json(field: Field, takes_patterns: bool) -> Value {
    let pattern = match (field.peek("!!re"), field.peek("!!ere")) {
        (Some(whole), _) => whole.prose().map(|theirs| in_our_dialect(&theirs)),
        (_, Some(embedded)) => embedded.text().and_then(|text| {
            let unusable = |why| embedded.complain(Problem::new("this `!!ere` cannot be used").help(why));
            embedded_regex(&text).map_err(unusable).ok()
        }),
        _ if field.is_list() => return field.items().into_iter().map(|item| read_json(item, takes_patterns)).collect(),
        _ if field.is_map() => {
            let ours =
                |key: &str| if takes_patterns && key == REGEX_KEY { format!("${key}") } else { literal_text(key) };
            return field
                .entries()
                .into_iter()
                .map(|(key, part)| (ours(&key), read_json(part, takes_patterns)))
                .collect();
        }
        _ => return escaped_json(field.json()),
    };
    if !takes_patterns {
        field.complain(Problem::new("a pattern cannot be sent").help("`!!re` and `!!ere` belong under `out`"));
    }
    json!({REGEX_KEY: literal_text(&pattern.unwrap_or_default())})
}

/// Text between slashes is a regular expression and the rest is literal, where `\/` is a slash.
fn embedded_regex(written: &str) -> Result<String, String> {
    let (mut pattern, mut rest) = (String::new(), written);
    while let Some((literal, after)) = rest.split_once('/') {
        if let Some(literal) = literal.strip_suffix('\\') {
            pattern += &format!("{}/", regex::escape(literal));
            rest = after;
            continue;
        }
        let (part, after) = after.split_once('/').ok_or("a slash is not closed; write \\/ for the character itself")?;
        let ours = in_our_dialect(part);
        regex::Regex::new(&ours).map_err(|_| format!("/{part}/ is not a valid regular expression"))?;
        pattern += &format!("{}(?:{ours})", regex::escape(literal));
        rest = after;
    }
    Ok(pattern + &regex::escape(rest))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn what_is_accepted_compiles(written in r"([a界/\\(){}\[\]|*?,1^-]|\\Q|\\E|\\d|\(\?x\)|\(\?i\)|#|\\p\{L\}){0,10}") {
            if let Ok(pattern) = super::embedded_regex(&written) {
                prop_assert!(regex::Regex::new(&pattern).is_ok(), "{}", pattern);
            }
        }

        #[test]
        fn literal_parts_match_themselves_around_a_pattern(before in "[a界/.*(\\[|]{0,8}", after in "[a界/.*)$]{0,8}") {
            let written = format!("{}/[0-9]+|x/{}", before.replace('/', "\\/"), after.replace('/', "\\/"));
            let regex = regex::Regex::new(&super::embedded_regex(&written).unwrap()).unwrap();
            let (right, wrong) = (format!("{before}42{after}"), format!("{before}y{after}"));
            prop_assert!(regex.is_match(&right) && !regex.is_match(&wrong));
        }
    }
}
