//! Measures a server in every category.

use std::time::Instant;

use serde::Serialize;

use super::checked::CheckResults;
use super::total::{Category, Score};
use super::wording::WordingAdvice;
use super::{listed, probed};
use crate::mcp::McpError;
use crate::record::Status;
use crate::run::RunConfig;
use crate::servers::{Connection, ServerAccess, ServerInventory};
use crate::suite::file::Problems;
use crate::toolbox::portability::{self, Portability};
use crate::util::UserError;

#[derive(Serialize)]
pub struct ScoreReport {
    #[serde(flatten)]
    pub score: Score,
    pub min_score: Option<f64>,
    /// No security probe reached them.
    pub unprobed_tools: Vec<String>,
    pub skipped_security_checks: Vec<String>,
    pub wording: WordingAdvice,
    pub portability: Vec<Portability>,
}

impl ScoreReport {
    pub fn status(&self) -> Status {
        // A doubtful score can only be too high, so one below the minimum has failed either way.
        if self.min_score.is_some_and(|minimum| self.score.score < minimum) {
            Status::Failed
        } else if self.score.is_in_doubt {
            Status::Error
        } else {
            Status::Passed
        }
    }
}

#[derive(Debug, thiserror::Error)]
enum ScoreError {
    #[error("cannot read what the server offers: {0}")]
    Unlisted(McpError),
    #[error("the server offers no tools, resources or prompts, so it has no score")]
    NothingOffered,
}

impl UserError for ScoreError {}

/// `config` names the same server as `access`, for the run of the built-in checks.
pub async fn score_server(
    access: &ServerAccess,
    config: RunConfig,
    min_score: Option<f64>,
) -> Result<ScoreReport, Problems> {
    let started = Instant::now();
    let inspected = access
        .connected(async |connection| inspect(&connection, started).await)
        .await?;
    let checks = CheckResults::run(config).await?;
    let mut categories = inspected.categories;
    categories.push(Category::new("compliance", 15.0, checks.compliance()));
    categories.push(Category::new("security", 20.0, checks.security(&inspected.tools)));
    let mut score = Score::of(categories, checks.has_critical_finding());
    score.is_in_doubt = inspected.has_broken_off || checks.has_errors();
    Ok(ScoreReport {
        score,
        min_score,
        unprobed_tools: checks.unprobed_tools(),
        skipped_security_checks: checks.skipped_security_checks(),
        wording: inspected.wording,
        portability: inspected.portability,
    })
}

/// What one connection shows.
struct Inspected {
    categories: Vec<Category>,
    tools: Vec<String>,
    wording: WordingAdvice,
    portability: Vec<Portability>,
    has_broken_off: bool,
}

async fn inspect(connection: &Connection, started: Instant) -> Result<Inspected, Problems> {
    let start_seconds = started.elapsed().as_secs_f64();
    let inventory = ServerInventory::read(connection).await.map_err(ScoreError::Unlisted)?;
    let others = [&inventory.resources, &inventory.templates, &inventory.prompts];
    if inventory.tools.is_empty() && others.iter().all(|list| list.is_empty()) {
        return Err(ScoreError::NothingOffered.into());
    }
    inventory.server.policy.check_names(&inventory.tools)?;
    let speed = probed::speed(connection, &inventory, start_seconds).await;
    let error_handling = probed::error_handling(connection, &inventory).await;
    // Speed applies to every server, so only a crash or a time-out leaves it unmeasured.
    let has_broken_off = speed.is_err();
    let categories = vec![
        Category::new("documentation", 20.0, listed::documentation(&inventory)),
        Category::new("schema_quality", 15.0, listed::schemas(&inventory)),
        Category::new("token_cost", 10.0, listed::token_cost(&inventory)),
        Category::new("error_handling", 10.0, error_handling),
        Category::new("speed", 10.0, speed),
    ];
    let tools = inventory.tools.iter().map(|tool| tool.name.clone()).collect();
    Ok(Inspected {
        categories,
        tools,
        wording: WordingAdvice::of(&inventory.tools),
        portability: portability::survey(&connection.name, &inventory),
        has_broken_off,
    })
}
