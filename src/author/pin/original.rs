//! The case of a stored conversation, as its suite's file has it now.

use serde_json::{Map, Value};

use crate::record::{CaseResult, Run};
use crate::suite;
use crate::suite::file::Variables;
use crate::suite::{Suite, demo};
use crate::util::json::Mask;

#[derive(Default)]
pub struct Original {
    /// As written, with its placeholders.
    pub suite: Value,
    /// As written, with its placeholders.
    pub case: Value,
    /// The case's row of `each`.
    pub row: Map<String, Value>,
    pub masks: Vec<Mask>,
}

impl Original {
    pub fn find(run: &Run, result: &CaseResult) -> Option<Self> {
        let path = run.suite_path(&result.suite_id)?;
        let source = match suite::find_suites(path).unwrap_or_default().pop() {
            Some(source) => source,
            None if result.suite_id == demo::ID => demo::suite(),
            None => return None,
        };
        let suite = Suite::read(&source, &Variables::lenient(Default::default()), None).ok()?;
        let index = suite.cases.iter().position(|case| case.id == result.test_id)?;
        // The rows of one `each` are several cases, but one item in the file.
        let item = suite.cases[..=index]
            .chunk_by(|one, next| one.definition == next.definition)
            .count()
            - 1;
        let written_suite = source.literal()?;
        let written_cases = field(&written_suite, "test_cases")?;
        let written_case = written_cases.get(item).unwrap_or(written_cases).clone();
        let case = &suite.cases[index];
        Some(Self {
            suite: written_suite,
            case: written_case,
            row: case.row.clone().into_iter().collect(),
            masks: case.common.masks.clone(),
        })
    }
}

/// A suite's keys may be written in any case.
pub fn field<'a>(written: &'a Value, key: &str) -> Option<&'a Value> {
    let mut fields = written.as_object()?.iter();
    fields
        .find(|(own, _)| own.eq_ignore_ascii_case(key))
        .map(|(_, value)| value)
}

/// Those of `keys` that it has.
pub fn fields(written: &Value, keys: &[&str]) -> Map<String, Value> {
    keys.iter()
        .filter_map(|key| Some(((*key).to_owned(), field(written, key)?.clone())))
        .collect()
}
