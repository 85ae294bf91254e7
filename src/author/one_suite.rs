//! Finds the suite for a command that works on exactly one.

use std::sync::Arc;

use crate::suite;
use crate::suite::file::{Problems, Source};

#[derive(Debug, thiserror::Error)]
#[error("{0} holds several suites; name one of its files")]
struct SeveralSuites(String);

impl crate::util::UserError for SeveralSuites {}

pub fn find_one_suite(written: &str) -> Result<Arc<Source>, Problems> {
    match suite::find_suites(written)?.as_slice() {
        [source] => Ok(source.clone()),
        _ => Err(SeveralSuites(written.to_owned()).into()),
    }
}
