//! The words and tables of a comparison, which every report shares.

use std::collections::HashSet;

use super::sheets::{Sheet, Tone, passes};
use super::words::{self, Counts};
use crate::record::{Change, Comparison, Side};
use crate::util::text;

pub fn title(comparison: &Comparison) -> String {
    let run_id: String = comparison.before_run_id.chars().take(8).collect();
    let earlier = match &comparison.baseline {
        Some(name) => format!("the baseline {name} (run {run_id})"),
        None => format!("the run {run_id}"),
    };
    let replayed = if comparison.replayed {
        ", with replayed models"
    } else {
        ""
    };
    format!("Compared with {earlier}{replayed}")
}

pub fn outcome(comparison: &Comparison) -> String {
    let mut counts = Counts::starting_with(match comparison.compared {
        0 => "no case has a verdict in both runs".to_owned(),
        _ => text::count(comparison.regressions.len(), "regression"),
    });
    counts.add(comparison.fixes.len(), "fixed");
    counts.add(comparison.unsettled.len(), "unsettled");
    counts.add(comparison.unchanged, "unchanged");
    counts.add(comparison.not_compared.len(), "not compared");
    counts.add(comparison.new_cases.len(), "new");
    counts.add(comparison.missing_cases.len(), "missing");
    counts.add_noun(
        comparison.tool_changes.iter().filter(|change| change.breaking).count(),
        "breaking tool change",
    );
    counts.finish()
}

#[derive(Clone, Copy, PartialEq, strum::Display)]
#[strum(serialize_all = "lowercase")]
enum ChangeKind {
    Regression,
    Fixed,
    Unsettled,
    #[strum(to_string = "not compared")]
    NotCompared,
    New,
    Missing,
    Edited,
}

impl ChangeKind {
    fn tone(self) -> Tone {
        match self {
            Self::Regression => Tone::Bad,
            Self::Fixed => Tone::Good,
            Self::Unsettled | Self::NotCompared => Tone::Doubtful,
            Self::New | Self::Missing | Self::Edited => Tone::Neutral,
        }
    }
}

pub fn changed_cases(comparison: &Comparison) -> Sheet {
    let lists = [
        (ChangeKind::Regression, &comparison.regressions),
        (ChangeKind::Fixed, &comparison.fixes),
        (ChangeKind::Unsettled, &comparison.unsettled),
        (ChangeKind::NotCompared, &comparison.not_compared),
        (ChangeKind::New, &comparison.new_cases),
        (ChangeKind::Missing, &comparison.missing_cases),
        (ChangeKind::Edited, &comparison.edited_cases),
    ];
    let all_changes = || lists.iter().flat_map(|(_, changes)| changes.iter());
    let suites: HashSet<&String> = all_changes().map(|change| &change.suite_id).collect();
    let models: HashSet<&String> = all_changes().filter_map(|change| change.model.as_ref()).collect();

    let mut sheet = Sheet::new(&["Change", "Case", "Before", "After", "Detail"], Vec::new());
    for (kind, changes) in lists {
        for change in changes {
            let mut name = change.test_id.clone();
            if suites.len() > 1 {
                name = format!("{}/{name}", change.suite_id);
            }
            if let Some(model) = &change.model
                && models.len() > 1
            {
                name = format!("{name} with {model}");
            }
            if change.edited && kind != ChangeKind::Edited {
                name += " (edited)";
            }
            sheet.rows.push(vec![
                kind.to_string(),
                name,
                side(change.before),
                side(change.after),
                detail(change),
            ]);
            sheet.tones.push(kind.tone());
        }
    }
    sheet
}

pub fn changed_tools(comparison: &Comparison) -> Sheet {
    let mut sheet = Sheet::new(&["Change", "Tool", "Detail"], Vec::new());
    for change in &comparison.tool_changes {
        let (kind, tone) = if change.breaking {
            ("breaking", Tone::Bad)
        } else {
            ("compatible", Tone::Neutral)
        };
        let tool = words::as_identity(&change.tool, change.identity.as_deref());
        sheet
            .rows
            .push(vec![kind.to_owned(), tool, text::excerpt(&change.change, 200)]);
        sheet.tones.push(tone);
    }
    sheet
}

pub fn changed_setup(comparison: &Comparison) -> Sheet {
    let rows = comparison
        .setup_changes
        .iter()
        .map(|change| vec![text::excerpt(&change.message, 400)]);
    Sheet::new(&["How the runs were set up differently"], rows.collect())
}

/// In the order in which they are shown.
pub fn sheets(comparison: &Comparison) -> [Sheet; 3] {
    [
        changed_cases(comparison),
        changed_tools(comparison),
        changed_setup(comparison),
    ]
}

fn side(side: Option<Side>) -> String {
    let Some(Side { status, trials }) = side else {
        return "-".to_owned();
    };
    if trials.share().of + trials.error > 1 {
        format!("{}, {}", status.word(), passes(trials))
    } else {
        status.word().to_owned()
    }
}

fn detail(change: &Change) -> String {
    let mut parts = Vec::new();
    match change.p_value {
        Some(..0.001) => parts.push("p < 0.001".to_owned()),
        Some(p_value) => parts.push(format!("p = {p_value:.3}")),
        None => {}
    }
    if !change.reason.is_empty() {
        parts.push(text::excerpt(&change.reason, 140));
    }
    parts.join("; ")
}
