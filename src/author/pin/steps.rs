//! Turns calls that were made once into steps that can be made again.

use std::collections::{BTreeSet, HashSet};
use std::ops::Range;
use std::time::Duration;

use serde_json::{Map, Value, json};

use crate::record::{ToolCall, View};
use crate::suite::file::{is_name, literal_text};
use crate::util::json::{Mask, as_text, changing, leaves};
use crate::util::secrets::is_whole_word;
use crate::util::{secrets, text};

/// A longer text is held only to its start.
const MAX_TEXT_BYTES: usize = 1000;
const MAX_LIST_ITEMS: usize = 20;
const MAX_SIDE_CHECKS: usize = 8;
/// A shorter value can turn up anywhere by chance.
const SHORTEST_UNMISTAKABLE: usize = 4;

/// A step, with the reply that it got.
struct Made {
    step: Value,
    view: Value,
    masked: Value,
    /// The values that had been sent by then.
    given: HashSet<String>,
}

pub struct Pinner<'a> {
    masks: &'a [Mask],
    /// Each with the value that it had, and the first step that can use it.
    variables: Vec<(String, String, usize)>,
    made: Vec<Made>,
    given: HashSet<String>,
    /// The variables that stand for secrets.
    secrets: Vec<String>,
}

fn path_to(pointer: &str, view: &Value) -> String {
    let (mut path, mut at) = ("$".to_owned(), view);
    for key in pointer.split('/').skip(1).map(|key| key.replace("~1", "/").replace("~0", "~")) {
        (path, at) = match key.parse::<usize>().ok().filter(|_| at.is_array()) {
            Some(index) => (format!("{path}[{index}]"), &at[index]),
            None if is_name(&key) => (format!("{path}.{key}"), &at[&key]),
            None => (format!("{path}[{}]", Value::from(key.as_str())), &at[&key]),
        };
    }
    literal_text(&path)
}

fn places<'t>(text: &'t str, value: &'t str) -> impl Iterator<Item = Range<usize>> + 't {
    text.match_indices(value).map(|(at, found)| at..at + found.len()).filter(|place| is_whole_word(text, place))
}

fn escaped(text: &str) -> String {
    // `\$\{` is no placeholder, but `\$<` would be.
    literal_text(&regex::escape(text))
}

impl<'a> Pinner<'a> {
    /// `known` are the variables that the case has before its first call.
    pub fn new(masks: &'a [Mask], known: impl IntoIterator<Item = (String, Value)>) -> Self {
        let variables = known.into_iter().map(|(name, value)| (name, as_text(&value).into_owned(), 0)).collect();
        Self { masks, variables, made: Vec::new(), given: HashSet::new(), secrets: Vec::new() }
    }

    pub fn add(&mut self, call: &ToolCall, server: Option<&str>) {
        let mut arguments = call.input_params.clone();
        for (pointer, leaf) in leaves(&call.input_params) {
            self.carry(&pointer, leaf);
            self.given.insert(as_text(leaf).into_owned());
            arguments.pointer_mut(&pointer).into_iter().for_each(|place| *place = self.argument(&pointer, leaf));
        }
        let mut step = match call.tool_name.as_str() {
            "mcp_list_resources" => json!({"list": "resources"}),
            "mcp_list_prompts" => json!({"list": "prompts"}),
            "mcp_read_resource" => json!({"read": arguments["uri"]}),
            "mcp_get_prompt" => {
                json!({"prompt": arguments["name"], "with": arguments.get("arguments").unwrap_or(&json!({}))})
            }
            tool => json!({"call": literal_text(tool), "with": arguments}),
        };
        step.as_object_mut().into_iter().for_each(|step| step.retain(|_, value| *value != json!({})));
        server.iter().for_each(|server| step["server"] = literal_text(server).into());
        let code = call.rpc_error.as_ref().and_then(|error| error["code"].as_i64());
        let view = match (&call.result, code) {
            (Some(result), _) if step["list"].is_null() => View::of_result(result.clone(), Duration::ZERO).0,
            (_, Some(code)) => json!({"error": {"code": code}}),
            _ => Value::Null,
        };
        let mut masked = view.clone();
        self.masks.iter().for_each(|mask| mask.apply(&mut masked));
        self.made.push(Made { step, view, masked, given: self.given.clone() });
    }

    fn argument(&mut self, pointer: &str, leaf: &Value) -> Value {
        let value = self.with_variables(pointer, leaf, self.made.len());
        let Some(written) = value.as_str().filter(|written| written.contains("[redacted]")) else { return value };
        let name = text::variable_name(pointer.rsplit('/').next().unwrap_or_default());
        self.secrets.push(name.clone());
        written.replace("[redacted]", &format!("${{{name}}}")).into()
    }

    /// If an earlier reply made this argument up, that step saves it.
    fn carry(&mut self, pointer: &str, leaf: &Value) {
        let value = as_text(leaf).into_owned();
        let looks_so = |pointer: &str| changing::is_key(pointer) || changing::spans(&value).next().is_some();
        if value.is_empty()
            || leaf.is_null()
            || leaf.is_boolean()
            || self.variables.iter().any(|(_, known, _)| *known == value)
        {
            return;
        }
        let source = |made: &Made| {
            let in_data = leaves(&made.view["data"]).into_iter().map(|(at, found)| (format!("/data{at}"), found));
            let is_masked = |at: &str| made.masked.pointer(at) != made.view.pointer(at);
            let mut same = in_data.filter(|(at, found)| {
                as_text(found) == value && (looks_so(at) || at == "/data" && looks_so(pointer) || is_masked(at))
            });
            let in_text = || {
                in_text(
                    made.view["text"].as_str().filter(|_| looks_so(pointer) && made.view["data"].is_null())?,
                    &value,
                )
            };
            same.next().map(|(at, _)| path_to(&at, &made.view).into()).or_else(in_text)
        };
        // What a caller has sent before, a reply only repeats. A small number may well be both an amount and an id.
        let is_repeated = |made: &Made| {
            made.given.contains(&value) && !(changing::is_key(pointer) && value.len() < SHORTEST_UNMISTAKABLE)
        };
        let Some((index, saved)) = self
            .made
            .iter()
            .enumerate()
            .filter(|(_, made)| !is_repeated(made))
            .find_map(|(index, made)| Some((index, source(made)?)))
        else {
            return;
        };
        let stem =
            text::variable_name(pointer.rsplit('/').find(|key| key.parse::<usize>().is_err()).unwrap_or_default())
                .to_lowercase();
        let names =
            (1..).map(|number| if number == 1 && is_name(&stem) { stem.clone() } else { format!("{stem}_{number}") });
        let name =
            names.into_iter().find(|name| self.variables.iter().all(|(known, ..)| known != name)).unwrap_or_default();
        self.made[index].step["save"][&name] = saved;
        self.variables.push((name, value, index + 1));
    }

    /// Where the values of variables stand in a text, the longest first.
    fn variables_in(&self, text: &str, step: usize) -> Vec<(Range<usize>, &str, bool)> {
        let all = self.variables.iter().filter(|(_, value, _)| !value.is_empty());
        let mut found: Vec<_> = all
            .flat_map(|(name, value, from)| places(text, value).map(move |place| (place, name.as_str(), *from <= step)))
            .collect();
        found.sort_by_key(|(place, ..)| (place.start, std::cmp::Reverse(place.end)));
        found.dedup_by(|later, earlier| later.0.start < earlier.0.end);
        found
    }

    fn with_variables(&self, pointer: &str, leaf: &Value, step: usize) -> Value {
        let (text, mut filled, mut end) = (as_text(leaf), String::new(), 0);
        let is_meant = |place: &Range<usize>| {
            place.len() >= SHORTEST_UNMISTAKABLE || changing::is_key(pointer) && place.len() == text.len()
        };
        for (place, name, _) in
            self.variables_in(&text, step).into_iter().filter(|(place, _, is_saved)| *is_saved && is_meant(place))
        {
            filled += &format!("{}${{{name}}}", literal_text(&text[end..place.start]));
            end = place.end;
        }
        if end == 0 && !leaf.is_string() { leaf.clone() } else { (filled + &literal_text(&text[end..])).into() }
    }

    /// The tests of a text: equality, or a pattern with room for what changes.
    fn text_tests(&self, text: &str, step: usize) -> Map<String, Value> {
        let (start, is_whole) = (&text[..text.floor_char_boundary(MAX_TEXT_BYTES)], text.len() <= MAX_TEXT_BYTES);
        let variables = self.variables_in(text, step);
        let is_given = |span: &Range<usize>| {
            text[span.clone()] != *secrets::MARK && self.made[step].given.contains(&text[span.clone()])
        };
        let is_filled = |span: &Range<usize>| {
            variables.iter().any(|(place, _, is_saved)| {
                *is_saved && place.len() >= SHORTEST_UNMISTAKABLE && place.start <= span.start && span.end <= place.end
            })
        };
        let mut open: Vec<Range<usize>> = changing::spans(text)
            .filter(|span| !is_given(span))
            .chain(variables.iter().map(|(place, ..)| place.clone()))
            .collect();
        if is_whole && open.iter().all(is_filled) {
            return Map::from_iter([("equals".to_owned(), self.with_variables("", &text.into(), step))]);
        }
        open.sort_by_key(|span| span.start);
        let (mut pattern, mut end) = ("^".to_owned(), 0);
        for span in open.iter().filter(|span| span.start < start.len()) {
            if span.start >= end {
                pattern += &format!("{}.+?", escaped(&start[end..span.start]));
            }
            end = end.max(span.end);
        }
        let mut tests = Map::from_iter([(
            "matches".to_owned(),
            format!("{pattern}{}{}", escaped(start.get(end..).unwrap_or_default()), if is_whole { "$" } else { "" })
                .into(),
        )]);
        tests.extend(
            variables
                .iter()
                .find(|(place, ..)| is_filled(place))
                .map(|(_, name, _)| ("contains".to_owned(), format!("${{{name}}}").into())),
        );
        tests
    }

    /// The part of the data that stays the same. What cannot stand in a subset gets a check of its own in `aside`.
    fn stable(&self, pointer: &str, step: usize, aside: &mut Vec<Value>) -> Option<Value> {
        let Made { view, masked, given, .. } = &self.made[step];
        let (real, shown) = (view.pointer(pointer)?, masked.pointer(pointer)?);
        let mut below =
            |key: &str| self.stable(&format!("{pointer}/{}", key.replace('~', "~0").replace('/', "~1")), step, aside);
        let mut check = match shown {
            Value::Array(items) if items.is_empty() => Map::from_iter([("length".to_owned(), 0.into())]),
            Value::Array(items) => {
                return Some(
                    (0..items.len().min(MAX_LIST_ITEMS)).filter_map(|index| below(&index.to_string())).collect(),
                );
            }
            Value::Object(fields) => {
                return Some(fields.keys().filter_map(|key| Some((literal_text(key), below(key)?))).collect());
            }
            leaf => {
                let filled = self.with_variables(pointer, real, step);
                let is_variable = filled
                    .as_str()
                    .is_some_and(|text| text.starts_with("${") && text.find('}') == Some(text.len() - 1));
                let is_time = leaf.as_f64().is_some_and(changing::is_recent_time);
                let is_changing =
                    leaf != real || (changing::is_value(pointer, real) || is_time) && !given.contains(&*as_text(real));
                match leaf.as_str().map(|text| self.text_tests(text, step)) {
                    _ if is_variable || leaf.is_null() || leaf.is_boolean() => return Some(filled),
                    Some(tests) if !is_changing && tests.contains_key("equals") => return tests.into_values().next(),
                    Some(tests)
                        if tests.get("matches").is_some_and(|pattern| pattern != "^.+?$")
                            && !changing::is_key(pointer) =>
                    {
                        tests
                    }
                    None if !is_changing => return Some(filled),
                    _ => Map::from_iter([("type".to_owned(), crate::util::json::type_name(real).into())]),
                }
            }
        };
        check.shift_insert(0, "path".to_owned(), path_to(pointer, view).into());
        aside.push(check.into());
        None
    }

    fn expectations(&self, step: usize) -> Option<(&'static str, Value)> {
        let Made { masked: view, .. } = &self.made[step];
        if let Some(error) = view.get("error") {
            let tests = error["message"]
                .as_str()
                .filter(|message| !message.is_empty())
                .map(|message| self.text_tests(message, step));
            let message = tests
                .and_then(|tests| tests.get("equals").cloned().or(Some(json!({"matches": tests.get("matches")?}))));
            return Some(("expect_error", message.or(error.get("code").cloned()).unwrap_or(true.into())));
        }
        let (mut checks, mut aside) = (Vec::new(), Vec::new());
        match (self.stable("/data", step, &mut aside), view["text"].as_str().filter(|text| !text.is_empty())) {
            (Some(data), _) if data == json!({}) || data == json!([]) => {}
            (Some(data), _) => checks.push(
                json!({"path": "$.data", if data.is_object() || data.is_array() { "subset" } else { "equals" }: data}),
            ),
            (None, Some(text)) if aside.is_empty() => checks.push(
                Map::from_iter([("path".to_owned(), "$.text".into())].into_iter().chain(self.text_tests(text, step)))
                    .into(),
            ),
            _ => {}
        }
        let real = View(self.made[step].view.clone());
        checks.extend(
            aside
                .into_iter()
                .take(MAX_SIDE_CHECKS)
                .chain(real.mime_types().first().map(|kind| json!({"mime_type": literal_text(kind)}))),
        );
        (!checks.is_empty()).then(|| ("expect", checks.into()))
    }

    /// What the user has to know about these steps.
    pub fn notes(&self) -> Vec<String> {
        let steps = self.steps();
        let checks = steps.iter().filter_map(|step| step["expect"].as_array()).flatten();
        let loose: BTreeSet<&str> =
            checks.filter(|check| check["type"].is_string()).filter_map(|check| check["path"].as_str()).collect();
        let listed = text::excerpt(&Vec::from_iter(loose).join(", "), 300);
        let loosened = (!listed.is_empty())
            .then(|| format!("These look as if they change, so only their type is checked: {listed}"));
        let secrets = BTreeSet::from_iter(&self.secrets)
            .into_iter()
            .map(|name| format!("A secret argument became ${{{name}}}; give that variable a value."));
        secrets.chain(loosened).collect()
    }

    /// A step for each call, in order.
    pub fn steps(&self) -> Vec<Value> {
        let finished = |(index, made): (usize, &Made)| {
            let mut step = made.step.clone();
            self.expectations(index).into_iter().for_each(|(key, value)| step[key] = value);
            step
        };
        self.made.iter().enumerate().map(finished).collect()
    }
}

/// How to save a value that stands in a text: by the words before it.
fn in_text(text: &str, value: &str) -> Option<Value> {
    const LEAD_BYTES: usize = 24;
    let place = places(text, value).next()?;
    let after_changing = changing::spans(&text[..place.start]).last().map_or(0, |span| span.end);
    let lead = &text[text.ceil_char_boundary(place.start.saturating_sub(LEAD_BYTES)).max(after_changing)..place.start];
    let marks: BTreeSet<char> = value.chars().filter(|c| !c.is_alphanumeric() && *c != '_').collect();
    let pattern = format!(r"{}([\w{}]*\w)", regex::escape(lead), regex::escape(&String::from_iter(marks)));
    let picks_it = regex::Regex::new(&pattern).ok()?.captures(text)?[1] == *value;
    picks_it.then(|| json!({"path": "$.text", "matches": literal_text(&pattern)}))
}
