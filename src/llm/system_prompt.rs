//! The kinds of system prompt, and a rendered prompt together with what it was made from.

use std::io;
use std::path::PathBuf;
use std::sync::Arc;

use handlebars::Handlebars;
use serde_json::Value;

use crate::util::UserError;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Prompt {
    Agent,
    User,
    Elicitation,
    Judge,
    Kinds,
    Generate,
    Explain,
    Rewrite,
    Support,
}

impl Prompt {
    pub const ALL: [Self; 9] = [
        Self::Agent,
        Self::User,
        Self::Elicitation,
        Self::Judge,
        Self::Kinds,
        Self::Generate,
        Self::Explain,
        Self::Rewrite,
        Self::Support,
    ];

    /// The name of its file, without `.hbs`.
    pub fn name(self) -> &'static str {
        match self {
            Self::Agent => "agent",
            Self::User => "user",
            Self::Elicitation => "elicitation",
            Self::Judge => "judge",
            Self::Kinds => "kinds",
            Self::Generate => "generate",
            Self::Explain => "explain",
            Self::Rewrite => "rewrite",
            Self::Support => "support",
        }
    }

    pub fn built_in(self) -> &'static str {
        match self {
            Self::Agent => include_str!("../../prompts/agent.hbs"),
            Self::User => include_str!("../../prompts/user.hbs"),
            Self::Elicitation => include_str!("../../prompts/elicitation.hbs"),
            Self::Judge => include_str!("../../prompts/judge.hbs"),
            Self::Kinds => include_str!("../../prompts/kinds.hbs"),
            Self::Generate => include_str!("../../prompts/generate.hbs"),
            Self::Explain => include_str!("../../prompts/explain.hbs"),
            Self::Rewrite => include_str!("../../prompts/rewrite.hbs"),
            Self::Support => include_str!("../../prompts/support.hbs"),
        }
    }
}

/// A model gets the text. A recording compares only what the suite or the server put into it.
#[derive(Clone, Default)]
pub struct SystemPrompt {
    pub(super) text: String,
    /// Absent if no template was rendered.
    pub(super) kind: Option<Prompt>,
    /// A suite's `system_prompt` before rendering, or a server's prompt for sampling.
    pub(super) supplied_text: Option<String>,
    /// What the template was rendered with.
    pub(super) values: Value,
}

impl SystemPrompt {
    /// A prompt that is no template.
    pub fn verbatim(text: &str) -> Self {
        Self {
            text: text.to_owned(),
            supplied_text: Some(text.to_owned()),
            ..Self::default()
        }
    }

    pub fn text(&self) -> &str {
        &self.text
    }
}

#[derive(Clone, Debug, thiserror::Error)]
pub enum PromptError {
    #[error("cannot read {}: {cause}", path.display())]
    Unreadable { path: PathBuf, cause: Arc<io::Error> },
    #[error("{}:{}: {}", path.display(), cause.pos().map_or(1, |(line, _column)| line), cause.reason())]
    Syntax {
        path: PathBuf,
        cause: Arc<handlebars::TemplateError>,
    },
    #[error(
        "{origin}:{}: {}; this prompt's values are {}",
        cause.line_no.unwrap_or(1),
        cause.reason(),
        values.join(", ")
    )]
    Render {
        origin: String,
        cause: Arc<handlebars::RenderError>,
        values: Vec<String>,
    },
}

impl UserError for PromptError {}

/// Prompts are plain text, and a misspelt value in one is an error.
pub fn template_engine() -> Handlebars<'static> {
    let mut engine = Handlebars::new();
    engine.set_strict_mode(true);
    engine.register_escape_fn(handlebars::no_escape);
    engine
}
