//! The words and tables of a comparison of two wordings, which every report shares.

use super::sheets::{Sheet, Tone};
use super::style;
use super::style::{BOLD, WARNING, paint};
use super::words::percent;
use crate::record::{Status, TextChange, WordingComparison, WordingSide, WordingVerdict};
use crate::util::text;

pub fn title(comparison: &WordingComparison) -> String {
    format!(
        "{} against {}, with {}",
        comparison.after.describe(),
        comparison.before.describe(),
        comparison.agent
    )
}

/// The answer, with what it rests on.
pub fn outcome(comparison: &WordingComparison) -> String {
    let Some((gain, [low, high])) = comparison.gain.zip(comparison.gain_interval) else {
        return "not shown: no case has a verdict with both wordings".to_owned();
    };
    let verdict = match comparison.verdict {
        WordingVerdict::Better => "better",
        WordingVerdict::Worse => "worse",
        WordingVerdict::NotShown => "not shown",
    };
    let p_value = match comparison.p_value.unwrap_or(1.0) {
        ..0.001 => "p < 0.001".to_owned(),
        p_value => format!("p = {p_value:.3}"),
    };
    let mut outcome = format!(
        "{verdict}: {} points (95% interval {} to {}; {p_value}) on {}",
        points(gain),
        points(low),
        points(high),
        text::count(comparison.compared, "case")
    );
    if comparison.pairs_left_out > 0 {
        let pairs = text::count(comparison.pairs_left_out, "pair");
        outcome += &format!(", without {pairs} of trials in which one has no verdict");
    }
    if let Some(cases) = comparison.cases_to_settle {
        outcome += &format!("; about {cases} cases would show a change of this size");
    }
    outcome
}

fn points(share: f64) -> String {
    signed(share * 100.0)
}

fn signed(number: f64) -> String {
    if number.abs() < 0.05 {
        "0".to_owned()
    } else if number.abs() < 1.0 {
        format!("{number:+.1}")
    } else {
        format!("{number:+.0}")
    }
}

/// The pass rates and the tokens.
pub fn figures(comparison: &WordingComparison) -> Sheet {
    let WordingComparison { before, after, .. } = comparison;
    let mut rows = Vec::new();
    if let Some((old, new)) = before.pass_rate.zip(after.pass_rate) {
        let change = format!("{} points", points(new - old));
        rows.push(vec!["Pass rate".to_owned(), percent(old), percent(new), change]);
    }
    let mut add_tokens = |label: &str, tokens: fn(&WordingSide) -> Option<f64>| {
        if let Some((old, new)) = tokens(before).zip(tokens(after)) {
            rows.push(vec![
                label.to_owned(),
                format!("{old:.0}"),
                format!("{new:.0}"),
                signed(new - old),
            ]);
        }
    };
    add_tokens("Tokens of the definitions, estimated", |side| {
        Some(side.definition_tokens as f64)
    });
    add_tokens("Agent's tokens in a trial", |side| side.tokens_per_trial);
    Sheet::new(&["Measure", "Before", "After", "Change"], rows)
}

pub fn moved_cases(comparison: &WordingComparison) -> Sheet {
    let moved = &comparison.moved;
    let has_several_suites = moved.iter().any(|case| case.suite_id != moved[0].suite_id);
    let mut sheet = Sheet::new(&["Change", "Case", "Before", "After", "How it failed"], Vec::new());
    for case in moved {
        let (change, tone) = if case.passed_after > case.passed_before {
            ("gained", Tone::Good)
        } else {
            ("lost", Tone::Bad)
        };
        let name = if has_several_suites {
            format!("{}/{}", case.suite_id, case.test_id)
        } else {
            case.test_id.clone()
        };
        sheet.rows.push(vec![
            change.to_owned(),
            name,
            format!("{} of {}", case.passed_before, case.trials),
            format!("{} of {}", case.passed_after, case.trials),
            text::excerpt(&case.reason, 140),
        ]);
        sheet.tones.push(tone);
    }
    sheet
}

/// Each text whole, so that the new one can be copied: its place, and then its lines after `- ` and `+ `.
pub fn difference(changes: &[TextChange]) -> Vec<String> {
    let mut lines = Vec::new();
    for change in changes {
        let place = match &change.server {
            Some(server) => format!("{}, on {server}", change.place),
            None => change.place.to_string(),
        };
        // A name from a server must not start a line of its own.
        lines.push(format!("@@ {}", text::excerpt(&place, 300)));
        lines.extend(change.before.lines().map(|line| format!("- {line}")));
        lines.extend(change.after.lines().map(|line| format!("+ {line}")));
    }
    lines
}

pub fn painted_difference(changes: &[TextChange]) -> Vec<String> {
    let paint_line = |line: &String| match line.strip_prefix("@@ ") {
        Some(place) => paint(BOLD, place),
        None => style::paint_difference(line),
    };
    difference(changes).iter().map(paint_line).collect()
}

pub fn painted_outcome(comparison: &WordingComparison) -> String {
    let colour = match comparison.verdict {
        WordingVerdict::Better => style::of(Status::Passed),
        WordingVerdict::Worse => style::of(Status::Failed),
        WordingVerdict::NotShown => WARNING,
    };
    style::wrap(&paint(colour, &outcome(comparison)), 0)
}
