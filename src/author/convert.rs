//! Writes the tests of mcpspec, mcp-autotest or MXCP as suites of ours.

use std::path::PathBuf;
use std::sync::Arc;

use serde_json::Value;

use super::ids::{check_id, slug};
use super::new_file::{NewFile, unfilled_variables};
use super::scope::Destination;
use crate::suite;
use crate::suite::file::{Problem, Problems, Source, to_yaml};
use crate::suite::{SearchPath, Suite, file};

#[derive(Debug, thiserror::Error)]
enum ConvertError {
    #[error("{0} holds no tests of mcpspec, mcp-autotest or MXCP")]
    NothingToConvert(String),
    #[error("{} has no tests, or would be a second suite `{id}`", path.display())]
    EmptyOrRepeated { path: PathBuf, id: String },
}

impl crate::util::UserError for ConvertError {}

pub struct Converted {
    /// At least one.
    pub suites: Vec<NewFile>,
}

/// Writes all the suites that the file or folder makes, or none.
pub fn convert(written: &str, destination: &Destination) -> Result<Converted, Problems> {
    let mut sources = suite::find_suites(written)?;
    // A file that does not parse cannot be recognised either.
    for source in &sources {
        file::read(source, &unfilled_variables(), |_| ())?;
    }
    sources.retain(|source| source.translation.is_some());
    let groups: Vec<_> = Suite::wholes(&sources).collect();
    if groups.is_empty() {
        return Err(ConvertError::NothingToConvert(written.to_owned()).into());
    }
    if groups.len() > 1 && destination.id.is_some() {
        let problem = Problem::new("this makes several suites, which cannot share one --id");
        return Err(problem.help("convert one file at a time").into());
    }
    let mut converted = Converted { suites: Vec::new() };
    for parts in groups {
        converted.add(parts, destination)?;
    }
    for suite in &converted.suites {
        suite.write()?;
    }
    Ok(converted)
}

impl Converted {
    /// Makes one suite of these files. The first gives the head, and all give cases.
    fn add(&mut self, parts: &[Arc<Source>], destination: &Destination) -> Result<(), Problems> {
        let mut documents: Vec<Value> = parts.iter().filter_map(|part| part.literal()).collect();
        let lists = documents
            .iter()
            .filter_map(|document| document["test_cases"].as_array());
        let cases: Vec<Value> = lists.flatten().cloned().collect();
        let mut head = documents.swap_remove(0);

        let original_id = head["suite_id"].as_str().unwrap_or_default();
        let default_id = check_id(original_id).unwrap_or_else(|_| slug(original_id));
        let id = destination.free_id(SearchPath::Suites, &default_id)?;
        if cases.is_empty() || self.suites.iter().any(|suite| suite.id == id) {
            return Err(ConvertError::EmptyOrRepeated {
                path: parts[0].path.clone(),
                id,
            }
            .into());
        }

        if let Some(fields) = head.as_object_mut() {
            fields.shift_remove("test_cases");
        }
        head["suite_id"] = id.as_str().into();
        let suite = NewFile::suite(&destination.scope, &id, &to_yaml(&head)?, &cases)?;
        for replaced in destination.scope.existing(SearchPath::Suites, &id) {
            if parts
                .iter()
                .any(|part| part.path.canonicalize().ok() == replaced.canonicalize().ok())
            {
                let problem = Problem::new("that would replace the file that is converted");
                return Err(problem.help("choose another --id").into());
            }
        }
        self.suites.push(suite);
        Ok(())
    }
}
