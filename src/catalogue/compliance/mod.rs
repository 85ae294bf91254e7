//! The compliance rules.

mod features;
mod portability;
mod protocol;
mod rule;
mod transports;

pub use rule::{Exemption, Rule};

/// The rule that holds a server to a case's `required_capabilities`, whichever categories the case names.
pub const REQUIRED_CAPABILITIES: &str = "REQ-1";

/// Every rule, in the order in which results are shown.
pub fn rules() -> impl Iterator<Item = &'static Rule> {
    let tables = [
        protocol::LIFECYCLE,
        transports::RULES,
        features::RULES,
        protocol::ADVANCED,
        transports::OAUTH,
        portability::RULES,
    ];
    tables.into_iter().flatten()
}
