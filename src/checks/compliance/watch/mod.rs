//! Rules that need no probe of their own: they are judged on everything that was seen.

mod definitions;
mod framing;
mod http;
mod ids;
mod messages;
mod meta;
mod notifications;
mod opening;
mod results;
mod schemas;
mod seen;
mod shapes;

use std::rc::Rc;

pub use opening::{failed_opening, stray_output, survives_discovery};

use super::run::ComplianceRun;
use crate::mcp::verbatim::ConnectionRecord;

/// `negotiation` has the connections on which the revision was found.
pub fn all(run: &ComplianceRun, negotiation: &[Rc<ConnectionRecord>]) {
    let seen = seen::Seen::in_run(run);
    framing::watch(&seen, negotiation);
    messages::watch(&seen);
    meta::watch(&seen);
    ids::watch(&seen);
    shapes::watch(&seen);
    results::watch(&seen);
    notifications::watch(&seen);
    http::watch(&seen);
    definitions::watch(run);
}
