//! Turns notes into findings and a verdict, by the case's threshold and waivers.

use std::cmp::Reverse;

use super::inconclusive::{Inconclusive, Unknown};
use super::notes::{Ended, Hit, Notes};
use super::options::SecurityOptions;
use crate::catalogue::security::Check;
use crate::checks::words::quoted;
use crate::record::{
    CheckResult, CheckStatus, Direction, Failure, Finding, ProbeReport, Probed, Proof, Severity, Unprobed, tally,
};
use crate::suite::FailOn;
use crate::util::text;

pub fn conclude(options: &SecurityOptions, notes: &Notes, report: &mut ProbeReport) -> Result<(), Failure> {
    let lowest_reported = lowest_failing(options).min(options.case.threshold);
    let all_hits = notes.hits.borrow();
    let mut endings = notes.ended.take();
    let unprobed = notes.unprobed.take();
    let mut findings = Vec::new();
    let mut checks = Vec::new();
    for check in options.checks() {
        let hits: Vec<&Hit> = all_hits.iter().filter(|hit| hit.id == check.id).collect();
        let found: Vec<Finding> = hits.iter().map(|hit| finding(options, check, hit)).collect();
        let ended = endings
            .remove(check.id)
            .unwrap_or_else(|| Err(Unknown::Unfinished.into()));
        if ended.is_ok() && !options.is_limited_to_tools() {
            warn_of_needless_waivers(options, check, &hits, &unprobed, report);
        }
        checks.push(check_result(check, ended, &hits, &found, lowest_reported));
        findings.extend(found.into_iter().filter(|finding| finding.severity >= lowest_reported));
    }
    findings.sort_by_key(|finding| (finding.status != CheckStatus::Failed, Reverse(finding.severity)));

    let probed = Probed {
        checks,
        findings: Some(findings),
        unprobed,
        ..Probed::default()
    };
    let verdict = verdict(&probed);
    report.probed = Some(probed);
    report.message = verdict?;
    Ok(())
}

fn lowest_failing(options: &SecurityOptions) -> Severity {
    options.flags.fail_severity().unwrap_or(options.case.threshold)
}

fn finding(options: &SecurityOptions, check: &Check, hit: &Hit) -> Finding {
    let severity = hit.severity.unwrap_or(check.severity);
    let waiver = options
        .flags
        .waiver(&options.case.waivers, check.id, hit.tool.as_deref());
    let counts = hit.is_proven() || options.flags.fail_on.contains(&FailOn::Suspected);
    let status = if waiver.is_some() {
        CheckStatus::Waived
    } else if counts && severity >= lowest_failing(options) {
        CheckStatus::Failed
    } else {
        CheckStatus::Warning
    };
    Finding {
        id: check.id.to_owned(),
        severity,
        confidence: hit.confidence,
        status,
        title: check.title.to_owned(),
        cwe: check.cwe(),
        tool: hit.tool.clone(),
        message: hit.message.clone(),
        proof: Proof {
            request: joined_frames(hit, Direction::Sent),
            reply: joined_frames(hit, Direction::Received),
            evidence: hit.evidence.clone(),
        },
        fix: check.fix.to_owned(),
        reproduce: String::new(),
        waiver: waiver.map(|waiver| waiver.reason.clone()),
    }
}

fn joined_frames(hit: &Hit, direction: Direction) -> String {
    let frames = hit.frames.iter().filter(|frame| frame.direction == direction);
    let texts: Vec<&str> = frames.map(|frame| frame.text.as_str()).collect();
    texts.join("\n")
}

fn warn_of_needless_waivers(
    options: &SecurityOptions,
    check: &Check,
    hits: &[&Hit],
    unprobed: &[Unprobed],
    report: &mut ProbeReport,
) {
    for waiver in options.flags.waivers.iter().chain(&options.case.waivers) {
        let is_untested = unprobed.iter().any(|left| waiver.tools.includes(&left.tool));
        let is_used = hits.iter().any(|hit| waiver.covers(hit.id, hit.tool.as_deref()));
        if waiver.id == check.id && !is_untested && !is_used {
            report.warn(waiver.needless());
        }
    }
}

/// `findings` has one for each of `hits`, in the same order.
fn check_result(
    check: &Check,
    ended: Ended,
    hits: &[&Hit],
    findings: &[Finding],
    lowest_reported: Severity,
) -> CheckResult {
    let worst = [CheckStatus::Failed, CheckStatus::Warning, CheckStatus::Waived]
        .into_iter()
        .find_map(|status| findings.iter().position(|finding| finding.status == status));
    let has_failed = worst.is_some_and(|index| findings[index].status == CheckStatus::Failed);
    let (status, message, frames) = match (worst, ended) {
        // What the check did not get to might have failed the case.
        (_, Err(Inconclusive::Unknown(why))) if !has_failed => (CheckStatus::Error, why.to_string(), Vec::new()),
        (Some(index), _) => {
            let message = summarize(&findings[index], findings.len() - 1, lowest_reported);
            (findings[index].status, message, hits[index].frames.clone())
        }
        (None, Ok(tried)) => (CheckStatus::Passed, tried.message, tried.frames),
        (None, Err(why)) => (CheckStatus::Skipped, why.to_string(), Vec::new()),
    };
    CheckResult {
        id: check.id.to_owned(),
        level: check.severity.word().to_owned(),
        category: check.group.word().to_owned(),
        title: check.title.to_owned(),
        spec: check.source(),
        fix: check.fix.to_owned(),
        status,
        message,
        frames,
        ..CheckResult::default()
    }
}

fn summarize(worst: &Finding, others: usize, lowest_reported: Severity) -> String {
    let mut message = worst.message.clone();
    if others > 0 {
        message += &format!(", and {others} more");
    }
    if worst.severity < lowest_reported {
        message += &format!(
            " ({}; this case reports from {} up)",
            worst.severity.word(),
            lowest_reported.word()
        );
    }
    message
}

/// The summary of a case that passes.
fn verdict(probed: &Probed) -> Result<String, Failure> {
    let left_out = match probed.unprobed.len() {
        0 => String::new(),
        count => format!("; {} not probed", text::count(count, "tool")),
    };
    let summary = format!("{}{left_out}", tally(&probed.checks));
    let has = |status| probed.checks.iter().any(|check| check.status == status);
    let with_causes = |status| format!("{summary}\n{}", probed.causes(status).join("\n"));
    if has(CheckStatus::Failed) {
        return Err(Failure::failed(with_causes(CheckStatus::Failed)));
    }
    if has(CheckStatus::Error) {
        return Err(Failure::error(with_causes(CheckStatus::Error)));
    }
    if probed.checks.iter().any(|check| check.status != CheckStatus::Skipped) {
        return Ok(summary);
    }
    match probed.unprobed.first() {
        Some(Unprobed { tool, reason, remedy }) => {
            let tool = quoted(tool);
            Err(Failure::error(format!(
                "nothing could be probed{left_out}\n{tool}: {reason}. To probe: {remedy}"
            )))
        }
        None => Err(Failure::skipped(probed.why_nothing_ran())),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::catalogue::security::CHECKS;
    use crate::checks::security::inconclusive::Skip;
    use crate::checks::security::notes::tried;

    fn status(ended: Ended, found: &[CheckStatus]) -> CheckStatus {
        let hit = Hit::new("AUTH-1", "", "", Vec::new());
        let findings: Vec<Finding> = found
            .iter()
            .map(|&status| Finding {
                status,
                ..Finding::default()
            })
            .collect();
        check_result(&CHECKS[0], ended, &vec![&hit; found.len()], &findings, Severity::Info).status
    }

    #[test]
    fn only_a_failure_outweighs_a_doubt() {
        use CheckStatus::{Error, Failed, Passed, Skipped, Waived, Warning};
        let doubt = || Err(Unknown::Throttled.into());
        assert_eq!(status(doubt(), &[Waived, Failed]), Failed);
        assert_eq!(status(doubt(), &[Warning]), Error);
        assert_eq!(status(tried("", ()), &[Waived, Warning]), Warning);
        assert_eq!(status(tried("", ()), &[]), Passed);
        assert_eq!(status(Err(Skip::NoSessions.into()), &[]), Skipped);
    }
}
