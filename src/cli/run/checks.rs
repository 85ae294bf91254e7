//! The flags of `run` for compliance and security suites.

use crate::catalogue;
use crate::expect::ToolNames;
use crate::suite::{FailOn, ProbeFlags, Revisions, ScanMode, Waiver};

#[derive(clap::Args)]
#[command(next_help_heading = "Compliance and security")]
pub struct CheckFlags {
    /// What fails a case: must or should; a severity from info to critical; suspected
    #[arg(long, value_name = "LEVEL", value_delimiter = ',', value_parser = FailOn::parse)]
    fail_on: Vec<FailOn>,
    /// Run only these checks; `mcp-t list checks` lists all
    #[arg(long = "check", value_name = "ID", value_delimiter = ',', value_parser = |id: &str| catalogue::find(id).map(|check| check.id))]
    pub(super) checks: Vec<&'static str>,
    /// Accept a known failure; ID:TOOL=REASON limits it to one tool
    #[arg(long = "waive", value_name = "ID=REASON", value_parser = Waiver::parse_flag)]
    waivers: Vec<Waiver>,
    /// Check compliance with this revision, with `all`, or with the `negotiated` one
    #[arg(long, value_name = "REVISION", value_parser = Revisions::parse)]
    protocol_version: Option<Revisions>,
    /// Send security probes only to this tool; a name or a glob
    #[arg(long = "tool", value_name = "TOOL", value_parser = ToolNames::parse)]
    tools: Vec<ToolNames>,
    /// Keep compliance and security checks from calling these tools; names or globs
    #[arg(long, value_name = "TOOL", value_delimiter = ',', value_parser = ToolNames::parse)]
    exclude_tools: Vec<ToolNames>,
    /// How far security checks go, whatever the suite says
    #[arg(long, ignore_case = true)]
    pub(super) mode: Option<ScanMode>,
    /// Allow penetration and rate-limit probes on a host that is not loopback
    #[arg(long)]
    acknowledge_risk: bool,
}

impl CheckFlags {
    pub fn into_probe_flags(self) -> ProbeFlags {
        ProbeFlags {
            fail_on: self.fail_on,
            checks: self.checks,
            tools: self.tools.into_iter().collect(),
            excluded_tools: self.exclude_tools.into_iter().collect(),
            mode: self.mode,
            waivers: self.waivers,
            protocol_version: self.protocol_version,
            acknowledges_risk: self.acknowledge_risk,
        }
    }
}
