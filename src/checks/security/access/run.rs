//! The order of the access checks.

use super::context::Access;
use super::{credentials, crossing, hidden, isolation, network, oauth, sessions};
use crate::catalogue::Group;
use crate::catalogue::security::Need;
use crate::checks::security::scan::Scan;

pub async fn run<'a>(scan: &'a Scan<'a>) {
    scan.run("AUTH-8", hidden::check(scan)).await;

    let of_access = scan
        .wanted()
        .filter(|check| matches!(check.group, Group::Auth | Group::Transport | Group::Isolation));
    let over_http: Vec<&str> = of_access
        .filter(|check| check.needs(Need::Http))
        .map(|check| check.id)
        .collect();
    if over_http.is_empty() {
        return;
    }
    let access = match Box::pin(Access::of(scan)).await {
        Ok(access) => access,
        Err(reason) => return scan.notes.end_all(&over_http, &reason),
    };
    Box::pin(credentials::run(&access)).await;
    scan.run("AUTH-6", oauth::metadata(&access)).await;
    scan.run("AUTH-7", oauth::redirects(&access)).await;
    Box::pin(network::run(&access)).await;
    scan.run("ISO-1", sessions::hijack(&access)).await;
    scan.run("ISO-3", crossing::check(&access)).await;
    scan.run("ISO-4", sessions::guessing(&access)).await;
    Box::pin(isolation::run(scan)).await;
}
