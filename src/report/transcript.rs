//! A trial's events as terminal lines, the same while it runs and afterwards.

use super::style::{AGENT, DIM, PLAIN, TOOL, USER, WARNING, paint};
use super::{checks, evidence, style, words};
use crate::record::{
    ActionKind, Check, Criterion, Discarded, Event, Phase, Speaker, Status, StepRecord, Trial, Turn, readable,
};
use crate::util::text;

const LABEL_WIDTH: usize = 6;
/// The judge's reasons get this many characters, however short results are cut.
const MIN_REASON_CHARS: usize = 600;

/// How much is shown of arguments, results and quotes.
#[derive(Clone, Copy)]
pub enum Extent {
    /// One line of at most this many characters.
    Excerpt(usize),
    Whole,
}

impl Extent {
    fn paint(self, style: anstyle::Style, text: &str) -> String {
        match self {
            Self::Excerpt(limit) => paint(style, &text::excerpt(text, limit)),
            Self::Whole => paint(style, text),
        }
    }

    fn at_least(self, least: usize) -> Self {
        match self {
            Self::Excerpt(limit) => Self::Excerpt(limit.max(least)),
            Self::Whole => self,
        }
    }
}

fn line(label: &str, label_style: anstyle::Style, painted: &str) -> String {
    let body = style::wrap(painted, LABEL_WIDTH + 1).replace('\n', &format!("\n{:LABEL_WIDTH$} ", ""));
    format!("{} {body}", paint(label_style, &format!("{label:>LABEL_WIDTH$}")))
}

/// All lines but the first are indented.
fn hanging(lines: &[String]) -> String {
    lines.join("\n").replace('\n', "\n  ")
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
    event_lines(event, Extent::Excerpt(limit))
}

fn event_lines(event: Event, extent: Extent) -> Option<String> {
    let short = |style, text: &str| extent.paint(style, text);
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
        Event::Step(step) => step_lines(step, extent),
        Event::Probed(check) => checks::line(check),
        Event::Checked(check) => line("check", DIM, &assertion(check)),
        Event::Ended(reason) => line("end", DIM, &paint(DIM, reason.describe())),
        Event::Judged(criterion) => criterion_lines(criterion, extent),
        Event::NotJudged(criterion) => line("judge", DIM, &paint(DIM, &format!("not judged: {}", criterion.text))),
        Event::Notice(notice) => line("note", WARNING, &paint(PLAIN, notice)),
    })
}

fn step_lines(step: &StepRecord, extent: Extent) -> String {
    let title = marked(step.status, &words::as_identity(&step.step, step.identity.as_deref()));
    let time = text::seconds(step.execution_time_ms / 1000.0);
    // The judge's quotes from such a step go by that name.
    let role = if step.phase == Phase::Verify { ", end state" } else { "" };
    let mut lines = vec![format!("{title} {}", paint(DIM, &format!("{time}{role}")))];
    if matches!(extent, Extent::Whole) && step.kind != Some(ActionKind::Say) {
        lines.extend(arguments_line(step));
    }
    let reply = match &step.error {
        Some(error) => error.clone(),
        None if step.result.is_none() => step.message.clone(),
        None => readable(&step.result.value()),
    };
    // The reply to `say` has been shown as the agent's turn.
    if !reply.is_empty() && step.kind != Some(ActionKind::Say) {
        lines.push(extent.paint(DIM, &reply));
    }
    lines.extend(step.assertions.iter().map(assertion));
    let label = match step.phase {
        Phase::Setup => "setup",
        Phase::Steps => "step",
        Phase::Verify => "verify",
        Phase::Teardown => "after",
    };
    line(label, DIM, &hanging(&lines))
}

fn arguments_line(step: &StepRecord) -> Option<String> {
    let arguments = step.input_params.value();
    let has_none = arguments.is_null() || arguments == serde_json::json!({});
    (!has_none).then(|| paint(PLAIN, &format!("with {arguments}")))
}

fn criterion_lines(criterion: &Criterion, extent: Extent) -> String {
    let verdict = paint(style::of(criterion.verdict.status()), criterion.verdict.word());
    let title = paint(
        PLAIN,
        &format!("{}{}", criterion.criterion, evidence::kind_note(criterion)),
    );
    let mut lines = vec![format!("{verdict} {title}")];
    for quote in &criterion.quotes {
        let passage = extent.paint(PLAIN, &quote.text);
        lines.push(format!("“{passage}”{}", paint(DIM, &evidence::speaker_note(quote))));
    }
    lines.push(extent.at_least(MIN_REASON_CHARS).paint(DIM, &criterion.reasoning));
    line("judge", AGENT, &hanging(&lines))
}

/// A stored trial, in the order in which it happened.
pub fn trial(trial: &Trial, extent: Extent) -> Vec<String> {
    let votes = trial.evaluation.as_ref().map(words::votes).unwrap_or_default();
    let steps = |phase| {
        trial
            .steps
            .iter()
            .filter(move |step| step.phase == phase)
            .map(Event::Step)
    };

    let discards: Vec<String> = trial.discarded.iter().map(discard_notice).collect();

    let mut events = Vec::new();
    for (attempt, notice) in trial.discarded.iter().zip(&discards) {
        events.extend(attempt.turns.iter().flat_map(events_of_turn));
        events.push(Event::Notice(notice));
    }
    events.extend(steps(Phase::Setup));
    events.extend(turns_and_steps(trial));
    events.extend(trial.completion_reason.map(Event::Ended));
    events.extend(trial.assertions.iter().map(Event::Checked));
    events.extend(steps(Phase::Verify));
    events.extend(steps(Phase::Teardown));
    if trial.judge_not_asked {
        events.extend(trial.success_criteria.iter().map(Event::NotJudged));
    }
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
        .filter_map(|happened| event_lines(happened, extent))
        .collect()
}

fn discard_notice(attempt: &Discarded) -> String {
    format!(
        "the attempt above was discarded, and the trial began again: {}",
        attempt.fault.describe()
    )
}

/// Each `say` step follows the turns that it led to, as it does while the trial runs.
fn turns_and_steps(trial: &Trial) -> Vec<Event<'_>> {
    let mut events = Vec::new();
    let mut exchanges = trial
        .turns
        .chunk_by(|one, next| one.turn_number == next.turn_number)
        .peekable();
    let mut steps = trial.steps.iter().filter(|step| step.phase == Phase::Steps).peekable();
    while let Some(step) = steps.next() {
        if step.kind == Some(ActionKind::Say) {
            let next_start = steps.peek().and_then(|next| next.timestamp);
            let is_repeat = |turns: &&[Turn]| next_start.is_some_and(|start| turns[0].timestamp < start);
            events.extend(exchanges.next().into_iter().flatten().flat_map(events_of_turn));
            while let Some(turns) = exchanges.next_if(is_repeat) {
                events.extend(turns.iter().flat_map(events_of_turn));
            }
        }
        events.push(Event::Step(step));
    }
    events.extend(exchanges.flatten().flat_map(events_of_turn));
    events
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
