//! Finds the suites that cannot change their servers' state, by asking the servers for their tools.

use std::rc::Rc;

use futures_util::future::join_all;

use crate::mcp::{ClientCapabilities, Tool};
use crate::run::plan::{Plan, all_steps, cases_to_run};
use crate::servers::{ConnectOptions, Connection, ServerEntry, ServerPool};
use crate::suite::{Action, Caller, Isolation, Server, Step, SuiteType};

/// Whether the suite's file leaves it possible. Its tools decide the rest.
pub fn may_only_read(plan: &Plan) -> bool {
    let suite = &plan.suite;
    let starts_a_server = plan
        .server_entries
        .iter()
        .any(|entry| entry.file.server.launch.is_some());
    // These keys may be there for a server whose second process fails, and perhaps only at its first call.
    let wants_one_process = starts_a_server && (suite.isolation == Isolation::Suite || suite.parallelism == 1);
    let has_services = !suite.services.is_empty() || cases_to_run(suite).any(|case| !case.services.is_empty());
    let has_locks = cases_to_run(suite).any(|case| !case.common.locks.is_empty());
    // Another identity may be shown other tools than those that are looked at here.
    let has_agent_with_caller = cases_to_run(suite).any(|case| case.caller.is_some() && !case.roles().is_empty());
    let is_opaque = |step: &Step| match step.action {
        Action::Send { .. } | Action::Exchange(_) | Action::Run(_) => true,
        Action::Say(_) => step.caller.is_some(),
        Action::Call { .. } | Action::List(_) | Action::Read(_) | Action::Prompt { .. } | Action::Wait(_) => false,
    };
    suite.kind == SuiteType::Conversational
        && !wants_one_process
        && !has_services
        && !has_locks
        && !has_agent_with_caller
        && !all_steps(suite).any(is_opaque)
}

/// For each of these suites, whether all that it can call is declared to only read, on servers that can run twice.
pub async fn which_only_read(plans: &[&Plan], options: &ConnectOptions) -> Vec<bool> {
    let mut surveys: Vec<Survey> = Vec::new();
    let mut verdicts = Vec::new();
    for plan in plans {
        let mut places = Vec::new();
        for (index, entry) in plan.server_entries.iter().enumerate() {
            let known = surveys.iter().position(|survey| is_same_server(survey.entry(), entry));
            places.push(known.unwrap_or(surveys.len()));
            if known.is_none() {
                surveys.push(Survey::of(plan, index, options).await);
            }
        }
        let lists: Option<Vec<_>> = places.iter().map(|place| surveys[*place].tools.clone()).collect();
        let mut only_reads = lists.is_some_and(|lists| calls_only_read(plan, &lists));
        for place in places {
            only_reads = only_reads && surveys[place].runs_twice(options).await;
        }
        verdicts.push(only_reads);
    }
    // They stay until now, so that servers which cannot run beside each other show it.
    let pools = surveys.iter().flat_map(|survey| &survey.pools);
    join_all(pools.map(ServerPool::close)).await;
    verdicts
}

/// `lists` has the tools of each of the plan's servers.
fn calls_only_read(plan: &Plan, lists: &[Rc<[Tool]>]) -> bool {
    let listed = || {
        let servers = plan.server_entries.iter().zip(lists);
        servers.flat_map(|(entry, tools)| tools.iter().map(|tool| (&entry.file.server.policy, tool)))
    };
    let is_reading = |name: &str| {
        let mut named = listed().filter(|(_, tool)| tool.name == name).peekable();
        named.peek().is_some() && named.all(|(policy, tool)| policy.only_reads(tool))
    };
    let step_reads = |step: &Step| match &step.action {
        Action::Call { tool, .. } => is_reading(tool),
        _ => true,
    };
    let has_agent = cases_to_run(&plan.suite).any(|case| !case.roles().is_empty());
    let agent_reads = listed().all(|(policy, tool)| policy.only_reads(tool) || policy.deny.includes(&tool.name));
    all_steps(&plan.suite).all(step_reads) && (!has_agent || agent_reads)
}

fn is_same_server(one: &ServerEntry, other: &ServerEntry) -> bool {
    let command = |server: &Server| {
        let launch = server.launch.clone()?;
        Some((launch.program, launch.arguments, launch.env, launch.cwd))
    };
    let (one, other) = (&one.file, &other.file);
    // The credentials in two files may be shown different tools at one address.
    let has_same_caller = !one.server.is_http() || one.id == other.id;
    has_same_caller && one.server.url == other.server.url && command(&one.server) == command(&other.server)
}

/// One server, as the first suite that has it reaches it.
struct Survey<'a> {
    plan: &'a Plan,
    index: usize,
    /// One for each process.
    pools: Vec<ServerPool<'a>>,
    first: Option<Rc<Connection>>,
    /// `None` if they could not be listed. The suite's own cases will say why.
    tools: Option<Rc<[Tool]>>,
    runs_twice: Option<bool>,
}

impl<'a> Survey<'a> {
    async fn of(plan: &'a Plan, index: usize, options: &'a ConnectOptions) -> Self {
        let mut survey = Self {
            plan,
            index,
            pools: Vec::new(),
            first: None,
            tools: None,
            runs_twice: None,
        };
        (survey.first, survey.tools) = survey.connect_and_list(options).await.unzip();
        survey
    }

    fn entry(&self) -> &ServerEntry {
        &self.plan.server_entries[self.index]
    }

    async fn connect_and_list(&mut self, options: &'a ConnectOptions) -> Option<(Rc<Connection>, Rc<[Tool]>)> {
        let suite = &self.plan.suite;
        self.pools
            .push(ServerPool::new(&self.plan.server_entries, options, &suite.id));
        let pool = self.pools.last()?;
        let variables = suite.variables.for_new_trial();
        // Some tools are listed only to a client that can answer their questions.
        let capabilities = ClientCapabilities::FormsAndSampling;
        let connection = pool
            .connection(self.index, &Caller::default(), capabilities, &variables)
            .await
            .ok()?;
        let tools = connection.tools().await.ok()?;
        Some((connection, tools))
    }

    /// A server that locks its data lets only one process run, even to read.
    async fn runs_twice(&mut self, options: &'a ConnectOptions) -> bool {
        if self.entry().file.server.launch.is_none() {
            return true;
        }
        if let Some(known) = self.runs_twice {
            return known;
        }
        let has_second = self.connect_and_list(options).await.is_some();
        let has_first = match &self.first {
            Some(first) => first.death().await.is_none(),
            None => false,
        };
        *self.runs_twice.insert(has_first && has_second)
    }
}
