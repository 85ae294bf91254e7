//! `mcp-t docs`

use std::collections::HashMap;
use std::path::PathBuf;

use serde_json::json;

use super::options::{ServerArguments, StoreFlag};
use super::{Outcome, Output};
use crate::record::{McpCall, Run};
use crate::report::manual::Manual;
use crate::report::style;
use crate::report::style::{PLAIN, paint};
use crate::servers::{Connection, ServerInventory};
use crate::store::RunStore;
use crate::toolbox::recording::Recording;
use crate::util::files::overwrite;
use crate::util::files::overwrite::Artifact;
use crate::util::{files, text};

const RUNS_SEARCHED: usize = 20;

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

/// For each tool, its newest successful call in a case that passed, if that still fits its schema.
fn examples(store: &RunStore, connection: &Connection, offer: &ServerInventory) -> HashMap<String, McpCall> {
    let is_own = |run: &Run| {
        run.other_servers.is_empty()
            && (run.server_config["name"] == connection.name
                || offer.name.as_ref().is_some_and(|name| run.server_config["server_info"]["server_name"] == *name))
    };
    let fits = |step: &McpCall| {
        offer.tools.iter().any(|tool| {
            tool.name == step.subject() && connection.check_input(tool, &step.params["arguments"]).is_none()
        })
    };
    let mut found = HashMap::new();
    for path in store.files().iter().take(RUNS_SEARCHED) {
        let (run, mut entries) = match RunStore::read(path) {
            Ok(stored) => stored,
            Err(why) => {
                style::err(&paint(style::WARNING, &format!("Left out: {why}")));
                continue;
            }
        };
        if !is_own(&run) {
            continue;
        }
        entries.retain(|entry| entry.success);
        for step in Recording::of_run(&run, &entries)
            .steps
            .into_iter()
            .filter(|step| step.method == "tools/call" && !step.is_error() && fits(step))
        {
            found.entry(step.subject().to_owned()).or_insert(step);
        }
    }
    found
}

pub async fn run(arguments: Arguments, output: Output) -> Outcome {
    let (visit, store) = (arguments.server.visit()?, arguments.store.store()?);
    let path = arguments.output.as_ref().map(|folder| folder.join(arguments.format.file_name()));
    if let Some(path) = &path {
        overwrite::check(path, Artifact::Stamped, arguments.force)?;
    }
    let read = visit.connected(async |connection| {
        let offer = ServerInventory::read(&connection)
            .await
            .map_err(|error| format!("cannot read what the server offers: {error}"))?;
        Ok((if arguments.no_examples { HashMap::new() } else { examples(&store, &connection, &offer) }, offer))
    });
    let (examples, offer) = read.await?;
    offer.warnings.iter().for_each(|warning| style::err(&paint(style::WARNING, warning)));
    let manual = Manual::of(&visit.file.name, &offer, &examples);
    let text = match arguments.format {
        Format::Markdown => manual.markdown(),
        Format::Html => manual.html(),
    };
    if let Some(path) = &path {
        files::write_text(path, &overwrite::stamped(&text, "<!-- ", " -->"))?;
    }
    match &path {
        _ if output.json => style::json(
            &json!({"files": path.as_slice(), "tools": offer.tools.len(), "examples": examples.len(), "text": path.is_none().then_some(text)}),
        ),
        None => style::out(text.trim_end()),
        Some(path) => {
            let review = if examples.is_empty() {
                String::new()
            } else {
                format!(", with {} from runs; read those before you publish it", text::count(examples.len(), "example"))
            };
            style::out(&paint(
                PLAIN,
                &format!("Wrote {}: {}{review}.", path.display(), text::count(offer.tools.len(), "tool")),
            ));
        }
    }
    Ok(0)
}
