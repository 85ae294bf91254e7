//! Lines from a person, with history and completion, or from a pipe.

use std::io::IsTerminal;
use std::path::PathBuf;

use rustyline::completion::Completer;
use rustyline::error::ReadlineError;
use rustyline::history::DefaultHistory;
use rustyline::{CompletionType, Config, Context, Editor};

use super::COMMANDS;
use crate::servers::ServerInventory;
use crate::util::json::sample;
use crate::util::{files, secrets, text};

/// What may follow each command, and the names of its arguments.
pub struct Vocabulary(Vec<(&'static str, String, Vec<String>)>);

impl Vocabulary {
    pub fn of(offer: &ServerInventory) -> Self {
        let named = |item: &serde_json::Value, key: &str| item[key].as_str().unwrap_or_default().to_owned();
        let tools = offer.tools.iter().flat_map(|tool| {
            [
                (
                    ".call",
                    tool.name.clone(),
                    sample::properties(tool.input_schema()).map(|(name, _)| name.clone()).collect(),
                ),
                (".schema", tool.name.clone(), Vec::new()),
            ]
        });
        let prompts = offer.prompts.iter().map(|prompt| {
            (
                ".prompt",
                named(prompt, "name"),
                prompt["arguments"].as_array().into_iter().flatten().map(|one| named(one, "name")).collect(),
            )
        });
        Self(
            tools
                .chain(prompts)
                .chain(offer.resources.iter().map(|resource| (".read", named(resource, "uri"), Vec::new())))
                .collect(),
        )
    }
}

impl Completer for Vocabulary {
    type Candidate = String;

    fn complete(&self, line: &str, position: usize, _: &Context<'_>) -> rustyline::Result<(usize, Vec<String>)> {
        let typed = &line[..position];
        let start = typed.rfind([' ', '{', ',']).map_or(0, |at| at + 1);
        let mut words = typed[..start].split_whitespace();
        let all: Vec<String> = match (words.next(), words.next()) {
            (None, _) => COMMANDS.iter().map(|(name, ..)| format!("{name} ")).collect(),
            (Some(command), None) => {
                self.0.iter().filter(|known| known.0 == command).map(|known| format!("{} ", known.1)).collect()
            }
            (Some(command), Some(subject)) => {
                let names = self
                    .0
                    .iter()
                    .filter(|known| (known.0, known.1.as_str()) == (command, subject))
                    .flat_map(|known| &known.2);
                let spelt =
                    names.map(|name| if typed.contains('{') { format!("\"{name}\": ") } else { format!("{name}=") });
                spelt.filter(|name| !typed[..start].contains(name.trim_end())).collect()
            }
        };
        // A name from the server must not drive the terminal.
        let fits = |word: &String| {
            word.trim_start_matches('"').starts_with(typed[start..].trim_start_matches('"'))
                && text::printable(word) == *word
                && !word.contains('\n')
        };
        Ok((start, all.into_iter().filter(fits).collect()))
    }
}

impl rustyline::hint::Hinter for Vocabulary {
    type Hint = String;
}
impl rustyline::highlight::Highlighter for Vocabulary {}
impl rustyline::validate::Validator for Vocabulary {}
impl rustyline::Helper for Vocabulary {}

pub enum Input {
    Pipe(tokio::io::BufReader<tokio::io::Stdin>),
    /// Absent while a thread waits for a line.
    Terminal(Option<Box<Editor<Vocabulary, DefaultHistory>>>),
}

fn history_file() -> Option<PathBuf> {
    Some(files::global_data()?.join("history"))
}

impl Input {
    pub fn new(vocabulary: Vocabulary) -> Result<Self, String> {
        if !std::io::stdin().is_terminal() {
            return Ok(Self::Pipe(tokio::io::BufReader::new(tokio::io::stdin())));
        }
        let config =
            Config::builder().completion_type(CompletionType::List).behavior(rustyline::Behavior::PreferTerm).build();
        let mut editor = Editor::with_config(config).map_err(|error| format!("cannot use this terminal: {error}"))?;
        editor.set_helper(Some(vocabulary));
        history_file().iter().for_each(|path| drop(editor.load_history(path)));
        Ok(Self::Terminal(Some(editor.into())))
    }

    pub fn is_person(&self) -> bool {
        matches!(self, Self::Terminal(_))
    }

    /// `None` at the end.
    pub async fn line(&mut self) -> Option<String> {
        let slot = match self {
            Self::Pipe(stdin) => {
                return crate::mcp::read_frame(stdin)
                    .await
                    .ok()?
                    .map(|line| line.trim_start_matches('\u{feff}').to_owned());
            }
            Self::Terminal(slot) => slot,
        };
        // The connection has to be served while the person thinks.
        let mut editor = slot.take()?;
        let (line, editor) = tokio::task::spawn_blocking(move || (editor.readline("> "), editor)).await.ok()?;
        *slot = Some(editor);
        line.or_else(|error| if matches!(error, ReadlineError::Interrupted) { Ok(String::new()) } else { Err(error) })
            .ok()
    }

    /// Once the line has been carried out, since only then are its secrets known.
    pub fn remember(&mut self, line: &str) {
        if let (Self::Terminal(Some(editor)), Some(path)) = (self, history_file()) {
            let _ = editor.add_history_entry(secrets::redact(line));
            let _ = files::check_writable(&path).map(|()| editor.append_history(&path));
        }
    }
}
