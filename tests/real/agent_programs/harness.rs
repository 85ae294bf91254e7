//! Runs a real agent program against a scripted model, and gives back what the program sent to it.
//!
//! All of it happens in a network namespace that has loopback alone, with an empty environment, a fresh home and a
//! made-up key. `.ci/install-agent-programs` installs the programs.

use std::path::Path;

use serde_json::Value;

use crate::support::{BINARY, Project, ROOT, Ran};
use crate::{installed, python};

pub const PROGRAMS: [&str; 5] = ["claude-code", "codex", "gemini", "qwen", "opencode"];
pub const KEY: &str = "sk-made-up-0123456789";

pub struct Played {
    pub ran: Ran,
    /// What the program asked its model, without requests on the side, such as for a title.
    pub requests: Vec<Sent>,
}

pub struct Sent {
    pub body: Value,
    /// The tools on offer, from wherever the API has them. Each has its `name`.
    pub tools: Vec<Value>,
}

impl Played {
    /// All that the model was sent, as JSON.
    pub fn told(&self) -> String {
        self.requests.iter().map(|request| request.body.to_string()).collect()
    }
}

/// Runs the project's suite `s` on its server `fx`, which has to be a command. `endpoint.py` describes the `replies`.
pub fn play(project: &Project, program: &str, replies: &Value) -> Played {
    isolated(project, &format!("run s fx --json --agent {program}"), replies)
}

/// Runs mcp-t with the arguments in `line`.
pub fn isolated(project: &Project, line: &str, replies: &Value) -> Played {
    let programs = installed("../agent-programs/node_modules/.bin");
    assert!(Path::new(&programs).is_dir(), "run .ci/install-agent-programs first");
    project.write("replies.json", replies.to_string());
    let home = tempfile::tempdir().unwrap();

    let mut command = project.command("unshare", "--net --map-root-user");
    let with_loopback = r#"PATH=$PATH:/usr/sbin:/sbin ip link set lo up && exec env -i "$@""#;
    command.args(["sh", "-c", with_loopback, "sh"]);
    command.arg(format!("HOME={}", home.path().display()));
    command.arg(format!("PATH={programs}:{}:/usr/bin:/bin", installed("tools/bin")));
    command.args(["ANTHROPIC", "OPENAI", "GEMINI"].map(|provider| format!("{provider}_API_KEY={KEY}")));
    command.arg("OPENAI_MODEL=scripted");
    command.arg(python("python"));
    command.arg(format!("{ROOT}/tests/real/agent_programs/endpoint.py"));
    command.args(["replies.json", "requests.jsonl", BINARY]);
    command.args(shlex::split(line).unwrap());
    let ran = Ran::of(command.spawn().unwrap());
    assert!(project.path("requests.jsonl").exists(), "{}", ran.stderr);

    let mut requests = Vec::new();
    for line in project.read("requests.jsonl").lines() {
        let mut request: Value = serde_json::from_str(line).unwrap();
        if request["is_on_the_side"] == false {
            requests.push(Sent {
                body: request["body"].take(),
                tools: serde_json::from_value(request["tools"].take()).unwrap(),
            });
        }
    }
    Played { ran, requests }
}
