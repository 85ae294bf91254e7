//! A judged criterion and its quotes, in the words that all reports share.

use crate::record::{CaseResult, Criterion, Quote};
use crate::util::text;

const MAX_QUOTE_CHARS: usize = 300;

/// What follows a criterion's text: its kind, or that it passed with nothing to quote.
pub fn kind_note(criterion: &Criterion) -> String {
    if criterion.absence && criterion.quotes.is_empty() {
        return " (by absence: there is nothing to quote)".to_owned();
    }
    criterion
        .kind
        .map(|kind| format!(" ({})", kind.word()))
        .unwrap_or_default()
}

/// What follows a quote: who said it, and when.
pub fn speaker_note(quote: &Quote) -> String {
    match text::excerpt(&quote.attribution(), 120).as_str() {
        "" => String::new(),
        attribution => format!(" ({attribution})"),
    }
}

/// The criteria of the trial that speaks for the case, as plain text. Each line starts with a line break.
pub fn of_case(result: &CaseResult) -> String {
    let trial = result.representative(result.status).or(result.trials.first());
    let evaluation = trial.and_then(|trial| trial.evaluation.as_ref());
    let mut lines = String::new();
    for criterion in evaluation.iter().flat_map(|evaluation| &evaluation.criteria) {
        let title = text::excerpt(&criterion.criterion, MAX_QUOTE_CHARS);
        lines += &format!("\n{}: {title}{}", criterion.verdict.word(), kind_note(criterion));
        for quote in &criterion.quotes {
            let passage = text::excerpt(&quote.text, MAX_QUOTE_CHARS);
            lines += &format!("\n  “{passage}”{}", speaker_note(quote));
        }
    }
    text::printable(&lines).into_owned()
}
