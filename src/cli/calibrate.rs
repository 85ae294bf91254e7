//! `mcp-t calibrate`

use std::path::PathBuf;

use futures_util::{StreamExt, stream};
use serde_json::json;

use super::options::{JudgeFlags, StoreFlag};
use super::{Outcome, Output, options, signals};
use crate::judge::calibration;
use crate::judge::calibration::{Agreement, Example, Reading, Trust};
use crate::record::{Event, Roles, Status, Verdict};
use crate::report;
use crate::report::style::{BOLD, DIM, PLAIN, paint};
use crate::report::table::table;
use crate::report::{Progress, style, terminal};
use crate::store::Label;
use crate::suite::file::Problem;
use crate::util::environment::Environment;
use crate::util::{secrets, text};

#[derive(clap::Args)]
pub struct Arguments {
    /// JSON lines with `label`, `success_criteria` and `messages`; without it, what `mcp-t label` stored
    #[arg(conflicts_with = "builtin")]
    file: Option<PathBuf>,
    /// Use 16 short conversations whose verdict is known by construction
    #[arg(long)]
    builtin: bool,
    /// Exit with 1 if the judge passes more than this percentage of the failures
    #[arg(long, value_name = "PERCENT", value_parser = options::parse_percent)]
    max_false_pass: Option<f64>,
    #[command(flatten)]
    store: StoreFlag,
    #[command(flatten)]
    judges: JudgeFlags,
}

impl Arguments {
    fn examples(&self) -> Result<Vec<Example>, Problem> {
        let of_label = |Label { run_id, test_id, label, trial, .. }: Label| Example {
            id: format!(
                "{test_id}, trial {} of run {}",
                trial.number.max(1),
                run_id.chars().take(8).collect::<String>()
            ),
            label,
            trial,
        };
        let examples = match &self.file {
            Some(path) => calibration::read_file(path),
            None if self.builtin => calibration::built_in(),
            None => self
                .store
                .store()
                .and_then(|store| store.labels())
                .map(|labels| labels.into_iter().map(of_label).collect()),
        };
        let help = "label some with `mcp-t label RUN CASE pass|fail`, name a file that has some, or pass --builtin";
        Some(examples.map_err(Problem::new)?)
            .filter(|all| !all.is_empty())
            .ok_or_else(|| Problem::new("there are no labelled transcripts").help(help))
    }
}

pub async fn run(arguments: Arguments, output: Output) -> Outcome {
    let (environment, models) = (Environment::load()?, arguments.judges.models());
    let examples = arguments.examples()?;
    let bench = arguments.judges.bench(Roles::default(), &[], &models, &environment)?;
    let (judges, planned) = (bench.role_models.idle().judges(), examples.len());
    style::err(
        &(paint(BOLD, &judges.join(" + "))
            + &paint(PLAIN, &format!(" as the judge of {}", text::count(planned, "labelled transcript")))),
    );
    let (interrupt, progress) = (signals::interrupt()?, Progress::new(planned, false, false));
    let judge = async |example: Example| {
        let id = example.id.clone();
        progress.event(&id, Event::Started);
        let on_notice = |notice: String| progress.event(&id, Event::Notice(&notice));
        let reading = example.judged(&bench.role_models.live(&on_notice), &bench.prompts).await;
        progress.trial_finished(&id);
        progress.tell_without_bar(&paint(
            DIM,
            &format!("{id}: labelled {}, judged {}", reading.label.word(), reading.verdict.word()),
        ));
        reading
    };
    let judged = stream::iter(examples).map(judge).buffered(arguments.judges.jobs.into());
    let readings: Vec<Reading> = judged.take_until(interrupt.cancelled()).collect().await;
    progress.end();
    let found = Agreement::of(readings);
    let cut_short = models
        .halt
        .get()
        .cloned()
        .or(interrupt.is_cancelled().then(|| format!("interrupted after {} of {planned}", found.total)));
    let trust = Trust::of(&found);
    let is_too_lax = arguments.max_false_pass.map(|most| found.false_pass_rate.map(|rate| rate * 100.0 > most));
    if output.json {
        let mut document = json!(found);
        (document["judges"], document["stopped_because"]) = (json!(judges), json!(cut_short));
        document["trust"] = json!(trust);
        style::json(&secrets::redacted_document(document));
    } else {
        show(&found, trust);
        cut_short.iter().for_each(|why| terminal::warn(why));
    }
    let status = match (trust, is_too_lax) {
        _ if interrupt.is_cancelled() => return Ok(130),
        (_, Some(Some(true))) => Status::Failed,
        _ if cut_short.is_some() => Status::Error,
        (Trust::Disagrees, _) => Status::Failed,
        (Trust::Agrees | Trust::AgreesWithFalsePasses, _) => Status::Passed,
        // The user's own gate holds, and the judge is not known to be bad.
        (Trust::TooFewLabels | Trust::OneSidedLabels, Some(Some(false))) => Status::Passed,
        _ => Status::Error,
    };
    Ok(status as u8)
}

fn show(found: &Agreement, trust: Trust) {
    const MAX_ROWS: usize = 50;
    let row = |reading: &Reading| {
        let verdict = if reading.verdict == Verdict::Unsure { "no verdict" } else { reading.verdict.word() };
        vec![
            paint(PLAIN, &reading.id),
            reading.label.word().to_owned(),
            paint(style::of(reading.verdict.status()), verdict),
            paint(PLAIN, &text::excerpt(&reading.reason, 160)),
        ]
    };
    let odd: Vec<_> = found.disagreements.iter().chain(&found.without_verdict).collect();
    if !odd.is_empty() {
        style::out(&table(
            &["Transcript", "Label", "Judge", "Its reason"],
            odd.iter().copied().take(MAX_ROWS).map(row),
        ));
    }
    if odd.len() > MAX_ROWS {
        style::out(&paint(DIM, &format!("--json has {} more.", odd.len() - MAX_ROWS)));
    }
    let counts = &found.confusion;
    let kappa =
        found.kappa.zip(found.kappa_interval).map(|(kappa, [low, high])| format!("{kappa:.2} ({low:.2} to {high:.2})"));
    let rows = [
        [
            "False passes".to_owned(),
            format!("{} of {}", counts.false_pass, counts.false_pass + counts.true_fail),
            report::rate(found.false_pass_rate, found.false_pass_interval),
        ],
        [
            "False fails".to_owned(),
            format!("{} of {}", counts.false_fail, counts.false_fail + counts.true_pass),
            report::rate(found.false_fail_rate, found.false_fail_interval),
        ],
        [
            "Agreement".to_owned(),
            format!("{} of {}", counts.true_pass + counts.true_fail, found.judged),
            report::rate(found.agreement, found.agreement_interval),
        ],
        ["Cohen's kappa".to_owned(), String::new(), kappa.unwrap_or("undefined".to_owned())],
    ];
    style::out(&table(&["Measure", "Count", "Value (95% interval)"], rows.map(Vec::from)));
    let left_out = [
        (found.no_verdict, "got no verdict"),
        (found.too_long, "did not fit the judge's context"),
        (found.shortened, "had tool results shortened"),
    ];
    left_out
        .iter()
        .filter(|(count, _)| *count > 0)
        .for_each(|(count, why)| style::out(&format!("{count} of {} {why}.", found.total)));
    let (status, advice) = advice(found, trust);
    style::out(&style::wrap(&paint(style::of(status), advice), 0));
}

fn advice(found: &Agreement, trust: Trust) -> (Status, &'static str) {
    match trust {
        Trust::Agrees => (Status::Passed, "This judge agrees well with these labels, and passed no failure."),
        Trust::AgreesWithFalsePasses => (
            Status::Error,
            "This judge agrees well with these labels, but passes some failures: back it with `verify`.",
        ),
        Trust::Disagrees => (Status::Failed, "Do not trust this judge: it often disagrees with the labels."),
        Trust::NoVerdicts => (Status::Error, "The judge gave no verdict, so there is nothing to measure."),
        Trust::TooFewVerdicts => (Status::Error, "This judge too often gives no verdict, which makes a case an error."),
        Trust::OneSidedLabels => {
            (Status::Error, "It takes verdicts on both passes and failures to tell whether this judge can be trusted.")
        }
        Trust::TooFewLabels if found.confusion.false_pass > 0 => {
            (Status::Error, "This judge passes some failures: back it with `verify`, and label more to see how often.")
        }
        Trust::TooFewLabels => (Status::Error, "There are too few labels to tell whether this judge can be trusted."),
    }
}
