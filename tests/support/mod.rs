//! Runs the binary in a folder of its own, with an environment of its own.
#![allow(dead_code, reason = "each test target uses a part of this")]

mod checks;
pub mod model;
#[cfg(unix)]
pub mod terminal;

use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

#[allow(unused_imports, reason = "each test target uses a part of this")]
pub use checks::{ALICE, catalogue};
use model::Model;
use serde_json::{Value, json};

pub const BINARY: &str = env!("CARGO_BIN_EXE_mcp-t");
pub const ROOT: &str = env!("CARGO_MANIFEST_DIR");

pub fn example(name: &str) -> String {
    let path = Path::new(BINARY).with_file_name("examples").join(name);
    assert!(path.exists(), "build the test servers first: cargo build --examples");
    path.display().to_string()
}

pub struct Project {
    folder: tempfile::TempDir,
    env: Vec<(String, String)>,
}

impl Project {
    /// A project whose server `fx` is the fixture on stdio. It writes the frames that it gets to `frames.jsonl`.
    pub fn new() -> Self {
        Self::empty().fixture(&[], "")
    }

    pub fn empty() -> Self {
        Self { folder: tempfile::tempdir().unwrap(), env: Vec::new() }
    }

    /// `more` is further YAML for the server's file.
    pub fn fixture(self, flags: &[&str], more: &str) -> Self {
        let frames = format!("--frames={}", self.path("frames.jsonl").display());
        self.server(&format!("command: {}\n{more}", json!([&[&example("fixture"), frames.as_str()], flags].concat())))
    }

    /// The fixture over HTTP, started by mcp-t.
    pub fn http_fixture(self, flags: &[&str], more: &str) -> Self {
        self.fixture(&[&["--http=${PORT}"], flags].concat(), &format!("url: http://127.0.0.1:${{PORT}}/mcp\n{more}"))
    }

    pub fn server(self, yaml: &str) -> Self {
        self.write("servers/fx.yaml", yaml);
        self
    }

    pub fn env(mut self, name: &str, value: &str) -> Self {
        self.env.push((name.to_owned(), value.to_owned()));
        self
    }

    pub fn with(self, model: &Model) -> Self {
        self.env("OPENAI_BASE_URL", &format!("{}/v1", model.url))
            .env("ANTHROPIC_BASE_URL", &model.url)
            .env("MCP_T_MODEL", "openai/scripted")
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> &Self {
        std::fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        std::fs::write(self.path(name), content).unwrap();
        self
    }

    pub fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.path(name)).unwrap_or_default()
    }

    /// The content of every file below `folder` whose name has this ending.
    pub fn all_text(&self, folder: &str, ending: &str) -> String {
        let read = |entry: std::fs::DirEntry| {
            let name = format!("{folder}/{}", entry.file_name().display());
            if entry.path().is_dir() {
                self.all_text(&name, ending)
            } else if name.ends_with(ending) {
                self.read(&name)
            } else {
                String::new()
            }
        };
        std::fs::read_dir(self.path(folder)).into_iter().flatten().flatten().map(read).collect()
    }

    pub fn frames(&self) -> Vec<Value> {
        self.read("frames.jsonl").lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    /// The names of the tools that the fixture was asked to run.
    pub fn calls(&self) -> Vec<String> {
        self.frames()
            .iter()
            .filter(|frame| frame["method"] == "tools/call")
            .filter_map(|frame| Some(frame["params"]["name"].as_str()?.to_owned()))
            .collect()
    }

    pub fn command(&self, program: &str, line: &str) -> Command {
        let mut command = Command::new(program);
        command
            .args(shlex::split(line).unwrap())
            .current_dir(self.folder.path())
            .stdin(Stdio::null())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        command
            .env_clear()
            .env("PATH", std::env::var_os("PATH").unwrap())
            .env("HOME", self.path("home"))
            .envs(self.env.clone());
        command
    }

    pub fn mcp_t(&self, line: &str) -> Ran {
        let ran = Ran::of(self.start(line));
        let wants_json = line.split(' ').any(|word| word == "--json");
        assert!(!wants_json || ran.stdout.is_empty() || !ran.json.is_null(), "not only JSON:\n{}", ran.stdout);
        ran
    }

    pub fn start(&self, line: &str) -> Child {
        self.command(BINARY, line).spawn().unwrap()
    }

    /// Runs the binary after these commands of the shell, such as `ulimit`.
    pub fn under(&self, limits: &str, line: &str) -> Ran {
        let script = format!("{limits}; exec '{BINARY}' {line}");
        Ran::of(self.command("sh", "-c").arg(script).spawn().unwrap())
    }

    /// Runs the binary with 1 GiB of memory and 2 minutes of CPU, and kills it after 10 minutes.
    pub fn capped(&self, line: &str) -> Ran {
        let script = format!("ulimit -d 1048576; ulimit -t 120; exec timeout -s KILL 600 '{BINARY}' {line}");
        Ran::of(self.command("sh", "-c").arg(script).spawn().unwrap())
    }

    /// Runs the binary with this on its stdin.
    pub fn piped(&self, line: &str, input: &str) -> Ran {
        let mut child = self.command(BINARY, line).stdin(Stdio::piped()).spawn().unwrap();
        // It may refuse its arguments and never read.
        let _ = std::io::Write::write_all(&mut child.stdin.take().unwrap(), input.as_bytes());
        Ran::of(child)
    }

    /// Writes the suite `s`. `yaml` is all of it but its id and name.
    pub fn suite(&self, yaml: &str) -> &Self {
        self.write("suites/s.yaml", format!("suite_id: s\nname: S\n{yaml}\n"))
    }

    /// Writes a suite with the one case `c`, whose keys are given as in a YAML flow map.
    pub fn case(&self, keys: &str) -> &Self {
        self.suite(&format!("test_cases:\n- {{test_id: c, {}}}", keys.replace('\n', "\n   ")))
    }

    pub fn run(&self, flags: &str) -> Ran {
        self.mcp_t(&format!("run s fx --json {flags}"))
    }

    pub fn steps(&self, steps: &str) -> Ran {
        self.case(&format!("steps: [{steps}]")).run("")
    }
}

#[derive(Debug)]
pub struct Ran {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
    pub json: Value,
}

#[track_caller]
pub fn assert_has(text: &str, wanted: &str) {
    assert!(text.contains(wanted), "`{wanted}` is not in:\n{text}");
}

#[track_caller]
pub fn assert_lacks(text: &str, unwanted: &str) {
    assert!(!text.contains(unwanted), "`{unwanted}` is in:\n{text}");
}

impl Ran {
    pub fn of(child: Child) -> Self {
        let output = child.wait_with_output().unwrap();
        let (stdout, stderr) = (String::from_utf8(output.stdout).unwrap(), String::from_utf8(output.stderr).unwrap());
        assert_lacks(&stderr, "panicked");
        Self {
            code: output.status.code().unwrap_or(-1),
            json: serde_json::from_str(&stdout).unwrap_or_default(),
            stdout,
            stderr,
        }
    }

    pub fn of_cases(&self, key: &str) -> Vec<&str> {
        self.json["results"].as_array().into_iter().flatten().map(|entry| entry[key].as_str().unwrap()).collect()
    }

    pub fn trial(&self) -> &Value {
        &self.json["results"][0]["trials"][0]
    }

    pub fn warnings(&self) -> String {
        self.trial()["warnings"].to_string()
    }

    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        let told =
            if self.json["results"].is_array() { self.of_cases("message").join("\n") } else { self.stdout.clone() };
        assert_eq!(self.code, code, "{told}\n{}", self.stderr);
        self
    }

    #[track_caller]
    pub fn passed(self) -> Self {
        self.exits(0)
    }

    #[track_caller]
    pub fn failed(self, cause: &str) -> Self {
        self.exits(1).ended("failed", cause)
    }

    #[track_caller]
    pub fn erred(self, cause: &str) -> Self {
        self.exits(2).ended("error", cause)
    }

    #[track_caller]
    fn ended(self, status: &str, cause: &str) -> Self {
        assert!(self.of_cases("status").contains(&status), "no case has the status {status}: {}", self.stderr);
        assert_has(&self.of_cases("message").join("\n"), cause);
        self
    }

    /// Nothing ran, for this reason.
    #[track_caller]
    pub fn refused(self, reason: &str) -> Self {
        assert!(self.json["results"].is_null(), "it ran: {:?}", self.of_cases("message"));
        assert_has(&self.stderr, reason);
        self.exits(2)
    }
}

/// The fixture over HTTP, started by the test.
pub struct Site {
    child: Child,
    pub origin: String,
}

impl Site {
    pub fn start(flags: &[&str]) -> Self {
        Self::of("fixture", flags)
    }

    pub fn of(server: &str, flags: &[&str]) -> Self {
        let mut child = Command::new(example(server))
            .arg("--http=0")
            .args(flags)
            .env_clear()
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let origin = BufReader::new(child.stdout.as_mut().unwrap()).lines().next().unwrap().unwrap();
        Self { child, origin }
    }

    pub fn project(&self, more: &str) -> Project {
        Project::empty().server(&format!("url: {}/mcp\n{more}", self.origin))
    }
}

impl Drop for Site {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

/// An address at which nothing listens.
pub fn closed_port() -> String {
    format!("http://{}", std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap())
}

#[track_caller]
pub fn wait_until(condition: impl Fn() -> bool) {
    let started = Instant::now();
    while !condition() {
        assert!(started.elapsed() < Duration::from_secs(60), "it never happened");
        std::thread::sleep(Duration::from_millis(10));
    }
}

pub fn signal(child: &Child, name: &str) {
    assert!(Command::new("kill").args([name, &child.id().to_string()]).status().unwrap().success());
}

/// Markup, terminal escapes, and what CI systems and templates take for commands.
pub const HOSTILE: &str =
    "</script><img src=x onerror=alert(1)>]]>\u{1b}[2J\u{7}\u{202e}\u{ffff}\"'`${x}{{y}}# SKIP\n::error::planted";
