//! What it takes to start a process.

use std::path::PathBuf;

use crate::util::{secrets, text};

#[derive(Clone, Default)]
pub struct Launch {
    pub program: String,
    pub arguments: Vec<String>,
    pub env: Vec<(String, String)>,
    pub cwd: Option<PathBuf>,
    pub inherit: Inherit,
}

impl Launch {
    pub fn of(words: &[String]) -> Option<Self> {
        secrets::add_from_arguments(words);
        let (program, arguments) = words.split_first()?;
        Some(Self {
            program: program.clone(),
            arguments: arguments.to_vec(),
            ..Self::default()
        })
    }

    pub fn command_line(&self) -> String {
        text::shell_line(
            std::iter::once(&self.program)
                .chain(&self.arguments)
                .map(String::as_str),
        )
    }
}

/// Which of our environment variables a process gets.
#[derive(Clone, Copy, Default)]
pub enum Inherit {
    /// What programs need in order to start at all.
    #[default]
    Basics,
    AllExcept(fn(&str) -> bool),
}
