//! Finds tools whose descriptions say the same.

use std::collections::{BTreeSet, HashMap};

use crate::mcp::Tool;

/// A description is held against this many others at most, so that the time grows no faster than the list.
const MAX_CANDIDATES: usize = 200;

const FILLERS: &[&str] = &[
    "a",
    "an",
    "and",
    "any",
    "by",
    "can",
    "for",
    "from",
    "given",
    "in",
    "is",
    "it",
    "its",
    "of",
    "on",
    "or",
    "specific",
    "specified",
    "that",
    "the",
    "this",
    "to",
    "tool",
    "up",
    "use",
    "using",
    "with",
    "you",
];

/// The first of each stands for the others.
const SYNONYMS: &[&[&str]] = &[
    &["get", "fetch", "retrieve", "read", "return", "show", "load"],
    &["search", "find", "query", "look", "lookup"],
    &["create", "add", "make", "insert"],
    &["update", "edit", "modify", "change"],
    &["delete", "remove", "erase"],
    &["information", "info", "detail", "data"],
];

type Words = BTreeSet<String>;

/// Each tool with the first whose description has all the words of its own, and few others.
pub fn pairs(tools: &[Tool]) -> Vec<[String; 2]> {
    let descriptions: Vec<Words> = tools.iter().map(|tool| content_words(tool.description())).collect();
    let mut users = HashMap::<&str, Vec<usize>>::new();
    for (index, words) in descriptions.iter().enumerate() {
        for word in words {
            users.entry(word).or_default().push(index);
        }
    }
    let mut pairs = BTreeSet::new();
    for (index, words) in descriptions.iter().enumerate() {
        let of_each_word = words.iter().map(|word| &users[word.as_str()]);
        let Some(candidates) = of_each_word.min_by_key(|users| users.len()) else {
            continue;
        };
        let overlaps = |other: &&usize| {
            **other != index && covers(&descriptions[**other], words) && !are_told_apart(&tools[index], &tools[**other])
        };
        if let Some(&other) = candidates.iter().take(MAX_CANDIDATES).find(overlaps) {
            pairs.insert([index.min(other), index.max(other)]);
        }
    }
    let names = |pair: [usize; 2]| pair.map(|index| tools[index].name.clone());
    pairs.into_iter().map(names).collect()
}

/// At most a quarter of the longer description's words are its own.
fn covers(longer: &Words, shorter: &Words) -> bool {
    shorter.is_subset(longer) && 4 * shorter.len() >= 3 * longer.len()
}

/// A description that names the other tool says when to use which.
fn are_told_apart(first: &Tool, second: &Tool) -> bool {
    let names = |tool: &Tool, other: &Tool| {
        let is_plain_word = other.name.chars().all(char::is_lowercase);
        !is_plain_word && tool.description().contains(&other.name)
    };
    names(first, second) || names(second, first)
}

fn content_words(description: &str) -> Words {
    description
        .to_lowercase()
        .split(|letter: char| !letter.is_alphanumeric())
        .filter(|word| !word.is_empty() && !FILLERS.contains(word))
        .map(stem)
        .collect()
}

fn stem(word: &str) -> String {
    let forms = [Some(word), word.strip_suffix('s'), word.strip_suffix("es")];
    for synonyms in SYNONYMS {
        if forms.iter().flatten().any(|form| synonyms.contains(form)) {
            return synonyms[0].to_owned();
        }
    }
    // Other plurals stay: they tell `get_order` from `get_orders`.
    word.to_owned()
}
