use serde_json::json;

use crate::support::model::*;
use crate::support::*;

#[test]
fn call_types_its_arguments_and_exits_as_the_call_went() {
    let project = Project::new().fixture(&[], "tools: {deny: [wipe]}\nidentities: {bob: {env: {WHO: bob}}}");
    let sent = |words: &str| {
        project.mcp_t(&format!("call fx echo {words} --json")).passed().json["params"]["arguments"].to_string()
    };
    assert_eq!(
        sent("n=9007199254740993 zip=000123 on=true 'list=[1, 2]'"),
        r#"{"n":9007199254740993,"zip":"000123","on":true,"list":[1,2]}"#
    );
    assert_eq!(sent(r#"'{"token": "a-long-secret"}'"#), r#"{"token":"[redacted]"}"#);
    assert_has(
        &project.mcp_t("call fx whoami --identity bob").passed().stdout,
        "\"WHO\": \"bob\"",
    );
    assert_has(
        &project
            .mcp_t(&format!("call fail -- {}", example("fixture")))
            .exits(1)
            .stdout,
        "Out of stock",
    );
    assert_has(&project.mcp_t("call fx crash").exits(1).stderr, "exited with status 3");
    for (line, why) in [
        ("fx ecoh", "did you mean `echo`"),
        ("fx wipe", "tools.deny"),
        ("fx echo '{n'", "not a JSON object"),
        ("fx", "name a tool"),
        ("fx echo --identity bbo", "no identity"),
        ("false echo", "cannot"),
    ] {
        project.mcp_t(&format!("call {line}")).refused(why);
    }
    assert!(!project.was_called("wipe"));
}

#[test]
fn inspect_reads_commands_from_a_pipe_and_saves_a_suite_that_runs() {
    let project = Project::empty().server(&format!("command: {}", example("specimen")));
    let first = |command: &str, key: &str| {
        project.piped("inspect fx --json", command).passed().json["commands"][0]["output"][0][key]
            .as_str()
            .unwrap()
            .to_owned()
    };
    let tool = first(".tools", "name");
    let uri = first(".resources", "uri");
    let prompt = first(".prompts", "name");
    let script = format!(
        "\u{feff}# a comment\r\n\
         .schema {tool}\r\n\
         .INFO\n\
         \n\
         .read {uri}\n\
         .prompt {prompt}\n\
         .steps\n\
         .help\n\
         .save seen\n\
         .save seen recording\n\
         .exit\n\
         .unreached"
    );
    let shown = project.piped("inspect fx", &script).passed().stdout;
    assert_has_all(
        &shown,
        &[
            "inputSchema",
            "protocol_version",
            "resources/read",
            "Saved 2 steps to suites/seen.yaml",
            "recordings/seen.json",
        ],
    );
    project.mcp_t("run seen").passed();
    let ran = project
        .piped(
            "inspect fx",
            &format!(".tolls\n.call\n.save empty\n.read {uri}\n.save seen\n.save ../up\n.say hi\n.save seen --force"),
        )
        .exits(2);
    assert_has_all(
        &ran.stderr,
        &[
            "did you mean `.tools`",
            "write: .call TOOL",
            "nothing to save",
            "already exists",
            "cannot name a file",
            "needs a model",
        ],
    );
    assert_has(&ran.stdout, "Saved 1 step");
}

#[test]
fn say_chats_through_the_agent_on_the_same_connection_and_guards_it() {
    let model = Model::new().agent([
        call("count", json!({})),
        say("It is two."),
        call("wipe", json!({})),
        say("Tried."),
    ]);
    let project = Project::new().with(&model);
    let shown = project
        .piped(
            "inspect fx --model openai/chatty",
            ".call count\n.say Count again\n.say Wipe it\n.save chat",
        )
        .passed()
        .stdout;
    assert_has_all(
        &shown,
        &["result 2", "agent It is two.", "was not sent", "Saved 2 steps"],
    );
    assert_has(&model.last("agent").to_string(), "Count again");
    assert_eq!(model.last("agent")["model"], "chatty");
    project.mcp_t("run chat").passed();
    let model = Model::doing([call("wipe", json!({}))]);
    let project = Project::new().with(&model);
    project.piped("inspect fx --allow-tool wipe", ".say Wipe it").passed();
    assert_eq!(project.calls(), ["wipe"]);
}

#[cfg(unix)]
#[test]
fn a_terminal_completes_tools_and_arguments_and_remembers_lines() {
    let project = Project::new();
    for keys in [".ca\tec\tz\tfirst\r", "\u{1b}[A\r"] {
        project
            .on_terminal("inspect fx")
            .press("> ", keys)
            .sees("\"zip\": \"first\"")
            .answer("> ", ".exit")
            .ends(".exit", 0);
    }
    assert_eq!(project.calls(), ["echo", "echo"]);
}

#[test]
fn a_saved_suite_says_what_it_leaves_open_and_passes_with_a_repeated_secret() {
    let project = Project::new();
    let text = json!({"user_id": 42, "owner_id": "alice", "balance": 1_200_000_000}).to_string();
    let reply = json!({"content": [{"type": "text", "text": text}]});
    let script = format!(
        ".call reply {reply}\n\
         .call echo password=hunter2hunter2 zip='hello hunter2hunter2'\n\
         .call echo password=hunter2hunter2\n\
         .save s"
    );
    let said = project.piped("inspect fx", &script).passed().stdout;
    assert_has(&said, "only their type is checked: $.data.password, $.data.user_id");
    assert_eq!(said.matches("became ${PASSWORD}").count(), 1);
    assert_has_all(
        &project.read("suites/s.yaml"),
        &["owner_id: alice", "balance: 1200000000"],
    );
    project
        .run("--var PASSWORD=hunter2hunter2 --var ZIP=hunter2hunter2")
        .passed();
}
