//! An agent of the user's own, as a command and as an HTTP endpoint.

use std::net::TcpStream;

use serde_json::json;

use super::ONE_TURN;
use crate::support::model::*;
use crate::support::*;

const TWO_TURNS: &str =
    "steps: [{say: Hi}, {say: /wipe it, expect: [{contains: done}]}], expect_tools: {called: [echo]}";

fn model_for_two_turns() -> Model {
    Model::doing([call("echo", json!({"n": 1})), say("And now?"), call("wipe", json!({}))])
}

fn assert_played_two_turns(ran: &Ran, project: &Project, model: &Model) {
    assert_eq!(project.calls(), ["echo"]);
    assert_has(&ran.warnings(), "`wipe` was not sent");
    let messages = &model.last("agent")["messages"];
    let said = [0, 1, 2].map(|index| messages[index]["content"].clone());
    assert_eq!(said, ["Hi", "And now?", "/wipe it"]);
    assert_eq!(ran.trial()["usage"]["agent"]["input_tokens"], 400);
    assert_eq!(ran.trial()["usage"]["agent"]["output_tokens"], 40);
}

#[test]
#[ignore = "needs Python; .ci/run runs it"]
fn the_example_works_as_a_command() {
    let model = model_for_two_turns();
    let project = Project::new().with(&model).env("HTTP_PROXY", &closed_port());
    project.write("agent.py", std::fs::read(format!("{ROOT}/examples/agent.py")).unwrap());
    let ran = project
        .case(TWO_TURNS)
        .run("--agent 'command:python3 agent.py'")
        .passed();
    assert_played_two_turns(&ran, &project, &model);
}

struct Stopping(std::process::Child);

impl Drop for Stopping {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

#[test]
#[ignore = "needs Python; .ci/run runs it"]
fn the_example_works_as_an_endpoint() {
    let model = model_for_two_turns();
    let project = Project::new().with(&model);
    let port = closed_port().rsplit(':').next().unwrap().to_owned();
    let agent = format!("--agent http://127.0.0.1:{port}/chat");
    project.case(TWO_TURNS).run(&agent).erred("cannot connect");
    let doctor = || Project::empty().mcp_t(&format!("doctor {agent}"));
    assert_has(&doctor().exits(2).stdout, "cannot connect");

    let arguments = format!("{ROOT}/examples/agent.py {port}");
    let _endpoint = Stopping(project.command("python3", &arguments).spawn().unwrap());
    wait_until(|| TcpStream::connect(format!("127.0.0.1:{port}")).is_ok());
    let ran = project.run(&agent).passed();
    assert_played_two_turns(&ran, &project, &model);
    assert_has(&doctor().passed().stdout, "its address answers");
}

#[test]
fn an_endpoint_gets_the_profiles_headers_and_its_refusal_is_an_error() {
    let endpoint = Model::new().agent([http(503, json!({"detail": "Busy, token-12345678"}))]);
    let project = Project::new().env("AGENT_TOKEN", "token-12345678");
    let profile = format!(
        "url: {}/chat\nheaders: {{Authorization: 'Bearer ${{AGENT_TOKEN}}'}}",
        endpoint.url
    );
    project.write("agents/mine.yaml", profile).case(ONE_TURN);
    let ran = project.run("--agent mine").erred("answered with HTTP 503");
    assert_lacks(&ran.stdout, "token-12345678");

    let request = &endpoint.seen("agent")[0];
    assert_eq!(request.headers["authorization"], "Bearer token-12345678");
    assert!(request.body["conversation"].is_string());
    assert_eq!(request.body["servers"][0]["name"], "fx");
}

#[test]
fn a_reply_that_is_no_answer_is_an_error() {
    let project = Project::new();
    project.case(ONE_TURN);
    for (script, message) in [
        (r#"echo '{"error": "No quota"}'"#, "reported an error: No quota"),
        (r#"echo '{"text": "All done."}'"#, "`answer` or `error`"),
        (
            r#"echo '{"answer": "All done."}'"#,
            "without having listed the tools of `fx`",
        ),
        ("echo All done.; exit 3", "exited with status 3"),
    ] {
        project.write("agent.sh", format!("read turn\n{script}"));
        project.run("--agent 'command:sh agent.sh'").erred(message);
    }
}
