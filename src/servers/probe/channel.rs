//! Moves bytes between a server and a tape, over stdio or HTTP.

use std::cell::RefCell;
use std::time::Duration;

use reqwest::Method;
use reqwest::header::HeaderMap;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::process::{ChildStdin, ChildStdout};
use tokio::sync::mpsc;
use tokio::time::{sleep, timeout};
use tokio_util::task::AbortOnDropHandle;
use url::Url;

use super::lines::Lines;
use super::tape::{Event, Tape};
use super::{Exchange, Flaw, Frame};
use crate::mcp::{Events, HttpCaller, MAX_FRAME_BYTES, McpError, NOT_UTF8, Remote};
use crate::process::{Launch, Process, Watcher};
use crate::util::{net, secrets};

/// How long a whole message may wait for its newline.
const NEWLINE_WAIT: Duration = Duration::from_secs(1);
const MAX_EVENTS_KEPT: usize = 10_000;

pub struct Pipes {
    pub process: Process,
    /// `None` closes the server's input.
    input: mpsc::UnboundedSender<Option<String>>,
    _tasks: [AbortOnDropHandle<()>; 2],
}

impl Pipes {
    pub fn open(launch: &Launch, tape: &Tape) -> Result<Self, McpError> {
        let (process, stdin, stdout) = Process::spawn(launch)?;
        let (input, queued) = mpsc::unbounded_channel();
        let reading = tokio::spawn(read_until_gone(stdout, process.watcher().clone(), tape.clone()));
        Ok(Self { process, input, _tasks: [reading, tokio::spawn(write(stdin, queued))].map(AbortOnDropHandle::new) })
    }

    pub fn write(&self, bytes: String) {
        let _ = self.input.send(Some(bytes));
    }

    pub fn close_input(&self) {
        let _ = self.input.send(None);
    }
}

async fn write(mut stdin: ChildStdin, mut queued: mpsc::UnboundedReceiver<Option<String>>) {
    while let Some(Some(bytes)) = queued.recv().await
        && stdin.write_all(bytes.as_bytes()).await.is_ok()
    {}
}

async fn read_until_gone(stdout: ChildStdout, watcher: Watcher, tape: Tape) {
    // A grandchild can hold the pipe open long after the server is gone.
    let gone = async {
        watcher.exited().await;
        sleep(Duration::from_millis(200)).await;
    };
    tokio::select! {
        () = read(stdout, &tape) => {}
        () = gone => {}
    }
    tape.end(format!("the server {}", watcher.exit_report().await));
}

async fn read(mut stdout: ChildStdout, tape: &Tape) {
    let (mut lines, mut buffer, mut has_ended) = (Lines::default(), vec![0; 64 << 10], false);
    while lines.pending() <= MAX_FRAME_BYTES {
        let pieces = match timeout(NEWLINE_WAIT, stdout.read(&mut buffer)).await {
            Ok(Ok(read @ 1..)) => lines.push(&buffer[..read]),
            Ok(_) if lines.pending() > 0 && !std::mem::replace(&mut has_ended, true) => lines.take_rest(),
            Ok(_) => return,
            Err(_) => lines.take_unended(),
        };
        for (bytes, flaw) in pieces {
            tape.add_received(&bytes, &Frame { flaw, ..Frame::default() });
        }
    }
    tape.end(format!("the server sent a line over the limit of {} MiB", MAX_FRAME_BYTES >> 20));
}

/// An HTTP request, with all its headers in `remote`.
pub struct HttpRequest {
    pub method: Method,
    pub url: Url,
    pub remote: Remote,
    pub body: Option<String>,
}

impl HttpRequest {
    fn head(&self) -> String {
        let query = self.url.query().map(|query| format!("?{query}")).unwrap_or_default();
        let mut head = format!("{} {}{query}", self.method, self.url.path());
        for (name, value) in &self.remote.headers {
            // A session id is as good as a token while the session lasts.
            let is_hidden = value.is_sensitive() || name == "mcp-session-id";
            let value = if is_hidden { secrets::MARK.into() } else { String::from_utf8_lossy(value.as_bytes()) };
            head += &format!("\n{name}: {value}");
        }
        if self.remote.auth.is_some() {
            head += &format!("\nauthorization: {}", secrets::MARK);
        }
        head
    }
}

/// The responses that are being read. Dropping this closes them.
#[derive(Default)]
pub struct Responses(RefCell<Vec<(usize, AbortOnDropHandle<()>)>>);

impl Responses {
    /// Starts a request, and returns the index of its exchange.
    pub fn start(&self, request: HttpRequest, tape: &Tape) -> usize {
        let resumes = request.remote.headers.contains_key("last-event-id");
        let begun = Exchange { method: request.method.clone(), head: request.head(), resumes, ..Exchange::default() };
        let (index, tape) = (tape.begin(begun), tape.clone());
        let task = tokio::spawn(async move {
            let failure = carry_out(request, &tape, index).await.err();
            tape.update(index, |exchange| (exchange.is_over, exchange.failure) = (true, failure));
        });
        self.0.borrow_mut().retain(|(_, task)| !task.is_finished());
        self.0.borrow_mut().push((index, AbortOnDropHandle::new(task)));
        index
    }

    pub fn hang_up(&self, index: usize) {
        self.0.borrow_mut().retain(|(of, _)| *of != index);
    }

    pub fn hang_up_all(&self) {
        self.0.take();
    }
}

async fn carry_out(request: HttpRequest, tape: &Tape, index: usize) -> Result<(), McpError> {
    let HttpRequest { method, url, remote, body } = request;
    let response = HttpCaller::new(&remote)?.call(method, &url, HeaderMap::new(), body).await?;
    let (status, headers) = (Some(response.status().as_u16()), response.headers().clone());
    tape.update(index, |exchange| (exchange.status, exchange.headers) = (status, headers));
    let (origin, head) = (Frame { exchange: Some(index), ..Frame::default() }, tape.exchange(index));
    if head.is_stream() {
        return read_events(Events::new(response), tape, index).await;
    }
    let body = net::read_body(response, MAX_FRAME_BYTES).await.map_err(McpError::Lost)?;
    let text = String::from_utf8_lossy(&body);
    // An error page may quote our request, and is no message for all that.
    let is_message = match head.is_success() {
        true => text.contains("\"jsonrpc\"") || text.contains("\"id\""),
        false => serde_json::from_str::<serde_json::Value>(&text).is_ok_and(|json| json.get("jsonrpc").is_some()),
    };
    if is_message {
        tape.add_received(body.trim_ascii(), &origin);
    } else {
        tape.update(index, |exchange| exchange.body = text.into_owned());
    }
    Ok(())
}

async fn read_events(mut events: Events, tape: &Tape, index: usize) -> Result<(), McpError> {
    let origin = || Frame { exchange: Some(index), ..Frame::default() };
    let note_encoding = |error: &McpError| {
        if error.to_string() == NOT_UTF8 {
            tape.add_received(b"(an event that cannot be decoded)", &Frame { flaw: Some(Flaw::NotUtf8), ..origin() });
        }
    };
    while let Some(event) = events.next().await.inspect_err(note_encoding)? {
        let (name, data) =
            (event.event.as_deref().unwrap_or_default(), event.data.as_deref().unwrap_or_default().trim());
        let endpoint = (name == "endpoint").then(|| data.to_owned());
        let seen = Event { id: event.id.clone(), retry: event.retry, is_empty: data.is_empty(), endpoint };
        tape.update(index, |exchange| {
            exchange.events.extend((exchange.events.len() < MAX_EVENTS_KEPT).then_some(seen))
        });
        let flaw = (!matches!(name, "" | "message")).then_some(Flaw::OtherEvent);
        if !data.is_empty() && (flaw.is_none() || data.contains("\"jsonrpc\"")) {
            tape.add_received(data.as_bytes(), &Frame { flaw, event_id: event.id.clone(), ..origin() });
        }
        tokio::task::coop::consume_budget().await;
    }
    Ok(())
}
