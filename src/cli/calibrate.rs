//! `mcp-t calibrate`

use std::path::PathBuf;

use super::options::{self, JudgeFlags, StoreFlag};
use super::output::{INTERRUPTED, Outcome, Output, Printable, exit_code_of};
use super::signals;
use crate::judge::calibration::{Agreement, Reading, Trust};
use crate::record::{Status, Verdict};
use crate::report;
use crate::report::style::{BOLD, DIM, PLAIN, paint};
use crate::report::table::table;
use crate::report::{Progress, style, terminal};
use crate::toolbox::calibrate::{CalibrationReport, Calibrator, ExampleSource};
use crate::util::environment::Environment;
use crate::util::text;

const MAX_ROWS: usize = 50;

#[derive(clap::Args)]
pub struct Arguments {
    /// JSON lines with `label`, `success_criteria` and `messages`; without it, what `mcp-t label` stored
    #[arg(conflicts_with = "builtin")]
    file: Option<PathBuf>,
    /// Use 24 short conversations whose verdict is known by construction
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

pub async fn run(arguments: Arguments, output: Output) -> Outcome {
    let environment = Environment::load()?;
    let source = match &arguments.file {
        Some(path) => ExampleSource::File(path),
        None if arguments.builtin => ExampleSource::BuiltIn,
        None => ExampleSource::Labels(arguments.store.store()?),
    };
    let examples = source.load()?;
    let models = arguments.judges.models();
    let panel = arguments.judges.panel(&models, &environment)?;
    let judges = panel.role_models.idle().judges().join(" + ");
    let task = format!(
        " as the judge of {}",
        text::count(examples.len(), "labelled transcript")
    );
    style::err(&(paint(BOLD, &judges) + &paint(PLAIN, &task)));

    let interrupt = signals::interrupt()?;
    let progress = Progress::new(examples.len(), false, false);
    let calibrator = Calibrator {
        panel: &panel,
        models: &models,
        jobs: arguments.judges.jobs.into(),
        max_false_pass: arguments.max_false_pass,
        on_event: &|id, event| progress.event(id, event),
        on_reading: &|reading| show_reading(&progress, reading),
    };
    let report = calibrator.run(examples, &interrupt).await;
    progress.end();
    let code = output.print(&report);
    if !output.json
        && let Some(stop) = &report.stopped_because
    {
        terminal::warn(&stop.to_string());
    }
    Ok(code)
}

fn show_reading(progress: &Progress, reading: &Reading) {
    progress.trial_finished(&reading.id);
    let line = format!(
        "{}: labelled {}, judged {}",
        reading.id,
        reading.label.word(),
        reading.verdict.word()
    );
    progress.tell_without_bar(&paint(DIM, &line));
}

impl Printable for CalibrationReport {
    fn render(&self) -> Vec<String> {
        let agreement = &self.agreement;
        let mut lines = mismatch_lines(agreement);
        lines.push(measure_table(agreement));
        let caveats = [
            (agreement.no_verdict, "got no verdict"),
            (agreement.too_long, "did not fit the judge's context"),
            (agreement.shortened, "had tool results shortened"),
        ];
        for (count, caveat) in caveats {
            if count > 0 {
                lines.push(format!("{count} of {} {caveat}.", agreement.total));
            }
        }
        let (status, advice) = advice(agreement, self.trust);
        lines.push(style::wrap(&paint(style::of(status), advice), 0));
        lines
    }

    fn exit_code(&self) -> u8 {
        if self.was_interrupted {
            INTERRUPTED
        } else {
            exit_code_of(self.status)
        }
    }
}

/// The transcripts on which the judge did not give the label's verdict.
fn mismatch_lines(agreement: &Agreement) -> Vec<String> {
    let mismatches: Vec<&Reading> = agreement
        .disagreements
        .iter()
        .chain(&agreement.without_verdict)
        .collect();
    if mismatches.is_empty() {
        return Vec::new();
    }
    let rows = mismatches.iter().copied().take(MAX_ROWS).map(mismatch_row);
    let mut lines = vec![table(&["Transcript", "Label", "Judge", "Its reason"], rows)];
    if mismatches.len() > MAX_ROWS {
        lines.push(paint(DIM, &format!("--json has {} more.", mismatches.len() - MAX_ROWS)));
    }
    lines
}

fn mismatch_row(reading: &Reading) -> Vec<String> {
    let verdict = if reading.verdict == Verdict::Unsure {
        "no verdict"
    } else {
        reading.verdict.word()
    };
    vec![
        paint(PLAIN, &reading.id),
        reading.label.word().to_owned(),
        paint(style::of(reading.verdict.status()), verdict),
        paint(PLAIN, &text::excerpt(&reading.reason, 160)),
    ]
}

fn measure_table(agreement: &Agreement) -> String {
    let counts = &agreement.confusion;
    let kappa = kappa_text(agreement.kappa, agreement.kappa_interval);
    let mut rows = vec![
        vec![
            "False passes".to_owned(),
            format!("{} of {}", counts.false_pass, counts.false_pass + counts.true_fail),
            report::rate(agreement.false_pass_rate, agreement.false_pass_interval),
        ],
        vec![
            "False fails".to_owned(),
            format!("{} of {}", counts.false_fail, counts.false_fail + counts.true_pass),
            report::rate(agreement.false_fail_rate, agreement.false_fail_interval),
        ],
        vec![
            "Agreement".to_owned(),
            format!("{} of {}", counts.true_pass + counts.true_fail, agreement.judged),
            report::rate(agreement.agreement, agreement.agreement_interval),
        ],
        vec!["Cohen's kappa".to_owned(), String::new(), kappa],
    ];
    let unchecked = &agreement.without_evidence_rule;
    if unchecked.confusion != *counts {
        let false_passes = unchecked.confusion.false_pass;
        rows.push(vec![
            "False passes without the evidence rule".to_owned(),
            format!("{false_passes} of {}", false_passes + unchecked.confusion.true_fail),
            report::rate(unchecked.false_pass_rate, unchecked.false_pass_interval),
        ]);
        rows.push(vec![
            "Kappa without the evidence rule".to_owned(),
            String::new(),
            kappa_text(unchecked.kappa, unchecked.kappa_interval),
        ]);
    }
    table(&["Measure", "Count", "Value (95% interval)"], rows)
}

fn kappa_text(kappa: Option<f64>, interval: Option<[f64; 2]>) -> String {
    match (kappa, interval) {
        (Some(kappa), Some([low, high])) => format!("{kappa:.2} ({low:.2} to {high:.2})"),
        _ => "undefined".to_owned(),
    }
}

fn advice(agreement: &Agreement, trust: Trust) -> (Status, &'static str) {
    match trust {
        Trust::Agrees => (
            Status::Passed,
            "This judge agrees well with these labels, and passed no failure.",
        ),
        Trust::AgreesWithFalsePasses => (
            Status::Error,
            "This judge agrees well with these labels, but passes some failures: back it with `verify`.",
        ),
        Trust::Disagrees => (
            Status::Failed,
            "Do not trust this judge: it often disagrees with the labels.",
        ),
        Trust::NoVerdicts => (
            Status::Error,
            "The judge gave no verdict, so there is nothing to measure.",
        ),
        Trust::TooFewVerdicts => (
            Status::Error,
            "This judge too often gives no verdict, which makes a case an error.",
        ),
        Trust::OneSidedLabels => (
            Status::Error,
            "It takes verdicts on both passes and failures to tell whether this judge can be trusted.",
        ),
        Trust::TooFewLabels if agreement.confusion.false_pass > 0 => (
            Status::Error,
            "This judge passes some failures: back it with `verify`, and label more to see how often.",
        ),
        Trust::TooFewLabels => (
            Status::Error,
            "There are too few labels to tell whether this judge can be trusted.",
        ),
    }
}
