//! Drafts first-call cases: many short requests, each with the tool that should be called first, or with none.

use serde::Deserialize;
use serde_json::{Value, json};

use super::conversation::glob_for;
use super::flaw::Flaw;
use super::forms::{Form, closed_object, read_arguments};
use super::interview::{Author, Interview};
use super::made_call::values_of;
use super::said::{is_exact, pruned, says};
use super::toolset::ToolSet;
use super::wording::is_same_message;
use super::{echo, names};
use crate::author::generate::options::Draft;
use crate::author::generate::summary::{Dropped, Proof};
use crate::mcp::Tool;
use crate::suite::file::literal_json;
use crate::suite::{Body, Case, Suite};
use crate::util::{json, text};

const PLAIN_FOR_EACH_TOOL: usize = 6;
const NEAR_MISSES_FOR_EACH_TOOL: usize = 3;
const FOR_NO_TOOL: usize = 6;
/// With `--count`, conversations come first.
const FIRST_RANK: usize = 2;

/// The requests that a model is asked for at once.
#[derive(Clone, Copy)]
pub enum Batch<'a> {
    Plain(&'a Tool),
    /// They sound like work for the rival.
    NearMisses {
        tool: &'a Tool,
        rival: &'a Tool,
    },
    NoTool,
}

#[derive(Deserialize)]
struct Requests {
    requests: Vec<Request>,
}

#[derive(Deserialize)]
struct Request {
    message: String,
    #[serde(default)]
    arguments: Value,
}

#[derive(Default)]
pub struct BatchOutcome {
    pub drafts: Vec<Draft>,
    pub dropped: Vec<Dropped>,
}

impl<'a> Batch<'a> {
    pub fn all(wanted: &[&'a Tool], tools: &ToolSet<'a>) -> Vec<Self> {
        let mut all: Vec<Self> = wanted.iter().map(|&tool| Self::Plain(tool)).collect();
        for &tool in wanted {
            all.extend(tools.rival(tool).map(|rival| Self::NearMisses { tool, rival }));
        }
        if !wanted.is_empty() {
            all.push(Self::NoTool);
        }
        all
    }

    fn tool(self) -> Option<&'a Tool> {
        match self {
            Self::Plain(tool) | Self::NearMisses { tool, .. } => Some(tool),
            Self::NoTool => None,
        }
    }

    /// Whether it is for a tool that no first-call case of the suite expects.
    pub fn is_missing_from(self, suite: &Suite) -> bool {
        let expects = |case: &Case, tool: &Tool| {
            let Body::Conversational(body) = &case.body else {
                return false;
            };
            let mut patterns = body.first_call.iter().flat_map(|expected| &expected.any_of);
            patterns.any(|pattern| pattern.name.includes(&tool.name))
        };
        self.tool()
            .is_some_and(|tool| !suite.cases.iter().any(|case| expects(case, tool)))
    }

    fn tag(self) -> Option<&'static str> {
        match self {
            Self::Plain(_) => None,
            Self::NearMisses { .. } => Some("near_miss"),
            Self::NoTool => Some("no_tool"),
        }
    }

    pub fn label(self) -> String {
        let tool = self.tool().map_or("", |tool| &tool.name);
        format!("{tool} {}", self.tag().unwrap_or("first_call"))
            .trim()
            .to_owned()
    }

    fn size(self) -> usize {
        match self {
            Self::Plain(_) => PLAIN_FOR_EACH_TOOL,
            Self::NearMisses { .. } => NEAR_MISSES_FOR_EACH_TOOL,
            Self::NoTool => FOR_NO_TOOL,
        }
    }

    /// Asks for at most `most` requests, and once more in place of those that cannot be used.
    pub async fn draft(self, author: &Author<'_>, tools: &ToolSet<'a>, most: usize) -> Result<BatchOutcome, Flaw> {
        let size = self.size().min(most);
        let mut interview = author.interview(&tools.shown_for(self.tool().as_slice()));
        let mut drafts = Vec::new();
        let mut flawed = self.ask(&mut interview, tools, size, &mut drafts).await?;
        if !flawed.is_empty() && drafts.len() < size {
            for (message, flaw) in &flawed {
                interview.tell(format!("{message:?} cannot be used: {flaw}."));
            }
            let sound = drafts.len();
            if let Ok(still_flawed) = self.ask(&mut interview, tools, size - sound, &mut drafts).await {
                let replaced = drafts.len() - sound + still_flawed.len();
                flawed.drain(..replaced.min(flawed.len()));
                flawed.extend(still_flawed);
            }
        }
        let dropped = flawed.into_iter().map(|(message, flaw)| Dropped {
            label: self.label(),
            reason: format!("{flaw}: {:?}", text::excerpt(&message, 80)),
        });
        Ok(BatchOutcome {
            drafts,
            dropped: dropped.collect(),
        })
    }

    /// Adds the sound requests to `drafts`, and returns the others.
    async fn ask(
        self,
        interview: &mut Interview<'_>,
        tools: &ToolSet<'a>,
        count: usize,
        drafts: &mut Vec<Draft>,
    ) -> Result<Vec<(String, Flaw)>, Flaw> {
        let form = self.form(interview.author, count);
        let answer: Requests = interview.ask(&self.question(count), &form).await?;
        let mut flawed = Vec::new();
        for request in answer.requests.into_iter().take(count) {
            match self.read(&request, tools) {
                Ok(draft) if has_twin(&draft, drafts) => flawed.push((request.message, Flaw::Duplicate)),
                Ok(draft) => drafts.push(draft),
                Err(flaw) => flawed.push((request.message, flaw)),
            }
        }
        Ok(flawed)
    }

    fn question(self, count: usize) -> String {
        let messages = format!(
            "Write {} that users might send",
            text::count(count, "different short message")
        );
        let rules = "Each gives all the values that the call needs. Say what the user is after in everyday words, \
            never in those of the tool's name or description.";
        match self {
            Self::Plain(tool) => format!("{messages}, for which `{}` is the right first call. {rules}", tool.name),
            Self::NearMisses { tool, rival } => format!(
                "{messages}, which sound like work for `{}`, but for which only `{}` is right. {rules}",
                rival.name, tool.name
            ),
            Self::NoTool => format!(
                "{messages}, which touch this server's subject but for which no tool should be called: \
                 general questions, small talk, or wishes that no tool can fulfil."
            ),
        }
    }

    fn form(self, author: &Author, count: usize) -> Form {
        let enforcement = author.enforcement;
        let mut request = json!({"message": {"type": "string"}});
        let mut example = r#""message": TEXT"#.to_owned();
        if let Some(tool) = self.tool() {
            request["arguments"] = enforcement.arguments(tool);
            example += &format!(r#", "arguments": {}"#, enforcement.arguments_example());
        }
        Form {
            example: format!(r#"{{"requests": [{{{example}}}]}}"#),
            schema: closed_object(json!({"requests": enforcement.list(closed_object(request), count)})),
        }
    }

    fn read(self, request: &Request, tools: &ToolSet) -> Result<Draft, Flaw> {
        let message = request.message.trim();
        if message.is_empty() {
            return Err(Flaw::NoMessage);
        }
        echo::check_paraphrased(message, self.tool(), &tools.all)?;
        let expected = match self.tool() {
            Some(tool) => expected_call(tool, message, &request.arguments)?,
            None => "none".into(),
        };
        let tags: Vec<&str> = std::iter::once("first_call").chain(self.tag()).collect();
        let mut case = literal_json(json!({"tags": tags, "user_message": message}));
        case["expect_first_call"] = expected;
        Ok(Draft {
            label: self.label(),
            tools: Vec::from_iter(self.tool().map(|tool| tool.name.clone())),
            rank: FIRST_RANK,
            case,
            proof: Proof::Untried,
        })
    }
}

fn expected_call(tool: &Tool, message: &str, written: &Value) -> Result<Value, Flaw> {
    let arguments = read_arguments(tool, written)?;
    let required = names::required(tool);
    // Without these a good agent would ask or look first, and so fail.
    for (pointer, value) in values_of(&arguments) {
        let is_required = pointer
            .split('/')
            .nth(1)
            .is_some_and(|key| required.iter().any(|name| name == key));
        let is_needed = names::is_id(&pointer) || names::is_name(&pointer);
        if is_required && is_needed && !says(message, value) {
            return Err(Flaw::Unsaid(json::as_text(value).into_owned()));
        }
    }
    let holds = |pointer: &str, value: &Value| is_exact(tool, pointer, value) && says(message, value);
    let mut call = json!({"name": glob_for(tool)});
    if let Some(with) = pruned(&arguments, "", &holds) {
        call["with"] = literal_json(with);
    }
    Ok(call)
}

/// Whether another draft has almost the same message.
pub fn has_twin(draft: &Draft, others: &[Draft]) -> bool {
    let message = |draft: &Draft| json::as_text(&draft.case["user_message"]).into_owned();
    let own = message(draft);
    others
        .iter()
        .filter(|other| other.is_first_call())
        .any(|other| is_same_message(&message(other), &own))
}
