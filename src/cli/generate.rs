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
    Calls, Drafted, Drafter, DraftingEvent, GenerateOptions, Generated, SuiteChange, SuiteRequest, Summary,
};
use crate::llm::ModelName;
use crate::report::style;
use crate::report::style::{DIM, WARNING, paint};
use crate::servers::ServerInventory;
use crate::suite::Suite;
use crate::suite::file::{Field, Problem, Problems, Variables};
use crate::util::environment::Environment;
use crate::util::{secrets, text};

/// How many names or reasons the summary shows of one list.
const MAX_NAMED: usize = 30;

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
            "No model is configured, so plain steps are drafted.\n\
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

    /// A command that works as it is typed, with all that this one needed in order to reach the server.
    fn next_command(&self, generated: &Generated) -> String {
        let drafted = &generated.drafted;
        let path = generated.path.to_string_lossy();
        // A suite of the project would come before a global one with its id.
        let suite = if self.destination.global { &*path } else { &generated.id };
        let mut flags = Vec::new();
        if drafted.suits_read_only {
            flags.push("--read-only".to_owned());
        }
        if let Some(timeout) = self.drafting.model_timeout.filter(|_| drafted.model.is_some()) {
            flags.extend(["--model-timeout".to_owned(), format!("{}s", timeout.as_secs_f64())]);
        }
        for (name, value) in &self.variables.values {
            flags.extend(["--var".to_owned(), format!("{name}={value}")]);
        }
        let flags = text::shell_line(flags.iter().map(String::as_str));
        let is_all_skipped = !drafted.cases.is_empty() && drafted.skipped() == drafted.cases.len();
        // A secret would be hidden in the hint, which would then not work.
        if !generated.names_server || is_all_skipped || !secrets::find(&flags).is_empty() {
            return validate_command(suite);
        }
        let command = run_command(suite, None, self.drafting.model.as_ref());
        format!("{command} {flags}").trim_end().to_owned()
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
            .with_notes(summary_notes(drafted))
            .with_notes(&drafted.notes)
            .render()
    }
}

/// What became of the drafts, a paragraph for each thing to know.
fn summary_notes(drafted: &Drafted) -> Vec<String> {
    let summary = &drafted.summary;
    let mut notes = Vec::new();
    if !summary.called.is_empty() {
        notes.push(format!("Called {}.", named(summary.called.iter())));
    }
    if drafted.cases.is_empty() && summary.dropped.is_empty() {
        notes.push("Every tool that was asked for already has a case.".to_owned());
        return notes;
    }
    notes.push(counts(drafted));
    for dropped in summary.dropped.iter().take(MAX_NAMED) {
        notes.push(format!("Dropped {}: {}", dropped.label, dropped.reason));
    }
    if !summary.uncovered.is_empty() {
        notes.push(format!("Not covered: {}.", named(summary.uncovered.iter())));
    }
    if summary.known_failures > 0 {
        let cases = text::count(summary.known_failures, "case");
        notes.push(format!(
            "The server accepts input that its schema forbids; see `known_failure` in {cases}."
        ));
    }
    for fault in &summary.faults {
        notes.push(format!("Found a fault, so {} fails: {}.", fault.test_id, fault.reason));
    }
    notes
}

fn counts(drafted: &Drafted) -> String {
    let Summary {
        kept,
        repaired,
        untried,
        dropped,
        ..
    } = &drafted.summary;
    let cases = text::count(drafted.cases.len(), "case");
    let mut counts = format!(
        "{cases} drafted {}: {kept} kept after running, {repaired} of them repaired; {} dropped",
        drafted.origin(),
        dropped.len()
    );
    if *untried > 0 {
        counts += &format!("; {untried} not tried");
    }
    if drafted.skipped() > 0 {
        counts += &format!("; {} with `skip` and its reason", drafted.skipped());
    }
    counts + "."
}

fn named<'a>(names: impl ExactSizeIterator<Item = &'a String>) -> String {
    let others = names.len().saturating_sub(MAX_NAMED);
    let named = names.take(MAX_NAMED).map(String::as_str).collect::<Vec<_>>().join(", ");
    if others == 0 {
        named
    } else {
        format!("{named} and {others} more, which --json lists")
    }
}
