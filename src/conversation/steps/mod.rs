//! Runs steps: does each one, checks its reply, and saves from it.

mod act;
mod exchange;
mod names;

use std::time::{Duration, Instant};

use act::Acted;

use super::TrialState;
use super::agent::Agent;
use crate::expect::{describe_error, nothing_at};
use crate::gateway::FaultInjector;
use crate::record::{Check, Effect, Event, Failure, Outage, Phase, Raw, Status, StepRecord, View};
use crate::suite::file::Late;
use crate::suite::{Action, Step};
use crate::util::{secrets, text};

const LONGEST_PAUSE: Duration = Duration::from_secs(30);

impl TrialState<'_> {
    /// A case whose setup fails has tested nothing.
    pub async fn set_up(&mut self, steps: &[Late<Step>]) -> Result<(), Failure> {
        self.run_steps(steps, Phase::Setup, None).await.map_err(|fault| Failure::error(fault.message))
    }

    /// Runs every step, whatever became of the others.
    pub async fn tear_down(&mut self, steps: &[Late<Step>]) -> Result<(), Failure> {
        let mut faults = Vec::new();
        if let Some(injector) = self.setting.injector {
            self.variables = self.variables.with_values(injector.true_values());
        }
        for (step, number) in steps.iter().zip(1..) {
            if step.bind(&self.variables).is_err() {
                let message = "it uses a value that was never saved".to_owned();
                self.trial.steps.push(StepRecord {
                    status: Status::Skipped,
                    message,
                    ..record(step, Phase::Teardown, number)
                });
            } else if let Err(fault) = self.run_step(step, Phase::Teardown, number, None).await {
                faults.push(Failure { is_of_teardown: true, ..Failure::error(fault.message) });
            }
        }
        Failure::all(faults)
    }

    pub(super) async fn verify(&mut self, steps: &[Late<Step>]) -> Result<(), Failure> {
        self.run_steps(steps, Phase::Verify, None).await
    }

    /// Runs steps up to the first that does not pass.
    pub(super) async fn run_steps(
        &mut self,
        steps: &[Late<Step>],
        phase: Phase,
        mut agent: Option<&mut Agent>,
    ) -> Result<(), Failure> {
        self.trial.steps.reserve_exact(steps.len());
        for (step, number) in steps.iter().zip(1..) {
            self.run_step(step, phase, number, agent.as_deref_mut()).await?;
        }
        Ok(())
    }

    async fn run_step(
        &mut self,
        late: &Late<Step>,
        phase: Phase,
        number: usize,
        agent: Option<&mut Agent>,
    ) -> Result<(), Failure> {
        let step = self.bind(late);
        let mut record = record(step.as_deref().unwrap_or(late), phase, number);
        let title = record.title();
        self.doing.clone_from(&title);
        // Stands until the step ends, so that a time-out or Ctrl-C cannot hide a step that may have run.
        self.trial.steps.push(StepRecord {
            message: "it did not finish".to_owned(),
            step: record.step.clone(),
            at: record.at.clone(),
            phase,
            number,
            ..StepRecord::default()
        });
        let outcome = match &step {
            Ok(step) => self.poll(step, &mut record, agent).await,
            Err(fault) => Err(fault.clone()),
        };
        (record.status, record.message) = outcome
            .as_ref()
            .map_or_else(|fault| (fault.status, fault.message.clone()), |()| (Status::Passed, String::new()));
        (self.setting.emit)(Event::Step(&record));
        self.trial.steps.pop();
        self.trial.steps.push(record);
        outcome.map_err(|fault| fault.within(&title))
    }

    async fn poll(&mut self, step: &Step, record: &mut StepRecord, agent: Option<&mut Agent>) -> Result<(), Failure> {
        if step.retries > 0 && step.eventually.is_none() {
            return Box::pin(self.until_answered(step, record)).await;
        }
        let Some(eventually) = step.eventually else { return self.attempt(step, record, agent).await };
        let (started, mut attempts) = (Instant::now(), 0);
        loop {
            attempts += 1;
            record.attempts = Some(attempts);
            let Err(fault) = self.attempt(step, record, None).await else { return Ok(()) };
            self.check_servers().await?;
            let Some(left) = eventually.within.checked_sub(started.elapsed()) else {
                return Err(fault.within(&format!(
                    "after {} in {}",
                    text::count(attempts, "attempt"),
                    text::duration(eventually.within)
                )));
            };
            tokio::time::sleep(eventually.every.min(left)).await;
        }
    }

    /// Only an outage is tried again, since a reply that fails its assertions has said what it had to.
    async fn until_answered(&mut self, step: &Step, record: &mut StepRecord) -> Result<(), Failure> {
        for attempt in 1..=step.retries {
            match self.attempt(step, record, None).await {
                Err(mut fault) if fault.outage.is_some() && self.check_servers().await.is_ok() => {
                    if fault.outage == Some(Outage::MayHaveRun) && !self.is_repeatable(step).await {
                        fault.message += "\nit was not sent again, since the tool may write and the call may have run; \
                            `idempotentHint`, `readOnlyHint` or the server's `tools.read_only` would allow that";
                        return Err(fault);
                    }
                    self.trial.warn(format!("attempt {attempt} was repeated: {}", fault.message));
                }
                outcome => return outcome,
            }
            record.attempts = Some(usize::from(attempt) + 1);
            tokio::time::sleep(Duration::from_secs(1 << (attempt - 1)).min(LONGEST_PAUSE)).await;
        }
        self.attempt(step, record, None).await
    }

    /// Whether sending the step twice does no more than sending it once.
    async fn is_repeatable(&mut self, step: &Step) -> bool {
        let Action::Call { tool: name, arguments } = &step.action else { return true };
        let Some((connection, tools)) = self.tools_for(step).await else { return false };
        let Some(tool) = tools.iter().find(|tool| tool.name == *name) else { return false };
        tool.says_idempotent() || connection.server.policy.classify_call(tool, &arguments.value).effect == Effect::Reads
    }

    async fn attempt(
        &mut self,
        step: &Step,
        record: &mut StepRecord,
        agent: Option<&mut Agent>,
    ) -> Result<(), Failure> {
        let marks = if step.expect_log.is_empty() { None } else { Some(Box::pin(self.mark_logs(step)).await?) };
        let at_step = |fault: Failure| {
            Check::new(String::new(), &step.at, Err(fault.clone()))
                .fault()
                .map_or(fault.clone(), |placed| Failure { message: placed.message, ..fault })
        };
        let Acted { mut view, mut checks, server } = self.act(step, record, agent).await.map_err(at_step)?;
        step.reading.iter().for_each(|reading| reading.apply(&mut view));
        record.execution_time_ms = view.ms();
        record.error = view.error_message().map(str::to_owned);
        record.error_code = view.0["error"]["code"].as_i64();
        let as_expected = match (&step.expect_error, &record.error) {
            (Some(expected), _) => {
                checks.push(expected.check(&view));
                checks.last().is_some_and(|check| check.status == Status::Passed)
            }
            (None, Some(_)) if step.allows_error && is_refusal(step, &view) => {
                checks.push(Check::new("is refused without a crash".to_owned(), &step.at, Ok(())));
                false
            }
            (None, Some(_)) => {
                checks.push(Check::new(
                    "succeeds".to_owned(),
                    &step.at,
                    Err(Failure::failed(format!("got {}", describe_error(&view)))),
                ));
                false
            }
            (None, None) => true,
        };
        if as_expected {
            let label = format!("{}-{}", record.phase.label(), record.number);
            checks.extend(step.expect.iter().map(|assertion| assertion.check(&view, &self.context(&label))));
            step.expect.iter().filter_map(|assertion| assertion.doubt(&view)).for_each(|doubt| self.trial.warn(doubt));
            checks.extend(self.save(step, &view));
        }
        if let Some(marks) = marks.filter(|_| as_expected) {
            checks.extend(Box::pin(marks.check(server, &step.expect_log)).await);
        }
        record.result = Raw::of(view.0.get_mut("result").map(serde_json::Value::take).unwrap_or_default());
        checks.shrink_to_fit();
        record.assertions = checks;
        Failure::all(record.assertions.iter().filter_map(Check::fault))
    }

    /// Saves the step's values, and returns a failed check for each that is missing.
    fn save(&mut self, step: &Step, view: &View) -> Vec<Check> {
        let mut missing = Vec::new();
        let injector = self.setting.injector.filter(|_| matches!(step.action, Action::Call { .. }));
        let truth =
            injector.and_then(FaultInjector::take_true_result).map(|result| View::of_result(result, Duration::ZERO));
        for (name, saved) in &step.save {
            let (path, mut value) = (&saved.path, saved.pick(view));
            if let Some((injector, truth)) = injector.zip(truth.as_ref().and_then(|truth| saved.pick(truth))) {
                value = injector.saving(name, value, truth);
            }
            match value {
                Some(value) => {
                    value.as_str().inspect(|text| secrets::add_saved(name, &path.to_string(), text));
                    self.variables.save(name, value);
                }
                None => {
                    let why = match (&saved.pattern, path.select(&view.0)) {
                        (Some(pattern), Some(found)) => {
                            format!("is {}, which does not match {pattern}", text::excerpt(&found.to_string(), 200))
                        }
                        _ => format!("matches nothing{}", nothing_at(path, view)),
                    };
                    let fault = Failure::failed(format!("cannot save `{name}`: {path} {why}"));
                    missing.push(Check::new(format!("{path} exists"), &step.at, Err(fault)));
                }
            }
        }
        missing
    }
}

/// A method that is not there has refused nothing, and an internal error is how a tool's crash arrives.
fn is_refusal(step: &Step, view: &View) -> bool {
    let code = &view.0["error"]["code"];
    *code != -32601 && !(*code == -32603 && matches!(step.action, Action::Call { .. }))
}

fn record(step: &Step, phase: Phase, number: usize) -> StepRecord {
    let described = step.describe();
    let is_request =
        matches!(step.action, Action::Call { .. } | Action::Read(_) | Action::Prompt { .. } | Action::Send { .. });
    let action = is_request.then(|| step.action()).filter(|action| *action != described);
    StepRecord { phase, number, step: described, action, at: step.at.clone(), ..StepRecord::default() }
}
