//! The MCP configurations of editors, as a SERVER and as a source of server files.

use serde_json::json;

use super::assert_valid;
use crate::support::*;

const SEEN: &str = "steps: [{call: whoami, expect: [{path: $.data.argv, equals: [a b, '8080']}, {path: $.data.env.API_KEY, equals: key-77e2b04d}]}]";

#[test]
fn each_editors_file_runs_as_it_is_and_imports() {
    let entry =
        |key: &str| json!({"command": example("fixture") + " ", "args": ["a b", 8080], "env": {"API_KEY": key}});
    let mut with_file = entry("");
    (with_file["env"], with_file["envFile"], with_file["type"]) =
        (json!({}), "${workspaceFolder}/keys".into(), "stdio".into());
    for (path, text) in [
        (
            "claude_desktop_config.json",
            json!({"globalShortcut": "", "mcpServers": {"shop": entry("key-77e2b04d")}}).to_string(),
        ),
        (
            ".mcp.json",
            json!({"mcpServers": {"shop": entry("${SHOP_KEY:-none}"), "old": {"command": "x", "disabled": true}}})
                .to_string(),
        ),
        (
            ".cursor/mcp.json",
            format!("\u{feff}{:#}", json!({"mcpServers": {"shop": entry("${env:SHOP_KEY}")}})).replace('\n', "\r\n"),
        ),
        (
            ".vscode/mcp.json",
            format!("// Ours\n{{\"inputs\": [], \"servers\": {{\"shop\": {},}}}}", entry("${input:shop-key}")),
        ),
        (".vscode/settings.json", json!({"mcp": {"servers": {"shop": with_file}}}).to_string()),
    ] {
        let project = Project::empty().env("SHOP_KEY", "key-77e2b04d");
        project.write("keys", "API_KEY=key-77e2b04d").write(path, text).case(SEEN);
        project.mcp_t(&format!("run s {path}")).passed();
        project.mcp_t(&format!("validate {path}")).passed();
        assert_eq!(
            project.mcp_t(&format!("create server --from {path} --json")).passed().json["files"],
            json!(["servers/shop.yaml"])
        );
        assert_valid(&project, "servers/shop.yaml");
        project.mcp_t("run s shop").passed();
        assert_lacks(&(project.read("servers/shop.yaml") + &project.all_text("test_results", "")), "77e2b04d");
    }
}

#[test]
fn one_of_several_servers_is_named() {
    let (site, project) = (Site::start(&[]), Project::empty());
    let remote = json!({"type": "http", "url": format!("{}/mcp", site.origin), "headers": {"Authorization": "Bearer tok-4f9a1c77"}});
    let odd = json!({"command": "x", "sandbox": true});
    project.write("mcp.json", json!({"mcpServers": {"My Shop": remote, "odd": odd}}).to_string());
    project
        .case("steps: [{call: whoami, expect: [{path: $.data.headers.authorization, equals: Bearer tok-4f9a1c77}]}]");
    project.mcp_t("run s mcp.json").refused("write mcp.json#NAME");
    project.mcp_t("run s mcp.json#od").refused("did you mean `odd`");
    project.mcp_t("run s mcp.json#odd").refused("has the key `sandbox`");
    project.mcp_t("run s 'mcp.json#My Shop'").passed();
    project.mcp_t("create server --from mcp.json --id one").refused("several servers");
    project.mcp_t("create server --from 'mcp.json#My Shop' --id odd").passed();
    project.mcp_t("create server --from mcp.json").refused("servers/odd.yaml already exists");
    assert!(!project.path("servers/my-shop.yaml").exists());
    assert_has(
        &project.mcp_t("create server --from mcp.json --force").passed().stdout,
        "`sandbox` of `odd` was left out",
    );
    project.mcp_t("run s my-shop").passed();
    assert_lacks(&project.all_text("servers", ""), "4f9a1c77");
}

#[test]
fn a_broken_configuration_is_named_with_its_fault() {
    let project = Project::empty();
    for (text, cause) in [
        ("{\"mcpServers\": {\n\"a\": {\"command\": }}}", "mcp.json:2"),
        ("{\"editor\": 1}", "no MCP configuration"),
        ("{\"mcpServers\": {}}", "has no server"),
        ("{\"mcpServers\": {\"a\": 1}}", "must be keys and values"),
        ("{\"mcpServers\": {\"a\": {\"command\": \"x\", \"args\": {\"b\": 1}}}}", "args"),
    ] {
        project.write("mcp.json", text).mcp_t("create server --from mcp.json").refused(cause);
    }
    project.mcp_t("create server --from gone.json").refused("gone.json");
}

#[test]
fn secrets_of_every_form_leave_the_file_and_reach_the_server() {
    let env = json!({"GITHUB_PAT": "hidden1", "MYSQL_PWD": "hidden2", "PIN_TOKEN": 90210, "DB_PASSWORD": "a$<hidden3", "DSN": "Server=x;Password=hidden4;", "SENT": "{\"Authorization\": \"Bearer hidden5\"}"});
    let arguments = json!(["--password", "hidden6", "--token-file", "kept", "--secret=hidden7"]);
    let project = Project::empty();
    project.write(
        "mcp.json",
        json!({"mcpServers": {"fx": {"command": example("fixture"), "args": arguments, "env": env}}}).to_string(),
    );
    project.mcp_t("create server --from mcp.json").passed();
    let file = project.read("servers/fx.yaml");
    assert!(!file.contains("hidden") && !file.contains("90210") && file.contains("kept"), "{file}");
    let expect = json!([{"path": "$.data.argv", "equals": arguments}, {"path": "$.data.env", "subset": {"DB_PASSWORD": "a$$<hidden3", "DSN": env["DSN"], "PIN_TOKEN": "90210"}}]);
    project.steps(&format!("{{call: whoami, expect: {expect}}}")).passed();
}

#[test]
fn a_global_import_keeps_the_folder_of_its_project() {
    let project = Project::empty();
    project.write(".vscode/mcp.json", r#"{"servers": {"fx": {"command": "${workspaceFolder}/serve"}}}"#);
    project.mcp_t("validate .vscode/mcp.json#fx").passed();
    project.mcp_t("create server --from .vscode/mcp.json --global").passed();
    assert_has(&project.read("home/.config/mcp-t/servers/fx.yaml"), project.path("serve").to_str().unwrap());
}
