//! The tools that an agent would be shown, and how they relate to each other.

use std::cmp::Reverse;
use std::collections::{BTreeSet, HashMap};

use serde_json::{Value, json};

use super::names;
use crate::author::generate::explore::Calls;
use crate::mcp::Tool;
use crate::record::{Basis, Effect};
use crate::servers::ServerInventory;
use crate::suite::ToolPolicy;
use crate::util::json::sample;

/// A model is told of this many tools at once.
const MAX_SHOWN: usize = 12;
/// Tools that share this much of their words can be mistaken for each other.
const SIMILAR: f64 = 0.2;
/// Up to this many tools, each is held against all others.
const FEW: usize = 500;

pub struct ToolSet<'a> {
    pub all: Vec<&'a Tool>,
    /// The positions of the first tools that have a word.
    by_word: HashMap<String, Vec<usize>>,
    policy: &'a ToolPolicy,
    calls: Calls,
}

impl<'a> ToolSet<'a> {
    pub fn new(inventory: &'a ServerInventory, calls: Calls) -> Self {
        let policy = &inventory.server.policy;
        let is_offered = |tool: &&Tool| policy.shows(tool) && !policy.deny.includes(&tool.name);
        let all: Vec<&Tool> = inventory.tools.iter().filter(is_offered).collect();
        let mut by_word = HashMap::<String, Vec<usize>>::new();
        for (position, tool) in all.iter().enumerate() {
            for word in filing_words(tool) {
                let positions = by_word.entry(word).or_default();
                if positions.len() <= MAX_SHOWN {
                    positions.push(position);
                }
            }
        }
        Self {
            all,
            by_word,
            policy,
            calls,
        }
    }

    pub fn effect(&self, tool: &Tool, arguments: &Value) -> Effect {
        let classification = self.policy.classify_call(tool, arguments);
        if !self.calls.counts_as_reading(Some(classification)) {
            return classification.effect.max(Effect::Writes);
        }
        classification.effect
    }

    /// Whether the tool is there to read. Some arguments, such as SQL, can still make a call write.
    pub fn reads(&self, tool: &Tool) -> bool {
        self.effect(tool, &json!({})) == Effect::Reads
    }

    /// Whether the server's file, the tool's hints or its words say that it writes.
    pub fn surely_writes(&self, tool: &Tool) -> bool {
        let classification = self.policy.classify_call(tool, &json!({}));
        classification.effect != Effect::Reads && classification.basis != Basis::NoSign
    }

    pub fn destroys(&self, tool: &Tool) -> bool {
        self.effect(tool, &json!({})) == Effect::Destroys
    }

    pub fn creates(&self, tool: &Tool) -> bool {
        names::may_create(tool) && !self.reads(tool)
    }

    /// Whether the other tools want the id of a record that `creator` makes as a number.
    pub fn takes_numbers_for_ids(&self, creator: &Tool) -> bool {
        self.related(creator).into_iter().any(|tool| {
            let schema = names::flat_schema(tool);
            let is_number = |schema: &Value| matches!(sample::type_of(schema), "integer" | "number");
            let mut ids = sample::properties(&schema).filter(|(key, _)| names::is_id(key));
            names::share_noun(&tool.name, &creator.name) && ids.any(|(_, schema)| is_number(schema))
        })
    }

    /// The other tools, the most alike first.
    pub fn related(&self, tool: &Tool) -> Vec<&'a Tool> {
        let mut others = self.candidates_for(tool);
        others.retain(|other| other.name != tool.name);
        let own_words = words_about(tool);
        others.sort_by_cached_key(|other| {
            let likeness = (likeness(&own_words, &words_about(other)) * 1000.0) as u32;
            Reverse((names::share_noun(&tool.name, &other.name), likeness))
        });
        others
    }

    /// Of a huge server, only a few for each of the tool's words.
    fn candidates_for(&self, tool: &Tool) -> Vec<&'a Tool> {
        if self.all.len() <= FEW {
            return self.all.clone();
        }
        let words = filing_words(tool);
        let positions: BTreeSet<&usize> = words
            .iter()
            .filter_map(|word| self.by_word.get(word))
            .flatten()
            .collect();
        positions.into_iter().map(|position| self.all[*position]).collect()
    }

    /// The tool that an agent is most likely to take for this one.
    pub fn rival(&self, tool: &Tool) -> Option<&'a Tool> {
        let own_words = words_about(tool);
        self.related(tool).into_iter().find(|other| {
            let is_alike = likeness(&own_words, &words_about(other)) >= SIMILAR;
            self.reads(other) == self.reads(tool) && (is_alike || names::share_noun(&tool.name, &other.name))
        })
    }

    /// What a model is told of for a case about `goals`. A small server is always shown whole, so that the start of
    /// the prompt stays the same and can be cached.
    pub fn shown_for(&self, goals: &[&'a Tool]) -> Vec<&'a Tool> {
        let mut shown = self.all.clone();
        if let Some(goal) = goals.last()
            && shown.len() > MAX_SHOWN
        {
            shown = goals.to_vec();
            let is_new = |tool: &&Tool| goals.iter().all(|goal| goal.name != tool.name);
            shown.extend(self.related(goal).into_iter().filter(is_new));
        }
        shown.truncate(MAX_SHOWN);
        shown
    }
}

fn words_about(tool: &Tool) -> BTreeSet<String> {
    let first_sentence = tool.description().split(['.', '\n']).next().unwrap_or_default();
    let words = sample::words(&format!("{} {first_sentence}", tool.name));
    let telling = words.iter().filter(|word| word.len() > 3);
    telling.map(|word| names::singular(word)).collect()
}

fn filing_words(tool: &Tool) -> BTreeSet<String> {
    let mut words = words_about(tool);
    words.extend(names::nouns(&tool.name));
    words
}

fn likeness(one: &BTreeSet<String>, other: &BTreeSet<String>) -> f64 {
    one.intersection(other).count() as f64 / one.union(other).count().max(1) as f64
}
