//! `mcp-t create`

mod case;
mod server;
mod suite;

use std::path::Path;

use serde_json::json;

use super::wizard::{Stop, Wizard};
use super::{Outcome, Output, wizard};
use crate::author::{Scope, check_id};
use crate::record::Status;
use crate::report::style;
use crate::report::style::{BOLD, DIM, PLAIN, paint};
use crate::suite::SearchPath;

#[derive(clap::Args)]
pub struct Arguments {
    #[command(subcommand)]
    what: What,
}

#[derive(clap::Subcommand)]
enum What {
    /// A suite, from a template
    Suite {
        /// conversational, deterministic, compliance, security, or NAME for templates/NAME.yaml.hbs
        #[arg(long, value_name = "NAME")]
        template: Option<String>,
        #[command(flatten)]
        arguments: suite::Arguments,
    },
    /// A suite in which a simulated user talks to an agent
    Conversational(suite::Arguments),
    /// A suite that checks the protocol
    Compliance(suite::Arguments),
    /// A suite that probes for vulnerabilities
    Security(suite::Arguments),
    /// A server's file, or those of an editor's MCP configuration
    Server(Box<server::Arguments>),
    /// A case at the end of a suite, whose file otherwise stays as it is
    TestCase(Box<case::Arguments>),
}

// Where a new file goes.
#[derive(clap::Args)]
pub struct Destination {
    /// The id, which is the file's name
    #[arg(long, value_parser = check_id)]
    pub id: Option<String>,
    /// Write to the global folder, for all projects
    #[arg(long)]
    pub global: bool,
    /// Replace a file that has this id
    #[arg(long)]
    pub force: bool,
}

impl Destination {
    /// An id that may be written to: the flag's, the user's answer, or `default`.
    pub fn id(&self, store: SearchPath, default: &str, wizard: Option<Wizard>) -> Result<(Scope, String), Stop> {
        let scope = Scope::new(self.global)?;
        let (within, force) = (scope.clone(), self.force);
        let is_free = move |written: &str| match (check_id(written)?, force) {
            (id, false) if !within.existing(store, &id).is_empty() => {
                Err(format!("there already is a {} with this id", store.noun()))
            }
            (id, _) => Ok(id),
        };
        let id = match (&self.id, wizard) {
            (Some(id), _) => id.clone(),
            (None, Some(wizard)) => wizard.checked("Its id:", Some(default), is_free)?,
            (None, None) => default.to_owned(),
        };
        if !self.force {
            scope.refuse_existing(store, &id)?;
        }
        Ok((scope, id))
    }
}

pub fn run(arguments: Arguments, output: Output) -> Outcome {
    wizard::finish(match arguments.what {
        What::Suite { template, arguments } => suite::run(template.as_deref(), &arguments, output),
        What::Conversational(arguments) => suite::run(Some("conversational"), &arguments, output),
        What::Compliance(arguments) => suite::run(Some("compliance"), &arguments, output),
        What::Security(arguments) => suite::run(Some("security"), &arguments, output),
        What::Server(arguments) => server::run(&arguments, output),
        What::TestCase(arguments) => case::run(&arguments, output),
    })
}

/// What a command wrote, what the user should know of it, and the command to try next.
pub fn report(output: Output, verb: &str, paths: &[&Path], notes: &[String], next: &str) {
    if output.json {
        return style::json(&crate::util::secrets::redacted_document(
            json!({"files": paths, "notes": notes, "next": next}),
        ));
    }
    for path in paths {
        style::out(&format!(
            "{} {verb} {}",
            paint(style::of(Status::Passed), "✓"),
            paint(BOLD, &path.display().to_string())
        ));
    }
    notes.iter().for_each(|note| style::out(&style::indent(&style::wrap(&paint(PLAIN, note), 2), "  ")));
    style::out(&format!("{} {}", paint(DIM, "Next:"), paint(PLAIN, next)));
}
