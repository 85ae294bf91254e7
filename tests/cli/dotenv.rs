//! `.env` as people write it.

use serde_json::{Value, json};

use crate::support::*;

/// The values that these variables reach a server with.
fn values_of(project: &Project, names: &[&str]) -> Value {
    let with: Value = names.iter().map(|name| (*name, format!("<${{{name}}}>"))).collect();
    project.steps(&format!("{{call: whoami, with: {with}}}")).passed();
    project.frames().pop().unwrap()["params"]["arguments"].take()
}

#[test]
fn each_line_reads_as_it_does_in_node_or_python() {
    let lines = [
        ("V=pa$word123", "pa$word123"),
        ("V=$2b$10$abc", "$2b$10$abc"),
        (r#"V="$2b$10$abc""#, "$2b$10$abc"),
        (r#"V={"a":1}"#, r#"{"a":1}"#),
        (r#"V="{"a":1}""#, r#"{"a":1}"#),
        (r#"V="{\"a\":1}""#, r#"{"a":1}"#),
        ("V=My App", "My App"),
        ("V=O'Brien", "O'Brien"),
        (r"V='O\'Brien'", "O'Brien"),
        (r"V=C:\Users\me", r"C:\Users\me"),
        (r#"V="C:\Users\temp\""#, r"C:\Users\temp\"),
        ("export V = a b  # note", "a b"),
        ("V=a#b", "a#b"),
        ("V= # note", ""),
        ("V='a # b' # it's a note", "a # b"),
        ("V=`a'b\"c`", "a'b\"c"),
        ("V=\"one\nX=two\\nthree\"", "one\nX=two\nthree"),
        ("V: yaml", "yaml"),
        ("V=first\nV=second", "second"),
        ("HOST=h\nV=${HOST}:${PORT:-80}/${OUTER}", "h:80/process"),
        ("V='${OUTER}'", "${OUTER}"),
        ("V=a${UNSET}", "a${UNSET}"),
        ("[section]\njust words\n=1\nX='unclosed\nV=after", "after"),
    ];
    let project = Project::new().env("OUTER", "process");
    for (line, value) in lines {
        project.write(".env", format!("{line}\nLAST='x'\n"));
        assert_eq!(
            values_of(&project, &["V", "LAST"]),
            json!({"V": format!("<{value}>"), "LAST": "<x>"}),
            "{line}"
        );
    }
}

fn utf_16(text: &str) -> Vec<u8> {
    format!("\u{feff}{text}")
        .encode_utf16()
        .flat_map(u16::to_le_bytes)
        .collect()
}

#[test]
fn a_token_is_added_in_the_files_own_encoding() {
    for old in [utf_16("MINE=1\r\n"), b"# caf\xe9\nMINE=1".to_vec()] {
        let project = Project::new();
        project
            .write(".env", &old)
            .mcp_t("create server --id a --env A_TOKEN=tok-4f9a1c77 -- x")
            .passed();
        assert!(std::fs::read(project.path(".env")).unwrap().starts_with(&old));
        assert_eq!(
            values_of(&project, &["MINE", "A_TOKEN"]),
            json!({"MINE": "<1>", "A_TOKEN": "<tok-4f9a1c77>"})
        );
    }
}

#[test]
fn a_token_is_written_so_that_node_and_python_read_it_too() {
    for (token, written) in [
        ("tok-4f9a1c77", "tok-4f9a1c77"),
        ("pa$word #123", "'pa$word #123'"),
        (r#"{"a":"b\c"}"#, r#"'{"a":"b\c"}'"#),
        ("O'Brien$123", "\"O'Brien$123\""),
        ("line one\nline two", r#""line one\nline two""#),
        (r#"it's"a\\token"#, r#"it's"a\\token"#),
    ] {
        let project = Project::new();
        project
            .mcp_t(&format!(
                "create server --id a --env A_TOKEN={} -- x",
                shlex::try_quote(token).unwrap()
            ))
            .passed();
        assert_eq!(project.read(".env"), format!("A_TOKEN={written}\n"));
        assert_eq!(values_of(&project, &["A_TOKEN"])["A_TOKEN"], format!("<{token}>"));
    }
}

#[cfg(unix)]
#[test]
fn adding_a_token_is_all_or_nothing_and_leaves_the_file_private() {
    use std::os::unix::fs::PermissionsExt;

    let project = Project::empty();
    project.write(".env", "MINE=1\n");
    std::fs::set_permissions(project.path(".env"), PermissionsExt::from_mode(0o644)).unwrap();
    let line = format!("create server --id a --env A_TOKEN={} -- x", "t".repeat(3000));
    project
        .under("trap '' XFSZ; ulimit -f 1", &line)
        .refused("cannot write .env");
    assert_eq!(project.read(".env"), "MINE=1\n");
    assert_lacks(&project.all_text("", ""), "ttt");

    project.mcp_t(&line).passed();
    assert_eq!(
        project.path(".env").metadata().unwrap().permissions().mode() & 0o777,
        0o600
    );
}
