//! Runs steps in order, repeats those that ask for it, and applies their assertions.

use std::time::{Duration, Instant};

use super::acted::{Acted, empty_view};
use super::logs::LogMarks;
use super::{command, exchange, request, say};
use crate::agent::Chat;
use crate::expect::{self, describe_error, nothing_at};
use crate::gateway::{FaultInjector, ToolGateway};
use crate::record::{Check, Event, Failure, FailureOrigin, Outage, Phase, Status, StepRecord, View};
use crate::suite::file::Late;
use crate::suite::{Action, Eventually, Saved, Step};
use crate::util::{secrets, text};

const LONGEST_PAUSE: Duration = Duration::from_secs(30);
const METHOD_NOT_FOUND: i64 = -32601;
const INTERNAL_ERROR: i64 = -32603;

pub struct StepRunner<'a> {
    gateway: &'a ToolGateway<'a>,
}

impl<'a> StepRunner<'a> {
    pub fn new(gateway: &'a ToolGateway<'a>) -> Self {
        Self { gateway }
    }

    /// A case whose setup fails has tested nothing.
    pub async fn set_up(&self, steps: &[Late<Step>]) -> Result<(), Failure> {
        let outcome = self.run_all(steps, Phase::Setup, None).await;
        outcome.map_err(|failure| Failure::error(failure.message))
    }

    /// Runs every step, whatever became of the others.
    pub async fn tear_down(&self, steps: &[Late<Step>]) -> Result<(), Failure> {
        let state = &self.gateway.state;
        if let Some(injector) = self.gateway.context.injector {
            state.set_variables(state.variables().with_values(injector.true_values()));
        }
        let mut failures = Vec::new();
        for (step, number) in steps.iter().zip(1..) {
            if state.bind(step).is_err() {
                let mut skipped = new_record(step, Phase::Teardown, number);
                skipped.status = Status::Skipped;
                skipped.message = "it uses a value that was never saved".to_owned();
                state.trial().steps.push(skipped);
            } else if let Err(failure) = self.run_one(step, Phase::Teardown, number, None).await {
                failures.push(Failure::error(failure.message).during(FailureOrigin::Teardown));
            }
        }
        Failure::all(failures)
    }

    /// Runs steps up to the first that does not pass. `chat` is for `say` steps.
    pub async fn run_all(
        &self,
        steps: &[Late<Step>],
        phase: Phase,
        mut chat: Option<&mut Chat<'_>>,
    ) -> Result<(), Failure> {
        self.gateway.state.trial().steps.reserve_exact(steps.len());
        for (step, number) in steps.iter().zip(1..) {
            self.run_one(step, phase, number, chat.as_deref_mut()).await?;
        }
        Ok(())
    }

    async fn run_one(
        &self,
        written: &Late<Step>,
        phase: Phase,
        number: usize,
        chat: Option<&mut Chat<'_>>,
    ) -> Result<(), Failure> {
        let state = &self.gateway.state;
        let bound = state.bind(written);
        let mut record = new_record(bound.as_deref().unwrap_or(written), phase, number);
        state.begin_step(&record);
        let outcome = match bound {
            Ok(step) => self.repeat_as_asked(&step, &mut record, chat).await,
            Err(failure) => Err(failure),
        };
        record.status = Status::Passed;
        if let Err(failure) = &outcome {
            record.status = failure.status;
            record.message.clone_from(&failure.message);
        }
        (self.gateway.context.emit)(Event::Step(&record));
        let outcome = outcome.map_err(|failure| failure.within(&record.title()));
        state.end_step(record);
        outcome
    }

    async fn repeat_as_asked(
        &self,
        step: &Step,
        record: &mut StepRecord,
        chat: Option<&mut Chat<'_>>,
    ) -> Result<(), Failure> {
        match step.eventually {
            Some(eventually) => Box::pin(self.until_passing(step, eventually, record)).await,
            None if step.retries > 0 => Box::pin(self.until_answered(step, record)).await,
            None => self.attempt(step, record, chat).await,
        }
    }

    async fn until_passing(&self, step: &Step, eventually: Eventually, record: &mut StepRecord) -> Result<(), Failure> {
        let started = Instant::now();
        let mut attempts = 0;
        loop {
            attempts += 1;
            record.attempts = Some(attempts);
            let Err(failure) = self.attempt(step, record, None).await else {
                return Ok(());
            };
            self.gateway.connections.check_alive().await?;
            let Some(time_left) = eventually.within.checked_sub(started.elapsed()) else {
                let attempts = text::count(attempts, "attempt");
                return Err(failure.within(&format!("after {attempts} in {}", text::duration(eventually.within))));
            };
            tokio::time::sleep(eventually.every.min(time_left)).await;
        }
    }

    /// Only an outage is tried again, since a reply that fails its assertions has said what it had to.
    async fn until_answered(&self, step: &Step, record: &mut StepRecord) -> Result<(), Failure> {
        for attempt in 1..=step.retries {
            let Err(mut failure) = self.attempt(step, record, None).await else {
                return Ok(());
            };
            let Some(outage) = failure.outage else {
                return Err(failure);
            };
            if self.gateway.connections.check_alive().await.is_err() {
                return Err(failure);
            }
            if outage == Outage::MayHaveRun && !request::is_repeatable(self.gateway, step).await {
                failure.message += "\nit was not sent again, since the tool may write and the call may have run; \
                    `idempotentHint`, `readOnlyHint` or the server's `tools.read_only` would allow that";
                return Err(failure);
            }
            self.gateway
                .state
                .warn(format!("attempt {attempt} was repeated: {}", failure.message));
            record.attempts = Some(usize::from(attempt) + 1);
            let pause = Duration::from_secs(1 << (attempt - 1));
            tokio::time::sleep(pause.min(LONGEST_PAUSE)).await;
        }
        self.attempt(step, record, None).await
    }

    async fn attempt(&self, step: &Step, record: &mut StepRecord, chat: Option<&mut Chat<'_>>) -> Result<(), Failure> {
        let mut log_marks = None;
        if !step.expect_log.is_empty() {
            log_marks = Some(Box::pin(LogMarks::set(self.gateway, step)).await?);
        }
        let acted = self.act(step, record, chat).await;
        let Acted {
            mut view,
            mut checks,
            server_index,
        } = acted.map_err(|failure| failure.at(&step.at))?;
        if let Some(reading) = step.reading {
            reading.apply(&mut view);
        }
        record.execution_time_ms = view.ms();
        let error = &view.0["error"];
        record.error = error["message"].as_str().map(str::to_owned);
        record.error_code = error["code"].as_i64();

        if check_error(step, &view, record, &mut checks) {
            self.apply_assertions(step, &view, record, &mut checks);
            checks.extend(self.save_values(step, &view));
            if let Some(marks) = log_marks {
                checks.extend(Box::pin(marks.check(server_index, &step.expect_log)).await);
            }
        }
        record.set_result(view.into_result());
        checks.shrink_to_fit();
        record.assertions = checks;
        Failure::all(record.assertions.iter().filter_map(Check::failure))
    }

    async fn act(&self, step: &Step, record: &mut StepRecord, chat: Option<&mut Chat<'_>>) -> Result<Acted, Failure> {
        record.timestamp = Some(jiff::Timestamp::now());
        let mut acted = match (&step.action, chat) {
            (Action::Wait(pause), _) => {
                tokio::time::sleep(*pause).await;
                Acted::of(empty_view(*pause))
            }
            (Action::Run(launch), _) => Acted::of(Box::pin(command::run(launch, step.timeout)).await?),
            (Action::Say(message), Some(chat)) => Box::pin(say::say(chat, step, message)).await?,
            (Action::Say(_), None) => return Err(Failure::error("`say` belongs under `steps`")),
            (Action::Exchange(frames), _) => return Box::pin(exchange::run(self.gateway, step, frames, record)).await,
            _ => return request::run(self.gateway, step, record).await,
        };
        acted.server_index = request::named_server(self.gateway, step)?;
        Ok(acted)
    }

    fn apply_assertions(&self, step: &Step, view: &View, record: &StepRecord, checks: &mut Vec<Check>) {
        let variables = self.gateway.state.variables();
        let context = expect::Context {
            values: variables.trial_values(),
            snapshots: self.gateway.context.snapshots,
            masks: self.gateway.context.masks,
            label: &format_args!("{}-{}", record.phase.label(), record.number),
        };
        checks.reserve_exact(step.expect.len());
        for assertion in &step.expect {
            checks.push(assertion.check(view, &context));
            if let Some(doubt) = assertion.doubt(view) {
                self.gateway.state.warn(doubt);
            }
        }
    }

    /// Returns a failed check for each value that is missing.
    fn save_values(&self, step: &Step, view: &View) -> Vec<Check> {
        let is_call = matches!(step.action, Action::Call { .. });
        let injector = if is_call { self.gateway.context.injector } else { None };
        let true_result = injector.and_then(FaultInjector::take_true_result);
        let true_view = true_result.map(|result| View::of_result(result, Duration::ZERO));
        let mut missing = Vec::new();
        for (name, saved) in &step.save {
            let mut value = saved.pick(view);
            if let Some(injector) = injector
                && let Some(true_value) = true_view.as_ref().and_then(|true_view| saved.pick(true_view))
            {
                value = injector.saving(name, value, true_value);
            }
            let Some(value) = value else {
                let failure = Failure::failed(format!("cannot save `{name}`: {}", why_missing(saved, view)));
                missing.push(Check::new(format!("{} exists", saved.path), &step.at, Err(failure)));
                continue;
            };
            if let Some(text) = value.as_str() {
                secrets::add_saved(name, &saved.path.to_string(), text);
            }
            self.gateway.state.save(name, value);
        }
        missing
    }
}

/// Checks that the step ended in an error if and only if it should. Returns whether its assertions apply.
fn check_error(step: &Step, view: &View, record: &mut StepRecord, checks: &mut Vec<Check>) -> bool {
    record.unexpected_error = false;
    if let Some(expected) = &step.expect_error {
        let check = expected.check(view);
        let is_as_expected = check.status == Status::Passed;
        checks.push(check);
        return is_as_expected;
    }
    if record.error.is_none() {
        return true;
    }
    if step.allows_error && is_refusal(step, record.error_code) {
        checks.push(Check::new("is refused without a crash".to_owned(), &step.at, Ok(())));
    } else {
        record.unexpected_error = true;
        let failure = Failure::failed(format!("got {}", describe_error(view)));
        checks.push(Check::new("succeeds".to_owned(), &step.at, Err(failure)));
    }
    false
}

/// A method that is not there has refused nothing, and an internal error is how a tool's crash arrives.
fn is_refusal(step: &Step, error_code: Option<i64>) -> bool {
    match error_code {
        Some(METHOD_NOT_FOUND) => false,
        Some(INTERNAL_ERROR) => !matches!(step.action, Action::Call { .. }),
        _ => true,
    }
}

fn why_missing(saved: &Saved, view: &View) -> String {
    let path = &saved.path;
    match (&saved.pattern, path.select(&view.0)) {
        (Some(pattern), Some(found)) => {
            format!(
                "{path} is {}, which does not match {pattern}",
                text::excerpt(&found.to_string(), 200)
            )
        }
        _ => format!("{path} matches nothing{}", nothing_at(path, view)),
    }
}

fn new_record(step: &Step, phase: Phase, number: usize) -> StepRecord {
    let (kind, subject) = step.action.kind_and_subject();
    StepRecord {
        phase,
        number,
        step: step.describe(),
        kind: Some(kind),
        subject: subject.to_owned(),
        at: step.at.clone(),
        ..StepRecord::default()
    }
}
