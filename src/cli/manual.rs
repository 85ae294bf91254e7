//! `mcp-t schema`, `mcp-t completions` and `mcp-t man`: what editors, shells and `man` need to know of us.

use clap::CommandFactory;
use serde_json::json;

use super::{Cli, Outcome, Output};
use crate::report::style;
use crate::suite::schema;

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum FileKind {
    Suite,
    Server,
}

pub fn schema(kind: FileKind) -> Outcome {
    style::json(&match kind {
        FileKind::Suite => schema::suite(),
        FileKind::Server => schema::server(),
    });
    Ok(0)
}

fn print(text: &[u8], output: Output) -> Outcome {
    let text = String::from_utf8_lossy(text);
    if output.json {
        style::json(&json!({"text": text}))
    } else {
        style::out(text.trim_end())
    }
    Ok(0)
}

pub fn completions(shell: clap_complete::Shell, output: Output) -> Outcome {
    let mut script = Vec::new();
    // The Bash script completes no subcommand if the program's name has a hyphen, so that name goes in afterwards.
    let name = if shell == clap_complete::Shell::Bash { "mcp_t" } else { "mcp-t" };
    clap_complete::generate(shell, &mut Cli::command(), name, &mut script);
    print(String::from_utf8_lossy(&script).replace(" mcp_t\n", " mcp-t\n").as_bytes(), output)
}

/// One page, with a section for each command.
pub fn man(output: Output) -> Outcome {
    fn commands(parent: &clap::Command, page: &mut Vec<u8>) -> std::io::Result<()> {
        for command in parent.get_subcommands() {
            let (man, mut section) = (clap_mangen::Man::new(command.clone()), Vec::new());
            man.render_synopsis_section(&mut section)?;
            man.render_description_section(&mut section)?;
            man.render_options_section(&mut section)?;
            let body = String::from_utf8_lossy(&section).replace(".SH ", ".SS ");
            page.extend(
                format!(".SH \"{}\"\n{body}", command.get_bin_name().unwrap_or_default().to_uppercase()).bytes(),
            );
            commands(command, page)?;
        }
        Ok(())
    }
    let (mut root, mut page) = (Cli::command().disable_help_subcommand(true), Vec::new());
    root.build();
    let man = clap_mangen::Man::new(root.clone());
    let sections = [
        clap_mangen::Man::render_title,
        clap_mangen::Man::render_name_section,
        clap_mangen::Man::render_synopsis_section,
        clap_mangen::Man::render_options_section,
        clap_mangen::Man::render_extra_section,
    ];
    sections
        .iter()
        .try_for_each(|render| render(&man, &mut page))
        .and_then(|()| commands(&root, &mut page))
        .map_err(|error| error.to_string())?;
    print(&page, output)
}
