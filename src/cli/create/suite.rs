//! `mcp-t create suite` and its short forms.

use crate::author::templates::{self, Template};
use crate::author::{Scope, storable, title};
use crate::cli::destination::{DestinationFlags, ask_id};
use crate::cli::wizard::{Stop, Wizard};
use crate::cli::written::{Written, run_command};
use crate::suite::SearchPath;
use crate::suite::file::Problem;
use crate::util::text;

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    destination: DestinationFlags,
    /// The name that reports show
    #[arg(long)]
    name: Option<String>,
    /// The server that the suite runs on: an id, a file, a URL or a quoted command line
    #[arg(long)]
    server: Option<String>,
}

pub fn create(template: Option<&str>, arguments: &Arguments) -> Result<Written, Stop> {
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
    let mut server = arguments.server.clone();
    if let Some(wizard) = wizard {
        if name.is_none() {
            name = Some(wizard.required("Its name in reports:", Some(&title(&id)))?);
        }
        if server.is_none() {
            server = ask_server(wizard, &destination.scope)?;
        }
    }
    let server = server.as_deref().map(storable).transpose()?;
    let file = template.suite(&destination.scope, &id, name.as_deref(), server)?;
    file.write()?;
    Ok(Written::created(vec![file.path], run_command(&id, server.is_some())))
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
