//! Checks and findings in Markdown.

use std::io::{self, Write};

use super::syntax::{fenced, inline, table_head, table_row};
use crate::record::{CheckResult, CheckStatus, Direction, Finding, Probed, Shown};
use crate::report::words;

pub fn write(out: &mut dyn Write, probed: &Probed) -> io::Result<()> {
    if let Some(findings) = &probed.findings {
        for finding in findings {
            write_finding(out, finding)?;
        }
    } else {
        write_breaches(out, probed, &probed.checks, "###")?;
    }
    if !probed.portability.is_empty() {
        writeln!(
            out,
            "### Portability\n\nThese are legal, but known to break a client or provider.\n"
        )?;
        write_breaches(out, probed, &probed.portability, "####")?;
    }
    if !probed.unprobed.is_empty() {
        write_unprobed(out, probed)?;
    }
    if probed.checks.is_empty() {
        Ok(())
    } else if probed.revisions.len() > 1 {
        write_by_revision(out, probed)
    } else {
        write_all_checks(out, probed)
    }
}

fn write_frames(out: &mut dyn Write, frames: &[Shown]) -> io::Result<()> {
    if frames.is_empty() {
        return Ok(());
    }
    let mut lines = Vec::new();
    for frame in frames {
        let arrow = if frame.direction == Direction::Sent {
            "→"
        } else {
            "←"
        };
        lines.push(format!("{arrow} {}", frame.text.replace('\n', "\n  ")));
    }
    writeln!(out, "{}\n", fenced(&lines.join("\n")))
}

fn write_waiver(out: &mut dyn Write, reason: Option<&str>) -> io::Result<()> {
    match reason {
        Some(reason) => writeln!(out, "Waived: {}\n", inline(reason)),
        None => Ok(()),
    }
}

/// `hashes` start the heading of each.
fn write_breaches(out: &mut dyn Write, probed: &Probed, checks: &[CheckResult], hashes: &str) -> io::Result<()> {
    for status in [CheckStatus::Failed, CheckStatus::Warning, CheckStatus::Waived] {
        for (check, revisions) in probed.merged(checks, status) {
            let title = format!(
                "{} ({}): {}",
                inline(&check.id),
                inline(&check.level),
                inline(&check.title)
            );
            writeln!(out, "{hashes} {} {title}\n", check.status.word())?;
            writeln!(out, "{}\n", inline(&format!("{}{revisions}", check.message)))?;
            write_waiver(out, check.waiver.as_deref())?;
            write_frames(out, &check.frames)?;
            writeln!(out, "Fix: {}\n", inline(&check.fix))?;
            writeln!(out, "Source: {}\n", inline(&check.spec))?;
        }
    }
    Ok(())
}

fn write_finding(out: &mut dyn Write, finding: &Finding) -> io::Result<()> {
    let title = format!(
        "{} ({}): {}",
        inline(&finding.id),
        inline(&words::rank(finding)),
        inline(&finding.title)
    );
    writeln!(out, "### {} {title}\n", finding.status.word())?;
    writeln!(out, "{}\n", inline(&finding.message))?;
    write_waiver(out, finding.waiver.as_deref())?;
    write_frames(out, &finding.proof.frames())?;
    writeln!(out, "Proof: {}\n", inline(&finding.proof.evidence))?;
    writeln!(out, "Fix: {}\n", inline(&finding.fix))?;
    writeln!(out, "Reproduce it:\n\n{}\n", fenced(&finding.reproduce))
}

fn write_unprobed(out: &mut dyn Write, probed: &Probed) -> io::Result<()> {
    writeln!(out, "### Not probed\n")?;
    table_head(out, &["Tools", "Why", "To probe them"])?;
    for (tools, reason, remedy) in probed.unprobed_by_reason() {
        let tools: Vec<String> = tools.into_iter().map(inline).collect();
        table_row(out, &[tools.join(", "), inline(reason), inline(remedy)])?;
    }
    writeln!(out)
}

fn write_all_checks(out: &mut dyn Write, probed: &Probed) -> io::Result<()> {
    writeln!(out, "### Checks\n")?;
    table_head(out, &["Check", "Level", "Status", "What was seen"])?;
    for check in &probed.checks {
        let cells = [check.id.as_str(), &check.level, check.status.word(), &check.message];
        table_row(out, &cells.map(inline))?;
    }
    writeln!(out)
}

fn write_by_revision(out: &mut dyn Write, probed: &Probed) -> io::Result<()> {
    writeln!(out, "### Checks by revision\n")?;
    let mut head = vec!["Check".to_owned()];
    for revision in &probed.revisions {
        let version = inline(&revision.protocol_version);
        writeln!(
            out,
            "- {version}: {}; {}",
            revision.status.word(),
            inline(&revision.message)
        )?;
        head.push(version);
    }
    writeln!(out)?;
    table_head(out, &head)?;
    for (id, statuses) in probed.by_revision() {
        let mut cells = vec![inline(id)];
        cells.extend(statuses.into_iter().map(|status| words::cell(status).to_owned()));
        table_row(out, &cells)?;
    }
    writeln!(out)
}
