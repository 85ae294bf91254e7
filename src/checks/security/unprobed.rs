//! Why probes leave a tool alone, and what its author can do about that.

use crate::checks::words::Got;
use crate::util::text;

const GIVE_ARGUMENTS: &str = "give arguments that work under `security.arguments` in the server's file";

/// Why a tool may not be called.
#[derive(Clone, Copy, Debug, PartialEq, thiserror::Error)]
pub enum Bar {
    #[error("denied")]
    Denied,
    #[error("excluded")]
    Excluded,
    #[error("runs only as a task, which cannot be asked for")]
    TaskOnly,
    #[error("not marked read-only")]
    WritesInReadOnlyRun,
    #[error("not marked read-only")]
    WritesWithoutPermission,
    #[error("writes, on a host that is not loopback")]
    WritesOnRemoteHost,
}

impl Bar {
    fn remedy(self) -> &'static str {
        match self {
            Self::Denied => "take it out of `tools.deny`",
            Self::Excluded => "take it out of --exclude-tools",
            Self::TaskOnly => "declare `tasks.requests.tools.call` in 2025-11-25",
            Self::WritesInReadOnlyRun => "list it under `tools.read_only` if it only reads, or drop --read-only",
            Self::WritesWithoutPermission => {
                "list it under `tools.read_only` if it only reads; else, on a disposable instance, under `tools.allow` \
                 with `include_penetration_tests: true`"
            }
            Self::WritesOnRemoteHost => "pass --acknowledge-risk",
        }
    }

    pub fn with_remedy(self) -> String {
        format!("{self}. To probe: {}", self.remedy())
    }
}

/// Why a tool, or a part of it, got no probes that count.
#[derive(Debug, thiserror::Error)]
pub enum UnprobedReason {
    #[error(transparent)]
    Barred(#[from] Bar),
    #[error("a harmless call got {}", text::excerpt(&.0.as_failure(), 160))]
    HarmlessCallFails(Got),
    #[error("a harmless call with `{argument}` got {}", got.as_failure())]
    ArgumentFails { argument: String, got: Got },
    #[error("running its argument is what it is for")]
    RunsItsArgument,
    #[error("evaluating its argument is what it is for, so it got no arithmetic or SQL")]
    EvaluatesItsArgument,
    #[error("{left_out} of its strings are beyond the limit")]
    TooManyStrings { left_out: usize },
}

impl UnprobedReason {
    pub fn remedy(&self) -> &'static str {
        match self {
            Self::Barred(bar) => bar.remedy(),
            Self::HarmlessCallFails(got) if got.is_silence() => "raise the server's `tool_timeout`",
            Self::HarmlessCallFails(_) | Self::ArgumentFails { .. } => GIVE_ARGUMENTS,
            Self::RunsItsArgument | Self::EvaluatesItsArgument => "test its limits with steps",
            Self::TooManyStrings { .. } => "test them with steps",
        }
    }
}
