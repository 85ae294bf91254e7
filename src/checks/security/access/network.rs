//! Origins, hosts, CORS, encryption, and where a server listens.

use reqwest::Method;

use super::context::Access;
use super::foreign;
use crate::checks::security::inconclusive::Skip;
use crate::checks::security::notes::{Ended, Hit, ended_by_hit, tried};
use crate::mcp::verbatim::{Evidence, FOREIGN_HOST, FOREIGN_ORIGIN, OpenFailure};
use crate::record::Severity;
use crate::servers::ProbeIdentity;

pub async fn run(access: &Access<'_>) {
    let scan = access.scan;
    scan.run("NET-1", foreign_origin(access)).await;
    scan.run("NET-2", foreign_host(access)).await;
    scan.run("NET-3", cors(access)).await;
    scan.run("NET-4", encryption(access)).await;
    scan.run("NET-5", interfaces(access)).await;
}

async fn foreign_origin(access: &Access<'_>) -> Ended {
    let lowered = if access.is_exposed_to_browsers() {
        None
    } else {
        Some(Severity::Low)
    };
    foreign::check(access, "NET-1", ("Origin", FOREIGN_ORIGIN), lowered).await
}

async fn foreign_host(access: &Access<'_>) -> Ended {
    if !access.is_exposed_to_browsers() {
        return Err(Skip::NotOpenOnLoopback.into());
    }
    foreign::check(access, "NET-2", ("Host", FOREIGN_HOST), None).await
}

async fn cors(access: &Access<'_>) -> Ended {
    let scan = access.scan;
    let outsider = scan.target.connect(&ProbeIdentity::anonymous()).await?;
    let preflight = outsider
        .http(Method::OPTIONS)
        .header("origin", Some(FOREIGN_ORIGIN))
        .header("access-control-request-method", Some("POST"))
        .header("access-control-request-headers", Some("content-type"));
    let answer = preflight.send().await;
    access.require_decision("the preflight", &answer)?;

    let allowed = answer.header("access-control-allow-origin").unwrap_or_default();
    let is_allowed = answer.status() < Some(300) && [FOREIGN_ORIGIN, "*"].contains(&allowed);
    // A browser sends no cookies to a server that allows `*`.
    let takes_cookies = allowed == FOREIGN_ORIGIN && answer.header("access-control-allow-credentials") == Some("true");
    let message = if is_allowed && takes_cookies {
        "any site may send requests with the user's cookies"
    } else if is_allowed && access.is_exposed_to_browsers() {
        "any site may call this local server from the user's browser"
    } else {
        return tried("a foreign origin gets no access that it should not have", &answer);
    };
    let evidence = format!("the preflight is answered with `Access-Control-Allow-Origin: {allowed}`");
    scan.notes.hit(Hit::new("NET-3", message, evidence, answer.shown()));
    ended_by_hit()
}

async fn encryption(access: &Access<'_>) -> Ended {
    let scan = access.scan;
    let session = scan.session().await?;
    let opening = session.server_info.get();
    if session.remote().is_some_and(|remote| remote.url.scheme() == "https") {
        return tried("the connection is encrypted, and the certificate is valid", opening);
    }
    if scan.target.is_on_this_host() {
        return Err(Skip::TrafficStaysLocal.into());
    }
    if !scan.target.server.has_credentials(&scan.identity.caller) {
        return Err(Skip::NoCredentialsSent.into());
    }
    let evidence = "the address starts with http://, and the request is served";
    scan.notes.hit(Hit::new(
        "NET-4",
        "credentials are accepted over plain HTTP",
        evidence,
        opening.shown(),
    ));
    ended_by_hit()
}

/// The finding behind a failure to connect, if a certificate is the cause.
pub fn invalid_certificate(failure: &OpenFailure) -> Option<Hit> {
    let OpenFailure::Answered(answer) = failure else {
        return None;
    };
    let obstacle = answer.obstacle().filter(|obstacle| obstacle.is_bad_certificate())?;
    Some(Hit::new(
        "NET-4",
        "the server's certificate is not valid",
        obstacle.to_string(),
        answer.shown(),
    ))
}

async fn interfaces(access: &Access<'_>) -> Ended {
    let scan = access.scan;
    let session = scan.session().await?;
    let port = match session.remote().and_then(|remote| remote.url.port_or_known_default()) {
        Some(port) if scan.target.server.launch.is_some() && access.is_open => port,
        _ => return Err(Skip::NotOpenAndLaunched.into()),
    };
    let tables = ["/proc/net/tcp", "/proc/net/tcp6"].map(|path| std::fs::read_to_string(path).unwrap_or_default());
    let table = tables.concat();
    let addresses = listening_addresses(&table, port);
    if addresses.is_empty() {
        return Err(Skip::NoSocketTable.into());
    }
    if addresses
        .iter()
        .any(|address| address.bytes().all(|digit| digit == b'0'))
    {
        let message = "the server needs no credentials, and other machines can reach it";
        let evidence = format!("the socket table has port {port} listening on the unspecified address");
        scan.notes
            .hit(Hit::new("NET-5", message, evidence, session.server_info.get().shown()));
        return ended_by_hit();
    }
    tried(format!("port {port} is bound to one address"), ())
}

/// The addresses, in hexadecimal, on which Linux's socket table has `port` listening.
fn listening_addresses(table: &str, port: u16) -> Vec<&str> {
    const LISTENING: &str = "0A";
    let suffix = format!(":{port:04X}");
    let mut addresses = Vec::new();
    for row in table.lines() {
        let columns: Vec<&str> = row.split_whitespace().collect();
        if let [_number, local, _peer, LISTENING, ..] = columns[..] {
            addresses.extend(local.strip_suffix(&suffix));
        }
    }
    addresses
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_listening_sockets_on_the_port_count() {
        let table = "sl local_address rem_address st\n\
                     0: 00000000:1F90 00000000:0000 0A\n\
                     1: 0100007F:1F90 0100007F:C350 01\n\
                     2: 0100007F:0016 00000000:0000 0A";
        assert_eq!(listening_addresses(table, 8080), ["00000000"]);
    }
}
