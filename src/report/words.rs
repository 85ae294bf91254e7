//! Sentences that the terminal and the Markdown report share.

use crate::llm::{Role, Usage};
use crate::results::{Entry, Run, State};
use crate::text;
use crate::transcript::{CheckStatus, Confidence, Criterion, Finding, ToolCall};

pub fn replay_notice() -> &'static str {
    "Replayed: the models' replies come from a recording; the server is live."
}

/// The counts, and what kept the run from finishing.
pub fn outcome(run: &Run) -> String {
    let summary = &run.summary;
    let errors = text::count(summary.error, "error");
    let others = [
        (summary.failed, format!("{} failed", summary.failed)),
        (summary.error, errors),
        (summary.skipped, format!("{} skipped", summary.skipped)),
        (summary.flaky, format!("{} flaky", summary.flaky)),
    ];
    let counts: String =
        others.into_iter().filter(|(count, _)| *count > 0).map(|(_, words)| format!(", {words}")).collect();
    let state = match run.state {
        State::Finished => "",
        State::Unfinished => " (unfinished)",
        State::Interrupted => " (interrupted)",
        State::Stopped => " (stopped)",
    };
    format!("{} passed{counts}{state}{}", summary.passed, if run.replayed { " (replayed)" } else { "" })
}

pub fn models(run: &Run) -> Option<String> {
    let first = run.models.values().next()?;
    Some(match run.models.values().all(|model| model == first) {
        true => first.clone(),
        false => run.models.iter().map(|(role, model)| format!("{role} {model}")).collect::<Vec<_>>().join(", "),
    })
}

pub fn case_name(run: &Run, entry: &Entry) -> String {
    if run.has_several_suites() { format!("{}/{}", entry.suite_id, entry.test_id) } else { entry.test_id.clone() }
}

pub fn status(entry: &Entry) -> String {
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
