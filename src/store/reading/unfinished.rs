//! Reads a journal, in which any line may be cut short or damaged.

use std::io::BufRead;

use super::results::{Readable, ResultPlace, ResultReader};
use super::text::RunText;
use crate::record::{CaseResult, FORMAT_VERSION, Run, Totals};
use crate::store::error::{DamagedLine, ReadError};
use crate::util::files;

/// A journal has no summary, so even that takes reading every line.
pub fn read(text: RunText) -> Result<Readable, ReadError> {
    let mut reader = text.reader();
    let mut head = String::new();
    let mut end = text.span.start + reader.read_line(&mut head)? as u64;
    let mut run: Run = files::parse_stored(&head, FORMAT_VERSION)?;
    drop(head);

    let mut parts = Vec::new();
    let mut damage = Vec::new();
    let mut line = Vec::new();
    for index in 0.. {
        line.clear();
        let start = end;
        end += reader.read_until(b'\n', &mut line)? as u64;
        match serde_json::from_slice::<CaseResult>(&line) {
            Ok(part) => parts.push((part.position.unwrap_or(index), start..end)),
            // The end of the file, or a line that was still being written.
            Err(_) if !line.ends_with(b"\n") => break,
            Err(_) if line.trim_ascii().is_empty() => {}
            Err(cause) => damage.push(DamagedLine {
                number: index + 2,
                cause,
                run_id: run.short_id().to_owned(),
            }),
        }
    }
    drop(reader);

    parts.sort_by_key(|(position, _)| *position);
    let mut places = Vec::new();
    let mut totals = Totals::default();
    for of_result in parts.chunk_by(|(position, _), (next, _)| position == next) {
        let place = ResultPlace::Parts(of_result.iter().map(|(_, line)| line.clone()).collect());
        totals.add(&place.read(&text)?);
        places.push(place);
    }
    run.summary = totals.summary();
    Ok(Readable {
        run,
        results: ResultReader { text, places },
        damage,
    })
}
