//! Turns notes into findings and a verdict, by the case's threshold and waivers.

use super::SecurityOptions;
use super::notes::{Hit, Inconclusive, Notes};
use crate::catalogue::security::Check;
use crate::record::{
    CheckResult, CheckStatus, Confidence, Direction, Failure, Finding, ProbeReport, Probed, Proof, tally,
};
use crate::suite::FailOn;
use crate::util::text;

fn finding(options: &SecurityOptions, check: &Check, hit: &Hit) -> Finding {
    let (SecurityOptions { case, flags, .. }, severity) = (options, hit.severity.unwrap_or(check.severity));
    let waiver = flags.waiver(&case.waivers, check.id, hit.tool.as_deref());
    let counts = hit.confidence == Confidence::Proven || flags.fail_on.contains(&FailOn::Suspected);
    let joined = |direction| {
        hit.frames
            .iter()
            .filter(|frame| frame.direction == direction)
            .map(|frame| frame.text.as_str())
            .collect::<Vec<_>>()
            .join("\n")
    };
    Finding {
        id: check.id.to_owned(),
        severity,
        confidence: hit.confidence,
        status: match waiver {
            Some(_) => CheckStatus::Waived,
            None if counts && severity >= flags.fail_severity().unwrap_or(case.threshold) => CheckStatus::Failed,
            None => CheckStatus::Warning,
        },
        title: check.title.to_owned(),
        cwe: check.cwe(),
        tool: hit.tool.clone(),
        message: hit.message.clone(),
        proof: Proof {
            request: joined(Direction::Sent),
            reply: joined(Direction::Received),
            evidence: hit.evidence.clone(),
        },
        fix: check.fix.to_owned(),
        reproduce: String::new(),
        waiver: waiver.map(|waiver| waiver.reason.clone()),
    }
}

pub fn conclude(options: &SecurityOptions, notes: &Notes, report: &mut ProbeReport) -> Result<(), Failure> {
    let SecurityOptions { case, flags, .. } = options;
    let lowest_reported = flags.fail_severity().map_or(case.threshold, |severity| severity.min(case.threshold));
    let (hits, mut ended, mut findings, mut checks) = (notes.hits.borrow(), notes.ended.take(), Vec::new(), Vec::new());
    for check in options.checks() {
        let own: Vec<&Hit> = hits.iter().filter(|hit| hit.id == check.id).collect();
        let found: Vec<Finding> = own.iter().map(|hit| finding(options, check, hit)).collect();
        let ended = ended
            .remove(check.id)
            .unwrap_or_else(|| Err(Inconclusive::Unknown("it did not run to its end".to_owned())));
        for waiver in flags
            .waivers
            .iter()
            .chain(&case.waivers)
            .filter(|waiver| waiver.id == check.id && ended.is_ok() && flags.tools.is_empty())
        {
            let is_left = notes.unprobed.borrow().iter().any(|left| waiver.tools.includes(&left.tool));
            if !is_left && own.iter().all(|hit| !waiver.covers(hit.id, hit.tool.as_deref())) {
                report.warn(waiver.needless());
            }
        }
        let worst = [CheckStatus::Failed, CheckStatus::Warning, CheckStatus::Waived]
            .into_iter()
            .find_map(|status| found.iter().position(|finding| finding.status == status));
        let (status, message, frames) = match (worst, ended) {
            (worst, Err(Inconclusive::Unknown(why)))
                if worst.is_none_or(|index| found[index].status != CheckStatus::Failed) =>
            {
                (CheckStatus::Error, why, Vec::new())
            }
            (Some(index), _) => {
                let Finding { status, message, severity, .. } = &found[index];
                let more = if found.len() > 1 { format!(", and {} more", found.len() - 1) } else { String::new() };
                let below = if *severity < lowest_reported {
                    format!(" ({}; this case reports from {} up)", severity.word(), lowest_reported.word())
                } else {
                    String::new()
                };
                (*status, format!("{message}{more}{below}"), own[index].frames.clone())
            }
            (None, Ok(tried)) => (CheckStatus::Passed, tried.message, tried.frames),
            (None, Err(Inconclusive::Skipped(why) | Inconclusive::Unknown(why))) => {
                (CheckStatus::Skipped, why, Vec::new())
            }
        };
        checks.push(CheckResult {
            id: check.id.to_owned(),
            level: check.severity.word().to_owned(),
            category: check.group().word().to_owned(),
            title: check.title.to_owned(),
            spec: check.source(),
            fix: check.fix.to_owned(),
            status,
            message,
            frames,
            ..CheckResult::default()
        });
        findings.extend(found.into_iter().filter(|finding| finding.severity >= lowest_reported));
    }
    findings.sort_by_key(|finding| (finding.status != CheckStatus::Failed, std::cmp::Reverse(finding.severity)));
    let probed = Probed { checks, findings: Some(findings), unprobed: notes.unprobed.take(), ..Probed::default() };
    let outcome = verdict(&probed).map(|summary| report.message = summary);
    report.probed = Some(probed);
    outcome
}

fn verdict(probed: &Probed) -> Result<String, Failure> {
    let left = if probed.unprobed.is_empty() {
        String::new()
    } else {
        format!("; {} not probed", text::count(probed.unprobed.len(), "tool"))
    };
    let summary = format!("{}{left}", tally(&probed.checks));
    let has = |status| probed.checks.iter().any(|check| check.status == status);
    let with_causes = |status| [vec![summary.clone()], probed.causes(status)].concat().join("\n");
    match probed.unprobed.first() {
        _ if has(CheckStatus::Failed) => Err(Failure::failed(with_causes(CheckStatus::Failed))),
        _ if has(CheckStatus::Error) => Err(Failure::error(with_causes(CheckStatus::Error))),
        _ if probed.checks.iter().any(|check| check.status != CheckStatus::Skipped) => Ok(summary),
        Some(first) => Err(Failure::error(format!(
            "nothing could be probed{left}\n`{}`: {}. To probe: {}",
            text::excerpt(&first.tool, 80),
            first.reason,
            first.remedy
        ))),
        None => Err(Failure::skipped(probed.why_nothing_ran())),
    }
}
