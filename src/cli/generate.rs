//! `mcp-t generate`

use std::time::Duration;

use serde::Serialize;

use super::destination::DestinationFlags;
use super::next_run::{run_command, validate_command};
use super::options::{self, VariableFlags};
use super::output::{Output, Printable};
use super::signals;
use super::wizard::{self, Stop, Wizard};
use super::written::Written;
use crate::author::ServerChoice;
use crate::author::generate::{
    Calls, Drafted, Drafter, DraftingEvent, GenerateOptions, Generated, SuiteChange, SuiteRequest,
};
use crate::llm::ModelName;
use crate::report::style;
use crate::report::style::{DIM, WARNING, paint};
use crate::servers::ServerInventory;
use crate::suite::Suite;
use crate::suite::file::{Field, Problem, Problems, Variables};
use crate::util::environment::Environment;
use crate::util::text;

#[derive(clap::Args)]
pub struct Arguments {
    /// A server's id, a file, a URL or a quoted command line; optional if the project has one
    server: Option<String>,
    /// The server as a command
    #[arg(last = true, conflicts_with = "server")]
    command: Vec<String>,
    #[command(flatten)]
    destination: DestinationFlags,
    /// What the cases should be about; without a model, words to look for in names and descriptions
    #[arg(long, value_name = "TEXT")]
    focus: Option<String>,
    /// The most cases to write
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    count: Option<u32>,
    /// Add cases for the tools that the suite does not cover yet, and change no other
    #[arg(long, conflicts_with = "force")]
    update: bool,
    /// Also draft and run cases that write, on records that they make themselves
    #[arg(long)]
    include_writes: bool,
    /// Call no tool and read no resource, so that no draft is tried
    #[arg(long)]
    no_calls: bool,
    /// Connect as one of the server's identities
    #[arg(long, value_name = "NAME")]
    identity: Option<String>,
    #[command(flatten)]
    drafting: Drafting,
    #[command(flatten)]
    variables: VariableFlags,
}

#[derive(clap::Args)]
pub struct Drafting {
    /// The model that drafts conversations
    #[arg(long, value_name = "PROVIDER/NAME", value_parser = ModelName::parse)]
    pub model: Option<ModelName>,
    /// Draft plain steps, which needs no key
    #[arg(long, conflicts_with = "model")]
    pub no_model: bool,
    /// How long one model request may take [default: 300s]
    #[arg(long, value_name = "TIME", value_parser = Field::parse_duration, conflicts_with = "no_model")]
    pub model_timeout: Option<Duration>,
}

impl Drafting {
    fn drafter<'a>(&self, environment: &'a Environment) -> Drafter<'a> {
        Drafter {
            model: self.model.clone(),
            no_model: self.no_model,
            model_timeout: self.model_timeout,
            environment,
            on_event: &show_event,
        }
    }

    pub fn model(&self, environment: &Environment) -> Result<Option<ModelName>, Problems> {
        self.drafter(environment).model()
    }

    pub async fn draft(
        &self,
        inventory: &ServerInventory,
        options: &GenerateOptions<'_>,
        environment: &Environment,
    ) -> Result<Drafted, Problems> {
        self.drafter(environment).draft(inventory, options).await
    }
}

fn show_event(event: DraftingEvent) {
    let line = match event {
        DraftingEvent::NoModelConfigured => paint(
            WARNING,
            "No model is configured, so plain steps are drafted from the schemas.\n\
             For conversations, set OPENAI_API_KEY or ANTHROPIC_API_KEY, or pass --model.",
        ),
        DraftingEvent::Started { model, tasks } => paint(
            DIM,
            &format!("Drafting with {model} in up to {}", text::count(tasks, "task")),
        ),
        DraftingEvent::Progress { done, tasks } => paint(DIM, &format!("{done}/{tasks} tasks")),
        DraftingEvent::Notice(notice) => paint(DIM, &notice.to_string()),
    };
    style::err(&line);
}

impl Arguments {
    /// The server that was given, or that of the suite to update, or one that is found.
    fn server(&self, to_update: Option<&Suite>, variables: &Variables) -> Result<ServerChoice, Stop> {
        if let Some(given) = ServerChoice::given(self.server.as_deref(), &self.command, variables)? {
            return Ok(given);
        }
        if let Some(suite) = to_update
            && !suite.servers.is_empty()
        {
            return Ok(ServerChoice {
                file: options::only_server(suite)?,
                written: None,
            });
        }
        let help = "name one: an id, a file, a URL, or `-- COMMAND`";
        let found = wizard::find_server(Wizard::start(true), variables)?;
        found.ok_or_else(|| Problem::new("there is no server to draft for").help(help).into())
    }

    fn next_command(&self, generated: &Generated) -> String {
        if !generated.names_server {
            return validate_command(&generated.id);
        }
        let mut command = run_command(&generated.id, None, self.drafting.model.as_ref());
        if generated.drafted.suits_read_only {
            command += " --read-only";
        }
        command
    }
}

pub async fn run(arguments: Arguments, output: Output) -> Result<u8, Stop> {
    let (environment, variables) = arguments.variables.load()?;
    let request = SuiteRequest {
        destination: arguments.destination.destination()?,
        update: arguments.update,
        focus: arguments.focus.as_deref(),
        count: arguments.count.map(|count| count as usize),
        includes_writes: arguments.include_writes,
        calls: if arguments.no_calls {
            Calls::None
        } else {
            Calls::Reading
        },
        identity: arguments.identity.as_deref(),
        variables: &variables,
    };
    let to_update = request.check_id()?;
    let server = arguments.server(to_update.as_ref(), &variables)?;
    let generate = async {
        let generated = request
            .generate(&server, &arguments.drafting.drafter(&environment))
            .await?;
        let next = arguments.next_command(&generated);
        Ok(output.print(&GenerateResult { generated, next }))
    };
    Ok(signals::or_interrupted(generate).await?)
}

struct GenerateResult {
    generated: Generated,
    next: String,
}

impl Serialize for GenerateResult {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let Generated { id, path, drafted, .. } = &self.generated;
        let document = serde_json::json!({
            "files": [path],
            "suite_id": id,
            "model": drafted.model,
            "cases": drafted.cases.len(),
            "skipped": drafted.skipped(),
            "summary": drafted.summary,
            "notes": drafted.notes,
            "next": self.next,
        });
        document.serialize(serializer)
    }
}

impl Printable for GenerateResult {
    fn render(&self) -> Vec<String> {
        let Generated {
            path, change, drafted, ..
        } = &self.generated;
        let verb = match change {
            SuiteChange::Created => "Created",
            SuiteChange::Extended => "Added to",
            SuiteChange::Unchanged => "Kept",
        };
        Written::new(verb, vec![path.clone()], &self.next)
            .with_notes([summary(drafted)])
            .with_notes(&drafted.notes)
            .render()
    }
}

fn summary(drafted: &Drafted) -> String {
    if drafted.cases.is_empty() {
        return "Every tool that was asked for already has a case.".to_owned();
    }
    let summary = format!(
        "{} drafted {}.",
        text::count(drafted.cases.len(), "case"),
        drafted.origin()
    );
    match drafted.skipped() {
        0 => summary,
        skipped => format!(
            "{summary} Switched off with `skip`: {skipped}, each with its reason; \
             --include-writes switches on those that may write."
        ),
    }
}
