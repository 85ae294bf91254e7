//! Output arrives whole, or the command fails.

use std::process::Child;

use crate::support::*;

#[cfg(target_os = "linux")]
#[test]
fn output_that_cannot_be_written_is_an_error() {
    let project = Project::new();
    project.steps("{call: echo}").passed();
    for line in [
        "run s fx --json",
        "run s fx",
        "run s fx --reporter tap",
        "docs fx",
        "schema",
        "list runs",
        "--help",
    ] {
        project.under("exec >/dev/full", line).refused("cannot write to stdout");
    }
    project.case("steps: [{call: echo, expect_error: true}]");
    project.under("exec >/dev/full", "run s fx --json").exits(1);
}

#[test]
fn a_reader_that_has_left_is_no_error() {
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let project = Project::empty();
    assert_eq!(
        Ran::of(project.command(BINARY, "schema").stdout(writer).spawn().unwrap())
            .passed()
            .stderr,
        ""
    );
}

/// The command's stdout, through a non-blocking socket that is full at the start and is read a byte at a time.
#[cfg(unix)]
fn through_full_socket(project: &Project, line: &str) -> String {
    use std::io::{Read, Write};

    let (reader, mut writer) = std::os::unix::net::UnixStream::pair().unwrap();
    writer.set_nonblocking(true).unwrap();
    while writer.write(&[b' '; 4096]).is_ok() {}
    let child = project
        .command(BINARY, line)
        .stdout(std::os::fd::OwnedFd::from(writer))
        .spawn()
        .unwrap();
    #[expect(clippy::unbuffered_bytes, reason = "the reader has to be the slower one")]
    let bytes: Vec<u8> = reader.bytes().map(Result::unwrap).collect();
    Ran::of(child).passed();
    String::from_utf8(bytes).unwrap().trim_start().to_owned()
}

#[cfg(unix)]
#[test]
fn a_slow_reader_of_a_non_blocking_stream_gets_everything() {
    let project = Project::new();
    let step = format!("{{call: echo, with: {{a: {}}}}}", "word ".repeat(2000));
    project.steps(&vec![step; 20].join(", ")).passed();
    for line in ["show run latest --json", "report --reporter html", "man"] {
        assert!(
            through_full_socket(&project, line) == project.mcp_t(line).passed().stdout,
            "{line}"
        );
    }
    let run = through_full_socket(&project, "run s fx --json");
    assert!(run.len() > 300_000);
    assert!(serde_json::from_str::<serde_json::Value>(&run).is_ok());
}

fn all_at_once(project: &Project, line: impl Fn(usize) -> String) {
    let children: Vec<Child> = (0..12).map(|number| project.start(&line(number))).collect();
    for child in children {
        Ran::of(child).passed();
    }
}

#[test]
fn cases_that_are_added_at_once_are_all_kept() {
    let project = Project::new();
    project.case("steps: [{call: echo}]");
    all_at_once(&project, |number| {
        format!("create test-case --suite-id s --call tool_{number}_x")
    });
    assert_has(&project.mcp_t("validate s").passed().stdout, "13 cases");
    for number in 0..12 {
        assert_has(&project.read("suites/s.yaml"), &format!("tool_{number}_x"));
    }
}

#[test]
fn tokens_that_are_added_at_once_are_all_kept() {
    let project = Project::empty();
    all_at_once(&project, |number| {
        format!("create server --id s{number} --env TOKEN=tok-4f9a1c77-{number} -- x")
    });
    assert_eq!(project.read(".env").lines().count(), 12);
    assert_eq!(project.read(".gitignore"), ".env\n");
}
