//! What the flags of `mcp-t ui` decide.

use crate::store::RunStore;
use crate::suite::file::Variables;

pub struct Setup {
    pub store: RunStore,
    /// Whether `store` is the global one.
    pub is_global: bool,
    /// For the servers that the page connects to.
    pub variables: Variables,
    /// Those of `--var`, for the runs that the page starts.
    pub given_variables: Vec<(String, String)>,
}
