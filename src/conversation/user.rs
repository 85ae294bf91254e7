//! The simulated user, who sees only what a person in the chat would.

use std::sync::LazyLock;

use futures_util::future::LocalBoxFuture;
use regex::Regex;
use serde_json::{Value, json};

use crate::gateway::{FormFiller, TrialContext};
use crate::llm::prompts::Prompt;
use crate::llm::{self, Message, ModelError, Reply, Request};
use crate::record::{Role, Speaker, StopReason, Turn};
use crate::suite::Dialogue;
use crate::util::{json, secrets, text};

const STOP_MARKERS: [(&str, StopReason); 3] = [
    ("###GIVE-UP###", StopReason::UserGaveUp),
    ("###OUT-OF-SCOPE###", StopReason::OutOfScope),
    ("###STOP###", StopReason::UserDone),
];
/// A history has to start with the other side, so the agent is made to open the chat.
const GREETING: &str = "Hello, how can I help?";

pub struct Persona {
    /// The values of the user's prompts.
    pub values: Value,
}

impl Persona {
    pub fn new(goal: &str, facts: &str, dialogue: &Dialogue) -> Self {
        // The named styles are matched in lower case; free text stays as it was written.
        let style = if dialogue.style.contains(' ') {
            dialogue.style.clone()
        } else {
            dialogue.style.to_lowercase()
        };
        let values = json!({
            "goal": goal,
            "facts": facts.trim(),
            "style": style,
            "patience": dialogue.patience.word(),
            "stalled_turns": dialogue.patience.stalled_turns(),
        });
        Self { values }
    }

    async fn answer_form(&self, context: TrialContext<'_>, form: Value) -> Result<Value, ModelError> {
        let system_prompt = context.prompts.render(Prompt::Elicitation, None, &self.values)?;
        let messages = [Message::User(form.to_string())];
        for _ in 0..2 {
            let reply = match context
                .session
                .ask(Role::User, Request::new(&system_prompt, &messages))
                .await
            {
                Err(ModelError::Empty) => continue,
                asked => asked?,
            };
            if let Some(answer) = read_form_answer(&secrets::without_credentials(&reply.text)) {
                return Ok(answer);
            }
        }
        Err(ModelError::NoFormAnswer)
    }
}

impl FormFiller for Persona {
    fn fill_in<'a>(&'a self, context: TrialContext<'a>, form: Value) -> LocalBoxFuture<'a, Result<Value, ModelError>> {
        Box::pin(self.answer_form(context, form))
    }
}

fn read_form_answer(reply: &str) -> Option<Value> {
    let Some((_, object)) = json::objects_in(reply).last() else {
        return Utterance::read(reply).stop.map(|_| json!({"action": "decline"}));
    };
    match object.get("action") {
        None => Some(json!({"action": "accept", "content": object})),
        Some(action) if matches!(action.as_str(), Some("accept" | "decline" | "cancel")) => Some(object),
        Some(_) => None,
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

/// How many of the agent's latest turns brought nothing: all of their calls failed, or they repeated the turn before.
pub fn stalled_turns(turns: &[Turn]) -> usize {
    let replies: Vec<&Turn> = turns
        .iter()
        .rev()
        .filter(|turn| turn.speaker == Speaker::Agent)
        .collect();
    let is_stalled = |(index, turn): &(usize, &&Turn)| match &turn.tool_calls[..] {
        [] => {
            turn.message.is_empty()
                || replies
                    .get(index + 1)
                    .is_some_and(|before| before.message == turn.message)
        }
        calls => calls.iter().all(|call| call.error.is_some()),
    };
    replies.iter().enumerate().take_while(is_stalled).count()
}
