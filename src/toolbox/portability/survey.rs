//! Holds a server's lists against each program's ways.

use std::collections::BTreeMap;

use serde::Serialize;
use serde_json::Value;

use super::effect::Effect;
use super::programs::{FirstSight, Instructions, PROGRAMS, Program, ResultParts};
use crate::mcp::Tool;
use crate::servers::ServerInventory;
use crate::util::json::sample;

const CONSTRAINTS: [&str; 5] = ["minimum", "maximum", "pattern", "format", "default"];
const MAX_ARGUMENT_NAME: usize = 64;
/// Claude Code's limit for a tool that asks to be shown without a search.
const ALWAYS_LOADED_LIMIT: usize = 4096;

/// What one program does to the server, the gravest first.
#[derive(Serialize)]
pub struct Portability {
    pub agent: &'static str,
    pub effects: Vec<Effect>,
}

/// `name` is what the project calls the server. A program puts such a name before each tool's.
pub fn survey(name: &str, inventory: &ServerInventory) -> Vec<Portability> {
    let is_plain = |name: &&str| {
        name.chars()
            .all(|letter| letter.is_ascii_alphanumeric() || letter == '-')
    };
    let names = [Some(name), inventory.name.as_deref()];
    let server = names.into_iter().flatten().find(is_plain).unwrap_or("server");
    let of_program = |program: &Program| {
        let surveyor = Surveyor {
            program,
            server,
            tools: inventory.tools.iter().filter(|tool| tool.is_for_models()).collect(),
            instructions: inventory.instructions.as_deref().unwrap_or_default(),
        };
        Portability {
            agent: program.name,
            effects: surveyor.effects(),
        }
    };
    PROGRAMS.iter().map(of_program).collect()
}

struct Surveyor<'a> {
    program: &'a Program,
    server: &'a str,
    tools: Vec<&'a Tool>,
    instructions: &'a str,
}

impl Surveyor<'_> {
    fn effects(&self) -> Vec<Effect> {
        let program = self.program;
        let refused = self.names_where(|tool| program.checks_schemas && is_refused(tool.input_schema()));
        let reserved = self.names_where(|tool| program.reserved_names.contains(&tool.name.as_str()));
        let constrained = self.names_where(|tool| program.drops_constraints && has_constraints(tool));
        let mut effects = Vec::new();
        effects.extend(refused.map(|tools| Effect::SchemaRefused { tools }));
        effects.extend(reserved.map(|tools| Effect::NameReserved { tools }));
        effects.extend(self.collisions());
        effects.extend(self.rewritten_names());
        effects.extend(self.cut_descriptions());
        effects.extend(self.lost_instructions());
        effects.extend(constrained.map(|tools| Effect::ConstraintsDropped { tools }));
        effects.extend(self.dropped_results());
        effects.extend(self.search());
        effects
    }

    /// `None` if there is no such tool.
    fn names_where(&self, is_wanted: impl Fn(&Tool) -> bool) -> Option<Vec<String>> {
        let wanted = self.tools.iter().filter(|tool| is_wanted(tool));
        let names: Vec<String> = wanted.map(|tool| tool.name.clone()).collect();
        (!names.is_empty()).then_some(names)
    }

    fn shown_name(&self, tool: &str) -> String {
        self.program.naming.shown_name(self.server, tool)
    }

    fn collisions(&self) -> Vec<Effect> {
        if self.program.naming.avoids_collisions() {
            return Vec::new();
        }
        let mut by_shown_name = BTreeMap::<String, Vec<String>>::new();
        for tool in &self.tools {
            let alike = by_shown_name.entry(self.shown_name(&tool.name)).or_default();
            alike.push(tool.name.clone());
        }
        by_shown_name
            .into_iter()
            .filter(|(_, tools)| tools.len() > 1)
            .map(|(shown_as, tools)| Effect::NamesCollide { tools, shown_as })
            .collect()
    }

    fn rewritten_names(&self) -> Option<Effect> {
        let prefix = self.program.naming.prefix(self.server);
        let tools = self.names_where(|tool| self.shown_name(&tool.name) != format!("{prefix}{}", tool.name))?;
        let shown_as = tools.iter().map(|tool| self.shown_name(tool)).collect();
        Some(Effect::NamesRewritten { tools, shown_as })
    }

    fn cut_descriptions(&self) -> Vec<Effect> {
        let Some(usual_limit) = self.program.description_limit else {
            return Vec::new();
        };
        let mut effects = Vec::new();
        for (kept, of_always_loaded) in [(usual_limit, false), (ALWAYS_LOADED_LIMIT, true)] {
            let cut = self.names_where(|tool| {
                let is_always_loaded = tool.definition["_meta"]["anthropic/alwaysLoad"] == true;
                is_always_loaded == of_always_loaded && tool.description().chars().count() > kept
            });
            effects.extend(cut.map(|tools| Effect::DescriptionCut { tools, kept }));
        }
        effects
    }

    fn lost_instructions(&self) -> Option<Effect> {
        let length = self.instructions.chars().count();
        let cut = |kept, until_search| (length > kept).then_some(Effect::InstructionsCut { kept, until_search });
        match self.program.instructions {
            Instructions::Whole => None,
            Instructions::CutAt(kept) => cut(kept, false),
            Instructions::CutUntilSearch(kept) => cut(kept, true),
            Instructions::Dropped => (length > 0).then_some(Effect::InstructionsDropped),
        }
    }

    /// Only a tool with an output schema is known to give structured content.
    fn dropped_results(&self) -> Option<Effect> {
        let tools = self.names_where(|tool| tool.definition["outputSchema"].is_object())?;
        match self.program.result {
            ResultParts::Both => None,
            ResultParts::OnlyText => Some(Effect::StructuredContentDropped { tools }),
            ResultParts::OnlyStructured => Some(Effect::TextDropped { tools }),
        }
    }

    fn search(&self) -> Option<Effect> {
        let (shows_names, shows_openings) = match self.program.first_sight {
            FirstSight::Everything => return None,
            FirstSight::Names => (true, false),
            FirstSight::NamesAndOpenings => (true, true),
            FirstSight::Nothing => (false, false),
        };
        (!self.tools.is_empty()).then_some(Effect::BehindSearch {
            shows_names,
            shows_openings,
        })
    }
}

fn is_refused(schema: &Value) -> bool {
    let is_allowed = |letter: char| letter.is_ascii_alphanumeric() || "_.-".contains(letter);
    let is_bad_name = |name: &str| name.is_empty() || name.len() > MAX_ARGUMENT_NAME || !name.chars().all(is_allowed);
    // A schema of another draft is passed on unchecked.
    let is_of_other_draft = schema["$schema"]
        .as_str()
        .is_some_and(|draft| !draft.contains("2020-12"));
    let is_invalid = !is_of_other_draft && !jsonschema::draft202012::meta::is_valid(schema);
    is_invalid || sample::properties(schema).any(|(name, _)| is_bad_name(name))
}

fn has_constraints(tool: &Tool) -> bool {
    sample::properties(tool.input_schema()).any(|(_, schema)| CONSTRAINTS.iter().any(|key| !schema[key].is_null()))
}
