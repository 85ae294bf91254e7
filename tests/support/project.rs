//! A temporary folder with a user's files, in which the binary runs.

use std::io::Write;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};

use serde_json::{Value, json};

use super::model::Model;
use super::{BINARY, Ran, example, files_below};

/// Where the test servers write the frames that they get.
const FRAMES: &str = "frames.jsonl";

pub struct Project {
    folder: tempfile::TempDir,
    env: Vec<(String, String)>,
}

// Setting it up.
impl Project {
    /// A project whose server `fx` is the fixture on stdio.
    pub fn new() -> Self {
        Self::empty().fixture(&[], "")
    }

    pub fn empty() -> Self {
        Self {
            folder: tempfile::tempdir().unwrap(),
            env: Vec::new(),
        }
    }

    /// Makes the fixture the server `fx`. `more` is further YAML for the server's file.
    pub fn fixture(self, flags: &[&str], more: &str) -> Self {
        let program = example("fixture");
        let frames = self.frames_flag();
        let command = [&[program.as_str(), frames.as_str()], flags].concat();
        self.server(&format!("command: {}\n{more}", json!(command)))
    }

    /// The fixture over HTTP, started by mcp-t.
    pub fn http_fixture(self, flags: &[&str], more: &str) -> Self {
        let flags = [&["--http=${PORT}"], flags].concat();
        self.fixture(&flags, &format!("url: http://127.0.0.1:${{PORT}}/mcp\n{more}"))
    }

    /// The flag with which a test server reports to `frames`. Until the server gets a frame, the list is empty.
    pub fn frames_flag(&self) -> String {
        let path = self.path(FRAMES);
        std::fs::File::options().create(true).append(true).open(&path).unwrap();
        format!("--frames={}", path.display())
    }

    /// Writes the file of the server `fx`.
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

    /// Writes the suite `s`. `yaml` is all of it but its id and name.
    pub fn suite(&self, yaml: &str) -> &Self {
        self.write("suites/s.yaml", format!("suite_id: s\nname: S\n{yaml}\n"))
    }

    /// Writes a suite with the one case `c`, whose keys are given as in a YAML flow map.
    pub fn case(&self, keys: &str) -> &Self {
        self.suite(&format!(
            "test_cases:\n- {{test_id: c, {}}}",
            keys.replace('\n', "\n   ")
        ))
    }
}

// Its files.
impl Project {
    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> &Self {
        let path = self.path(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, content).unwrap();
        self
    }

    #[track_caller]
    pub fn read(&self, name: &str) -> String {
        match std::fs::read(self.path(name)) {
            Ok(bytes) => String::from_utf8_lossy(&bytes).into_owned(),
            Err(error) => panic!("cannot read {name}: {error}"),
        }
    }

    #[track_caller]
    pub fn read_json(&self, name: &str) -> Value {
        serde_json::from_str(&self.read(name)).expect(name)
    }

    /// For polling a file that a running process has yet to write.
    pub fn read_so_far(&self, name: &str) -> String {
        std::fs::read_to_string(self.path(name)).unwrap_or_default()
    }

    /// The paths of the files below `folder` whose names have this ending. The folder need not exist.
    pub fn files(&self, folder: &str, ending: &str) -> Vec<String> {
        if !self.path(folder).exists() {
            return Vec::new();
        }
        let mut names = files_below(&self.path(folder));
        names.retain(|name| name.ends_with(ending));
        names
            .iter()
            .map(|name| PathBuf::from(folder).join(name).display().to_string())
            .collect()
    }

    /// The content of all those files, of which there has to be one.
    #[track_caller]
    pub fn all_text(&self, folder: &str, ending: &str) -> String {
        let files = self.files(folder, ending);
        assert!(!files.is_empty(), "there is no file {folder}/**/*{ending}");
        files.iter().map(|file| self.read(file)).collect()
    }

    /// The frames that the server got.
    #[track_caller]
    pub fn frames(&self) -> Vec<Value> {
        self.read(FRAMES)
            .lines()
            .map(|line| serde_json::from_str(line).unwrap())
            .collect()
    }

    /// The names of the tools that the server was asked to run.
    #[track_caller]
    pub fn calls(&self) -> Vec<String> {
        self.frames()
            .iter()
            .filter(|frame| frame["method"] == "tools/call")
            .filter_map(|frame| Some(frame["params"]["name"].as_str()?.to_owned()))
            .collect()
    }

    #[track_caller]
    pub fn was_called(&self, tool: &str) -> bool {
        self.calls().iter().any(|called| called == tool)
    }
}

// Running commands in it. A `line` is split into arguments as a shell would split it.
impl Project {
    pub fn command(&self, program: &str, line: &str) -> Command {
        let mut command = Command::new(program);
        command.args(shlex::split(line).unwrap());
        command.current_dir(self.folder.path());
        command
            .stdin(Stdio::null())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        command.env_clear();
        command.env("PATH", std::env::var_os("PATH").unwrap());
        command.env("HOME", self.path("home"));
        command.envs(self.env.clone());
        command
    }

    pub fn start(&self, line: &str) -> Child {
        self.command(BINARY, line).spawn().unwrap()
    }

    #[track_caller]
    pub fn mcp_t(&self, line: &str) -> Ran {
        let ran = Ran::of(self.start(line));
        assert!(
            matches!(ran.code, 0..=2),
            "`{line}` ended with {}:\n{}",
            ran.code,
            ran.stderr
        );
        if line.split(' ').any(|word| word == "--json") {
            assert!(
                !ran.json.is_null(),
                "`{line}` did not print one JSON document:\n{}\n{}",
                ran.stdout,
                ran.stderr
            );
        }
        ran
    }

    /// Runs the suite `s` on the server `fx`.
    #[track_caller]
    pub fn run(&self, flags: &str) -> Ran {
        self.mcp_t(&format!("run s fx --json {flags}"))
    }

    /// Runs one case that has these steps.
    #[track_caller]
    pub fn steps(&self, steps: &str) -> Ran {
        self.case(&format!("steps: [{steps}]")).run("")
    }

    /// Runs the binary with this on its stdin.
    pub fn piped(&self, line: &str, input: &str) -> Ran {
        let mut child = self.command(BINARY, line).stdin(Stdio::piped()).spawn().unwrap();
        // It may refuse its arguments and never read.
        let _ = child.stdin.take().unwrap().write_all(input.as_bytes());
        Ran::of(child)
    }

    /// Runs the binary after these commands of the shell, such as `ulimit`.
    pub fn under(&self, limits: &str, line: &str) -> Ran {
        self.shell(&format!("{limits}; exec '{BINARY}' {line}"))
    }

    /// Runs the binary with 1 GiB of memory and 2 minutes of CPU, and kills it after 10 minutes.
    pub fn capped(&self, line: &str) -> Ran {
        self.shell(&format!(
            "ulimit -d 1048576; ulimit -t 120; exec timeout -s KILL 600 '{BINARY}' {line}"
        ))
    }

    pub fn shell(&self, script: &str) -> Ran {
        Ran::of(self.command("sh", "-c").arg(script).spawn().unwrap())
    }
}
