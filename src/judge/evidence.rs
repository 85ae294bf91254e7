//! The evidence rule: what a pass has to quote, by the kind of its criterion. No kind means that it is not known.

use super::line::{Found, Shows};
use super::transcript::JudgeTranscript;
use crate::record::{CriterionKind, Quote};

/// Each of the judge's quotes, at all the places where it stands.
pub type Quoted = [Vec<Found>];

pub fn is_quoted(kind: Option<CriterionKind>, quoted: &Quoted) -> bool {
    let places: Vec<_> = quoted.iter().flatten().map(|found| (found.shows, found.line)).collect();
    suffices(kind, &places)
}

/// Whether any quotes at all could support a pass.
pub fn exists(kind: Option<CriterionKind>, transcript: &JudgeTranscript) -> bool {
    let quotable = transcript.quotable();
    // The action may be the lookup itself, which code cannot tell.
    let may_be_lookup = kind == Some(CriterionKind::Action) && quotable.iter().any(|(shows, _)| shows.is_result());
    may_be_lookup || suffices(kind, &quotable)
}

pub fn has_mere_lookup(quoted: &Quoted) -> bool {
    quoted.iter().flatten().any(|found| found.shows == Shows::MereLookup)
}

fn suffices(kind: Option<CriterionKind>, places: &[(Shows, usize)]) -> bool {
    let lines = |wanted: Shows| {
        let showing = places.iter().filter(move |(shows, _)| *shows == wanted);
        showing.map(|(_, line)| *line)
    };
    match kind {
        Some(CriterionKind::Absence) => true,
        Some(CriterionKind::Fact) => {
            let first_result = lines(Shows::SuccessfulCall).chain(lines(Shows::MereLookup)).min();
            let last_answer = lines(Shows::AgentWords).max();
            first_result
                .zip(last_answer)
                .is_some_and(|(result, answer)| result < answer)
        }
        _ => places.iter().any(|(shows, _)| counts_for(kind, *shows)),
    }
}

fn counts_for(kind: Option<CriterionKind>, shows: Shows) -> bool {
    match kind {
        None | Some(CriterionKind::Action) => matches!(shows, Shows::SuccessfulCall | Shows::EndState),
        Some(CriterionKind::Fact) => shows.is_result() || shows == Shows::AgentWords,
        Some(CriterionKind::Words) => matches!(shows, Shows::AgentWords | Shows::ServerQuestion),
        Some(CriterionKind::Absence) => false,
    }
}

/// The same words may stand in a request, a result and an answer. Each quote is shown where it counts.
pub fn placed(kind: Option<CriterionKind>, quoted: &Quoted) -> Vec<Quote> {
    let mut quotes = Vec::new();
    for places in quoted {
        let mut chosen = if kind == Some(CriterionKind::Fact) {
            let result = places.iter().find(|found| found.shows.is_result());
            let answer = places.iter().rfind(|found| found.shows == Shows::AgentWords);
            result.into_iter().chain(answer).collect()
        } else {
            Vec::from_iter(places.iter().find(|found| counts_for(kind, found.shows)))
        };
        if chosen.is_empty() {
            chosen.extend(places.first());
        }
        for found in chosen {
            if !quotes.contains(&found.quote) {
                quotes.push(found.quote.clone());
            }
        }
    }
    quotes
}

/// What a pass has to quote, in words for the judge and for people.
pub fn needed(kind: Option<CriterionKind>) -> &'static str {
    match kind {
        None | Some(CriterionKind::Action) => "a successful tool result or the end state",
        Some(CriterionKind::Fact) => "the agent's answer and the successful tool result that it came from",
        Some(CriterionKind::Words) => "the agent's own words",
        Some(CriterionKind::Absence) => "nothing",
    }
}
