//! The tools of one request, both as the server has them and as the provider gets them.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use serde_json::Value;

use super::names::portable_name;
use super::schema::{self, RenamedArgument, SchemaDialect};
use crate::llm::message::Call;

#[derive(Clone, PartialEq)]
pub struct ToolSpec {
    pub name: String,
    pub description: String,
    pub schema: Value,
}

pub struct ToolOffer {
    tools: Vec<AdaptedTool>,
    /// What was changed. The server's own users will meet the same refusals.
    pub warnings: Vec<String>,
    /// How many messages the conversation had when these tools were first offered.
    pub since_message: usize,
}

struct AdaptedTool {
    original: ToolSpec,
    adapted: ToolSpec,
    renamed_arguments: Vec<RenamedArgument>,
}

impl ToolOffer {
    pub(in crate::llm) fn new(originals: Vec<ToolSpec>, dialect: SchemaDialect) -> Self {
        let mut taken: HashSet<String> = originals.iter().map(|tool| tool.name.clone()).collect();
        let mut tools_by_change = BTreeMap::<String, Vec<String>>::new();
        let mut tools = Vec::new();
        for original in originals {
            let name = portable_name(&original.name, &mut taken);
            let schema::AdaptedSchema {
                schema,
                mut changes,
                renamed_arguments,
            } = schema::adapt(&original.schema, dialect);
            if name != original.name {
                changes.insert(format!("providers refuse its name, so it is offered as `{name}`"));
            }
            for change in changes {
                tools_by_change
                    .entry(change)
                    .or_default()
                    .push(format!("`{}`", original.name));
            }
            let adapted = ToolSpec {
                name,
                description: original.description.clone(),
                schema,
            };
            tools.push(AdaptedTool {
                original,
                adapted,
                renamed_arguments,
            });
        }
        let warning = |(change, names): (String, Vec<String>)| format!("portability of {}: {change}", names.join(", "));
        Self {
            tools,
            warnings: tools_by_change.into_iter().map(warning).collect(),
            since_message: 0,
        }
    }

    pub fn warnings_of_all_providers(tools: &[ToolSpec]) -> BTreeSet<String> {
        let dialects = [SchemaDialect::OpenAi, SchemaDialect::Anthropic, SchemaDialect::Gemini];
        dialects
            .into_iter()
            .flat_map(|dialect| Self::new(tools.to_vec(), dialect).warnings)
            .collect()
    }

    /// The tools as the server has them.
    pub fn originals(&self) -> impl Iterator<Item = &ToolSpec> {
        self.tools.iter().map(|tool| &tool.original)
    }

    /// The tools as the provider gets them.
    pub(in crate::llm) fn adapted(&self) -> impl Iterator<Item = &ToolSpec> {
        self.tools.iter().map(|tool| &tool.adapted)
    }

    /// A copy in which both forms of each tool went through `change`.
    pub(in crate::llm) fn with_each_tool(&self, change: impl Fn(&ToolSpec) -> ToolSpec) -> Self {
        let changed = |tool: &AdaptedTool| AdaptedTool {
            original: change(&tool.original),
            adapted: change(&tool.adapted),
            renamed_arguments: tool.renamed_arguments.clone(),
        };
        let tools = self.tools.iter().map(changed).collect();
        Self {
            tools,
            warnings: self.warnings.clone(),
            since_message: self.since_message,
        }
    }

    /// Gives a call the tool's own name and argument names back.
    pub(in crate::llm) fn restore(&self, call: &mut Call) {
        let Some(tool) = self.tools.iter().find(|tool| tool.adapted.name == call.name) else {
            return;
        };
        call.name.clone_from(&tool.original.name);
        let Some(arguments) = call.arguments.as_object_mut() else {
            return;
        };
        for renamed in &tool.renamed_arguments {
            if let Some(value) = arguments.shift_remove(&renamed.offered) {
                arguments.insert(renamed.original.clone(), value);
            }
        }
    }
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
            let offer = ToolOffer::new(names.iter().map(spec).collect(), SchemaDialect::OpenAi);
            let portable = regex::Regex::new("^[A-Za-z_][A-Za-z0-9_-]{0,63}$").unwrap();
            for (offered, original) in offer.adapted().zip(&names) {
                let mut call = Call { id: String::new(), name: offered.name.clone(), arguments: json!({}) };
                offer.restore(&mut call);
                prop_assert!(portable.is_match(&offered.name));
                prop_assert_eq!(&call.name, original);
            }
        }
    }
}
