//! Conversational cases from a model, a batch of tools at a time.

use futures_util::{StreamExt, stream};
use serde_json::{Value, json};

use super::options::{Draft, GenerateOptions};
use super::proposal::{self, Flaw, Proposal};
use crate::llm::prompts::{Prompt, Prompts};
use crate::llm::{Message, ModelError, ModelSession, Request, SystemPrompt};
use crate::mcp::Tool;
use crate::record::Role;
use crate::servers::ServerInventory;
use crate::suite::file::{Problem, Problems};
use crate::util::{json, secrets, text};

const BATCH_TOOLS: usize = 8;
const BATCH_CHARS: usize = 12_000;
const BATCHES_IN_FLIGHT: usize = 4;
/// How many resources and prompts the model is told of.
const MAX_CONTEXT_ITEMS: usize = 20;
/// Messages that are this alike, and need the same tools, are one case.
const SAME_MESSAGE: f64 = 0.9;

/// A part of the model's answer that cannot be used. The model and the user both read these words.
#[derive(Debug, thiserror::Error)]
pub enum Rejection {
    #[error("an answer, since it is not a JSON object with `cases`")]
    NoCases,
    #[error("a case, since it has the wrong form: {}", text::excerpt(&.0.to_string(), 200))]
    WrongForm(serde_json::Error),
    #[error("the case \"{}\", since {flaw}", text::excerpt(message, 80))]
    Flawed { message: String, flaw: Flaw },
}

#[derive(Debug, thiserror::Error)]
pub enum DraftNote {
    #[error("dropped {0}")]
    Dropped(Rejection),
    #[error("the model gave nothing for {}: {error}", text::count(*tools, "tool"))]
    NoAnswer { tools: usize, error: ModelError },
    #[error("no case covers {}; --update tries those again", text::excerpt(&.0.join(", "), 300))]
    Uncovered(Vec<String>),
}

/// What the model proposed for one batch.
#[derive(Default)]
struct Answer {
    drafts: Vec<Draft>,
    rejections: Vec<Rejection>,
}

pub struct ModelDrafter<'a> {
    pub inventory: &'a ServerInventory,
    pub options: &'a GenerateOptions<'a>,
    pub session: &'a ModelSession<'a>,
    pub prompts: &'a Prompts,
    /// Small local models go on until they are cut off. Their servers enforce `maxItems`, which not every API takes.
    pub bounds_lists: bool,
    /// Hears how many tools are done, and of how many.
    pub on_progress: &'a dyn Fn(usize, usize),
}

impl ModelDrafter<'_> {
    /// Fails only if no batch got an answer.
    pub async fn draft(&self) -> Result<(Vec<Draft>, Vec<DraftNote>), Problems> {
        let tools = self.tools();
        let focus = json!({"focus": self.options.focus.unwrap_or_default()});
        let system = self.prompts.render(Prompt::Generate, None, &focus)?;
        let batches = batches(&tools);
        let mut answers = stream::iter(&batches)
            .map(async |batch| (batch.len(), self.draft_batch(&system, batch).await))
            .buffered(BATCHES_IN_FLIGHT);

        let mut drafts: Vec<Draft> = Vec::new();
        let mut notes = Vec::new();
        let mut done = 0;
        let mut was_answered = false;
        (self.on_progress)(done, tools.len());
        while let Some((batch_size, answer)) = answers.next().await {
            done += batch_size;
            (self.on_progress)(done, tools.len());
            match answer {
                Ok(answer) => {
                    was_answered = true;
                    notes.extend(answer.rejections.into_iter().map(DraftNote::Dropped));
                    add_distinct(&mut drafts, answer.drafts);
                }
                Err(error) => notes.push(DraftNote::NoAnswer {
                    tools: batch_size,
                    error,
                }),
            }
        }
        if !was_answered && let Some(DraftNote::NoAnswer { error, .. }) = notes.first() {
            return Err(Problem::new(format!("the model failed: {error}")).into());
        }
        let uncovered = uncovered(&tools, &drafts);
        if !uncovered.is_empty() {
            notes.push(DraftNote::Uncovered(uncovered));
        }
        notes.dedup_by_key(|note| note.to_string());
        Ok((drafts, notes))
    }

    /// The tools that the agent would be shown, those in focus first.
    fn tools(&self) -> Vec<&Tool> {
        let mut tools = self.options.tools(self.inventory);
        tools.retain(|tool| self.inventory.server.policy.shows(tool));
        tools.sort_by_key(|tool| !self.options.is_in_focus(&tool.definition));
        tools.truncate(self.options.max_cases());
        tools
    }

    /// Asks for a batch's cases, and once more for those that are missing or cannot be used.
    async fn draft_batch(&self, system: &SystemPrompt, tools: &[&Tool]) -> Result<Answer, ModelError> {
        let schema = self.answer_schema(tools);
        let ask = async |messages: &[Message]| {
            self.session
                .ask(
                    Role::Agent,
                    Request {
                        schema: Some(&schema),
                        ..Request::new(system, messages)
                    },
                )
                .await
        };
        let mut messages = vec![Message::User(self.describe_server(tools).to_string())];
        let reply = ask(&messages).await?;
        let mut first = self.read_answer(&reply.text);
        let uncovered = uncovered(tools, &first.drafts);
        if first.rejections.is_empty() && uncovered.is_empty() {
            return Ok(first);
        }

        messages.push(Message::Assistant(reply));
        messages.push(Message::User(repair_request(&first.rejections, &uncovered)));
        let mut repaired = match ask(&messages).await {
            Ok(reply) => self.read_answer(&reply.text),
            Err(_) if !first.drafts.is_empty() => return Ok(first),
            Err(error) => return Err(error),
        };
        // What the model did not send again is dropped too.
        let sent_again = repaired.drafts.len() + repaired.rejections.len();
        repaired
            .rejections
            .extend(first.rejections.into_iter().skip(sent_again));
        first.drafts.extend(repaired.drafts);
        Ok(Answer {
            drafts: first.drafts,
            rejections: repaired.rejections,
        })
    }

    fn answer_schema(&self, tools: &[&Tool]) -> Value {
        let names: Vec<&str> = tools.iter().map(|tool| tool.name.as_str()).collect();
        // A plain request for each tool, and one case of each other kind.
        let max_cases = (tools.len() + proposal::KIND_COUNT - 1).min(self.options.max_cases());
        secrets::redacted_json(proposal::schema(&names, self.bounds_lists.then_some(max_cases)))
    }

    fn describe_server(&self, tools: &[&Tool]) -> Value {
        let inventory = self.inventory;
        let names = |items: &[Value]| -> Value {
            items
                .iter()
                .take(MAX_CONTEXT_ITEMS)
                .map(|item| item["name"].clone())
                .collect()
        };
        secrets::redacted_json(json!({
            "server": inventory.name,
            "instructions": inventory.instructions.as_deref().map(|instructions| text::excerpt(instructions, 2000)),
            "resources": names(&inventory.resources),
            "prompts": names(&inventory.prompts),
            "tools": tools.iter().map(|tool| describe_tool(tool)).collect::<Value>(),
        }))
    }

    fn read_answer(&self, reply: &str) -> Answer {
        let mut answer = Answer::default();
        let Some(cases) = json::objects_in(reply).find_map(|(_, object)| object["cases"].as_array().cloned()) else {
            answer.rejections.push(Rejection::NoCases);
            return answer;
        };
        for case in cases {
            match self.read_case(case) {
                Ok(draft) => answer.drafts.push(draft),
                Err(rejection) => answer.rejections.push(rejection),
            }
        }
        answer
    }

    fn read_case(&self, case: Value) -> Result<Draft, Rejection> {
        let proposal: Proposal = serde_json::from_value(case).map_err(Rejection::WrongForm)?;
        let flawed = |flaw| Rejection::Flawed {
            message: proposal.user_message.clone(),
            flaw,
        };
        let draft = proposal.check(&self.inventory.tools).map_err(flawed)?;
        let policy = &self.inventory.server.policy;
        for tool in &self.inventory.tools {
            if draft.tools.contains(&tool.name) && (policy.deny.includes(&tool.name) || !policy.shows(tool)) {
                return Err(flawed(Flaw::ForbiddenTool(tool.name.clone())));
            }
        }
        Ok(draft)
    }
}

fn describe_tool(tool: &Tool) -> Value {
    json!({"name": tool.name, "description": text::excerpt(tool.description(), 1000), "inputSchema": tool.input_schema()})
}

fn batches<'t>(tools: &[&'t Tool]) -> Vec<Vec<&'t Tool>> {
    let mut batches: Vec<Vec<&Tool>> = Vec::new();
    let mut batch_chars = 0;
    for tool in tools {
        let chars = describe_tool(tool).to_string().len();
        match batches.last_mut() {
            Some(batch) if batch.len() < BATCH_TOOLS && batch_chars + chars <= BATCH_CHARS => {
                batch.push(tool);
                batch_chars += chars;
            }
            _ => {
                batches.push(vec![tool]);
                batch_chars = chars;
            }
        }
    }
    batches
}

/// The names of the tools that no draft uses.
fn uncovered(tools: &[&Tool], drafts: &[Draft]) -> Vec<String> {
    let names = tools.iter().map(|tool| &tool.name);
    names
        .filter(|name| !drafts.iter().any(|draft| draft.tools.contains(name)))
        .cloned()
        .collect()
}

fn repair_request(rejections: &[Rejection], uncovered: &[String]) -> String {
    let mut request = "Answer in the same form, with only these cases:".to_owned();
    for rejection in rejections {
        request += &format!("\n- Repair {rejection}");
    }
    for name in uncovered {
        request += &format!("\n- Add a case for `{name}`");
    }
    secrets::redact(&request).into_owned()
}

fn add_distinct(drafts: &mut Vec<Draft>, more: Vec<Draft>) {
    for draft in more {
        if !drafts.iter().any(|known| is_same_case(known, &draft)) {
            drafts.push(draft);
        }
    }
}

fn is_same_case(one: &Draft, other: &Draft) -> bool {
    let message = |draft: &Draft| text::excerpt(&json::as_text(&draft.case["user_message"]).to_lowercase(), 300);
    one.tools == other.tools && strsim::normalized_levenshtein(&message(one), &message(other)) >= SAME_MESSAGE
}
