//! `mcp-t record`

use std::cell::RefCell;
use std::time::Duration;

use serde::Serialize;
use serde_json::{Value, json};

use super::inspect::Keeping;
use super::options::{ConnectionFlags, ServerArguments, StoreFlag};
use super::{Outcome, Output, inspect, signals};
use crate::author::check_id;
use crate::mcp;
use crate::mcp::Orphans;
use crate::record::{Failure, McpCall, Status};
use crate::report::style::{BOLD, DIM, PLAIN, paint};
use crate::report::table::table;
use crate::report::{stream, style};
use crate::servers::Connection;
use crate::toolbox::recording::{Differ, Recording, RecordingStore, SessionRecorder};
use crate::util::json::Mask;
use crate::util::{json, secrets, text};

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
    let library = RecordingStore::new(arguments.store.global)?;
    match arguments.what {
        What::Start(session) => {
            return inspect::run(*session, Keeping::Recording, arguments.store.global, output).await;
        }
        What::Proxy { name, server, connection } => {
            return proxy(&library.path_for(&name), server.as_deref(), &connection).await;
        }
        What::Replay(wanted) => return signals::or_interrupted(replay(&library, &wanted, output)).await,
        What::List => list(&library, output),
        What::Delete { name } => {
            let all: Vec<_> = library.own().collect();
            let missing = || {
                format!(
                    "mcp-t has no recording `{name}`; {}",
                    text::suggest(&name, all.iter().map(|(name, _)| name.as_str()))
                )
            };
            let (_, path) = all.iter().find(|(own, _)| *own == name).ok_or_else(missing)?;
            std::fs::remove_file(path).map_err(|error| format!("cannot delete {}: {error}", path.display()))?;
            if output.json {
                style::json(&json!({"deleted": name}))
            } else {
                style::out(&paint(PLAIN, &format!("Deleted {}.", path.display())))
            }
        }
    }
    Ok(0)
}

fn list(library: &RecordingStore, output: Output) {
    let describe = |(name, path): (String, std::path::PathBuf)| match Recording::read(&path) {
        Ok(Some(recording)) => {
            json!({"name": name, "server": recording.server_name, "steps": recording.steps.len(), "created_at": recording.created_at, "path": path})
        }
        other => json!({"name": name, "path": path, "error": other.err().unwrap_or("it is a run".to_owned())}),
    };
    let all: Vec<Value> = library.all().into_iter().map(describe).collect();
    let cell = |value: &Value| {
        if value.is_null() { String::new() } else { paint(PLAIN, &text::excerpt(&json::as_text(value), 100)) }
    };
    let row = |one: &Value| {
        vec![
            cell(&one["name"]),
            cell(one.get("error").unwrap_or(&one["server"])),
            cell(&one["steps"]),
            cell(&one["path"]),
        ]
    };
    match (output.json, all.is_empty()) {
        (true, _) => style::json(&secrets::redacted_document(json!({"recordings": all}))),
        (_, true) => style::out(&paint(DIM, "There are no recordings; make one with `mcp-t record start SERVER`.")),
        _ => style::out(&table(&["Name", "Server", "Steps", "File"], all.iter().map(row))),
    }
}

async fn proxy(path: &std::path::Path, server: Option<&str>, connection: &ConnectionFlags) -> Outcome {
    let visit = connection.visit(server)?;
    if path.exists() && Recording::read(path)?.is_none() {
        return Err(format!("{} exists, and is not a recording; choose another name", path.display()).into());
    }
    crate::util::files::check_writable(path)?;
    let (_orphans, interrupt) = (Orphans::adopt(), signals::interrupt()?);
    let ear = RefCell::new(SessionRecorder::default());
    let save = || ear.borrow_mut().save_news(path);
    let (up, from_client) = tokio::sync::mpsc::channel(64);
    // Clients often kill their servers, so the recording is saved as it grows.
    let listen = async {
        let (up, mut stdin) = (up, tokio::io::BufReader::new(tokio::io::stdin()));
        while let Ok(Some(frame)) = mcp::read_frame(&mut stdin).await {
            ear.borrow_mut().hear(true, &frame);
            let _ = up.send(frame).await;
        }
    };
    let keep = async {
        loop {
            tokio::time::sleep(Duration::from_millis(250)).await;
            if let Err(why) = save() {
                style::err(&paint(style::WARNING, &why));
            }
        }
    };
    let to_client = |frame: &str| {
        ear.borrow_mut().hear(false, frame);
        stream::print(|stdout| writeln!(stdout, "{frame}"));
    };
    let relayed = visit.with_pool(async |pool| {
        let relay = async {
            mcp::relay(&pool.reach(0, &visit.caller, &visit.variables).await?.target.endpoint, from_client, &to_client)
                .await
        };
        tokio::select! {
            ended = relay => ended,
            () = interrupt.cancelled() => Ok(()),
            _ = async { tokio::join!(listen, keep) } => Ok(()),
        }
    });
    let relayed = relayed.await.map_err(|error| error.to_string());
    Ok(save().and(relayed).map(|()| 0)?)
}

#[derive(Serialize)]
struct Replayed {
    number: usize,
    method: String,
    name: String,
    status: Status,
    message: String,
    masked: Vec<String>,
}

async fn replay_step(
    connection: &Connection,
    differ: &mut Differ<'_>,
    recorded: &McpCall,
) -> Result<Vec<String>, Failure> {
    if recorded.params.to_string().contains(secrets::MARK) {
        return Err(Failure::error("an argument was a secret, which the recording does not hold"));
    }
    let live = connection.ask(&recorded.method, differ.params(recorded)).await?;
    let found = differ.compare(recorded, &live);
    found.difference.map_or(Ok(found.masked), |difference| Err(Failure::failed(difference)))
}

async fn replay(library: &RecordingStore, wanted: &Replay, output: Output) -> Outcome {
    let (visit, recording) = (wanted.server.visit()?, library.open(&wanted.recording, &[])?);
    if recording.steps.is_empty() {
        return Err(format!("{} has no steps, so there is nothing to replay", wanted.recording).into());
    }
    let mut differ = Differ::new(&wanted.mask, !wanted.strict, recording.has_only_content);
    let steps = visit.connected(async |connection| {
        // Headers that mirror arguments are learnt from the list.
        let (_, mut steps) = (connection.tools().await, Vec::new());
        for (step, number) in recording.steps.iter().zip(1..) {
            let (status, message, masked) = replay_step(&connection, &mut differ, step).await.map_or_else(
                |fault| (fault.status, fault.message, Vec::new()),
                |masked| (Status::Passed, String::new(), masked),
            );
            steps.push(Replayed {
                number,
                method: step.method.clone(),
                name: step.subject().to_owned(),
                status,
                message,
                masked,
            });
        }
        Ok(steps)
    });
    let steps = steps.await?;
    let [matched, changed, untold] = [Status::Passed, Status::Failed, Status::Error]
        .map(|status| steps.iter().filter(|step| step.status == status).count());
    let status = if changed > 0 {
        Status::Failed
    } else if untold > 0 {
        Status::Error
    } else {
        Status::Passed
    };
    if output.json {
        style::json(&secrets::redacted_document(
            json!({"summary": {"matched": matched, "changed": changed, "error": untold}, "steps": steps}),
        ));
        return Ok(status as u8);
    }
    for step in &steps {
        let masked = if step.masked.is_empty() {
            String::new()
        } else {
            format!("apart from {}", text::excerpt(&step.masked.join(", "), 100))
        };
        style::out(&format!(
            "{} {} {} {}",
            paint(style::of(step.status), style::mark(step.status)),
            step.number,
            paint(BOLD, &step.name),
            paint(DIM, &masked)
        ));
        step.message.lines().for_each(|line| style::out(&format!("  {}", style::paint_difference(line))));
    }
    let untold = if untold > 0 { format!(", {untold} could not be compared") } else { String::new() };
    style::out(&paint(style::of(status), &format!("{matched} matched, {changed} changed{untold}")));
    Ok(status as u8)
}
