//! Origins, hosts, CORS, encryption, and where a server listens.

use reqwest::Method;

use super::{Access, foreign};
use crate::checks::security::arrival::require_decision;
use crate::checks::security::notes::{Ended, Hit, Inconclusive, tried};
use crate::record::Severity;
use crate::servers::probe::{Evidence, FOREIGN_HOST, FOREIGN_ORIGIN, ProbeIdentity, Refusal};

pub async fn run(access: &Access<'_>) {
    let scan = access.scan;
    // Any web page can try its luck with such a server.
    let is_exposed = access.is_open && scan.probe_target.is_on_this_host();
    scan.run(
        "NET-1",
        foreign::check(access, "NET-1", ("Origin", FOREIGN_ORIGIN), (!is_exposed).then_some(Severity::Low)),
    )
    .await;
    scan.run("NET-2", async {
        is_exposed
            .then_some(())
            .ok_or_else(|| Inconclusive::skip("it is for a server on loopback that needs no credentials"))?;
        foreign::check(access, "NET-2", ("Host", FOREIGN_HOST), None).await
    })
    .await;
    scan.run("NET-3", cors(access, is_exposed)).await;
    scan.run("NET-4", encryption(access)).await;
    scan.run("NET-5", interfaces(access)).await;
}

async fn cors(access: &Access<'_>, is_exposed: bool) -> Ended {
    let scan = access.scan;
    let outsider =
        scan.probe_target.connect(&ProbeIdentity::anonymous()).await.map_err(|refusal| refusal.to_string())?;
    let preflight = outsider
        .http(Method::OPTIONS)
        .header("origin", Some(FOREIGN_ORIGIN))
        .header("access-control-request-method", Some("POST"));
    let answer = preflight.header("access-control-request-headers", Some("content-type")).send().await;
    require_decision("the preflight", &answer, access.endpoint.as_ref())?;
    let allowed = answer
        .header("access-control-allow-origin")
        .filter(|origin| answer.status() < Some(300) && [FOREIGN_ORIGIN, "*"].contains(origin));
    let with_credentials =
        allowed == Some(FOREIGN_ORIGIN) && answer.header("access-control-allow-credentials") == Some("true");
    if let Some(allowed) = allowed.filter(|_| with_credentials || is_exposed) {
        let message = if with_credentials {
            "any site may send requests with the user's cookies"
        } else {
            "any site may call this local server from the user's browser"
        };
        scan.notes.hit(Hit::new(
            "NET-3",
            message,
            format!("the preflight is answered with `Access-Control-Allow-Origin: {allowed}`"),
            answer.shown(),
        ));
    }
    tried("a foreign origin gets no access that it should not have", answer)
}

async fn encryption(access: &Access<'_>) -> Ended {
    let (scan, session) = (access.scan, access.scan.session().await?);
    let server_info = session.server_info.get();
    match session.remote().map(|remote| remote.url.scheme()) {
        Some("https") => return tried("the connection is encrypted, and the certificate is valid", server_info),
        _ if scan.probe_target.is_on_this_host() => {
            return Err(Inconclusive::skip("traffic on loopback does not leave the machine"));
        }
        _ if !scan.probe_target.server.has_credentials(&scan.probe_identity.caller) => {
            return Err(Inconclusive::skip("no credentials are sent"));
        }
        _ => scan.notes.hit(Hit::new(
            "NET-4",
            "credentials are accepted over plain HTTP",
            "the address starts with http://, and the request is served",
            server_info.shown(),
        )),
    }
    tried("the connection is not encrypted", server_info)
}

/// The finding behind a failure to connect, if a certificate is the cause.
pub fn invalid_certificate(refusal: &Refusal) -> Option<Hit> {
    let Refusal::Answered(answer) = refusal else { return None };
    let why = answer.obstacle().filter(|why| why.contains("invalid peer certificate"))?;
    Some(Hit::new("NET-4", "the server's certificate is not valid", why, answer.shown()))
}

async fn interfaces(access: &Access<'_>) -> Ended {
    let (scan, session) = (access.scan, access.scan.session().await?);
    let port = session
        .remote()
        .and_then(|remote| remote.url.port_or_known_default())
        .filter(|_| scan.probe_target.server.launch.is_some() && access.is_open);
    let port =
        port.ok_or_else(|| Inconclusive::skip("it is for a server that mcp-t starts and that needs no credentials"))?;
    let tables =
        ["/proc/net/tcp", "/proc/net/tcp6"].map(|path| std::fs::read_to_string(path).unwrap_or_default()).concat();
    // A row has its number, its own address, the peer's and its state, of which 0A is listening.
    let listening = tables.lines().filter_map(|row| match row.split_whitespace().collect::<Vec<_>>()[..] {
        [_, own, _, "0A", ..] => own.strip_suffix(&format!(":{port:04X}")),
        _ => None,
    });
    let addresses: Vec<&str> = listening.collect();
    if addresses.iter().any(|address| address.bytes().all(|digit| digit == b'0')) {
        let evidence = format!("the socket table has port {port} listening on the unspecified address");
        scan.notes.hit(Hit::new(
            "NET-5",
            "the server needs no credentials, and other machines can reach it",
            evidence,
            session.server_info.get().shown(),
        ));
    }
    addresses.first().ok_or_else(|| Inconclusive::skip("this system's socket table cannot be read"))?;
    tried(format!("port {port} is bound to one address"), ())
}
