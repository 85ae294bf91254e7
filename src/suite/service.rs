//! Commands that a suite starts: servers, fixtures and helper services.

use std::time::Duration;

use url::Url;

use super::PORT;
use super::file::{Field, Fields, Late, Problem, Variables, is_name};
use crate::llm;
use crate::mcp::Limits;
use crate::process::{Inherit, Launch};
use crate::util::{net, secrets};

/// A process that runs for as long as its case or suite does.
pub struct Service {
    pub launch: Launch,
    /// It is ready once this address takes connections.
    pub url: Option<Url>,
    pub address: Option<String>,
    pub timeout: Duration,
}

impl Service {
    /// The variable that holds a running service's address.
    pub fn url_variable(name: &str) -> String {
        format!("{name}_url")
    }

    pub(super) fn read_all(fields: &mut Fields, variables: &Variables) -> Vec<(String, Late<Self>)> {
        let read = |(name, field): (String, Field)| {
            if !is_name(&name) {
                field.complain(
                    Problem::new(format!("`{name}` cannot name a service")).help("use letters, digits and `_`"),
                );
            }
            let service = field.scope(variables, |field| {
                field.declare(PORT);
                field.late(|field| field.object("a service", Self::read))
            });
            if field.has("url") {
                field.declare(&Self::url_variable(&name));
            }
            (name, service)
        };
        fields.get("services").map(Field::entries).unwrap_or_default().into_iter().map(read).collect()
    }

    fn read(fields: &mut Fields) -> Self {
        fields.require("command");
        let url = fields.get("url");
        Self {
            launch: Launch {
                inherit: Inherit::AllExcept(llm::is_model_key),
                ..read_launch(fields, "command").unwrap_or_default()
            },
            url: url.and_then(|url| url.parsed(net::parse_url)),
            address: url.and_then(Field::word),
            timeout: fields.read("connection_timeout", Field::duration).unwrap_or(Limits::default().connect),
        }
    }
}

pub(super) fn read_env(field: Field) -> Vec<(String, String)> {
    let env = field.text_map();
    env.iter().for_each(|(name, value)| secrets::add_named(name, value));
    env
}

/// Reads the command under `key`, with `args`, `env` and `cwd`.
pub(super) fn read_launch(fields: &mut Fields, key: &'static str) -> Option<Launch> {
    let (arguments, env, cwd) =
        (fields.list("args", Field::text), fields.get("env").map(read_env), fields.read("cwd", Field::word));
    let field = fields.get(key)?;
    let mut words = match field.text_if_scalar() {
        // Beside `args`, editors' files give the program alone, and its path may have spaces.
        Some(program) if !arguments.is_empty() && std::path::Path::new(&program).is_file() => vec![program],
        _ => field.words()?,
    };
    if words.first().is_none_or(String::is_empty) {
        field.complain(Problem::new(format!("`{key}` is empty")));
    }
    words.extend(arguments);
    Some(Launch { env: env.unwrap_or_default(), cwd: cwd.map(Into::into), ..Launch::of(&words)? })
}
