//! The helper processes under `services`.

use std::time::Duration;

use url::Url;

use super::file::{Field, Fields, Late, Problem, Variables, is_name};
use super::launch::{PORT, inheriting_environment, read_launch};
use crate::mcp::Limits;
use crate::process::Launch;
use crate::util::net;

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
        fields.entries("services").into_iter().map(read).collect()
    }

    fn read(fields: &mut Fields) -> Self {
        fields.require("command");
        let url = fields.get("url");
        Self {
            launch: inheriting_environment(read_launch(fields, "command").unwrap_or_default()),
            url: url.and_then(|url| url.parsed(net::parse_url)),
            address: url.and_then(Field::word),
            timeout: fields
                .read("connection_timeout", Field::duration)
                .unwrap_or(Limits::default().connect),
        }
    }
}
