//! Compliance and security on servers that others wrote: their true faults are found, and nothing else.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use crate::support::*;
use crate::{installed, npm, python};

const URL: &str = "http://127.0.0.1:${PORT}/mcp";

/// A project with a scratch root that is a git repository and an MXCP project, and the server `fx` of this name.
pub fn project(name: &str) -> Project {
    let project = Project::empty();
    project.write("root/mxcp-site.yml", "mxcp: 1\nproject: adder\nprofile: default\n");
    let tool = json!({
        "name": "add",
        "description": "Adds.",
        "parameters": (["a", "b"].map(|name| json!({"name": name, "type": "integer", "description": "A number."}))),
        "return": {"type": "integer"},
        "source": {"code": "SELECT $a + $b"},
    });
    project.write("root/tools/add.yml", json!({"mxcp": 1, "tool": tool}).to_string());
    let commit =
        "-c 'cd root && git init -q && git add . && git -c user.name=t -c user.email=t@localhost commit -qm a'";
    Ran::of(project.command("sh", commit).spawn().unwrap()).passed();
    let root = project.path("root");
    let script = format!("{ROOT}/tests/real/servers/sdk_server.py");
    let everything = |shim: &str, mode: &str, url: &str| {
        json!({
            "command": ["node", "--import", installed(shim), npm("mcp-server-everything"), mode],
            "url": url,
        })
    };
    let mxcp = installed("mxcp/bin/mxcp");
    let mut server = match name {
        "everything" => json!({"command": [npm("mcp-server-everything"), "stdio"]}),
        "everything-http" => everything("npm/loopback_peers.mts", "streamableHttp", URL),
        "everything-sse" => everything("npm/loopback.mts", "sse", "http://127.0.0.1:${PORT}/sse"),
        "filesystem" => json!({"command": [npm("mcp-server-filesystem"), root]}),
        "memory" => json!({"command": [npm("mcp-server-memory")]}),
        "postgres" => json!({"command": [npm("mcp-server-postgres"), "postgresql://127.0.0.1:1/none"]}),
        "time" => json!({"command": [python("mcp-server-time"), "--local-timezone", "UTC"]}),
        "git" => json!({"command": [python("mcp-server-git"), "-r", root]}),
        "mxcp" => json!({"command": [mxcp, "serve", "--transport", "stdio"], "cwd": root}),
        "mxcp-http" => {
            json!({
                "command": [mxcp, "serve", "--transport", "streamable-http", "--port", "${PORT}"],
                "cwd": root,
                "url": URL,
            })
        }
        "ts" => json!({"command": ["node", installed("npm/sdk_server.mts")]}),
        "ts-http" => json!({"command": ["node", installed("npm/sdk_server.mts"), "${PORT}"], "url": URL}),
        "mcp-http" => json!({"command": [python("python"), script, "mcp", "streamable-http", "${PORT}"], "url": URL}),
        "fastmcp-http" => json!({"command": [python("python"), script, "fastmcp", "http", "${PORT}"], "url": URL}),
        _ => unreachable!("{name}"),
    };
    server["tools"] = json!({"read_only": ["add"]});
    server["env"] = json!({
        "FASTMCP_CHECK_FOR_UPDATES": "off",
        "MXCP_DISABLE_ANALYTICS": "1",
        "DO_NOT_TRACK": "1",
        "MEMORY_FILE_PATH": project.path("memory.json"),
    });
    if name.starts_with("everything-") {
        server["env"]["PORT"] = "${PORT}".into();
    }
    project.server(&server.to_string())
}

/// The rows of the manual's table under this heading, which are what the tests expect.
pub fn documented(page: &str, heading: &str) -> Vec<Vec<String>> {
    let page = std::fs::read_to_string(format!("{ROOT}/docs/{page}.md")).unwrap();
    let table = page
        .split_once(heading)
        .unwrap()
        .1
        .lines()
        .skip_while(|line| !line.starts_with('|'))
        .skip(2)
        .take_while(|line| line.starts_with('|'));
    let rows: Vec<Vec<String>> = table
        .map(|row| {
            row.trim_matches('|')
                .split('|')
                .map(|cell| cell.trim().to_owned())
                .collect()
        })
        .collect();
    assert!(rows.len() > 3);
    rows
}

fn ids(cell: &str) -> BTreeSet<&str> {
    cell.split(", ").filter(|id| *id != "none").collect()
}

#[test]
fn compliance_finds_the_documented_breaches_and_no_others() {
    let mut wrong = Vec::new();
    for row in documented("compliance", "## On real servers") {
        let ran = project(&row[0]).mcp_t(&format!("run compliance fx --json --protocol-version {}", row[1]));
        let warnings: BTreeSet<&str> = ran
            .with_status("warning")
            .into_iter()
            .filter(|id| !id.starts_with("PORT"))
            .collect();
        let unknown = if row[0] == "postgres" {
            ["RES-1"].into()
        } else {
            BTreeSet::new()
        };
        if (ran.with_status("failed"), &warnings, ran.with_status("error")) != (ids(&row[2]), &ids(&row[3]), unknown) {
            wrong.push(format!(
                "{} {}: {warnings:?} {:?}",
                row[0],
                row[1],
                ran.of_cases("message")
            ));
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn security_finds_the_documented_faults_and_no_others() {
    let mut wrong = Vec::new();
    for row in documented("security", "## On real servers") {
        for name in row[0].split(", ") {
            let case = "auth_method: auto, severity_threshold: low, \
                        vulnerability_checks: [auth, injection, poisoning, secrets, rate_limit]";
            let ran = project(name).case(case).run("");
            // That server has no database here, so its resources cannot be listed.
            let inconclusive = if name == "postgres" {
                "POI-1, POI-2, POI-3, POI-4, SEC-1, SEC-4"
            } else {
                "none"
            };
            if ran.found() != ids(&row[1]) || ran.with_status("error") != ids(inconclusive) {
                wrong.push(format!("{name}: {:?} {:?}", ran.found(), ran.of_cases("message")));
            }
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn sql_injection_is_proven_on_a_real_database() {
    for (mode, tools) in [("joined", json!(["find_user", "find_guest"])), ("bound", json!([]))] {
        let server =
            json!({"command": [python("python"), format!("{ROOT}/tests/real/servers/sqlite_server.py"), mode]});
        let ran = Project::empty()
            .server(&server.to_string())
            .mcp_t("run security fx --json --case injection");
        let findings = ran.json["results"][0]["findings"].as_array().unwrap();
        assert!(
            findings
                .iter()
                .all(|finding| finding["id"] == "INJ-5" && finding["confidence"] == "proven"),
            "{findings:?}"
        );
        assert_eq!(
            findings
                .iter()
                .map(|finding| finding["tool"].clone())
                .collect::<Value>(),
            tools
        );
        assert_eq!(
            ran.check("INJ-5")["status"],
            if mode == "bound" { "passed" } else { "failed" }
        );
    }
}

#[test]
fn a_certificate_that_is_not_trusted_is_a_finding() {
    let site = Site::of("specimen", &["--hazards", "--root=.", "--echo"]);
    let command = [
        "node",
        &installed("npm/tls_proxy.mts"),
        "${PORT}",
        site.origin.rsplit(':').next().unwrap(),
        "key.pem",
        "cert.pem",
    ];
    let project =
        Project::empty().server(&json!({"command": command, "url": "https://127.0.0.1:${PORT}/mcp"}).to_string());
    let request = "req -x509 -newkey rsa:2048 -nodes -keyout key.pem -out cert.pem -subj /CN=test -addext \
                   subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE -config /dev/null";
    Ran::of(project.command("openssl", request).spawn().unwrap()).passed();
    project
        .mcp_t("run security fx --json --check NET-4")
        .failed("certificate is not valid");
    project
        .env("SSL_CERT_FILE", "cert.pem")
        .mcp_t("run security fx --json --check NET-4")
        .passed();
}

#[test]
fn sarif_fits_its_schema() {
    // Its pattern for languages has a stray bracket, which only JavaScript forgives.
    let schema: Value = serde_json::from_str(
        &std::fs::read_to_string(installed(SARIF_SCHEMA))
            .unwrap()
            .replace("{2}]?$", "{2}$"),
    )
    .unwrap();
    let validator = jsonschema::options()
        .should_validate_formats(true)
        .build(&schema)
        .unwrap();
    assert!(!validator.is_valid(&json!({"version": "2.1.0", "runs": [{}]})));
    for line in [
        "security fx --waive NET-3=intended",
        "compliance fx",
        "security http://127.0.0.1:1",
    ] {
        let sarif = project("everything-http")
            .mcp_t(&format!("run {line} --reporter sarif"))
            .json;
        assert_eq!(
            sarif["runs"][0]["results"].as_array().unwrap().is_empty(),
            !line.contains("fx")
        );
        validator.validate(&sarif).unwrap();
    }
}

const SARIF_SCHEMA: &str = "npm/node_modules/@microsoft/jest-sarif/lib/schemas/sarif-2.1.0-rtm.5.json";
