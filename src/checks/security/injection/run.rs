//! Runs the injection checks together, and ends each by the probes that counted for it.

use super::arguments::ArgumentProber;
use super::attack::Attack;
use super::elsewhere;
use super::tally::Tally;
use crate::catalogue::Group;
use crate::catalogue::security::{Check, Need};
use crate::checks::security::inconclusive::{Inconclusive, Skip};
use crate::checks::security::notes::{Ended, tried};
use crate::checks::security::scan::Scan;
use crate::util::text;

pub async fn run<'a>(scan: &'a Scan<'a>) {
    let checks: Vec<&Check> = scan.wanted().filter(|check| check.group == Group::Injection).collect();
    if checks.is_empty() {
        return;
    }
    scan.note_barred();
    let outcome = Box::pin(probe(scan)).await;
    for check in checks {
        let ended = match &outcome {
            Ok(tally) => conclude(scan, check, tally),
            Err(reason) => Err(reason.clone()),
        };
        scan.notes.end(check.id, ended);
    }
}

async fn probe<'a>(scan: &'a Scan<'a>) -> Result<Tally, Inconclusive> {
    let mut tally = Tally::default();
    let mut prober = ArgumentProber::new(scan);
    for tool in &scan.tools {
        Box::pin(prober.probe_tool(tool, &mut tally)).await?;
    }
    Box::pin(elsewhere::resource_uris(scan, &mut tally)).await?;
    Box::pin(elsewhere::headers(scan, &mut tally)).await?;
    prober.look_for_late_signs().await;
    Ok(tally)
}

fn conclude(scan: &Scan, check: &Check, tally: &Tally) -> Ended {
    match tally.get(check.id) {
        Some(_) if check.needs(Need::LocalServer) && scan.is_in_container() => Err(Skip::InContainer.into()),
        Some(counted) => tried(
            format!("{} showed nothing", text::count(counted.count, "probe")),
            &counted.first,
        ),
        None if check.id == Attack::OutsideWrite.id() => Err(Skip::NoWriterProbed.into()),
        None => Err(Skip::NoArgumentProbed.into()),
    }
}
