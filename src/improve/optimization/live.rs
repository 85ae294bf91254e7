//! The real bench: each step is an ordinary run, and a model writes the rewrites.

use std::collections::{BTreeMap, HashMap};

use tokio_util::sync::CancellationToken;

use super::checkpoint::Checkpoint;
use super::evidence::{Evidence, ServerTexts};
use super::outcome::Attempt;
use super::pool::PooledCase;
use super::rewriter::Rewriter;
use super::search::{Bench, Candidate, Passes, RECHECK_TRIALS, Step, score};
use super::step_run::{GO_ON, StepRunner, Stop, server_has_changed};
use crate::mcp::Tool;
use crate::record::{CaseResult, Event, ManifestItem, OWN_WORDING, Run, Status, Wording};
use crate::run::{JudgePanel, Observer, RunConfig};
use crate::store::CaseOutcome;
use crate::suite::ToolPolicy;
use crate::suite::file::{Problem, Problems};
use crate::util::secrets;

pub enum OptimizeProgress<'a> {
    /// It goes on from where an earlier start was stopped.
    Resuming,
    StepStarted {
        step: Step,
        cases: usize,
    },
    /// Not for the held-out cases, whose result is the answer.
    StepEnded {
        pass_rate: f64,
    },
    Rewriting {
        number: usize,
    },
    Rewritten(&'a Attempt),
}

/// Also follows the run of each step.
pub trait OptimizeObserver: Observer {
    fn progress(&self, progress: OptimizeProgress);
}

/// Gives the configuration anew for each run. All that it gives share one budget.
pub type Configure<'a> = &'a dyn Fn() -> Result<RunConfig, Problems>;

pub struct LiveBench<'a> {
    pub configure: Configure<'a>,
    pub cases: &'a [PooledCase],
    pub policy: &'a ToolPolicy,
    pub writer: &'a JudgePanel,
    pub observer: &'a dyn OptimizeObserver,
    pub cancel: CancellationToken,
    pub checkpoint: Checkpoint,
    pub found: Found,
}

/// What the steps have shown so far.
#[derive(Default)]
pub struct Found {
    pub original: Option<Run>,
    pub held_out: Option<Run>,
    pub pass_rates: BTreeMap<Step, f64>,
    /// The message of the latest trial without a verdict.
    pub last_error: Option<String>,
    evidence: BTreeMap<Step, Evidence>,
}

impl LiveBench<'_> {
    /// `overrides` are the values of `--overrides`.
    async fn run_step(
        &mut self,
        step: Step,
        cases: &[usize],
        overrides: Vec<String>,
    ) -> Result<(Run, Vec<CaseResult>), Stop> {
        self.observer.progress(OptimizeProgress::StepStarted {
            step,
            cases: cases.len(),
        });
        let mut config = (self.configure)()?;
        let id_of = |index: &usize| (self.cases[*index].suite_id.clone(), self.cases[*index].test_id.clone());
        config.selection.only_cases = Some(cases.iter().map(id_of).collect());
        config.wordings = overrides;
        if matches!(step, Step::RecheckOriginal | Step::RecheckChosen) {
            config.trials = Some(RECHECK_TRIALS);
        }
        // Only the runs that the answer rests on go among the user's own.
        if !matches!(step, Step::HeldOut | Step::RecheckChosen) {
            config.results_folder = Some(self.checkpoint.own_store().folder().to_owned());
        }
        let runner = StepRunner {
            step,
            checkpoint: &mut self.checkpoint,
            observer: self.observer,
            cancel: &self.cancel,
        };
        let (run, results) = runner.run(config).await?;
        if self.checkpoint.is_resumed && self.has_other_tools(&run) {
            return Err(server_has_changed(&self.checkpoint));
        }
        let mut trials = results.iter().flat_map(|result| &result.trials);
        if let Some(trial) = trials.rfind(|trial| trial.status == Status::Error) {
            self.found.last_error = Some(trial.message.clone());
        }
        Ok((run, results))
    }

    fn has_other_tools(&self, run: &Run) -> bool {
        let Some(original) = &self.found.original else {
            return false;
        };
        let differences = original.differences(run).0;
        differences
            .iter()
            .any(|difference| matches!(difference.item, ManifestItem::Tool { .. }))
    }

    fn overrides_of(&self, wording: &Wording) -> Result<String, Problems> {
        if wording.is_empty() {
            return Ok(OWN_WORDING.to_owned());
        }
        Ok(self.checkpoint.write_overrides(wording)?.display().to_string())
    }

    /// The result of each case, with this label if there are several. A run may also hold cases that export values.
    fn results_of<'r>(
        &self,
        cases: &[usize],
        results: &'r [CaseResult],
        label: Option<&str>,
    ) -> Vec<Option<&'r CaseResult>> {
        let mut by_id = HashMap::new();
        for result in results {
            if label.is_none() || result.model.as_deref() == label {
                by_id.insert((result.suite_id.clone(), result.test_id.clone()), result);
            }
        }
        let stored = |id: &str| secrets::redact_id(id).into_owned();
        let id_of = |case: &PooledCase| (stored(&case.suite_id), stored(&case.test_id));
        cases
            .iter()
            .map(|index| by_id.get(&id_of(&self.cases[*index])).copied())
            .collect()
    }

    /// What every caller is offered. Of the lists for identities, the first has to stand in.
    fn server_texts(&self) -> ServerTexts {
        let lists = self.found.original.iter().flat_map(|run| &run.tool_lists);
        let Some(list) = lists.min_by_key(|list| list.identity.is_some()) else {
            return ServerTexts::default();
        };
        ServerTexts {
            instructions: list.instructions.clone(),
            tools: Tool::read_all_where(&list.tools, |tool| self.policy.shows(tool)),
        }
    }

    async fn ask_for_rewrite(&self, best: &Candidate) -> Result<Attempt, Stop> {
        let on_notice = |notice: String| self.observer.event("rewrite", Event::Notice(&notice));
        let rewriter = Rewriter {
            session: &self.writer.role_models.live(&on_notice),
            prompts: &self.writer.prompts,
            server: &self.server_texts(),
            evidence: &self.found.evidence[&best.step],
            best: &best.wording,
            earlier: self.checkpoint.attempts(),
        };
        let attempted = self.cancel.run_until_cancelled(Box::pin(rewriter.attempt())).await;
        let attempt = attempted.ok_or(Stop::Interrupted)?;
        Ok(attempt.map_err(|error| Problem::new(format!("no rewrite: {error}")).help(GO_ON))?)
    }
}

fn passes(results: &[Option<&CaseResult>]) -> Vec<Passes> {
    let of_case = |result: &Option<&CaseResult>| result.map_or(vec![None], |result| CaseOutcome::of(result).passes());
    results.iter().map(of_case).collect()
}

impl Bench for LiveBench<'_> {
    type Stop = Stop;

    async fn run(&mut self, step: Step, cases: &[usize], wording: &Wording) -> Result<Vec<Passes>, Stop> {
        let overrides = vec![self.overrides_of(wording)?];
        let (run, results) = self.run_step(step, cases, overrides).await?;
        let results = self.results_of(cases, &results, None);
        if matches!(step, Step::Original | Step::Rewrite(_)) {
            let pooled = cases.iter().map(|index| &self.cases[*index]);
            let seen = pooled
                .zip(&results)
                .filter_map(|(case, result)| Some((case, (*result)?)));
            self.found.evidence.insert(step, Evidence::of(seen));
        }
        if step == Step::Original {
            self.found.original = Some(run);
        }
        let passes = passes(&results);
        let pass_rate = score(&passes);
        self.found.pass_rates.insert(step, pass_rate);
        self.observer.progress(OptimizeProgress::StepEnded { pass_rate });
        Ok(passes)
    }

    async fn compare(&mut self, cases: &[usize], wording: &Wording) -> Result<[Vec<Passes>; 2], Stop> {
        let overrides = vec![OWN_WORDING.to_owned(), self.overrides_of(wording)?];
        let (run, results) = self.run_step(Step::HeldOut, cases, overrides).await?;
        let comparison = run.wording_comparisons.first().cloned().unwrap_or_default();
        let sides = [comparison.before, comparison.after];
        self.found.held_out = Some(run);
        Ok(sides.map(|side| passes(&self.results_of(cases, &results, Some(&side.label)))))
    }

    async fn rewrite(&mut self, number: usize, best: &Candidate) -> Result<Option<Wording>, Stop> {
        self.observer.progress(OptimizeProgress::Rewriting { number });
        if self.checkpoint.attempts().len() < number {
            let attempt = self.ask_for_rewrite(best).await?;
            self.checkpoint.add_attempt(attempt)?;
        }
        let attempt = &self.checkpoint.attempts()[number - 1];
        self.observer.progress(OptimizeProgress::Rewritten(attempt));
        Ok(attempt.wording.clone())
    }
}
