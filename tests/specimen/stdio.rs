//! The stdio transport.

use std::io::Write;
use std::sync::Arc;

use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, BufReader};

use crate::session::{Out, Session, encode, parse_error};
use crate::{broken, unless};

pub async fn serve() {
    let (out, mut frames) = tokio::sync::mpsc::unbounded_channel::<Value>();
    let session = Arc::new(Session::default());
    session.listeners.lock().unwrap().push(out.clone());
    if broken("STDIO-1") || broken("prints-once") && std::fs::File::create_new("was-started").is_ok() {
        println!("Server ready!");
    }
    tokio::spawn(async move {
        while let Some(frame) = frames.recv().await {
            let bytes = if broken("STDIO-2") {
                format!("{frame:#}").into_bytes()
            } else {
                encode(&frame)
            };
            let end: &[u8] = unless("no-newline", b"", b"\n");
            std::io::stdout()
                .write_all(&[&bytes, end].concat())
                .and_then(|()| std::io::stdout().flush())
                .unwrap();
        }
    });
    let mut input = BufReader::new(tokio::io::stdin());
    let mut chunk = vec![0; 1 << 16];
    loop {
        let mut line = Vec::new();
        if broken("STDIO-3") {
            let read = input.read(&mut chunk).await.unwrap();
            line.extend(&chunk[..read]);
        } else {
            input.read_until(b'\n', &mut line).await.unwrap();
        }
        if line.is_empty() {
            break;
        }
        for line in line.split(|byte| *byte == b'\n').filter(|line| !line.is_empty()) {
            take(&session, line, &out);
        }
    }
    if broken("prints-at-exit") {
        println!("Shutting down");
    }
    if broken("STDIO-4") {
        std::future::pending::<()>().await;
    }
    std::process::exit(0);
}

fn take(session: &Arc<Session>, line: &[u8], out: &Out) {
    match serde_json::from_slice(line) {
        Ok(frame) => drop(tokio::spawn(session.clone().handle(frame, json!(null), out.clone()))),
        Err(_) => out.send(parse_error()).unwrap(),
    }
}
