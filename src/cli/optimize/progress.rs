//! What stderr shows while `optimize` goes on.

use std::cell::{Cell, RefCell};

use crate::cli::signals;
use crate::improve::optimization::{Attempt, OptimizeObserver, OptimizeProgress, Step};
use crate::record::Event;
use crate::report::style::{BOLD, DIM, PLAIN, WARNING, paint};
use crate::report::{Progress, style};
use crate::run::{Observer, RunStart};
use crate::util::text;

/// Where there is no progress bar, a line follows so many trials.
const TRIALS_TO_A_LINE: usize = 20;

/// Shows each step on stderr, with a bar for its trials.
#[derive(Default)]
pub struct StepObserver {
    progress: RefCell<Option<Progress>>,
    trials: Cell<usize>,
    finished: Cell<usize>,
}

impl StepObserver {
    pub fn end_bar(&self) {
        if let Some(progress) = self.progress.take() {
            progress.end();
        }
    }
}

impl Observer for StepObserver {
    fn run_started(&self, start: &RunStart) {
        signals::make_room_for_jobs(start.jobs);
        self.trials.set(start.trials);
        self.finished.set(0);
        self.progress.replace(Some(Progress::new(start.trials, false, false)));
    }

    fn event(&self, label: &str, event: Event) {
        match (&*self.progress.borrow(), event) {
            (Some(progress), _) => progress.event(label, event),
            (None, Event::Notice(notice)) => style::err(&paint(WARNING, notice)),
            (None, _) => {}
        }
    }

    fn trial_finished(&self, label: &str) {
        let Some(progress) = &*self.progress.borrow() else {
            return;
        };
        progress.trial_finished(label);
        let finished = self.finished.get() + 1;
        self.finished.set(finished);
        if finished.is_multiple_of(TRIALS_TO_A_LINE) {
            progress.tell_without_bar(&paint(DIM, &format!("  {finished} of {} trials", self.trials.get())));
        }
    }
}

impl OptimizeObserver for StepObserver {
    fn progress(&self, progress: OptimizeProgress) {
        self.end_bar();
        match progress {
            OptimizeProgress::Resuming => style::err(&paint(DIM, "Going on from where it was stopped.")),
            OptimizeProgress::StepStarted { step, cases } => style::err(&describe_step(step, cases)),
            OptimizeProgress::StepEnded { pass_rate } => style::err(&format!("  {:.0}% passed", pass_rate * 100.0)),
            OptimizeProgress::Rewriting { number } => {
                style::err(&paint(BOLD, &format!("Writing rewrite {number} from the failures")));
            }
            OptimizeProgress::Rewritten(attempt) => {
                for line in describe_attempt(attempt) {
                    style::err(&paint(PLAIN, &format!("  {line}")));
                }
            }
        }
    }
}

fn describe_step(step: Step, cases: usize) -> String {
    let words = match step {
        Step::Original => format!(
            "Running {} with the server's own wording",
            text::count(cases, "training case")
        ),
        Step::Rewrite(number) => format!("Running them with rewrite {number}"),
        Step::HeldOut => format!("Testing the best rewrite on {}", text::count(cases, "held-out case")),
        Step::RecheckOriginal => {
            let conversations = text::count(cases, "conversation");
            format!("Trying {conversations} that did worse again, with the server's own wording")
        }
        Step::RecheckChosen => "And with the rewrite".to_owned(),
    };
    paint(BOLD, &words)
}

fn describe_attempt(attempt: &Attempt) -> Vec<String> {
    let mut lines = Vec::new();
    for refused in &attempt.refused {
        lines.push(text::excerpt(
            &format!("refused {}: {}", refused.place, refused.fault),
            400,
        ));
    }
    if attempt.is_unreadable {
        lines.push("the model's answer could not be read".to_owned());
    } else if attempt.wording.is_none() {
        lines.push("nothing new is left to try".to_owned());
    }
    lines
}
