//! Lines from a person, with history and completion, or from a pipe.

use std::io::IsTerminal;
use std::path::PathBuf;

use rustyline::error::ReadlineError;
use rustyline::history::DefaultHistory;
use rustyline::{Behavior, CompletionType, Config, Editor};

use super::completion::Vocabulary;
use crate::util::{files, secrets};

const BYTE_ORDER_MARK: char = '\u{feff}';

#[derive(Debug, thiserror::Error)]
#[error("cannot use this terminal: {0}")]
pub struct UnusableTerminal(ReadlineError);

impl crate::util::UserError for UnusableTerminal {}

type LineEditor = Box<Editor<Vocabulary, DefaultHistory>>;

pub enum Input {
    Pipe(tokio::io::BufReader<tokio::io::Stdin>),
    /// The editor is absent while a thread waits for a line.
    Terminal(Option<LineEditor>),
}

fn history_file() -> Option<PathBuf> {
    Some(files::global_data()?.join("history"))
}

impl Input {
    pub fn new(vocabulary: Vocabulary) -> Result<Self, UnusableTerminal> {
        if !std::io::stdin().is_terminal() {
            return Ok(Self::Pipe(tokio::io::BufReader::new(tokio::io::stdin())));
        }
        let config = Config::builder()
            .completion_type(CompletionType::List)
            .behavior(Behavior::PreferTerm)
            .build();
        let mut editor = Editor::with_config(config).map_err(UnusableTerminal)?;
        editor.set_helper(Some(vocabulary));
        if let Some(path) = history_file() {
            // There is none at first.
            let _ = editor.load_history(&path);
        }
        Ok(Self::Terminal(Some(editor.into())))
    }

    pub fn is_person(&self) -> bool {
        matches!(self, Self::Terminal(_))
    }

    /// `None` at the end.
    pub async fn line(&mut self) -> Option<String> {
        match self {
            Self::Pipe(stdin) => {
                let line = crate::mcp::read_frame(stdin).await.ok()??;
                Some(line.trim_start_matches(BYTE_ORDER_MARK).to_owned())
            }
            Self::Terminal(editor) => read_typed_line(editor).await,
        }
    }

    /// Once the line has been carried out, since only then are its secrets known.
    pub fn remember(&mut self, line: &str) {
        let (Self::Terminal(Some(editor)), Some(path)) = (self, history_file()) else {
            return;
        };
        // A history that cannot be kept is no reason to stop.
        let _ = editor.add_history_entry(secrets::redact(line));
        if files::check_writable(&path).is_ok() {
            let _ = editor.append_history(&path);
        }
    }
}

/// Waits on a thread of its own, since the connection has to be served while the person thinks.
async fn read_typed_line(slot: &mut Option<LineEditor>) -> Option<String> {
    let mut editor = slot.take()?;
    let (line, editor) = tokio::task::spawn_blocking(move || (editor.readline("> "), editor))
        .await
        .ok()?;
    *slot = Some(editor);
    match line {
        Ok(line) => Some(line),
        Err(ReadlineError::Interrupted) => Some(String::new()),
        Err(_) => None,
    }
}
