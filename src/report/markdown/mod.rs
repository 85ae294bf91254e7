//! The Markdown twin of a run's JSON file.

mod checks;

use std::io::{self, Write};

use super::reporter::{Reporter, Spool};
use super::sheets::Sheet;
use super::style::mark;
use super::{sheets, words};
use crate::record::{
    CaseResult, Check, Evaluation, Phase, Run, Speaker, Status, StepRecord, ToolCall, Trial, Turn, readable,
};
use crate::util::text;

const MAX_RESULT_CHARS: usize = 4000;
/// Steps after this many are shown only if they did not pass.
const MAX_PASSED_STEPS: usize = 200;

/// Text that stays text: no markup, HTML, image or link comes of it.
pub fn escape(text: &str) -> String {
    let text = text::printable(text);
    let mut escaped = String::with_capacity(text.len());
    let mut before = ' ';
    for (at, c) in text.char_indices() {
        let inside_word = before.is_alphanumeric() && text[at + c.len_utf8()..].starts_with(char::is_alphanumeric);
        let starts_line = before == '\n' || at == 0;
        match c {
            '<' => escaped += "&lt;",
            '&' => escaped += "&amp;",
            '\\' | '`' | '*' | '[' | ']' | '|' | '~' | '$' => escaped.extend(['\\', c]),
            '_' if !inside_word => escaped += "\\_",
            '#' | '>' | '=' | '-' | '+' if starts_line => escaped.extend(['\\', c]),
            ' ' | '\t' if starts_line => escaped += "&nbsp;",
            c => escaped.push(c),
        }
        before = c;
    }
    escaped
}

pub fn inline(text: &str) -> String {
    escape(&text::excerpt(text, 600))
}

fn quoted(text: &str) -> String {
    escape(text).lines().map(|line| format!("> {line}")).collect::<Vec<_>>().join("  \n")
}

/// A code block whose fence is longer than any inside it.
pub fn fenced(text: &str) -> String {
    let text = text::printable(&text::cut_middle(text, MAX_RESULT_CHARS)).into_owned();
    let fence = "`".repeat(text.split(|c| c != '`').map(str::len).max().unwrap_or(0).max(2) + 1);
    format!("{fence}text\n{text}\n{fence}")
}

/// The tables that open the report.
pub struct Overview<'a> {
    run: &'a Run,
    rows: Spool,
    trials: Sheet,
}

impl<'a> Overview<'a> {
    pub fn new(run: &'a Run) -> Self {
        Self { run, rows: Spool::new(), trials: Sheet::trials() }
    }

    pub fn add(&mut self, entry: &CaseResult) -> io::Result<()> {
        let (name, detail) =
            (inline(&self.run.name_of(entry)), inline(entry.message.lines().next().unwrap_or_default()));
        self.trials.add_trials(self.run, entry);
        writeln!(
            self.rows.0,
            "| {name} | {} | {} | {detail} |",
            words::status(entry),
            text::seconds(entry.execution_time)
        )
    }

    pub fn write(self, out: &mut dyn Write) -> io::Result<()> {
        head(out, self.run)?;
        self.rows.pour(out)?;
        [&self.trials, &Sheet::models(self.run), &Sheet::tools(self.run)]
            .into_iter()
            .try_for_each(|one| sheet(out, one))?;
        let Some(found) = &self.run.comparison else { return Ok(()) };
        writeln!(
            out,
            "\n## {}\n\n**{}**",
            inline(&sheets::comparison_title(found)),
            sheets::comparison_outcome(found)
        )?;
        [Sheet::changed_cases(found), Sheet::changed_tools(found)].iter().try_for_each(|one| sheet(out, one))?;
        found.warnings.iter().try_for_each(|warning| writeln!(out, "\nWarning: {}", inline(warning)))
    }
}

pub struct Report<'a> {
    overview: Overview<'a>,
    cases: Spool,
}

impl<'a> Report<'a> {
    pub fn new(run: &'a Run) -> Self {
        Self { overview: Overview::new(run), cases: Spool::new() }
    }
}

impl Reporter for Report<'_> {
    fn add(&mut self, entry: &CaseResult) -> io::Result<()> {
        self.overview.add(entry)?;
        case(&mut self.cases.0, self.overview.run, entry)
    }

    fn write(self: Box<Self>, out: &mut dyn Write) -> io::Result<()> {
        self.overview.write(out)?;
        self.cases.pour(out)
    }
}

pub fn sheet(out: &mut dyn Write, Sheet { head, rows }: &Sheet) -> io::Result<()> {
    if !rows.is_empty() {
        writeln!(out, "\n| {} |\n|{}", head.join(" | "), " --- |".repeat(head.len()))?;
    }
    rows.iter().try_for_each(|row| {
        writeln!(out, "| {} |", row.iter().map(|cell| inline(cell)).collect::<Vec<_>>().join(" | "))
    })
}

fn head(out: &mut dyn Write, run: &Run) -> io::Result<()> {
    writeln!(
        out,
        "# {}\n\n**{}** in {}\n",
        inline(run.suite_name()),
        words::outcome(run),
        text::seconds(run.summary.duration_seconds)
    )?;
    if run.replayed {
        writeln!(out, "**{}**\n", words::replay_notice())?;
    }
    words::judged_again(run).iter().try_for_each(|notice| writeln!(out, "{}\n", inline(notice)))?;
    writeln!(out, "- Server: {}", inline(&run.server_names()))?;
    words::models(run).iter().try_for_each(|models| writeln!(out, "- Models: {}", inline(models)))?;
    run.summary
        .usage
        .iter()
        .try_for_each(|(role, usage)| writeln!(out, "- Use by the {}", inline(&words::usage(*role, usage))))?;
    writeln!(
        out,
        "- Run: {}, {}, mcp-t {}\n",
        run.run_id,
        run.timestamp.strftime("%Y-%m-%d %H:%M:%S UTC"),
        run.mcp_t_version
    )?;
    run.stopped_because.iter().chain(&run.errors).try_for_each(|error| writeln!(out, "{}\n", fenced(error)))?;
    writeln!(out, "| Case | Status | Time | Detail |\n| --- | --- | --- | --- |")
}

fn case(out: &mut dyn Write, run: &Run, entry: &CaseResult) -> io::Result<()> {
    writeln!(
        out,
        "\n## {} {}: {}{}\n",
        mark(entry.status),
        inline(&run.name_of(entry)),
        words::status(entry),
        if entry.replayed { " (replayed)" } else { "" }
    )?;
    entry.description.iter().try_for_each(|description| writeln!(out, "{}\n", inline(description)))?;
    if !entry.success {
        writeln!(out, "{}\n", fenced(&entry.message))?;
    }
    words::cause(entry)
        .iter()
        .try_for_each(|(label, note)| writeln!(out, "**{}:** {}\n", inline(label), inline(note)))?;
    entry.rerun.iter().try_for_each(|rerun| writeln!(out, "Run it again:\n\n{}\n", fenced(rerun)))?;
    checks::write(out, &entry.probed)?;
    entry.trials.iter().try_for_each(|one| {
        if entry.planned() > 1 {
            writeln!(
                out,
                "### {} Trial {}: {}\n\n{}\n",
                mark(one.status),
                one.number,
                one.status.word(),
                inline(&one.message)
            )?;
        }
        trial(out, one)
    })
}

fn trial(out: &mut dyn Write, trial: &Trial) -> io::Result<()> {
    let is_shown = |made: &StepRecord| made.number <= MAX_PASSED_STEPS || made.status != Status::Passed;
    let steps = |out: &mut dyn Write, phase| {
        trial.steps.iter().filter(|made| made.phase == phase && is_shown(made)).try_for_each(|made| step(out, made))
    };
    steps(out, Phase::Setup)?;
    trial.turns.iter().try_for_each(|one| turn(out, one))?;
    trial
        .completion_reason
        .iter()
        .try_for_each(|ending| writeln!(out, "*The conversation ended because {}.*\n", ending.describe()))?;
    steps(out, Phase::Steps)?;
    checks(out, &trial.assertions)?;
    steps(out, Phase::Verify)?;
    steps(out, Phase::Teardown)?;
    match trial.steps.iter().filter(|made| !is_shown(made)).count() {
        0 => {}
        hidden => writeln!(out, "{} passed; the JSON file has them.\n", text::count(hidden, "more step"))?,
    }
    trial.evaluation.iter().try_for_each(|one| evaluation(out, one))?;
    trial
        .earlier_errors
        .iter()
        .try_for_each(|error| writeln!(out, "An earlier attempt ended in an error: {}\n", inline(error)))?;
    trial.warnings.iter().try_for_each(|warning| writeln!(out, "Warning: {}\n", inline(warning)))
}

fn turn(out: &mut dyn Write, turn: &Turn) -> io::Result<()> {
    let speaker = if turn.speaker == Speaker::User { "User" } else { "Agent" };
    writeln!(out, "**{speaker}**, turn {}\n", turn.turn_number)?;
    turn.tool_calls.iter().try_for_each(|one| call(out, one))?;
    if turn.message.is_empty() { Ok(()) } else { writeln!(out, "{}\n", quoted(&turn.message)) }
}

fn call(out: &mut dyn Write, call: &ToolCall) -> io::Result<()> {
    call.said_before.iter().try_for_each(|said| writeln!(out, "{}\n", quoted(said)))?;
    let asides: String = call
        .asides
        .iter()
        .map(|aside| format!("\n  {}: {}", aside.kind(), text::excerpt(&aside.summary(), 300)))
        .collect();
    let outcome = format!("{}{}", if call.error.is_some() { "error: " } else { "" }, call.outcome());
    writeln!(out, "{}\n", fenced(&format!("→ {}{asides}\n← {outcome}", words::call(call))))
}

fn step(out: &mut dyn Write, step: &StepRecord) -> io::Result<()> {
    let identity = step.identity.as_ref().map(|identity| format!(" as {identity}")).unwrap_or_default();
    let time = text::seconds(step.execution_time_ms / 1000.0);
    writeln!(
        out,
        "{} {} {}: **{}** ({time})\n",
        mark(step.status),
        step.phase.label(),
        step.number,
        inline(&format!("{}{identity}", step.step))
    )?;
    let reply = step.error.as_ref().map_or_else(|| readable(&step.result.value()), |error| format!("error: {error}"));
    let sent = (!step.input_params.is_none()).then(|| format!("→ {}", step.input_params.value()));
    let lines: Vec<String> = sent.into_iter().chain((!reply.is_empty()).then(|| format!("← {reply}"))).collect();
    if !lines.is_empty() {
        writeln!(out, "{}\n", fenced(&lines.join("\n")))?;
    }
    checks(out, &step.assertions)
}

fn checks(out: &mut dyn Write, checks: &[Check]) -> io::Result<()> {
    checks.iter().try_for_each(|check| {
        writeln!(out, "- {} {}", mark(check.status), inline(&check.assertion.replace('`', "")))
    })?;
    if checks.is_empty() { Ok(()) } else { writeln!(out) }
}

fn evaluation(out: &mut dyn Write, evaluation: &Evaluation) -> io::Result<()> {
    writeln!(
        out,
        "### Judge{}\n",
        evaluation.overall_score.map(|score| format!(": score {score:.2}")).unwrap_or_default()
    )?;
    evaluation
        .shortened
        .iter()
        .try_for_each(|what| writeln!(out, "The judge saw a shortened transcript: {what}.\n"))?;
    for criterion in &evaluation.criteria {
        writeln!(
            out,
            "**{}**: {}{}\n",
            criterion.verdict.word(),
            inline(&criterion.criterion),
            words::absence(criterion)
        )?;
        for quote in &criterion.quotes {
            writeln!(
                out,
                "> {}{}\n",
                inline(&quote.text),
                quote.turn_number.map(|number| format!(" *(turn {number})*")).unwrap_or_default()
            )?;
        }
        writeln!(out, "{}\n", escape(&text::excerpt(&criterion.reasoning, MAX_RESULT_CHARS)))?;
    }
    words::votes(evaluation).try_for_each(|vote| writeln!(out, "The panel is split: {}\n", inline(&vote)))?;
    evaluation.rejected_answers.iter().try_for_each(|rejected| {
        writeln!(out, "An answer was rejected because {}:\n\n{}\n", inline(&rejected.why), fenced(&rejected.answer))
    })
}
