//! The wizards, on a real pseudo-terminal.

use serde_json::json;

use super::{assert_valid, is_untouched, parsed};
use crate::support::terminal::*;
use crate::support::*;

#[test]
fn a_suite_is_chosen_from_a_menu_and_a_bad_id_is_asked_for_again() {
    let project = Project::new();
    project.write("suites/taken.yaml", "mine");
    project
        .on_terminal("create suite")
        .answer("auth, rate limit and injection", DOWN)
        .answer("Its id:", "taken")
        .answer("there already is a suite", "2")
        .answer("(Taken2)", "")
        .answer("whichever is named for a run", "")
        .ends("Next: mcp-t run taken2", 0);
    assert_valid(&project, "suites/taken2.yaml");
    assert_eq!(
        project
            .mcp_t("run taken2 --case lists_tools --json")
            .passed()
            .of_cases("test_id")[0],
        "lists_tools"
    );
}

#[test]
fn a_typed_secret_is_neither_shown_nor_written_to_the_servers_file() {
    let site = Site::start(&[]);
    let project = Project::empty();
    let mut terminal = project.on_terminal("create server");
    terminal
        .answer("Its id:", "fx")
        .answer("it listens at a URL", DOWN)
        .answer("Its URL:", &format!("{}/mcp", site.origin))
        .answer("OAuth", &DOWN.repeat(2))
        .answer("The header:", "X-Team")
        .answer("The key", "77e2b04d")
        .ends("Next:", 0);
    assert_lacks(&(terminal.shown() + &project.read("servers/fx.yaml")), "77e2");
    project
        .steps("{call: whoami, expect: [{path: \"$.data.headers['x-team']\", equals: 77e2b04d}]}")
        .passed();

    let mut terminal = project.on_terminal("create server --id fx --force");
    terminal
        .answer("it listens at a URL", "")
        .answer("The command", &example("fixture"))
        .answer("The name of an environment variable", "DB_PASSWORD")
        .answer("Its value:", "4f9a1c77")
        .answer("The name of an environment variable", "")
        .answer("Its working directory:", "")
        .ends("Next:", 0);
    assert_lacks(&(terminal.shown() + &project.read("servers/fx.yaml")), "4f9a");
    project
        .steps("{call: whoami, expect: [{path: $.data.env.DB_PASSWORD, equals: 4f9a1c77}]}")
        .passed();
}

#[test]
fn cases_are_asked_for_as_their_suite_needs() {
    let project = Project::empty();
    let case =
        |id: &str, number: usize| parsed(&project.read(&format!("suites/{id}.yaml")))["test_cases"][number].clone();
    project
        .on_terminal("init")
        .answer("also the prompts", "")
        .ends("Next:", 0);
    project
        .on_terminal("create test-case --suite-id smoke")
        .answer("The case's id:", "")
        .answer("with no model", "")
        .answer("What does the user say first?", "Hi")
        .answer("What must be true", "It greets.")
        .answer("Anything else?", "")
        .ends("Added `test_3`", 0);
    assert_eq!(
        case("smoke", 2),
        json!({"test_id": "test_3", "user_message": "Hi", "success_criteria": ["It greets."]})
    );
    project
        .on_terminal("create test-case --id all")
        .answer("Which suite?", "smoke")
        .answer("with no model", DOWN)
        .answer("The tool:", "list_orders")
        .answer("as JSON:", "")
        .answer("must have:", "")
        .ends("Added `all`", 0);
    project.mcp_t("run smoke --case all").passed();
    project
        .on_terminal("create test-case --suite-id safety --id some")
        .answer("rate_limit", " ")
        .ends("Added", 0);
    assert_eq!(
        case("safety", 3)["vulnerability_checks"],
        json!(["injection", "poisoning", "secrets", "rate_limit"])
    );
}

#[test]
fn an_aborted_wizard_changes_nothing() {
    for key in [ESCAPE, CONTROL_C] {
        let project = Project::empty();
        project
            .on_terminal("create security")
            .answer("Its id:", "a")
            .press("Its name", key)
            .ends("Nothing was changed", 130);
        project
            .on_terminal("create server --id a")
            .answer("it listens at a URL", "")
            .answer("The command", "x --token abcdef123456")
            .press("environment variable", key)
            .ends("Nothing was changed", 130);
        for line in ["init", "quickstart", "generate"] {
            project
                .on_terminal(line)
                .press("?", key)
                .ends("Nothing was changed", 130);
        }
        assert!(is_untouched(&project));
        let old = project.case("steps: [{list: tools}]").read("suites/s.yaml");
        project
            .on_terminal("create test-case --suite-id s --message Hi --id b")
            .press("must be true", key)
            .ends("Nothing", 130);
        assert_eq!(project.read("suites/s.yaml"), old);
    }
}

#[test]
fn servers_are_picked_from_an_editors_file() {
    let project = Project::empty();
    let servers =
        json!({"mcpServers": {"first": {"command": "x"}, "second": {"command": BINARY, "args": ["demo-server"]}}});
    project.write("home/.cursor/mcp.json", servers.to_string());
    project
        .on_terminal("quickstart")
        .answer("the built-in demo", DOWN)
        .sees("It offers 4 tools")
        .ends("The results are in", 0);
    project
        .on_terminal("create server --from home/.cursor/mcp.json")
        .answer("second", " ")
        .ends("Next:", 0);
    assert!(project.path("servers/second.yaml").exists());
    assert!(!project.path("servers/first.yaml").exists());
}
