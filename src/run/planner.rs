//! Turns a configuration into suites that are ready to run, or into every reason why not.

use std::collections::BTreeSet;
use std::rc::Rc;
use std::sync::Arc;

use super::config::RunConfig;
use super::lineups::LineupPlanner;
use super::plan::Plan;
use super::trial_spec::TrialSpec;
use super::{agents, check_flags, manifest, references, wordings};
use crate::gateway::Guard;
use crate::llm::Models;
use crate::record::RunManifest;
use crate::suite;
use crate::suite::file::{Problem, Problems, Variables};
use crate::suite::{Body, Case, OverridesFile, ScanMode, ServerFile, Suite, demo};
use crate::util::environment::Environment;
use crate::util::text;

#[derive(Clone, Copy, PartialEq)]
pub enum Purpose {
    Execute,
    /// No model will be asked, so a missing one is no obstacle.
    Describe,
}

/// The suites of a run, and what they share.
pub struct PlannedRun {
    pub plans: Vec<Plan>,
    pub models: Rc<Models>,
    pub guard: Guard,
    /// The files of `--overrides`.
    pub wordings: Vec<Rc<OverridesFile>>,
}

/// A suite as its file has it, with its servers.
struct LoadedSuite {
    suite: Suite,
    servers: Vec<ServerFile>,
    is_demo: bool,
}

impl PlannedRun {
    /// Reads the files, and starts nothing.
    pub fn new(config: &RunConfig, purpose: Purpose) -> Result<Self, Problems> {
        let environment = Arc::new(Environment::load()?);
        let loaded = load_suites(config, &environment)?;
        Self::of_loaded(config, purpose, environment, loaded)
    }

    /// For a suite that is in no file, such as one that is being drafted.
    pub fn of_unsaved(config: &RunConfig, suite: Suite, server: ServerFile) -> Result<Self, Problems> {
        let loaded = LoadedSuite {
            suite,
            servers: vec![server],
            is_demo: false,
        };
        Self::of_loaded(config, Purpose::Execute, Arc::new(Environment::load()?), vec![loaded])
    }

    fn of_loaded(
        config: &RunConfig,
        purpose: Purpose,
        environment: Arc<Environment>,
        loaded: Vec<LoadedSuite>,
    ) -> Result<Self, Problems> {
        let suites: Vec<&Suite> = loaded.iter().map(|loaded| &loaded.suite).collect();
        check_together(config, &suites)?;
        let wordings = wordings::read(config, &Variables::new(&config.variables, environment.clone()))?;

        let models = config.model_limits.models();
        let opens_models = purpose == Purpose::Execute;
        let lineups = LineupPlanner {
            config,
            environment: &environment,
            models: &models,
            overrides: &wordings,
            opens_models,
            chosen_agents: Default::default(),
        };
        let mut problems = Problems::default();
        let mut plans = Vec::new();
        for LoadedSuite {
            mut suite,
            servers,
            is_demo,
        } in loaded
        {
            references::check_references(&suite, &servers, &mut problems);
            choose_cases(config, &mut suite);
            if !suite.cases.is_empty()
                && let Some(suite_models) = problems.keep(lineups.plan(&suite, is_demo))
            {
                plans.push(Plan::new(suite, servers, suite_models));
            }
        }
        problems.or(())?;
        if plans.is_empty() {
            return Err(Problem::new("no case matches all of --case, --tag, --check and --mode").into());
        }
        let has_several = plans.len() > 1;
        for plan in &mut plans {
            plan.is_among_others = has_several;
            config.overrides.apply(plan, config.identity.as_deref())?;
        }
        wordings::check_plans(&wordings, &plans)?;
        if purpose == Purpose::Execute {
            agents::check(config, &plans)?;
        }
        let allow = config.allowed_tools.clone();
        let guard = Guard {
            read_only: config.read_only,
            allow,
            spans_servers: spans_servers(&plans),
        };
        Ok(Self {
            plans,
            models,
            guard,
            wordings,
        })
    }

    /// Every trial, in the order of the results.
    pub fn trial_specs(&self) -> Vec<TrialSpec<'_>> {
        TrialSpec::all(&self.plans)
    }

    /// Of a run of every trial.
    pub fn manifest(&self, config: &RunConfig) -> RunManifest {
        manifest::of_run(config, &self.trial_specs())
    }

    /// Why no model can be asked any more, in words for the stored run.
    pub fn halt_reason(&self) -> Option<String> {
        self.models.halt.get().map(ToString::to_string)
    }
}

/// Whether the suites use different servers, so that a tool of one may be unknown to another.
fn spans_servers(plans: &[Plan]) -> bool {
    let servers = |plan: &Plan| {
        plan.server_entries
            .iter()
            .map(|entry| entry.file.describe())
            .collect::<Vec<_>>()
    };
    plans.windows(2).any(|pair| servers(&pair[0]) != servers(&pair[1]))
}

fn load_suites(config: &RunConfig, environment: &Arc<Environment>) -> Result<Vec<LoadedSuite>, Problems> {
    let variables = Variables::new(&config.variables, environment.clone());
    let mut problems = Problems::default();
    let mut sources = Vec::new();
    for written in &config.suites {
        sources.extend(problems.keep(suite::find_suites(written)).unwrap_or_default());
    }
    let mut loaded = Vec::new();
    for parts in Suite::wholes(&sources) {
        let Some(suite) = problems.keep(Suite::read_whole(parts, &variables, config.environment.as_deref())) else {
            // The server's file has its own mistakes to show, apart from variables that the suite may set.
            if let Some(server) = &config.server {
                problems.keep(suite::find_server(
                    server,
                    None,
                    &Variables::lenient(environment.clone()),
                    &[],
                ));
            }
            continue;
        };
        if let Some(servers) = problems.keep(servers_of(config, &suite)) {
            loaded.push(LoadedSuite {
                suite,
                servers,
                is_demo: demo::is_suite(&parts[0]),
            });
        }
    }
    problems.or(loaded)
}

/// The server that the configuration puts in the place of the suite's own.
fn given_server(config: &RunConfig, suite: &Suite) -> Result<Option<ServerFile>, Problems> {
    if let Some(url) = &config.overrides.url {
        return Ok(Some(ServerFile::from_url_and_command(url, &config.command)?));
    }
    match (&config.server, &config.command[..]) {
        (None, []) => Ok(None),
        (None, words) => Ok(Some(ServerFile::from_command(words)?)),
        (Some(written), []) => suite::find_server(written, None, &suite.variables, &suite.saved).map(Some),
        (Some(_), _) => Err(Problem::new("give the server either as SERVER or after `--`, not both").into()),
    }
}

fn servers_of(config: &RunConfig, suite: &Suite) -> Result<Vec<ServerFile>, Problems> {
    let path = suite.path.display();
    match (given_server(config, suite)?, &suite.servers[..]) {
        (Some(given), []) => Ok(vec![given]),
        (Some(given), [own]) => Ok(vec![ServerFile {
            name: own.alias.clone().unwrap_or(given.name),
            ..given
        }]),
        (Some(_), _) => {
            let message = format!("{path} uses several servers, so one SERVER cannot replace them");
            Err(Problem::new(message).help("leave SERVER out").into())
        }
        (None, []) => {
            let help = "add SERVER after the suite: an id, a file, a URL, or `-- COMMAND`";
            Err(Problem::new(format!("{path} names no server")).help(help).into())
        }
        (None, _) => suite.find_servers(),
    }
}

/// Finds the mistakes that show only with all suites at hand.
fn check_together(config: &RunConfig, suites: &[&Suite]) -> Result<(), Problems> {
    let mut problems = Problems::default();
    for (index, suite) in suites.iter().enumerate() {
        if let Some(twin) = suites[..index].iter().find(|twin| twin.id == suite.id) {
            let paths = format!("{} and {}", twin.path.display(), suite.path.display());
            problems.push(Problem::new(format!("{paths} both have the suite_id `{}`", suite.id)));
        }
    }
    if let Some(name) = &config.environment
        && suites.iter().all(|suite| suite.environments.is_empty())
    {
        let message = format!("there is no environment `{name}`");
        problems.push(Problem::new(message).help("define it under `environments` in the suite"));
    }
    let cases: Vec<&Case> = suites.iter().flat_map(|suite| &suite.cases).collect();
    if cases.is_empty() {
        let message = format!("{} has no cases, so there is nothing to run", config.suites.join(", "));
        problems.push(Problem::new(message).help("add some under `test_cases`"));
    }
    for wanted in &config.cases {
        if !cases.iter().any(|case| case.is_named(wanted)) {
            let help = text::suggest(wanted, cases.iter().map(|case| case.id.as_str()));
            problems.push(Problem::new(format!("--case {wanted} matches no case")).help(help));
        }
    }
    for wanted in &config.tags {
        if !cases.iter().any(|case| case.has_label(wanted)) {
            let labels: BTreeSet<String> = cases.iter().flat_map(|case| case.labels()).collect();
            let help = text::suggest(wanted, labels.iter().map(String::as_str));
            problems.push(Problem::new(format!("--tag {wanted} matches no case")).help(help));
        }
    }
    check_flags::refuse_idle_flags(&config.probing, suites, &mut problems);
    problems.or(())
}

/// Keeps the cases that the configuration selects, and gives them its settings.
fn choose_cases(config: &RunConfig, suite: &mut Suite) {
    suite.cases.retain(|case| is_selected(config, case));
    for case in &mut suite.cases {
        if let Some(trials) = config.trials {
            case.common.trials = trials.max(1);
        }
        if config.min_pass_rate.is_some() {
            case.common.min_pass_rate = config.min_pass_rate;
        }
        if let (Some(mode), Body::Security(body)) = (config.probing.mode, &mut case.body) {
            body.penetration = mode == ScanMode::Aggressive;
        }
    }
}

fn is_selected(config: &RunConfig, case: &Case) -> bool {
    let has_id = config.cases.is_empty() || config.cases.iter().any(|wanted| case.is_named(wanted));
    let has_tag = config.tags.is_empty() || config.tags.iter().any(|wanted| case.has_label(wanted));
    has_id && has_tag && check_flags::has_selected_checks(case, &config.probing)
}
