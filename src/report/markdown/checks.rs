//! Checks and findings in Markdown.

use std::io::{self, Write};

use super::{fenced, inline};
use crate::record::{CheckResult, CheckStatus, Direction, Finding, Probed, Shown};
use crate::report::words;

pub fn write(out: &mut dyn Write, probed: &Probed) -> io::Result<()> {
    match &probed.findings {
        Some(findings) => findings.iter().try_for_each(|one| finding(out, one))?,
        None => breaches(out, probed, &probed.checks, "###")?,
    }
    if !probed.portability.is_empty() {
        writeln!(out, "### Portability\n\nThese are legal, but known to break a client or provider.\n")?;
        breaches(out, probed, &probed.portability, "####")?;
    }
    if !probed.unprobed.is_empty() {
        writeln!(out, "### Not probed\n\n| Tools | Why | To probe them |\n| --- | --- | --- |")?;
        for (tools, reason, remedy) in probed.unprobed_by_reason() {
            let tools: Vec<String> = tools.into_iter().map(inline).collect();
            writeln!(out, "| {} | {} | {} |", tools.join(", "), inline(reason), inline(remedy))?;
        }
        writeln!(out)?;
    }
    match probed.revisions.len() {
        _ if probed.checks.is_empty() => Ok(()),
        0 | 1 => all_checks(out, probed),
        _ => by_revision(out, probed),
    }
}

fn frames(out: &mut dyn Write, frames: &[Shown]) -> io::Result<()> {
    let line = |frame: &Shown| {
        format!("{} {}", if frame.direction == Direction::Sent { "→" } else { "←" }, frame.text.replace('\n', "\n  "))
    };
    if frames.is_empty() {
        Ok(())
    } else {
        writeln!(out, "{}\n", fenced(&frames.iter().map(line).collect::<Vec<_>>().join("\n")))
    }
}

fn waiver(out: &mut dyn Write, reason: Option<&String>) -> io::Result<()> {
    reason.iter().try_for_each(|reason| writeln!(out, "Waived: {}\n", inline(reason)))
}

fn breaches(out: &mut dyn Write, probed: &Probed, checks: &[CheckResult], depth: &str) -> io::Result<()> {
    let statuses = [CheckStatus::Failed, CheckStatus::Warning, CheckStatus::Waived];
    for (check, revisions) in statuses.into_iter().flat_map(|status| probed.merged(checks, status)) {
        writeln!(
            out,
            "{depth} {} {} ({}): {}\n",
            check.status.word(),
            inline(&check.id),
            inline(&check.level),
            inline(&check.title)
        )?;
        writeln!(out, "{}\n", inline(&format!("{}{revisions}", check.message)))?;
        waiver(out, check.waiver.as_ref())?;
        frames(out, &check.frames)?;
        writeln!(out, "Fix: {}\n\nSource: {}\n", inline(&check.fix), inline(&check.spec))?;
    }
    Ok(())
}

fn finding(out: &mut dyn Write, finding: &Finding) -> io::Result<()> {
    writeln!(
        out,
        "### {} {} ({}): {}\n",
        finding.status.word(),
        inline(&finding.id),
        inline(&words::rank(finding)),
        inline(&finding.title)
    )?;
    writeln!(out, "{}\n", inline(&finding.message))?;
    waiver(out, finding.waiver.as_ref())?;
    frames(out, &finding.proof.frames())?;
    writeln!(out, "Proof: {}\n\nFix: {}\n", inline(&finding.proof.evidence), inline(&finding.fix))?;
    writeln!(out, "Reproduce it:\n\n{}\n", fenced(&finding.reproduce))
}

fn all_checks(out: &mut dyn Write, probed: &Probed) -> io::Result<()> {
    writeln!(out, "### Checks\n\n| Check | Level | Status | What was seen |\n| --- | --- | --- | --- |")?;
    for check in &probed.checks {
        writeln!(
            out,
            "| {} | {} | {} | {} |",
            inline(&check.id),
            inline(&check.level),
            check.status.word(),
            inline(&check.message)
        )?;
    }
    writeln!(out)
}

fn by_revision(out: &mut dyn Write, probed: &Probed) -> io::Result<()> {
    writeln!(out, "### Checks by revision\n")?;
    for revision in &probed.revisions {
        writeln!(
            out,
            "- {}: {}; {}",
            inline(&revision.protocol_version),
            revision.status.word(),
            inline(&revision.message)
        )?;
    }
    let head: String =
        probed.revisions.iter().map(|revision| format!(" {} |", inline(&revision.protocol_version))).collect();
    writeln!(out, "\n| Check |{head}\n| --- |{}", " --- |".repeat(probed.revisions.len()))?;
    for (id, statuses) in probed.by_revision() {
        writeln!(
            out,
            "| {} |{}",
            inline(id),
            statuses.into_iter().map(|status| format!(" {} |", words::cell(status))).collect::<String>()
        )?;
    }
    writeln!(out)
}
