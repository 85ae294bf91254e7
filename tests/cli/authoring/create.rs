//! `create` with flags alone, and `init`.

use serde_json::json;

use super::{assert_valid, is_untouched, parsed};
use crate::support::model::*;
use crate::support::*;

const TOKEN: &str = "t0k\"en $HOME\\4f9a1c77";

#[test]
fn each_built_in_template_validates_and_runs() {
    let looks_up = from(
        |body| match body["messages"].as_array().unwrap().last().unwrap()["role"].as_str() {
            Some("tool") => say("All done."),
            _ => call("list_orders", json!({})),
        },
    );
    let model = Model::new().agent([looks_up]).judge([always_passes()]);
    for (line, id, cases) in [
        (
            "conversational",
            "conversational-tests",
            &["multi_turn", "error_recovery"][..],
        ),
        ("compliance --id c", "c", &["handshake", "capabilities", "tools"]),
        (
            "security --id s",
            "s",
            &["auth_validation", "rate_limiting", "injection_testing"],
        ),
        (
            "suite --template Deterministic --id d",
            "d",
            &["lists_tools", "refuses_an_unknown_tool"],
        ),
    ] {
        let project = Project::empty().with(&model);
        let made = project
            .mcp_t(&format!("create {line} --server demo --name 'A \"b\": #c' --json"))
            .passed()
            .json;
        assert_eq!(made["next"], format!("mcp-t run {id}"));
        assert_valid(&project, made["files"][0].as_str().unwrap());
        let ran = project.mcp_t(&format!("run {id} --json")).passed();
        assert_eq!(ran.of_cases("test_id")[..cases.len()], *cases);
        assert_eq!(ran.json["test_suite"]["name"], "A \"b\": #c");
    }
}

#[test]
fn a_template_is_filled_with_the_servers_tools_and_none_is_called() {
    let odd = json!({"name": "get \"odd\": #1", "description": "${HOME}\n- a", "inputSchema": {"type": "object"}});
    let tools = format!("--tools={}", json!([odd])).replace('$', "\\u0024");
    let project = Project::empty().fixture(&[&tools], "tools: {deny: [crash]}");
    for template in ["deterministic", "conversational"] {
        project
            .mcp_t(&format!("create suite fx --template {template} --id s --force"))
            .passed();
        assert_valid(&project, "suites/s.yaml");
        let suite = project.read("suites/s.yaml");
        assert_has_all(&suite, &["get_odd_1", "$${HOME} - a"]);
        assert_lacks(&suite, "\"crash\"");
    }
    assert!(project.calls().is_empty());

    project
        .mcp_t(&format!(
            "create suite --template deterministic --id d -- {BINARY} demo-server"
        ))
        .passed();
    let ran = project.mcp_t("run d --json").passed();
    let outcomes: Vec<_> = ran
        .of_cases("test_id")
        .into_iter()
        .zip(ran.of_cases("status"))
        .collect();
    assert!(outcomes.contains(&("calls_list_orders", "passed")));
    assert!(outcomes.contains(&("calls_get_order", "skipped")));
    assert!(outcomes.contains(&("calls_cancel_order", "skipped")));
    project.mcp_t("run d fx --case lists_tools --json").failed("order");
}

#[test]
fn a_suite_can_be_written_before_its_server_runs() {
    let project = Project::empty();
    let made = project
        .mcp_t(&format!("create conversational {} --id s", closed_port()))
        .passed();
    assert_has(&made.stdout, "no cases for the server's tools");
    assert_valid(&project, "suites/s.yaml");
    project.mcp_t("create test-case --call x").refused("pass --suite-id");
}

#[test]
fn variables_stay_variables() {
    let project = Project::empty().env("MCP_RATE_LIMIT", "7").env("HOST", "localhost");
    project.mcp_t("create security --id s").passed();
    assert_has(&project.read("suites/s.yaml"), "${MCP_RATE_LIMIT:-100}");
    project
        .mcp_t("create server --id a --name Shop --oauth --url 'http://${HOST:-127.0.0.1}/mcp'")
        .passed();
    assert_eq!(
        parsed(&project.read("servers/a.yaml")),
        json!({"format_version": 1, "name": "Shop", "url": "http://${HOST:-127.0.0.1}/mcp", "oauth": true})
    );
    let project = project.env("OTHER_KEY", "key-77e2b04d");
    project
        .mcp_t("create server --id b --env 'MODE=${MODE:-key-77e2b04d}' -- x")
        .passed();
    assert_has(&project.mcp_t("create server").passed().stdout, "Set MCP_SERVER_URL");
    for path in ["servers/a.yaml", "servers/my-server.yaml"] {
        assert_valid(&project, path);
    }
}

#[test]
fn a_secret_goes_to_a_private_file_and_reaches_the_server_whole() {
    let project = Project::empty();
    let quoted = shlex::try_quote(TOKEN).unwrap();
    project.write(".env", "MINE=1").write("sub/file", "");
    let line = format!(
        "--id fx --cwd sub --env API_TOKEN={quoted} --env MODE=fast -- {} --api-key key-77e2b04d",
        example("fixture")
    );
    let made = project.mcp_t(&format!("create server {line}")).passed();
    assert_lacks_all(
        &(project.read("servers/fx.yaml") + &made.stdout),
        &["4f9a1c77", "77e2b04d"],
    );
    assert_eq!(project.read(".gitignore"), ".env\n");
    assert_eq!(project.read(".env").lines().next(), Some("MINE=1"));
    let seen = json!([
        {"path": "$.data.env", "subset": {"API_TOKEN": TOKEN, "MODE": "fast"}},
        {"path": "$.data.argv[1]", "equals": "key-77e2b04d"},
        {"path": "$.data.cwd", "matches": "sub$"},
    ]);
    project.steps(&format!("{{call: whoami, expect: {seen}}}")).passed();

    let site = Site::start(&[]);
    let project = Project::empty();
    project
        .mcp_t(&format!(
            "create server --id fx --url {}/mcp --token tok-4f9a1c77 --header 'X-Api-Key: key-77e2b04d' --header \
             X-Team:red",
            site.origin
        ))
        .passed();
    assert_lacks_all(&project.read("servers/fx.yaml"), &["4f9a1c77", "77e2b04d"]);
    project
        .steps(
            "{call: whoami, expect: [{path: $.data.headers, \
             subset: {authorization: Bearer tok-4f9a1c77, x-api-key: key-77e2b04d, x-team: red}}]}",
        )
        .passed();
    #[cfg(unix)]
    assert_eq!(
        std::os::unix::fs::MetadataExt::mode(&project.path(".env").metadata().unwrap()) & 0o777,
        0o600
    );
    project
        .mcp_t("create compliance --server 'node s.js --token abcdef123456'")
        .refused("secret");
}

#[test]
fn global_files_are_found_from_any_project_and_hold_no_secret() {
    let project = Project::empty();
    project
        .mcp_t("create suite --template deterministic --id d --global")
        .passed();
    project
        .mcp_t(&format!(
            "create server --id fx --global --command {}",
            example("fixture")
        ))
        .passed();
    project
        .mcp_t("create test-case --suite-id d --global --call echo")
        .passed();
    assert_eq!(project.mcp_t("run d fx --json").passed().json["summary"]["passed"], 3);
    let made = project
        .mcp_t("create server --id far --global --url http://localhost/ --token tok-4f9a1c77")
        .passed();
    assert_has(&made.stdout, "FAR_TOKEN");
    assert_lacks(&project.all_text(".", ""), "4f9a1c77");
    assert!(!project.path("suites").exists());
    assert!(!project.path("servers").exists());
}

#[test]
fn nothing_is_replaced_without_force() {
    for (line, old, new) in [
        ("create compliance --id a", "suites/a.json", "suites/a.yaml"),
        ("create server --id a", "servers/a.yaml", "servers/a.yaml"),
        ("generate demo --id a", "suites/a.yml", "suites/a.yaml"),
        ("init", "suites/safety.yaml", "suites/safety.yaml"),
    ] {
        let project = Project::empty();
        project.write(old, "# mine\n").mcp_t(line).refused("--force");
        assert_eq!(project.all_text(".", ""), "# mine\n");
        project.mcp_t(&format!("{line} --force")).passed();
        assert_valid(&project, new);
        assert_lacks(&project.all_text(".", ""), "mine\n");
    }
}

#[test]
fn a_script_is_told_what_is_missing_and_nothing_is_written() {
    let project = Project::empty();
    for (line, cause) in [
        ("suite", "pass --template NAME"),
        ("suite --template complaince", "did you mean `compliance`"),
        ("compliance --id ../up", "letters, digits"),
        ("server --url ftp://localhost", "http"),
        ("test-case --suite-id demo --call x", "is built in"),
        ("test-case --call x", "no suite to add a case to"),
        ("test-case --suite-id gone --call x", "gone"),
    ] {
        project.mcp_t(&format!("create {line}")).refused(cause);
        assert!(is_untouched(&project), "{line}");
    }
}

#[test]
fn a_template_of_ones_own_is_used_and_checked() {
    let project = Project::new();
    let json = r#"{"suite_id": "{{id}}", "name": "{{name}}", "test_cases": [{"test_id": "a", "steps": [{"list": "${WHAT:-tools}"}]}]}"#;
    project
        .write("home/.config/mcp-t/templates/team.json.hbs", json)
        .write("templates/page.hbs", "<p>");
    project.mcp_t("create suite --template team --id s").passed();
    project.run("").passed();
    project
        .mcp_t("create suite --template page --id p")
        .refused("no template `page`");
    project
        .write("templates/compliance.yaml.hbs", "a: 1\nb: {{nmae}}")
        .mcp_t("create compliance")
        .refused("compliance.yaml.hbs:2");
    project.write("templates/bad.yaml.hbs", "suite_id: {{id}}\nname: x\ntest_case: []");
    project
        .mcp_t("create suite --template bad")
        .refused("did you mean `test_cases`");
    project.write("templates/local.yaml.hbs", "name: \"{{name}}\"\ncommand: run-{{id}}");
    project.mcp_t("create server --template local --id b").passed();
    assert_has(&project.read("servers/b.yaml"), "run-b");
}

#[test]
fn adding_a_case_keeps_the_rest_of_the_file() {
    let yaml = "# Ours
name: S # short
test_cases:
    # first
    -   test_id: a
        steps: [{list: tools}]

# last
suite_id: '${ID:-s}'\n";
    let json = "{\n\
                \t\"name\": \"S\",\n\
                \t\"test_cases\": [\n\
                \t\t{\"test_id\": \"a\", \"steps\": [{\"list\": \"tools\"}]}\n\
                \t],\n\
                \t\"suite_id\": \"s\"\n\
                }";
    let flow = "{suite_id: s, name: S, test_cases: [{test_id: a, steps: [{list: tools}]}]} # all";
    let windows = format!("\u{feff}{}", yaml.replace('\n', "\r\n"));
    for (path, old) in [
        ("suites/s.yaml", yaml),
        ("suites/s.json", json),
        ("suites/s.yaml", flow),
        ("suites/s.yml", &windows),
    ] {
        let project = Project::new();
        project
            .write(path, old)
            .mcp_t("create test-case --suite-id s --id b --call echo --with '{\"zip\": \"007\"}' --contains 007")
            .passed();
        let new = project.read(path);
        let kept = old.bytes().zip(new.bytes()).take_while(|(a, b)| a == b).count();
        assert!(new.ends_with(&old[kept..]), "{new}");
        assert_eq!(new.contains("\r\n"), old.contains("\r\n"), "{new}");
        assert_eq!(project.run("").passed().of_cases("test_id"), ["a", "b"]);
        project
            .mcp_t("create test-case --suite-id s --id a --call echo")
            .refused("already has a case `a`");
        assert_eq!(project.read(path), new);
    }
}

#[test]
fn each_kind_of_case_can_be_added() {
    let project = Project::empty();
    let last = |line: &str| {
        let path = project
            .mcp_t(&format!("create test-case --json --suite-id {line}"))
            .passed()
            .json["files"][0]
            .clone();
        assert_valid(&project, path.as_str().unwrap());
        parsed(&project.read(path.as_str().unwrap()))["test_cases"]
            .as_array()
            .unwrap()
            .last()
            .unwrap()
            .clone()
    };
    project.mcp_t("init").passed();
    assert_eq!(
        last(
            "conversations --message 'no: \"x\"' --criteria a --criteria yes --expect-tool t --timeout 9 \
             --category c --priority high"
        ),
        json!({
            "test_id": "test_3",
            "user_message": "no: \"x\"",
            "success_criteria": ["a", "yes"],
            "expect_tools": {"called": ["t"]},
            "timeout_seconds": 9,
            "metadata": {"category": "c", "priority": "high"},
        })
    );
    assert_eq!(
        last("protocol --checks resources,auth")["check_categories"],
        json!(["resources", "auth"])
    );
    assert_eq!(
        last("safety --checks secrets")["vulnerability_checks"],
        json!(["secrets"])
    );
    for (line, cause) in [
        ("safety --checks secret5", "did you mean `secrets`"),
        ("safety --call a", "not for a security suite"),
        ("protocol", "needs --checks"),
        ("smoke --message Hi", "--criteria"),
    ] {
        project
            .mcp_t(&format!("create test-case --suite-id {line}"))
            .refused(cause);
    }
}

#[test]
fn each_layout_validates_and_runs() {
    let prompts = std::fs::read_dir(format!("{ROOT}/prompts")).unwrap().count();
    for (layout, count) in [("minimal", 1), ("standard", 6), ("full", 7 + prompts)] {
        let project = Project::empty();
        let made = project
            .write(".gitignore", "target")
            .mcp_t(&format!("init --template {layout} --json"))
            .passed()
            .json;
        assert_eq!(made["files"].as_array().unwrap().len(), count);
        assert_eq!(
            project.read(".gitignore"),
            "target\n.env\n/test_results/*\n!/test_results/baselines/\n"
        );
        project.mcp_t("validate").passed();
        project.mcp_t("run smoke").passed();
        project
            .mcp_t("create suite --template team")
            .exits(if layout == "full" { 0 } else { 2 });
    }
    let project = Project::empty();
    assert_has(
        &project.mcp_t("init 'my tests' --server shop").passed().stdout,
        "cd 'my tests' && mcp-t run smoke",
    );
    assert_eq!(parsed(&project.read("my tests/suites/protocol.yaml"))["server"], "shop");
}
