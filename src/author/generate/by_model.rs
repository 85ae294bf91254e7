//! Conversational cases from a model, a batch of tools at a time.

use futures_util::{StreamExt, stream};
use serde_json::{Value, json};

use super::proposal::Proposal;
use super::{Draft, GenerateOptions, proposal};
use crate::llm::prompts::{Prompt, Prompts};
use crate::llm::{Message, ModelError, ModelSession, Request};
use crate::mcp::Tool;
use crate::record::Role;
use crate::servers::ServerInventory;
use crate::util::{json, secrets, text};

const BATCH_TOOLS: usize = 8;
const BATCH_CHARS: usize = 12_000;
const BATCHES_IN_FLIGHT: usize = 4;
/// How many resources and prompts the model is told of.
const MAX_CONTEXT_ITEMS: usize = 20;
/// Messages that are this alike, and need the same tools, are one case.
const SAME_MESSAGE: f64 = 0.9;

pub struct Drafter<'a> {
    pub offer: &'a ServerInventory,
    pub generate_options: &'a GenerateOptions<'a>,
    pub session: &'a ModelSession<'a>,
    pub prompts: &'a Prompts,
    /// Small local models go on until they are cut off. Their servers enforce `maxItems`, which not every API takes.
    pub bounds_lists: bool,
    /// Hears how many tools are done, and of how many.
    pub progress: &'a dyn Fn(usize, usize),
}

fn brief(tool: &Tool) -> Value {
    json!({"name": tool.name, "description": text::excerpt(tool.description(), 1000), "inputSchema": tool.input_schema()})
}

fn batches<'t>(tools: &[&'t Tool]) -> Vec<Vec<&'t Tool>> {
    let (mut batches, mut size): (Vec<Vec<&Tool>>, _) = (Vec::new(), 0);
    for tool in tools {
        let own = brief(tool).to_string().len();
        match batches.last_mut().filter(|batch| batch.len() < BATCH_TOOLS && size + own <= BATCH_CHARS) {
            Some(batch) => batch.push(tool),
            None => (size, ()) = (0, batches.push(vec![tool])),
        }
        size += own;
    }
    batches
}

impl Drafter<'_> {
    /// The drafts, and notes on what was dropped. An error means that no batch got an answer.
    pub async fn draft(&self) -> Result<(Vec<Draft>, Vec<String>), String> {
        let mut tools = self.generate_options.tools(self.offer);
        tools.retain(|tool| self.offer.server.policy.shows(tool));
        tools.sort_by_key(|tool| !self.generate_options.is_in_focus(&tool.definition));
        tools.truncate(self.generate_options.count.unwrap_or(usize::MAX));
        let system = self.prompts.render(
            Prompt::Generate,
            None,
            &json!({"focus": self.generate_options.focus.unwrap_or_default()}),
        )?;
        let (batches, system) = (batches(&tools), &system);
        let mut answers = stream::iter(&batches)
            .map(async |batch| (batch, self.batch(system, batch).await))
            .buffered(BATCHES_IN_FLIGHT);
        let (mut drafts, mut notes, mut done, mut failures) = (Vec::<Draft>::new(), Vec::new(), 0, Vec::new());
        (self.progress)(0, tools.len());
        while let Some((batch, outcome)) = answers.next().await {
            done += batch.len();
            (self.progress)(done, tools.len());
            let (kept, dropped) = outcome.unwrap_or_else(|error| {
                failures.push(error.to_string());
                (Vec::new(), vec![format!("the model gave nothing for {}: {error}", text::count(batch.len(), "tool"))])
            });
            notes.extend(dropped);
            for draft in kept {
                let message =
                    |draft: &Draft| text::excerpt(&json::as_text(&draft.case["user_message"]).to_lowercase(), 300);
                if !drafts.iter().any(|known| {
                    known.tools == draft.tools
                        && strsim::normalized_levenshtein(&message(known), &message(&draft)) >= SAME_MESSAGE
                }) {
                    drafts.push(draft);
                }
            }
        }
        if let Some(failure) = failures.first().filter(|_| failures.len() == batches.len()) {
            return Err(format!("the model failed: {failure}"));
        }
        let bare: Vec<&str> = tools
            .iter()
            .map(|tool| tool.name.as_str())
            .filter(|name| drafts.iter().all(|draft| !draft.tools.iter().any(|used| used == name)))
            .collect();
        notes.extend(
            (!bare.is_empty()).then(|| {
                format!("no case covers {}; --update tries those again", text::excerpt(&bare.join(", "), 300))
            }),
        );
        notes.dedup();
        Ok((drafts, notes))
    }

    /// Asks for a batch's cases, and once more for those that cannot be used.
    async fn batch(&self, system: &str, tools: &[&Tool]) -> Result<(Vec<Draft>, Vec<String>), ModelError> {
        let (offer, names) = (self.offer, tools.iter().map(|tool| tool.name.as_str()).collect::<Vec<_>>());
        let named =
            |items: &[Value]| items.iter().take(MAX_CONTEXT_ITEMS).map(|item| item["name"].clone()).collect::<Value>();
        let server = json!({
            "server": offer.name,
            "instructions": offer.instructions.as_deref().map(|instructions| text::excerpt(instructions, 2000)),
            "resources": named(&offer.resources),
            "prompts": named(&offer.prompts),
            "tools": tools.iter().map(|tool| brief(tool)).collect::<Value>(),
        });
        let most_cases =
            (tools.len() + proposal::KINDS.len() - 1).min(self.generate_options.count.unwrap_or(usize::MAX));
        let (schema, mut messages) = (
            secrets::redacted_json(proposal::schema(&names, self.bounds_lists.then_some(most_cases))),
            vec![Message::User(secrets::redacted_json(server).to_string())],
        );
        let (mut kept, mut faults) = (Vec::<Draft>::new(), Vec::new());
        for is_repair in [false, true] {
            let reply = match self
                .session
                .ask(Role::Agent, Request { schema: Some(&schema), ..Request::new(system, &messages) })
                .await
            {
                Err(_) if !kept.is_empty() => break,
                reply => reply?,
            };
            let (kept_before, earlier) = (kept.len(), std::mem::take(&mut faults));
            match json::objects_in(&reply.text).find_map(|(_, object)| object["cases"].as_array().cloned()) {
                Some(cases) => cases.into_iter().for_each(|case| {
                    self.check(case).map_or_else(|fault| faults.push(fault), |draft| kept.push(draft))
                }),
                None => faults.push("an answer, since it is not a JSON object with `cases`".to_owned()),
            }
            let bare: Vec<&str> = names
                .iter()
                .copied()
                .filter(|name| kept.iter().all(|draft| !draft.tools.iter().any(|used| used == name)))
                .collect();
            if is_repair {
                // What the model did not send again is dropped too.
                let answered = kept.len() - kept_before + faults.len();
                faults.extend(earlier.into_iter().skip(answered));
            } else if faults.is_empty() && bare.is_empty() {
                break;
            }
            let generate_options = faults
                .iter()
                .map(|fault| format!("- Repair {fault}"))
                .chain(bare.iter().map(|name| format!("- Add a case for `{name}`")));
            let again = format!(
                "Answer in the same form, with only these cases:\n{}",
                generate_options.collect::<Vec<_>>().join("\n")
            );
            messages.extend([Message::Assistant(reply), Message::User(secrets::redact(&again).into_owned())]);
        }
        Ok((kept, faults.into_iter().map(|fault| format!("dropped {fault}")).collect()))
    }

    fn check(&self, case: Value) -> Result<Draft, String> {
        let proposal: Proposal = serde_json::from_value(case).map_err(|error| {
            format!("a case, since it has the wrong form: {}", text::excerpt(&error.to_string(), 200))
        })?;
        let policy = &self.offer.server.policy;
        let is_usable =
            |draft: Draft| match self.offer.tools.iter().find(|tool| {
                draft.tools.contains(&tool.name) && (policy.deny.includes(&tool.name) || !policy.shows(tool))
            }) {
                Some(tool) => Err(format!("the agent may not use `{}`", tool.name)),
                None => Ok(draft),
            };
        proposal
            .check(&self.offer.tools)
            .and_then(is_usable)
            .map_err(|why| format!("the case \"{}\", since {why}", text::excerpt(&proposal.user_message, 80)))
    }
}
