//! Writes each finished trial to the journal, and tells the observer.

use std::cell::RefCell;
use std::collections::BTreeMap;

use super::error::RunError;
use super::observer::Observer;
use super::rerun::Rerun;
use super::runner::{Runner, TrialSink};
use super::trial_spec::TrialSpec;
use crate::record::{CaseResult, Event, Role, Run, Status};
use crate::servers::ServerPool;
use crate::store::{Journal, StoreError};

pub(super) struct RunRecorder<'a> {
    runner: &'a Runner<'a>,
    run: &'a Run,
    observer: &'a dyn Observer,
    recorded: RefCell<Recorded>,
    /// A journal that cannot be written ends the run, whose results would be lost.
    write_error: RefCell<Option<StoreError>>,
}

pub(super) struct Recorded {
    pub journal: Journal,
    /// The models that the replayed recordings name.
    pub replayed_models: BTreeMap<Role, String>,
}

impl<'a> RunRecorder<'a> {
    pub fn new(runner: &'a Runner<'a>, run: &'a Run, journal: Journal, observer: &'a dyn Observer) -> Self {
        let recorded = RefCell::new(Recorded {
            journal,
            replayed_models: BTreeMap::new(),
        });
        Self {
            runner,
            run,
            observer,
            recorded,
            write_error: RefCell::default(),
        }
    }

    pub fn finish(self) -> Result<Recorded, RunError> {
        match self.write_error.into_inner() {
            Some(cause) => Err(RunError::JournalUnwritable {
                cause,
                run_id: self.run.short_id().to_owned(),
            }),
            None => Ok(self.recorded.into_inner()),
        }
    }

    fn add_rerun_commands(&self, spec: TrialSpec, part: &mut CaseResult, pool: &ServerPool) {
        let rerun = Rerun {
            config: self.runner.config,
            guard: self.runner.guard,
            spec,
            pool,
        };
        let went_wrong = |status| matches!(status, Status::Failed | Status::Error);
        // The whole result may fail for this trial, whatever the part alone comes to.
        let may_fail_later = spec.of > 1 && part.trials.iter().any(|trial| went_wrong(trial.status));
        if went_wrong(part.status) || may_fail_later {
            part.rerun = Some(rerun.command(None));
        }
        for finding in part.probed.findings.iter_mut().flatten() {
            finding.reproduce = rerun.command(Some(finding));
        }
    }
}

impl TrialSink for RunRecorder<'_> {
    fn event(&self, label: &str, event: Event) {
        self.observer.event(label, event);
    }

    fn finished(&self, spec: TrialSpec, mut part: CaseResult, pool: &ServerPool) {
        self.add_rerun_commands(spec, &mut part, pool);
        let mut recorded = self.recorded.borrow_mut();
        if part.replayed && std::ptr::eq(&spec.lineup.models, spec.plan.models.first()) {
            for trial in &part.trials {
                recorded.replayed_models.extend(trial.models.clone());
            }
        }
        self.observer.trial_finished(&spec.label());
        match recorded.journal.add(part) {
            Ok(Some(whole)) => self.observer.case_finished(&self.run.name_of(whole), whole),
            Ok(None) => {}
            Err(error) => {
                self.write_error.borrow_mut().get_or_insert(error);
                self.runner.cancel.cancel();
            }
        }
    }
}
