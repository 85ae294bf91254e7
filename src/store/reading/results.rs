//! The results of a stored run, which stay on disk until one is asked for.

use std::num::NonZeroU32;
use std::ops::Range;
use std::path::Path;

use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::text::RunText;
use crate::record::{CaseResult, FORMAT_VERSION, Run};
use crate::store::error::{DamagedLine, ReadError, StoreError};
use crate::util::files::StoredError;

/// What can be read of a run.
pub struct Readable {
    pub run: Run,
    pub results: ResultReader,
    pub damage: Vec<DamagedLine>,
}

impl Readable {
    pub fn with_damage_as_errors(mut self) -> (Run, ResultReader) {
        self.run.errors.extend(self.damage.iter().map(ToString::to_string));
        (self.run, self.results)
    }
}

/// Where one result is in its run's file.
#[derive(Clone)]
pub enum ResultPlace {
    Whole(Range<u64>),
    /// The lines of a journal, each with some of its trials.
    Parts(Box<[Range<u64>]>),
}

impl ResultPlace {
    /// For one who kept the place but not the file open, and knows that the file has not changed.
    pub fn read_in(&self, path: &Path) -> Result<CaseResult, StoreError> {
        let read = || self.read(&RunText::open(path)?);
        read().map_err(|cause| StoreError::unreadable_run(path, cause))
    }

    pub(super) fn read(&self, text: &RunText) -> Result<CaseResult, ReadError> {
        match self {
            Self::Whole(range) => serde_json::from_slice(&text.bytes(range)?).map_err(|_| fault_of(text)),
            Self::Parts(lines) => {
                let mut parts = Vec::new();
                for line in lines {
                    parts.push(serde_json::from_slice(&text.bytes(line)?).map_err(|_| ReadError::Changed)?);
                }
                Ok(CaseResult::joined(parts))
            }
        }
    }
}

/// Reads the results in their order, as often as needed, with one in memory at a time.
///
/// Damage within a result shows only when that is read. So whoever shows or writes anything before the last result
/// calls [`Self::check`] first.
pub struct ResultReader {
    pub(super) text: RunText,
    pub(super) places: Vec<ResultPlace>,
}

impl ResultReader {
    pub fn places(&self) -> &[ResultPlace] {
        &self.places
    }

    pub fn at(&self, place: &ResultPlace) -> Result<CaseResult, StoreError> {
        place
            .read(&self.text)
            .map_err(|cause| StoreError::unreadable_run(&self.text.path, cause))
    }

    pub fn iter(&self) -> impl Iterator<Item = Result<CaseResult, StoreError>> {
        self.places.iter().map(|place| self.at(place))
    }

    pub fn into_results(self) -> impl Iterator<Item = Result<CaseResult, StoreError>> {
        (0..self.places.len()).map(move |index| self.at(&self.places[index]))
    }

    /// Makes sure that every result can be read.
    pub fn check(&self) -> Result<(), StoreError> {
        self.iter().try_for_each(|result| result.map(drop))
    }

    /// Leaves out the results that are not wanted. It reads them all, and so does what [`Self::check`] does.
    pub fn retain(&mut self, mut is_wanted: impl FnMut(&CaseResult) -> bool) -> Result<(), StoreError> {
        let mut kept = Vec::new();
        for place in &self.places {
            if is_wanted(&self.at(place)?) {
                kept.push(place.clone());
            }
        }
        self.places = kept;
        Ok(())
    }
}

/// What is wrong with a finished run's file, of which some piece could not be read.
///
/// The piece's own error has a line and column within that piece, so the file is read again as one text.
pub(super) fn fault_of(text: &RunText) -> ReadError {
    check_as_one_text(text).err().unwrap_or(ReadError::Changed)
}

fn check_as_one_text(text: &RunText) -> Result<(), ReadError> {
    #[derive(Deserialize)]
    struct Versioned {
        format_version: NonZeroU32,
    }
    #[derive(Deserialize)]
    struct Results {
        #[serde(rename = "results")]
        _results: Vec<Dropped>,
    }
    #[derive(Deserialize)]
    #[serde(from = "CaseResult")]
    struct Dropped;
    impl From<CaseResult> for Dropped {
        fn from(_: CaseResult) -> Self {
            Self
        }
    }

    let version = parse::<Versioned>(text)?.format_version.get();
    if version > FORMAT_VERSION {
        let newest = FORMAT_VERSION;
        return Err(StoredError::TooNew { version, newest }.into());
    }
    parse::<Results>(text)?;
    parse::<Run>(text).map(drop)
}

fn parse<T: DeserializeOwned>(text: &RunText) -> Result<T, ReadError> {
    serde_json::from_reader(text.reader()).map_err(|cause| {
        if cause.is_io() {
            ReadError::Io(cause.into())
        } else {
            StoredError::Damaged(cause).into()
        }
    })
}
