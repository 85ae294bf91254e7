//! Connections that send any bytes, repair nothing, and keep all that comes back.
//!
//! The tolerant client forgives what it can, so that a conversation goes on. A check has to see what was forgiven,
//! and so do a suite's own frames and a recording.

mod answer;
mod evidence;
mod lines;
mod made_up;
pub mod oauth;
mod opening;
mod pages;
mod question;
mod record;
mod relay;
mod responses;
mod script;
mod session;
mod task;
mod traffic;
mod wait;

pub use answer::{Answer, NoReply, Obstacle, QuestionKind};
pub use evidence::Evidence;
pub use made_up::{FOREIGN_HOST, FOREIGN_ORIGIN, MADE_UP};
pub use opening::OpenFailure;
pub use pages::{ListEnd, ListedItem, Pages};
pub use question::Question;
pub use record::ConnectionRecord;
pub use relay::relay;
pub use script::{Received, Script};
pub use session::{ProbeSession, ProbeSetup, ServerQuirks};
pub use traffic::{Flaw, Frame, HttpExchange, TrafficLog};

pub use crate::mcp::session::META;
