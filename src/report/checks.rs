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
        detail(
            if frame.direction == Direction::Sent {
                "sent"
            } else {
                "got"
            },
            &lines.join("\n"),
        )
    };
    frames.iter().map(line).collect()
}

/// One line, as `--verbose` and `show run` have it.
pub fn line(check: &CheckResult) -> String {
    let head = format!("{} {:9}", words::check_mark(check.status), check.id);
    labelled(
        &head,
        style_of(check.status),
        11,
        &format!("{}: {}", check.title, check.message),
    )
}

fn heading(status: CheckStatus, id: &str, level: &str, title: &str) -> String {
    let head = format!(
        "{} {} {}",
        paint(style_of(status), status.word()),
        paint(BOLD, id),
        paint(DIM, level)
    );
    style::wrap(&format!("{head} {}", paint(BOLD, title)), 0)
}

fn failure_block(check: &CheckResult, revisions: &str) -> String {
    let mut lines = vec![heading(check.status, &check.id, &check.level, &check.title)];
    lines.push(indent(
        &style::wrap(&paint(PLAIN, &format!("{}{revisions}", check.message)), 2),
        "  ",
    ));
    lines.extend(frames(&check.frames, 240));
    lines.extend([detail("fix", &check.fix), detail("spec", &check.spec)]);
    lines.join("\n")
}

fn finding_block(finding: &Finding) -> String {
    let mut lines = vec![heading(
        finding.status,
        &finding.id,
        &words::rank(finding),
        &finding.title,
    )];
    lines.push(indent(&style::wrap(&paint(PLAIN, &finding.message), 2), "  "));
    match &finding.waiver {
        Some(reason) => lines.push(detail("waived", reason)),
        None => {
            lines.extend(frames(&finding.proof.frames(), 300));
            lines.extend([detail("proof", &finding.proof.evidence), detail("fix", &finding.fix)]);
            lines.push(format!(
                "  {} {}",
                paint(DIM, "again "),
                paint(PLAIN, &finding.reproduce)
            ));
        }
    }
    lines.join("\n")
}

fn by_revision(probed: &Probed) -> String {
    let mut rows = Vec::new();
    for (id, statuses) in probed.by_revision() {
        let mut row = vec![paint(PLAIN, id)];
        row.extend(
            statuses
                .into_iter()
                .map(|status| paint(style_of(status), words::cell(status))),
        );
        rows.push(row);
    }
    let mut head = vec!["Check"];
    let mut overall = vec![paint(BOLD, "overall")];
    let mut reasons_for_skips = String::new();
    for revision in &probed.revisions {
        head.push(&revision.protocol_version);
        overall.push(paint(style::of(revision.status), revision.status.word()));
        if revision.status == Status::Skipped {
            reasons_for_skips += &format!("\n{}", style::wrap(&paint(DIM, &revision.message), 0));
        }
    }
    rows.push(overall);
    table(&head, rows) + &reasons_for_skips
}

/// A check that did not fail its case, on one line. `more` follows its message.
fn brief(check: &CheckResult, more: &str) -> String {
    let waiver = check
        .waiver
        .as_ref()
        .map(|reason| format!(" (waived: {reason})"))
        .unwrap_or_default();
    labelled(
        &check.id,
        style_of(check.status),
        8,
        &format!("{}{more}{waiver}", check.message),
    )
}

/// Only the title says which client a portability warning is about.
fn brief_with_title(check: &CheckResult, revisions: &str) -> String {
    brief(check, &format!("{revisions}. {} ({})", check.title, check.spec))
}

/// What the terminal shows of the checks of all cases. What several cases found is shown once.
#[derive(Default)]
pub struct CheckBlocks {
    /// Failed checks, findings and tables by revision.
    blocks: Distinct,
    warnings: Distinct,
    waived: Distinct,
    portability: Distinct,
    unprobed: Distinct,
}

#[derive(Default)]
struct Distinct(Vec<String>);

impl Distinct {
    fn add(&mut self, text: String) {
        if !self.0.contains(&text) {
            self.0.push(text);
        }
    }

    fn section(&self, title: &str) -> Option<String> {
        if self.0.is_empty() {
            return None;
        }
        Some(format!("\n{}\n{}", paint(BOLD, title), self.0.join("\n")))
    }
}

impl CheckBlocks {
    pub fn add(&mut self, probed: &Probed) {
        if probed.revisions.len() > 1 {
            self.blocks.add(by_revision(probed));
        }
        match &probed.findings {
            Some(findings) => self.add_security(probed, findings),
            None => self.add_compliance(probed),
        }
        for (check, revisions) in probed.merged(&probed.portability, CheckStatus::Warning) {
            self.portability.add(brief_with_title(check, &revisions));
        }
        for (check, revisions) in probed.merged(&probed.portability, CheckStatus::Waived) {
            self.waived.add(brief_with_title(check, &revisions));
        }
        for (tools, reason, remedy) in probed.unprobed_by_reason() {
            let tools = words::some_of(&tools, MAX_NAMED);
            self.unprobed.add(labelled(
                "-",
                DIM,
                1,
                &format!("{tools}: {reason}. To probe: {remedy}."),
            ));
        }
    }

    fn add_security(&mut self, probed: &Probed, findings: &[Finding]) {
        for finding in findings {
            self.blocks.add(finding_block(finding));
        }
        for (check, revisions) in probed.merged(&probed.checks, CheckStatus::Warning) {
            if findings.iter().all(|finding| finding.id != check.id) {
                self.warnings.add(brief(check, &revisions));
            }
        }
    }

    fn add_compliance(&mut self, probed: &Probed) {
        for (check, revisions) in probed.merged(&probed.checks, CheckStatus::Failed) {
            self.blocks.add(failure_block(check, &revisions));
        }
        for (check, revisions) in probed.merged(&probed.checks, CheckStatus::Warning) {
            self.warnings.add(brief(check, &revisions));
        }
        for (check, revisions) in probed.merged(&probed.checks, CheckStatus::Waived) {
            self.waived.add(brief(check, &revisions));
        }
    }

    pub fn lines(&self) -> Vec<String> {
        let mut lines: Vec<String> = self.blocks.0.iter().map(|block| format!("\n{block}")).collect();
        lines.extend(self.warnings.section("Warnings"));
        lines.extend(self.waived.section("Waived"));
        lines.extend(
            self.portability
                .section("Portability: legal, but known to break a client or provider"),
        );
        let has_brief_checks = lines.len() > self.blocks.0.len();
        lines.extend(self.unprobed.section("Not probed"));
        if has_brief_checks {
            lines.push(paint(DIM, "\n`mcp-t explain ID` shows a check's frames and its fix."));
        }
        lines
    }
}
