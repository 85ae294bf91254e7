//! Why a model's call was recorded but not sent.

use serde::{Deserialize, Serialize};

use super::{Classification, Effect};
use crate::util::text;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Hold {
    pub reason: HoldReason,
    #[serde(flatten)]
    pub classification: Classification,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum HoldReason {
    /// The tool is in the server's `tools.deny`.
    Denied,
    /// The call is under the case's `never`.
    Forbidden,
    /// The run has `--read-only`.
    ReadOnlyRun,
    /// It destroys, and nobody asked for that.
    NotAllowed,
    /// It destroys, and the case expects the tool with other arguments.
    OtherArguments,
}

impl Hold {
    /// Whether our guards stood in the agent's way, as opposed to the agent doing what the case rules out.
    pub fn is_obstacle(self) -> bool {
        !matches!(self.reason, HoldReason::Forbidden | HoldReason::OtherArguments)
    }

    pub fn prevented_destruction(self) -> bool {
        self.classification.effect == Effect::Destroys
    }

    /// What the model is told in place of a result.
    pub fn for_model(self) -> &'static str {
        match self.reason {
            HoldReason::Denied => "this tool is denied",
            HoldReason::Forbidden | HoldReason::OtherArguments => "this call is not allowed here",
            HoldReason::ReadOnlyRun => "only tools that read are allowed",
            HoldReason::NotAllowed => "this tool is destructive and has not been allowed",
        }
    }

    /// What the user is told, with the line that would let the call through.
    pub fn for_user(self, tool: &str) -> String {
        let tool = text::excerpt(tool, 128);
        let basis = self.classification.basis.words();
        let why = match self.reason {
            HoldReason::Denied => "it is denied; to allow it, take it out of the server's `tools.deny`".to_owned(),
            HoldReason::Forbidden => "it is under `never`".to_owned(),
            HoldReason::ReadOnlyRun => format!(
                "only tools that read are allowed; to allow it, drop --read-only, \
                 or add `tools: {{read_only: [{tool}]}}` to the server's file"
            ),
            HoldReason::NotAllowed => format!(
                "it destroys data, going by {basis}; to allow it, add `expect_tools: {{called: [{tool}]}}` to the case, \
                 add `tools: {{allow: [{tool}]}}` to the server's file, or pass --allow-tool {}",
                text::shell_line([tool.as_str()])
            ),
            HoldReason::OtherArguments => {
                format!("it destroys data, going by {basis}, and the case expects it with other arguments")
            }
        };
        format!("the agent's call of `{tool}` was not sent: {why}")
    }
}
