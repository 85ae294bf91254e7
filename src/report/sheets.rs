//! A run's tables of figures as plain cells, which the terminal, Markdown and the page each lay out.

use super::words::{self, Counts, percent};
use crate::record::{CaseResult, ModelSummary, Run, Tally, ToolUse};
use crate::util::text;

#[derive(serde::Serialize)]
pub struct Sheet {
    pub head: Vec<&'static str>,
    pub rows: Vec<Vec<String>>,
    /// Of each row's first cell. Most sheets have none.
    #[serde(skip)]
    pub tones: Vec<Tone>,
}

#[derive(Clone, Copy)]
pub enum Tone {
    Neutral,
    Good,
    Bad,
    Doubtful,
}

impl Sheet {
    pub fn new(head: &[&'static str], rows: Vec<Vec<String>>) -> Self {
        Self {
            head: head.to_vec(),
            rows,
            tones: Vec::new(),
        }
    }

    pub fn trials() -> Self {
        Self::new(
            &["Case", "Trials passed", "Rate (95% interval)", "k", "pass@k", "pass^k"],
            Vec::new(),
        )
    }

    pub fn add_trials(&mut self, run: &Run, result: &CaseResult) {
        let statistics = &result.statistics;
        let Some(tally) = statistics.trial_counts else { return };
        // With k as large as the number of trials, pass@k and pass^k are only ever 0 or 1.
        let trials = tally.share().of;
        let k = trials.div_ceil(2).clamp(2, 5).min(trials);
        let at_k = |rates: &[f64]| match k.checked_sub(1).and_then(|index| rates.get(index)) {
            Some(rate) => percent(*rate),
            None => "-".to_owned(),
        };
        self.rows.push(vec![
            run.name_of(result),
            passes(tally),
            words::rate(statistics.pass_rate, statistics.pass_rate_interval),
            k.to_string(),
            at_k(&statistics.pass_at_k),
            at_k(&statistics.pass_hat_k),
        ]);
    }

    /// Of a matrix, or of one model with several cases and trials.
    pub fn models(run: &Run) -> Self {
        let is_matrix = run.summary.models.len() > 1;
        let mut rows = Vec::new();
        for model in &run.summary.models {
            let cases = attempted(model.cases);
            if is_matrix || cases > 1 && attempted(model.trials) > cases {
                rows.push(model_row(model));
            }
        }
        Self::new(
            &[
                "Agent",
                "Cases passed",
                "Rate (95% interval)",
                "Tokens/trial",
                "Cost/trial",
                "Time/trial",
            ],
            rows,
        )
    }

    pub fn tools(run: &Run) -> Self {
        let head = [
            "Tool",
            "Calls",
            "Errors",
            "Invalid arguments",
            "Result tokens",
            "Confused with",
        ];
        Self::new(&head, run.summary.tools.iter().map(tool_row).collect())
    }
}

fn attempted(tally: Tally) -> usize {
    tally.passed + tally.failed + tally.error
}

fn model_row(model: &ModelSummary) -> Vec<String> {
    let per_trial = |sum: f64| sum / attempted(model.trials).max(1) as f64;
    vec![
        model.model.clone(),
        passes(model.cases),
        words::rate(model.pass_rate, model.pass_rate_interval),
        model.usage.tokens().map_or("-".to_owned(), |tokens| {
            format!("{:.0}{}", per_trial(tokens as f64), words::cached_note(&model.usage))
        }),
        model
            .usage
            .cost_usd
            .map_or("-".to_owned(), |cost| format!("${:.4}", per_trial(cost))),
        text::seconds(per_trial(model.execution_time)),
    ]
}

fn tool_row(tool: &ToolUse) -> Vec<String> {
    let if_called = |figure: String| if tool.calls > 0 { figure } else { "-".to_owned() };
    let others: Vec<String> = tool
        .confused_with
        .iter()
        .map(|other| match other.detours {
            0 => format!("{} ({})", other.tool, other.trials),
            detours => format!("{} ({}, {detours} on a detour)", other.tool, other.trials),
        })
        .collect();
    vec![
        text::excerpt(&tool.name, 60),
        tool.calls.to_string(),
        if_called(percent(tool.error_rate)),
        if_called(percent(tool.invalid_argument_rate)),
        if_called(format!("~{}", tool.mean_result_tokens)),
        others.join(", "),
    ]
}

pub fn passes(tally: Tally) -> String {
    let mut counts = Counts::starting_with(format!("{} of {}", tally.passed, tally.share().of));
    counts.add_noun(tally.error, "error");
    counts.finish()
}
