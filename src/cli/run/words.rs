//! The command line that a run is stored with, and from which `--resume` and `--failed` start it again.

use crate::store::{RunStore, StoreError};
use crate::util::{UserError, secrets};

/// These say how one invocation goes, and are not part of the run.
const PASSING_SWITCHES: [&str; 4] = ["--json", "--force", "--watch", "--failed"];
const PASSING_OPTIONS: [&str; 3] = ["--resume", "--shard", "--run-id"];

/// These narrow the checks of a case. Cases are narrowed by the stored `selected`.
const CHECK_SELECTION: [&str; 4] = ["--check", "--tool", "--exclude-tools", "--mode"];

#[derive(Debug, thiserror::Error)]
pub enum StoredWordsError {
    #[error(
        "the command line of the run {run_id} is not stored whole, for example because it held a secret; give SUITE, SERVER and its flags again"
    )]
    LineIncomplete { run_id: String },
    #[error("the {flag} of the run {run_id} is not stored whole; give it again")]
    FlagIncomplete { flag: &'static str, run_id: String },
    #[error(transparent)]
    Store(#[from] StoreError),
}

impl UserError for StoredWordsError {}

pub fn of_process() -> Vec<String> {
    std::env::args_os()
        .skip(1)
        .map(|word| word.to_string_lossy().into_owned())
        .collect()
}

pub fn to_store(words: &[String]) -> Vec<String> {
    without(words, &PASSING_SWITCHES, &PASSING_OPTIONS)
}

/// The words without these switches, and without these options and their values.
pub fn without(words: &[String], switches: &[&str], options: &[&str]) -> Vec<String> {
    let (own, server_command) = words.split_at(end_of_flags(words));
    let mut kept = Vec::new();
    let mut own = own.iter();
    while let Some(word) = own.next() {
        let name = word.split_once('=').map_or(word.as_str(), |(name, _)| name);
        if options.contains(&word.as_str()) {
            own.next();
        } else if !switches.contains(&name) && !options.contains(&name) {
            kept.push(word.clone());
        }
    }
    kept.extend_from_slice(server_command);
    kept
}

/// The words of the earlier run, with this invocation's flags laid over them.
pub fn of_earlier(wanted: &str, store: &RunStore) -> Result<Vec<String>, StoredWordsError> {
    let run = RunStore::read_summary(&store.find(wanted)?)?;
    if run.arguments.is_empty() || has_redacted_word(&run.arguments) {
        return Err(StoredWordsError::LineIncomplete {
            run_id: run.short_id().to_owned(),
        });
    }
    let mut given_now = of_process();
    if let Some(verb) = given_now.iter().position(|word| word == "run") {
        given_now.remove(verb);
    }
    let mut words = run.arguments;
    add_flags(&mut words, given_now);
    Ok(words)
}

/// The words, and the flags that narrowed the checks of the resumed run where the words do not give them anew.
pub fn with_checks_of(resumed: &str, words: &[String], store: &RunStore) -> Result<Vec<String>, StoredWordsError> {
    let run = RunStore::read_summary(&store.find(resumed)?)?;
    let mut words = words.to_vec();
    for flag in CHECK_SELECTION {
        if !values_of(flag, &words).is_empty() {
            continue;
        }
        let values = values_of(flag, &run.arguments);
        if has_redacted_word(&values) {
            return Err(StoredWordsError::FlagIncomplete {
                flag,
                run_id: run.short_id().to_owned(),
            });
        }
        add_flags(&mut words, values.iter().map(|value| format!("{flag}={value}")));
    }
    Ok(words)
}

/// What follows `--` is the server's.
fn end_of_flags(words: &[String]) -> usize {
    words.iter().position(|word| word == "--").unwrap_or(words.len())
}

fn add_flags(words: &mut Vec<String>, flags: impl IntoIterator<Item = String>) {
    let end = end_of_flags(words);
    words.splice(end..end, flags);
}

fn has_redacted_word(words: &[String]) -> bool {
    words.iter().any(|word| word.contains(secrets::MARK))
}

fn values_of(flag: &str, words: &[String]) -> Vec<String> {
    let mut own = words[..end_of_flags(words)].iter();
    let mut values = Vec::new();
    while let Some(word) = own.next() {
        match word.split_once('=') {
            Some((name, value)) if name == flag => values.push(value.to_owned()),
            None if word == flag => values.extend(own.next().cloned()),
            _ => {}
        }
    }
    values
}

#[cfg(test)]
mod tests {
    use super::*;

    fn words(line: &str) -> Vec<String> {
        line.split(' ').map(str::to_owned).collect()
    }

    #[test]
    fn passing_flags_go_with_their_values_and_the_servers_stay() {
        let given = words("run s --json --shard 1/2 --resume=latest --case a -- server --json");
        assert_eq!(to_store(&given), words("run s --case a -- server --json"));
    }

    #[test]
    fn values_are_found_in_both_spellings() {
        assert_eq!(
            values_of("--tool", &words("run --tool a --tools x --tool=b -- server --tool c")),
            ["a", "b"]
        );
    }
}
