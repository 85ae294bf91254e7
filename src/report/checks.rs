//! Checks and findings on the terminal.

use super::style::{BOLD, DIM, PLAIN, WARNING, indent, paint};
use super::table::table;
use super::{style, words};
use crate::record::{CheckResult, CheckStatus, Direction, Finding, Probed, Shown, Status};
use crate::util::text;

/// The most tools that are named as left unprobed for one reason.
const MAX_NAMED: usize = 12;

pub fn style_of(status: CheckStatus) -> anstyle::Style {
    match status {
        CheckStatus::Passed => style::of(Status::Passed),
        CheckStatus::Failed => style::of(Status::Failed),
        CheckStatus::Error => style::of(Status::Error),
        CheckStatus::Warning => WARNING,
        CheckStatus::Waived | CheckStatus::Skipped => DIM,
    }
}

/// A label, and text that wraps beside it.
pub fn labelled(label: &str, label_style: anstyle::Style, width: usize, text: &str) -> String {
    let body = style::wrap(&paint(PLAIN, text), width + 3).replace('\n', &format!("\n  {:width$} ", ""));
    format!("  {} {body}", paint(label_style, &format!("{label:width$}")))
}

fn detail(label: &str, text: &str) -> String {
    labelled(label, DIM, 6, text)
}

pub fn frames(frames: &[Shown], limit: usize) -> Vec<String> {
    let line = |frame: &Shown| {
        let lines: Vec<String> = frame.text.lines().map(|line| text::excerpt(line, limit)).collect();
        detail(if frame.direction == Direction::Sent { "sent" } else { "got" }, &lines.join("\n"))
    };
    frames.iter().map(line).collect()
}

/// One line, as `--verbose` and `show run` have it.
pub fn line(check: &CheckResult) -> String {
    let head = format!("{} {:9}", words::check_mark(check.status), check.id);
    labelled(&head, style_of(check.status), 11, &format!("{}: {}", check.title, check.message))
}

fn heading(status: CheckStatus, id: &str, level: &str, title: &str) -> String {
    let head = format!("{} {} {}", paint(style_of(status), status.word()), paint(BOLD, id), paint(DIM, level));
    style::wrap(&format!("{head} {}", paint(BOLD, title)), 0)
}

fn failure(check: &CheckResult, revisions: &str) -> String {
    let mut lines = vec![heading(check.status, &check.id, &check.level, &check.title)];
    lines.push(indent(&style::wrap(&paint(PLAIN, &format!("{}{revisions}", check.message)), 2), "  "));
    lines.extend(frames(&check.frames, 240));
    lines.extend([detail("fix", &check.fix), detail("spec", &check.spec)]);
    lines.join("\n")
}

fn finding(finding: &Finding) -> String {
    let mut lines = vec![heading(finding.status, &finding.id, &words::rank(finding), &finding.title)];
    lines.push(indent(&style::wrap(&paint(PLAIN, &finding.message), 2), "  "));
    match &finding.waiver {
        Some(reason) => lines.push(detail("waived", reason)),
        None => {
            lines.extend(frames(&finding.proof.frames(), 300));
            lines.extend([detail("proof", &finding.proof.evidence), detail("fix", &finding.fix)]);
            lines.push(format!("  {} {}", paint(DIM, "again "), paint(PLAIN, &finding.reproduce)));
        }
    }
    lines.join("\n")
}

fn by_revision(probed: &Probed) -> String {
    let head: Vec<&str> = ["Check"]
        .into_iter()
        .chain(probed.revisions.iter().map(|revision| revision.protocol_version.as_str()))
        .collect();
    let overall = probed.revisions.iter().map(|revision| paint(style::of(revision.status), revision.status.word()));
    let rows = probed.by_revision().into_iter().map(|(id, statuses)| {
        std::iter::once(paint(PLAIN, id))
            .chain(statuses.into_iter().map(|status| paint(style_of(status), words::cell(status))))
            .collect()
    });
    let unexamined = probed.revisions.iter().filter(|revision| revision.status == Status::Skipped);
    let reasons: String =
        unexamined.map(|revision| format!("\n{}", style::wrap(&paint(DIM, &revision.message), 0))).collect();
    table(&head, rows.chain([std::iter::once(paint(BOLD, "overall")).chain(overall).collect()])) + &reasons
}

/// What the terminal shows of the checks of all cases. What several cases found is shown once.
#[derive(Default)]
pub struct Blocks {
    blocks: Vec<String>,
    /// Lines under the headings of `SECTIONS`.
    sections: [Vec<String>; 4],
}

const SECTIONS: [&str; 4] =
    ["Warnings", "Waived", "Portability: legal, but known to break a client or provider", "Not probed"];

fn add_new(known: &mut Vec<String>, new: impl IntoIterator<Item = String>) {
    for item in new {
        if !known.contains(&item) {
            known.push(item);
        }
    }
}

impl Blocks {
    pub fn add(&mut self, probed: &Probed) {
        let [warnings, waived, portability, unprobed] = &mut self.sections;
        let brief = |(check, revisions): (&CheckResult, String)| {
            let reason = check.waiver.as_ref().map(|reason| format!(" (waived: {reason})")).unwrap_or_default();
            // Only the title says which client a portability warning is about.
            let title = if check.id.starts_with("PORT") {
                format!(". {} ({})", check.title, check.spec)
            } else {
                String::new()
            };
            labelled(&check.id, style_of(check.status), 8, &format!("{}{revisions}{title}{reason}", check.message))
        };
        add_new(&mut self.blocks, (probed.revisions.len() > 1).then(|| by_revision(probed)));
        match &probed.findings {
            Some(findings) => {
                add_new(&mut self.blocks, findings.iter().map(finding));
                let is_unlisted =
                    |(check, _): &(&CheckResult, String)| findings.iter().all(|finding| finding.id != check.id);
                add_new(
                    warnings,
                    probed.merged(&probed.checks, CheckStatus::Warning).into_iter().filter(is_unlisted).map(brief),
                );
            }
            None => {
                let failed = probed.merged(&probed.checks, CheckStatus::Failed);
                add_new(&mut self.blocks, failed.iter().map(|(check, revisions)| failure(check, revisions)));
                add_new(warnings, probed.merged(&probed.checks, CheckStatus::Warning).into_iter().map(brief));
                add_new(waived, probed.merged(&probed.checks, CheckStatus::Waived).into_iter().map(brief));
            }
        }
        add_new(portability, probed.merged(&probed.portability, CheckStatus::Warning).into_iter().map(brief));
        add_new(waived, probed.merged(&probed.portability, CheckStatus::Waived).into_iter().map(brief));
        let group = |(tools, reason, remedy): (Vec<&str>, &str, &str)| {
            let more =
                if tools.len() > MAX_NAMED { format!(" and {} more", tools.len() - MAX_NAMED) } else { String::new() };
            labelled(
                "-",
                DIM,
                1,
                &format!("{}{more}: {reason}. To probe: {remedy}.", tools[..tools.len().min(MAX_NAMED)].join(", ")),
            )
        };
        add_new(unprobed, probed.unprobed_by_reason().into_iter().map(group));
    }

    pub fn show(&self) {
        self.blocks.iter().for_each(|block| style::out(&format!("\n{block}")));
        for (title, lines) in SECTIONS.iter().zip(&self.sections).filter(|(_, lines)| !lines.is_empty()) {
            style::out(&format!("\n{}\n{}", paint(BOLD, title), lines.join("\n")));
        }
        if self.sections[..3].iter().any(|lines| !lines.is_empty()) {
            style::out(&paint(DIM, "\n`mcp-t explain ID` shows a check's frames and its fix."));
        }
    }
}
