//! The last lines of `--dry-run`: what the run is likely to use, how that is known, and its ceiling.

use crate::run::{Basis, DryRun, Likely};
use crate::util::text;

pub fn lines(dry: &DryRun) -> Vec<String> {
    if dry.max_model_calls == 0 {
        return vec!["This run would ask no model.".to_owned()];
    }
    let mut lines = vec![
        format!("Likely {}.", likely(dry.likely)),
        format!("At most {}.", ceiling(dry)),
    ];
    for basis in [Basis::EarlierRuns, Basis::OtherModel, Basis::Shape] {
        let cases = dry.cases().filter(|case| case.basis == Some(basis)).count();
        if cases > 0 {
            lines.push(format!("For {}, {}.", text::count(cases, "case"), describe(basis)));
        }
    }
    let mut replayed = dry.suites.iter().filter(|suite| suite.replayed);
    if replayed.any(|suite| suite.cases.iter().any(|case| case.basis.is_some())) {
        lines.push("That is if every recording is stale. One that still fits costs nothing.".to_owned());
    }
    lines
}

fn likely(likely: Likely) -> String {
    let calls = text::count(likely.model_calls.round() as usize, "model call");
    match (likely.tokens.map(rough), likely.cost_usd) {
        (Some(tokens), Some(cost)) => format!("{calls}, about {tokens} tokens and ${cost:.4}"),
        (Some(tokens), None) => {
            format!("{calls} and about {tokens} tokens; the cost is unknown without a price (--price MODEL=IN/OUT)")
        }
        (None, _) => format!("{calls}; the tokens and the cost are unknown"),
    }
}

fn ceiling(dry: &DryRun) -> String {
    let calls = text::count(dry.max_model_calls, "model call");
    let mut limits = Vec::new();
    limits.extend(dry.max_tokens.map(|tokens| format!("{tokens} tokens")));
    limits.extend(dry.max_cost_usd.map(|cost| format!("${cost:.4}")));
    let budget = if limits.is_empty() {
        "Only --max-tokens and --max-cost limit tokens and money".to_owned()
    } else {
        format!("The run stops at {}", limits.join(" or "))
    };
    format!("{calls}, apart from retries after outages and what a server asks for. {budget}")
}

fn describe(basis: Basis) -> &'static str {
    match basis {
        Basis::EarlierRuns => "the likely figure is the mean of earlier runs",
        Basis::OtherModel => "the likely figure is the mean of earlier runs with other models",
        Basis::Shape => "the likely figure is a guess from the suite's shape; long results and reasoning add to it",
    }
}

/// To two digits, since a forecast has no more.
fn rough(tokens: f64) -> u64 {
    let tokens = tokens.round() as u64;
    let unit = 10_u64.pow(tokens.checked_ilog10().unwrap_or(0).saturating_sub(1));
    tokens.saturating_add(unit / 2) / unit * unit
}
