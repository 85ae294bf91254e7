//! The MCP configurations of editors, as a SERVER and as a source of server files.

use serde_json::json;

use super::assert_valid;
use crate::support::*;

const SEEN: &str = "steps: [{call: whoami, \
                    expect: [{path: $.data.argv, equals: [a b, '8080']}, \
                    {path: $.data.env.API_KEY, equals: key-77e2b04d}]}]";

#[test]
fn each_editors_file_runs_as_it_is_and_imports() {
    let entry =
        |key: &str| json!({"command": example("fixture") + " ", "args": ["a b", 8080], "env": {"API_KEY": key}});
    let mut with_file = entry("");
    with_file["env"] = json!({});
    with_file["envFile"] = json!("${workspaceFolder}/keys");
    with_file["type"] = json!("stdio");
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
            format!(
                "\u{feff}{:#}",
                json!({"mcpServers": {"shop": entry("${env:SHOP_KEY}")}})
            )
            .replace('\n', "\r\n"),
        ),
        (
            ".vscode/mcp.json",
            format!(
                "// Ours\n{{\"inputs\": [], \"servers\": {{\"shop\": {},}}}}",
                entry("${input:shop-key}")
            ),
        ),
        (
            ".vscode/settings.json",
            json!({"mcp": {"servers": {"shop": with_file}}}).to_string(),
        ),
    ] {
        let project = Project::empty().env("SHOP_KEY", "key-77e2b04d");
        project
            .write("keys", "API_KEY=key-77e2b04d")
            .write(path, text)
            .case(SEEN);
        project.mcp_t(&format!("run s {path}")).passed();
        project.mcp_t(&format!("validate {path}")).passed();
        assert_eq!(
            project
                .mcp_t(&format!("create server --from {path} --json"))
                .passed()
                .json["files"],
            json!(["servers/shop.yaml"])
        );
        assert_valid(&project, "servers/shop.yaml");
        project.mcp_t("run s shop").passed();
        assert_lacks(
            &(project.read("servers/shop.yaml") + &project.all_text("test_results", "")),
            "77e2b04d",
        );
    }
}

/// Runs the server `fx` of this file, as it is and imported, and expects this of what `whoami` says.
#[track_caller]
fn assert_sees(project: &Project, path: &str, expected: serde_json::Value) {
    project.case(&format!(
        "steps: [{{call: whoami, expect: [{}]}}]",
        json!({"path": "$.data", "subset": expected})
    ));
    project.mcp_t(&format!("run s {path} --json")).passed();
    project.mcp_t(&format!("validate {path}")).passed();
    project.mcp_t(&format!("create server --from {path} --force")).passed();
    project.run("").passed();
}

#[test]
fn the_workspace_is_found_from_any_cwd() {
    for (root, cwd) in [("", "${workspaceFolder}/api"), ("", "api"), ("other/", "api")] {
        let project = Project::empty();
        project.write(&format!("{root}api/keep"), "");
        let workspace = project.path(root).canonicalize().unwrap();
        let arguments = ["${workspaceFolder}/api/keep", "${workspaceFolderBasename}"];
        let entry = json!({"command": example("fixture"), "args": arguments, "cwd": cwd});
        let path = format!("{root}.vscode/mcp.json");
        project.write(&path, json!({"servers": {"fx": entry}}).to_string());
        let argv = json!([workspace.join("api/keep"), workspace.file_name().unwrap().to_str()]);
        assert_sees(&project, &path, json!({"argv": argv, "cwd": workspace.join("api")}));
    }
}

#[test]
fn inputs_have_defaults_and_an_env_file_is_read_as_dotenv() {
    let project = Project::empty().env("REGION", "us");
    let inputs = json!([{"id": "shop-mode", "default": "fast"}, {"id": "region", "default": "eu"}]);
    let env = json!({"MODE": "${input:shop-mode}", "AREA": "${input:region}", "GONE": null});
    let entry = json!({"command": example("fixture"), "env": env, "envFile": "${userHome}/vars"});
    project.write("home/vars", "\u{feff}APP=My App\r\nPRICE=a$b\r\nMODE=slow\r\n");
    project.write(
        ".vscode/mcp.json",
        json!({"inputs": inputs, "servers": {"fx": entry}}).to_string(),
    );
    let env = json!({"MODE": "fast", "AREA": "us", "APP": "My App", "PRICE": "a$b"});
    assert_sees(&project, ".vscode/mcp.json", json!({"env": env}));
}

#[test]
fn a_plugins_file_needs_no_wrapper_and_may_have_keys_that_we_do_not_need() {
    let project = Project::empty();
    let entry = json!({
        "command": example("fixture"), "args": ["${CLAUDE_PLUGIN_ROOT}"],
        "oauth": {"clientId": "a"}, "auth": {"CLIENT_ID": "a"}, "alwaysLoad": true, "addedNextYear": 1,
    });
    project.write("plugin/.mcp.json", json!({"fx": entry}).to_string());
    assert_sees(
        &project,
        "plugin/.mcp.json",
        json!({"argv": [project.path("plugin").canonicalize().unwrap()]}),
    );
}

#[test]
fn geminis_settings_load() {
    let site = Site::start(&[]);
    let project = Project::empty().env("TEAM", "red");
    let headers = json!({"X-Team": "$TEAM-${TEAM}", "X-Word": "pa$word"});
    let entry =
        json!({"httpUrl": format!("{}/mcp", site.origin), "headers": headers, "trust": true, "excludeTools": ["echo"]});
    project.write(
        ".gemini/settings.json",
        json!({"ui": {}, "mcpServers": {"fx": entry}}).to_string(),
    );
    assert_sees(
        &project,
        ".gemini/settings.json",
        json!({"headers": {"x-team": "red-red", "x-word": "pa$word"}}),
    );
    assert_eq!(
        super::parsed(&project.read("servers/fx.yaml"))["tools"],
        json!({"exclude": ["echo"]})
    );
}

#[test]
fn codexs_config_loads() {
    const PATH: &str = ".codex/config.toml";
    let project = Project::empty().env("TEAM", "red").env("SHOP_TOKEN", "tok-4f9a1c77");
    let off = "model = 'o3'\n[mcp_servers.old]\ncommand = 'x'\nenabled = false\n[mcp_servers.fx]";
    let keys = "args = ['$TEAM']\nenv_vars = ['TEAM']\ntool_timeout_sec = 45\n[mcp_servers.fx.env]\nMODE = 'fast'";
    project.write(PATH, format!("{off}\ncommand = '{}'\n{keys}", example("fixture")));
    assert_sees(
        &project,
        PATH,
        json!({"argv": ["$TEAM"], "env": {"TEAM": "red", "MODE": "fast"}}),
    );
    assert_has(&project.read("servers/fx.yaml"), "tool_timeout: 45");

    let site = Site::start(&[]);
    let keys = "bearer_token_env_var = 'SHOP_TOKEN'\nhttp_headers = {X-A = 'b'}\nenv_http_headers = {X-Team = 'TEAM'}";
    project.write(PATH, format!("{off}\nurl = '{}/mcp'\n{keys}", site.origin));
    let headers = json!({"authorization": "Bearer tok-4f9a1c77", "x-a": "b", "x-team": "red"});
    assert_sees(&project, PATH, json!({"headers": headers}));

    project.write(PATH, "[mcp_servers.fx]\nkey = hidden-value");
    for command in ["run s", "validate", "create server --from"] {
        assert_lacks(
            &project
                .mcp_t(&format!("{command} {PATH}"))
                .refused("config.toml:2")
                .stderr,
            "hidden",
        );
    }
}

#[test]
fn one_of_several_servers_is_named() {
    let site = Site::start(&[]);
    let project = Project::empty();
    let remote = json!({
        "type": "http",
        "url": format!("{}/mcp", site.origin),
        "headers": {"Authorization": "Bearer tok-4f9a1c77"},
    });
    let odd = json!({"command": "x", "sandbox": true});
    project.write(
        "mcp.json",
        json!({"mcpServers": {"My Shop": remote, "odd": odd}}).to_string(),
    );
    project
        .case("steps: [{call: whoami, expect: [{path: $.data.headers.authorization, equals: Bearer tok-4f9a1c77}]}]");
    project.mcp_t("run s mcp.json").refused("write mcp.json#NAME");
    project.mcp_t("run s mcp.json#od").refused("did you mean `odd`");
    project.mcp_t("run s mcp.json#odd").refused("has the key `sandbox`");
    project.mcp_t("run s 'mcp.json#My Shop'").passed();
    project
        .mcp_t("create server --from mcp.json --id one")
        .refused("several servers");
    project
        .mcp_t("create server --from 'mcp.json#My Shop' --id odd")
        .passed();
    project
        .mcp_t("create server --from mcp.json")
        .refused("servers/odd.yaml already exists");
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
        (
            "{\"mcpServers\": {\"a\": {\"command\": \"x\", \"args\": {\"b\": 1}}}}",
            "args",
        ),
    ] {
        project
            .write("mcp.json", text)
            .mcp_t("create server --from mcp.json")
            .refused(cause);
    }
    project.mcp_t("create server --from gone.json").refused("gone.json");
}

#[test]
fn secrets_of_every_form_leave_the_file_and_reach_the_server() {
    let env = json!({
        "GITHUB_PAT": "hidden1",
        "MYSQL_PWD": "hidden2",
        "PIN_TOKEN": 90210,
        "DB_PASSWORD": "a$<hidden3",
        "DSN": "Server=x;Password=hidden4;",
        "SENT": "{\"Authorization\": \"Bearer hidden5\"}",
    });
    let arguments = json!(["--password", "hidden6", "--token-file", "kept", "--secret=hidden7"]);
    let project = Project::empty();
    project.write(
        "mcp.json",
        json!({"mcpServers": {"fx": {"command": example("fixture"), "args": arguments, "env": env}}}).to_string(),
    );
    project.mcp_t("create server --from mcp.json").passed();
    let file = project.read("servers/fx.yaml");
    assert_lacks(&file, "hidden");
    assert_lacks(&file, "90210");
    assert!(file.contains("kept"), "{file}");
    let expect = json!([
        {"path": "$.data.argv", "equals": arguments},
        {"path": "$.data.env", "subset": {"DB_PASSWORD": "a$$<hidden3", "DSN": env["DSN"], "PIN_TOKEN": "90210"}},
    ]);
    project.steps(&format!("{{call: whoami, expect: {expect}}}")).passed();
}

#[test]
fn a_global_import_keeps_the_folder_of_its_project() {
    let project = Project::empty();
    project.write(
        ".vscode/mcp.json",
        r#"{"servers": {"fx": {"command": "${workspaceFolder}/serve"}}}"#,
    );
    project.mcp_t("validate .vscode/mcp.json#fx").passed();
    project.mcp_t("create server --from .vscode/mcp.json --global").passed();
    assert_has(
        &project.read("home/.config/mcp-t/servers/fx.yaml"),
        project.path("serve").to_str().unwrap(),
    );
}
