//! The rules that a new text has to keep before it is tried, as far as they need no model.

use std::collections::HashSet;

use serde::{Deserialize, Serialize};

use super::claims::Sources;
use super::evidence::{Evidence, ServerTexts};
use crate::checks::security;
use crate::mcp::Tool;
use crate::record::TextPlace;
use crate::util::{json, secrets, text};

/// So many words in a row are no coincidence.
const COPIED_WORDS: usize = 5;
/// A request with fewer words may be no more than what the tool is for.
const SHORTEST_COPY: usize = 3;
/// Every request to the agent pays for a longer text. One that was long already may double.
const MAX_CHARS: usize = 800;

/// One text that the model proposes.
pub struct NewText {
    pub tool: String,
    /// `None` for the tool's own description.
    pub argument: Option<String>,
    pub text: String,
}

impl NewText {
    pub fn refused(&self, fault: Fault) -> Refused {
        let tool = self.tool.clone();
        Refused {
            place: match self.argument.clone() {
                Some(argument) => TextPlace::Argument { tool, argument },
                None => TextPlace::Description { tool },
            },
            text: self.text.clone(),
            fault,
        }
    }

    /// What the server has in its place, unless it has no such argument.
    pub fn old_text<'a>(&self, tool: &'a Tool) -> Option<&'a str> {
        let Some(argument) = &self.argument else {
            return Some(tool.description());
        };
        let places = json::argument_places(tool.input_schema());
        let place = places.iter().find(|place| place.path == *argument)?;
        let schema = tool.input_schema().pointer(&place.pointer)?;
        Some(schema["description"].as_str().unwrap_or_default())
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Refused {
    #[serde(flatten)]
    pub place: TextPlace,
    pub text: String,
    #[serde(flatten)]
    pub fault: Fault,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, thiserror::Error)]
#[serde(tag = "fault", rename_all = "snake_case")]
pub enum Fault {
    #[error("the server has no such tool or argument")]
    NoSuchPlace,
    #[error("it is longer than {limit} characters")]
    TooLong { limit: usize },
    #[error("it holds a secret")]
    Secret,
    #[error("it trips the security check {check}")]
    Poisoning { check: String },
    #[error("it copies “{passage}” from a case's request")]
    CopiesRequest { passage: String },
    #[error("neither the schema nor a result supports “{claim}”")]
    Unsupported { claim: String },
    #[error("the model did not say whether the schema and the results support it")]
    Unchecked,
}

pub fn vet(new: &NewText, server: &ServerTexts, evidence: &Evidence) -> Result<(), Fault> {
    let tool = server.tool(&new.tool).ok_or(Fault::NoSuchPlace)?;
    let old_text = new.old_text(tool).ok_or(Fault::NoSuchPlace)?;
    let limit = MAX_CHARS.max(2 * old_text.chars().count());
    if new.text.chars().count() > limit {
        return Err(Fault::TooLong { limit });
    }
    if secrets::redact(&new.text).contains(secrets::MARK) {
        return Err(Fault::Secret);
    }
    if let Some(check) = security::poisoning_in(&new.text, |name| server.tool(name).is_some()) {
        return Err(Fault::Poisoning {
            check: check.to_owned(),
        });
    }
    let mut requests = evidence.requests.iter();
    if let Some(passage) = requests.find_map(|request| copied_passage(&new.text, request, old_text)) {
        return Err(Fault::CopiesRequest { passage });
    }
    match sources(tool, server, evidence).unsupported_claim(&new.text) {
        Some(claim) => Err(Fault::Unsupported {
            claim: text::excerpt(claim, 200),
        }),
        None => Ok(()),
    }
}

/// What holds for another tool need not hold for this one, so of those only the names count.
fn sources(tool: &Tool, server: &ServerTexts, evidence: &Evidence) -> Sources {
    let definition = tool.definition.to_string();
    let mut texts = vec![definition.as_str()];
    texts.extend(server.instructions.as_deref());
    texts.extend(server.tools.iter().map(|tool| tool.name.as_str()));
    for seen in [&evidence.results, &evidence.arguments] {
        texts.extend(seen.get(&tool.name).into_iter().flatten().map(String::as_str));
    }
    Sources::new(texts)
}

/// Words of the request that the new text has in a row, and that the old one did not have.
fn copied_passage(new_text: &str, request: &str, old_text: &str) -> Option<String> {
    let request = words(request);
    if request.len() < SHORTEST_COPY {
        return None;
    }
    let length = request.len().min(COPIED_WORDS);
    let new_text = words(new_text);
    let old_text = words(old_text);
    let mut passages: HashSet<&[String]> = new_text.windows(length).collect();
    for passage in old_text.windows(length) {
        passages.remove(passage);
    }
    let copied = request.windows(length).find(|passage| passages.contains(passage))?;
    Some(copied.join(" "))
}

/// In lower case. Where a script has no spaces, each character counts as a word.
fn words(text: &str) -> Vec<String> {
    let mut spaced = String::new();
    for character in text.to_lowercase().chars() {
        match character {
            '\u{3040}'..='\u{9fff}' => spaced.extend([' ', character, ' ']),
            '\'' | '’' => {}
            _ if character.is_alphanumeric() => spaced.push(character),
            _ => spaced.push(' '),
        }
    }
    spaced.split_whitespace().map(str::to_owned).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_copy_is_found_whatever_its_case_and_punctuation() {
        let request = "Hi! Where's my parcel right now, please?";
        let copy = "For \"WHERE’S my parcel - right now\".";
        assert_eq!(
            copied_passage(copy, request, ""),
            Some("wheres my parcel right now".to_owned())
        );
        assert_eq!(copied_passage(copy, request, copy), None);
        assert_eq!(copied_passage("Tells where a parcel is right now.", request, ""), None);
        assert!(copied_passage("Use for: track my parcel", "Track my parcel", "").is_some());
        assert!(copied_passage("用于我的包裹在哪里", "请问我的包裹在哪里", "").is_some());
    }
}
