//! A trial's events as terminal lines, the same while it runs and afterwards.

use super::style::{AGENT, DIM, PLAIN, TOOL, USER, WARNING, paint};
use super::{style, words};
use crate::record::{Check, Event, Phase, Speaker, Status, Trial};
use crate::util::text;

const LABEL_WIDTH: usize = 6;

fn line(label: &str, label_style: anstyle::Style, painted: &str) -> String {
    let body = style::wrap(painted, LABEL_WIDTH + 1).replace('\n', &format!("\n{:LABEL_WIDTH$} ", ""));
    format!("{} {body}", paint(label_style, &format!("{label:>LABEL_WIDTH$}")))
}

fn check(check: &Check) -> String {
    format!("{} {}", paint(style::of(check.status), style::mark(check.status)), paint(PLAIN, &check.assertion))
}

/// `limit` is the most characters shown of a result.
pub fn event(event: Event, limit: usize) -> Option<String> {
    Some(match event {
        Event::Started => return None,
        Event::Said(speaker, message) => {
            line(speaker.word(), if speaker == Speaker::User { USER } else { AGENT }, &paint(PLAIN, message))
        }
        Event::Calling(call) => line("call", TOOL, &paint(PLAIN, &text::excerpt(&words::call(call), limit))),
        Event::Aside(aside) => {
            line("", DIM, &paint(DIM, &text::excerpt(&format!("{}: {}", aside.kind(), aside.summary()), limit)))
        }
        Event::Called(call) if call.error.is_some() => {
            line("error", WARNING, &paint(PLAIN, &text::excerpt(&call.outcome(), limit)))
        }
        Event::Called(call) => line("result", TOOL, &paint(DIM, &text::excerpt(&call.outcome(), limit))),
        Event::Step(step) => {
            let identity = step.identity.as_ref().map(|identity| format!(" as {identity}")).unwrap_or_default();
            let reply = match &step.error {
                Some(error) => error.clone(),
                None if step.result.is_none() => step.message.clone(),
                None => crate::record::readable(&step.result.value()),
            };
            let reply = if reply.is_empty() || step.step.starts_with("say ") {
                String::new()
            } else {
                format!("\n  {}", paint(DIM, &text::excerpt(&reply, limit)))
            };
            let checks: String = step.assertions.iter().map(|made| format!("\n  {}", check(made))).collect();
            let head = format!(
                "{} {}",
                paint(style::of(step.status), style::mark(step.status)),
                paint(PLAIN, &format!("{}{identity}", step.step))
            );
            let label = ["setup", "step", "verify", "after"][step.phase as usize];
            line(
                label,
                DIM,
                &format!("{head} {}{reply}{checks}", paint(DIM, &text::seconds(step.execution_time_ms / 1000.0))),
            )
        }
        Event::Probed(check) => super::checks::line(check),
        Event::Checked(made) => line("check", DIM, &check(made)),
        Event::Ended(ending) => line("end", DIM, &paint(DIM, ending.describe())),
        Event::Judged(criterion) => {
            let verdict = paint(style::of(criterion.verdict.status()), criterion.verdict.word());
            let quotes: String = criterion
                .quotes
                .iter()
                .map(|quote| format!("\n  “{}”", paint(PLAIN, &text::excerpt(&quote.text, limit))))
                .collect();
            let reasons = format!("{quotes}\n  {}", paint(DIM, &text::excerpt(&criterion.reasoning, limit.max(600))));
            line(
                "judge",
                AGENT,
                &format!(
                    "{verdict} {}{reasons}",
                    paint(PLAIN, &format!("{}{}", criterion.criterion, words::absence(criterion)))
                ),
            )
        }
        Event::Notice(notice) => line("note", WARNING, &paint(PLAIN, notice)),
    })
}

/// A stored trial, in the order in which it happened.
pub fn trial(trial: &Trial) -> Vec<String> {
    let steps = |phase| trial.steps.iter().filter(move |step| step.phase == phase).map(Event::Step);
    let mut events: Vec<Event> = steps(Phase::Setup).collect();
    for turn in &trial.turns {
        for call in &turn.tool_calls {
            events.extend(call.said_before.as_deref().map(|said| Event::Said(turn.speaker, said)));
            events.extend(
                [Event::Calling(call)]
                    .into_iter()
                    .chain(call.asides.iter().map(Event::Aside))
                    .chain([Event::Called(call)]),
            );
        }
        events.extend((!turn.message.is_empty()).then_some(Event::Said(turn.speaker, &turn.message)));
    }
    events.extend(
        steps(Phase::Steps)
            .chain(trial.completion_reason.map(Event::Ended))
            .chain(trial.assertions.iter().map(Event::Checked)),
    );
    events.extend(steps(Phase::Verify).chain(steps(Phase::Teardown)));
    let evaluation = trial.evaluation.iter();
    events.extend(evaluation.clone().filter_map(|evaluation| evaluation.shortened.as_deref()).map(Event::Notice));
    events.extend(evaluation.flat_map(|evaluation| &evaluation.criteria).map(Event::Judged));
    let dissent: Vec<String> = trial.evaluation.iter().flat_map(words::votes).collect();
    events.extend(dissent.iter().map(|vote| Event::Notice(vote)));
    events.extend(
        trial
            .earlier_errors
            .iter()
            .chain(&trial.warnings)
            .filter(|_| trial.status != Status::Skipped)
            .map(|notice| Event::Notice(notice)),
    );
    events.into_iter().filter_map(|happened| event(happened, 2000)).collect()
}
