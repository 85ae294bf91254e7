//! One attempt at a trial: setup, the case itself, teardown, the judge, and then the verdict.

use tokio::time::Instant;

use super::fixtures::{
    Cut, connect_ahead, out_of_time, snapshots, start_services, suite_context, tear_down, until_deadline,
};
use super::jobs::Job;
use super::runner::SuiteRun;
use super::trial_spec::TrialSpec;
use super::{plan, probing, replay, restart};
use crate::conversation::Stops;
use crate::expect::verdict;
use crate::gateway::{Activity, FaultInjector, ToolGateway, TrialState};
use crate::llm::{ModelSession, TrialKey};
use crate::record::{
    CauseKind, Emit, Event, Failure, FailureOrigin, ModelRequestRecord, ProbeReport, Role, Status, StopReason, Trial,
};
use crate::servers::ServerPool;
use crate::steps::StepRunner;
use crate::suite::file::Variables;
use crate::suite::{Body, Isolation};
use crate::{conversation, judge};

#[derive(Clone, Copy)]
pub(super) struct Attempt<'a> {
    pub suite_run: &'a SuiteRun<'a>,
    pub spec: TrialSpec<'a>,
    pub variables: &'a Variables,
    pub job: &'a Job,
    pub emit: Emit<'a>,
}

impl Attempt<'_> {
    pub async fn run(self) -> Trial {
        let TrialSpec {
            plan,
            case,
            lineup,
            number,
            ..
        } = self.spec;
        let on_notice = |notice: String| (self.emit)(Event::Notice(&notice));
        let session = if !self.spec.asks_models() {
            Ok(lineup.models.idle())
        } else {
            let key = TrialKey {
                suite: &plan.suite.id,
                case: &case.id,
                trial: number,
            };
            lineup.models.session(&key, case.common.masks.clone(), &on_notice)
        };
        let mut trial = match session {
            Ok(session) => self.run_in(&session).await,
            Err(error) => replay::unplayable(&error),
        };
        verdict::decide(&trial, trial.probed.as_ref(), case.known_failure.is_some()).store_in(&mut trial);
        restart::settle_user_fault(&mut trial);
        trial
    }

    async fn run_in(self, session: &ModelSession<'_>) -> Trial {
        let case = self.spec.case;
        let started = Instant::now();
        session.clock.set_deadline(started + case.common.timeout);
        let own_pool = self.suite_run.pool.inner(&case.id);
        let (mut trial, torn_down) = self.play_and_tear_down(session, &own_pool).await;

        let judging = async {
            let has_criteria = !trial.success_criteria.is_empty();
            // No judge can overrule a check that failed, so none is asked.
            trial.judge_not_asked = has_criteria && !trial.failures.is_empty();
            if has_criteria && trial.failures.is_empty() {
                self.judge(&mut trial, session).await;
            }
            started.elapsed().saturating_sub(self.job.take_wait())
        };
        let closing = async {
            own_pool.close().await;
            self.job.release_servers();
        };
        let ((), took) = tokio::join!(closing, judging);
        trial.execution_time = took.as_secs_f64();
        self.announce_results(&trial);
        let review_requests = Box::pin(self.review_early_stop(&mut trial, session)).await;
        self.finish_session(&mut trial, session);
        for request in review_requests {
            *trial.usage.entry(request.role).or_default() += request.usage;
            trial.model_requests.push(request);
        }
        trial
            .failures
            .extend(torn_down.err().map(|failure| failure.during(FailureOrigin::Teardown)));
        trial
    }

    async fn play_and_tear_down(
        self,
        session: &ModelSession<'_>,
        own_pool: &ServerPool<'_>,
    ) -> (Trial, Result<(), Failure>) {
        let Self {
            suite_run, spec, emit, ..
        } = self;
        let case = spec.case;
        let snapshots = snapshots(suite_run, &case.id);
        let injector = suite_run
            .runner
            .mutation
            .map(|mutation| FaultInjector::new(mutation, &case.id));
        let mut context = suite_context(suite_run, session, &snapshots, emit);
        context.masks = &case.common.masks;
        context.auth_required = spec.plan.suite.needs_credentials(case);
        context.injector = injector.as_ref();
        if spec.plan.suite.isolation == Isolation::Case {
            context.pool = own_pool;
            context.client_capabilities = plan::client_capabilities(case);
        }
        let gateway = ToolGateway::new(context, self.starting_variables(), case.caller.clone());
        let gateway = gateway.reworded_by(spec.lineup.overrides.clone());
        gateway.state.trial().timestamp = Some(jiff::Timestamp::now());
        if suite_run.runner.config.send_trace_context {
            gateway.state.trial().trace_id = Some(uuid::Uuid::new_v4().simple().to_string());
        }

        let mut report = ProbeReport::default();
        let played = self.play(&gateway, own_pool, &mut report).await;
        self.export_values(&gateway.state, played.is_ok());
        let tearing_down = Instant::now();
        let torn_down = tear_down(&gateway, &case.teardown, case.common.timeout).await;
        session.clock.excuse(tearing_down.elapsed());

        let mut trial = gateway.take_trial();
        trial.add_report(report);
        if let Err(failure) = played {
            // The conversation broke off before `never` was checked, but the attempt has been seen.
            if failure.status == Status::Error {
                trial.failures.extend(gateway.state.take_forbidden_call());
            }
            trial.failures.push(failure);
        }
        (trial, torn_down)
    }

    /// The suite's variables, with what earlier cases have exported and the case's row.
    fn starting_variables(self) -> Variables {
        let exported = self.suite_run.exported.borrow().clone();
        self.variables
            .with_values(exported.into_iter().chain(self.spec.case.row.clone()))
            .for_new_trial()
    }

    async fn play<'g>(
        self,
        gateway: &'g ToolGateway<'g>,
        own_pool: &ServerPool<'_>,
        report: &mut ProbeReport,
    ) -> Result<(), Failure> {
        let case = self.spec.case;
        connect_ahead(self.suite_run, self.job, gateway).await?;
        let work = async {
            start_services(own_pool, &case.services, &gateway.state).await?;
            StepRunner::new(gateway).set_up(&case.setup).await?;
            match &case.body {
                Body::Conversational(body) => conversation::play(gateway, body, self.spec.agent_choice()).await?,
                Body::Compliance(_) | Body::Security(_) => {
                    Box::pin(probing::run_checks(self.suite_run.runner, gateway, case, report)).await?;
                }
            }
            gateway.connections.check_alive().await
        };
        let clock = &gateway.context.session.clock;
        let (failure, stop_reason) = match until_deadline(self.suite_run, clock, Box::pin(work)).await {
            Ok(Ok(())) => return Ok(()),
            Ok(Err(failure)) => return Err(self.with_crash(failure, gateway).await),
            Err(Cut::Stopped(failure)) => (failure, StopReason::Interrupted),
            Err(Cut::TimedOut) => (
                out_of_time(case.common.timeout, &gateway.state.activity()),
                StopReason::Timeout,
            ),
        };
        let mut trial = gateway.state.trial();
        if !trial.turns.is_empty() {
            trial.completion_reason.get_or_insert(stop_reason);
        }
        Err(failure)
    }

    /// A case that ends at its known failure must not hide that the server has died on the way.
    async fn with_crash(self, failure: Failure, gateway: &ToolGateway<'_>) -> Failure {
        let may_be_excused = self.spec.case.known_failure.is_some() && failure.status == Status::Failed;
        if !may_be_excused || failure.cause_kind == Some(CauseKind::ServerCrash) {
            return failure;
        }
        let crash = gateway.connections.check_alive().await.err();
        Failure::all([failure.clone()].into_iter().chain(crash))
            .err()
            .unwrap_or(failure)
    }

    fn export_values(self, state: &TrialState, has_passed: bool) {
        let variables = state.variables();
        let mut exported = self.suite_run.exported.borrow_mut();
        for name in &self.spec.case.exports {
            let earlier = exported.remove(name);
            let Some(saved) = variables.trial_values().get(name) else {
                continue;
            };
            // After a failure, a value that has not changed may be an earlier case's.
            if has_passed || earlier.as_ref() != Some(saved) {
                exported.insert(name.clone(), saved.clone());
            }
        }
    }

    async fn judge(self, trial: &mut Trial, session: &ModelSession<'_>) {
        let judging = Box::pin(judge::judge(trial, session, &self.spec.plan.models.prompts));
        let failure = match until_deadline(self.suite_run, &session.clock, judging).await {
            Ok(Ok(())) => return,
            Ok(Err(failure)) => failure.during(FailureOrigin::Judge),
            Err(Cut::Stopped(failure)) => failure,
            Err(Cut::TimedOut) => {
                let activity = Activity::WaitingForModel(Role::Judge);
                out_of_time(self.spec.case.common.timeout, &activity).during(FailureOrigin::Judge)
            }
        };
        trial.failures.push(failure);
    }

    /// Takes a failure back if the simulated user left too early. Returns the requests that it took to tell.
    async fn review_early_stop(self, trial: &mut Trial, session: &ModelSession<'_>) -> Vec<ModelRequestRecord> {
        let stops = match &self.spec.case.body {
            Body::Conversational(body) if !session.is_replayed() => Stops::of(trial, &body.dialogue),
            _ => None,
        };
        let Some(stops) = stops else { return Vec::new() };
        // A replay makes no review, so none is recorded.
        let on_notice = |notice: String| (self.emit)(Event::Notice(&notice));
        let reviewer = self.spec.lineup.models.live(&on_notice);
        let reviewed = until_deadline(self.suite_run, &session.clock, stops.review(&reviewer)).await;
        if let Some(fault) = reviewed.unwrap_or_else(|_| stops.guess()) {
            trial.failures = vec![fault.failure()];
            trial.user_fault = Some(fault);
        }
        reviewer.requests()
    }

    fn announce_results(self, trial: &Trial) {
        for criterion in trial.evaluation.iter().flat_map(|evaluation| &evaluation.criteria) {
            (self.emit)(Event::Judged(criterion));
        }
        for check in trial.probed.iter().flat_map(|probed| &probed.checks) {
            (self.emit)(Event::Probed(check));
        }
    }

    /// Closes the recording, and stores what the models were asked and what that cost.
    fn finish_session(self, trial: &mut Trial, session: &ModelSession<'_>) {
        for warning in session.warnings() {
            trial.warn(warning);
        }
        let has_passed = trial.failures.is_empty();
        let has_verdict = has_passed || trial.failures.iter().any(|failure| failure.status == Status::Failed);
        if has_verdict && let Err(error) = session.save_recording(has_passed) {
            trial
                .failures
                .push(Failure::error(error).during(FailureOrigin::Recording));
        }
        if let Some(fit) = session.fit(has_passed) {
            replay::settle(trial, &fit);
        }
        trial.usage = session.usage();
        let mut roles = self.spec.roles();
        // The user of `say` steps has a model only if it met a form.
        roles.extend(trial.usage.keys());
        if !roles.is_empty() {
            trial.models = session
                .names()
                .into_iter()
                .filter(|(role, _)| roles.contains(role))
                .collect();
        }
        trial.model_requests = session.requests();
    }
}
