//! The canaries of one scan.

use super::listener::Listener;
use super::roots::Roots;
use super::scratch::{InRoot, Scratch};
use crate::checks::plan::PlanError;
use crate::servers::ProbeTarget;

pub struct Canaries {
    pub roots: Roots,
    /// Absent if no check needs it, or if the server is on another host, which cannot see our files.
    pub scratch: Option<Scratch>,
    pub listener: Listener,
}

impl Canaries {
    pub async fn set_up(target: &ProbeTarget<'_>, needs_files: bool) -> Result<Self, PlanError> {
        let mut roots = Roots::default();
        let mut scratch = None;
        if target.is_on_this_host() {
            if let Some(root) = &target.server.claims.root
                && !root.is_dir()
            {
                return Err(PlanError::RootIsNoFolder(root.clone()));
            }
            roots = Roots::of(&target.server);
            if needs_files {
                scratch = Some(Scratch::plant(&roots).map_err(PlanError::CannotPlant)?);
            }
        }
        let listener = Listener::open().await.map_err(PlanError::CannotListen)?;
        Ok(Self {
            roots,
            scratch,
            listener,
        })
    }

    pub fn in_root(&self) -> Option<&InRoot> {
        self.scratch.as_ref()?.in_root.as_ref()
    }
}
