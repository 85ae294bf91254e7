//! What the names of tools, parameters and fields say, in any naming style.

use crate::mcp::effect::effect_of_name;
use crate::util::json::sample;

/// The last words of names whose values are made by a server to tell its records apart.
pub const IDS: &str = "id uuid guid uid key number ref reference sha hash code";
/// The last words of names whose values are chosen by a user to tell records apart.
pub const NAMES: &str = "name path filename filepath slug sku isbn username handle identifier";
pub const PEOPLE: &str =
    "agent assignee author borrower customer employee member owner patron people person reporter requester staff user";
/// Verbs that say nothing of a tool's effect, but are no part of what it is about.
const OTHER_VERBS: &str = "new make open place record log schedule remember complete finish resolve reserve \
    borrow lend tag untag pin unpin link unlink star manage check";
const FILLERS: &str = "a all an me multiple my new one the";
const PREPOSITIONS: &str = "as at by for from in into of on to with";
/// Words that start alike for this long are forms of one word, as "assign" and "assignee" are.
const STEM_CHARS: usize = 5;

pub fn is_among(word: &str, list: &str) -> bool {
    list.split_ascii_whitespace().any(|listed| listed == word)
}

pub fn any_among(words: &[String], list: &str) -> bool {
    words.iter().any(|word| is_among(word, list))
}

pub fn singular(word: &str) -> String {
    if let Some(stem) = word.strip_suffix("ies").filter(|stem| stem.len() > 2) {
        return format!("{stem}y");
    }
    if ["ches", "shes", "sses", "xes", "tuses"]
        .iter()
        .any(|end| word.ends_with(end))
    {
        return word[..word.len() - 2].to_owned();
    }
    let is_plural = word.len() > 2 && !["ss", "us", "is"].iter().any(|end| word.ends_with(end));
    word.strip_suffix('s').filter(|_| is_plural).unwrap_or(word).to_owned()
}

/// In lower case and in the singular.
pub fn words(name: &str) -> Vec<String> {
    sample::words(name).iter().map(|word| singular(word)).collect()
}

pub fn are_related(one: &str, other: &str) -> bool {
    let shared = one.chars().zip(other.chars()).take_while(|(a, b)| a == b).count();
    one == other || shared >= STEM_CHARS
}

pub fn overlap(some: &[String], others: &[String]) -> bool {
    some.iter().any(|word| others.contains(word))
}

/// A tool's name as a verb and what it is about: `jira_add_comment_to_issue` adds a comment.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Phrase {
    /// Empty if the name has none.
    pub verb: String,
    pub object: String,
    /// All its words but the verb.
    pub nouns: Vec<String>,
}

impl Phrase {
    pub fn of(name: &str) -> Self {
        let mut words = words(name);
        let is_plain_verb = |word: &String| effect_of_name(word).is_some();
        let is_other_verb = |word: &String| is_among(word, OTHER_VERBS);
        // In `book_create` and `list_add`, the first word only looks like a verb.
        let is_verb_last =
            words.len() > 1 && any_among(&words[words.len() - 1..], "add create delete get remove update");
        let position = match is_verb_last {
            true => Some(words.len() - 1),
            false => words.iter().position(is_plain_verb),
        };
        let leading = words.first().is_some_and(is_other_verb);
        let position = match position {
            Some(position) if !leading || is_verb_last || is_among(&words[position], "get list search") => {
                Some(position)
            }
            _ => words.iter().position(is_other_verb).or(position),
        };
        let verb = position.map(|position| words.remove(position)).unwrap_or_default();
        let (before, after) = words.split_at(position.unwrap_or(0));
        let telling = |word: &&String| !is_among(word, FILLERS);
        let after_verb = after.iter().take_while(|word| !is_among(word, PREPOSITIONS));
        let object = after_verb.filter(telling).last().or(before.iter().rfind(telling));
        let object = object.cloned().unwrap_or_default();
        words.retain(|word| !is_among(word, FILLERS) && !is_among(word, PREPOSITIONS));
        Self {
            verb,
            object,
            nouns: words,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_is_read_as_a_verb_and_its_object() {
        for (name, verb, object) in [
            ("createEntities", "create", "entity"),
            ("jira_add_comment_to_issue", "add", "comment"),
            ("tickets.list", "list", "ticket"),
            ("book_create", "create", "book"),
            ("reserve-book", "reserve", "book"),
            ("note_get", "get", "note"),
            ("list_branches", "list", "branch"),
            ("set_status", "set", "status"),
            ("weather", "", "weather"),
        ] {
            let phrase = Phrase::of(name);
            assert_eq!((phrase.verb.as_str(), phrase.object.as_str()), (verb, object), "{name}");
        }
    }
}
