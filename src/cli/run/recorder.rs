//! Shows a run's progress and keeps its journal.

use std::cell::RefCell;
use std::collections::BTreeMap;

use tokio_util::sync::CancellationToken;

use super::Arguments;
use crate::record::{CaseResult, Event, Role, Run, Status};
use crate::report::Progress;
use crate::report::style::{WARNING, paint};
use crate::run::{Observer, TrialSpec};
use crate::store::Journal;

pub struct RunRecorder<'a> {
    arguments: &'a Arguments,
    run: &'a Run,
    progress: Progress,
    journal: RefCell<Journal>,
    /// A journal that cannot be written ends the run, whose results would be lost.
    trouble: RefCell<Option<String>>,
    interrupt: CancellationToken,
    recorded_models: RefCell<BTreeMap<Role, String>>,
}

impl<'a> RunRecorder<'a> {
    pub(super) fn new(
        arguments: &'a Arguments,
        run: &'a Run,
        progress: Progress,
        journal: Journal,
        interrupt: CancellationToken,
    ) -> Self {
        Self {
            arguments,
            run,
            progress,
            journal: journal.into(),
            trouble: None.into(),
            interrupt,
            recorded_models: RefCell::default(),
        }
    }

    pub async fn tell_of_interruption(&self) -> std::convert::Infallible {
        self.interrupt.cancelled().await;
        self.progress.say(&paint(WARNING, "\nStopping: teardown runs first. Press Ctrl-C again to skip it."));
        std::future::pending().await
    }

    /// The journal, and the models whose replies were replayed.
    pub fn end(self) -> Result<(Journal, BTreeMap<Role, String>), String> {
        self.progress.end();
        self.trouble.take().map_or(Ok((self.journal.into_inner(), self.recorded_models.into_inner())), Err)
    }
}

impl Observer for RunRecorder<'_> {
    fn event(&self, case: &str, event: Event) {
        self.progress.event(case, event);
    }

    fn finished(&self, trial_spec: TrialSpec, mut part: CaseResult) {
        let is_setback = |status| matches!(status, Status::Failed | Status::Error);
        let needs_rerun =
            is_setback(part.status) || trial_spec.of > 1 && part.trials.iter().any(|trial| is_setback(trial.status));
        part.rerun = needs_rerun.then(|| self.arguments.rerun(trial_spec, None));
        for finding in part.probed.findings.iter_mut().flatten() {
            finding.reproduce = self.arguments.rerun(trial_spec, Some(finding));
        }
        let replayed = part
            .trials
            .iter()
            .filter(|_| part.replayed && std::ptr::eq(trial_spec.role_models, &trial_spec.plan.model_lineups[0]));
        self.recorded_models.borrow_mut().extend(replayed.flat_map(|trial| trial.models.clone()));
        self.progress.trial_finished(&trial_spec.label());
        match self.journal.borrow_mut().add(part) {
            Ok(whole) => whole.iter().for_each(|whole| self.progress.finished(&self.run.name_of(whole), whole)),
            Err(why) => {
                self.trouble.borrow_mut().get_or_insert(format!(
                    "{why}; once there is room, finish the run with `mcp-t run --resume {}`",
                    self.run.short_id()
                ));
                self.interrupt.cancel();
            }
        }
    }
}
