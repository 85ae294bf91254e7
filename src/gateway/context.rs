//! What stays the same throughout a trial.

use super::faults::FaultInjector;
use super::guard::Guard;
use crate::expect::Snapshots;
use crate::llm::ModelSession;
use crate::llm::prompts::Prompts;
use crate::mcp::ClientCapabilities;
use crate::record::Emit;
use crate::servers::ServerPool;
use crate::util::json::Mask;

#[derive(Clone, Copy)]
pub struct TrialContext<'a> {
    pub pool: &'a ServerPool<'a>,
    pub session: &'a ModelSession<'a>,
    pub prompts: &'a Prompts,
    pub guard: &'a Guard,
    pub snapshots: &'a Snapshots,
    pub masks: &'a [Mask],
    pub client_capabilities: ClientCapabilities,
    /// An HTTP server without credentials is then an error.
    pub auth_required: bool,
    /// Present under `mutate`.
    pub injector: Option<&'a FaultInjector<'a>>,
    pub emit: Emit<'a>,
}
