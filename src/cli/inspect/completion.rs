//! What Tab completes: commands, then tools, prompts and resources, then the names of arguments.

use rustyline::Context;
use rustyline::completion::Completer;

use super::answer::{argument_names, field};
use crate::servers::ServerInventory;
use crate::toolbox::inspect::USAGES;
use crate::util::json::sample;
use crate::util::text;

/// What may follow a command.
struct Subject {
    command: &'static str,
    name: String,
    arguments: Vec<String>,
}

pub struct Vocabulary(Vec<Subject>);

impl Vocabulary {
    pub fn of(inventory: &ServerInventory) -> Self {
        let mut subjects = Vec::new();
        for tool in &inventory.tools {
            let arguments = sample::properties(tool.input_schema())
                .map(|(name, _)| name.clone())
                .collect();
            subjects.push(Subject {
                command: ".call",
                name: tool.name.clone(),
                arguments,
            });
            subjects.push(Subject {
                command: ".schema",
                name: tool.name.clone(),
                arguments: Vec::new(),
            });
        }
        for prompt in &inventory.prompts {
            subjects.push(Subject {
                command: ".prompt",
                name: field(prompt, "name"),
                arguments: argument_names(prompt),
            });
        }
        for resource in &inventory.resources {
            subjects.push(Subject {
                command: ".read",
                name: field(resource, "uri"),
                arguments: Vec::new(),
            });
        }
        Self(subjects)
    }

    /// Every word that may come after these finished ones.
    fn words_after(&self, finished: &str) -> Vec<String> {
        let mut words = finished.split_whitespace();
        let Some(command) = words.next() else {
            return USAGES.iter().map(|(name, ..)| format!("{name} ")).collect();
        };
        let subjects = self.0.iter().filter(|subject| subject.command == command);
        let Some(name) = words.next() else {
            return subjects.map(|subject| format!("{} ", subject.name)).collect();
        };
        let is_json = finished.contains('{');
        let arguments = subjects
            .filter(|subject| subject.name == name)
            .flat_map(|subject| &subject.arguments);
        let spelt = arguments.map(|name| {
            if is_json {
                format!("\"{name}\": ")
            } else {
                format!("{name}=")
            }
        });
        spelt
            .filter(|argument| !finished.contains(argument.trim_end()))
            .collect()
    }
}

impl Completer for Vocabulary {
    type Candidate = String;

    fn complete(&self, line: &str, position: usize, _: &Context<'_>) -> rustyline::Result<(usize, Vec<String>)> {
        let typed = &line[..position];
        let start = typed.rfind([' ', '{', ',']).map_or(0, |separator| separator + 1);
        let (finished, begun) = typed.split_at(start);
        let mut words = self.words_after(finished);
        words.retain(|word| word.trim_start_matches('"').starts_with(begun.trim_start_matches('"')));
        // A name from the server must not drive the terminal.
        words.retain(|word| text::printable(word) == *word && !word.contains('\n'));
        Ok((start, words))
    }
}

impl rustyline::hint::Hinter for Vocabulary {
    type Hint = String;
}
impl rustyline::highlight::Highlighter for Vocabulary {}
impl rustyline::validate::Validator for Vocabulary {}
impl rustyline::Helper for Vocabulary {}
