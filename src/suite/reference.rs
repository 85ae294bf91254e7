//! A case's `reference`: the calls and replies of an agent that solves it.

use serde_json::Value;

use super::file::{Field, Fields, Late, Problem};
use super::step::{Saved, read_form_answer};
use crate::util::json::Loose;

/// One entry of `reference`.
pub enum ReferenceMove {
    Call(Box<ReferenceCall>),
    /// What the agent tells the user, which ends its turn.
    Reply(String),
}

pub struct ReferenceCall {
    pub tool: String,
    pub arguments: Loose,
    pub at: String,
    /// The solution goes on after an error.
    pub allows_error: bool,
    /// What the user answers if the server shows a form.
    pub form_answer: Option<Value>,
    pub save: Vec<(String, Saved)>,
}

/// What a call saves is a variable for the rest of the reference alone, since no other agent would save it.
pub(super) fn read_reference(fields: &mut Fields) -> Vec<Late<ReferenceMove>> {
    let Some(field) = fields.get("reference") else {
        return Vec::new();
    };
    if field.items().is_empty() {
        let help = "where the right thing is to call nothing, write `reference: [{reply: TEXT}]`";
        field.complain(Problem::new("`reference` is empty").help(help));
    }
    field.private_scope(|field| field.each(read_entry))
}

fn read_entry(field: Field) -> Option<Late<ReferenceMove>> {
    let entry = field.late(read_move);
    if let ReferenceMove::Call(call) = &*entry {
        for (name, _) in &call.save {
            field.declare(name);
        }
    }
    Some(entry)
}

fn read_move(field: Field) -> ReferenceMove {
    field.object("an entry of `reference`", |fields| {
        let tool = fields.get("call");
        let reply = fields.get("reply");
        if tool.is_some() && reply.is_some() {
            let problem = Problem::new("this entry has both `call` and `reply`");
            fields.complain(problem.help("start each with its own `-`"));
        }
        if let Some(tool) = tool {
            return ReferenceMove::Call(Box::new(read_call(tool, fields)));
        }
        if reply.is_none() {
            fields.complain_if_sound(Problem::new("this entry does nothing").help("give it `call` or `reply`"));
        }
        ReferenceMove::Reply(reply.and_then(Field::prose).unwrap_or_default())
    })
}

fn read_call(tool: Field, fields: &mut Fields) -> ReferenceCall {
    let arguments = match fields.get("with") {
        Some(with) if with.is_map() || with.json_object().is_some() => with.loose_json(),
        _ => Loose {
            value: serde_json::json!({}),
            ..Loose::default()
        },
    };
    ReferenceCall {
        tool: tool.word().unwrap_or_default(),
        arguments,
        at: tool.place(),
        allows_error: fields.flag("allow_error"),
        form_answer: fields.read("answer", read_form_answer),
        save: Saved::read_all(fields),
    }
}
