//! Has the model find a case's calls on the live server, one at a time, so that it sees each result and each error.

use std::collections::BTreeSet;

use serde_json::Value;

use super::assignment::{Assignment, CaseKind};
use super::end_state::Comparison;
use super::flaw::Flaw;
use super::forms::ProposedCall;
use super::interview::Interview;
use super::made_call::{MadeCall, Sender, values_of};
use super::toolset::ToolSet;
use super::tried::{Tried, TriedCall};
use super::{cleanup, names};
use crate::author::generate::explore::Reply;
use crate::mcp::Tool;
use crate::record::Effect;
use crate::util::json::{self, sample};

/// Calls that prepare for one tool of the solution.
const MAX_PREPARATIONS: usize = 5;
/// Reading calls that are made before and after a write.
const MAX_CHECKS: usize = 5;
const SEARCH_KEYS: [&str; 5] = ["keyword", "q", "query", "search", "term"];

pub struct Tryout<'a, 'b, 'p> {
    pub sender: Sender<'b, 'p>,
    pub tools: &'b ToolSet<'a>,
    pub assignment: &'b Assignment<'a>,
    pub includes_writes: bool,
    pub tried: Tried<'a>,
}

impl<'a> Tryout<'a, '_, '_> {
    /// Whatever the outcome, the records are removed again where a tool allows it. `left` gets the tools of the others.
    pub async fn run(mut self, interview: &mut Interview<'_>, left: &mut BTreeSet<String>) -> Result<Tried<'a>, Flaw> {
        let outcome = self.find_calls(interview).await;
        for made in self.tried.setup.iter().chain(&self.tried.solution).rev() {
            if let Some((tool, arguments)) = &made.removal {
                // The solution may have removed the record already.
                self.sender.send(tool, arguments.clone()).await;
            } else if self.tools.creates(made.call.tool) {
                left.insert(made.call.tool.name.clone());
            }
        }
        outcome.map(|()| self.tried)
    }

    async fn find_calls(&mut self, interview: &mut Interview<'_>) -> Result<(), Flaw> {
        for goal in &self.assignment.goals {
            self.reach(goal, interview).await?;
        }
        Ok(())
    }

    fn may_prepare(&self) -> bool {
        self.includes_writes && self.assignment.kind != CaseKind::ErrorRecovery && self.tried.solution.is_empty()
    }

    /// Asks for calls until one of `goal` has gone as it should.
    async fn reach(&mut self, goal: &'a Tool, interview: &mut Interview<'_>) -> Result<(), Flaw> {
        let mut preparations = 0;
        let mut has_failed = false;
        while preparations <= MAX_PREPARATIONS {
            let (question, offered) = self.next_question(goal, has_failed || !interview.author.is_small());
            let form = interview.author.enforcement.call(&offered);
            let proposed: ProposedCall = interview.ask(&question, &form).await?;
            let (tool, arguments) = match proposed.read(&offered).and_then(|call| self.admit(call, interview)) {
                Ok(call) => call,
                Err(flaw) => {
                    interview.send_back(flaw)?;
                    has_failed = true;
                    continue;
                }
            };
            let is_goal = tool.name == goal.name && !self.lacks_record();
            match self.make(tool, arguments, is_goal, interview).await? {
                Some(flaw) => {
                    interview.send_back(flaw)?;
                    has_failed = true;
                }
                None if is_goal => return Ok(()),
                None => {
                    preparations += 1;
                    has_failed = false;
                }
            }
        }
        Err(Flaw::NeverCalled(goal.name.clone()))
    }

    /// The tools that can make the record on which the solution works.
    fn creators(&self) -> Vec<&'a Tool> {
        let Some(last) = self.assignment.goals.last() else {
            return Vec::new();
        };
        let mut creators = self.tools.shown_for(&self.assignment.goals);
        creators.retain(|tool| self.tools.creates(tool) && tool.name != last.name && !names::requires_id(tool));
        let makes_its_record = |tool: &&Tool| {
            let is_about = |name: &String| names::share_noun(name, &tool.name);
            let is_its_noun = is_about(&last.name) && !self.tools.creates(last);
            is_its_noun || names::required_locators(last).iter().any(is_about)
        };
        if creators.iter().any(makes_its_record) {
            creators.retain(makes_its_record);
        } else if !names::requires_id(last) && (self.tools.reads(last) || self.tools.creates(last)) {
            creators.clear();
        }
        creators
    }

    fn lacks_record(&self) -> bool {
        self.may_prepare() && self.tried.setup.is_empty() && !self.creators().is_empty()
    }

    /// The question, and the tools that may answer it. A small model gets a choice only after a mistake.
    fn next_question(&self, goal: &'a Tool, has_choice: bool) -> (String, Vec<&'a Tool>) {
        let marker = &self.tried.records.marker;
        let name = &goal.name;
        if self.assignment.kind == CaseKind::ErrorRecovery {
            let question = format!("Give a call of `{name}` that asks for something which does not exist.");
            return (question, vec![goal]);
        }
        if self.lacks_record() {
            let last = self.assignment.goals.last().map_or(name, |last| &last.name);
            let question = format!(
                "The case is about `{last}`. First give a call that creates a record for it. If the record has a name, end it with {marker}."
            );
            return (question, self.creators());
        }
        let mut question = format!("Give a call of `{name}` with realistic values that will succeed.");
        if !self.tried.setup.is_empty() {
            question += " Use the record that you created.";
        } else if !self.tools.reads(goal) {
            question += &format!(" If it makes a record with a name, end that with {marker}.");
        }
        if !has_choice {
            return (question, vec![goal]);
        }
        question += " If another call has to come first, give that one.";
        let mut offered = self.tools.shown_for(&self.assignment.goals);
        offered.retain(|tool| tool.name == *name || self.tools.reads(tool) || self.may_prepare());
        (question, offered)
    }

    /// The call as it may be sent.
    fn admit(
        &self,
        (tool, mut arguments): (&'a Tool, Value),
        interview: &Interview,
    ) -> Result<(&'a Tool, Value), Flaw> {
        if let Some(address) = self.invented_address(&arguments, interview) {
            return Err(Flaw::InventedAddress(address));
        }
        let records = &self.tried.records;
        let effect = self.tools.effect(tool, &arguments);
        if effect == Effect::Reads {
            return Ok((tool, arguments));
        }
        if !self.includes_writes || self.tools.reads(tool) {
            return Err(Flaw::MayWrite(tool.name.clone()));
        }
        if self.tools.creates(tool) {
            records.mark(tool, &mut arguments);
        }
        if !records.admits(tool, &arguments, effect) {
            return Err(Flaw::ForeignRecord(tool.name.clone()));
        }
        Ok((tool, arguments))
    }

    /// A model must not send the server to a host of its own choosing.
    fn invented_address(&self, arguments: &Value, interview: &Interview) -> Option<String> {
        let observations = &interview.author.findings.observations;
        let transcript = self.tried.transcript();
        values_of(arguments).into_iter().find_map(|(pointer, value)| {
            let text = value.as_str()?;
            let key = names::key_of(&pointer);
            let is_address =
                text.contains("://") || sample::is_host_like(key) || sample::is_url_like(key, &Value::Null);
            let is_known =
                transcript.contains(text) || observations.iter().any(|seen| seen.reply.content().contains(text));
            (is_address && !is_known).then(|| text.to_owned())
        })
    }

    /// Makes a call and keeps it. The inner flaw is one that the model can repair.
    async fn make(
        &mut self,
        tool: &'a Tool,
        arguments: Value,
        is_goal: bool,
        interview: &mut Interview<'_>,
    ) -> Result<Option<Flaw>, Flaw> {
        let writes = self.tools.effect(tool, &arguments) != Effect::Reads;
        let mut readings = Vec::new();
        if is_goal && writes {
            readings = self.read_before(tool, &arguments, interview).await?;
        }
        let call = self.sender.send(tool, arguments).await;
        if call.broke_down() {
            let tool = tool.name.clone();
            return Err(Flaw::Server { tool, error: call.text });
        }
        match (call.is_refused(), self.assignment.kind == CaseKind::ErrorRecovery) {
            (false, true) => return Ok(Some(Flaw::NotRefused(tool.name.clone()))),
            (true, false) => {
                let tool = tool.name.clone();
                return Ok(Some(Flaw::Refused { tool, error: call.text }));
            }
            _ => {}
        }
        let outcome = Value::from(interview.author.excerpt(&call.outcome()));
        interview.tell(format!("`{}` with {} gave {outcome}", tool.name, call.arguments));
        let tried = self.note_record(call, writes);
        if is_goal {
            self.tried.solution.push(tried);
            self.read_after(readings).await?;
        } else if writes {
            self.tried.setup.push(tried);
        }
        Ok(None)
    }

    fn note_record(&mut self, call: MadeCall<'a>, writes: bool) -> TriedCall<'a> {
        let mut minted = None;
        let mut removal = None;
        if writes && self.tools.creates(call.tool) {
            let records = &mut self.tried.records;
            minted = records.learn(&call, self.tools.takes_numbers_for_ids(call.tool));
            let id = minted.map(|index| &records.ids[index].value);
            removal = cleanup::removal(&call, id, self.tools, records);
        }
        TriedCall {
            call,
            writes,
            minted,
            removal,
        }
    }

    /// Makes the reading calls that may show a write which is yet to come: the model's choice, and the obvious ones.
    async fn read_before(
        &mut self,
        tool: &'a Tool,
        arguments: &Value,
        interview: &mut Interview<'_>,
    ) -> Result<Vec<MadeCall<'a>>, Flaw> {
        let mut readers = self.tools.shown_for(&self.assignment.goals);
        readers.retain(|reader| self.tools.reads(reader));
        if readers.is_empty() {
            return Ok(Vec::new());
        }
        let question = format!(
            "`{}` will be called with {arguments}. Give a reading call that will show afterwards whether that worked.",
            tool.name
        );
        let form = interview.author.enforcement.call(&readers);
        let chosen: ProposedCall = interview.ask(&question, &form).await?;
        let mut checks = Vec::from_iter(chosen.read(&readers).and_then(|call| self.admit(call, interview)));

        let marker = &self.tried.records.marker;
        let mut planned = MadeCall::new(tool, arguments.clone(), Reply::default());
        if arguments.to_string().contains(marker) {
            // A search finds a new record by its marker.
            for key in SEARCH_KEYS.into_iter().filter(|key| arguments[key].is_null()) {
                planned.arguments[key] = marker.as_str().into();
            }
        }
        let id = self.tried.records.ids.first().map(|id| &id.value);
        for reader in self
            .tools
            .related(tool)
            .into_iter()
            .filter(|reader| self.tools.reads(reader))
        {
            let Some(filled) = cleanup::arguments_from(reader, &planned, id) else {
                continue;
            };
            let is_new = checks
                .iter()
                .all(|(known, given)| known.name != reader.name || !json::equal(given, &filled));
            if is_new && checks.len() < MAX_CHECKS {
                checks.extend(self.admit((reader, filled), interview));
            }
        }
        // A list of all records may have this one on its first page today, and not tomorrow.
        checks.sort_by_key(|(reader, arguments)| {
            let is_own = |(pointer, value): &(String, &Value)| self.tried.records.owns(reader, pointer, value);
            !values_of(arguments).iter().any(is_own)
        });
        let mut readings = Vec::new();
        for (reader, arguments) in checks {
            readings.push(self.sender.send(reader, arguments).await);
        }
        Ok(readings)
    }

    /// Makes them again, and keeps the first that shows the write.
    async fn read_after(&mut self, readings: Vec<MadeCall<'a>>) -> Result<(), Flaw> {
        let tried = &self.tried;
        let Some(write) = tried.solution.last().filter(|last| last.writes) else {
            return Ok(());
        };
        let earlier: Vec<&MadeCall> = tried.setup.iter().map(|earlier| &earlier.call).collect();
        for before in &readings {
            let after = self.sender.send(before.tool, before.arguments.clone()).await;
            let comparison = Comparison {
                write: &write.call,
                before,
                after: &after,
                records: &tried.records,
                earlier: &earlier,
                new_id: write.minted.map(|index| &tried.records.ids[index].value),
            };
            if let Some(end_state) = comparison.end_state() {
                self.tried.check = Some((after, end_state));
                return Ok(());
            }
        }
        // A server that cannot be read leaves nothing to verify.
        if self.tools.all.iter().any(|tool| self.tools.reads(tool)) {
            return Err(Flaw::NoVisibleChange(write.call.tool.name.clone()));
        }
        Ok(())
    }
}
