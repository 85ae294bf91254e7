//! The command line that a run is stored with, and from which `--resume` and `--failed` start it again.

use crate::record::Run;
use crate::store::RunStore;
use crate::util::secrets;

/// These say how one invocation goes, and are not part of the run.
const PASSING: [(&str, bool); 6] = [
    ("--json", false),
    ("--force", false),
    ("--watch", false),
    ("--failed", false),
    ("--resume", true),
    ("--shard", true),
];

/// These narrow the checks of a case. Cases are narrowed by the stored `selected`.
const CHECK_SELECTION: [&str; 4] = ["--check", "--tool", "--exclude-tools", "--mode"];

pub fn of_process() -> Vec<String> {
    std::env::args_os().skip(1).map(|word| word.to_string_lossy().into_owned()).collect()
}

/// The words without these flags, each of which says whether it takes a value.
pub fn without(words: &[String], flags: &[(&str, bool)]) -> Vec<String> {
    let (own, command) = words.split_at(words.iter().position(|word| word == "--").unwrap_or(words.len()));
    let (mut rest, mut kept) = (own.iter(), Vec::new());
    while let Some(word) = rest.next() {
        match flags.iter().find(|(flag, _)| word.split('=').next() == Some(flag)) {
            Some((flag, true)) if word == flag => drop(rest.next()),
            Some(_) => {}
            None => kept.push(word.clone()),
        }
    }
    [&kept, command].concat()
}

pub fn to_store(words: &[String]) -> Vec<String> {
    without(words, &PASSING)
}

/// The words of the earlier run, with this invocation's flags laid over them.
pub fn of_earlier(wanted: &str, store: &RunStore) -> Result<Vec<String>, String> {
    let run: Run = RunStore::read_head(&store.find(wanted)?)?;
    if run.arguments.is_empty() || run.arguments.iter().any(|word| word.contains(secrets::MARK)) {
        return Err(format!(
            "the command line of the run {} is not stored whole, for example because it held a secret; give SUITE, SERVER and its flags again",
            run.short_id()
        ));
    }
    let mut now = of_process();
    now.iter().position(|word| word == "run").map(|verb| now.remove(verb));
    let mut words = run.arguments;
    let end = words.iter().position(|word| word == "--").unwrap_or(words.len());
    words.splice(end..end, now);
    Ok(words)
}

/// The words, and the flags that narrowed the checks of the resumed run where the words do not give them anew.
pub fn with_selection_of(wanted: &str, words: &[String], store: &RunStore) -> Result<Vec<String>, String> {
    let run = RunStore::read_head(&store.find(wanted)?)?;
    let mut words = words.to_vec();
    for flag in CHECK_SELECTION {
        if !values_of(flag, &words).is_empty() {
            continue;
        }
        let values = values_of(flag, &run.arguments);
        if values.iter().any(|value| value.contains(secrets::MARK)) {
            return Err(format!("the {flag} of the run {} is not stored whole; give it again", run.short_id()));
        }
        let end = words.iter().position(|word| word == "--").unwrap_or(words.len());
        words.splice(end..end, values.iter().map(|value| format!("{flag}={value}")));
    }
    Ok(words)
}

fn values_of(flag: &str, words: &[String]) -> Vec<String> {
    let mut own = words.iter().take_while(|word| *word != "--");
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
