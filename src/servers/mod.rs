//! The running servers, services and connections of one case or one suite.

mod access;
mod connection;
mod entry;
mod inventory;
mod listener;
mod observed;
mod pool;
mod probe;
mod shared_tools;
mod trace;

pub use access::{AccessError, ServerAccess};
pub use connection::Connection;
pub use entry::ServerEntry;
pub use inventory::ServerInventory;
pub use observed::ObservedServer;
pub use pool::{ConnectOptions, ServerPool};
pub use probe::{KnockError, Negotiation, ProbeIdentity, ProbeTarget};
pub use trace::{Trace, TraceError};
