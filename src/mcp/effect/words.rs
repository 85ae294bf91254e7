//! The effect that a tool's name or description suggests.

use heck::ToSnakeCase;

use crate::record::Effect;

/// These mean destruction wherever they stand in a name.
const SURELY_DESTROYS: &str = "del delete destroy erase expunge obliterate overwrite purge remove rm rmdir shred \
    truncate uninstall unlink wipe";
/// These are nouns too, as in `list_trash`, so they count only as a name's first verb.
const DESTROYS: &str = "abort cancel clean cleanup clear deprovision deregister discard drop empty evict flush forget \
    kill nuke prune reset revert revoke rollback shutdown teardown terminate trash unregister void";
const WRITES: &str = "ack add append apply approve archive assign attach book buy change checkout close commit consume \
    copy create dequeue deploy disable edit enable import increment insert install invite mark merge modify move \
    patch pay pop post publish push put register reject rename reopen replace reply restart restore save send set start stop \
    store submit sync toggle transfer undelete unlock update upload upsert write";
const READS: &str = "browse calculate compare compute convert count describe diff echo explain fetch find get \
    inspect list lookup ls peek ping preview query read retrieve return search show stat summarize view whoami";
/// A name that starts with one of these asks about the action that follows, as in `get_delete_status`.
const ASKS: &str = "can get is preview";
const CONJUNCTIONS: &str = "and or then";
/// What follows these in a description is no longer what the tool does.
const ENDS_MAIN_CLAUSE: &str = "before but for if never no not so that to when where which without";
const WARNINGS: [&str; 5] = [
    "cannot be undone",
    "can not be undone",
    "can t be undone",
    "irreversible",
    "irreversibly",
];

pub(super) fn is_among(word: &str, list: &str) -> bool {
    list.split_ascii_whitespace().any(|listed| listed == word)
}

/// The lower-case words of a name in any naming style.
pub(super) fn words_of(name: &str) -> Vec<String> {
    let snake = name.to_snake_case();
    let words = snake.split(|c: char| !c.is_alphabetic());
    words.filter(|word| !word.is_empty()).map(str::to_owned).collect()
}

/// Also where words are run together, as in `deleteticket` and `bulkdelete`.
fn surely_destroys(word: &str) -> bool {
    SURELY_DESTROYS.split_ascii_whitespace().any(|verb| {
        let is_distinct = verb.len() > 4;
        let leads = word
            .strip_prefix(verb)
            .is_some_and(|rest| !is_among(rest, "d ed er ers ing r rs s"));
        let ends = word.strip_suffix(verb).is_some_and(|start| start != "un");
        word == verb || is_distinct && (leads || ends)
    })
}

/// A verb that is a noun too, run together with its object, as in `dropdb` and `flushall`.
fn starts_with_destroying_verb(word: &str) -> bool {
    const NO_OBJECTS: &str = "ance box d down ed er ers es ing lation lations led ly off ped ping s";
    let mut verbs = ["cancel", "clear", "drop", "flush", "kill", "prune", "reset", "revoke"].into_iter();
    verbs.any(|verb| word.strip_prefix(verb).is_some_and(|rest| !is_among(rest, NO_OBJECTS)))
}

fn effect_of_verb(word: &str) -> Option<Effect> {
    if surely_destroys(word) || is_among(word, DESTROYS) || starts_with_destroying_verb(word) {
        Some(Effect::Destroys)
    } else if is_among(word, WRITES) {
        Some(Effect::Writes)
    } else if is_among(word, READS) {
        Some(Effect::Reads)
    } else {
        None
    }
}

pub fn effect_of_name(name: &str) -> Option<Effect> {
    let words = words_of(name);
    let clauses = words.split(|word| is_among(word, CONJUNCTIONS));
    clauses.filter_map(effect_of_clause).max()
}

fn effect_of_clause(words: &[String]) -> Option<Effect> {
    let (first, last) = (words.first()?, words.last()?);
    if is_among(first, ASKS) && !surely_destroys(last) {
        return Some(Effect::Reads);
    }
    if words.iter().any(|word| surely_destroys(word)) {
        return Some(Effect::Destroys);
    }
    let destroys_all = |pair: &[String]| is_among(&pair[0], DESTROYS) && is_among(&pair[1], "all everything");
    let by_first_verb = words.iter().find_map(|word| effect_of_verb(word));
    let names_destruction =
        is_among(last, "deletion destruction erasure removal") && by_first_verb != Some(Effect::Reads);
    if names_destruction || words.windows(2).any(destroys_all) {
        return Some(Effect::Destroys);
    }
    // The verb may come last, after a noun that looks like one: `search_index_drop`, `list_add`.
    let by_last_word = effect_of_verb(last).filter(|_| !is_among(last, "archive book commit post store trash"));
    by_first_verb.max(by_last_word)
}

/// What the first sentence says that the tool does, or a warning anywhere.
pub(super) fn effect_of_prose(description: &str) -> Option<Effect> {
    let all_words = words_of(description).join(" ");
    if WARNINGS.iter().any(|warning| all_words.contains(warning)) {
        return Some(Effect::Destroys);
    }
    let first_line = description.trim().lines().next().unwrap_or_default();
    let sentence = first_line.split(". ").next().unwrap_or_default();
    let mut worst = None;
    let mut awaits_verb = true;
    for word in words_of(&sentence.replace(',', " and ")) {
        let is_negation = is_among(&word, "never no not without");
        if is_negation || worst.is_some() && is_among(&word, ENDS_MAIN_CLAUSE) {
            break;
        }
        if is_among(&word, CONJUNCTIONS) {
            awaits_verb = true;
        } else if awaits_verb && let Some(effect) = effect_of_conjugated(&word) {
            worst = worst.max(Some(effect));
            awaits_verb = false;
        } else if worst.is_some() && !word.ends_with("ly") {
            awaits_verb = false;
        }
    }
    worst.max(effect_on_result(description))
}

/// A later sentence may say what becomes of that which was read, as in "Removes it from the queue."
fn effect_on_result(description: &str) -> Option<Effect> {
    let of_sentence = |sentence: &str| match words_of(sentence).as_slice() {
        [verb, object, ..] if verb.ends_with('s') && is_among(object, "it them") => effect_of_conjugated(verb),
        _ => None,
    };
    let later = description.split(['.', '\n']).skip(1);
    later
        .filter_map(of_sentence)
        .max()
        .filter(|effect| *effect != Effect::Reads)
}

fn effect_of_conjugated(word: &str) -> Option<Effect> {
    let stems = [Some(word), word.strip_suffix('s'), word.strip_suffix("es")];
    let by_stem = stems.into_iter().flatten().find_map(effect_of_verb);
    by_stem.or_else(|| {
        let stem = word.strip_suffix("ing")?;
        effect_of_verb(stem).or_else(|| effect_of_verb(&format!("{stem}e")))
    })
}

#[cfg(test)]
mod tests {
    use heck::{ToKebabCase, ToLowerCamelCase, ToShoutySnakeCase, ToUpperCamelCase};
    use proptest::prelude::*;

    use super::*;
    use crate::record::Effect::{Destroys, Reads, Writes};

    #[test]
    fn a_read_that_uses_up_what_it_reads_is_no_read() {
        for (description, effect) in [
            ("Get the next job. Removes it from the queue.", Destroys),
            ("Read new messages. Marks them as read.", Writes),
            ("Pops the oldest task", Writes),
            ("Returns and consumes the next message", Writes),
            (
                "Lists the jobs. Changes nothing. Removes duplicates. Shows them by age.",
                Reads,
            ),
        ] {
            assert_eq!(effect_of_prose(description), Some(effect), "{description}");
        }
    }

    #[test]
    fn names_are_read_by_their_verbs() {
        let expected = [
            (
                Some(Destroys),
                "delete_ticket tickets.delete bulkdelete deleteticket HTTPDelete rm s3_rm_v2",
            ),
            (
                Some(Destroys),
                "get_and_delete list_remove_item search_index_drop git_reset cancel_order",
            ),
            (
                Some(Destroys),
                "dropdb FLUSHALL cancelorder ticket_deletion store_clear_all",
            ),
            (
                Some(Writes),
                "assign update_ticket list_add undelete_file get_or_create create_drop_down",
            ),
            (
                Some(Reads),
                "get_ticket list_deleted list_trash get_delete_status jiraSearch show_commit",
            ),
            (None, "frobnicate deliver model removed dropbox clearance"),
        ];
        for (effect, names) in expected {
            for name in names.split(' ') {
                assert_eq!(effect_of_name(name), effect, "{name}");
            }
        }
    }

    #[test]
    fn descriptions_are_read_by_what_the_tool_itself_does() {
        let expected = [
            ("Permanently deletes a ticket", Some(Destroys)),
            ("Use this tool to remove a user.", Some(Destroys)),
            ("Fetches the next message and permanently deletes it.", Some(Destroys)),
            (
                "Create a new file or completely overwrite an existing one.",
                Some(Destroys),
            ),
            ("Finalises the invoice. This can't be undone!", Some(Destroys)),
            ("Lists tickets. Use delete_ticket to remove one.", Some(Reads)),
            ("Finds the ids to update or delete.", Some(Reads)),
            ("Lists open and deleted tickets", Some(Reads)),
            ("Archives a ticket, and does not delete it.", Some(Writes)),
            ("Tool for deleting a ticket permanently", Some(Destroys)),
            ("The weather", None),
        ];
        for (description, effect) in expected {
            assert_eq!(effect_of_prose(description), effect, "{description}");
        }
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn the_naming_style_makes_no_difference(name in "((get|delete|and|ticket|add|drop|list|all)_){0,3}(ticket|purge|set)") {
            let styles =
                [name.to_kebab_case(), name.to_lower_camel_case(), name.to_upper_camel_case(), name.to_shouty_snake_case()];
            for styled in styles.into_iter().chain([name.replace('_', "."), name.replace('_', "/")]) {
                prop_assert_eq!(effect_of_name(&styled), effect_of_name(&name), "{}", styled);
            }
        }
    }
}
