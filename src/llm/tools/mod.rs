//! Offers tools to a model under names and schemas that its provider accepts.

mod gemini;
mod schema;

use std::collections::HashSet;

use serde_json::Value;

use super::Call;
use crate::util::text;

/// Whose rules a tool's schema must follow.
#[derive(Clone, Copy, PartialEq)]
pub enum Dialect {
    OpenAi,
    Anthropic,
    Gemini,
}

#[derive(Clone, PartialEq)]
pub struct ToolSpec {
    pub name: String,
    pub description: String,
    pub schema: Value,
}

pub struct ToolOffer {
    tools: Vec<Offered>,
    /// What was changed. The server's own users will meet the same refusals.
    pub warnings: Vec<String>,
    /// How many messages the conversation had when these tools were first offered.
    pub since_message: usize,
}

struct Offered {
    original: ToolSpec,
    name: String,
    adapted: schema::Adapted,
}

impl ToolOffer {
    pub(super) fn new(tools: Vec<ToolSpec>, dialect: Dialect) -> Self {
        let mut taken: HashSet<String> = tools.iter().map(|tool| tool.name.clone()).collect();
        let mut changes = std::collections::BTreeMap::<String, Vec<String>>::new();
        let offer = |original: ToolSpec| {
            let name = portable_name(&original.name, &mut taken);
            let adapted = schema::adapt(&original.schema, dialect);
            let renamed =
                (name != original.name).then(|| format!("providers refuse its name, so it is offered as `{name}`"));
            for change in renamed.iter().chain(&adapted.changes) {
                changes.entry(change.clone()).or_default().push(format!("`{}`", original.name));
            }
            Offered { original, name, adapted }
        };
        let tools = tools.into_iter().map(offer).collect();
        let warnings = changes
            .into_iter()
            .map(|(change, tools)| format!("portability of {}: {change}", tools.join(", ")))
            .collect();
        Self { tools, warnings, since_message: 0 }
    }

    pub fn warnings_of_all_providers(tools: &[ToolSpec]) -> std::collections::BTreeSet<String> {
        [Dialect::OpenAi, Dialect::Anthropic, Dialect::Gemini]
            .into_iter()
            .flat_map(|dialect| Self::new(tools.to_vec(), dialect).warnings)
            .collect()
    }

    pub(super) fn is_empty(&self) -> bool {
        self.tools.is_empty()
    }

    /// Each tool's name, description and schema for the provider.
    pub(super) fn adapted(&self) -> impl Iterator<Item = (&str, &str, &Value)> {
        self.tools.iter().map(|tool| (tool.name.as_str(), tool.original.description.as_str(), &tool.adapted.schema))
    }

    pub fn originals(&self) -> impl Iterator<Item = &ToolSpec> {
        self.tools.iter().map(|tool| &tool.original)
    }

    /// Gives a call the tool's own name and argument names back.
    pub(super) fn restore(&self, call: &mut Call) {
        let Some(tool) = self.tools.iter().find(|tool| tool.name == call.name) else { return };
        call.name.clone_from(&tool.original.name);
        for (offered, original) in &tool.adapted.renamed {
            if let Some((fields, value)) = call
                .arguments
                .as_object_mut()
                .and_then(|fields| fields.shift_remove(offered).map(|value| (fields, value)))
            {
                fields.insert(original.clone(), value);
            }
        }
    }
}

/// A name of the form `[A-Za-z_][A-Za-z0-9_-]{0,63}`. One that has to change takes no name in `taken`.
fn portable_name(name: &str, taken: &mut HashSet<String>) -> String {
    let mut portable: String =
        name.chars().map(|c| if c.is_ascii_alphanumeric() || c == '-' { c } else { '_' }).collect();
    if !portable.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_') {
        portable.insert(0, '_');
    }
    if portable == name && name.len() <= 64 {
        return portable;
    }
    while portable.len() > 64 || !taken.insert(portable.clone()) {
        let hash = text::short_hash(&format!("{name}{portable}"));
        portable.truncate(63 - hash.len());
        portable = format!("{portable}_{hash}");
    }
    portable
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::json;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn names_become_portable_and_map_back(names in prop::collection::hash_set("[a1._ /é]{1,3}|a{62}[._a]{1,4}", 1..12)) {
            let spec = |name: &String| ToolSpec { name: name.clone(), description: String::new(), schema: json!({}) };
            let offer = ToolOffer::new(names.iter().map(spec).collect(), Dialect::OpenAi);
            let portable = regex::Regex::new("^[A-Za-z_][A-Za-z0-9_-]{0,63}$").unwrap();
            for ((offered, ..), original) in offer.adapted().zip(&names) {
                let mut call = Call { id: String::new(), name: offered.to_owned(), arguments: json!({}) };
                offer.restore(&mut call);
                prop_assert!(portable.is_match(offered) && call.name == *original);
            }
        }
    }
}
