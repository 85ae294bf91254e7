//! From a run's configuration to a proposal, or to the reason why there is none.

use std::path::Path;

use serde_json::json;
use tokio_util::sync::CancellationToken;

use super::checkpoint::{Checkpoint, overrides_text};
use super::live::{Configure, Found, LiveBench, OptimizeObserver, OptimizeProgress};
use super::outcome::{Optimized, Outlook};
use super::pool::Pool;
use super::search::{Conclusion, Decision, RECHECK_TRIALS, Search, Step};
use super::split::{Sample, Split};
use super::step_run::Stop;
use crate::record::{Digest, Role, Wording};
use crate::run::{ComparisonSize, JudgePanel, PlannedRun, Purpose, RunConfig, model_settings};
use crate::suite::file::{Problem, Problems, escaped_json};
use crate::util::environment::Environment;
use crate::util::files::overwrite::{self, Artifact};
use crate::util::statistics::FEWEST_CASES;
use crate::util::{files, text};

/// One to write, and one to read what was written.
const REQUESTS_OF_REWRITE: usize = 2;

pub struct PlannedOptimization<'a> {
    configure: Configure<'a>,
    config: RunConfig,
    planned: PlannedRun,
    pool: Pool,
    samples: Vec<Sample>,
    split: Split,
    rewrites: usize,
}

impl<'a> PlannedOptimization<'a> {
    /// Reads the files, and starts nothing. `rewrites` is the most that are asked for.
    pub fn new(configure: Configure<'a>, purpose: Purpose, rewrites: usize) -> Result<Self, Problems> {
        let config = configure()?;
        let planned = PlannedRun::new(&config, purpose)?;
        check_is_one_setting(&planned)?;
        let pool = Pool::of(&planned);
        let samples: Vec<Sample> = pool.cases.iter().map(|case| case.sample.clone()).collect();
        let optimization = Self {
            configure,
            config,
            planned,
            pool,
            split: Split::of(&samples),
            samples,
            rewrites,
        };
        optimization.check_size()?;
        Ok(optimization)
    }

    fn check_size(&self) -> Result<(), Problem> {
        if self.split.held_out.len() >= FEWEST_CASES && !self.split.training.is_empty() {
            return Ok(());
        }
        let message = format!(
            "with {} for an agent, no gain could be shown, so nothing was run: half are held out, and that takes at least {}",
            text::count(self.samples.len(), "different case"),
            2 * FEWEST_CASES - 1
        );
        let help = format!(
            "about {} would show a gain of 20 points four times in five; first-call cases are cheap, and `mcp-t generate` drafts them",
            2 * self.outlook().held_out_size.cases_for_20_points
        );
        Err(Problem::new(message).help(help))
    }

    pub fn outlook(&self) -> Outlook {
        let cases = &self.pool.cases;
        let requests = |part: &[usize]| -> usize {
            part.iter()
                .map(|index| cases[*index].trials * cases[*index].most_requests)
                .sum()
        };
        let conversations = cases.iter().filter(|case| case.sample.is_conversation);
        let of_rechecks: usize = conversations.map(|case| 2 * RECHECK_TRIALS * case.most_requests).sum();
        let of_training = (1 + self.rewrites) * requests(&self.split.training);
        let of_held_out = 2 * requests(&self.split.held_out);
        let trials: Vec<usize> = self.split.held_out.iter().map(|index| cases[*index].trials).collect();
        Outlook {
            training_cases: self.names(&self.split.training),
            held_out_cases: self.names(&self.split.held_out),
            repeated_requests: self.pool.repeats,
            held_out_size: ComparisonSize::of(&trials),
            max_model_calls: of_training + self.rewrites * REQUESTS_OF_REWRITE + of_held_out + of_rechecks,
        }
    }

    fn names(&self, cases: &[usize]) -> Vec<String> {
        let name = |index: &usize| match &self.pool.cases[*index] {
            case if self.planned.plans.len() > 1 => format!("{}/{}", case.suite_id, case.test_id),
            case => case.test_id.clone(),
        };
        cases.iter().map(name).collect()
    }

    /// Writes `output` only if it proposes a change. `None` if it was cancelled.
    pub async fn run(
        &self,
        output: &Path,
        force: bool,
        observer: &dyn OptimizeObserver,
        cancel: CancellationToken,
    ) -> Result<Option<Optimized>, Problems> {
        let writer = self.writer()?;
        let manifest = self.planned.manifest(&self.config);
        let setting = Digest::of(&(manifest, writer.role_models.names().remove(&Role::Judge), self.rewrites));
        let checkpoint = Checkpoint::open(&self.config.store()?, &setting)?;
        if checkpoint.is_resumed {
            observer.progress(OptimizeProgress::Resuming);
        }
        let mut bench = LiveBench {
            configure: self.configure,
            cases: &self.pool.cases,
            policy: &self.planned.plans[0].server_entries[0].file.server.policy,
            writer: &writer,
            observer,
            cancel,
            checkpoint,
            found: Found::default(),
        };
        let search = Search {
            samples: &self.samples,
            split: &self.split,
            rewrites: self.rewrites,
        };
        let decision = match Box::pin(search.run(&mut bench)).await {
            Ok(decision) => decision,
            Err(Stop::Interrupted) => return Ok(None),
            Err(Stop::Failed(problems)) => return Err(problems),
        };
        let mut optimized = self.describe(&decision, &bench);
        if decision.conclusion == Conclusion::Improved {
            write_proposal(&decision.chosen.wording, output, force)?;
            optimized.overrides_file = Some(output.to_owned());
            optimized.text_changes = optimized
                .held_out
                .iter()
                .flat_map(|tested| tested.text_changes.clone())
                .collect();
        }
        bench.checkpoint.discard();
        Ok(Some(optimized))
    }

    /// The judge's model writes the rewrites, since that is where users put their strongest.
    fn writer(&self) -> Result<JudgePanel, Problems> {
        let of_suite = self.planned.plans[0].suite.models.clone();
        let settings = model_settings(of_suite, &self.config.models.first(), None);
        JudgePanel::open(&[], settings, &self.planned.models, &Environment::load()?)
    }

    fn describe(&self, decision: &Decision, bench: &LiveBench) -> Optimized {
        let Found {
            held_out, pass_rates, ..
        } = &bench.found;
        let mut rewrites = bench.checkpoint.attempts().to_vec();
        for (attempt, number) in rewrites.iter_mut().zip(1..) {
            attempt.training_pass_rate = pass_rates.get(&Step::Rewrite(number)).copied();
        }
        Optimized {
            conclusion: decision.conclusion,
            outlook: self.outlook(),
            training_pass_rate: pass_rates[&Step::Original],
            rewrites,
            chosen: match decision.chosen.step {
                Step::Rewrite(number) => Some(number),
                _ => None,
            },
            held_out: held_out
                .as_ref()
                .and_then(|run| run.wording_comparisons.first().cloned()),
            held_out_run_id: held_out.as_ref().map(|run| run.run_id.clone()),
            broken_conversations: self.names(&decision.broken),
            error: bench
                .found
                .last_error
                .clone()
                .filter(|_| decision.conclusion == Conclusion::CouldNotTell),
            text_changes: Vec::new(),
            overrides_file: None,
            usage: self.config.model_limits.spent.usage(),
        }
    }
}

/// In the format that `--overrides` takes from the file's name.
fn write_proposal(wording: &Wording, output: &Path, force: bool) -> Result<(), Problems> {
    // The user may have written there in the hours since the start.
    overwrite::check(output, Artifact::Stamped, force).map_err(|error| {
        Problem::new(error.to_string()).help("what is done is kept; run the command again with another --output")
    })?;
    let is_json = output
        .extension()
        .is_some_and(|extension| extension.eq_ignore_ascii_case("json"));
    let content = if is_json {
        overwrite::stamped(&format!("{:#}\n", escaped_json(json!(wording))), "// ", "")
    } else {
        overwrite::stamped(&overrides_text(wording)?, "# ", "")
    };
    Ok(files::write_text(output, &content)?)
}

/// One test can settle one question: this server's wording, with this agent.
fn check_is_one_setting(planned: &PlannedRun) -> Result<(), Problem> {
    if planned.guard.spans_servers || planned.plans.iter().any(|plan| plan.server_entries.len() != 1) {
        return Err(Problem::new(
            "optimize works on one server, and these cases use several",
        ));
    }
    let specs = planned.trial_specs();
    let mut agents = specs.iter().filter_map(|spec| spec.agent());
    let first = agents.next();
    if agents.any(|agent| Some(agent) != first) {
        let problem = Problem::new("optimize works with one agent, and these cases have several");
        return Err(
            problem.help("name one --model; `run --overrides none --overrides FILE` tries the result with others")
        );
    }
    Ok(())
}
