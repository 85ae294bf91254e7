//! Reads the JSON file of a run that has ended.

use super::outline::{Extent, Outline};
use super::results::{Readable, ResultPlace, ResultReader, fault_of};
use super::text::RunText;
use crate::record::{FORMAT_VERSION, Run};
use crate::store::error::ReadError;

pub fn read(text: RunText, extent: Extent) -> Result<Readable, ReadError> {
    let Some(outline) = Outline::of(&text, extent)? else {
        return Err(fault_of(&text));
    };
    let Some(list_of_results) = outline.list_of_results else {
        return Err(fault_of(&text));
    };
    let mut gaps = vec![list_of_results];
    if extent == Extent::Summary {
        gaps.extend(outline.lists_of_cases);
    }
    let run = match serde_json::from_reader::<_, Run>(text.reader_without(gaps)) {
        Ok(run) if (1..=FORMAT_VERSION).contains(&run.format_version) => run,
        _ => return Err(fault_of(&text)),
    };
    let places = outline.results.into_iter().map(ResultPlace::Whole).collect();
    Ok(Readable {
        run,
        results: ResultReader { text, places },
        damage: Vec::new(),
    })
}
