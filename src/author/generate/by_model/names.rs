//! What the names of tools and parameters say about them.

use serde_json::Value;

use crate::author::generate::explore::names::is_among;
pub use crate::author::generate::explore::names::singular;
use crate::mcp::{Tool, effect};
use crate::util::json::{self, changing, sample};

/// A tool with one of these makes a record that was not there.
const SURELY_CREATES: &str = "create new";
/// These may also add to a record, or replace it.
const MAY_CREATE: &str = "add book insert make open place put register save schedule store upload write";
const REMOVES: &str = "del delete destroy drop erase purge remove rm";
const MAY_END_A_NAME: &str = "add create delete get list remove search update";
const FINDS: &str = "browse find list query search";
const FILLER: &str = "all and by for from of or to with";

const ID_KEYS: &str = "id ids uuid guid key keys number";
const NAME_KEYS: &str = "branch destination file filename files from name names path paths slug source table to uri";
const TEXT_KEYS: &str = "body comment content description label message note subject summary text title";
/// The place in which a tool works, as opposed to what it works on.
const SCOPE_WORDS: &str = "cwd database db org organization owner project repo repository workspace";

fn has_verb(tool: &Tool, verbs: &str) -> bool {
    sample::words(&tool.name).iter().any(|word| is_among(word, verbs))
}

pub fn surely_creates(tool: &Tool) -> bool {
    has_verb(tool, SURELY_CREATES) && !removes(tool) && !has_verb(tool, "or")
}

pub fn may_create(tool: &Tool) -> bool {
    let takes_statement = || required(tool).iter().any(|key| is_statement(key));
    let adds = has_verb(tool, MAY_CREATE) && !takes_statement();
    (has_verb(tool, SURELY_CREATES) || adds) && !removes(tool)
}

/// Whether it can be called with nothing known of the record that is wanted.
pub fn finds(tool: &Tool) -> bool {
    !requires_id(tool) && (has_verb(tool, FINDS) || required_locators(tool).is_empty())
}

pub fn removes(tool: &Tool) -> bool {
    has_verb(tool, REMOVES)
}

/// The words of a name that are no verbs, in the singular.
pub fn nouns(name: &str) -> Vec<String> {
    let mut words = sample::words(name);
    let is_verb = |word: &String| effect::effect_of_name(word).is_some() || is_among(word, MAY_CREATE);
    // `create_post`, `lend_book` and `book_id` have nouns that are verbs too.
    match words.iter().position(is_verb) {
        Some(verb) if verb + 1 == words.len() && is_among(&words[verb], MAY_END_A_NAME) => words.truncate(verb),
        Some(verb) if words.get(verb + 1).is_some_and(|next| !is_among(next, ID_KEYS)) => drop(words.drain(..=verb)),
        _ => {}
    }
    words.retain(|word| !is_among(word, FILLER) && !is_among(word, SURELY_CREATES));
    words.iter().map(|word| singular(word)).collect()
}

pub fn share_noun(one: &str, other: &str) -> bool {
    let of_other = nouns(other);
    nouns(one).iter().any(|noun| of_other.contains(noun))
}

/// The innermost key of a JSON pointer.
pub fn key_of(pointer: &str) -> &str {
    let mut keys = pointer.rsplit('/');
    keys.find(|key| key.parse::<usize>().is_err()).unwrap_or_default()
}

pub fn is_id(pointer: &str) -> bool {
    is_among(&changing::last_word(pointer), ID_KEYS)
}

pub fn is_name(pointer: &str) -> bool {
    is_among(&changing::last_word(pointer), NAME_KEYS)
}

pub fn is_statement(pointer: &str) -> bool {
    matches!(key_of(pointer), "query" | "sql")
}

pub fn is_text(pointer: &str) -> bool {
    is_among(&changing::last_word(pointer), TEXT_KEYS)
}

/// Whether the argument says which record the tool works on.
pub fn is_locator(tool: &Tool, pointer: &str) -> bool {
    let subjects = nouns(&tool.name);
    let is_scope = |word: &String| is_among(word, SCOPE_WORDS) && !subjects.contains(word);
    (is_id(pointer) || is_name(pointer)) && !sample::words(key_of(pointer)).iter().any(is_scope)
}

/// The tool's input schema with its references followed.
pub fn flat_schema(tool: &Tool) -> Value {
    sample::Sampler::new(tool.input_schema(), "").flat(tool.input_schema())
}

pub fn required(tool: &Tool) -> Vec<String> {
    sample::required(&flat_schema(tool)).map(str::to_owned).collect()
}

/// At any depth.
pub fn required_locators(tool: &Tool) -> Vec<String> {
    let leaves = json::leaves(tool.input_schema());
    let required = leaves.iter().filter(|(pointer, _)| key_of(pointer) == "required");
    let keys = required.filter_map(|(_, key)| key.as_str());
    keys.filter(|key| is_locator(tool, key)).map(str::to_owned).collect()
}

pub fn requires_id(tool: &Tool) -> bool {
    required(tool).iter().any(|key| is_id(key) && is_locator(tool, key))
}

/// Whether the schema lists this value among the choices of a parameter.
pub fn is_choice(tool: &Tool, value: &Value) -> bool {
    let leaves = json::leaves(tool.input_schema());
    leaves
        .iter()
        .any(|(pointer, leaf)| *leaf == value && matches!(key_of(pointer), "enum" | "const"))
}

#[cfg(test)]
mod tests {
    use super::nouns;

    #[test]
    fn nouns_are_what_follows_the_verb_or_else_precedes_it() {
        for (name, expected) in [
            ("create_entities", "entity"),
            ("git_create_branch", "branch"),
            ("tickets.delete", "ticket"),
            ("create_post", "post"),
            ("lend_book", "lend book"),
            ("book_id", "book id"),
            ("weather", "weather"),
            ("list", ""),
        ] {
            assert_eq!(nouns(name).join(" "), expected, "{name}");
        }
    }
}
