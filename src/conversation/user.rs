//! The simulated user, who sees only what a person in the chat would.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::{Value, json};

use crate::gateway::ToolGateway;
use crate::llm::prompts::Prompt;
use crate::llm::{self, Message, Reply};
use crate::record::{Failure, Role, Speaker, StopReason, Turn};
use crate::suite::{Conversational, Dialogue};
use crate::util::text;

pub const OUT_OF_SCOPE: &str = "###OUT-OF-SCOPE###";
const STOP_MARKERS: [(&str, StopReason); 3] = [
    ("###GIVE-UP###", StopReason::UserGaveUp),
    (OUT_OF_SCOPE, StopReason::OutOfScope),
    ("###STOP###", StopReason::UserDone),
];
/// A history has to start with the other side, so the agent is made to open the chat.
const GREETING: &str = "Hello, how can I help?";

#[derive(Clone)]
pub struct Persona {
    /// Empty for the user of `say` steps.
    pub goal: String,
    is_goal_hidden: bool,
    facts: String,
    /// What else it has from the case: its requests so far, and a prompt of the project's or suite's own.
    background: Vec<String>,
    dialogue: Dialogue,
}

impl Persona {
    /// A user who wants nothing yet.
    pub fn new(gateway: &ToolGateway<'_>, case: &Conversational) -> Result<Self, Failure> {
        let facts = case.user_facts.as_ref().map(|facts| gateway.state.bind(facts));
        let context = gateway.context;
        let of_suite = context.session.system_prompt(Role::User);
        let template = of_suite.unwrap_or(context.prompts.template(Prompt::User));
        let mut background = vec![case.dialogue.style.clone()];
        if template != Prompt::User.built_in() {
            background.push(template.to_owned());
        }
        Ok(Self {
            goal: String::new(),
            is_goal_hidden: false,
            facts: facts.transpose()?.unwrap_or_default().trim().to_owned(),
            background,
            dialogue: case.dialogue.clone(),
        })
    }

    /// From now on it pursues this request, or the goal behind it.
    pub fn take_up(&mut self, request: &str, hidden_goal: Option<&str>) {
        self.goal = hidden_goal.unwrap_or(request).to_owned();
        self.is_goal_hidden = hidden_goal.is_some();
        self.background.extend([request.to_owned(), self.goal.clone()]);
    }

    /// All that it has from the case.
    pub fn scenario(&self) -> String {
        format!("{}\n{}\n{}", self.goal, self.facts, self.background.join("\n"))
    }

    /// The values of its prompts.
    pub fn values(&self) -> Value {
        let Dialogue { style, patience, .. } = &self.dialogue;
        json!({
            "goal": self.goal,
            "is_goal_hidden": self.is_goal_hidden,
            "facts": self.facts,
            // The named styles are matched in lower case; free text stays as it was written.
            "style": if style.contains(' ') { style.clone() } else { style.to_lowercase() },
            "patience": patience.word(),
            "stalled_turns": patience.stalled_turns(),
        })
    }
}

/// The chat with its roles flipped, and without tool calls.
pub fn history(turns: &[Turn]) -> Vec<Message> {
    let flip = |turn: &Turn| match (turn.speaker, turn.visible_text()) {
        (Speaker::User, text) => Message::assistant(&text),
        (Speaker::Agent, text) if text.is_empty() => Message::User("(the assistant says nothing)".to_owned()),
        (Speaker::Agent, text) => Message::User(text),
    };
    std::iter::once(Message::Framing(GREETING.to_owned()))
        .chain(turns.iter().map(flip))
        .collect()
}

/// What the user says in one turn.
pub struct Utterance {
    /// The text to deliver, which may be empty.
    pub message: String,
    /// The end that the user asks for.
    pub stop: Option<StopReason>,
}

impl Utterance {
    pub fn read(reply: &str) -> Self {
        let upper_case = reply.to_ascii_uppercase();
        let markers = STOP_MARKERS
            .into_iter()
            .filter_map(|(marker, stop)| Some((upper_case.find(marker)?, stop)));
        let Some((marker_at, stop)) = markers.min_by_key(|(at, _)| *at) else {
            return Self {
                message: reply.trim().to_owned(),
                stop: None,
            };
        };
        let before = reply[..marker_at].trim();
        let has_words = before.contains(|c: char| !c.is_ascii_punctuation());
        Self {
            message: if has_words { before.to_owned() } else { String::new() },
            stop: Some(stop),
        }
    }
}

/// What shows that the model no longer plays the user.
#[derive(Debug, thiserror::Error)]
pub enum RoleBreak {
    #[error("it tried to call a tool")]
    CalledTool,
    #[error("it repeated the agent's message")]
    Echoed,
    #[error("it said “{0}”")]
    SpokeAsAssistant(String),
}

pub fn role_break(reply: &Reply, turns: &[Turn]) -> Option<RoleBreak> {
    /// A user may well repeat an id or a short phrase.
    const SHORTEST_ECHO: usize = 60;
    static SIGNS: LazyLock<Regex> = LazyLock::new(|| {
        let signs = [
            r"\b(as|I am|I['’]m)( just| only)? an? (AI|artificial intelligence|(large )?language model|virtual assistant|simulated user)( assistant| model| language model)?\s*([,.;!]|I\b|and\b|so\b|$)",
            r"\bhow (can|may) I (help|assist) you\b",
            r"\b(anything|something) else (that )?I can (help|assist) you with\b",
            r"\bI(['’]d| would|['’]m| am)( be)? (happy|glad|here) to (help|assist) you\b",
            r"^\s*(assistant|agent):",
        ];
        Regex::new(&format!("(?im){}", signs.join("|"))).expect("a fixed pattern")
    });
    let said = reply.text.trim();
    let is_echo = said.len() >= SHORTEST_ECHO && turns.last().is_some_and(|turn| turn.message.trim() == said);
    if !reply.calls.is_empty() || llm::has_call(said) {
        return Some(RoleBreak::CalledTool);
    }
    if is_echo {
        return Some(RoleBreak::Echoed);
    }
    let sign = SIGNS.find(said)?;
    // Asking the agent about its own words is in character.
    let is_quoted = said[..sign.start()].ends_with(['"', '“']);
    (!is_quoted).then(|| RoleBreak::SpokeAsAssistant(text::excerpt(said, 160)))
}
