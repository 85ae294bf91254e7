//! Sentences that the terminal and the Markdown report share.

use crate::record::{
    CaseResult, CheckStatus, Confidence, Criterion, Evaluation, Finding, Role, Run, RunState, ToolCall, Usage,
};
use crate::util::text;

pub fn replay_notice() -> &'static str {
    "Replayed: the models' replies come from a recording; the server is live."
}

/// The counts, and what kept the run from finishing.
pub fn outcome(run: &Run) -> String {
    let summary = &run.summary;
    let errors = text::count(summary.error, "error");
    let (regressions, forgiven) =
        run.comparison.as_ref().map_or((0, 0), |found| (found.regressions.len(), found.forgiven));
    let others = [
        (summary.failed, format!("{} failed", summary.failed)),
        (summary.error, errors),
        (summary.skipped, format!("{} skipped", summary.skipped)),
        (summary.flaky, format!("{} flaky", summary.flaky)),
        (regressions, text::count(regressions, "regression")),
        (forgiven, format!("{forgiven} forgiven")),
    ];
    let counts: String =
        others.into_iter().filter(|(count, _)| *count > 0).map(|(_, words)| format!(", {words}")).collect();
    let state = match run.state {
        RunState::Finished => "",
        RunState::Unfinished => " (unfinished)",
        RunState::Interrupted => " (interrupted)",
        RunState::Stopped => " (stopped)",
    };
    format!("{} passed{counts}{state}{}", summary.passed, if run.replayed { " (replayed)" } else { "" })
}

pub fn models(run: &Run) -> Option<String> {
    let mut models = run.models.clone();
    let several =
        [(Role::Agent, &run.agents), (Role::Judge, &run.judges)].into_iter().filter(|(_, all)| !all.is_empty());
    models.extend(several.map(|(role, all)| (role, all.join(" + "))));
    let first = models.values().next()?;
    Some(match models.values().all(|model| model == first) {
        true => first.clone(),
        false => models.iter().map(|(role, model)| format!("{role} {model}")).collect::<Vec<_>>().join(", "),
    })
}

pub fn status(entry: &CaseResult) -> String {
    format!("{}{}", entry.status.word(), if entry.flaky { " (flaky)" } else { "" })
}

pub fn usage(role: Role, usage: &Usage) -> String {
    let tokens = match (usage.input_tokens, usage.output_tokens, usage.cached_tokens.filter(|cached| *cached > 0)) {
        (Some(input), Some(output), Some(cached)) => format!("{input} tokens in ({cached} cached), {output} out"),
        (Some(input), Some(output), None) => format!("{input} tokens in, {output} out"),
        _ => "tokens not reported".to_owned(),
    };
    let cost = usage.cost_usd.map(|cost| format!(", ${cost:.4}")).unwrap_or_default();
    format!(
        "{role}: {}, {tokens}, {}{cost}",
        text::count(usage.requests as usize, "request"),
        text::seconds(usage.seconds)
    )
}

/// The cost of the run, if that of every role is known.
pub fn cost(run: &Run) -> Option<String> {
    let total: Option<f64> = run.summary.usage.values().map(|usage| usage.cost_usd).sum();
    total.filter(|_| !run.summary.usage.is_empty()).map(|total| format!("${total:.4}"))
}

pub fn call(call: &ToolCall) -> String {
    format!("{} {}", call.tool_name, call.input_params)
}

pub fn absence(criterion: &Criterion) -> &'static str {
    if criterion.absence && criterion.quotes.is_empty() { " (by absence: there is nothing to quote)" } else { "" }
}

pub fn check_mark(status: CheckStatus) -> &'static str {
    ["✓", "✗", "!", "~", "?", "-"][status as usize]
}

/// A check's status in the table by revision.
pub fn cell(status: CheckStatus) -> &'static str {
    if status == CheckStatus::Skipped { "-" } else { status.word() }
}

pub fn rank(finding: &Finding) -> String {
    let suspected = if finding.confidence == Confidence::Suspected { "suspected, " } else { "" };
    format!("{suspected}{}, {}", finding.severity.word(), finding.cwe)
}

pub fn percent(rate: f64) -> String {
    // Neither none nor all may come of rounding.
    format!("{:.0}%", if rate > 0.0 && rate < 1.0 { (rate * 100.0).clamp(1.0, 99.0) } else { rate * 100.0 })
}

/// A rate with its interval.
pub fn rate(rate: Option<f64>, interval: Option<[f64; 2]>) -> String {
    rate.zip(interval).map_or("-".to_owned(), |(rate, [low, high])| {
        format!("{} ({} to {})", percent(rate), percent(low), percent(high))
    })
}

/// The lines that follow a failure's message.
pub fn cause(entry: &CaseResult) -> Vec<(String, String)> {
    let Some(cause) = &entry.cause else { return Vec::new() };
    let opinion = cause
        .model_opinion
        .iter()
        .map(|opinion| (format!("a model's opinion ({})", opinion.model), opinion.text.clone()));
    // A broken check has a block of its own.
    entry
        .probed
        .checks
        .is_empty()
        .then(|| ("likely cause".to_owned(), cause.describe()))
        .into_iter()
        .chain(opinion)
        .collect()
}

pub fn judged_again(run: &Run) -> Option<String> {
    run.judged_from.as_ref().map(|id| format!("Judged again: the transcripts and checks are those of the run {id}."))
}

/// Each judge's verdict with its reason, where a panel is split.
pub fn votes(evaluation: &Evaluation) -> impl Iterator<Item = String> {
    let votes = evaluation.panel.iter().filter(|_| evaluation.split);
    votes.map(|vote| {
        text::excerpt(format!("the judge {} votes {}. {}", vote.model, vote.verdict.word(), vote.message).trim(), 600)
    })
}

/// All that a report without transcripts says of a case.
pub fn account(entry: &CaseResult) -> String {
    let notes = cause(entry).into_iter().map(|(label, note)| format!("{label}: {note}"));
    let rerun = entry.rerun.iter().map(|rerun| format!("rerun: {rerun}"));
    let lines = [entry.message.clone()]
        .into_iter()
        .chain(notes)
        .chain(entry.replayed.then(|| replay_notice().to_owned()))
        .chain(rerun);
    text::printable(&text::cut_middle(&lines.collect::<Vec<_>>().join("\n"), 20_000)).into_owned()
}

pub fn first_line(message: &str) -> String {
    one_line(message.lines().next().unwrap_or_default())
}

pub fn one_line(text: &str) -> String {
    text::printable(&text::excerpt(text, 300)).into_owned()
}
