//! Each command of the toolbox against servers and clients that others wrote.

#[path = "../cli/toolbox/long_numbers.rs"]
mod long_numbers;

use std::io::{BufRead, BufReader};

use serde_json::json;

use crate::support::*;
use crate::{installed, npm, python};

fn everything() -> Project {
    Project::empty().server(&json!({"command": [npm("mcp-server-everything"), "stdio"]}).to_string())
}

#[test]
fn each_command_works_on_each_server() {
    for (command, tool, arguments, answer) in [
        (
            format!("{} stdio", npm("mcp-server-everything")),
            "get-sum",
            r#"{"a": 2, "b": 3}"#,
            "is 5",
        ),
        (
            format!("{} .", npm("mcp-server-filesystem")),
            "get_file_info",
            r#"{"path": "servers/fx.yaml"}"#,
            "isFile: true",
        ),
        (
            python("mcp-server-time"),
            "get_current_time",
            r#"{"timezone": "Asia/Tokyo"}"#,
            "+09:00",
        ),
    ] {
        let project = Project::empty().server(&format!("command: {command}"));
        assert_has(
            &project.mcp_t(&format!("call fx {tool} '{arguments}'")).passed().stdout,
            answer,
        );
        assert_has(
            &project
                .piped(
                    "inspect fx",
                    &format!(".tools\n.call {tool} {arguments}\n.save seen\n.save seen recording"),
                )
                .passed()
                .stdout,
            answer,
        );
        project.mcp_t("run seen").passed();
        project.mcp_t("record replay seen fx").passed();
        project.mcp_t(&format!("run seen -- {BINARY} mock seen")).passed();
        assert_eq!(
            project
                .mcp_t(&format!(
                    "bench fx --tool {tool} --args '{arguments}' -n 50 -c 4 --json"
                ))
                .passed()
                .json["succeeded"],
            50
        );
        project.mcp_t("audit fx").passed();
        assert_has(&project.mcp_t("docs fx").passed().stdout, "In a test run");
        println!("{}", project.mcp_t("score fx --min-score 50").stdout);
    }
}

#[test]
fn the_official_clients_work_through_the_proxy_and_with_every_form_of_mock() {
    let project = everything();
    let clients = [
        format!("node {}", installed("npm/sdk_client.mts")),
        format!("{} {ROOT}/tests/real/servers/sdk_client.py", python("python")),
    ];
    let ask = |server: &str| {
        for client in &clients {
            let ran = Ran::of(project.command("env", &format!("{client} {server}")).spawn().unwrap()).passed();
            assert!(ran.stdout.contains("is 5"), "{}", ran.stdout);
            assert!(ran.stdout.contains("get-tiny-image"), "{}", ran.stdout);
            assert!(ran.json["weather"]["humidity"].is_number(), "{}", ran.stdout);
        }
    };
    ask(&format!("{BINARY} record proxy heard fx"));
    project.mcp_t("record replay heard fx").passed();
    ask(&format!("{BINARY} mock heard"));
    project.mcp_t("mock heard --generate mock.js").passed();
    ask("node mock.js");
    project
        .mcp_t("run compliance --protocol-version all -- node mock.js")
        .passed();
    let mut mock = project.start("mock heard --http 0");
    let said = BufReader::new(mock.stderr.as_mut().unwrap())
        .lines()
        .next()
        .unwrap()
        .unwrap();
    ask(said.rsplit(' ').next().unwrap());
    mock.kill().and_then(|()| mock.wait()).unwrap();
}

#[test]
fn in_a_standalone_mock_recorded_text_stays_data_and_modes_hold() {
    let planted = format!("\"); process.exit(9); (\"\u{2028}*/ \"RECORDED\" $& {HOSTILE}");
    let step = |text: &str| json!({"tool": "say", "input": {}, "output": [{"type": "text", "text": text}]});
    let project = Project::empty();
    project.write("r.json", json!({"steps": [step(&planted), step("second")]}).to_string());
    for (flags, last) in [
        ("", "second"),
        ("--mode sequential", "The recording has no answer"),
        ("--mode sequential --on-missing empty --latency 1", ""),
    ] {
        project
            .mcp_t(&format!("mock r.json --generate mock.mjs {flags}"))
            .passed();
        let ran = project
            .piped("inspect --json -- node mock.mjs", ".call say\n.call say\n.call say")
            .passed();
        let texts = [0, 1, 2].map(|index| ran.json["commands"][index]["output"]["text"].as_str().unwrap());
        assert_eq!(texts[..2], [&planted, "second"], "{texts:?}");
        assert!(texts[2].starts_with(last), "{texts:?}");
        assert_eq!(texts[2].is_empty(), last.is_empty(), "{texts:?}");
    }
}

#[test]
fn in_a_standalone_mock_long_numbers_stay_exact() {
    let project = long_numbers::recorded();
    project.mcp_t("mock r --generate mock.js --latency original").passed();
    long_numbers::assert_are_exact(|frames| {
        project
            .write("frames", frames)
            .shell("node mock.js <frames")
            .passed()
            .stdout
    });
}
