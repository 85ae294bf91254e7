//! Reads the examples of the manual, and holds the output that a page shows against the real one.
//!
//! A block fenced as `text output` shows what the last command before it prints, and one fenced as `text failure`
//! also says that it exits with 1. A line `...` stands for any number of lines.

use std::path::Path;
use std::sync::LazyLock;

use regex::Regex;

use super::{Project, ROOT, Ran};

/// Times, and the demo shop's order ids.
static VARYING: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\b\d+(\.\d+)? m?s\b|\bT-\d+").unwrap());

pub struct Block {
    pub language: String,
    pub content: String,
    outcome: Option<Outcome>,
}

struct Outcome {
    exit_code: i32,
    output: String,
}

pub fn read(path: &str) -> String {
    std::fs::read_to_string(Path::new(ROOT).join(path)).expect(path)
}

/// The fenced blocks of a page. One that shows output becomes a part of the commands before it.
pub fn blocks(page: &str) -> Vec<Block> {
    let parts: Vec<&str> = page.split("```").collect();
    assert!(parts.len() % 2 == 1, "a fence is not closed");
    let mut blocks = Vec::new();
    for fenced in parts.iter().skip(1).step_by(2) {
        let (language, content) = fenced.split_once('\n').unwrap();
        let exit_code = match language {
            "text output" => 0,
            "text failure" => 1,
            _ => {
                blocks.push(Block {
                    language: language.to_owned(),
                    content: content.to_owned(),
                    outcome: None,
                });
                continue;
            }
        };
        let commands = blocks
            .last_mut()
            .filter(|block| block.language == "sh" && block.outcome.is_none());
        commands.expect("output follows its commands").outcome = Some(Outcome {
            exit_code,
            output: content.to_owned(),
        });
    }
    blocks
}

impl Block {
    /// The comment in the first line of a YAML example.
    pub fn heading(&self) -> &str {
        let first_line = self.content.lines().next().unwrap();
        first_line
            .strip_prefix("# ")
            .expect("a YAML example starts with its file's path")
    }

    pub fn save_in(&self, project: &Project) {
        let path = self.heading();
        project.write(path, &self.content);
        project.mcp_t(&format!("validate {path}")).passed();
    }

    /// Runs these lines of the block. Each has to succeed, unless the page shows that the last one fails.
    pub fn run_each(&self, lines: &[&str], run: impl Fn(&str) -> Ran) {
        assert!(
            !lines.is_empty() || self.outcome.is_none(),
            "output is shown, but no command runs"
        );
        for (index, line) in lines.iter().enumerate() {
            println!("$ {line}");
            let ran = run(line);
            let is_last = index + 1 == lines.len();
            match &self.outcome {
                Some(Outcome { exit_code, output }) if is_last => {
                    let real = ran.exits(*exit_code).stdout;
                    assert!(
                        is_shown_by(&real, output),
                        "the page shows:\n{output}\nbut `{line}` prints:\n{real}"
                    );
                }
                _ => drop(ran.passed()),
            }
        }
    }
}

/// Runs a line in a shell, with stderr mixed into stdout as its user would see them.
pub fn as_in_a_terminal(project: &Project, line: &str) -> Ran {
    let ran = project.shell(&format!("exec 2>&1; {line}"));
    assert!(!ran.stdout.contains("panicked"), "{}", ran.stdout);
    ran
}

pub fn is_shown_by(real: &str, shown: &str) -> bool {
    let mut pattern = String::from("^");
    for line in masked(shown).lines() {
        match line {
            "..." => pattern += r"(?:.*\n)*",
            _ => pattern += &format!("{}\n", regex::escape(line)),
        }
    }
    Regex::new(&format!("{pattern}$")).unwrap().is_match(&masked(real))
}

fn masked(output: &str) -> String {
    let mut lines = String::new();
    for line in output.lines() {
        lines += &VARYING.replace_all(line.trim_end(), "?");
        lines.push('\n');
    }
    lines
}
