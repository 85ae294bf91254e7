//! `mcp-t score`

use std::path::PathBuf;

use super::options::ServerArguments;
use super::output::{Outcome, Output, Printable, exit_code_of};
use super::portability::portability_table;
use super::{options, signals};
use crate::report::style::{BOLD, DIM, PLAIN, paint};
use crate::report::table::table;
use crate::report::{style, terminal};
use crate::run::RunConfig;
use crate::toolbox::score::{Category, Loss, ScoreReport, WordingAdvice, badge, score_server};
use crate::util::files::overwrite;
use crate::util::{files, text};

/// The cells of a category's bar.
const BAR_WIDTH: usize = 20;
const MAX_LISTED_CHARS: usize = 400;
/// As many cases as the built-in suites have in flight, and more.
const JOBS: usize = 16;

const FORMULA: &str = "\
Each category has a weight, which its rules share:

documentation (20): tools with a description of three words or more, 60%; described arguments, 30%; described \
resources and prompts, 10%.

schema_quality (15): valid input schemas, 30%; typed arguments, 35%; readOnlyHint or destructiveHint, 25%; output \
schemas, 10%.

token_cost (10): all for a tool list of up to 2,000 tokens, at 4 bytes each, and none from 20,000.

error_handling (10): up to five tools are called without their required arguments. A refusal earns 60%, and naming \
an argument 40%.

speed (10): the median time of tools/list and of up to five tools that need no arguments, 70%, lost between 100 ms \
and 5 s; starting, 30%, lost between 2 s and 20 s.

compliance (15): each failed check costs 25%, and each warning 5%.

security (20): each finding costs 100%, 50%, 20% or 5% by its severity, and half of that if it is only suspected. \
Tools that were not probed cost up to 50%. With no probed tool and no finding it is not measured. Rate limits are \
not probed.

A share is lost in proportion to what lacks it. Between two limits, each doubling costs the same. A category that \
cannot be measured gives its weight to the others. A proven critical vulnerability holds the score to 40, and a \
server that is down has no score.";

#[derive(clap::Args)]
#[command(after_help = FORMULA)]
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

pub async fn run(arguments: Arguments, output: Output) -> Outcome {
    let access = arguments.server.access()?;
    if let Some(path) = &arguments.badge {
        overwrite::check(path, overwrite::Artifact::Badge, arguments.force)?;
    }
    style::err(&(paint(BOLD, &access.file.name) + &paint(DIM, ": scoring it; only tools that read are called")));
    let ServerArguments { server, rest } = arguments.server;
    let config = RunConfig {
        server,
        command: rest.command,
        identity: rest.identity,
        variables: rest.variables.values,
        ..RunConfig::default()
    };
    signals::make_room_for_jobs(JOBS);
    let report = score_server(&access, config, arguments.min_score).await?;
    if let Some(path) = &arguments.badge
        && !report.score.is_in_doubt
    {
        files::write_text(path, &badge(report.score.score))?;
    }
    Ok(output.print(&report))
}

impl Printable for ScoreReport {
    fn render(&self) -> Vec<String> {
        let score = &self.score;
        let mut lines = vec![table(
            &["Category", "Weight", "Score"],
            score.categories.iter().map(row),
        )];
        let mut losses: Vec<&Loss> = score.categories.iter().flat_map(|category| &category.losses).collect();
        losses.extend(&score.ceiling);
        losses.sort_by(|first, second| second.points.total_cmp(&first.points));
        lines.extend(losses.into_iter().map(describe_loss));
        lines.extend(wording_lines(&self.wording));
        lines.push(portability_table(&self.portability));
        if score.is_in_doubt {
            let doubt = "some requests or checks ended in an error, so the score could be too high and gets no badge";
            lines.push(terminal::warning(doubt));
        }
        if !self.skipped_security_checks.is_empty() {
            let skipped = self.skipped_security_checks.join(", ");
            let note = format!("Security says nothing of these skipped checks: {skipped}");
            lines.push(paint(DIM, &style::wrap(&note, 0)));
        }
        let mut total = format!("Score {}/100", score.score);
        if score.measured < 100.0 {
            total += &format!(", from the {}% that could be measured", score.measured);
        }
        if let Some(minimum) = self.min_score {
            total += &format!("; the minimum is {minimum}");
        }
        lines.push(paint(style::of(self.status()), &total));
        lines
    }

    fn exit_code(&self) -> u8 {
        exit_code_of(self.status())
    }
}

fn row(category: &Category) -> Vec<String> {
    let score = match &category.not_measured {
        Some(reason) => paint(DIM, &format!("not measured: {reason}")),
        None => bar(category.score.unwrap_or_default()),
    };
    vec![category.name.replace('_', " "), category.weight.to_string(), score]
}

fn bar(score: f64) -> String {
    let filled = score as usize * BAR_WIDTH / 100;
    format!(
        "{}{} {:.0}",
        "█".repeat(filled),
        paint(DIM, &"░".repeat(BAR_WIDTH - filled)),
        score.floor()
    )
}

fn describe_loss(loss: &Loss) -> String {
    entry(&format!("{:5.1}", -loss.points), &loss.problem, &loss.fix)
}

fn wording_lines(advice: &WordingAdvice) -> Vec<String> {
    let pairs: Vec<String> = advice.overlapping_tools.iter().map(|pair| pair.join(" and ")).collect();
    let kinds = [
        (
            &pairs,
            "tools whose descriptions overlap",
            "Say in each when to use it, and when the other.",
        ),
        (
            &advice.arguments_without_format,
            "arguments whose format is never stated",
            "Give each a `format`, or an example in its description.",
        ),
        (
            &advice.arguments_without_unit,
            "arguments whose unit is never stated",
            "Put the unit into each one's name or description.",
        ),
    ];
    let mut lines = Vec::new();
    for (names, problem, fix) in kinds {
        if !names.is_empty() {
            let listed = text::excerpt(&names.join(", "), MAX_LISTED_CHARS);
            lines.push(entry(" hint", &format!("{problem}: {listed}"), fix));
        }
    }
    lines
}

/// `mark` is five characters wide.
fn entry(mark: &str, problem: &str, fix: &str) -> String {
    let words = style::wrap(&format!("{}\n{}", paint(PLAIN, problem), paint(DIM, fix)), 6);
    format!("{} {}", paint(BOLD, mark), words.replace('\n', "\n      "))
}
