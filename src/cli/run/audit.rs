//! The arguments of `mcp-t audit`: the built-in security suite, as mcpspec spells it.

use super::flags::{Invocation, RunFlags};
use crate::suite::ScanMode;
use crate::util::text;

/// mcpspec's rules, with the checks that stand for them.
const RULES: [(&str, &[&str]); 8] = [
    ("tool-poisoning", &["POI-1", "POI-2", "POI-3", "POI-4"]),
    ("excessive-agency", &["POI-5", "AUTH-8"]),
    ("input-validation", &["INJ-11"]),
    ("path-traversal", &["INJ-6", "INJ-7", "INJ-8", "INJ-9"]),
    ("information-disclosure", &["SEC-1", "SEC-2", "SEC-3"]),
    (
        "auth-bypass",
        &["AUTH-1", "AUTH-2", "AUTH-3", "AUTH-4", "AUTH-5", "AUTH-8"],
    ),
    ("injection", &["INJ-1", "INJ-2", "INJ-3", "INJ-4", "INJ-5"]),
    ("resource-exhaustion", &["RATE-1", "RATE-4", "RATE-5"]),
];

#[derive(clap::Args)]
pub struct Audit {
    /// A server's id, a file, a URL or a quoted command line
    #[arg(required_unless_present = "command")]
    server: Option<String>,
    /// The server as a command
    #[arg(last = true, conflicts_with = "server")]
    command: Vec<String>,
    /// Run only the checks that stand for these rules of mcpspec
    #[arg(long, value_name = "RULE", num_args = 1.., value_delimiter = ',', value_parser = parse_rule)]
    rules: Vec<&'static [&'static str]>,
    #[command(flatten)]
    flags: RunFlags,
}

#[derive(Debug, thiserror::Error)]
#[error("{}", text::suggest(written, RULES.map(|(name, _)| name)))]
struct UnknownRule {
    written: String,
}

fn parse_rule(written: &str) -> Result<&'static [&'static str], UnknownRule> {
    match RULES.into_iter().find(|(name, _)| name.eq_ignore_ascii_case(written)) {
        Some((_, checks)) => Ok(checks),
        None => Err(UnknownRule {
            written: written.to_owned(),
        }),
    }
}

impl Audit {
    pub(super) fn into_invocation(self) -> Invocation {
        let mut flags = self.flags;
        flags.checks.checks.extend(self.rules.concat());
        flags.checks.mode.get_or_insert(ScanMode::Passive);
        Invocation::new(vec!["built-in:security".to_owned()], self.server, self.command, flags)
    }
}
