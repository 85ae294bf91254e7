//! `mcp-t docs`

use std::path::PathBuf;

use serde::Serialize;

use super::options::{ServerArguments, StoreFlag};
use super::output::{Outcome, Output, Printable, warn_left_out};
use crate::report::manual::Manual;
use crate::report::style;
use crate::report::style::{PLAIN, WARNING, paint};
use crate::toolbox::docs::ManualMaterial;
use crate::util::files::overwrite::{self, Artifact};
use crate::util::{files, text};

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    #[value(alias = "md")]
    Markdown,
    Html,
}

impl Format {
    fn file_name(self) -> &'static str {
        match self {
            Self::Markdown => "index.md",
            Self::Html => "index.html",
        }
    }
}

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    server: ServerArguments,
    #[arg(long, default_value = "markdown", ignore_case = true)]
    format: Format,
    /// The folder for index.md or index.html, in place of stdout
    #[arg(short, long, value_name = "DIR")]
    output: Option<PathBuf>,
    /// Replace a file there that mcp-t did not write, or that was edited since
    #[arg(long, requires = "output")]
    force: bool,
    /// Take no examples from stored runs, which may hold real data
    #[arg(long)]
    no_examples: bool,
    #[command(flatten)]
    store: StoreFlag,
}

pub async fn run(arguments: Arguments, output: Output) -> Outcome {
    let access = arguments.server.access()?;
    let store = arguments.store.store()?;
    let path = arguments
        .output
        .as_ref()
        .map(|folder| folder.join(arguments.format.file_name()));
    if let Some(path) = &path {
        overwrite::check(path, Artifact::Stamped, arguments.force)?;
    }
    let material = ManualMaterial::gather(&access, (!arguments.no_examples).then_some(&store)).await?;
    for error in &material.unreadable_runs {
        warn_left_out(error);
    }
    for warning in &material.inventory.warnings {
        style::err(&paint(WARNING, warning));
    }
    let manual = Manual::of(&access.file.name, &material.inventory, &material.examples);
    let text = match arguments.format {
        Format::Markdown => manual.markdown(),
        Format::Html => manual.html(),
    };
    let mut result = DocsResult {
        files: Vec::new(),
        tools: material.inventory.tools.len(),
        examples: material.examples.len(),
        text: None,
    };
    match path {
        Some(path) => {
            files::write_text(&path, &overwrite::stamped(&text, "<!-- ", " -->"))?;
            result.files.push(path);
        }
        None => result.text = Some(text),
    }
    Ok(output.print(&result))
}

#[derive(Serialize)]
struct DocsResult {
    files: Vec<PathBuf>,
    tools: usize,
    examples: usize,
    /// The manual, unless it went to a file.
    text: Option<String>,
}

impl Printable for DocsResult {
    fn render(&self) -> Vec<String> {
        if let Some(manual) = &self.text {
            return vec![manual.trim_end().to_owned()];
        }
        let mut content = text::count(self.tools, "tool");
        if self.examples > 0 {
            content += &format!(
                ", with {} from runs; read those before you publish it",
                text::count(self.examples, "example")
            );
        }
        self.files
            .iter()
            .map(|path| paint(PLAIN, &format!("Wrote {}: {content}.", path.display())))
            .collect()
    }
}
