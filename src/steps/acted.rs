//! What came of a step's action, before its assertions are applied.

use std::time::Duration;

use serde_json::Value;

use crate::record::{Check, View};

pub struct Acted {
    pub view: View,
    /// What is checked without being asked for, and a `say` step's `expect_tools`.
    pub checks: Vec<Check>,
    /// The server that the step went to, whose log `expect_log` reads.
    pub server_index: Option<usize>,
}

impl Acted {
    pub fn of(view: View) -> Self {
        Self {
            view,
            checks: Vec::new(),
            server_index: None,
        }
    }
}

pub fn empty_view(took: Duration) -> View {
    View::new(String::new(), None, Value::Null, took)
}
