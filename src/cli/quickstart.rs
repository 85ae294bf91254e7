//! `mcp-t quickstart`

use serde_json::{Value, json};

use super::generate::{Drafted, Drafting, default_id};
use super::options::{Choice, VariableFlags};
use super::wizard::{Stop, Wizard};
use super::{Output, run, signals};
use crate::author::generate::GenerateOptions;
use crate::author::{Scope, generate};
use crate::report::style;
use crate::report::style::{BOLD, DIM, PLAIN, WARNING, paint};
use crate::run::Overrides;
use crate::servers::ServerInventory;
use crate::suite::file::Problems;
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

impl Arguments {
    /// A newcomer's model may well fail, and should not cost them their first result.
    async fn draft(&self, offer: &ServerInventory, environment: &Environment) -> Result<Drafted, Problems> {
        let generate_options =
            |count| GenerateOptions { focus: None, count: Some(count), includes_writes: false, existing: None };
        let count = if self.drafting.model(environment)?.is_some() { CASES_BY_MODEL } else { CASES_BY_SCHEMA };
        let failure = match self.drafting.draft(offer, &generate_options(count), environment).await {
            Ok(drafted) => return Ok(drafted),
            Err(problems) => problems,
        };
        let plain = Drafting { model: None, no_model: true };
        let mut drafted = plain.draft(offer, &generate_options(CASES_BY_SCHEMA), environment).await?;
        drafted.notes.push(format!("These need no model, since {failure}"));
        Ok(drafted)
    }

    /// Runs a suite as `mcp-t run` does, with tools that write held back.
    async fn run(
        &self,
        suite: &str,
        choice: &Choice,
        readers: &[String],
        output: Output,
    ) -> Result<super::conclusion::Finished, Stop> {
        let mut words = vec![suite.to_owned(), "--read-only".to_owned()];
        words.extend(self.variables.values.iter().map(|(name, value)| format!("--var={name}={value}")));
        words
            .extend(self.drafting.model.iter().filter(|_| suite != COMPLIANCE).map(|model| format!("--model={model}")));
        match &self.command[..] {
            [] => words.push(self.server.clone().or(choice.written.clone()).unwrap_or_else(|| choice.file.id.clone())),
            command => words.extend([&["--".to_owned()], command].concat()),
        }
        Ok(run::within_another_command(
            &words,
            Overrides { only_tools: Some(readers.to_vec()), ..Overrides::default() },
            output,
        )
        .await?)
    }
}

pub async fn run(arguments: Arguments, output: Output) -> Result<u8, Stop> {
    let (environment, variables) = arguments.variables.load()?;
    let say = |line: &str| if output.json { style::err(line) } else { style::out(line) };
    let heading =
        |number: usize, title: &str| say(&format!("\n{} {}", paint(DIM, &format!("{number}/4")), paint(BOLD, title)));
    let found = match Choice::given(arguments.server.as_deref(), &arguments.command, &variables)? {
        None => Choice::found(Wizard::start(true), &variables)?,
        given => given,
    };
    if found.is_none() {
        say(&paint(
            WARNING,
            "No server was found here, so this tour uses the built-in demo.\nFor your own: mcp-t quickstart -- COMMAND, or mcp-t quickstart URL",
        ));
    }
    let choice =
        found.map_or_else(|| demo::server().map(|file| Choice { file, written: Some(demo::ID.to_owned()) }), Ok)?;
    heading(1, &format!("Connecting to {}", choice.file.name));
    let Some(offer) =
        signals::unless_interrupted(ServerInventory::of(&choice.file, &Caller::default(), &variables)).await?
    else {
        return Ok(130);
    };
    let (offer, scope) = (offer?, Scope::new(false)?);
    let readers: Vec<String> =
        offer.tools.iter().filter(|tool| offer.server.policy.only_reads(tool)).map(|tool| tool.name.clone()).collect();
    let (resources, prompts) =
        (text::count(offer.resources.len(), "resource"), text::count(offer.prompts.len(), "prompt"));
    say(&format!(
        "It offers {} ({} read-only), {resources} and {prompts}. Only read-only tools will be called.",
        text::count(offer.tools.len(), "tool"),
        readers.len()
    ));

    heading(2, "Checking that it follows the protocol");
    let mut runs = vec![arguments.run(COMPLIANCE, &choice, &readers, output).await?];
    if runs[0].code == 130 {
        return Ok(130);
    }

    heading(3, "Drafting a small suite");
    let id = default_id(&choice, &offer, "quickstart");
    let (mut path, mut can_run) = (scope.existing(SearchPath::Suites, &id).pop(), true);
    if let Some(path) = &path {
        say(&paint(PLAIN, &format!("{} exists, and is used as it is.", path.display())));
    } else {
        let Some(drafted) = signals::unless_interrupted(arguments.draft(&offer, &environment)).await? else {
            return Ok(130);
        };
        let drafted = drafted?;
        can_run = drafted.cases.iter().any(|case| case["skip"].is_null());
        if !drafted.cases.is_empty() {
            let file = generate::new_suite(&scope, &id, choice.written.as_deref(), &drafted.origin(), &drafted.cases)?;
            file.write()?;
            say(&paint(
                PLAIN,
                &format!(
                    "Wrote {} with {}, drafted {}.",
                    file.path.display(),
                    text::count(drafted.cases.len(), "case"),
                    drafted.origin()
                ),
            ));
            path = Some(file.path);
        }
        drafted.notes.iter().for_each(|note| say(&paint(DIM, note)));
    }

    heading(4, "Running it");
    match can_run {
        true => runs.push(arguments.run(&id, &choice, &readers, output).await?),
        false => say(&paint(
            WARNING,
            "No case can run, since no tool is marked read-only. Remove `skip` from those that are safe.",
        )),
    }
    let code = [130, 1, 2].into_iter().find(|code| runs.iter().any(|run| run.code == *code)).unwrap_or(0);
    if output.json {
        let runs: Value =
            runs.iter().map(|run| json!({"path": run.path, "exit_code": run.code, "summary": run.summary})).collect();
        style::json(&json!({"server": choice.file.name, "suite": path, "runs": runs}));
    }
    let server = choice.written.as_deref().map_or("SERVER".to_owned(), |written| text::shell_line([written]));
    say(&format!(
        "\n{} {}",
        paint(BOLD, "The results are in"),
        paint(PLAIN, "test_results/runs, as JSON and Markdown. Next:")
    ));
    let next = [
        ("mcp-t show run".to_owned(), "read the last run"),
        (format!("mcp-t run security {server}"), "probe for vulnerabilities"),
        (format!("mcp-t generate {server}"), "draft cases for every tool"),
    ];
    next.iter()
        .for_each(|(command, what)| say(&format!("  {}  {}", paint(PLAIN, command), paint(DIM, &format!("# {what}")))));
    Ok(code)
}
