//! Names and globs of tools, and the typos in them.

use globset::{Glob, GlobMatcher};

use crate::util::text;

/// Tool names, each of which may be a glob.
#[derive(Clone, Default)]
pub struct ToolNames(Vec<(String, Option<GlobMatcher>)>);

#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct InvalidGlob(globset::ErrorKind);

impl ToolNames {
    pub fn parse(written: &str) -> Result<Self, InvalidGlob> {
        let mut matcher = None;
        if written.contains(['*', '?', '[', '{']) {
            let glob = Glob::new(written).map_err(|error| InvalidGlob(error.kind().clone()))?;
            matcher = Some(glob.compile_matcher());
        }
        Ok(Self(vec![(written.to_owned(), matcher)]))
    }

    pub fn includes(&self, tool: &str) -> bool {
        self.0
            .iter()
            .any(|(name, glob)| name == tool || glob.as_ref().is_some_and(|glob| glob.is_match(tool)))
    }

    pub fn has_glob(&self) -> bool {
        self.0.iter().any(|(_, glob)| glob.is_some())
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn written(&self) -> impl Iterator<Item = &str> {
        self.0.iter().map(|(name, _)| name.as_str())
    }

    /// The entries that match none of these tools, and so guard nothing.
    pub fn unmatched(&self, tools: &[&str]) -> Vec<UnmatchedName> {
        let mut unmatched = Vec::new();
        for entry in &self.0 {
            let alone = Self(vec![entry.clone()]);
            if !tools.iter().any(|tool| alone.includes(tool)) {
                unmatched.push(UnmatchedName::new(&entry.0, tools));
            }
        }
        unmatched
    }
}

impl FromIterator<Self> for ToolNames {
    fn from_iter<I: IntoIterator<Item = Self>>(all: I) -> Self {
        Self(all.into_iter().flat_map(|names| names.0).collect())
    }
}

/// A name that the server does not have.
#[derive(Debug)]
pub struct UnmatchedName {
    pub written: String,
    /// The real name of which it is almost surely a typo.
    pub near_miss: Option<String>,
    pub advice: String,
}

impl UnmatchedName {
    pub fn new(written: &str, known: &[&str]) -> Self {
        let near_miss = near_miss(written, known).map(str::to_owned);
        let advice = match &near_miss {
            Some(name) => format!("did you mean `{name}`?"),
            None => text::suggest(written, known.iter().copied()),
        };
        Self {
            written: written.to_owned(),
            near_miss,
            advice,
        }
    }
}

/// The known name that differs from `written` only in naming style, or by a letter or two.
fn near_miss<'a>(written: &str, known: &[&'a str]) -> Option<&'a str> {
    const LONGEST_NAME: usize = 200;
    let letters = |name: &str| -> Vec<char> { name.to_lowercase().chars().filter(|c| c.is_alphanumeric()).collect() };
    let wanted = letters(written);
    let allowed_slips = match wanted.len() {
        0..=2 => 0,
        // `set_*` is no typo of `get_*`.
        3..=4 if written.contains('*') => 0,
        3..=6 => 1,
        7..=LONGEST_NAME => 2,
        _ => return None,
    };
    let slips = |name: &str| {
        let real = letters(name);
        // A glob is held to as much of the name as it spells out, give or take a letter.
        let lengths = (wanted.len().saturating_sub(1)..=wanted.len() + 1).map(|length| length.min(real.len()));
        let parts: Vec<&[char]> = match (written.starts_with('*'), written.ends_with('*')) {
            (false, false) => vec![&real],
            (false, true) => lengths.map(|length| &real[..length]).collect(),
            (true, false) => lengths.map(|length| &real[real.len() - length..]).collect(),
            (true, true) => lengths
                .filter(|length| *length > 0)
                .flat_map(|length| real.windows(length))
                .collect(),
        };
        parts
            .into_iter()
            .map(|part| strsim::generic_damerau_levenshtein(&wanted, part))
            .min()
    };
    let distances = known.iter().filter_map(|name| Some((slips(name)?, *name)));
    let (fewest, name) = distances.min_by_key(|(slips, _)| *slips)?;
    (fewest <= allowed_slips && !wanted.is_empty()).then_some(name)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_near_miss_is_a_slip_or_another_naming_style() {
        let known = ["delete_ticket", "wipe", "ls"];
        for written in [
            "delete_tikcet",
            "DELETE-TICKET",
            "deleteTickets",
            "delte_*",
            "*_tickt",
            "*Ticket*",
        ] {
            assert_eq!(near_miss(written, &known), Some("delete_ticket"), "{written}");
        }
        assert_eq!(near_miss("wpie", &known), Some("wipe"));
        for written in ["delete_user", "rm", "ripe*", "drop_*", "*", ""] {
            assert_eq!(near_miss(written, &known), None, "{written}");
        }
    }
}
