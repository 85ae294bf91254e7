//! The `server` of a collection.

use serde_json::{Value, json};

use super::names::Names;
use crate::mcp::Limits;
use crate::suite::file::{Field, Fields, literal_text};
use crate::suite::import::shared::read_label;
use crate::util::text;

/// In milliseconds.
#[derive(Default)]
struct Timeouts {
    connect: Option<usize>,
    call: Option<usize>,
}

pub fn read_milliseconds(field: Field) -> Option<usize> {
    field.integer(1..=86_400_000)
}

pub fn as_time(milliseconds: usize) -> String {
    format!("{milliseconds}ms")
}

/// `longest_test` is the longest `timeout` of any test, which the server's own limit must not undercut.
pub fn read_server(field: Field, names: &Names, longest_test: Option<usize>) -> Value {
    let needed_timeout = longest_test.filter(|longest| *longest as u128 > Limits::default().idle.as_millis());
    let server = if field.is_map() {
        field.object("`server`", |fields| read_settings(fields, names, needed_timeout))
    } else {
        read_command_line(field, names, needed_timeout)
    };
    field.becomes(server)
}

fn read_command_line(line: Field, names: &Names, needed_timeout: Option<usize>) -> Value {
    let words = |line: String| line.split_whitespace().map(|word| names.text(word)).collect::<Vec<_>>();
    json!({
        "name": read_label(line).map(|line| text::excerpt(&line, 60)),
        "command": line.word().map(words),
        "inherit_env": true,
        "tool_timeout": needed_timeout.map(as_time),
    })
}

fn read_settings(fields: &mut Fields, names: &Names, needed_timeout: Option<usize>) -> Value {
    let read_text = |field: Field| field.text().map(|text| names.text(&text));
    let transports = [("stdio", "stdio"), ("sse", "sse"), ("streamable_http", "http")];
    let transport = fields.read("transport", |field| field.choice(&transports));
    let url = fields.read("url", read_text);
    let mut command = fields.read("command", read_text).map(|program| vec![program]);
    if let Some(words) = &mut command {
        words.extend(fields.list("args", read_text));
    }
    let env = fields.get("env").map(|env| read_env(env, names));
    let timeouts = fields.get("timeouts").map(read_timeouts).unwrap_or_default();
    let command_as_name = command.as_deref().map(name_from_command);
    let mut server = json!({
        "name": fields.read("name", read_label).or(command_as_name),
        "transport": transport,
        "connection_timeout": timeouts.connect.map(as_time),
        "tool_timeout": timeouts.call.or(needed_timeout).map(as_time),
    });
    let is_stdio = transport.map_or(command.is_some(), |transport| transport == "stdio");
    if is_stdio {
        server["command"] = json!(command);
        server["env"] = json!(env);
        server["inherit_env"] = true.into();
    } else {
        server["url"] = json!(url);
    }
    server
}

/// The start of the command. Half a placeholder would be a mistake in the suite, so a cut one goes whole.
fn name_from_command(words: &[String]) -> String {
    let name = text::excerpt(&words.join(" "), 60);
    match name.rsplit_once("${") {
        Some((before, placeholder)) if placeholder.ends_with('…') && !placeholder.contains('}') => {
            format!("{before}…")
        }
        _ => name,
    }
}

fn read_env(field: Field, names: &Names) -> Value {
    field
        .text_map()
        .iter()
        .map(|(name, value)| (literal_text(name), names.text(value)))
        .collect()
}

fn read_timeouts(field: Field) -> Timeouts {
    field.object("`timeouts`", |fields| Timeouts {
        connect: fields.read("connect", read_milliseconds),
        call: fields.read("call", read_milliseconds),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_is_never_cut_inside_a_placeholder() {
        let name = |program: &str| name_from_command(&[program.to_owned(), "${FROM_SHELL}".to_owned()]);
        let long = "a".repeat(50);
        assert_eq!(name("node"), "node ${FROM_SHELL}");
        assert_eq!(name(&long), format!("{long} …"));
    }
}
