//! Writes drafted cases as a new suite, or adds them to one that exists.

use std::path::PathBuf;
use std::sync::Arc;

use serde_json::{Value, json};

use super::drafting::{Drafted, Drafter};
use super::existing::Existing;
use super::explore::Calls;
use super::options::GenerateOptions;
use crate::author::ids::{check_id, file_slug, title};
use crate::author::new_file::NewFile;
use crate::author::scope::{Destination, Scope};
use crate::author::server_choice::ServerChoice;
use crate::author::suite_edit::SuiteEdit;
use crate::servers::{ServerAccess, ServerInventory};
use crate::suite::file::{Problem, Problems, Source, Variables, to_yaml};
use crate::suite::{SearchPath, Suite, SuiteType};

const MAX_SERVER_NAME_CHARS: usize = 60;
/// Many servers are slow to start, and some allow only one process.
const ONE_CONNECTION: &str = "\
# The cases take turns on one connection. Without these two lines, a crash spoils only its own case.
isolation: suite
parallelism: 1
";

#[derive(Debug, thiserror::Error)]
enum GenerateError {
    #[error("`{id}` is a {kind} suite, which has no such cases")]
    WrongKind { id: String, kind: &'static str },
    #[error("nothing that the server offers matches --focus")]
    NothingInFocus,
    #[error("{server} offers nothing to draft a case for")]
    NothingOffered { server: String },
}

impl crate::util::UserError for GenerateError {}

pub struct SuiteRequest<'a> {
    pub destination: Destination,
    /// Add to the suite that has the id.
    pub update: bool,
    pub focus: Option<&'a str>,
    pub count: Option<usize>,
    pub includes_writes: bool,
    pub calls: Calls,
    pub identity: Option<&'a str>,
    pub variables: &'a Variables,
}

#[derive(Clone, Copy)]
pub enum SuiteChange {
    Created,
    Extended,
    Unchanged,
}

pub struct Generated {
    pub id: String,
    pub path: PathBuf,
    pub change: SuiteChange,
    pub names_server: bool,
    pub drafted: Drafted,
}

impl SuiteRequest<'_> {
    /// Finds a mistake in the user's id before any server is started. Returns the suite to update, if the id names it.
    pub fn check_id(&self) -> Result<Option<Suite>, Problems> {
        let Some(id) = &self.destination.id else {
            return Ok(None);
        };
        Ok(self.suite_to_update(id)?.map(|(_, suite)| suite))
    }

    pub async fn generate(&self, server: &ServerChoice, drafter: &Drafter<'_>) -> Result<Generated, Problems> {
        let access = ServerAccess::new(server.file.clone(), self.identity, self.variables)?;
        let inventory = ServerInventory::of(&server.file, &access.caller, self.variables).await?;
        let id = self
            .destination
            .id
            .clone()
            .unwrap_or_else(|| default_id(server, &inventory, "generated"));
        let existing = self.suite_to_update(&id)?;
        let covered = existing.as_ref().map(|(_, suite)| Existing::of(suite));
        let options = GenerateOptions {
            access: &access,
            calls: self.calls,
            focus: self.focus,
            count: self.count,
            includes_writes: self.includes_writes,
            existing: covered.as_ref(),
        };
        let mut drafted = drafter.draft(&inventory, &options).await?;
        if let Some(identity) = self.identity {
            for case in &mut drafted.cases {
                case["identity"] = identity.into();
            }
        }
        // Reading the suite back takes the most room of all.
        drop(inventory);
        let Some((source, suite)) = existing else {
            return self.create(id, server, drafted);
        };
        let names_server = !suite.servers.is_empty();
        drop(suite);
        let change = if drafted.cases.is_empty() {
            SuiteChange::Unchanged
        } else {
            SuiteEdit::open(&source)?.add(&drafted.cases)?;
            SuiteChange::Extended
        };
        Ok(Generated {
            id,
            path: source.path.clone(),
            change,
            names_server,
            drafted,
        })
    }

    fn create(&self, id: String, server: &ServerChoice, drafted: Drafted) -> Result<Generated, Problems> {
        if drafted.cases.is_empty() {
            let error = match self.focus {
                Some(_) => GenerateError::NothingInFocus,
                None => GenerateError::NothingOffered {
                    server: server.file.name.clone(),
                },
            };
            return Err(error.into());
        }
        let scope = &self.destination.scope;
        let file = new_suite(scope, &id, server.written.as_deref(), &drafted.origin(), &drafted.cases)?;
        file.write()?;
        let names_server = server.written.is_some();
        Ok(Generated {
            id,
            path: file.path,
            change: SuiteChange::Created,
            names_server,
            drafted,
        })
    }

    /// `None` if a new suite is wanted, and may be written under this id.
    fn suite_to_update(&self, id: &str) -> Result<Option<(Arc<Source>, Suite)>, Problems> {
        if !self.update {
            self.destination.check_free(SearchPath::Suites, id)?;
            return Ok(None);
        }
        let paths = self.destination.scope.existing(SearchPath::Suites, id);
        let Some(path) = paths.first() else {
            let problem = Problem::new(format!("there is no suite `{id}` to update"));
            return Err(problem.help("name it with --id, or leave --update out").into());
        };
        let source = Source::read(path)?;
        let mut lenient = self.variables.clone();
        lenient.lenient = true;
        let suite = Suite::read(&source, &lenient, None)?;
        if suite.kind != SuiteType::Conversational {
            return Err(GenerateError::WrongKind {
                id: id.to_owned(),
                kind: suite.kind.word(),
            }
            .into());
        }
        Ok(Some((source, suite)))
    }
}

/// The id of a suite that is drafted for a server: the server's id or else its name, and then `ending`.
pub fn default_id(server: &ServerChoice, inventory: &ServerInventory, ending: &str) -> String {
    let name = match server.written.as_deref().map(check_id) {
        Some(Ok(id)) if id == server.file.id => id,
        _ => file_slug(inventory.name.as_deref().unwrap_or(&server.file.name)),
    };
    let name: String = name.chars().take(MAX_SERVER_NAME_CHARS).collect();
    format!("{name}-{ending}")
}

pub fn new_suite(
    scope: &Scope,
    id: &str,
    server: Option<&str>,
    origin: &str,
    cases: &[Value],
) -> Result<NewFile, Problems> {
    let mut head = json!({
        "suite_id": id,
        "name": title(id),
        "description": format!("Drafted {origin}."),
        "suite_type": "conversational",
    });
    if let Some(server) = server {
        head["server"] = server.into();
    }
    let mut head = to_yaml(&head)?;
    if cases.iter().all(|case| case["steps"].is_array()) {
        head += ONE_CONNECTION;
    }
    NewFile::suite(scope, id, &head, cases)
}
