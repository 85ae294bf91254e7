//! `mcp-t schema`, `mcp-t completions` and `mcp-t man`: what editors, shells and `man` need to know of us.

use std::io::{self, Write};

use clap_complete::Shell;
use clap_mangen::Man;
use serde::Serialize;

use super::output::{Outcome, Output, Printable, SUCCESS};
use crate::report::style;
use crate::suite::file::Problem;
use crate::suite::schema;

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum FileKind {
    Suite,
    Server,
}

/// The schema is JSON with or without `--json`.
pub fn schema(kind: FileKind) -> Outcome {
    style::json(&match kind {
        FileKind::Suite => schema::suite(),
        FileKind::Server => schema::server(),
    });
    Ok(SUCCESS)
}

#[derive(Serialize)]
struct Document {
    text: String,
}

impl Printable for Document {
    fn render(&self) -> Vec<String> {
        vec![self.text.trim_end().to_owned()]
    }
}

pub fn completions(mut root: clap::Command, shell: Shell, output: Output) -> Outcome {
    // The Bash script completes no subcommand if the program's name has a hyphen, so that name goes in afterwards.
    let name = if shell == Shell::Bash { "mcp_t" } else { "mcp-t" };
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut root, name, &mut script);
    let text = String::from_utf8_lossy(&script).replace(" mcp_t\n", " mcp-t\n");
    Ok(output.print(&Document { text }))
}

pub fn man(root: clap::Command, output: Output) -> Outcome {
    let page = man_page(root).map_err(|error| Problem::new(error.to_string()))?;
    Ok(output.print(&Document {
        text: String::from_utf8_lossy(&page).into_owned(),
    }))
}

/// One page, with a section for each command.
fn man_page(root: clap::Command) -> io::Result<Vec<u8>> {
    let mut root = root.disable_help_subcommand(true);
    root.build();
    let man = Man::new(root.clone());
    let mut page = Vec::new();
    man.render_title(&mut page)?;
    man.render_name_section(&mut page)?;
    man.render_synopsis_section(&mut page)?;
    man.render_options_section(&mut page)?;
    man.render_extra_section(&mut page)?;
    write_subcommands(&root, &mut page)?;
    Ok(page)
}

fn write_subcommands(parent: &clap::Command, page: &mut Vec<u8>) -> io::Result<()> {
    for command in parent.get_subcommands() {
        let man = Man::new(command.clone());
        let mut sections = Vec::new();
        man.render_synopsis_section(&mut sections)?;
        man.render_description_section(&mut sections)?;
        man.render_options_section(&mut sections)?;
        if command.get_after_help().is_some() {
            man.render_extra_section(&mut sections)?;
        }
        let title = command.get_bin_name().unwrap_or_default().to_uppercase();
        let subsections = String::from_utf8_lossy(&sections).replace(".SH ", ".SS ");
        write!(page, ".SH \"{title}\"\n{subsections}")?;
        write_subcommands(command, page)?;
    }
    Ok(())
}
