//! The `models` of a suite.

use super::file::Field;
use crate::llm::{ModelName, Price, RoleSettings};
use crate::record::{Role, Roles};

pub fn read(field: Field) -> Roles<RoleSettings> {
    field.object("`models`", |fields| {
        Roles(Role::ALL.map(|role| fields.get(role.key()).map(read_role).unwrap_or_default()))
    })
}

fn read_role(field: Field) -> RoleSettings {
    if !field.is_map() {
        return RoleSettings {
            model: field.parsed(ModelName::parse),
            ..RoleSettings::default()
        };
    }
    field.object("a role", |fields| RoleSettings {
        model: fields.read("model", |field| field.parsed(ModelName::parse)),
        temperature: fields.read("temperature", |field| field.number(0.0..=2.0)),
        reasoning_effort: fields
            .read("reasoning_effort", Field::word)
            .map(|effort| effort.to_lowercase()),
        max_output_tokens: fields.read("max_output_tokens", |field| field.integer(1..=10_000_000)),
        system_prompt: fields.read("system_prompt", Field::prose),
        price: fields.read("price", |field| field.parsed(Price::parse)),
    })
}
