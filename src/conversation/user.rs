//! The simulated user, who sees only what a person in the chat would.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::{Value, json};

use crate::llm;
use crate::llm::{Message, Reply};
use crate::record::{Speaker, StopReason, Turn};
use crate::suite::Dialogue;

const TOKENS: [(&str, StopReason); 3] = [
    ("###GIVE-UP###", StopReason::UserGaveUp),
    ("###OUT-OF-SCOPE###", StopReason::OutOfScope),
    ("###STOP###", StopReason::UserDone),
];
/// A history has to start with the other side, so the agent is made to open the chat.
const GREETING: &str = "Hello, how can I help?";

/// The values of the user's prompts.
pub struct Persona(pub Value);

impl Persona {
    pub fn new(goal: &str, facts: &str, dialogue: &Dialogue) -> Self {
        // The named styles are matched in lower case; free text stays as it was written.
        let style = if dialogue.style.contains(' ') { dialogue.style.clone() } else { dialogue.style.to_lowercase() };
        Self(
            json!({"goal": goal, "facts": facts.trim(), "style": style, "patience": dialogue.patience.word(), "stalled_turns": dialogue.patience.stalled_turns()}),
        )
    }
}

/// The chat with its roles flipped, and without tool calls.
pub fn history(turns: &[Turn]) -> Vec<Message> {
    let flip = |turn: &Turn| match (turn.speaker, turn.visible_text()) {
        (Speaker::User, text) => Message::assistant(&text),
        (Speaker::Agent, text) if text.is_empty() => Message::User("(the assistant says nothing)".to_owned()),
        (Speaker::Agent, text) => Message::User(text),
    };
    std::iter::once(Message::User(GREETING.to_owned())).chain(turns.iter().map(flip)).collect()
}

/// The text to deliver, and the ending that the user asks for.
pub fn read(reply: &str) -> (&str, Option<StopReason>) {
    let lowered = reply.to_ascii_uppercase();
    match TOKENS
        .into_iter()
        .filter_map(|(token, ending)| Some((lowered.find(token)?, ending)))
        .min_by_key(|(at, _)| *at)
    {
        Some((at, ending)) => (
            Some(reply[..at].trim())
                .filter(|text| text.contains(|c: char| !c.is_ascii_punctuation()))
                .unwrap_or_default(),
            Some(ending),
        ),
        None => (reply.trim(), None),
    }
}

/// What shows that the model no longer plays the user, if anything does.
pub fn slip(reply: &Reply, turns: &[Turn]) -> Option<String> {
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
    match SIGNS.find(said) {
        _ if !reply.calls.is_empty() || llm::has_call(said) => Some("it tried to call a tool".to_owned()),
        _ if is_echo => Some("it repeated the agent's message".to_owned()),
        // Asking the agent about its own words is no slip.
        Some(sign) if !said[..sign.start()].ends_with(['"', '“']) => {
            Some(format!("it said “{}”", crate::util::text::excerpt(said, 160)))
        }
        _ => None,
    }
}

/// How many of the agent's latest turns brought nothing: all of their calls failed, or they repeated the turn before.
pub fn stalled_turns(turns: &[Turn]) -> usize {
    let replies: Vec<&Turn> = turns.iter().rev().filter(|turn| turn.speaker == Speaker::Agent).collect();
    let is_stalled = |(index, turn): &(usize, &&Turn)| match &turn.tool_calls[..] {
        [] => turn.message.is_empty() || replies.get(index + 1).is_some_and(|before| before.message == turn.message),
        calls => calls.iter().all(|call| call.error.is_some()),
    };
    replies.iter().enumerate().take_while(is_stalled).count()
}
