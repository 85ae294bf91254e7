//! Makes a step of each call, and lets a step save what later calls took from its reply.

use std::collections::{BTreeSet, HashSet};
use std::time::Duration;

use serde_json::{Value, json};

use super::expectations::{Expectations, Reply};
use super::variables::{PinnedVariables, path_to, save_from_text};
use crate::record::{ToolCall, View};
use crate::suite::file::literal_text;
use crate::util::json::{Mask, as_text, carried, changing, leaves};
use crate::util::{secrets, text};

/// What the user has to know about pinned steps.
#[derive(Debug, thiserror::Error)]
pub enum PinNote {
    #[error("The case is no longer in its suite's file, so of its fixtures only the calls of `setup` are kept.")]
    CaseIsGone,
    #[error("A secret argument became ${{{0}}}; give that variable a value.")]
    SecretVariable(String),
    #[error("These look as if they change, so only their type is checked: {}", text::excerpt(&.0.join(", "), 300))]
    OnlyTypesChecked(Vec<String>),
    #[error("That conversation did not pass, so the suite expects what went wrong in it; correct it.")]
    DidNotPass,
    #[error(
        "What looks like an id or a time may change; all else has to stay. Pin again with --mask for any that was missed."
    )]
    HowToMask,
}

struct PinnedCall {
    /// Without its expectations, which depend on the variables of later steps.
    step: Value,
    reply: Reply,
}

pub struct Pinner<'a> {
    masks: &'a [Mask],
    variables: PinnedVariables,
    calls: Vec<PinnedCall>,
    /// Every value that has been sent so far.
    sent: HashSet<String>,
    /// The variables that stand for secrets.
    secret_names: BTreeSet<String>,
}

impl<'a> Pinner<'a> {
    /// `known` are the variables that the case has before its first call.
    pub fn new(masks: &'a [Mask], known: impl IntoIterator<Item = (String, Value)>) -> Self {
        let mut variables = PinnedVariables::default();
        for (name, value) in known {
            variables.add(name, &as_text(&value), 0);
        }
        Self {
            masks,
            variables,
            calls: Vec::new(),
            sent: HashSet::new(),
            secret_names: BTreeSet::new(),
        }
    }

    pub fn add(&mut self, call: &ToolCall, server: Option<&str>) {
        let mut arguments = call.input_params.clone();
        for (pointer, leaf) in leaves(&call.input_params) {
            self.save_if_made_up(&pointer, leaf);
            self.sent.insert(as_text(leaf).into_owned());
            if let Some(argument) = arguments.pointer_mut(&pointer) {
                *argument = self.written_argument(&pointer, leaf);
            }
        }
        let mut step = step_for(&call.tool_name, &arguments);
        if let Some(server) = server {
            step["server"] = literal_text(server).into();
        }
        let error_code = call.rpc_error.as_ref().and_then(|error| error["code"].as_i64());
        let view = match (&call.result, error_code) {
            (Some(result), _) if step["list"].is_null() => View::of_result(result.clone(), Duration::ZERO).0,
            (_, Some(code)) => json!({"error": {"code": code}}),
            _ => Value::Null,
        };
        let mut masked = view.clone();
        for mask in self.masks {
            mask.apply(&mut masked);
        }
        self.calls.push(PinnedCall {
            step,
            reply: Reply {
                view,
                masked,
                sent: self.sent.clone(),
            },
        });
    }

    /// A step for each call, in order.
    pub fn steps(&self) -> Vec<Value> {
        let mut steps = Vec::new();
        for (index, call) in self.calls.iter().enumerate() {
            let mut step = call.step.clone();
            Expectations {
                reply: &call.reply,
                variables: &self.variables,
                step: index,
            }
            .add_to(&mut step);
            steps.push(step);
        }
        steps
    }

    pub fn notes(&self) -> Vec<PinNote> {
        let mut notes: Vec<PinNote> = self.secret_names.iter().cloned().map(PinNote::SecretVariable).collect();
        let steps = self.steps();
        let checks = steps.iter().filter_map(|step| step["expect"].as_array()).flatten();
        let type_checks = checks.filter(|check| check["type"].is_string());
        let paths: BTreeSet<&str> = type_checks.filter_map(|check| check["path"].as_str()).collect();
        if !paths.is_empty() {
            notes.push(PinNote::OnlyTypesChecked(
                paths.into_iter().map(str::to_owned).collect(),
            ));
        }
        notes
    }

    /// An argument of the next step, with placeholders for variables and secrets.
    fn written_argument(&mut self, pointer: &str, leaf: &Value) -> Value {
        match self.variables.with_placeholders(pointer, leaf, self.calls.len()) {
            Value::String(written) if written.contains(secrets::MARK) => {
                let name = text::variable_name(pointer.rsplit('/').next().unwrap_or_default());
                let written = written.replace(secrets::MARK, &format!("${{{name}}}"));
                self.secret_names.insert(name);
                written.into()
            }
            argument => argument,
        }
    }

    /// If an earlier reply made this argument up, that step saves it.
    fn save_if_made_up(&mut self, pointer: &str, leaf: &Value) {
        let value = as_text(leaf);
        if value.is_empty() || leaf.is_null() || leaf.is_boolean() || self.variables.has_value(&value) {
            return;
        }
        // A small number may well be both an amount and an id.
        let is_short_id = changing::is_key(pointer) && !carried::is_distinctive(&value);
        for (index, call) in self.calls.iter_mut().enumerate() {
            // What a caller has sent before, a reply only repeats.
            if call.reply.sent.contains(&*value) && !is_short_id {
                continue;
            }
            if let Some(source) = source_in(&call.reply, pointer, &value) {
                let name = self.variables.name_for(pointer);
                call.step["save"][&name] = source;
                self.variables.add(name, &value, index + 1);
                return;
            }
        }
    }
}

fn step_for(tool: &str, arguments: &Value) -> Value {
    let nothing = json!({});
    let mut step = match tool {
        "mcp_list_resources" => json!({"list": "resources"}),
        "mcp_list_prompts" => json!({"list": "prompts"}),
        "mcp_read_resource" => json!({"read": arguments["uri"]}),
        "mcp_get_prompt" => {
            json!({"prompt": arguments["name"], "with": arguments.get("arguments").unwrap_or(&nothing)})
        }
        _ => json!({"call": literal_text(tool), "with": arguments}),
    };
    if let Some(keys) = step.as_object_mut() {
        keys.retain(|_, value| *value != nothing);
    }
    step
}

/// What `save` needs to take a value from this reply, if the value is there and looks as if it changes.
fn source_in(reply: &Reply, argument_pointer: &str, value: &str) -> Option<Value> {
    let has_changing_shape = changing::spans(value).next().is_some();
    let argument_changes = has_changing_shape || changing::is_key(argument_pointer);
    let data = &reply.view["data"];
    for (pointer_in_data, found) in leaves(data) {
        let pointer = format!("/data{pointer_in_data}");
        if as_text(found) != value {
            continue;
        }
        let is_masked = reply.masked.pointer(&pointer) != reply.view.pointer(&pointer);
        // A reply that is only the value has no key to go by.
        let is_bare_id = pointer_in_data.is_empty() && argument_changes;
        if has_changing_shape || changing::is_key(&pointer) || is_bare_id || is_masked {
            return Some(path_to(&pointer, &reply.view).into());
        }
    }
    if argument_changes && data.is_null() {
        save_from_text(reply.view["text"].as_str()?, value)
    } else {
        None
    }
}
