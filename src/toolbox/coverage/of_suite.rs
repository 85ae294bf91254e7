//! The coverage of a suite's last run on a server.

use std::path::PathBuf;

use super::tally::Coverage;
use crate::author::find_one_suite;
use crate::record::Run;
use crate::servers::ServerInventory;
use crate::store::{RunStore, StoreError};
use crate::suite::file::{Problem, Problems, Variables};
use crate::suite::{Caller, ServerFile, Suite, SuiteType};

#[derive(Debug, thiserror::Error)]
enum CoverageError {
    #[error("coverage is for suites of steps and conversations, and `{id}` is a {kind} suite")]
    WrongKind { id: String, kind: &'static str },
    #[error("{server} offers no tools, resources or prompts")]
    NothingOffered { server: String },
}

impl crate::util::UserError for CoverageError {}

/// Nothing is run, so a suite whose variables have no values is read with `fallback`.
pub fn read_suite(written: &str, variables: &Variables, fallback: &Variables) -> Result<Suite, Problems> {
    let source = find_one_suite(written)?;
    let suite = Suite::read(&source, variables, None).or_else(|_| Suite::read(&source, fallback, None))?;
    if suite.kind != SuiteType::Conversational {
        return Err(CoverageError::WrongKind {
            id: suite.id.clone(),
            kind: suite.kind.word(),
        }
        .into());
    }
    Ok(suite)
}

pub struct CoverageRequest<'a> {
    pub suite: &'a Suite,
    /// As the user named the suite.
    pub written: &'a str,
    pub server: &'a ServerFile,
    pub caller: Caller,
    pub variables: &'a Variables,
    pub store: RunStore,
    /// Hears of each stored run that is passed over because it cannot be read.
    pub on_unreadable: &'a dyn Fn(StoreError),
}

pub struct SuiteCoverage {
    pub run: Run,
    /// How many of the suite's cases the run had.
    pub cases_run: usize,
    pub coverage: Coverage,
    pub percent: f64,
    pub inventory: ServerInventory,
}

impl CoverageRequest<'_> {
    pub async fn measure(&self) -> Result<SuiteCoverage, Problems> {
        let (run, mut results) = RunStore::read(&self.last_run()?)?;
        results.retain(|result| result.suite_id == self.suite.id)?;
        let inventory = ServerInventory::of(self.server, &self.caller, self.variables).await?;
        let coverage = Coverage::of(&inventory, &results)?;
        let Some(percent) = coverage.percent() else {
            return Err(CoverageError::NothingOffered {
                server: self.server.name.clone(),
            }
            .into());
        };
        Ok(SuiteCoverage {
            run,
            cases_run: results.places().len(),
            coverage,
            percent,
            inventory,
        })
    }

    fn last_run(&self) -> Result<PathBuf, Problem> {
        for path in self.store.files() {
            match RunStore::read_summary(&path) {
                Ok(run) if self.is_wanted(&run) => return Ok(path),
                Ok(_) => {}
                Err(error) => (self.on_unreadable)(error),
            }
        }
        let problem = Problem::new(format!(
            "the suite `{}` has not been run here on {}",
            self.suite.id, self.server.name
        ));
        Err(problem.help(format!("run it first: mcp-t run {}", self.written)))
    }

    fn is_wanted(&self, run: &Run) -> bool {
        run.suite_path(&self.suite.id).is_some() && run.servers().any(|server| server.name == self.server.name)
    }
}
