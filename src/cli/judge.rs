//! `mcp-t judge`

use std::collections::HashMap;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Instant;

use futures_util::{StreamExt, stream};

use super::conclusion::conclude;
use super::options::{JudgeFlags, StoreFlag, VariableFlags};
use super::reporters::ReporterFlags;
use super::{Outcome, Output, signals};
use crate::llm::prompts::Prompts;
use crate::llm::{ModelName, Models, RoleModels, RoleSettings};
use crate::record::{CaseResult, Event, Role, Roles, Run, RunState};
use crate::report::style::{DIM, paint};
use crate::report::{Progress, style, terminal};
use crate::run::{Criteria, JudgePanel, model_settings};
use crate::store::Journal;
use crate::suite::Suite;
use crate::suite::file::{Problem, Problems, Variables};
use crate::util::environment::Environment;
use crate::util::text;
use crate::{llm, suite};

#[derive(clap::Args)]
pub struct Arguments {
    /// `latest`, the start of a run's id, or a file
    #[arg(default_value = "latest")]
    run: String,
    /// Judge only the cases with these ids
    #[arg(long = "case", value_name = "ID")]
    cases: Vec<String>,
    /// Judge by this criterion in place of the cases' own; repeat it for several
    #[arg(long, value_name = "TEXT", conflicts_with = "suite", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    criteria: Vec<String>,
    /// Take edited criteria from this suite, in place of the file that the run was made from
    #[arg(long)]
    suite: Option<String>,
    #[command(flatten)]
    variables: VariableFlags,
    /// Take variables from one of the suite's `environments`
    #[arg(long, value_name = "NAME")]
    env: Option<String>,
    /// Add the judge's opinion on why each failed case failed
    #[arg(long)]
    explain: bool,
    #[command(flatten)]
    store: StoreFlag,
    #[command(flatten)]
    reporters: ReporterFlags,
    #[command(flatten)]
    judges: JudgeFlags,
}

impl JudgeFlags {
    /// The flags beat the suite's models, and those beat `otherwise` and the default.
    pub(super) fn bench(
        &self,
        of_suite: Roles<RoleSettings>,
        otherwise: &[String],
        models: &Rc<Models>,
        environment: &Environment,
    ) -> Result<JudgePanel, Problems> {
        let otherwise: Vec<ModelName> = otherwise.iter().filter_map(|name| ModelName::parse(name).ok()).collect();
        let named = if self.judge_model.is_empty() && of_suite[Role::Judge].model.is_none() {
            &otherwise
        } else {
            &self.judge_model
        };
        let default = if named.is_empty() { llm::default_model(environment)?.map(|(model, _)| model) } else { None };
        let settings = model_settings(of_suite, &Roles([None, None, named.first().cloned()]), default);
        if settings[Role::Judge].model.is_none() {
            return Err(Problem::new("this needs a model as the judge, and none is configured")
                .help(llm::ways_to_set_a_model())
                .into());
        }
        let role_models = RoleModels::of_judge(settings[Role::Judge].clone(), named.get(1..).unwrap_or_default())
            .opened(models, environment)?;
        Ok(JudgePanel { role_models, explains: false, prompts: Prompts::load(&settings)? })
    }
}

impl Arguments {
    /// The run's suites as they are now, by id. One whose file is gone leaves its cases their stored criteria.
    fn suites(&self, run: &Run, environment: &Arc<Environment>) -> Result<HashMap<String, Suite>, Problems> {
        let mut variables = Variables::new(&self.variables.values, environment.clone());
        variables.lenient = true;
        let own = run
            .suites()
            .iter()
            .filter_map(|suite| suite["path"].as_str())
            .filter(|path| std::path::Path::new(path).is_file());
        let mut suites = HashMap::new();
        for written in self.suite.as_deref().map_or_else(|| own.collect(), |suite| vec![suite]) {
            for source in suite::find_suites(written)? {
                let suite = Suite::read(&source, &variables, self.env.as_deref())?;
                let id = if run.has_several_suites() {
                    Some(suite.id.as_str())
                } else {
                    run.test_suite["suite_id"].as_str()
                };
                suites.insert(id.unwrap_or_default().to_owned(), suite);
            }
        }
        Ok(suites)
    }

    fn choose(&self, entries: &mut Vec<CaseResult>) -> Result<(), String> {
        if let Some(wanted) = self.cases.iter().find(|wanted| entries.iter().all(|entry| entry.test_id != **wanted)) {
            return Err(format!(
                "--case {wanted} matches no case; {}",
                text::suggest(wanted, entries.iter().map(|entry| entry.test_id.as_str()))
            ));
        }
        entries.retain(|entry| self.cases.is_empty() || self.cases.contains(&entry.test_id));
        if entries.iter().flat_map(|entry| &entry.trials).all(|trial| trial.turns.is_empty()) && !self.explain {
            return Err("that run has no conversation to judge".to_owned());
        }
        Ok(())
    }
}

pub async fn run(arguments: Arguments, output: Output) -> Outcome {
    arguments.reporters.check(output.json)?;
    let (store, environment) = (arguments.store.store()?, Arc::new(Environment::load()?));
    let (old, mut entries) = store.open(&arguments.run)?;
    arguments.choose(&mut entries)?;
    let (suites, models) = (arguments.suites(&old, &environment)?, arguments.judges.models());
    let criteria =
        if arguments.criteria.is_empty() { Criteria::Edited(&suites) } else { Criteria::Given(&arguments.criteria) };
    let awaiting = entries.iter_mut().map(|entry| criteria.apply(entry)).sum::<Result<usize, _>>()?;
    // A recording's judge need not be at hand.
    let earlier: Vec<String> = if old.judges.is_empty() {
        old.models.get(&Role::Judge).cloned().into_iter().collect()
    } else {
        old.judges.clone()
    };
    let earlier = if old.replayed { &[] } else { &earlier[..] };
    let mut benches = std::collections::BTreeMap::new();
    for id in entries.iter().map(|entry| &entry.suite_id).collect::<std::collections::BTreeSet<_>>() {
        let of_suite = suites.get(id).map(|suite| suite.models.clone()).unwrap_or_default();
        benches.insert(
            id.clone(),
            JudgePanel {
                explains: arguments.explain,
                ..arguments.judges.bench(of_suite, earlier, &models, &environment)?
            },
        );
    }
    let judges = benches.values().next().map(|bench| bench.role_models.idle().judges()).unwrap_or_default();
    let (Run { run_id, timestamp, mcp_t_version, .. }, state) = (Run::new(), old.state);
    let judged_from = old.judged_from.clone().or(Some(old.run_id.clone()));
    let mut run =
        Run { run_id, timestamp, mcp_t_version, judged_from, comparison: None, state: RunState::Unfinished, ..old };
    run.models.extend(judges.first().map(|judge| (Role::Judge, judge.clone())));
    run.judges = if judges.len() > 1 { judges } else { Vec::new() };
    let mut journal = Journal::start(&store, &run)?;
    style::err(
        &(terminal::heading(&run) + &paint(DIM, &format!(" ({} to judge again)", text::count(awaiting, "transcript")))),
    );
    let (interrupt, progress, started) =
        (signals::interrupt()?, Progress::new(entries.len(), false, false), Instant::now());
    let judge = async |(position, mut entry): (usize, CaseResult)| {
        let name = run.name_of(&entry);
        progress.event(&name, Event::Started);
        let on_notice = |notice: String| progress.event(&name, Event::Notice(&notice));
        interrupt.run_until_cancelled(benches[&entry.suite_id].judge(&mut entry, &on_notice)).await?;
        // The run's own command would not repeat this judgement.
        entry.rerun = None;
        progress.trial_finished(&name);
        progress.finished(&name, &entry);
        Some(CaseResult { position: Some(position), ..entry })
    };
    let mut judged =
        stream::iter(entries.into_iter().enumerate()).map(judge).buffer_unordered(arguments.judges.jobs.into());
    while let Some(Some(entry)) = judged.next().await {
        journal.add(entry)?;
    }
    drop(judged);
    progress.end();
    let unfinished = matches!(state, RunState::Unfinished | RunState::Interrupted)
        .then(|| "the run that was judged had not finished".to_owned());
    run.end(interrupt.is_cancelled(), models.halt.get().or(unfinished.as_ref()), started.elapsed());
    Ok(conclude(run, journal, None, &arguments.reporters, output).await?.print(output))
}
