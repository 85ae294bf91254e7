//! Sentences that several reports share.

use crate::record::{CaseResult, CheckStatus, Confidence, Evaluation, Finding, Role, Run, RunState, ToolCall, Usage};
use crate::util::text;

const MAX_ACCOUNT_CHARS: usize = 20_000;

pub fn replay_notice() -> &'static str {
    "Replayed: the models' replies come from a recording; the server is live."
}

/// What a reader has to know before trusting the run's verdicts.
pub fn notices(run: &Run) -> Vec<String> {
    let mut notices = Vec::new();
    if run.replayed {
        notices.push(replay_notice().to_owned());
    }
    notices.extend(stale_recordings(run));
    notices.extend(reworded(run));
    notices.extend(judged_again(run));
    notices
}

pub fn stale_recordings(run: &Run) -> Option<String> {
    let cases = |count| text::count(count, "case");
    match (run.summary.stale, run.summary.recorded_again) {
        (0, 0) => None,
        (0, again) => Some(format!(
            "Recorded again: live models played {} with a stale recording.",
            cases(again)
        )),
        (stale, _) => Some(format!(
            "Stale: {} had no recording that fits. --record-stale records only those again.",
            cases(stale)
        )),
    }
}

fn reworded(run: &Run) -> Option<String> {
    let name = &run.overrides()?.name;
    Some(format!(
        "With overrides: the agent read the wording of {name}, not the server's own."
    ))
}

pub fn judged_again(run: &Run) -> Option<String> {
    let id = run.judged_from.as_ref()?;
    Some(format!(
        "Judged again: the transcripts and checks are those of the run {id}."
    ))
}

/// In local time, to the minute.
pub fn started(run: &Run) -> String {
    run.local_time().strftime("%Y-%m-%d %H:%M").to_string()
}

/// The counts, and what kept the run from finishing.
pub fn outcome(run: &Run) -> String {
    let summary = &run.summary;
    let mut counts = Counts::starting_with(format!("{} passed", summary.passed));
    counts.add(summary.failed, "failed");
    counts.add_noun(summary.error, "error");
    counts.add(summary.skipped, "skipped");
    let state = match run.state {
        RunState::Finished => "",
        RunState::Unfinished => " (unfinished)",
        RunState::Interrupted => " (interrupted)",
        RunState::Stopped => " (stopped)",
    };
    let replayed = if run.replayed { " (replayed)" } else { "" };
    let reworded = if run.overrides().is_some() {
        " (with overrides)"
    } else {
        ""
    };
    format!("{}{}{state}{replayed}{reworded}", counts.finish(), among_them(run))
}

/// What else is true of some cases. It stands apart, so that the counts before it add up to the cases.
fn among_them(run: &Run) -> String {
    let mut counts = Counts(Vec::new());
    counts.add(run.summary.flaky, "flaky");
    if let Some(comparison) = &run.comparison {
        counts.add_noun(comparison.regressions.len(), "regression");
        counts.add(comparison.forgiven, "forgiven");
    }
    if counts.0.is_empty() {
        return String::new();
    }
    format!(" (among them {})", counts.finish())
}

/// A list such as "3 passed, 1 error", which leaves out what there is none of.
pub struct Counts(Vec<String>);

impl Counts {
    pub fn starting_with(first: String) -> Self {
        Self(vec![first])
    }

    pub fn add(&mut self, count: usize, adjective: &str) {
        if count > 0 {
            self.0.push(format!("{count} {adjective}"));
        }
    }

    pub fn add_noun(&mut self, count: usize, noun: &str) {
        if count > 0 {
            self.0.push(text::count(count, noun));
        }
    }

    pub fn finish(self) -> String {
        self.0.join(", ")
    }
}

/// The first `most` names, and how many others there are.
pub fn some_of(names: &[impl AsRef<str>], most: usize) -> String {
    let named: Vec<&str> = names.iter().take(most).map(AsRef::as_ref).collect();
    match names.len() - named.len() {
        0 => named.join(", "),
        others => format!("{} and {others} more", named.join(", ")),
    }
}

/// One name if every role has the same model.
pub fn models(run: &Run) -> Option<String> {
    let mut models = run.models.clone();
    if !run.agents.is_empty() {
        models.insert(Role::Agent, run.agents.join(" + "));
    }
    if !run.judges.is_empty() {
        models.insert(Role::Judge, run.judges.join(" + "));
    }
    let first = models.values().next()?;
    if models.values().all(|model| model == first) {
        return Some(first.clone());
    }
    let by_role: Vec<String> = models.iter().map(|(role, model)| format!("{role} {model}")).collect();
    Some(by_role.join(", "))
}

pub fn status(result: &CaseResult) -> String {
    let flaky = if result.flaky { " (flaky)" } else { "" };
    let stale = if result.is_stale() { " (stale)" } else { "" };
    format!("{}{flaky}{stale}", result.status.word())
}

pub fn usage(role: Role, usage: &Usage) -> String {
    let requests = text::count(usage.requests as usize, "request");
    let tokens = match (usage.input_tokens, usage.output_tokens) {
        (Some(input), Some(output)) => format!("{input} tokens in{}, {output} out", cached_note(usage)),
        _ => "tokens not reported".to_owned(),
    };
    let cost = usage.cost_usd.map(|cost| format!(", ${cost:.4}")).unwrap_or_default();
    format!("{role}: {requests}, {tokens}, {}{cost}", text::seconds(usage.seconds))
}

/// Such as ` (40% cached)`, to follow a number of tokens. Empty unless some input came from a provider's cache.
pub fn cached_note(usage: &Usage) -> String {
    match usage.cached_share() {
        Some(share) if share > 0.0 => format!(" ({} cached)", percent(share)),
        _ => String::new(),
    }
}

/// The cost of the run, if that of every role is known.
pub fn cost(run: &Run) -> Option<String> {
    if run.summary.usage.is_empty() {
        return None;
    }
    let total = run
        .summary
        .usage
        .values()
        .map(|usage| usage.cost_usd)
        .sum::<Option<f64>>()?;
    Some(format!("${total:.4}"))
}

pub fn call(call: &ToolCall) -> String {
    format!("{} {}", call.tool_name, call.input_params)
}

/// A step or a tool, with the identity that used it.
pub fn as_identity(subject: &str, identity: Option<&str>) -> String {
    match identity {
        Some(identity) => format!("{subject} as {identity}"),
        None => subject.to_owned(),
    }
}

pub fn check_mark(status: CheckStatus) -> &'static str {
    match status {
        CheckStatus::Passed => "✓",
        CheckStatus::Failed => "✗",
        CheckStatus::Warning => "!",
        CheckStatus::Waived => "~",
        CheckStatus::Error => "?",
        CheckStatus::Skipped => "-",
    }
}

/// A check's status in the table by revision.
pub fn cell(status: CheckStatus) -> &'static str {
    if status == CheckStatus::Skipped {
        "-"
    } else {
        status.word()
    }
}

pub fn rank(finding: &Finding) -> String {
    let suspected = if finding.confidence == Confidence::Suspected {
        "suspected, "
    } else {
        ""
    };
    format!("{suspected}{}, {}", finding.severity.word(), finding.cwe)
}

/// Rounding never turns some into 0% or 100%.
pub fn percent(rate: f64) -> String {
    let is_partial = rate > 0.0 && rate < 1.0;
    let percent = if is_partial {
        (rate * 100.0).clamp(1.0, 99.0)
    } else {
        rate * 100.0
    };
    format!("{percent:.0}%")
}

/// A rate with its interval.
pub fn rate(rate: Option<f64>, interval: Option<[f64; 2]>) -> String {
    match (rate, interval) {
        (Some(rate), Some([low, high])) => format!("{} ({} to {})", percent(rate), percent(low), percent(high)),
        _ => "-".to_owned(),
    }
}

/// The notes that follow a failure's message, each after its label.
pub fn cause(result: &CaseResult) -> Vec<(String, String)> {
    let mut notes = Vec::new();
    let Some(cause) = &result.cause else { return notes };
    // A broken check has a block of its own.
    if result.probed.checks.is_empty() {
        notes.push(("likely cause".to_owned(), cause.describe()));
    }
    if let Some(opinion) = &cause.model_opinion {
        notes.push((format!("a model's opinion ({})", opinion.model), opinion.text.clone()));
    }
    notes
}

/// Each judge's verdict with its reason, where a panel is split.
pub fn votes(evaluation: &Evaluation) -> Vec<String> {
    let mut votes = Vec::new();
    if evaluation.split {
        for vote in &evaluation.panel {
            let sentence = format!(
                "the judge {} votes {}. {}",
                vote.model,
                vote.verdict.word(),
                vote.message
            );
            votes.push(text::excerpt(sentence.trim(), 600));
        }
    }
    votes
}

/// All that a report without transcripts says of a case.
pub fn account(result: &CaseResult) -> String {
    let mut lines = vec![result.message.clone()];
    for (label, note) in cause(result) {
        lines.push(format!("{label}: {note}"));
    }
    if result.replayed {
        lines.push(replay_notice().to_owned());
    }
    if let Some(rerun) = &result.rerun {
        lines.push(format!("rerun: {rerun}"));
    }
    text::printable(&text::cut_middle(&lines.join("\n"), MAX_ACCOUNT_CHARS)).into_owned()
}

pub fn first_line(message: &str) -> String {
    one_line(message.lines().next().unwrap_or_default())
}

pub fn one_line(text: &str) -> String {
    text::printable(&text::excerpt(text, 300)).into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_none_and_all_round_to_the_ends() {
        assert_eq!([0.0, 0.001, 0.999, 1.0].map(percent), ["0%", "1%", "99%", "100%"]);
    }

    #[test]
    fn a_long_list_counts_what_it_leaves_out() {
        assert_eq!(some_of(&["a", "b"], 2), "a, b");
        assert_eq!(some_of(&["a", "b", "c"], 2), "a, b and 1 more");
    }
}
