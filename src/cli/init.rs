//! `mcp-t init`

use std::path::PathBuf;

use super::options::storable;
use super::wizard::{Stop, Wizard};
use super::{Outcome, Output, create, wizard};
use crate::author::project;
use crate::author::project::Layout;
use crate::util::text;

#[derive(clap::Args)]
pub struct Arguments {
    /// The project's folder; the current one if left out
    #[arg(value_name = "DIR")]
    folder: Option<PathBuf>,
    /// How much to lay out; standard if left out
    #[arg(long)]
    template: Option<Layout>,
    /// The server that the suites run on, in place of the demo
    #[arg(long)]
    server: Option<String>,
    /// Replace files that exist
    #[arg(long)]
    force: bool,
}

pub fn run(arguments: &Arguments, output: Output) -> Outcome {
    let lay_out = || -> Result<u8, Stop> {
        let choices = [
            "standard   a suite of each kind, and a server's file",
            "minimal    one suite that needs no model",
            "full       also the prompts and a template, to edit",
        ];
        let asked = Wizard::start(arguments.template.is_none())
            .map(|wizard| wizard.choose("How much should be laid out?", &choices))
            .transpose()?;
        let layout =
            arguments.template.unwrap_or([Layout::Standard, Layout::Minimal, Layout::Full][asked.unwrap_or(0)]);
        let folder = arguments.folder.clone().unwrap_or_default();
        let paths =
            project::lay_out(&folder, layout, arguments.server.as_deref().map(storable).transpose()?, arguments.force)?;
        let note =
            "The suites run on the demo server until you set MCP_SERVER, or name a server after the suite.".to_owned();
        let enter = arguments
            .folder
            .as_ref()
            .map(|folder| format!("{} && ", text::shell_line(["cd", &folder.to_string_lossy()])))
            .unwrap_or_default();
        let paths: Vec<_> = paths.iter().map(PathBuf::as_path).collect();
        create::report(
            output,
            "Created",
            &paths,
            &Vec::from_iter(arguments.server.is_none().then_some(note)),
            &format!("{enter}mcp-t run smoke"),
        );
        Ok(0)
    };
    wizard::finish(lay_out())
}
