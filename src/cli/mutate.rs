//! `mcp-t mutate`

use serde_json::json;

use super::options::{BudgetFlags, ModelFlags, VariableFlags};
use super::{Outcome, Output, options, signals};
use crate::expect::ToolNames;
use crate::gateway::{Guard, MutationKind, MutationState};
use crate::improve::mutation::{Campaign, Endings, FailedTeardown, MutantStatus, Tried};
use crate::llm::ReplayMode;
use crate::mcp::Orphans;
use crate::record::Status;
use crate::report::style::{BOLD, DIM, PLAIN, paint};
use crate::report::table::table;
use crate::report::{style, terminal};
use crate::run::{Overrides, Request, Runner, TrialSpec};
use crate::suite::file::Problem;
use crate::suite::{ProbeFlags, SuiteType};
use crate::util::{secrets, text};

#[derive(clap::Args)]
pub struct Arguments {
    /// A suite's id, a file, or a folder of suites
    suite: String,
    /// A server's id, a file, a URL or a quoted command line; optional if the suite names one
    server: Option<String>,
    /// The server as a command
    #[arg(last = true, conflicts_with = "server")]
    command: Vec<String>,
    /// Exit with 1 if less than this percentage of the faults is noticed
    #[arg(long, value_name = "PERCENT", value_parser = options::parse_percent)]
    min_score: Option<f64>,
    /// Use only the cases with these ids; `*` matches any text
    #[arg(long = "case", value_name = "ID")]
    cases: Vec<String>,
    /// Use only the cases with one of these tags
    #[arg(long = "tag", value_name = "TAG")]
    tags: Vec<String>,
    #[command(flatten)]
    variables: VariableFlags,
    /// Take variables from one of the suite's `environments`
    #[arg(long, value_name = "NAME")]
    env: Option<String>,
    /// Let models call this destructive tool; a name or a glob
    #[arg(long, value_name = "TOOL", value_parser = ToolNames::parse)]
    allow_tool: Vec<ToolNames>,
    /// Only say how many model calls it could take
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    models: ModelFlags,
    #[command(flatten)]
    budget: BudgetFlags,
}

pub async fn run(arguments: Arguments, output: Output) -> Outcome {
    let ((environment, variables), choice) = (arguments.variables.load()?, arguments.models.choice()?);
    if choice.agents.len() > 1 {
        return Err("mutate takes one --model".to_owned().into());
    }
    let models = arguments.models.patience.models(&arguments.budget);
    let plans = Request {
        suites: std::slice::from_ref(&arguments.suite),
        overrides: &Overrides { trials: Some(1), ..Overrides::default() },
        server: arguments.server.as_deref(),
        command: &arguments.command,
        cases: &arguments.cases,
        tags: &arguments.tags,
        probing: &ProbeFlags::default(),
        environment_name: arguments.env.as_deref(),
        model_flags: &choice,
        explains: false,
        tape: ReplayMode::None,
        models: models.clone(),
        is_dry: arguments.dry_run,
        variables,
        environment,
    }
    .plan()?;
    let trial_specs: Vec<TrialSpec> =
        TrialSpec::all(&plans).filter(|trial_spec| trial_spec.plan.suite.kind == SuiteType::Conversational).collect();
    if trial_specs.is_empty() {
        return Err("mutate is for suites of steps and conversations, and this has none".to_owned().into());
    }
    let most: usize = trial_specs.iter().map(TrialSpec::most_requests).sum();
    let cost = format!(
        "At most {most} model calls for a run with no fault, and {} times as many for each tool that those cases call.",
        MutationKind::ALL.len()
    );
    match (arguments.dry_run, output.json) {
        (true, true) => style::json(
            &json!({"dry_run": true, "max_model_calls_without_fault": most, "faults_for_each_tool": MutationKind::ALL.len()}),
        ),
        (true, false) => style::out(&cost),
        _ if most > 0 => style::err(&cost),
        _ => {}
    }
    if arguments.dry_run {
        return Ok(0);
    }
    let (_orphans, interrupt) = (Orphans::adopt(), signals::interrupt()?);
    let (endings, mutation) = (Endings::default(), MutationState::default());
    let guard = Guard { read_only: false, allow: arguments.allow_tool.iter().cloned().collect() };
    let runner =
        Runner { guard, mutation: Some(&mutation), ..Runner::new(models.clone(), interrupt.clone(), &endings) };
    let mut found = Findings::default();
    for trial_specs in trial_specs.chunk_by(|a, b| std::ptr::eq(a.plan, b.plan)) {
        found
            .add(Campaign {
                runner: &runner,
                endings: &endings,
                mutation: &mutation,
                trial_specs: trial_specs.to_vec(),
            })
            .await;
    }
    found.failed_teardowns = endings.take_failed_teardowns();
    if interrupt.is_cancelled() {
        return Ok(130);
    } else if found.tried.is_empty() {
        let why: Vec<String> = found.left_out.iter().take(5).map(|(case, why)| format!("`{case}`: {why}")).collect();
        let problem = Problem::new("no case both passes and calls a tool, so there is nothing to break");
        return Err(if why.is_empty() { problem } else { problem.help(why.join("\n")) }.into());
    }
    Ok(found.report(arguments.min_score, models.halt.get(), output))
}

#[derive(Default)]
struct Findings {
    tried: Vec<Tried>,
    left_out: Vec<(String, String)>,
    /// No passing case calls them.
    untested_tools: Vec<String>,
    failed_teardowns: Vec<FailedTeardown>,
}

impl Findings {
    async fn add(&mut self, mut campaign: Campaign<'_>) {
        let plan = campaign.trial_specs[0].plan;
        style::err(&(paint(BOLD, &plan.suite.name) + &paint(PLAIN, ": running it with no fault")));
        self.left_out.extend(campaign.run_baseline().await);
        let targets = campaign.targets();
        let reruns = || {
            targets
                .iter()
                .flat_map(|(_, trial_specs)| trial_specs)
                .flat_map(|trial_spec| [trial_spec; MutationKind::ALL.len()])
        };
        let calls = Some(reruns().map(TrialSpec::most_requests).sum::<usize>())
            .filter(|calls| *calls > 0)
            .map(|calls| format!(" and {calls} model calls"));
        style::err(&format!(
            "Breaking {}, in at most {}{}",
            text::count(targets.len(), "tool"),
            text::count(reruns().count(), "rerun"),
            calls.unwrap_or_default()
        ));
        for server_entry in &plan.server_entries {
            let lists = server_entry.tools.borrow();
            let names = lists
                .values()
                .filter_map(|tools| tools.get())
                .flat_map(|(tools, _)| tools.iter())
                .map(|tool| tool.name.clone());
            self.untested_tools.extend(
                names
                    .filter(|name| targets.iter().all(|(tool, _)| tool != name))
                    .collect::<std::collections::BTreeSet<_>>(),
            );
        }
        for (tool, trial_specs) in targets {
            let on_notice = |tried: &Tried| {
                let status = [Status::Passed, Status::Failed, Status::Error][tried.status as usize];
                style::err(&format!(
                    "{} {}",
                    paint(style::of(status), style::mark(status)),
                    paint(DIM, &format!("{tool} {}", tried.mutant.damage.words()))
                ));
            };
            self.tried.extend(campaign.run_mutants(&tool, trial_specs, on_notice).await);
        }
    }

    fn report(mut self, min_score: Option<f64>, halt: Option<&String>, output: Output) -> u8 {
        self.untested_tools.retain(|name| self.tried.iter().all(|tried| tried.mutant.tool != *name));
        let [killed, survived, unclear] = [MutantStatus::Killed, MutantStatus::Survived, MutantStatus::Unclear]
            .map(|fate| self.tried.iter().filter(|tried| tried.status == fate).count());
        let (total, share) = (self.tried.len(), |count: usize| 100.0 * count as f64 / self.tried.len() as f64);
        // What it leaves behind can kill or hide the faults of later runs.
        let has_broken_teardown = self.failed_teardowns.iter().any(|teardown| teardown.mutant.is_none());
        let status = match min_score {
            _ if halt.is_some() || has_broken_teardown => Status::Error,
            Some(least) if share(killed + unclear) < least => Status::Failed,
            Some(least) if share(killed) >= least => Status::Passed,
            _ if unclear > 0 => Status::Error,
            _ => Status::Passed,
        };
        if output.json {
            let left_out: Vec<_> =
                self.left_out.iter().map(|(case, why)| json!({"test_id": case, "reason": why})).collect();
            let summary = json!({"killed": killed, "survived": survived, "unclear": unclear, "total": total, "score": share(killed), "min_score": min_score});
            let document = json!({"summary": summary, "mutants": self.tried, "left_out": left_out, "untested_tools": self.untested_tools, "failed_teardowns": self.failed_teardowns, "stopped_because": halt});
            style::json(&secrets::redacted_document(document));
            return status as u8;
        }
        let row = |tried: &Tried| {
            let advice = if tried.status == MutantStatus::Unclear {
                format!("could not tell: {}", tried.message)
            } else {
                tried.message.clone()
            };
            [&tried.mutant.tool, tried.mutant.damage.words(), &text::excerpt(&tried.cases.join(", "), 80), &advice]
                .map(|cell| paint(PLAIN, cell))
                .to_vec()
        };
        if killed < total {
            style::out(&table(
                &["Tool", "Fault that no case noticed", "Cases that met it", "What to do"],
                self.tried.iter().filter(|tried| tried.status != MutantStatus::Killed).map(row),
            ));
        }
        self.left_out.iter().take(20).for_each(|(case, why)| terminal::warn(&format!("`{case}` was left out: {why}")));
        if !self.untested_tools.is_empty() {
            terminal::warn(&format!(
                "the score leaves out the tools that no case tests: {}",
                text::excerpt(&self.untested_tools.join(", "), 400)
            ));
        }
        for teardown in self.failed_teardowns.iter().take(20) {
            terminal::warn(&describe_teardown(teardown));
        }
        halt.iter().for_each(|why| terminal::warn(why));
        let against = min_score.map(|least| format!("; the minimum is {least}%")).unwrap_or_default();
        let colour = if min_score.is_none() && survived > 0 { Status::Error } else { status };
        style::out(&paint(
            style::of(colour),
            &format!(
                "Score {}%: the cases noticed {killed} of {}{against}",
                share(killed).floor(),
                text::count(total, "fault")
            ),
        ));
        status as u8
    }
}

fn describe_teardown(teardown: &FailedTeardown) -> String {
    let owner = teardown.test_id.as_ref().map_or("the suite".to_owned(), |case| format!("`{case}`"));
    let when = match &teardown.mutant {
        Some(mutant) => format!("while `{}` {}", mutant.tool, mutant.damage.words()),
        None => "with no fault".to_owned(),
    };
    format!("the teardown of {owner} failed {when}, and may have left data behind: {}", teardown.message)
}
