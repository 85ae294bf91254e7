//! Drafts one case after another: tries its calls out, has it worded, and proves it.

use std::collections::BTreeSet;

use futures_util::{StreamExt, stream};

use super::assignment::{Assignment, CaseKind};
use super::conversation::Conversation;
use super::first_calls::{Batch, has_twin};
use super::flaw::Flaw;
use super::interview::{Author, Interview};
use super::made_call::Sender;
use super::proof::prove;
use super::toolset::ToolSet;
use super::tried::Tried;
use super::tryout::Tryout;
use super::wording::Brief;
use crate::author::generate::explore::{Calls, Operation, Prober};
use crate::author::generate::options::{Draft, GenerateOptions};
use crate::author::generate::summary::{Dropped, Proof};
use crate::mcp::Tool;
use crate::suite::file::{Problem, Problems};
use crate::util::json;

const BATCHES_IN_FLIGHT: usize = 4;
/// A model that fails this often in a row is not asked again.
const MAX_MODEL_FAILURES: usize = 3;
const MAX_REASONS_SHOWN: usize = 5;

pub struct ModelDrafter<'a> {
    pub author: Author<'a>,
    pub options: &'a GenerateOptions<'a>,
    pub operations: &'a [Operation],
    /// Hears how many tasks are done, and of how many.
    pub on_progress: &'a dyn Fn(usize, usize),
}

#[derive(Default)]
pub struct ModelDrafts {
    pub drafts: Vec<Draft>,
    pub dropped: Vec<Dropped>,
    pub called: BTreeSet<String>,
    pub notes: Vec<String>,
    /// The tools that made records which no tool removes.
    left_records: BTreeSet<String>,
    model_failures: usize,
    done: usize,
}

impl ModelDrafter<'_> {
    /// Fails if the model never answers, or if all its drafts are dropped.
    pub async fn draft(&self) -> Result<ModelDrafts, Problems> {
        let options = self.options;
        let inventory = self.author.inventory;
        let tools = ToolSet::new(inventory, options.calls);
        let mut wanted = options.tools(inventory);
        wanted.retain(|tool| inventory.server.policy.shows(tool));
        wanted.sort_by_key(|tool| !options.is_in_focus(&tool.name, tool.description()));
        wanted.truncate(options.max_cases());

        let mut all = ModelDrafts::default();
        let mut assignments = Assignment::all(&self.callable(&wanted, &tools, &mut all.notes), &tools);
        let mut batches = Batch::all(&wanted, &tools);
        if let Some(existing) = options.existing {
            assignments.retain(|assignment| !assignment.goals.is_empty());
            batches.retain(|batch| batch.is_missing_from(existing.suite));
        }
        let total = assignments.len() + batches.len();
        (self.on_progress)(0, total);
        // One at a time, since another draft's write would show in this one's end state.
        for assignment in &assignments {
            if self.is_over(&all) {
                break;
            }
            let outcome = Box::pin(self.conversation(assignment, &tools, &mut all)).await;
            let draft = self.note(outcome, assignment.label(), total, &mut all)?;
            all.drafts.extend(draft);
        }
        self.first_calls(&batches, &tools, total, &mut all).await?;
        if all.drafts.is_empty() && !all.dropped.is_empty() {
            return Err(nothing_kept(&all.dropped).into());
        }
        if !all.left_records.is_empty() {
            let tools = Vec::from_iter(all.left_records.iter().map(String::as_str)).join(", ");
            all.notes.push(format!(
                "No way was found to remove what these tools make, in drafting and in each run: {tools}."
            ));
        }
        if all.model_failures >= MAX_MODEL_FAILURES {
            let note =
                "Drafting stopped early, since the model kept failing; --update drafts for the tools that are left.";
            all.notes.push(note.to_owned());
        }
        Ok(all)
    }

    /// The tools whose conversations can be proven with the calls that are allowed.
    fn callable<'t>(&self, wanted: &[&'t Tool], tools: &ToolSet, notes: &mut Vec<String>) -> Vec<&'t Tool> {
        if self.options.calls == Calls::None {
            notes.push(
                "Only first-call cases are drafted, since a conversation cannot be proven under --no-calls.".to_owned(),
            );
            return Vec::new();
        }
        let mut callable = wanted.to_vec();
        callable.retain(|tool| self.options.includes_writes || tools.reads(tool));
        if callable.len() < wanted.len() {
            notes
                .push("Tools that may write get no conversation, since proving one needs --include-writes.".to_owned());
        }
        callable
    }

    fn is_over(&self, all: &ModelDrafts) -> bool {
        all.drafts.len() >= self.options.max_cases() || all.model_failures >= MAX_MODEL_FAILURES
    }

    /// Counts a finished task, and keeps the reason if nothing came of it.
    fn note<T>(
        &self,
        outcome: Result<T, Flaw>,
        label: String,
        total: usize,
        all: &mut ModelDrafts,
    ) -> Result<Option<T>, Problems> {
        let is_model_failure = matches!(outcome, Err(Flaw::Model(_)));
        all.model_failures = if is_model_failure { all.model_failures + 1 } else { 0 };
        if let Err(flaw) = &outcome {
            if is_model_failure && !self.author.has_answered.get() {
                return Err(Problem::new(flaw.to_string()).into());
            }
            let reason = flaw.to_string();
            all.dropped.push(Dropped { label, reason });
        }
        all.done += 1;
        (self.on_progress)(all.done, total);
        Ok(outcome.ok())
    }

    async fn first_calls<'t>(
        &self,
        batches: &[Batch<'t>],
        tools: &ToolSet<'t>,
        total: usize,
        all: &mut ModelDrafts,
    ) -> Result<(), Problems> {
        if self.is_over(all) {
            return Ok(());
        }
        // What is left of `--count` is shared out evenly.
        let room = self.options.max_cases() - all.drafts.len();
        let share = room.div_ceil(batches.len().max(1));
        let in_flight = if self.author.is_small() || self.options.count.is_some() {
            1
        } else {
            BATCHES_IN_FLIGHT
        };
        let mut outcomes = stream::iter(batches)
            .map(async |batch| (batch.label(), batch.draft(&self.author, tools, share).await))
            .buffered(in_flight);
        while !self.is_over(all)
            && let Some((label, outcome)) = outcomes.next().await
        {
            let Some(outcome) = self.note(outcome, label, total, all)? else {
                continue;
            };
            all.dropped.extend(outcome.dropped);
            for draft in outcome.drafts {
                if has_twin(&draft, &all.drafts) {
                    let reason = Flaw::Duplicate.to_string();
                    all.dropped.push(Dropped {
                        label: draft.label,
                        reason,
                    });
                } else {
                    all.drafts.push(draft);
                }
            }
        }
        Ok(())
    }

    /// A draft that fails its proof is begun anew once, with the error.
    async fn conversation<'t>(
        &self,
        assignment: &Assignment<'t>,
        tools: &ToolSet<'t>,
        all: &mut ModelDrafts,
    ) -> Result<Draft, Flaw> {
        let mut interview = self.author.interview(&tools.shown_for(&assignment.goals));
        let needs_work = assignment.kind != CaseKind::Refusal;
        let first = self.write(assignment, tools, &mut interview, all).await?;
        let Err(flaw) = prove(self.options.access, &first.case, needs_work).await else {
            return Ok(first);
        };
        interview.send_back(flaw)?;
        interview.tell("Begin the case again, as if none of your calls had been made.".to_owned());
        let second = self.write(assignment, tools, &mut interview, all).await?;
        prove(self.options.access, &second.case, needs_work).await?;
        Ok(second)
    }

    async fn write<'t>(
        &self,
        assignment: &Assignment<'t>,
        tools: &ToolSet<'t>,
        interview: &mut Interview<'_>,
        all: &mut ModelDrafts,
    ) -> Result<Draft, Flaw> {
        let options = self.options;
        let try_out = async |prober: &mut Prober<'_>| {
            let operations = self.operations;
            let tryout = Tryout {
                sender: Sender { prober, operations },
                tools,
                assignment,
                includes_writes: options.includes_writes,
                tried: Tried::new(),
            };
            tryout.run(interview, &mut all.left_records).await
        };
        let (tried, called) = Prober::with(options.access, self.author.inventory, options.calls, try_out).await;
        all.called.extend(called);
        let tried = tried?;

        let messages = all
            .drafts
            .iter()
            .map(|draft| json::as_text(&draft.case["user_message"]).into_owned());
        let taken: Vec<String> = messages.collect();
        let brief = &Brief::new(assignment, &tried)?;
        let words = &brief.ask(interview, &tools.all, &taken).await?;
        let conversation = Conversation { brief, words, tools };
        if conversation.is_new_id_lost() {
            all.left_records
                .extend(assignment.goals.last().map(|tool| tool.name.clone()));
        }
        Ok(Draft {
            label: conversation.label(),
            tools: assignment.goals.iter().map(|tool| tool.name.clone()).collect(),
            rank: usize::from(assignment.kind != CaseKind::Request),
            case: conversation.case(),
            proof: if interview.was_repaired() {
                Proof::Repaired
            } else {
                Proof::Passed
            },
        })
    }
}

fn nothing_kept(dropped: &[Dropped]) -> Problem {
    let mut message = "the model drafted no case that can be used:".to_owned();
    for Dropped { label, reason } in dropped.iter().take(MAX_REASONS_SHOWN) {
        message += &format!("\n{label}: {reason}");
    }
    Problem::new(message).help("try another --model, or --no-model for plain steps")
}
