//! `mcp-t record`

use std::path::PathBuf;

use serde::Serialize;

use super::options::{ConnectionFlags, ServerArguments, StoreFlag};
use super::output::{Outcome, Output, Printable, SUCCESS, exit_code_of, marked};
use super::{inspect, signals};
use crate::author::check_id;
use crate::process::Orphans;
use crate::report::style::{BOLD, DIM, PLAIN, WARNING, paint};
use crate::report::table::table;
use crate::report::{stream, style};
use crate::servers::ServerAccess;
use crate::toolbox::inspect::SaveFormat;
use crate::toolbox::recording::{
    self, ListedRecording, Proxy, RecordingError, RecordingStore, ReplayOptions, ReplayReport, ReplayedStep,
};
use crate::util::json::Mask;
use crate::util::text;

#[derive(clap::Args)]
pub struct Arguments {
    #[command(subcommand)]
    what: What,
    #[command(flatten)]
    store: StoreFlag,
}

#[derive(clap::Subcommand)]
enum What {
    /// Call tools as in `inspect`; `.save NAME` writes the recording
    Start(Box<inspect::Arguments>),
    /// Stand in for the server on stdio, and record what a real client does with it
    Proxy {
        /// The recording's name; one that exists is added to
        #[arg(value_parser = check_id)]
        name: String,
        /// A server's id, a file, a URL or a quoted command line
        server: Option<String>,
        #[command(flatten)]
        connection: ConnectionFlags,
    },
    /// List the recordings
    List,
    /// Send a recording's requests again, and show where the replies differ
    Replay(Replay),
    /// Delete a recording
    Delete { name: String },
}

#[derive(clap::Args)]
struct Replay {
    /// A recording's name or file, or a run
    recording: String,
    #[command(flatten)]
    server: ServerArguments,
    /// What else may change: a field name, a path, or a regular expression
    #[arg(long, value_parser = Mask::parse)]
    mask: Vec<Mask>,
    /// Let only what --mask names change, and not all that looks like an id or a time
    #[arg(long)]
    strict: bool,
}

pub async fn run(arguments: Arguments, output: Output) -> Outcome {
    let is_global = arguments.store.global;
    let store = RecordingStore::new(is_global)?;
    match arguments.what {
        What::Start(session) => inspect::run(*session, SaveFormat::Recording, is_global, output).await,
        What::Proxy {
            name,
            server,
            connection,
        } => proxy(store.path_for(&name), &connection.access(server.as_deref())?).await,
        What::Replay(arguments) => signals::or_interrupted(replay(&store, &arguments, output)).await,
        What::List => {
            let recordings = store.list().into_iter().map(RecordingRow::of).collect();
            Ok(output.print(&RecordingList { recordings }))
        }
        What::Delete { name } => {
            let path = store.delete(&name)?;
            Ok(output.print(&Deleted { deleted: name, path }))
        }
    }
}

/// Stdout belongs to the client, so nothing else is printed there.
async fn proxy(path: PathBuf, access: &ServerAccess) -> Outcome {
    let proxy = Proxy::new(path)?;
    let _orphans = Orphans::adopt();
    let interrupt = signals::interrupt()?;
    let to_client = |frame: &str| stream::print(|stdout| writeln!(stdout, "{frame}"));
    let warn = |error: RecordingError| style::err(&paint(WARNING, &error.to_string()));
    proxy.run(access, &to_client, &warn, &interrupt).await?;
    Ok(SUCCESS)
}

async fn replay(store: &RecordingStore, arguments: &Replay, output: Output) -> Outcome {
    let options = ReplayOptions {
        recording: &arguments.recording,
        masks: &arguments.mask,
        is_strict: arguments.strict,
    };
    let report = recording::replay(store, &arguments.server.access()?, &options).await?;
    Ok(output.print(&report))
}

impl Printable for ReplayReport {
    fn render(&self) -> Vec<String> {
        let mut lines: Vec<String> = self.steps.iter().flat_map(render_step).collect();
        let mut summary = format!("{} matched, {} changed", self.summary.matched, self.summary.changed);
        if self.summary.error > 0 {
            summary += &format!(", {} could not be compared", self.summary.error);
        }
        lines.push(paint(style::of(self.status()), &summary));
        lines
    }

    fn exit_code(&self) -> u8 {
        exit_code_of(self.status())
    }
}

fn render_step(step: &ReplayedStep) -> Vec<String> {
    let masked = match step.masked.as_slice() {
        [] => String::new(),
        places => format!("apart from {}", text::excerpt(&places.join(", "), 100)),
    };
    let title = format!("{} {} {}", step.number, paint(BOLD, &step.name), paint(DIM, &masked));
    let mut lines = vec![marked(step.status, &title)];
    lines.extend(
        step.message
            .lines()
            .map(|line| format!("  {}", style::paint_difference(line))),
    );
    lines
}

#[derive(Serialize)]
struct Deleted {
    deleted: String,
    #[serde(skip)]
    path: PathBuf,
}

impl Printable for Deleted {
    fn render(&self) -> Vec<String> {
        vec![paint(PLAIN, &format!("Deleted {}.", self.path.display()))]
    }
}

#[derive(Serialize)]
struct RecordingList {
    recordings: Vec<RecordingRow>,
}

#[derive(Serialize)]
#[serde(untagged)]
enum RecordingRow {
    Readable {
        name: String,
        server: Option<String>,
        steps: usize,
        created_at: Option<String>,
        path: PathBuf,
    },
    Unreadable {
        name: String,
        path: PathBuf,
        error: String,
    },
}

impl RecordingRow {
    fn of(ListedRecording { name, path, recording }: ListedRecording) -> Self {
        match recording {
            Ok(recording) => Self::Readable {
                name,
                server: recording.server_name,
                steps: recording.steps.len(),
                created_at: recording.created_at,
                path,
            },
            Err(error) => Self::Unreadable {
                name,
                path,
                error: error.to_string(),
            },
        }
    }

    fn cells(&self) -> Vec<String> {
        let texts = match self {
            Self::Readable {
                name,
                server,
                steps,
                path,
                ..
            } => [
                name.clone(),
                server.clone().unwrap_or_default(),
                steps.to_string(),
                path.display().to_string(),
            ],
            Self::Unreadable { name, path, error } => {
                [name.clone(), error.clone(), String::new(), path.display().to_string()]
            }
        };
        texts
            .iter()
            .map(|cell| paint(PLAIN, &text::excerpt(cell, 100)))
            .collect()
    }
}

impl Printable for RecordingList {
    fn render(&self) -> Vec<String> {
        if self.recordings.is_empty() {
            return vec![paint(
                DIM,
                "There are no recordings; make one with `mcp-t record start SERVER`.",
            )];
        }
        vec![table(
            &["Name", "Server", "Steps", "File"],
            self.recordings.iter().map(RecordingRow::cells),
        )]
    }
}
