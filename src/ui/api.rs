//! The requests that the page can make.

use serde_json::Value;
use tokio_util::sync::CancellationToken;

use super::error::ApiError;
use super::launcher::Launcher;
use super::project;
use super::runs::StoredRuns;
use super::servers::Connections;
use super::setup::Setup;

pub struct Api {
    launcher: Launcher,
    runs: StoredRuns,
    servers: Connections,
}

impl Api {
    pub fn new(setup: Setup, interrupt: &CancellationToken) -> Self {
        Self {
            launcher: Launcher::new(&setup, interrupt.clone()),
            runs: StoredRuns::new(setup.store),
            servers: Connections::new(setup.variables, interrupt.clone()),
        }
    }

    /// Gives JSON. Only a POST has a `body`.
    pub async fn answer(&self, path: &str, body: Option<&Value>) -> Result<String, ApiError> {
        let segments: Vec<&str> = path.split('/').collect();
        let answer = match (&segments[..], body) {
            (["runs"], None) => Ok(self.runs.list()),
            (["runs", id], None) => return self.runs.run(id),
            (["runs", id, "case"], Some(body)) => self.runs.case(id, body),
            (["runs", id, "history"], Some(body)) => self.runs.case_history(id, body),
            (["runs", id, "label"], Some(body)) => self.runs.label(id, body),
            (["runs", id, "label", "save"], Some(body)) => self.runs.save_label(id, body),
            (["runs", id, "label", "remove"], Some(body)) => self.runs.remove_label(id, body),
            (["compare", before, after], None) => self.runs.compare(before, after),
            (["project"], None) => Ok(project::describe()),
            (["launch"], None) => Ok(self.launcher.status()),
            (["launch"], Some(body)) => self.launcher.start(body),
            (["stop"], Some(_)) => Ok(self.launcher.stop()),
            (["tools"], Some(body)) => self.servers.ask(body).await,
            _ => Err(ApiError::NotFound),
        };
        Ok(answer?.to_string())
    }
}
