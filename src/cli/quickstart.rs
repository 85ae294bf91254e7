//! `mcp-t quickstart`

use std::path::PathBuf;

use serde_json::{Value, json};

use super::conclusion::Finished;
use super::generate::Drafting;
use super::options::VariableFlags;
use super::output::{ERROR, FAILED, INTERRUPTED, Output, SUCCESS};
use super::run::{Presentation, default_login, execute_and_report};
use super::wizard::{Stop, Wizard};
use super::{signals, wizard};
use crate::author::generate::{Calls, Drafted, GenerateOptions};
use crate::author::{Scope, ServerChoice, generate};
use crate::report::style;
use crate::report::style::{BOLD, DIM, PLAIN, WARNING, paint};
use crate::run::RunConfig;
use crate::servers::{ServerAccess, ServerInventory};
use crate::suite::file::{Problems, Variables};
use crate::suite::{Caller, SearchPath, demo};
use crate::util::environment::Environment;
use crate::util::text;

/// A project may have a suite of its own with the plain id.
const COMPLIANCE: &str = "built-in:compliance";
const CASES_BY_SCHEMA: usize = 12;
const CASES_BY_MODEL: usize = 3;

#[derive(clap::Args)]
pub struct Arguments {
    /// A server's id, a file, a URL or a quoted command line; looked for or asked for if left out
    server: Option<String>,
    /// The server as a command
    #[arg(last = true, conflicts_with = "server")]
    command: Vec<String>,
    #[command(flatten)]
    drafting: Drafting,
    #[command(flatten)]
    variables: VariableFlags,
}

pub async fn run(arguments: Arguments, output: Output) -> Result<u8, Stop> {
    let (environment, variables) = arguments.variables.load()?;
    let narrator = Narrator(output);
    let server = choose_server(&arguments, &variables, narrator)?;

    narrator.heading(1, &format!("Connecting to {}", server.file.name));
    let caller = Caller::default();
    let listing = ServerInventory::of(&server.file, &caller, &variables);
    let Some(inventory) = signals::unless_interrupted(listing).await? else {
        return Ok(INTERRUPTED);
    };
    let tour = Tour {
        arguments,
        server,
        inventory: inventory?,
        narrator,
    };
    tour.describe_server();

    narrator.heading(2, "Checking that it follows the protocol");
    let compliance = tour.run_suite(tour.config(COMPLIANCE)).await?;
    if compliance.was_interrupted() {
        return Ok(INTERRUPTED);
    }
    let mut runs = vec![compliance];

    narrator.heading(3, "Drafting a small suite");
    let Some(suite) = tour.find_or_draft_suite(&environment).await? else {
        return Ok(INTERRUPTED);
    };

    narrator.heading(4, "Running it");
    if suite.can_run {
        let mut config = tour.config(&suite.id);
        config.models.agents.extend(tour.arguments.drafting.model.clone());
        runs.push(tour.run_suite(config).await?);
    } else {
        let advice = "No case can run, since no tool is marked read-only. Remove `skip` from those that are safe.";
        narrator.say(&paint(WARNING, advice));
    }

    if output.json {
        let describe = |run: &Finished| json!({"path": run.path, "exit_code": run.code, "summary": run.summary});
        let runs: Value = runs.iter().map(describe).collect();
        style::json(&json!({"server": tour.server.file.name, "suite": suite.path, "runs": runs}));
    }
    tour.suggest_next_steps();
    let worst_first = [INTERRUPTED, FAILED, ERROR];
    Ok(worst_first
        .into_iter()
        .find(|code| runs.iter().any(|run| run.code == *code))
        .unwrap_or(SUCCESS))
}

/// Speaks on stdout, unless that is kept for the JSON document.
#[derive(Clone, Copy)]
struct Narrator(Output);

impl Narrator {
    fn say(self, line: &str) {
        if self.0.json {
            style::err(line)
        } else {
            style::out(line)
        }
    }

    fn heading(self, number: usize, title: &str) {
        self.say(&format!(
            "\n{} {}",
            paint(DIM, &format!("{number}/4")),
            paint(BOLD, title)
        ));
    }
}

fn choose_server(arguments: &Arguments, variables: &Variables, narrator: Narrator) -> Result<ServerChoice, Stop> {
    if let Some(given) = ServerChoice::given(arguments.server.as_deref(), &arguments.command, variables)? {
        return Ok(given);
    }
    if let Some(found) = wizard::find_server(Wizard::start(true), variables)? {
        return Ok(found);
    }
    let notice = "No server was found here, so this tour uses the built-in demo.\n\
                  For your own: mcp-t quickstart -- COMMAND, or mcp-t quickstart URL";
    narrator.say(&paint(WARNING, notice));
    Ok(ServerChoice {
        file: demo::server()?,
        written: Some(demo::ID.to_owned()),
    })
}

struct Tour {
    arguments: Arguments,
    server: ServerChoice,
    inventory: ServerInventory,
    narrator: Narrator,
}

struct TourSuite {
    id: String,
    /// `None` if no case could be drafted.
    path: Option<PathBuf>,
    can_run: bool,
}

impl Tour {
    fn reading_tools(&self) -> Vec<String> {
        let policy = &self.inventory.server.policy;
        self.inventory
            .tools
            .iter()
            .filter(|tool| policy.only_reads(tool))
            .map(|tool| tool.name.clone())
            .collect()
    }

    fn describe_server(&self) {
        self.narrator.say(&format!(
            "It offers {} ({} read-only), {} and {}. Only read-only tools will be called.",
            text::count(self.inventory.tools.len(), "tool"),
            self.reading_tools().len(),
            text::count(self.inventory.resources.len(), "resource"),
            text::count(self.inventory.prompts.len(), "prompt"),
        ));
    }

    /// A run of the suite, with tools that write held back.
    fn config(&self, suite: &str) -> RunConfig {
        let mut config = RunConfig::new(suite);
        config.read_only = true;
        config.overrides.only_tools = Some(self.reading_tools());
        config.variables = self.arguments.variables.values.clone();
        config.login = default_login();
        config.command = self.arguments.command.clone();
        if config.command.is_empty() {
            let written = self.arguments.server.as_ref().or(self.server.written.as_ref());
            config.server = Some(written.unwrap_or(&self.server.file.id).clone());
        }
        config.server_argument = ServerChoice::written(config.server.as_deref(), &config.command);
        config
    }

    async fn run_suite(&self, config: RunConfig) -> Result<Finished, Problems> {
        Box::pin(execute_and_report(config, &Presentation::default(), self.narrator.0)).await
    }

    /// `None` if it was interrupted.
    async fn find_or_draft_suite(&self, environment: &Environment) -> Result<Option<TourSuite>, Stop> {
        let scope = Scope::new(false)?;
        let id = generate::default_id(&self.server, &self.inventory, "quickstart");
        if let Some(path) = scope.existing(SearchPath::Suites, &id).pop() {
            self.narrator.say(&paint(
                PLAIN,
                &format!("{} exists, and is used as it is.", path.display()),
            ));
            return Ok(Some(TourSuite {
                id,
                path: Some(path),
                can_run: true,
            }));
        }
        let Some(drafted) = signals::unless_interrupted(self.draft(environment)).await? else {
            return Ok(None);
        };
        let drafted = drafted?;
        let mut path = None;
        if !drafted.cases.is_empty() {
            let origin = drafted.origin();
            let file = generate::new_suite(&scope, &id, self.server.written.as_deref(), &origin, &drafted.cases)?;
            file.write()?;
            let cases = text::count(drafted.cases.len(), "case");
            self.narrator.say(&paint(
                PLAIN,
                &format!("Wrote {} with {cases}, drafted {origin}.", file.path.display()),
            ));
            path = Some(file.path);
        }
        for note in &drafted.notes {
            self.narrator.say(&paint(DIM, note));
        }
        let can_run = drafted.cases.iter().any(|case| case["skip"].is_null());
        Ok(Some(TourSuite { id, path, can_run }))
    }

    /// A newcomer's model may well fail, and should not cost them their first result.
    async fn draft(&self, environment: &Environment) -> Result<Drafted, Problems> {
        let (_, variables) = self.arguments.variables.load()?;
        let access = ServerAccess::new(self.server.file.clone(), None, &variables)?;
        let options = |count| GenerateOptions {
            access: &access,
            calls: Calls::Declared,
            focus: None,
            count: Some(count),
            includes_writes: false,
            existing: None,
        };
        let drafting = &self.arguments.drafting;
        let count = if drafting.model(environment)?.is_some() {
            CASES_BY_MODEL
        } else {
            CASES_BY_SCHEMA
        };
        let failure = match drafting.draft(&self.inventory, &options(count), environment).await {
            Ok(drafted) => return Ok(drafted),
            Err(problems) => problems,
        };
        let without_model = Drafting {
            model: None,
            no_model: true,
            model_timeout: None,
        };
        let mut drafted = without_model
            .draft(&self.inventory, &options(CASES_BY_SCHEMA), environment)
            .await?;
        drafted.notes.push(format!("These need no model, since {failure}"));
        Ok(drafted)
    }

    fn suggest_next_steps(&self) {
        let place = paint(PLAIN, "test_results/runs, as JSON and Markdown. Next:");
        self.narrator
            .say(&format!("\n{} {place}", paint(BOLD, "The results are in")));
        let mut steps = vec![("mcp-t show run".to_owned(), "read the last run")];
        // A server whose command holds a secret cannot be named here.
        if let Some(written) = &self.server.written {
            let server = text::shell_line([written.as_str()]);
            steps.push((format!("mcp-t run security {server}"), "probe for vulnerabilities"));
            steps.push((format!("mcp-t generate {server}"), "draft cases for every tool"));
        }
        for (command, purpose) in steps {
            self.narrator.say(&format!(
                "  {}  {}",
                paint(PLAIN, &command),
                paint(DIM, &format!("# {purpose}"))
            ));
        }
    }
}
