//! One case's section, with the transcript of each trial.

use std::io::{self, Write};

use super::checks;
use super::syntax::{MAX_BLOCK_CHARS, escape, fenced, fenced_pieces, inline, quoted};
use crate::record::{
    CaseResult, Check, Criterion, Evaluation, Phase, Run, Speaker, Status, StepRecord, ToolCall, Trial, Turn,
    readable_lines,
};
use crate::report::style::mark;
use crate::report::{evidence, unjudged, words};
use crate::util::text;

/// Steps after this many are shown only if they did not pass.
const MAX_PASSED_STEPS: usize = 200;

pub fn write(out: &mut dyn Write, run: &Run, result: &CaseResult) -> io::Result<()> {
    let name = inline(&run.name_of(result));
    let replayed = if result.replayed { " (replayed)" } else { "" };
    writeln!(
        out,
        "\n## {} {name}: {}{replayed}\n",
        mark(result.status),
        words::status(result)
    )?;
    if let Some(description) = &result.description {
        writeln!(out, "{}\n", inline(description))?;
    }
    if !result.success {
        writeln!(out, "{}\n", fenced(&result.message))?;
    }
    for (label, note) in words::cause(result) {
        writeln!(out, "**{}:** {}\n", inline(&label), inline(&note))?;
    }
    if let Some(rerun) = &result.rerun {
        writeln!(out, "Run it again:\n\n{}\n", fenced(rerun))?;
    }
    checks::write(out, &result.probed)?;
    for trial in &result.trials {
        if result.planned() > 1 {
            writeln!(
                out,
                "### {} Trial {}: {}\n",
                mark(trial.status),
                trial.number,
                trial.status.word()
            )?;
            writeln!(out, "{}\n", inline(&trial.message))?;
        }
        write_trial(out, trial)?;
    }
    Ok(())
}

fn write_trial(out: &mut dyn Write, trial: &Trial) -> io::Result<()> {
    write_steps(out, trial, Phase::Setup)?;
    for turn in &trial.turns {
        write_turn(out, turn)?;
    }
    if let Some(reason) = trial.completion_reason {
        writeln!(out, "*The conversation ended because {}.*\n", reason.describe())?;
    }
    write_steps(out, trial, Phase::Steps)?;
    write_assertions(out, &trial.assertions)?;
    write_steps(out, trial, Phase::Verify)?;
    write_steps(out, trial, Phase::Teardown)?;
    let hidden = trial.steps.iter().filter(|step| !is_shown(step)).count();
    if hidden > 0 {
        writeln!(
            out,
            "{} passed; the JSON file has them.\n",
            text::count(hidden, "more step")
        )?;
    }
    if let Some(evaluation) = &trial.evaluation {
        write_evaluation(out, evaluation)?;
    } else if trial.judge_not_asked {
        writeln!(out, "### Judge\n\nThe judge was {}.\n", unjudged::NOT_ASKED)?;
        for criterion in &trial.success_criteria {
            writeln!(out, "- Not judged: {}", inline(&criterion.text))?;
        }
        writeln!(out)?;
    }
    for attempt in &trial.discarded {
        writeln!(
            out,
            "An earlier attempt was discarded: {}\n",
            inline(&attempt.fault.describe())
        )?;
    }
    for error in &trial.earlier_errors {
        writeln!(out, "An earlier attempt ended in an error: {}\n", inline(error))?;
    }
    for warning in &trial.warnings {
        writeln!(out, "Warning: {}\n", inline(warning))?;
    }
    Ok(())
}

fn write_turn(out: &mut dyn Write, turn: &Turn) -> io::Result<()> {
    let speaker = if turn.speaker == Speaker::User { "User" } else { "Agent" };
    writeln!(out, "**{speaker}**, turn {}\n", turn.turn_number)?;
    for call in &turn.tool_calls {
        write_call(out, call)?;
    }
    if !turn.message.is_empty() {
        writeln!(out, "{}\n", quoted(&turn.message))?;
    }
    Ok(())
}

fn write_call(out: &mut dyn Write, call: &ToolCall) -> io::Result<()> {
    if let Some(said) = &call.said_before {
        writeln!(out, "{}\n", quoted(said))?;
    }
    let mut lines = vec![format!("→ {}", words::call(call))];
    for message in &call.asides {
        lines.push(format!(
            "  {}: {}",
            message.kind(),
            text::excerpt(&message.summary(), 300)
        ));
    }
    let prefix = if call.error.is_some() { "error: " } else { "" };
    lines.push(format!("← {prefix}{}", call.outcome()));
    writeln!(out, "{}\n", fenced(&lines.join("\n")))
}

fn is_shown(step: &StepRecord) -> bool {
    step.number <= MAX_PASSED_STEPS || step.status != Status::Passed
}

fn write_steps(out: &mut dyn Write, trial: &Trial, phase: Phase) -> io::Result<()> {
    for step in &trial.steps {
        if step.phase == phase && is_shown(step) {
            write_step(out, step)?;
        }
    }
    Ok(())
}

fn write_step(out: &mut dyn Write, step: &StepRecord) -> io::Result<()> {
    let title = inline(&words::as_identity(&step.step, step.identity.as_deref()));
    let time = text::seconds(step.execution_time_ms / 1000.0);
    writeln!(
        out,
        "{} {} {}: **{title}** ({time})\n",
        mark(step.status),
        step.phase.label(),
        step.number
    )?;

    write_exchange(out, step)?;
    write_assertions(out, &step.assertions)
}

/// The reply may be very large, so it is cut before it is copied.
fn write_exchange(out: &mut dyn Write, step: &StepRecord) -> io::Result<()> {
    let request = (!step.input_params.is_none()).then(|| step.input_params.value().to_string());
    let result = step.result.value();
    let (prefix, reply) = match &step.error {
        Some(error) => ("← error: ", vec![error.into()]),
        None => ("← ", readable_lines(&result)),
    };
    let mut pieces = Vec::new();
    if let Some(request) = &request {
        pieces.extend(["→ ", request, "\n"]);
    }
    if step.error.is_some() || reply.len() > 1 || reply.iter().any(|line| !line.is_empty()) {
        pieces.push(prefix);
        pieces.extend(reply.iter().flat_map(|line| [&**line, "\n"]));
    }
    // The last newline is the block's own.
    match pieces.split_last() {
        Some((_, pieces)) => writeln!(out, "{}\n", fenced_pieces(pieces)),
        None => Ok(()),
    }
}

fn write_assertions(out: &mut dyn Write, checks: &[Check]) -> io::Result<()> {
    if checks.is_empty() {
        return Ok(());
    }
    for check in checks {
        writeln!(
            out,
            "- {} {}",
            mark(check.status),
            inline(&check.assertion.replace('`', ""))
        )?;
    }
    writeln!(out)
}

fn write_evaluation(out: &mut dyn Write, evaluation: &Evaluation) -> io::Result<()> {
    let score = evaluation
        .overall_score
        .map(|score| format!(": score {score:.2}"))
        .unwrap_or_default();
    writeln!(out, "### Judge{score}\n")?;
    if evaluation.advisory {
        writeln!(out, "The judge was {}.\n", unjudged::ADVISORY)?;
    }
    if let Some(shortened) = &evaluation.shortened {
        writeln!(out, "The judge saw a shortened transcript: {shortened}.\n")?;
    }
    for criterion in &evaluation.criteria {
        write_criterion(out, criterion)?;
    }
    for vote in words::votes(evaluation) {
        writeln!(out, "The panel is split: {}\n", inline(&vote))?;
    }
    for rejected in &evaluation.rejected_answers {
        writeln!(out, "An answer was rejected because {}:\n", inline(&rejected.why))?;
        writeln!(out, "{}\n", fenced(&rejected.answer))?;
    }
    Ok(())
}

fn write_criterion(out: &mut dyn Write, criterion: &Criterion) -> io::Result<()> {
    let verdict = criterion.verdict.word();
    writeln!(
        out,
        "**{verdict}**: {}{}\n",
        inline(&criterion.criterion),
        evidence::kind_note(criterion)
    )?;
    for quote in &criterion.quotes {
        writeln!(
            out,
            "> {}{}\n",
            inline(&quote.text),
            escape(&evidence::speaker_note(quote))
        )?;
    }
    writeln!(
        out,
        "{}\n",
        escape(&text::excerpt(&criterion.reasoning, MAX_BLOCK_CHARS))
    )
}
