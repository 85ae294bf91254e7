//! Connections for checks: they send any bytes, repair nothing, and keep all that comes back.
//!
//! The client in `mcp` forgives what it can, so that a conversation goes on. A check has to see what was forgiven.

mod answer;
mod channel;
mod evidence;
mod lines;
mod listing;
pub mod oauth;
mod question;
mod script;
mod session;
mod tape;
mod target;
mod task;

pub use answer::{Answer, Cut};
pub use evidence::Evidence;
pub use listing::{End, Item, Pages};
pub use question::{Question, QuestionOptions};
pub use script::{Received, Script};
pub use session::{META, ProbeSession, Record};
pub use tape::{Exchange, Flaw, Frame, Log};
pub use target::{Negotiation, ProbeIdentity, ProbeTarget, Refusal};

/// A name that no server has, and that an author can trace to us.
pub const MADE_UP: &str = "mcp-t-made-up";
/// Sent only as the value of a header. No such host can exist.
pub const FOREIGN_HOST: &str = "mcp-t.invalid";
pub const FOREIGN_ORIGIN: &str = "http://mcp-t.invalid";

/// A probe as `--dry-run` lists it.
#[derive(Default, serde::Serialize)]
pub struct Planned {
    pub id: &'static str,
    pub probe: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tool: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub arguments: Option<serde_json::Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub skipped: Option<String>,
    #[serde(skip)]
    pub writes: bool,
}
