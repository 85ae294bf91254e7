//! A session with numbers that a double cannot hold, as text, for every form of mock.

use crate::support::*;

/// Neighbours are the same double.
const NUMBERS: [&str; 9] = [
    "9007199254740992",
    "9007199254740993",
    "18446744073709551615",
    "-123456789012345678901234567890",
    "-123456789012345678901234567891",
    "0.1",
    "0.10000000000000000000001",
    "1e400",
    "1e401",
];
const OPENING: &str = r#"{"jsonrpc":"2.0","id":0,"method":"initialize","params":{"protocolVersion":"2025-11-25","capabilities":{},"clientInfo":{"name":"t","version":"1"}}}
{"jsonrpc":"2.0","method":"notifications/initialized"}
{"jsonrpc":"2.0","id":"list","method":"tools/list"}
"#;
const LIMIT: &str = r#""maximum":340282366920938463463374607431768211455"#;
const IDS: [&str; 2] = ["9007199254740993", "18446744073709551617"];

fn call(id: &str, number: &str) -> String {
    let params = format!(r#"{{"name":"get","arguments":{{"n":[{number}]}}}}"#);
    format!(r#"{{"jsonrpc":"2.0","id":{id},"method":"tools/call","params":{params}}}"#) + "\n"
}

fn data(number: &str) -> String {
    format!(r#""structuredContent":{{"n":{number},"text":"\"{number}\\"}}"#)
}

/// Has the proxy make the recording `r`, from a server that answers once it has read all requests.
pub fn recorded() -> Project {
    let mut requests = OPENING.to_owned();
    let tools = format!(r#"[{{"name":"get","inputSchema":{{"type":"object","properties":{{"m":{{{LIMIT}}}}}}}}}]"#);
    let mut replies = format!(r#"{{"jsonrpc":"2.0","id":"list","result":{{"tools":{tools}}}}}"#) + "\n";
    // A priority is one of the protocol's own numbers, here as C's `%.17g` writes 0.8.
    let content = r#""content":[{"type":"text","text":"ok","annotations":{"priority":0.80000000000000004}}]"#;
    for (index, number) in NUMBERS.iter().enumerate() {
        let id = format!("10000000000000000000000{index}");
        requests += &call(&id, number);
        replies += &format!(
            "{{\"jsonrpc\":\"2.0\",\"id\":{id},\"result\":{{{content},{}}}}}\n",
            data(number)
        );
    }
    let project = Project::empty().server("command: [sh, -c, 'cat >/dev/null; cat replies']");
    project.write("replies", replies);
    project.piped("record proxy r fx", &requests).passed();
    project
}

/// `ask` sends frames to a mock of that recording, and returns the replies.
pub fn assert_are_exact(ask: impl Fn(&str) -> String) {
    let mut asked: Vec<(String, &str, String)> = Vec::new();
    let mut expect = |number, wanted: String| asked.push((format!("\"call {}\"", asked.len()), number, wanted));
    for number in NUMBERS.into_iter().rev() {
        expect(number, data(number));
    }
    expect("9007199254740993.0", data("9007199254740993"));
    expect("10.0E+399", data("1e400"));
    expect("0.100", data("0.1"));
    expect("0.10000000000000001", data("0.1"));
    for never_recorded in [
        "18446744073709551614",
        "0.10000000000000000000002",
        "\"9007199254740993\"",
    ] {
        expect(never_recorded, "The recording has no answer".to_owned());
    }
    asked.extend(IDS.map(|id| (id.to_owned(), "0.1", data("0.1"))));

    let calls: String = asked.iter().map(|(id, number, _)| call(id, number)).collect();
    let replies = ask(&format!("{OPENING}{calls}"));
    assert_has(&replies, LIMIT);
    for (id, _, wanted) in asked {
        let reply = replies.lines().find(|line| line.contains(&format!("\"id\":{id},")));
        assert_has(reply.unwrap_or_else(|| panic!("no reply to {id}:\n{replies}")), &wanted);
    }
}
