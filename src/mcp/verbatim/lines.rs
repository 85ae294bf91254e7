//! Cuts a server's stdout into frames. Messages that are framed wrongly are still found, so that checks can go on.

use std::time::Duration;

use serde::de::IgnoredAny;
use serde_json::value::RawValue;
use tokio::io::AsyncReadExt;
use tokio::process::ChildStdout;
use tokio::time::timeout;

use super::traffic::{Flaw, Frame, Traffic};
use crate::mcp::error::{McpError, ProtocolError};
use crate::mcp::framing::stdio::OutputReader;
use crate::mcp::limits::MAX_FRAME_BYTES;

/// How long a whole message may wait for its newline.
const NEWLINE_WAIT: Duration = Duration::from_secs(1);
const READ_BYTES: usize = 64 << 10;

impl OutputReader for Traffic {
    async fn read(&self, mut stdout: ChildStdout) {
        let add = |pieces: Vec<Piece>| {
            for (bytes, flaw) in pieces {
                self.add_received(
                    &bytes,
                    &Frame {
                        flaw,
                        ..Frame::default()
                    },
                );
            }
        };
        let mut lines = Lines::default();
        let mut buffer = vec![0; READ_BYTES];
        while lines.pending() <= MAX_FRAME_BYTES {
            match timeout(NEWLINE_WAIT, stdout.read(&mut buffer)).await {
                Ok(Ok(0) | Err(_)) => return add(lines.take_rest()),
                Ok(Ok(length)) => add(lines.push(&buffer[..length])),
                Err(_elapsed) => add(lines.take_unended()),
            }
        }
        self.close(ProtocolError::LineTooLong.into());
    }

    fn end(&self, reason: McpError) {
        self.close(reason);
    }
}

/// The bytes of one frame, and how it was framed wrongly.
type Piece = (Vec<u8>, Option<Flaw>);

#[derive(Default)]
struct Lines {
    /// The line that has not ended yet.
    open: Vec<u8>,
    /// Lines that may be the start of a message laid out over several.
    held: Vec<u8>,
}

fn is_unfinished(bytes: &[u8]) -> bool {
    bytes.starts_with(b"{") && serde_json::from_slice::<IgnoredAny>(bytes).is_err_and(|error| error.is_eof())
}

fn is_json(bytes: &[u8]) -> bool {
    serde_json::from_slice::<IgnoredAny>(bytes).is_ok()
}

/// The objects on a line, if it holds nothing else.
fn objects(line: &[u8]) -> Option<Vec<Vec<u8>>> {
    let values = serde_json::Deserializer::from_slice(line).into_iter::<&RawValue>();
    values
        .map(|value| {
            value
                .ok()
                .filter(|value| value.get().starts_with('{'))
                .map(|value| value.get().into())
        })
        .collect()
}

impl Lines {
    fn push(&mut self, chunk: &[u8]) -> Vec<Piece> {
        let mut pieces = Vec::new();
        for part in chunk.split_inclusive(|byte| *byte == b'\n') {
            self.open.extend(part);
            if part.ends_with(b"\n") {
                let line = std::mem::take(&mut self.open);
                self.line(line.trim_ascii_end(), &mut pieces);
            }
        }
        pieces
    }

    fn pending(&self) -> usize {
        self.open.len() + self.held.len()
    }

    /// After a pause: whole messages that lack only their newline.
    fn take_unended(&mut self) -> Vec<Piece> {
        let whole = objects(&self.open).unwrap_or_default();
        if !whole.is_empty() {
            self.open.clear();
        }
        whole
            .into_iter()
            .map(|message| (message, Some(Flaw::NoNewline)))
            .collect()
    }

    /// At the end of the output: a last line that is no message. Half a message is part of a crash.
    fn take_rest(&mut self) -> Vec<Piece> {
        let mut rest = self.take_unended();
        if !self.open.is_empty() && !self.open.starts_with(b"{") {
            rest.push((std::mem::take(&mut self.open), None));
        }
        rest
    }

    fn release_held(&mut self) -> Piece {
        let held = std::mem::take(&mut self.held);
        let flaw = is_json(&held).then_some(Flaw::SeveralLines);
        (held, flaw)
    }

    fn line(&mut self, line: &[u8], pieces: &mut Vec<Piece>) {
        if self.held.is_empty() {
            return self.first_line(line, pieces);
        }
        let starts_anew = line.starts_with(b"{\"") && is_json(line);
        if starts_anew {
            pieces.push(self.release_held());
            return self.first_line(line, pieces);
        }
        self.held.push(b'\n');
        self.held.extend(line);
        // An indented line ends nothing, and parsing after each would take quadratic time.
        let may_end_message = !line.starts_with(b"  ") && line.ends_with(b"}");
        if may_end_message && !is_unfinished(&self.held) {
            pieces.push(self.release_held());
        }
    }

    /// Takes a line that continues no earlier one.
    fn first_line(&mut self, line: &[u8], pieces: &mut Vec<Piece>) {
        match objects(line) {
            Some(several) if several.len() > 1 => {
                pieces.extend(several.into_iter().map(|message| (message, Some(Flaw::SharedLine))));
            }
            None if is_unfinished(line) => self.held = line.to_vec(),
            _ => pieces.push((line.to_vec(), None)),
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::{Value, json};

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn every_message_is_found_with_its_flaw_however_the_bytes_arrive(
            messages in prop::collection::vec(("[a界{}\"\n]{0,6}", 0..4_usize), 1..6),
            chunk in 1..40_usize,
        ) {
            let mut output = String::new();
            let mut expected = Vec::new();
            for (text, layout) in messages {
                let message = json!({"jsonrpc": "2.0", "result": {"text": text}});
                let (written, flaws) = match layout {
                    0 => (format!("{message}\n"), vec![None]),
                    1 => (format!("{{\"cut\":\n{message}\r\n"), vec![None]),
                    2 => (format!("{message:#}\n"), vec![Some(Flaw::SeveralLines)]),
                    _ => (format!("{message}{message}\n"), vec![Some(Flaw::SharedLine); 2]),
                };
                output += &written;
                expected.extend(flaws.into_iter().map(|flaw| (message.clone(), flaw)));
            }
            let mut lines = Lines::default();
            let pieces = output.as_bytes().chunks(chunk).flat_map(|chunk| lines.push(chunk));
            let found: Vec<(Value, _)> =
                pieces.filter_map(|(bytes, flaw)| Some((serde_json::from_slice(&bytes).ok()?, flaw))).collect();
            prop_assert_eq!(found, expected);
        }
    }
}
