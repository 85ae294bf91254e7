//! `mcp-t ui`, through the requests that its page makes.

mod history;
mod runs;
mod tools;

use std::io::{BufRead, BufReader, Write};
use std::net::TcpStream;
use std::process::Child;

use serde_json::{Value, json};

use crate::support::*;

struct Ui {
    child: Child,
    host: String,
    token: String,
}

impl Ui {
    fn start(project: &Project, flags: &str) -> Self {
        let mut child = project.start(&format!("ui --no-open {flags}"));
        let url = BufReader::new(child.stdout.as_mut().unwrap())
            .lines()
            .next()
            .unwrap()
            .unwrap();
        let (host, token) = url.trim_start_matches("http://").split_once("/?token=").unwrap();
        Self {
            host: host.to_owned(),
            token: token.to_owned(),
            child,
        }
    }

    fn send(&self, line: &str, headers: &str, body: &str) -> TcpStream {
        let mut connection = TcpStream::connect(&self.host).unwrap();
        write!(
            connection,
            "{line} HTTP/1.1\r\n{headers}\r\nconnection: close\r\ncontent-length: {}\r\n\r\n{body}",
            body.len()
        )
        .unwrap();
        connection
    }

    fn raw(&self, line: &str, headers: &str, body: &str) -> String {
        std::io::read_to_string(self.send(line, headers, body)).unwrap()
    }

    /// Sends a request, and does not wait for its answer.
    fn post(&self, path: &str, body: Value) -> TcpStream {
        let line = format!("POST /api/{path}?token={}", self.token);
        self.send(&line, &format!("host: {}", self.host), &body.to_string())
    }

    fn get(&self, path: &str) -> Value {
        self.api(path, Value::Null)
    }

    /// A null body makes it a GET.
    fn api(&self, path: &str, body: Value) -> Value {
        let line = format!(
            "{} /api/{path}?token={}",
            if body.is_null() { "GET" } else { "POST" },
            self.token
        );
        serde_json::from_str(
            self.raw(&line, &format!("host: {}", self.host), &body.to_string())
                .split_once("\r\n\r\n")
                .unwrap()
                .1,
        )
        .unwrap()
    }
}

impl Drop for Ui {
    fn drop(&mut self) {
        signal(&self.child, "-INT");
        let _ = self.child.wait();
    }
}

fn id_of(ran: &Ran) -> String {
    ran.json["run_id"].as_str().unwrap().to_owned()
}

#[test]
fn only_its_own_page_gets_in_and_nothing_outside_the_results_gets_out() {
    let project = Project::new();
    let run = project.steps("{call: echo}").passed().stdout;
    project.write("outside.json", &run);
    #[cfg(unix)]
    std::os::unix::fs::symlink(
        project.path("outside.json"),
        project.path("test_results/runs/9_link.json"),
    )
    .unwrap();
    let ui = Ui::start(&project, "--host localhost --port 0");
    let own = format!("host: {}", ui.host);
    let page = format!("GET /?token={}", ui.token);
    for (line, headers, status) in [
        (page.as_str(), own.clone(), "200"),
        (&page, format!("{own}\r\norigin: http://{}", ui.host), "200"),
        ("GET /", own.clone(), "401"),
        ("GET /api/runs?token=guess", own.clone(), "401"),
        (&page, "host: rebound.example".to_owned(), "403"),
        (&page, format!("{own}\r\norigin: http://other.example"), "403"),
        (&page, format!("{own}\r\norigin: null"), "403"),
    ] {
        let response = ui.raw(line, &headers, "");
        assert_eq!(&response[9..12], status, "{line} {headers}");
        assert_has(
            &response,
            "content-security-policy: default-src 'none'; script-src 'sha256-",
        );
    }
    for path in [
        "runs/outside.json",
        "runs/..%2F..%2Foutside.json",
        "../outside.json",
        "runs/link",
        "runs/latest",
    ] {
        assert_eq!(
            ui.api(path, Value::Null)["error"],
            "there is nothing of that name",
            "{path}"
        );
    }
    assert_eq!(ui.api("runs", Value::Null).as_array().unwrap().len(), 1);
    for (path, body) in [
        ("launch", json!({"suite": "s", "server": "touch planted"})),
        ("launch", json!({"suite": "../outside.json"})),
        ("tools", json!({"server": "touch planted"})),
    ] {
        assert_has(ui.api(path, body)["error"].as_str().unwrap(), "the project has no such");
    }
    assert!(!project.path("planted").exists());
    project.mcp_t("ui --host 0.0.0.0").refused("only on loopback");
}

#[test]
fn a_run_is_started_followed_and_stopped() {
    let project = Project::new();
    project.suite(
        "test_cases: [{test_id: quick, steps: [{call: echo, with: {n: '${N}'}}]}, \
         {test_id: slow, steps: [{call: sleep}]}]",
    );
    let ui = Ui::start(&project, "--var N=1");
    ui.api("launch", json!({"suite": "s", "server": "fx", "trials": 2}));
    assert_has(
        ui.api("launch", json!({"suite": "s"}))["error"].as_str().unwrap(),
        "a run is going on",
    );
    let run = || {
        ui.api(
            &format!(
                "runs/{}",
                ui.api("launch", Value::Null)["id"].as_str().unwrap_or("none")
            ),
            Value::Null,
        )
    };
    wait_until(|| run()["rows"][0]["status"] == "passed");
    assert_eq!(run()["head"]["live"], true);
    assert_eq!(run()["rows"][0]["trials"]["passed"], 2);
    assert_eq!(project.mcp_t("clean --keep 0 --json").passed().json["deleted"], 0);
    ui.api("stop", json!({}));
    wait_until(|| ui.api("launch", Value::Null)["exit_code"] == 130);
    assert_eq!(run()["head"]["state"], "interrupted");
    assert_eq!(run()["head"]["live"], false);
}

#[test]
fn the_patterns_of_one_run_do_not_redact_the_next() {
    let project = Project::new();
    let ui = Ui::start(&project, "");
    let stored_after_run = |redact: &str| {
        project.suite(&format!(
            "{redact}\ntest_cases: [{{test_id: c, steps: [{{call: echo, with: {{zip: Z-1234}}}}]}}]"
        ));
        ui.api("launch", json!({"suite": "s", "server": "fx"}));
        wait_until(|| ui.api("launch", Value::Null)["exit_code"] == 0);
        project.mcp_t("show run latest --json").passed().stdout
    };
    assert_lacks(&stored_after_run("redact: ['Z-\\d+']"), "Z-1234");
    assert_has(&stored_after_run(""), "Z-1234");
}

#[test]
fn a_launch_knows_its_own_run_among_others() {
    let project = Project::new();
    project.case("steps: [{call: echo}]");
    project.write("suites/broken.yaml", "suite_id: broken\nname: B\ntest_cases: 7");
    let ui = Ui::start(&project, "");
    ui.api("launch", json!({"suite": "broken", "server": "fx"}));
    wait_until(|| ui.get("launch")["exit_code"] == 2);
    let other = id_of(&project.run("").passed());
    assert_eq!(ui.get("launch")["id"], Value::Null);

    ui.api("launch", json!({"suite": "s", "server": "fx"}));
    wait_until(|| ui.get("launch")["exit_code"] == 0);
    let own = project.mcp_t("show run --json").passed();
    assert_ne!(id_of(&own), other);
    assert_lacks(&own.json["arguments"].to_string(), "--run-id");
    project.run("").passed();
    project.mcp_t("clean --keep 2").passed();
    assert_eq!(ui.get("launch")["id"], id_of(&own));
}

#[test]
fn a_run_says_that_it_is_stopping_until_its_teardown_is_done() {
    let project = Project::new();
    project.case("steps: [{call: sleep}], teardown: [{run: [sh, -c, 'until test -e go; do sleep 0.02; done']}]");
    let ui = Ui::start(&project, "");
    assert_eq!(
        ui.api("launch", json!({"suite": "s", "server": "fx"}))["stopping"],
        false
    );
    wait_until(|| project.read_so_far("frames.jsonl").contains("tools/call"));
    assert_eq!(ui.api("stop", json!({}))["stopping"], true);
    wait_until(|| ui.get("launch")["log"].to_string().contains("Stopping"));
    assert_eq!(ui.get("launch")["stopping"], true);
    project.write("go", "");
    wait_until(|| ui.get("launch")["exit_code"] == 130);
    assert_eq!(ui.get("launch")["stopping"], false);
}
