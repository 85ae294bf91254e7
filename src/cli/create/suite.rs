//! `mcp-t create suite` and its short forms.

use super::{Destination, report};
use crate::author::templates;
use crate::cli::Output;
use crate::cli::options::storable;
use crate::cli::wizard::{Stop, Wizard};
use crate::suite::SearchPath;
use crate::suite::file::Problem;
use crate::util::text;

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    destination: Destination,
    /// The name that reports show
    #[arg(long)]
    name: Option<String>,
    /// The server that the suite runs on: an id, a file, a URL or a quoted command line
    #[arg(long)]
    server: Option<String>,
}

pub fn run(template: Option<&str>, arguments: &Arguments, output: Output) -> Result<u8, Stop> {
    let (wizard, mut known) =
        (Wizard::start(template.is_none() || arguments.destination.id.is_none()), templates::of_suites());
    let template = match (template, wizard) {
        (Some(name), _) => templates::find(name, SearchPath::Suites)?,
        (None, Some(wizard)) => {
            let choices: Vec<String> =
                known.iter().map(|template| format!("{:15} {}", template.name, template.about)).collect();
            known.swap_remove(wizard.choose("What kind of suite?", &choices)?)
        }
        (None, None) => {
            let help = format!(
                "pass --template NAME; {}",
                text::suggest("", known.iter().map(|template| template.name.as_str()))
            );
            return Err(Problem::new("there is no terminal on which to ask for the kind of suite").help(help).into());
        }
    };
    let (scope, id) = arguments.destination.id(SearchPath::Suites, &format!("{}-tests", template.name), wizard)?;
    let (mut name, mut server) = (arguments.name.clone(), arguments.server.clone());
    if let Some(wizard) = wizard {
        if name.is_none() {
            name = Some(wizard.required("Its name in reports:", Some(&templates::title(&id)))?);
        }
        let ids: Vec<String> = SearchPath::Servers.files(scope.is_global).into_iter().map(|(id, _)| id).collect();
        if server.is_none() && !ids.is_empty() {
            server = ids
                .get(wizard.choose(
                    "Which server does it run on?",
                    &[&ids[..], &["whichever is named for a run".to_owned()]].concat(),
                )?)
                .cloned();
        }
    }
    let file = template.suite(&scope, &id, name.as_deref(), server.as_deref().map(storable).transpose()?)?;
    file.write()?;
    report(
        output,
        "Created",
        &[&file.path],
        &[],
        &format!("mcp-t run {id}{}", if server.is_some() { "" } else { " SERVER" }),
    );
    Ok(0)
}
