//! A trial's events as terminal lines, the same while it runs and afterwards.

use super::style::{AGENT, DIM, PLAIN, TOOL, USER, WARNING, paint};
use super::{checks, evidence, style, words};
use crate::record::{ActionKind, Check, Criterion, Event, Phase, Speaker, Status, StepRecord, Trial, Turn, readable};
use crate::util::text;

const LABEL_WIDTH: usize = 6;
/// The most characters shown of a result in a stored trial.
const STORED_LIMIT: usize = 2000;

fn line(label: &str, label_style: anstyle::Style, painted: &str) -> String {
    let body = style::wrap(painted, LABEL_WIDTH + 1).replace('\n', &format!("\n{:LABEL_WIDTH$} ", ""));
    format!("{} {body}", paint(label_style, &format!("{label:>LABEL_WIDTH$}")))
}

fn marked(status: Status, text: &str) -> String {
    format!(
        "{} {}",
        paint(style::of(status), style::mark(status)),
        paint(PLAIN, text)
    )
}

fn assertion(check: &Check) -> String {
    marked(check.status, &check.assertion)
}

/// `limit` is the most characters shown of a result.
pub fn event(event: Event, limit: usize) -> Option<String> {
    let short = |style, text: &str| paint(style, &text::excerpt(text, limit));
    Some(match event {
        Event::Started => return None,
        Event::Said(speaker, message) => {
            let style = if speaker == Speaker::User { USER } else { AGENT };
            line(speaker.word(), style, &paint(PLAIN, message))
        }
        Event::Calling(call) => line("call", TOOL, &short(PLAIN, &words::call(call))),
        Event::Aside(message) => line(
            "",
            DIM,
            &short(DIM, &format!("{}: {}", message.kind(), message.summary())),
        ),
        Event::Called(call) if call.error.is_some() => line("error", WARNING, &short(PLAIN, &call.outcome())),
        Event::Called(call) if !call.sent => return None,
        Event::Called(call) => line("result", TOOL, &short(DIM, &call.outcome())),
        Event::Step(step) => step_lines(step, limit),
        Event::Probed(check) => checks::line(check),
        Event::Checked(check) => line("check", DIM, &assertion(check)),
        Event::Ended(reason) => line("end", DIM, &paint(DIM, reason.describe())),
        Event::Judged(criterion) => criterion_lines(criterion, limit),
        Event::Notice(notice) => line("note", WARNING, &paint(PLAIN, notice)),
    })
}

fn step_lines(step: &StepRecord, limit: usize) -> String {
    let title = marked(step.status, &words::as_identity(&step.step, step.identity.as_deref()));
    let time = paint(DIM, &text::seconds(step.execution_time_ms / 1000.0));
    let mut lines = vec![format!("{title} {time}")];
    let reply = match &step.error {
        Some(error) => error.clone(),
        None if step.result.is_none() => step.message.clone(),
        None => readable(&step.result.value()),
    };
    // The reply to `say` has been shown as the agent's turn.
    if !reply.is_empty() && step.kind != Some(ActionKind::Say) {
        lines.push(paint(DIM, &text::excerpt(&reply, limit)));
    }
    lines.extend(step.assertions.iter().map(assertion));
    let label = match step.phase {
        Phase::Setup => "setup",
        Phase::Steps => "step",
        Phase::Verify => "verify",
        Phase::Teardown => "after",
    };
    line(label, DIM, &lines.join("\n  "))
}

fn criterion_lines(criterion: &Criterion, limit: usize) -> String {
    let verdict = paint(style::of(criterion.verdict.status()), criterion.verdict.word());
    let title = paint(
        PLAIN,
        &format!("{}{}", criterion.criterion, evidence::kind_note(criterion)),
    );
    let mut lines = vec![format!("{verdict} {title}")];
    for quote in &criterion.quotes {
        let passage = paint(PLAIN, &text::excerpt(&quote.text, limit));
        lines.push(format!("“{passage}”{}", paint(DIM, &evidence::speaker_note(quote))));
    }
    lines.push(paint(DIM, &text::excerpt(&criterion.reasoning, limit.max(600))));
    line("judge", AGENT, &lines.join("\n  "))
}

/// A stored trial, in the order in which it happened.
pub fn trial(trial: &Trial) -> Vec<String> {
    let votes = trial.evaluation.as_ref().map(words::votes).unwrap_or_default();
    let steps = |phase| {
        trial
            .steps
            .iter()
            .filter(move |step| step.phase == phase)
            .map(Event::Step)
    };

    let mut events: Vec<Event> = steps(Phase::Setup).collect();
    events.extend(trial.turns.iter().flat_map(events_of_turn));
    events.extend(steps(Phase::Steps));
    events.extend(trial.completion_reason.map(Event::Ended));
    events.extend(trial.assertions.iter().map(Event::Checked));
    events.extend(steps(Phase::Verify));
    events.extend(steps(Phase::Teardown));
    if let Some(evaluation) = &trial.evaluation {
        events.extend(evaluation.shortened.as_deref().map(Event::Notice));
        events.extend(evaluation.criteria.iter().map(Event::Judged));
        events.extend(votes.iter().map(|vote| Event::Notice(vote)));
    }
    if trial.status != Status::Skipped {
        events.extend(trial.earlier_errors.iter().map(|error| Event::Notice(error)));
        events.extend(trial.warnings.iter().map(|warning| Event::Notice(warning)));
    }
    events
        .into_iter()
        .filter_map(|happened| event(happened, STORED_LIMIT))
        .collect()
}

fn events_of_turn(turn: &Turn) -> Vec<Event<'_>> {
    let mut events = Vec::new();
    for call in &turn.tool_calls {
        if let Some(said) = &call.said_before {
            events.push(Event::Said(turn.speaker, said));
        }
        events.push(Event::Calling(call));
        events.extend(call.asides.iter().map(Event::Aside));
        events.push(Event::Called(call));
    }
    if !turn.message.is_empty() {
        events.push(Event::Said(turn.speaker, &turn.message));
    }
    events
}
