//! `validate`, `schema`, `coverage`, completions and the man page.

use serde_json::{Value, json};

use super::parsed;
use crate::compliance::{Over, specimen};
use crate::support::*;

#[test]
fn validate_finds_every_mistake_and_starts_nothing() {
    let project = Project::empty().server("command: touch started\nenv: {KEY: '${SHOP_KEY}'}");
    project.mcp_t("validate suites").refused("no suite or server file");
    project.suite("server: fx\ntest_cases: [{test_id: c, steps: [{call: a}]}]");
    let sound = project.mcp_t("validate --json").passed().json;
    assert_eq!(
        sound["files"][1],
        json!({"path": "servers/fx.yaml", "valid": true, "unset_variables": ["SHOP_KEY"]})
    );
    assert_eq!(
        project.mcp_t("validate fx --json --var SHOP_KEY=1").passed().json["files"][0]["unset_variables"],
        json!([])
    );
    project
        .write(
            "suites/a.yaml",
            "suite_id: a\nname: A\ntest_cases:\n- {test_id: c, step: []}",
        )
        .write("servers/b.yaml", "urll: x");
    project.write(
        "suites/c.yaml",
        "suite_id: c\nname: C\nserver: fx\ntest_cases: [{test_id: c, identity: bob, steps: [{call: a}]}]",
    );
    let ran = project.mcp_t("validate .").exits(2);
    assert_has_all(&ran.stderr, &["suites/a.yaml:4", "did you mean `url`", "`bob`"]);
    assert_eq!(project.mcp_t("validate --json").exits(2).json["valid"], false);
    project.mcp_t("validate s").passed();
    assert!(!project.path("started").exists());
    Project::empty().mcp_t("validate").refused("nothing to validate");
}

#[test]
fn the_schemas_accept_our_own_files_and_refuse_mistakes() {
    let schema_of = |kind: &str| {
        let schema = Project::empty().mcp_t(&format!("schema {kind}")).passed().json;
        jsonschema::validator_for(&schema).unwrap()
    };
    let suite_schema = schema_of("suite");
    let server_schema = schema_of("server");

    let root = std::path::Path::new(ROOT);
    let mut files = Vec::new();
    for name in files_below(&root.join("suites"))
        .iter()
        .filter(|name| name.ends_with(".yaml"))
    {
        files.push(parsed(
            &std::fs::read_to_string(root.join("suites").join(name)).unwrap(),
        ));
    }
    for name in files_below(&root.join("docs"))
        .iter()
        .filter(|name| name.ends_with(".md"))
    {
        let page = std::fs::read_to_string(root.join("docs").join(name)).unwrap();
        let has_schema = |example: &&str| example.starts_with("# suites/") || example.starts_with("# servers/");
        for example in page.split("```yaml\n").filter(has_schema) {
            files.push(parsed(example.split("```").next().unwrap()));
        }
    }
    let (suites, servers): (Vec<&Value>, Vec<&Value>) = files.iter().partition(|file| file.get("test_cases").is_some());
    for (schema, files) in [(&suite_schema, suites), (&server_schema, servers)] {
        assert!(!files.is_empty());
        for file in files {
            schema.validate(file).unwrap();
        }
    }

    for case in [
        "{test_id: c, user_mesage: Hi}",
        "{user_message: Hi}",
        "{test_id: c, max_turns: many}",
        "{test_id: c, steps: [{list: tool}]}",
    ] {
        assert!(
            !suite_schema.is_valid(&parsed(&format!("{{suite_id: s, name: S, test_cases: [{case}]}}"))),
            "{case}"
        );
    }
    assert!(!server_schema.is_valid(&json!({"command": "x", "transport": "pipe"})));
}

#[test]
fn coverage_counts_what_the_last_run_of_the_suite_exercised() {
    let project = specimen(Over::Stdio, &[], "");
    project
        .case("steps: [{call: stats, with: {region: a}}]")
        .mcp_t("coverage s fx")
        .refused("has not been run");
    project.run("").passed();
    let cases = "- {test_id: a, steps: [{call: greet, with: {name: x}}, {read: 'notes://a'}, {prompt: summarise, with: {topic: tea}}]}
- {test_id: b, skip: later, steps: [{call: erase, with: {all: true}}]}";
    project.suite(&format!("test_cases:\n{cases}")).run("").passed();
    project.mcp_t("run compliance fx --check TOOL-12").passed();
    let calls = project.calls();
    let coverage = project.mcp_t("coverage s fx --json").passed().json;
    assert_eq!(
        coverage["summary"],
        json!({
            "tools": {"covered": 1, "total": 5},
            "parameters": {"covered": 1, "total": 3},
            "resources": {"covered": 2, "total": 3},
            "prompts": {"covered": 1, "total": 1},
        })
    );
    assert_eq!(project.calls(), calls);
    project.mcp_t("coverage s fx --min 41%").passed();
    assert_has(
        &project.mcp_t("coverage s fx --min 42").exits(1).stdout,
        "41.6% exercised, below",
    );
    project.mcp_t("coverage s fx --min 0.8").refused("did you mean 80");
    project.mcp_t("coverage s fx --global").refused("has not been run");
    project.mcp_t("coverage compliance fx").refused("is a compliance suite");
    project.mcp_t("run s demo").exits(1);
    assert_eq!(
        project.mcp_t("coverage s fx --json").passed().json["run_id"],
        coverage["run_id"]
    );
}

#[test]
fn coverage_leaves_out_a_call_that_was_held_back() {
    let model = model::Model::doing([model::call("wipe", json!({})), model::call("echo", json!({"n": 1}))]);
    let project = Project::new().with(&model);
    project.case(crate::CHAT).run("").passed();
    let tools = project.mcp_t("coverage s fx --json").passed().json["tools"].clone();
    let used: Vec<_> = tools
        .as_array()
        .unwrap()
        .iter()
        .filter(|tool| tool["uses"] != 0)
        .map(|tool| &tool["name"])
        .collect();
    assert_eq!(used, ["echo"]);
}

#[test]
fn a_shell_completes_commands_and_the_man_page_has_every_one() {
    let project = Project::empty();
    project.write("complete", project.mcp_t("completions bash").passed().stdout);
    let ask = "-c '. ./complete; COMP_WORDS=(mcp-t create te); COMP_CWORD=2; $(complete -p mcp-t | grep -o \
               \"_mcp[a-z_]*\") mcp-t te create; echo $COMPREPLY'";
    assert_eq!(
        Ran::of(project.command("bash", ask).spawn().unwrap()).stdout,
        "test-case\n"
    );
    for shell in ["zsh", "fish", "powershell"] {
        assert_has(
            &project.mcp_t(&format!("completions {shell}")).passed().stdout,
            "quickstart",
        );
    }
    let page = project.mcp_t("man").passed().stdout;
    assert_has_all(
        &page,
        &[".TH mcp-t 1", ".SH \"MCP-T CREATE TEST-CASE\"", "include\\-writes"],
    );
}
