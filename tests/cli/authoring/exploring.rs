//! `generate` without a model, on servers with state and without hints.

use serde_json::{Value, json};

use super::parsed;
use crate::support::*;

/// The server `fx`, which keeps its state between runs and has the fault that `FAULT` names.
fn stateful(name: &str, flags: &[&str]) -> Project {
    let program = example("stateful");
    let usual = [
        program.as_str(),
        name,
        "--state=state.json",
        "--log=calls.jsonl",
        "--fault=${FAULT:-none}",
    ];
    Project::empty().server(&json!({"command": ([&usual, flags].concat())}).to_string())
}

/// A server that has these tools, takes anything, and answers with the arguments.
fn with_tools(tools: Value, more: &str) -> Project {
    Project::empty().fixture(&[&format!("--tools={tools}")], more)
}

fn generate(project: &Project, flags: &str) -> Value {
    project
        .mcp_t(&format!("generate fx --id s --no-model --json {flags}"))
        .passed()
        .json["summary"]
        .clone()
}

fn case(project: &Project, id: &str) -> Value {
    let suite = project.read("suites/s.yaml");
    let cases = parsed(&suite)["test_cases"].as_array().unwrap().clone();
    cases
        .into_iter()
        .find(|case| case["test_id"] == id)
        .unwrap_or_else(|| panic!("no {id} in {suite}"))
}

fn calls(project: &Project) -> Vec<Value> {
    project
        .read_so_far("calls.jsonl")
        .lines()
        .map(|line| serde_json::from_str(line).unwrap())
        .collect()
}

#[test]
fn reading_tools_give_real_values_and_nothing_else_is_called() {
    let project = stateful("helpdesk", &[]);
    let ran = project.mcp_t("generate fx --id s --no-model").passed();
    let said = ran.stdout.split_whitespace().collect::<Vec<_>>().join(" ");
    assert_has_all(
        &said,
        &[
            "Called getInvoice, getTicket, listAgents, listTickets, searchTickets.",
            "0 dropped",
            "Not covered:",
            "closeTicket",
        ],
    );
    let is_reading = |call: &Value| {
        ["get", "list", "search"]
            .iter()
            .any(|verb| call["name"].as_str().unwrap().starts_with(verb))
    };
    assert!(calls(&project).iter().all(is_reading));

    let step = &case(&project, "get_ticket_valid")["steps"][0];
    assert_eq!(step["with"], json!({"ticketId": "HD-100"}));
    assert_has_all(&step["expect"].to_string(), &["Printer jams", "schema"]);
    assert_lacks(&step.to_string(), "allow_error");
    assert_has(
        case(&project, "get_invoice_valid")["skip"].as_str().unwrap(),
        "`invoiceId`",
    );
    assert_has(
        case(&project, "close_ticket_valid")["skip"].as_str().unwrap(),
        "--include-writes",
    );

    project.run("").passed();
    project
        .run("--var FAULT=status-ignored --case list_tickets_heeds_status")
        .exits(1);
    project
        .run("--var FAULT=query-ignored --case search_tickets_heeds_query")
        .exits(1);
}

#[test]
fn with_no_calls_nothing_is_called_and_no_id_is_made_up() {
    let project = stateful("library", &[]);
    let summary = generate(&project, "--no-calls --include-writes");
    assert_eq!(calls(&project), Vec::<Value>::new());
    assert_eq!(summary["called"], json!([]));
    assert_eq!(summary["kept"], 0);
    assert!(summary["untried"].as_u64() > Some(0));
    assert_has(case(&project, "show_book_valid")["skip"].as_str().unwrap(), "`id`");
    assert_has(
        case(&project, "delete_book_valid")["skip"].as_str().unwrap(),
        "--no-calls",
    );
}

#[test]
fn writes_touch_only_what_the_case_made_and_are_cleaned_up() {
    let project = stateful("library", &[]);
    generate(&project, "");
    let books = project.read_json("state.json")["books"].clone();
    let summary = generate(&project, "--force --include-writes");
    assert_eq!(summary["uncovered"], json!(["delete_member"]));
    assert_eq!(summary["faults"], json!([]));
    project.run("").passed();
    assert_eq!(project.read_json("state.json")["books"], books);
    for call in calls(&project) {
        let (name, arguments) = (call["name"].as_str().unwrap(), &call["arguments"]);
        let id = arguments["id"].as_u64().or(arguments["book_id"].as_u64());
        assert!(name == "show_book" || id.is_none_or(|id| id > 2 && id < 71), "{call}");
        assert_ne!(name, "delete_member");
    }

    let lifecycle = case(&project, "book_lifecycle");
    let mut tools: Vec<&str> = lifecycle["steps"]
        .as_array()
        .unwrap()
        .iter()
        .map(|step| step["call"].as_str().unwrap())
        .collect();
    tools.retain(|tool| !["list_books", "find_books"].contains(tool));
    tools.dedup();
    assert_eq!(
        tools[..6],
        [
            "add_book",
            "show_book",
            "rename_book",
            "show_book",
            "delete_book",
            "show_book"
        ]
    );

    // A case that fails halfway still cleans up.
    project.run("--var FAULT=loan-lost --case lend_book_is_kept").exits(1);
    assert_eq!(project.read_json("state.json")["books"], books);
}

#[test]
fn a_write_that_the_server_loses_is_kept_as_a_failing_case() {
    let project = stateful("helpdesk", &[]).env("FAULT", "assignment-lost");
    let ran = project
        .mcp_t("generate fx --id s --no-model --include-writes --focus assign --json")
        .passed();
    let faults = &ran.json["summary"]["faults"];
    assert_eq!(faults[0]["test_id"], "assign_ticket_is_kept", "{faults}");
    assert_has(&ran.json["notes"].to_string(), "may leave test records behind");
    project.run("").exits(1);
    project.run("--var FAULT=none").passed();
}

#[test]
fn input_that_a_server_should_refuse_and_accepts_is_a_known_failure() {
    let strict = stateful("library", &[]);
    assert_eq!(generate(&strict, "--focus list_books")["known_failures"], 0);
    let lax = stateful("library", &["--lax"]);
    assert!(generate(&lax, "--focus list_books")["known_failures"].as_u64() > Some(0));
    assert!(case(&lax, "list_books_genre_not_a_choice")["known_failure"].is_string());
    lax.run("").passed();
}

#[test]
fn a_value_that_differs_once_the_server_starts_anew_is_repaired_away() {
    let project = Project::empty().server(&json!({"command": [example("stateful"), "helpdesk"]}).to_string());
    let summary = generate(&project, "--focus agents");
    assert_eq!(summary["repaired"], 1, "{summary}");
    let expect = case(&project, "list_agents_valid")["steps"][0]["expect"][1]["subset"].to_string();
    assert_has(&expect, "Mira");
    assert_lacks(&expect, "process");
    project.run("").passed();
}

#[test]
fn an_allowed_value_that_is_refused_is_dropped_with_the_reason() {
    let project = stateful("library", &[]).env("FAULT", "science-refused");
    let summary = generate(&project, "--focus list_books");
    assert_eq!(
        summary["dropped"][0]["label"], "list_books genre last choice",
        "{summary}"
    );
    assert_has(summary["dropped"][0]["reason"].as_str().unwrap(), "That room is shut");
    project.run("").passed();
}

#[test]
fn what_is_copied_into_a_suite_is_redacted() {
    let server = json!({"command": [example("stateful"), "helpdesk"], "redact": ["Print\\w+"], "env": {"API_KEY": "Third floor"}});
    let project = Project::empty().server(&server.to_string());
    generate(&project, "");
    let suite = project.read("suites/s.yaml");
    assert_has(&suite, "HD-100");
    for hidden in ["Printer", "Third floor", "[redacted]"] {
        assert_lacks(&suite, hidden);
    }
    project.run("").passed();
}

#[test]
fn no_address_is_made_up_and_no_denied_tool_is_called() {
    let taking = |name: &str, parameter: &str| {
        let property = json!({"type": "string", "description": "Such as 'http://127.0.0.1:1/'"});
        json!({"name": name, "inputSchema": {"type": "object", "properties": {parameter: property}, "required": [parameter]}})
    };
    let tools = json!([
        taking("fetch_page", "url"),
        taking("get_secret_plan", "topic"),
        taking("get_plan", "topic")
    ]);
    let project = with_tools(tools, "tools: {deny: [get_secret_plan]}");
    generate(&project, "");
    assert!(project.was_called("get_plan"));
    assert!(!project.was_called("fetch_page"));
    assert!(!project.was_called("get_secret_plan"));
    assert_has(case(&project, "fetch_page_valid")["skip"].as_str().unwrap(), "`url`");
}

#[test]
fn the_next_command_works_as_it_is_typed() {
    let project = Project::empty().env("PATH", &path_with_binary());
    let project = project.server(&json!({"command": [example("stateful"), "${WHICH}"]}).to_string());
    for flags in [
        "--id a --focus members",
        "--id a --global --focus show",
        "--id b --focus delete_member",
    ] {
        let ran = project
            .mcp_t(&format!("generate fx --no-model --json --var WHICH=library {flags}"))
            .passed();
        project.shell(ran.json["next"].as_str().unwrap()).passed();
    }
}

#[test]
fn a_number_in_a_text_can_be_saved_as_a_number() {
    let project = stateful("library", &[]);
    let steps = |kind: &str| {
        format!(
            "{{call: list_books, save: {{id: {{path: $.text, matches: '#(\\d+)', as: {kind}}}}}}}, {{call: show_book, with: {{id: '${{id}}'}}}}"
        )
    };
    project.steps(&steps("number")).passed();
    project.steps(&steps("text")).failed("Invalid input");
}

#[test]
fn a_model_that_takes_too_long_is_given_up() {
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let address = format!("http://{}/v1", listener.local_addr().unwrap());
    let project = Project::empty().env("OPENAI_BASE_URL", &address);
    project
        .mcp_t("generate demo --model openai/silent --model-timeout 50ms --count 1")
        .refused("50 ms");
    project.mcp_t("generate demo --no-model --model-timeout 1s").exits(2);
}

#[test]
fn a_maker_that_takes_only_choices_and_numbers_is_left_alone() {
    let maker = |name: &str, key: serde_json::Value| {
        let properties = json!({"category": key, "amount": {"type": "integer"}});
        let schema = json!({"type": "object", "properties": properties, "required": ["category", "amount"]});
        json!({"name": name, "inputSchema": schema})
    };
    let tools = json!([
        maker("create_budget", json!({"type": "string", "enum": ["food", "rent"]})),
        maker("create_expense", json!({"type": "string"})),
    ]);
    let project = Project::new().fixture(
        &[&format!("--tools={tools}")],
        "tools: {include: [create_budget, create_expense]}",
    );
    project.mcp_t("generate fx --id s --no-model --include-writes").passed();
    assert!(project.was_called("create_expense") && !project.was_called("create_budget"));
}

#[test]
fn a_secret_among_named_settings_is_not_copied() {
    let project = Project::new().fixture(&["--settings"], "tools: {include: [get_order], read_only: [get_order]}");
    project.mcp_t("generate fx --id s --no-model").passed();
    let suite = project.read("suites/s.yaml");
    assert_has(&suite, "DB_PASSWORD");
    assert_lacks(&suite, "Tr0ub4dor");
}
