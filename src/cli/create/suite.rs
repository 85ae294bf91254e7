//! `mcp-t create suite` and its short forms.

use serde_json::Value;

use crate::author::templates::{self, Template};
use crate::author::{Scope, ServerChoice, storable, template_tools, title};
use crate::cli::destination::{DestinationFlags, ask_id};
use crate::cli::next_run::run_command;
use crate::cli::signals;
use crate::cli::wizard::{Stop, Wizard};
use crate::cli::written::Written;
use crate::suite::SearchPath;
use crate::suite::file::{Problem, Problems, Variables};
use crate::util::environment::Environment;
use crate::util::text;

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    destination: DestinationFlags,
    /// The name that reports show
    #[arg(long)]
    name: Option<String>,
    /// The server that the suite runs on: an id, a file, a URL or a quoted command line
    server: Option<String>,
    /// The same as SERVER
    #[arg(long = "server", value_name = "SERVER", conflicts_with = "server")]
    server_flag: Option<String>,
    /// The server as a command
    #[arg(last = true, conflicts_with_all = ["server", "server_flag"])]
    command: Vec<String>,
}

impl Arguments {
    /// As the suite will name it.
    fn server(&self) -> Result<Option<String>, Problem> {
        if self.command.is_empty() {
            return Ok(self.server.clone().or(self.server_flag.clone()));
        }
        storable(&text::shell_line(self.command.iter().map(String::as_str)))?;
        let problem = Problem::new("this command cannot be written as one line");
        let problem = problem.help("make a file for it with `mcp-t create server`, and name that");
        ServerChoice::written(None, &self.command).map(Some).ok_or(problem)
    }
}

pub async fn create(template: Option<&str>, arguments: &Arguments) -> Result<Written, Stop> {
    let wizard = Wizard::start(template.is_none() || arguments.destination.id.is_none());
    let template = match template {
        Some(name) => templates::find(name, SearchPath::Suites)?,
        None => ask_template(wizard)?,
    };
    let destination = arguments.destination.destination()?;
    let id = ask_id(
        &destination,
        SearchPath::Suites,
        &format!("{}-tests", template.name),
        wizard,
    )?;
    let mut name = arguments.name.clone();
    let mut server = arguments.server()?;
    if let Some(wizard) = wizard {
        if name.is_none() {
            name = Some(wizard.required("Its name in reports:", Some(&title(&id)))?);
        }
        if server.is_none() {
            server = ask_server(wizard, &destination.scope)?;
        }
    }
    let server = server.as_deref().map(storable).transpose()?;
    let mut notes = Vec::new();
    let mut tools = Vec::new();
    match server {
        Some(server) if template.uses_tools() => match signals::unless_interrupted(tools_of(server)).await? {
            Some(Ok(listed)) => tools = listed,
            // A suite may be written before its server runs.
            Some(Err(problems)) => notes.push(format!("It has no cases for the server's tools: {problems}")),
            None => return Err(Stop::Aborted),
        },
        Some(_) => {}
        None => notes.push(format!(
            "It names no server, so give one when you run it: mcp-t run {id} SERVER"
        )),
    }
    let file = template.suite(&destination.scope, &id, name.as_deref(), server, &tools)?;
    file.write()?;
    if !tools.is_empty() {
        let tools = text::count(tools.len(), "tool");
        notes.push(format!(
            "It is filled in for the server's {tools}. Each `skip` says what its case still needs."
        ));
    }
    Ok(Written::created(vec![file.path], run_command(&id, None, None)).with_notes(notes))
}

async fn tools_of(server: &str) -> Result<Vec<Value>, Problems> {
    let variables = Variables::new(&[], Environment::load()?.into());
    template_tools::of_server(server, &variables).await
}

fn ask_template(wizard: Option<Wizard>) -> Result<Template, Stop> {
    let known = templates::of_suites();
    let Some(wizard) = wizard else {
        let names = text::suggest("", known.iter().map(|template| template.name.as_str()));
        let problem = Problem::new("there is no terminal on which to ask for the kind of suite");
        return Err(problem.help(format!("pass --template NAME; {names}")).into());
    };
    let labelled = |template: Template| (format!("{:15} {}", template.name, template.about), template);
    wizard.pick(
        "What kind of suite?",
        &known.into_iter().map(labelled).collect::<Vec<_>>(),
    )
}

fn ask_server(wizard: Wizard, scope: &Scope) -> Result<Option<String>, Stop> {
    let files = SearchPath::Servers.files(scope.is_global);
    let mut choices: Vec<_> = files.into_iter().map(|(id, _)| (id.clone(), Some(id))).collect();
    if choices.is_empty() {
        return Ok(None);
    }
    choices.push(("whichever is named for a run".to_owned(), None));
    wizard.pick("Which server does it run on?", &choices)
}
