//! Shows a run in the terminal, from its heading to its reports.

use std::cell::{Cell, OnceCell};
use std::convert::Infallible;

use tokio_util::sync::CancellationToken;

use crate::cli::conclusion::{Finished, report_outcome};
use crate::cli::output::{INTERRUPTED, Output};
use crate::cli::signals;
use crate::process::Orphans;
use crate::record::{CaseResult, Event};
use crate::report;
use crate::report::style::{DIM, WARNING, paint};
use crate::report::{Progress, ReportOptions, style, terminal};
use crate::run::{Observer, RunConfig, RunError, RunStart, RunWarning, execute};
use crate::suite::file::Problems;
use crate::util::text;

const GO_LIVE: &str = "To run it live: export OPENAI_API_KEY=… (or ANTHROPIC_API_KEY)";
const OVERLAP: &str = "Suites with `independent: true` overlap.";

#[derive(Default)]
pub struct Presentation {
    pub verbose: bool,
    /// No colours and no progress bar.
    pub is_plain: bool,
    pub reports: ReportOptions,
}

pub async fn execute_and_report(
    config: RunConfig,
    presentation: &Presentation,
    output: Output,
) -> Result<Finished, Problems> {
    let observer = TerminalObserver {
        verbose: presentation.verbose,
        is_plain: presentation.is_plain,
        ..Default::default()
    };
    let orphans = Orphans::adopt();
    let interrupt = signals::interrupt()?;
    let executed = tokio::select! {
        biased;
        never = observer.tell_of_interruption(&interrupt) => match never {},
        executed = Box::pin(execute(config, &observer, interrupt.clone())) => executed,
    };
    drop(orphans);
    observer.end();
    let outcome = match executed {
        Err(RunError::Cancelled) => return Ok(Finished::without_file(INTERRUPTED)),
        other => other?,
    };
    let finished = report_outcome(&outcome, &presentation.reports, output).await?;
    if observer.replays_demo.get() && !output.json && !presentation.reports.takes_stdout() {
        style::out(&paint(WARNING, &format!("{}\n{GO_LIVE}", report::replay_notice())));
    }
    if let Some(path) = &outcome.frames {
        style::err(&paint(DIM, &format!("Frames: {}", path.display())));
    }
    Ok(finished)
}

/// Follows a run on stderr.
#[derive(Default)]
pub struct TerminalObserver {
    verbose: bool,
    is_plain: bool,
    /// Present once the run has started.
    progress: OnceCell<Progress>,
    replays_demo: Cell<bool>,
}

impl TerminalObserver {
    /// Takes the progress bar away.
    pub fn end(&self) {
        if let Some(progress) = self.progress.get() {
            progress.end();
        }
    }

    async fn tell_of_interruption(&self, interrupt: &CancellationToken) -> Infallible {
        interrupt.cancelled().await;
        if let Some(progress) = self.progress.get() {
            progress.say(&paint(
                WARNING,
                "\nStopping: teardown runs first. Press Ctrl-C again to skip it.",
            ));
        }
        std::future::pending().await
    }
}

impl Observer for TerminalObserver {
    fn warning(&self, warning: &RunWarning) {
        style::err(&paint(WARNING, &warning.to_string()));
    }

    fn run_started(&self, start: &RunStart) {
        signals::make_room_for_jobs(start.jobs);
        announce(start);
        self.replays_demo.set(start.demo_replays.is_some());
        self.progress
            .get_or_init(|| Progress::new(start.trials, self.verbose, self.is_plain));
    }

    fn event(&self, label: &str, event: Event) {
        if let Some(progress) = self.progress.get() {
            progress.event(label, event);
        }
    }

    fn trial_finished(&self, label: &str) {
        if let Some(progress) = self.progress.get() {
            progress.trial_finished(label);
        }
    }

    fn case_finished(&self, name: &str, result: &CaseResult) {
        if let Some(progress) = self.progress.get() {
            progress.finished(name, result);
        }
    }
}

fn announce(start: &RunStart) {
    let heading = terminal::heading(start.run);
    if let Some(transcripts) = start.transcripts_to_judge {
        style::err(
            &(heading
                + &paint(
                    DIM,
                    &format!(" ({} to judge again)", text::count(transcripts, "transcript")),
                )),
        );
        return;
    }
    if let Some(kept) = start.kept_trials {
        style::err(&paint(
            DIM,
            &format!(
                "Keeping {}; {} to go.",
                text::count(kept, "finished trial"),
                start.trials
            ),
        ));
    }
    let chosen_by = start
        .model_chosen_by
        .map(|variable| format!(" (chosen by {variable})"))
        .unwrap_or_default();
    style::err(&(heading + &paint(DIM, &chosen_by)));
    if start.suites_held_by_state > 0 {
        let suites = text::count(start.suites_held_by_state, "suite");
        let notice = format!("{suites} will wait for an earlier one that may share its state. {OVERLAP}");
        style::err(&paint(DIM, &notice));
    }
    let notice = report::replay_notice();
    if let Some(trials) = start.demo_replays {
        let copies = if trials > 1 {
            " Each trial replays the same one."
        } else {
            ""
        };
        style::err(&paint(
            WARNING,
            &format!("No model is configured.\n{notice}{copies}\n{GO_LIVE}"),
        ));
    } else if start.run.replayed {
        style::err(&paint(WARNING, notice));
    }
}
