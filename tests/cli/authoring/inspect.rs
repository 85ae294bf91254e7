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
    assert_eq!(sound["files"][1], json!({"path": "servers/fx.yaml", "valid": true, "unset_variables": ["SHOP_KEY"]}));
    assert_eq!(project.mcp_t("validate fx --json --var SHOP_KEY=1").json["files"][0]["unset_variables"], json!([]));
    project
        .write("suites/a.yaml", "suite_id: a\nname: A\ntest_cases:\n- {test_id: c, step: []}")
        .write("servers/b.yaml", "urll: x");
    project.write(
        "suites/c.yaml",
        "suite_id: c\nname: C\nserver: fx\ntest_cases: [{test_id: c, identity: bob, steps: [{call: a}]}]",
    );
    let ran = project.mcp_t("validate .").exits(2);
    ["suites/a.yaml:4", "did you mean `url`", "`bob`"].iter().for_each(|part| assert_has(&ran.stderr, part));
    assert_eq!(project.mcp_t("validate --json").exits(2).json["valid"], false);
    project.mcp_t("validate s").passed();
    assert!(!project.path("started").exists());
    Project::empty().mcp_t("validate").refused("nothing to validate");
}

#[test]
fn the_schemas_accept_our_own_files_and_refuse_mistakes() {
    let schemas = ["suite", "server"].map(|kind| {
        jsonschema::validator_for(&Project::empty().mcp_t(&format!("schema {kind}")).passed().json).unwrap()
    });
    let files = |folder: &str| {
        std::fs::read_dir(format!("{ROOT}/{folder}"))
            .unwrap()
            .filter_map(|file| std::fs::read_to_string(file.unwrap().path()).ok())
    };
    let examples = files("docs").flat_map(|page| {
        Vec::from_iter(page.split("```yaml\n").skip(1).map(|rest| rest.split("```").next().unwrap().to_owned()))
    });
    let all: Vec<Value> =
        files("suites").chain(examples).map(|text| parsed(&text)).filter(|file| file["tests"].is_null()).collect();
    assert!(all.len() > 10);
    for file in &all {
        schemas[usize::from(file["test_cases"].is_null())].validate(file).unwrap();
    }
    for case in [
        "{test_id: c, user_mesage: Hi}",
        "{user_message: Hi}",
        "{test_id: c, max_turns: many}",
        "{test_id: c, steps: [{list: tool}]}",
    ] {
        assert!(!schemas[0].is_valid(&parsed(&format!("{{suite_id: s, name: S, test_cases: [{case}]}}"))), "{case}");
    }
    assert!(!schemas[1].is_valid(&json!({"command": "x", "transport": "pipe"})));
}

#[test]
fn coverage_counts_what_the_last_run_of_the_suite_exercised() {
    let project = specimen(Over::Stdio, &[], "");
    project.case("steps: [{call: stats, with: {region: a}}]").mcp_t("coverage s fx").refused("has not been run");
    project.run("").passed();
    let cases = "- {test_id: a, steps: [{call: greet, with: {name: x}}, {read: 'notes://a'}, {prompt: summarise, with: {topic: tea}}]}
- {test_id: b, skip: later, steps: [{call: erase, with: {all: true}}]}";
    project.suite(&format!("test_cases:\n{cases}")).run("").passed();
    project.mcp_t("run compliance fx --check TOOL-12").passed();
    let calls = project.calls();
    let coverage = project.mcp_t("coverage s fx --json").passed().json;
    assert_eq!(
        coverage["summary"],
        json!({"tools": {"covered": 1, "total": 5}, "parameters": {"covered": 1, "total": 3}, "resources": {"covered": 2, "total": 3}, "prompts": {"covered": 1, "total": 1}})
    );
    assert_eq!(project.calls(), calls);
    project.mcp_t("coverage s fx --min 41%").passed();
    assert_has(&project.mcp_t("coverage s fx --min 42").exits(1).stdout, "41.6% exercised, below");
    project.mcp_t("coverage s fx --min 0.8").refused("did you mean 80");
    project.mcp_t("coverage s fx --global").refused("has not been run");
    project.mcp_t("coverage compliance fx").refused("is a compliance suite");
    project.mcp_t("run s demo").exits(1);
    assert_eq!(project.mcp_t("coverage s fx --json").json["run_id"], coverage["run_id"]);
}

#[test]
fn coverage_leaves_out_a_call_that_was_held_back() {
    let model = model::Model::doing([model::call("wipe", json!({})), model::call("echo", json!({"n": 1}))]);
    let project = Project::new().with(&model);
    project.case(crate::CHAT).run("");
    let tools = project.mcp_t("coverage s fx --json").json["tools"].clone();
    let used: Vec<_> =
        tools.as_array().unwrap().iter().filter(|tool| tool["uses"] != 0).map(|tool| &tool["name"]).collect();
    assert_eq!(used, ["echo"]);
}

#[test]
fn a_shell_completes_commands_and_the_man_page_has_every_one() {
    let project = Project::empty();
    project.write("complete", project.mcp_t("completions bash").passed().stdout);
    let ask = "-c '. ./complete; COMP_WORDS=(mcp-t create te); COMP_CWORD=2; $(complete -p mcp-t | grep -o \"_mcp[a-z_]*\") mcp-t te create; echo $COMPREPLY'";
    assert_eq!(Ran::of(project.command("bash", ask).spawn().unwrap()).stdout, "test-case\n");
    ["zsh", "fish", "powershell"]
        .iter()
        .for_each(|shell| assert_has(&project.mcp_t(&format!("completions {shell}")).stdout, "quickstart"));
    let page = project.mcp_t("man").passed().stdout;
    [".TH mcp-t 1", ".SH \"MCP-T CREATE TEST-CASE\"", "include\\-writes"]
        .iter()
        .for_each(|part| assert_has(&page, part));
}
