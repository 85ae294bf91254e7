//! Servers that others wrote, over every transport and in both eras.

use serde_json::json;

use crate::support::model::*;
use crate::support::*;
use crate::{installed, npm, python};

/// Each suite that we ship for a real server, with a project that can run it.
fn shipped_suites() -> [(Project, String); 4] {
    [
        ("filesystem", "FILESYSTEM_SERVER", npm("mcp-server-filesystem")),
        ("memory", "MEMORY_SERVER", npm("mcp-server-memory")),
        ("time", "TIME_SERVER", python("mcp-server-time")),
        ("git", "GIT_SERVER", python("mcp-server-git")),
    ]
    .map(|(suite, variable, command)| {
        (
            Project::empty().env(variable, &command),
            format!("'{ROOT}/suites/{suite}.yaml'"),
        )
    })
}

#[test]
fn the_shipped_suites_pass() {
    for (project, file) in shipped_suites() {
        assert!(
            project
                .mcp_t(&format!("run {file} --json"))
                .passed()
                .of_cases("status")
                .len()
                >= 3
        );
    }
}

#[test]
#[ignore = "takes minutes; .ci/full runs it"]
fn the_shipped_suites_notice_nine_faults_in_ten() {
    for (project, file) in shipped_suites() {
        println!(
            "{}",
            project.mcp_t(&format!("mutate {file} --min-score 90")).passed().stdout
        );
    }
}

#[track_caller]
fn assert_speaks(server: serde_json::Value, step: &str, transport: &str, revision: &str) {
    let info =
        Project::empty().server(&server.to_string()).steps(step).passed().json["server_config"]["server_info"].clone();
    assert_eq!(info["transport"], json!(transport), "{server}");
    assert_eq!(info["protocol_version"], json!(revision), "{server}");
}

fn everything(mode: &str, path: &str) -> serde_json::Value {
    let command = [
        "node",
        "--import",
        &installed("npm/loopback.mts"),
        &npm("mcp-server-everything"),
        mode,
    ];
    json!({"command": command, "env": {"PORT": "${PORT}"}, "url": format!("http://127.0.0.1:${{PORT}}{path}")})
}

#[test]
fn server_everything_answers_over_all_three_transports_in_every_older_revision() {
    let steps = "{call: get-sum, with: {a: 2, b: 3}, expect: [{contains: is 5}]}, {call: get-tiny-image, expect: [{mime_type: image/png}]},
        {call: get-structured-content, with: {location: Chicago}}, {list: resources, save: {uri: '$.data[0].uri'}}, {read: '${uri}'}, {prompt: simple-prompt}";
    assert_speaks(everything("streamableHttp", "/mcp"), steps, "http", "2025-11-25");
    assert_speaks(everything("sse", "/sse"), steps, "sse", "2025-11-25");
    for revision in ["2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25"] {
        assert_speaks(
            json!({"command": [npm("mcp-server-everything"), "stdio"], "protocol_version": revision}),
            steps,
            "stdio",
            revision,
        );
    }
}

#[test]
fn a_server_of_the_first_revision_is_detected() {
    let server = json!({"command": [npm("mcp-server-postgres"), "postgresql://127.0.0.1:1/none"]});
    assert_speaks(
        server,
        "{list: tools, expect: [{path: '$.data[*].name', equals: [query]}]}",
        "stdio",
        "2024-11-05",
    );
}

#[test]
fn the_official_sdks_answer_in_both_eras() {
    let add = "{call: add, with: {a: 2, b: 3}, expect: [{path: $.text, equals: '5'}]}";
    let script = format!("{ROOT}/tests/real/servers/sdk_server.py");
    let url = "http://127.0.0.1:${PORT}/mcp";
    let quiet = json!({"FASTMCP_CHECK_FOR_UPDATES": "off"});
    assert_speaks(
        json!({"command": ["node", installed("npm/sdk_server.mts"), "${PORT}"], "url": url}),
        add,
        "http",
        "2026-07-28",
    );
    for (sdk, transport) in [("mcp", "streamable-http"), ("fastmcp", "http")] {
        let mut server =
            json!({"command": [python("python"), script, sdk, transport, "${PORT}"], "url": url, "env": quiet});
        assert_speaks(server.clone(), add, "http", "2026-07-28");
        server["protocol_version"] = "2025-06-18".into();
        assert_speaks(server, add, "http", "2025-06-18");
        assert_speaks(
            json!({"command": [python("python"), script, sdk, "stdio"], "env": quiet}),
            add,
            "stdio",
            "2026-07-28",
        );
    }
}

#[test]
fn server_everything_gets_its_questions_answered() {
    for mut server in [
        json!({"command": [npm("mcp-server-everything"), "stdio"]}),
        everything("streamableHttp", "/mcp"),
    ] {
        server["roots"] = json!(["file:///data"]);
        let asks = [
            call("trigger-sampling-request", json!({"prompt": "A word?"})),
            say("Orange"),
            call("trigger-elicitation-request", json!({})),
            call("get-roots-list", json!({})),
        ];
        let model = Model::doing(asks).user([
            say(r#"{"action": "accept", "content": {"name": "Sencha"}}"#),
            say("###STOP###"),
        ]);
        let ran = Project::empty()
            .server(&server.to_string())
            .with(&model)
            .case("user_message: Hi, success_criteria: Done")
            .run("")
            .passed();
        for (index, answer) in ["Orange", "Sencha", "file:///data"].into_iter().enumerate() {
            assert_has(
                &ran.trial()["turns"][1]["tool_calls"][index]["result"].to_string(),
                answer,
            );
        }
    }
}
