//! One trial from its fixtures to its verdict, and a suite's own fixtures.

use std::time::Duration;

use tokio::time::Instant;

use super::{Running, TrialSpec, verdict};
use crate::conversation::{TrialContext, TrialState};
use crate::expect::Snapshots;
use crate::gateway::FaultInjector;
use crate::judge;
use crate::llm::{Clock, ModelSession, TrialKey};
use crate::record::{CaseResult, Emit, Event, Failure, Status, StopReason, Trial};
use crate::servers::ServerPool;
use crate::suite::file::{Late, Variables};
use crate::suite::{Body, Case, Isolation, Step};
use crate::util::text;

/// How often a trial is started again, whatever `retries` says, because its simulated user left its role.
const MAX_RECASTS: usize = 2;

/// Why work was dropped unfinished.
enum Cut {
    Stopped(Failure),
    TimedOut,
}

fn out_of_time(limit: Duration, doing: &str) -> Failure {
    Failure::error(format!("timed out after {} (`timeout_seconds`), while at: {doing}", text::duration(limit)))
}

/// Teardown goes on after a first Ctrl-C, and has a time limit of its own.
async fn tear_down(scene: &mut TrialState<'_>, steps: &[Late<Step>], limit: Duration) -> Result<(), Failure> {
    if steps.is_empty() {
        return Ok(());
    }
    match crate::process::unless_forced_to_stop(tokio::time::timeout(limit, Box::pin(scene.tear_down(steps)))).await {
        Some(Ok(outcome)) => outcome,
        Some(Err(_)) => Err(out_of_time(limit, &scene.doing)),
        None => Err(Failure::error("the teardown was cut off")),
    }
}

impl Running<'_> {
    async fn until<T>(&self, clock: &Clock, work: impl Future<Output = T>) -> Result<T, Cut> {
        tokio::select! {
            biased;
            outcome = work => Ok(outcome),
            fault = self.runner.cut_off() => Err(Cut::Stopped(fault)),
            () = clock.expired() => Err(Cut::TimedOut),
        }
    }

    fn setting<'a>(
        &'a self,
        session: &'a ModelSession<'a>,
        snapshots: &'a Snapshots,
        emit: Emit<'a>,
    ) -> TrialContext<'a> {
        let (plan, guard) = (self.plan, &self.runner.guard);
        TrialContext {
            pool: self.pool,
            session,
            prompts: &plan.prompts,
            guard,
            snapshots,
            masks: &[],
            client_capabilities: plan.client_capabilities,
            auth_required: plan.suite.auth_required,
            injector: None,
            emit,
        }
    }

    fn snapshots(&self, case: &str) -> Snapshots {
        let suite = &self.plan.suite;
        let folder =
            suite.path.with_file_name("snapshots").join(text::file_name(&suite.id)).join(text::file_name(case));
        Snapshots::new(folder, self.runner.update_snapshots)
    }

    pub(super) async fn set_up(&self, variables: &mut Variables) -> Result<(), Failure> {
        let suite = &self.plan.suite;
        let (session, snapshots, emit) =
            (self.plan.model_lineups[0].idle(), self.snapshots("suite"), |event: Event| {
                self.runner.observer.event(&suite.id, event)
            });
        let mut scene = TrialState::new(self.setting(&session, &snapshots, &emit), variables.clone(), None);
        let work = async {
            self.pool.start_services(&suite.services, &mut scene.variables).await.map_err(Failure::error)?;
            scene.set_up(&suite.setup).await
        };
        session.clock.set_deadline(Instant::now() + suite.timeout);
        let outcome = self.until(&session.clock, work).await;
        *variables = scene.variables;
        match outcome {
            Ok(outcome) => outcome.map_err(|fault| fault.within("the suite could not be set up")),
            Err(Cut::TimedOut) => Err(out_of_time(suite.timeout, &scene.doing).within("the suite could not be set up")),
            Err(Cut::Stopped(fault)) => Err(fault),
        }
    }

    pub(super) async fn tear_down(&self, variables: Variables) -> Result<(), Failure> {
        let suite = &self.plan.suite;
        let (session, snapshots, emit) =
            (self.plan.model_lineups[0].idle(), self.snapshots("suite"), |event: Event| {
                self.runner.observer.event(&suite.id, event)
            });
        tear_down(
            &mut TrialState::new(self.setting(&session, &snapshots, &emit), variables, None),
            &suite.teardown,
            suite.timeout,
        )
        .await
    }

    pub(super) async fn run_trial(&self, trial_spec: TrialSpec<'_>, variables: &Variables) -> CaseResult {
        let label = trial_spec.label();
        let emit = |event: Event| self.runner.observer.event(&label, event);
        emit(Event::Started);
        let (started, allowed) = (Instant::now(), self.runner.retries.unwrap_or(trial_spec.case.common.retries));
        let (mut trial, mut retries, mut recasts) = (self.attempt(trial_spec, variables, &emit).await, 0, 0);
        // Only errors are tried again: retrying a failure until it passes would hide it.
        while trial.status == Status::Error && self.runner.stop().is_none() {
            match trial.completion_reason {
                Some(StopReason::UserLeftRole) if recasts < MAX_RECASTS => recasts += 1,
                _ if retries < allowed => retries += 1,
                _ => break,
            }
            emit(Event::Notice(&format!("{}; trying the case again", text::excerpt(&trial.message, 200))));
            let earlier = std::mem::replace(&mut trial, self.attempt(trial_spec, variables, &emit).await);
            trial.earlier_errors = [earlier.earlier_errors, vec![earlier.message]].concat();
            earlier.usage.into_iter().for_each(|(role, usage)| *trial.usage.entry(role).or_default() += usage);
        }
        let took = if trial.earlier_errors.is_empty() { trial.execution_time } else { started.elapsed().as_secs_f64() };
        if let Some(explainer) = self
            .plan
            .explainer
            .as_ref()
            .filter(|_| trial.cause.is_some() && self.explained.borrow_mut().insert(trial_spec.position))
        {
            let on_notice = |notice: String| emit(Event::Notice(&notice));
            self.runner
                .interrupt
                .run_until_cancelled(Box::pin(judge::explain(&mut trial, explainer, &self.plan.prompts, &on_notice)))
                .await;
        }
        let flaky = retries > 0 && trial.status != Status::Error;
        CaseResult { execution_time: took, flaky, ..verdict::part(trial_spec, trial) }
    }

    async fn attempt(&self, trial_spec: TrialSpec<'_>, variables: &Variables, emit: Emit<'_>) -> Trial {
        let (TrialSpec { plan, case, role_models, number, .. }, started) = (trial_spec, Instant::now());
        let on_notice = |notice: String| emit(Event::Notice(&notice));
        let session = if case.roles().is_empty() {
            Ok(role_models.idle())
        } else {
            role_models.session(
                &TrialKey { suite: &plan.suite.id, case: &case.id, trial: number },
                case.common.masks.clone(),
                &on_notice,
            )
        };
        let session = match session {
            Ok(session) => session,
            Err(why) => return Trial { message: why, ..Trial::default() },
        };
        let (own_pool, snapshots) = (self.pool.inner(&case.id), self.snapshots(&case.id));
        let (pool, client_capabilities) = if plan.suite.isolation == Isolation::Suite {
            (self.pool, plan.client_capabilities)
        } else {
            (&own_pool, super::plan::client_capabilities(case))
        };
        let (masks, auth_required) = (&case.common.masks, plan.suite.needs_credentials(case));
        let injector = self.runner.mutation.map(|mutation| FaultInjector::new(mutation, &case.id));
        let setting = TrialContext {
            pool,
            client_capabilities,
            masks,
            auth_required,
            injector: injector.as_ref(),
            ..self.setting(&session, &snapshots, emit)
        };
        let own = self.exported.borrow().clone().into_iter().chain(case.row.clone());
        let mut scene = TrialState::new(setting, variables.with_values(own).for_new_trial(), case.caller.clone());
        scene.trial.timestamp = Some(jiff::Timestamp::now());
        scene.trial.trace_id = self.runner.is_traced.then(|| uuid::Uuid::new_v4().simple().to_string());
        session.clock.set_deadline(started + case.common.timeout);
        let played = match (self.play(&mut scene, &own_pool, case, &session.clock).await, scene.breach.take()) {
            (Err(fault), Some(breach)) if fault.status == Status::Error => Failure::all([breach, fault]),
            (played, _) => played,
        };
        for name in &case.exports {
            let (mut exported, saved) = (self.exported.borrow_mut(), scene.variables.trial_values().get(name));
            // After a failure, a value that has not changed may be an earlier case's.
            let earlier = exported.remove(name).filter(|_| played.is_err());
            exported.extend(
                saved.filter(|saved| earlier.as_ref() != Some(saved)).map(|saved| (name.clone(), saved.clone())),
            );
        }
        let tearing_down = Instant::now();
        let torn_down = tear_down(&mut scene, &case.teardown, case.common.timeout).await;
        session.clock.excuse(tearing_down.elapsed());
        let mut trial = scene.into_trial();
        let judging = async {
            // No judge can overrule a check that failed, so none is asked.
            let outcome = match played {
                Ok(()) if !trial.success_criteria.is_empty() => {
                    match self.until(&session.clock, Box::pin(judge::judge(&mut trial, &session, &plan.prompts))).await
                    {
                        Ok(outcome) => outcome,
                        Err(Cut::Stopped(fault)) => Err(fault),
                        Err(Cut::TimedOut) => Err(out_of_time(case.common.timeout, "waiting for the judge")),
                    }
                }
                played => played,
            };
            (outcome, started.elapsed())
        };
        let ((), (outcome, took)) = tokio::join!(own_pool.close(), judging);
        trial
            .evaluation
            .iter()
            .flat_map(|evaluation| &evaluation.criteria)
            .for_each(|criterion| emit(Event::Judged(criterion)));
        trial.probed.iter().flat_map(|probed| &probed.checks).for_each(|check| emit(Event::Probed(check)));
        for warning in session.warnings() {
            trial.warn(warning);
        }
        let has_verdict = outcome.as_ref().err().is_none_or(|fault| fault.status == Status::Failed);
        let taped = if has_verdict { session.finish(outcome.is_ok()).map_err(Failure::error) } else { Ok(()) };
        if !case.roles().is_empty() {
            trial.models = session.names().into_iter().filter(|(role, _)| case.roles().contains(role)).collect();
        }
        (trial.usage, trial.model_requests, trial.execution_time) =
            (session.usage(), session.requests(), took.as_secs_f64());
        verdict::conclude(&mut trial, Failure::all([outcome, taped, torn_down].into_iter().filter_map(Result::err)));
        trial
    }

    async fn play(
        &self,
        scene: &mut TrialState<'_>,
        own_pool: &ServerPool<'_>,
        case: &Case,
        clock: &Clock,
    ) -> Result<(), Failure> {
        let work = async {
            "starting its services".clone_into(&mut scene.doing);
            own_pool.start_services(&case.services, &mut scene.variables).await.map_err(Failure::error)?;
            scene.set_up(&case.setup).await?;
            match &case.body {
                Body::Conversational(body) => scene.play(body).await?,
                Body::Compliance(_) | Body::Security(_) => Box::pin(self.probe(scene, case)).await?,
            }
            scene.check_servers().await
        };
        let (fault, ending) = match self.until(clock, Box::pin(work)).await {
            Ok(outcome) => return outcome,
            Err(Cut::Stopped(fault)) => (fault, StopReason::Interrupted),
            Err(Cut::TimedOut) => (out_of_time(case.common.timeout, &scene.doing), StopReason::Timeout),
        };
        if !scene.trial.turns.is_empty() {
            scene.trial.completion_reason.get_or_insert(ending);
        }
        Err(fault)
    }
}
