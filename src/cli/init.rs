//! `mcp-t init`

use std::path::PathBuf;

use super::output::Output;
use super::wizard::{Stop, Wizard};
use super::written::Written;
use crate::author::project::{self, Layout};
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

fn ask_layout(wizard: Wizard) -> Result<Layout, Stop> {
    let choices = [
        ("standard   a suite of each kind, and a server's file", Layout::Standard),
        ("minimal    one suite that needs no model", Layout::Minimal),
        ("full       also the prompts and a template, to edit", Layout::Full),
    ];
    wizard.pick("How much should be laid out?", &choices)
}

pub fn run(arguments: &Arguments, output: Output) -> Result<u8, Stop> {
    let layout = match Wizard::start(arguments.template.is_none()) {
        Some(wizard) => ask_layout(wizard)?,
        None => arguments.template.unwrap_or(Layout::Standard),
    };
    let folder = arguments.folder.clone().unwrap_or_default();
    let paths = project::lay_out(&folder, layout, arguments.server.as_deref(), arguments.force)?;

    let mut written = Written::created(paths, "mcp-t run smoke");
    if let Some(folder) = &arguments.folder {
        written.next = format!(
            "{} && {}",
            text::shell_line(["cd", &folder.to_string_lossy()]),
            written.next
        );
    }
    if arguments.server.is_none() {
        let note = "The suites run on the demo server until you set MCP_SERVER, or name a server after the suite.";
        written.notes.push(note.to_owned());
    }
    Ok(output.print(&written))
}
