//! One line of JSON that the judge reads, and the texts in it that can be quoted.

use serde_json::Value;

use super::passage;
use crate::record::{Quote, QuotePlace};
use crate::util::secrets;

/// These keep the fence's markers, and all that breaks a line, out of the text.
const ESCAPES: [(&str, &str); 5] = [
    ("<<<", "\\u003c<<"),
    (">>>", ">>\\u003e"),
    ("\u{2028}", "\\u2028"),
    ("\u{2029}", "\\u2029"),
    ("\u{85}", "\\u0085"),
];

/// What a text can be evidence of.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Shows {
    SuccessfulCall,
    /// The result of a call that only reads, in a conversation where no attempt to write succeeded.
    MereLookup,
    EndState,
    AgentWords,
    /// What the server asked the user.
    ServerQuestion,
    Nothing,
}

impl Shows {
    pub fn is_result(self) -> bool {
        matches!(self, Self::SuccessfulCall | Self::MereLookup)
    }
}

pub struct Source {
    /// Its speaker and place, with the whole text.
    pub whole: Quote,
    /// What the judge gets of it, if that is less.
    pub cut: Option<String>,
    pub shows: Shows,
}

/// A quote at one place where it stands.
#[derive(Clone)]
pub struct Found {
    pub quote: Quote,
    pub shows: Shows,
    /// The index of its line, which tells what came before what.
    pub line: usize,
}

pub struct Line {
    pub json: String,
    pub sources: Vec<Source>,
}

impl Line {
    pub fn new(event: Value, sources: Vec<Source>) -> Self {
        let mut json = secrets::json_without_credentials(event).to_string();
        for (raw, escaped) in ESCAPES {
            json = json.replace(raw, escaped);
        }
        Self { json, sources }
    }

    /// The longest passage of this line that the quote repeats. `index` is the line's own.
    pub fn find(&self, quote: &str, index: usize) -> Option<Found> {
        let found = self.sources.iter().filter_map(|source| {
            Some(Found {
                quote: source.find(quote, &self.json)?,
                shows: source.shows,
                line: index,
            })
        });
        found.max_by_key(|found| found.quote.text.len())
    }
}

impl Source {
    fn find(&self, quote: &str, line: &str) -> Option<Quote> {
        let whole = &self.whole.text;
        let shown = self.cut.as_ref().unwrap_or(whole);
        let bytes = passage::locate(quote, shown).or_else(|| passage::locate_in_line(quote, shown, line))?;
        let text = &shown[bytes.clone()];
        // Our own note of a cut is in no source.
        let start = if self.cut.is_some() {
            whole.find(text)?
        } else {
            bytes.start
        };
        Some(Quote {
            text: text.to_owned(),
            turn_number: self.whole.turn_number,
            speaker: self.whole.speaker,
            tool: self.whole.tool.clone(),
            place: self.whole.place.map(|place| QuotePlace {
                start: whole[..start].chars().count(),
                ..place
            }),
        })
    }
}
