//! Tables of figures as plain cells, for the terminal and for Markdown.

use super::words;
use super::words::percent;
use crate::record::{CaseResult, Change, Comparison, ModelSummary, Run, Side, Tally, ToolUse};
use crate::util::text;

#[derive(serde::Serialize)]
pub struct Sheet {
    pub head: Vec<&'static str>,
    pub rows: Vec<Vec<String>>,
}

impl Sheet {
    pub fn trials() -> Self {
        Self { head: vec!["Case", "Trials passed", "Rate (95% interval)", "k", "pass@k", "pass^k"], rows: Vec::new() }
    }

    pub fn add_trials(&mut self, run: &Run, entry: &CaseResult) {
        let figures = &entry.statistics;
        let Some(tally) = figures.trial_counts else { return };
        // At k = n both are only ever 0 or 1.
        let k = tally.share().of.div_ceil(2).clamp(2, 5).min(tally.share().of);
        let at_k = |all: &[f64]| {
            k.checked_sub(1).and_then(|index| all.get(index)).map_or("-".to_owned(), |rate| percent(*rate))
        };
        let rate = words::rate(figures.pass_rate, figures.pass_rate_interval);
        self.rows.push(vec![
            run.name_of(entry),
            passes(tally),
            rate,
            k.to_string(),
            at_k(&figures.pass_at_k),
            at_k(&figures.pass_hat_k),
        ]);
    }

    /// Of a matrix, or of one model with several trials.
    pub fn models(run: &Run) -> Self {
        let total = |tally: Tally| tally.passed + tally.failed + tally.error;
        let row = |model: &ModelSummary| {
            let each = |sum: f64| sum / total(model.trials).max(1) as f64;
            vec![
                model.model.clone(),
                passes(model.cases),
                words::rate(model.pass_rate, model.pass_rate_interval),
                model.usage.tokens().map_or("-".to_owned(), |tokens| format!("{:.0}", each(tokens as f64))),
                model.usage.cost_usd.map_or("-".to_owned(), |cost| format!("${:.4}", each(cost))),
                text::seconds(each(model.execution_time)),
            ]
        };
        let models = &run.summary.models;
        let is_telling = |model: &&ModelSummary| {
            models.len() > 1 || total(model.trials) > total(model.cases) && total(model.cases) > 1
        };
        let head = vec!["Agent", "Cases passed", "Rate (95% interval)", "Tokens/trial", "Cost/trial", "Time/trial"];
        Self { head, rows: models.iter().filter(is_telling).map(row).collect() }
    }

    pub fn tools(run: &Run) -> Self {
        let row = |tool: &ToolUse| {
            let others: Vec<String> =
                tool.confused_with.iter().map(|other| format!("{} ({})", other.tool, other.trials)).collect();
            let figures = [
                percent(tool.error_rate),
                percent(tool.invalid_argument_rate),
                format!("~{}", tool.mean_result_tokens),
            ];
            let figures = figures.map(|figure| if tool.calls > 0 { figure } else { "-".to_owned() });
            [vec![text::excerpt(&tool.name, 60), tool.calls.to_string()], figures.to_vec(), vec![others.join(", ")]]
                .concat()
        };
        Self {
            head: vec!["Tool", "Calls", "Errors", "Invalid arguments", "Result tokens", "Confused with"],
            rows: run.summary.tools.iter().map(row).collect(),
        }
    }

    pub fn changed_cases(found: &Comparison) -> Self {
        let kinds = [
            ("regression", &found.regressions),
            ("fixed", &found.fixes),
            ("unsettled", &found.unsettled),
            ("not compared", &found.not_compared),
            ("new", &found.new_cases),
            ("missing", &found.missing_cases),
            ("edited", &found.edited_cases),
        ];
        let all = || kinds.into_iter().flat_map(|(kind, changes)| changes.iter().map(move |change| (kind, change)));
        let differ = |part: fn(&Change) -> Option<&String>| {
            all().filter_map(|(_, change)| part(change)).collect::<std::collections::HashSet<_>>().len() > 1
        };
        let (has_suites, has_models) =
            (differ(|change| Some(&change.suite_id)), differ(|change| change.model.as_ref()));
        let row = |(kind, change): (&str, &Change)| {
            let suite = if has_suites { format!("{}/", change.suite_id) } else { String::new() };
            let model =
                change.model.as_ref().filter(|_| has_models).map(|model| format!(" with {model}")).unwrap_or_default();
            let edited = if change.edited && kind != "edited" { " (edited)" } else { "" };
            let p = change
                .p_value
                .map(|p| if p < 0.001 { "p < 0.001; ".to_owned() } else { format!("p = {p:.3}; ") })
                .unwrap_or_default();
            let detail = format!("{p}{}", text::excerpt(&change.reason, 140));
            vec![
                kind.to_owned(),
                format!("{suite}{}{model}{edited}", change.test_id),
                side(change.before),
                side(change.after),
                detail.trim_end_matches("; ").to_owned(),
            ]
        };
        Self { head: vec!["Change", "Case", "Before", "After", "Detail"], rows: all().map(row).collect() }
    }

    pub fn changed_tools(found: &Comparison) -> Self {
        let rows = found.tool_changes.iter().map(|change| {
            let identity = change.identity.as_ref().map(|identity| format!(" as {identity}")).unwrap_or_default();
            vec![
                if change.breaking { "breaking" } else { "compatible" }.to_owned(),
                format!("{}{identity}", change.tool),
                text::excerpt(&change.change, 200),
            ]
        });
        Self { head: vec!["Change", "Tool", "Detail"], rows: rows.collect() }
    }
}

fn passes(tally: Tally) -> String {
    let errors = if tally.error > 0 { format!(", {}", text::count(tally.error, "error")) } else { String::new() };
    format!("{} of {}{errors}", tally.passed, tally.share().of)
}

fn side(side: Option<Side>) -> String {
    match side {
        Some(Side { status, trials }) if trials.share().of + trials.error > 1 => {
            format!("{}, {}", status.word(), passes(trials))
        }
        side => side.map_or("-", |side| side.status.word()).to_owned(),
    }
}

pub fn comparison_title(found: &Comparison) -> String {
    let before = found.before_run_id.chars().take(8).collect::<String>();
    let baseline = found
        .baseline
        .as_ref()
        .map_or(format!("the run {before}"), |name| format!("the baseline {name} (run {before})"));
    format!("Compared with {baseline}{}", if found.replayed { ", with replayed models" } else { "" })
}

pub fn comparison_outcome(found: &Comparison) -> String {
    let breaking = found.tool_changes.iter().filter(|change| change.breaking).count();
    let counts = [
        (found.fixes.len(), "fixed"),
        (found.unsettled.len(), "unsettled"),
        (found.unchanged, "unchanged"),
        (found.not_compared.len(), "not compared"),
        (found.new_cases.len(), "new"),
        (found.missing_cases.len(), "missing"),
        (breaking, if breaking == 1 { "breaking tool change" } else { "breaking tool changes" }),
    ];
    let counts: String =
        counts.iter().filter(|(count, _)| *count > 0).map(|(count, what)| format!(", {count} {what}")).collect();
    if found.compared == 0 {
        format!("no case has a verdict in both runs{counts}")
    } else {
        text::count(found.regressions.len(), "regression") + &counts
    }
}
