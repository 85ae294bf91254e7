//! The arguments of `mcp-t run`.

use super::flags::{Invocation, RunFlags};

#[derive(clap::Args)]
pub struct Command {
    /// A suite's id, a file, or a folder of suites
    #[arg(required_unless_present_any = ["failed", "resume"])]
    suite: Option<String>,
    /// A server's id, a file, a URL or a quoted command line; optional if the suite names one
    server: Option<String>,
    /// The server as a command
    #[arg(last = true, conflicts_with = "server")]
    command: Vec<String>,
    /// Where the server listens, which the command after `--` starts
    #[arg(short, long, conflicts_with = "server")]
    url: Option<String>,
    #[command(flatten)]
    flags: RunFlags,
}

impl Command {
    pub(super) fn into_invocation(self) -> Invocation {
        let mut invocation = Invocation::new(Vec::from_iter(self.suite), self.server, self.command, self.flags);
        invocation.overrides.url = self.url;
        invocation
    }
}
