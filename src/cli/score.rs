//! `mcp-t score`

use std::path::PathBuf;
use std::time::Instant;

use serde_json::json;

use super::options::ServerArguments;
use super::{Outcome, Output, options};
use crate::llm::{Budget, Models, ReplayMode, RetryPolicy};
use crate::record::{Severity, Status};
use crate::report::style::{BOLD, DIM, PLAIN, paint};
use crate::report::table::table;
use crate::report::{style, terminal};
use crate::run::{ModelChoice, Overrides, Request, Runner, TrialSpec};
use crate::servers::ServerInventory;
use crate::suite::file::Problems;
use crate::suite::{FailOn, ProbeFlags};
use crate::toolbox::score::{Category, Collected, Inspected, Score};
use crate::util::{files, secrets};

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    server: ServerArguments,
    /// Exit with 1 if the score is below this
    #[arg(long, value_name = "N", value_parser = options::parse_percent)]
    min_score: Option<f64>,
    /// Write the score as a badge
    #[arg(long, value_name = "FILE.svg")]
    badge: Option<PathBuf>,
    /// Replace a file there that is no badge of mcp-t's
    #[arg(long, requires = "badge")]
    force: bool,
}

/// Runs the built-in suites, without the flood of the rate-limit checks, and stores nothing.
async fn check(server: &ServerArguments) -> Result<Collected, Problems> {
    let ((environment, variables), models) =
        (server.rest.variables.load()?, Models::new(RetryPolicy::default(), Budget::default(), Default::default()));
    // The suite leaves out low findings, which cost points all the same.
    let probing = ProbeFlags { fail_on: vec![FailOn::Severity(Severity::Low)], ..ProbeFlags::default() };
    let plans = Request {
        suites: &["built-in:compliance".to_owned(), "built-in:security".to_owned()],
        overrides: &Overrides { identity: server.rest.identity.clone(), ..Overrides::default() },
        server: server.server.as_deref(),
        command: &server.rest.command,
        cases: &[],
        tags: &[],
        probing: &probing,
        environment_name: None,
        model_flags: &ModelChoice::default(),
        explains: false,
        tape: ReplayMode::None,
        models: models.clone(),
        is_dry: false,
        variables,
        environment,
    }
    .plan()?;
    let (collected, scratch) = (
        Collected::default(),
        tempfile::tempdir().map_err(|error| format!("cannot make a temporary folder: {error}"))?,
    );
    let trial_specs: Vec<TrialSpec> = TrialSpec::all(&plans).filter(|trial_spec| !trial_spec.runs_alone()).collect();
    Runner { results: scratch.path().to_owned(), probing, ..Runner::new(models, Default::default(), &collected) }
        .run(&trial_specs)
        .await;
    Ok(collected)
}

pub async fn run(arguments: Arguments, output: Output) -> Outcome {
    let (visit, started) = (arguments.server.visit()?, Instant::now());
    if let Some(path) = &arguments.badge {
        files::overwrite::check(path, files::overwrite::Artifact::Badge, arguments.force)?;
    }
    style::err(&(paint(BOLD, &visit.file.name) + &paint(DIM, ": scoring it; only tools that read are called")));
    let inspected = visit.connected(async |connection| {
        let start_seconds = started.elapsed().as_secs_f64();
        let offer = ServerInventory::read(&connection)
            .await
            .map_err(|error| format!("cannot read what the server offers: {error}"))?;
        if offer.tools.is_empty()
            && offer.resources.is_empty()
            && offer.templates.is_empty()
            && offer.prompts.is_empty()
        {
            return Err("the server offers no tools, resources or prompts, so it has no score".to_owned());
        }
        offer.server.policy.check_names(&offer.tools).map_err(|idle| idle.to_string())?;
        Ok(Inspected::of(&connection, &offer, start_seconds).await)
    });
    let (inspected, checks) = (inspected.await?, check(&arguments.server).await?);
    let (score, unprobed) = (Score::of(inspected, &checks), checks.unprobed());
    let skipped = checks.skipped_security_checks();
    if !score.is_in_doubt {
        arguments.badge.iter().try_for_each(|path| files::write_text(path, &score.badge()))?;
    }
    let status = match arguments.min_score {
        Some(least) if score.score < least => Status::Failed,
        _ if score.is_in_doubt => Status::Error,
        _ => Status::Passed,
    };
    if output.json {
        let mut document = json!(score);
        (document["min_score"], document["unprobed_tools"]) = (json!(arguments.min_score), json!(unprobed));
        document["skipped_security_checks"] = json!(skipped);
        style::json(&secrets::redacted_document(document));
        return Ok(status as u8);
    }
    show(&score);
    if score.is_in_doubt {
        terminal::warn("some requests or checks ended in an error, so the score could be too high and gets no badge");
    }
    if !skipped.is_empty() {
        let said = format!("Security says nothing of these skipped checks: {}", skipped.join(", "));
        style::out(&paint(DIM, &style::wrap(&said, 0)));
    }
    let partly = if score.measured < 100.0 {
        format!(", from the {}% that could be measured", score.measured)
    } else {
        String::new()
    };
    let against = arguments.min_score.map(|least| format!("; the minimum is {least}")).unwrap_or_default();
    style::out(&paint(style::of(status), &format!("Score {}/100{partly}{against}", score.score)));
    Ok(status as u8)
}

fn show(score: &Score) {
    let row = |category: &Category| {
        let bar = |score: f64| {
            format!(
                "{}{} {:.0}",
                "█".repeat(score as usize / 5),
                paint(DIM, &"░".repeat(20 - score as usize / 5)),
                score.floor()
            )
        };
        let missing = || paint(DIM, &format!("not measured: {}", category.not_measured.as_deref().unwrap_or_default()));
        vec![category.name.replace('_', " "), category.weight.to_string(), category.score.map_or_else(missing, bar)]
    };
    style::out(&table(&["Category", "Weight", "Score"], score.categories.iter().map(row)));
    let mut losses: Vec<_> =
        score.categories.iter().flat_map(|category| &category.losses).chain(&score.ceiling).collect();
    losses.sort_by(|a, b| b.points.total_cmp(&a.points));
    for loss in losses {
        let said = style::wrap(&format!("{}\n{}", paint(PLAIN, &loss.problem), paint(DIM, &loss.fix)), 6);
        style::out(&format!("{} {}", paint(BOLD, &format!("{:5.1}", -loss.points)), said.replace('\n', "\n      ")));
    }
}
