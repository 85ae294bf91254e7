//! A recording as it is stored. Both formats have this shape, and differ in the parts that they make of a request.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::llm::message::{Reply, ToolResult};
use crate::llm::request::Request;
use crate::llm::tools::ToolSpec;
use crate::record::Role;
use crate::util::secrets;

pub const FORMAT_VERSION: u32 = 2;

#[derive(Serialize, Deserialize)]
pub struct ModelRecording {
    pub format_version: u32,
    #[serde(flatten)]
    pub names: ModelNames,
    /// The trial's variables: `UNIQUE` and whatever steps saved.
    pub values: BTreeMap<String, Value>,
    /// Whether the recorded trial passed.
    #[serde(default)]
    pub passed: Option<bool>,
    pub exchanges: Vec<RecordedExchange>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct ModelNames {
    pub models: BTreeMap<Role, String>,
    /// The judges after the first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub panel: Vec<String>,
}

#[derive(Serialize, Deserialize)]
pub struct RecordedExchange {
    pub role: Role,
    /// How many parts the request shares with this role's previous one. They are not stored again.
    pub kept: usize,
    pub request: Vec<Part>,
    /// For the judge, the replies of the `verify` steps.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub end_state: Vec<String>,
    pub reply: Reply,
    /// What the provider counted for it, in and out.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tokens: Option<u64>,
    /// What stood at each redaction mark of the reply.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub hidden: Vec<HiddenValue>,
}

/// What stood at one redaction mark of a recorded reply.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum HiddenValue {
    /// The request's hidden value with this index.
    Text(usize),
    /// The same, as an argument that is a number.
    Number(usize),
    /// The model saw a mark too.
    Mark,
    /// The model made it up, so it is lost.
    Unknown,
}

/// One thing that a role was given. Its own replies are no parts, since the recording has them already.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Part {
    pub kind: PartKind,
    pub text: String,
    /// A result's structured content, which masks may point into.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub data: Option<Value>,
}

/// The kinds up to `Tool` stand in a request in this order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum PartKind {
    /// A system prompt from the suite or the server. In format 1, any system prompt as it was rendered.
    System,
    Instructions,
    Goal,
    Facts,
    Style,
    Patience,
    Tool,
    Criteria,
    Transcript,
    Message,
    Result,
    Error,
}

impl PartKind {
    pub fn stands_before_messages(self) -> bool {
        self <= Self::Tool
    }

    pub fn is_tool_result(self) -> bool {
        matches!(self, Self::Result | Self::Error)
    }
}

impl Part {
    pub fn new(kind: PartKind, text: impl Into<String>) -> Self {
        Self {
            kind,
            text: text.into(),
            data: None,
        }
    }

    pub fn of_result(result: &ToolResult) -> Self {
        let kind = if result.is_error {
            PartKind::Error
        } else {
            PartKind::Result
        };
        Self {
            kind,
            text: result.text.clone(),
            data: result.data.clone(),
        }
    }

    /// Sorted, since some servers list their tools in another order at every start.
    pub fn of_tools(request: Request) -> Vec<Self> {
        let Some(offer) = request.tools else { return Vec::new() };
        let mut tools: Vec<&ToolSpec> = offer.originals().collect();
        tools.sort_by_key(|tool| &tool.name);
        tools.into_iter().map(Self::of_tool).collect()
    }

    fn of_tool(tool: &ToolSpec) -> Self {
        let mut schema = tool.schema.clone();
        schema.sort_all_objects();
        Self::new(PartKind::Tool, format!("{}: {}\n{schema}", tool.name, tool.description))
    }

    pub fn tool_name(&self) -> Option<&str> {
        let (name, _) = self.text.split_once(": ")?;
        (self.kind == PartKind::Tool).then_some(name)
    }

    /// The part as a file would hold it.
    pub fn redacted(&self) -> Self {
        let text = secrets::redact(&self.text).into_owned();
        Self {
            kind: self.kind,
            text,
            data: self.data.clone().map(secrets::redacted_json),
        }
    }
}

/// Criteria as both formats hold them: numbered, with a line break after each.
pub fn numbered(criteria: &[String]) -> String {
    let mut list = String::new();
    for (number, criterion) in (1..).zip(criteria) {
        let indented = criterion.trim().replace('\n', "\n   ");
        list.push_str(&format!("{number}. {indented}\n"));
    }
    list
}

/// How many parts two requests have in common at their start.
pub fn shared_start(earlier: &[Part], later: &[Part]) -> usize {
    earlier
        .iter()
        .zip(later)
        .take_while(|(earlier, later)| earlier == later)
        .count()
}
