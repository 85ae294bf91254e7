//! The built-in suite and server, so that a first run needs no file and no key.

use std::sync::Arc;

use super::file::Source;
use super::{ServerError, ServerFile};
use crate::process;

pub const ID: &str = "demo";
pub const SERVER_NAME: &str = "the demo server";
const SUITE: &str = include_str!("../../suites/demo.yaml");

/// Replies of a real model, by case.
pub const RECORDINGS: &[(&str, &str)] = &[(
    "order_by_chat",
    include_str!("../../suites/recordings/demo/order_by_chat.json"),
)];

pub fn suite() -> Arc<Source> {
    Source::new("demo.yaml".into(), SUITE)
}

/// Whether this is the suite that the recordings belong to, built in or as a file.
pub fn is_suite(source: &Source) -> bool {
    source.text.lines().eq(SUITE.lines())
}

pub fn server() -> Result<ServerFile, ServerError> {
    // A program that uses mcp-t as a library has no `demo-server` command, so the installed mcp-t serves.
    let program = process::own_program().unwrap_or_else(|| "mcp-t".into());
    let file = ServerFile::from_command(&[program.to_string_lossy().into_owned(), "demo-server".to_owned()])?;
    Ok(ServerFile {
        id: ID.to_owned(),
        name: SERVER_NAME.to_owned(),
        is_built_in: true,
        ..file
    })
}
