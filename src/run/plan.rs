//! Turns what was asked for into suites that are ready to run, or into every reason why not.

use std::rc::Rc;
use std::sync::Arc;

use reqwest::header::{HeaderName, HeaderValue};

use super::{ModelChoice, model_settings};
use crate::llm::prompts::Prompts;
use crate::llm::{Models, ReplayMode, RoleModels};
use crate::mcp::ClientCapabilities;
use crate::record::Role;
use crate::servers::ServerEntry;
use crate::suite::file::{Late, Problem, Problems, Variables};
use crate::suite::{Action, Body, Caller, Case, ProbeFlags, ScanMode, ServerFile, Step, Suite, SuiteType, demo};
use crate::util::environment::Environment;
use crate::util::text;
use crate::{llm, suite};

/// What flags lay over the servers and cases of every suite.
#[derive(Default)]
pub struct Overrides {
    /// Where the server listens, which the command starts if there is one.
    pub url: Option<String>,
    pub env: Vec<(String, String)>,
    pub headers: Vec<(HeaderName, HeaderValue)>,
    pub user_context: Option<serde_json::Value>,
    /// Cases with a step that could do more than read, or call one of these tools, are skipped.
    pub only_tools: Option<Vec<String>>,
    pub trials: Option<usize>,
    pub min_pass_rate: Option<f64>,
    /// For the cases that name none.
    pub identity: Option<String>,
}

impl Overrides {
    fn apply(&self, plan: &mut Plan) -> Result<(), String> {
        for server_entry in &mut plan.server_entries {
            let (name, server) = (&server_entry.file.name, &server_entry.file.server);
            if !self.headers.is_empty() && !server.is_http() {
                return Err(format!("--request-headers needs an HTTP server, and {name} speaks stdio"));
            } else if !self.env.is_empty() && server.launch.is_none() {
                return Err(format!(
                    "--readonly and --profile are for a server that mcp-t starts, and {name} runs by itself"
                ));
            }
            server_entry.env.extend_from_slice(&self.env);
            server_entry.headers.extend(self.headers.iter().cloned());
        }
        if let Some(tools) = &self.only_tools {
            let only_reads = |step: &Step| match &step.action {
                Action::Call { tool, .. } => tools.contains(tool),
                other => !matches!(other, Action::Send { .. } | Action::Exchange(_) | Action::Run(_)),
            };
            let is_harmless = plan.suite.setup.iter().chain(&plan.suite.teardown).all(|step| only_reads(step));
            for case in plan.suite.cases.iter_mut().filter(|case| !is_harmless || !case.all_steps().all(only_reads)) {
                case.common.skip.get_or_insert_with(|| "it may write, so only `mcp-t run` runs it".to_owned());
            }
        }
        for common in plan.suite.cases.iter_mut().map(|case| &mut case.common) {
            (common.trials, common.min_pass_rate) =
                (self.trials.unwrap_or(common.trials), self.min_pass_rate.or(common.min_pass_rate));
        }
        if let Some(name) = &self.identity {
            let known = || plan.server_entries.iter().flat_map(|server_entry| server_entry.file.server.identities());
            if known().all(|known| known != name) {
                return Err(format!("the server has no identity `{name}`; {}", text::suggest(name, known())));
            }
            plan.suite
                .cases
                .iter_mut()
                .for_each(|case| _ = case.caller.get_or_insert_with(|| Late::fixed(Caller::named(Some(name.clone())))));
        }
        for case in plan.suite.cases.iter_mut().filter(|_| self.user_context.is_some()) {
            case.caller = Some(Late::fixed(Caller { context: self.user_context.clone(), ..Caller::default() }));
        }
        Ok(())
    }
}

pub struct Request<'a> {
    pub suites: &'a [String],
    pub overrides: &'a Overrides,
    pub server: Option<&'a str>,
    pub command: &'a [String],
    pub cases: &'a [String],
    pub tags: &'a [String],
    pub probing: &'a ProbeFlags,
    pub environment_name: Option<&'a str>,
    pub variables: Variables,
    pub environment: Arc<Environment>,
    pub model_flags: &'a ModelChoice,
    /// Ask a model for its opinion on each failure.
    pub explains: bool,
    pub tape: ReplayMode,
    pub models: Rc<Models>,
    /// Only describe the run, so a missing model is no obstacle.
    pub is_dry: bool,
}

pub struct Plan {
    /// The suite with only the cases that were chosen.
    pub suite: Suite,
    pub server_entries: Vec<ServerEntry>,
    /// One for each agent.
    pub model_lineups: Vec<RoleModels>,
    /// Gives opinions on failures.
    pub explainer: Option<RoleModels>,
    pub prompts: Prompts,
    /// What the suite's shared connections offer a server.
    pub client_capabilities: ClientCapabilities,
    /// The variable that chose the model, where nothing named one.
    pub model_chosen_by: Option<&'static str>,
    pub replays_demo: bool,
}

pub(super) fn client_capabilities(case: &Case) -> ClientCapabilities {
    match case.roles().is_empty() {
        false => ClientCapabilities::FormsAndSampling,
        true if case.all_steps().any(|step| step.answer.is_some()) => ClientCapabilities::Forms,
        true => ClientCapabilities::Nothing,
    }
}

impl Request<'_> {
    pub fn plan(&self) -> Result<Vec<Plan>, Problems> {
        let mut problems = Problems::default();
        let mut loaded = Vec::new();
        let sources = self
            .suites
            .iter()
            .filter_map(|written| problems.keep(suite::find_suites(written)))
            .collect::<Vec<_>>()
            .concat();
        for parts in Suite::wholes(&sources) {
            let suite = problems.keep(Suite::read_whole(parts, &self.variables, self.environment_name));
            match suite {
                Some(suite) => loaded.extend(
                    problems.keep(self.servers(&suite)).map(|servers| (suite, servers, demo::is_suite(&parts[0]))),
                ),
                // The server's file has its own mistakes to show, apart from variables that the suite may set.
                None => drop(self.server.map(|server| {
                    problems.keep(suite::find_server(server, None, &Variables::lenient(self.environment.clone()), &[]))
                })),
            }
        }
        problems.clone().or(())?;
        self.check_together(&loaded.iter().map(|(suite, ..)| suite).collect::<Vec<_>>())?;
        let mut plans = Vec::new();
        for (mut suite, servers, is_demo) in loaded {
            check_references(&suite, &servers, &mut problems);
            suite.cases.retain(|case| self.selects(case));
            for (case, mode) in suite.cases.iter_mut().zip(self.probing.mode.into_iter().cycle()) {
                if let Body::Security(body) = &mut case.body {
                    body.penetration = mode == ScanMode::Aggressive;
                }
            }
            if !suite.cases.is_empty() {
                plans.extend(problems.keep(self.role_models(suite, servers, is_demo)));
            }
        }
        let mut plans = problems.or(plans)?;
        plans.iter_mut().try_for_each(|plan| self.overrides.apply(plan))?;
        if plans.is_empty() {
            Err("no case matches all of --case, --tag, --check and --mode".to_owned().into())
        } else {
            Ok(plans)
        }
    }

    fn servers(&self, suite: &Suite) -> Result<Vec<ServerFile>, Problems> {
        let given = match (self.server, self.command) {
            (_, words) if let Some(url) = &self.overrides.url => Some(ServerFile::from_url_and_command(url, words)?),
            (Some(_), [_, ..]) => {
                return Err("give the server either as SERVER or after `--`, not both".to_owned().into());
            }
            (Some(written), []) => Some(suite::find_server(written, None, &suite.variables, &suite.saved)?),
            (None, []) => None,
            (None, words) => Some(ServerFile::from_command(words)?),
        };
        let path = suite.path.display();
        match (given, &suite.servers[..]) {
            (Some(given), []) => Ok(vec![given]),
            (Some(given), [own]) => Ok(vec![ServerFile { name: own.alias.clone().unwrap_or(given.name), ..given }]),
            (Some(_), _) => {
                Err(Problem::new(format!("{path} uses several servers, so one SERVER cannot replace them"))
                    .help("leave SERVER out")
                    .into())
            }
            (None, []) => Err(Problem::new(format!("{path} names no server"))
                .help("add SERVER after the suite: an id, a file, a URL, or `-- COMMAND`")
                .into()),
            (None, _) => suite.find_servers(),
        }
    }

    /// Mistakes that show only with all suites at hand.
    fn check_together(&self, suites: &[&Suite]) -> Result<(), Problems> {
        let mut problems = Problems::default();
        let cases = || suites.iter().flat_map(|suite| &suite.cases);
        for (index, suite) in suites.iter().enumerate() {
            if let Some(twin) = suites[..index].iter().find(|twin| twin.id == suite.id) {
                problems.push(Problem::new(format!(
                    "{} and {} both have the suite_id `{}`",
                    twin.path.display(),
                    suite.path.display(),
                    suite.id
                )));
            }
        }
        if let Some(name) = self.environment_name.filter(|_| suites.iter().all(|suite| suite.environments.is_empty())) {
            problems.push(
                Problem::new(format!("there is no environment `{name}`"))
                    .help("define it under `environments` in the suite"),
            );
        }
        if cases().next().is_none() {
            problems.push(
                Problem::new(format!("{} has no cases, so there is nothing to run", self.suites.join(", ")))
                    .help("add some under `test_cases`"),
            );
        }
        for wanted in self.cases.iter().filter(|wanted| !cases().any(|case| case.is_named(wanted))) {
            problems.push(
                Problem::new(format!("--case {wanted} matches no case"))
                    .help(text::suggest(wanted, cases().map(|case| case.id.as_str()))),
            );
        }
        for wanted in self.tags.iter().filter(|wanted| !cases().any(|case| case.has_label(wanted))) {
            let labels: std::collections::BTreeSet<String> = cases().flat_map(Case::labels).collect();
            problems.push(
                Problem::new(format!("--tag {wanted} matches no case"))
                    .help(text::suggest(wanted, labels.iter().map(String::as_str))),
            );
        }
        super::probing::check_flags(self.probing, suites, &mut problems);
        problems.or(())
    }

    fn selects(&self, case: &Case) -> bool {
        super::probing::has_selected_checks(case, self.probing)
            && (self.cases.is_empty() || self.cases.iter().any(|wanted| case.is_named(wanted)))
            && (self.tags.is_empty() || self.tags.iter().any(|wanted| case.has_label(wanted)))
    }

    fn role_models(&self, suite: Suite, servers: Vec<ServerFile>, is_demo: bool) -> Result<Plan, Problems> {
        let to_run = || suite.cases.iter().filter(|case| case.common.skip.is_none());
        let needed: std::collections::BTreeSet<Role> = to_run().flat_map(Case::roles).collect();
        let flags = self.model_flags.first();
        let is_named = flags[Role::Agent].is_some() || suite.models[Role::Agent].model.is_some();
        let mut tape = self.tape.clone();
        let default = if needed.is_empty() && !self.explains || is_named || tape.replays() {
            None
        } else {
            llm::default_model(&self.environment)?
        };
        let has_model = is_named || default.is_some();
        let replays_demo = is_demo
            && !needed.is_empty()
            && !has_model
            && matches!(tape, ReplayMode::None)
            && flags.0.iter().all(Option::is_none);
        if replays_demo {
            tape = ReplayMode::BuiltIn(demo::RECORDINGS);
        } else if !(needed.is_empty() || has_model || tape.replays() || self.is_dry) {
            return Err(Problem::new(format!("the suite `{}` needs a model, and none is configured", suite.id))
                .help(llm::ways_to_set_a_model())
                .into());
        }
        let (fallback, model_chosen_by) = default.unzip();
        let settings = model_settings(suite.models.clone(), &flags, fallback);
        let open = |role_models: RoleModels| {
            if self.is_dry { Ok(role_models) } else { role_models.opened(&self.models, &self.environment) }
        };
        if self.explains && settings[Role::Judge].model.is_none() {
            return Err(Problem::new("--explain needs a model, and none is configured")
                .help(llm::ways_to_set_a_model())
                .into());
        }
        let explainer =
            self.explains.then(|| open(RoleModels::of_judge(settings[Role::Judge].clone(), &[]))).transpose()?;
        let prompts = if needed.is_empty() && !self.explains || replays_demo {
            Prompts::default()
        } else {
            Prompts::load(&settings)?
        };
        let mut model_lineups = Vec::new();
        for mut settings in self.model_flags.matrix(&suite.models, settings) {
            for role in Role::ALL {
                // A replay takes the recording's models, unless a flag insists on one.
                if !needed.contains(&role) || tape.replays() && flags[role].is_none() {
                    settings[role].model = None;
                }
            }
            let mut role_models =
                RoleModels::new(settings, if needed.is_empty() { ReplayMode::None } else { tape.clone() })
                    .with_panel(self.model_flags.panel());
            role_models.is_in_matrix = self.model_flags.agents.len() > 1;
            model_lineups.push(open(role_models)?);
        }
        let in_fixtures = suite
            .setup
            .iter()
            .chain(&suite.teardown)
            .any(|step| step.answer.is_some())
            .then_some(ClientCapabilities::Forms);
        let client_capabilities =
            to_run().map(client_capabilities).chain(in_fixtures).max().unwrap_or(ClientCapabilities::Nothing);
        let mut server_entries: Vec<ServerEntry> = servers.into_iter().map(ServerEntry::new).collect();
        server_entries.iter_mut().for_each(|server_entry| {
            server_entry.env.extend((suite.kind == SuiteType::Security).then(crate::checks::security::secret_variable))
        });
        Ok(Plan {
            server_entries,
            suite,
            model_lineups,
            explainer,
            prompts,
            client_capabilities,
            model_chosen_by,
            replays_demo,
        })
    }
}

/// Checks the identities and servers that cases and steps name.
pub fn check_references(suite: &Suite, servers: &[ServerFile], problems: &mut Problems) {
    let steps = || {
        suite
            .cases
            .iter()
            .flat_map(Case::all_steps)
            .chain(suite.setup.iter().chain(&suite.teardown).map(|step| &**step))
    };
    if suite.kind != SuiteType::Conversational && servers.len() > 1 {
        let message =
            format!("{} names several servers, and a {} suite checks one", suite.path.display(), suite.kind.word());
        problems.push(Problem::new(message).help("name one under `server`, and run the suite once for each"));
    }
    for server in servers.iter().map(|file| &file.server) {
        for (name, _) in server.claims.private.iter().filter(|(name, _)| server.identities().all(|known| known != name))
        {
            problems.push(
                Problem::new(format!("`security.private` names `{name}`, which is no identity of the server"))
                    .help(text::suggest(name, server.identities())),
            );
        }
    }
    let of_cases = suite.cases.iter().filter_map(|case| Some((&**case.caller.as_ref()?, &case.at)));
    // A name that holds a variable is checked when it has its value.
    let is_late = |name: &str| name.contains('$');
    for (caller, at) in of_cases.chain(steps().filter_map(|step| Some((step.caller.as_deref()?, &step.at)))) {
        let known = || servers.iter().flat_map(|file| file.server.identities());
        if let Some(name) =
            caller.identity.as_deref().filter(|name| !is_late(name) && known().all(|known| known != *name))
        {
            problems.push(
                Problem::new(format!("{at}: the server has no identity `{name}`")).help(text::suggest(name, known())),
            );
        }
        if !caller.headers.is_empty() && servers.iter().all(|file| !file.server.is_http()) {
            problems.push(Problem::new(format!("{at}: `headers` need an HTTP server, and this one speaks stdio")));
        }
    }
    let names = || servers.iter().map(|file| file.name.as_str());
    for (name, at) in steps()
        .filter_map(|step| Some((step.server.as_deref()?, &step.at)))
        .filter(|(name, _)| !is_late(name) && names().all(|known| known != *name))
    {
        problems
            .push(Problem::new(format!("{at}: the suite has no server `{name}`")).help(text::suggest(name, names())));
    }
}
