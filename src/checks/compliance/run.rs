//! The examination of one server in one revision: which probes run, and on which connection.

use std::cell::OnceCell;
use std::rc::Rc;
use std::time::Duration;

use tokio::time::timeout;

use super::rule_results::{Outcome, OutcomeKind, RuleResults};
use super::{ComplianceOptions, probes, watch};
use crate::catalogue::compliance;
use crate::catalogue::compliance::Rule;
use crate::mcp::{Listing, Tool};
use crate::record::{Revision, Transport};
use crate::servers::probe::{Answer, Cut, Pages, ProbeIdentity, ProbeSession, ProbeTarget, QuestionOptions, Record};

pub struct ComplianceRun<'a> {
    pub probe_target: &'a ProbeTarget<'a>,
    pub options: &'a ComplianceOptions<'a>,
    pub revision: Revision,
    pub rule_results: RuleResults,
    /// The first connection, whose greeting says what the server declares.
    pub first: OnceCell<Rc<Record>>,
    pub lists: OnceCell<Vec<Pages>>,
}

impl<'a> ComplianceRun<'a> {
    pub fn new(probe_target: &'a ProbeTarget<'a>, options: &'a ComplianceOptions<'a>, revision: Revision) -> Self {
        Self {
            probe_target,
            options,
            revision,
            rule_results: RuleResults::default(),
            first: OnceCell::new(),
            lists: OnceCell::new(),
        }
    }

    pub fn transport(&self) -> Transport {
        self.probe_target.transport.get()
    }

    pub fn applies(&self, rule: &Rule) -> bool {
        rule.exemption(self.revision, self.transport()).is_none()
    }

    pub fn wants(&self, id: &str) -> bool {
        compliance::rules().any(|rule| rule.id == id && self.options.selects(rule) && self.applies(rule))
    }

    pub fn declares(&self, capability: &str) -> bool {
        self.first.get().is_some_and(|first| first.declares(capability))
    }

    pub fn pages(&self, listing: Listing) -> Option<&Pages> {
        self.lists.get()?.iter().find(|pages| pages.listing == listing)
    }

    pub fn items(&self, listing: Listing) -> &[serde_json::Value] {
        self.pages(listing).map_or(&[], |pages| &pages.items)
    }

    /// A list that the server is known to serve.
    pub fn served_list(&self) -> Option<&'static str> {
        let is_served = |pages: &&Pages| pages.answers[0].success().is_some();
        self.lists.get()?.iter().find(is_served).map(|pages| pages.listing.method())
    }

    /// Of these tools, those that probes may call.
    pub fn callable(&self, listed: &[serde_json::Value]) -> Vec<Tool> {
        let (policy, guard) = (&self.probe_target.server.policy, self.options.guard);
        let is_allowed =
            |tool: &Tool| !guard.read_only && (policy.allow.includes(&tool.name) || guard.allow.includes(&tool.name));
        Tool::read_all_where(listed, |tool| {
            let is_barred = policy.deny.includes(&tool.name) || self.options.flags.excluded_tools.includes(&tool.name);
            !is_barred && (policy.only_reads(tool) || is_allowed(tool))
        })
    }

    /// The connections that were made in this revision.
    pub fn records(&self) -> Vec<Rc<Record>> {
        self.probe_target
            .records
            .borrow()
            .iter()
            .filter(|record| record.revision.get() == Some(self.revision))
            .cloned()
            .collect()
    }

    pub fn lane(&self, probe_identity: ProbeIdentity) -> ProbeSequence<'_> {
        ProbeSequence { run: self, probe_identity, session: None }
    }

    /// `earlier` are the connections on which the revision was found.
    pub async fn run(&self, first: ProbeSession, earlier: &[Rc<Record>]) {
        let _ = self.first.set(first.record.clone());
        let mut main = ProbeSequence { session: Some(Rc::new(first)), ..self.lane(self.probe_target.probe_identity()) };
        let (mut calls, mut rough) =
            (self.lane(self.probe_target.probe_identity()), self.lane(self.probe_target.probe_identity()));
        if !Box::pin(probes::messages::pulse(&mut main)).await {
            return main.close().await;
        }
        Box::pin(probes::lists::survey(&mut main)).await;
        // Processes overlap to save time, if the server lets two run. On HTTP one probe's crash would hit the others.
        let limit = (self
            .first
            .get()
            .and_then(|first| first.server_info.get())
            .map_or(Duration::ZERO, |server_info| server_info.took)
            * 4)
        .max(Duration::from_secs(2));
        let overlaps = self.transport() == Transport::Stdio
            && timeout(limit, rough.session()).await.is_ok_and(|opened| opened.is_ok());
        let main = Box::pin(probes::ordinary(main));
        let calls = Box::pin(async {
            if self.options.makes_calls() {
                probes::calls::run(&mut calls).await;
            }
        });
        let rough = Box::pin(probes::rough(rough));
        if overlaps {
            tokio::join!(main, calls, rough);
        } else {
            main.await;
            calls.await;
            rough.await;
        }
        watch::all(self, earlier);
    }
}

/// Runs probes one after another, on a connection that is replaced when a probe has ruined it.
pub struct ProbeSequence<'a> {
    pub run: &'a ComplianceRun<'a>,
    probe_identity: ProbeIdentity,
    session: Option<Rc<ProbeSession>>,
}

impl ProbeSequence<'_> {
    pub async fn session(&mut self) -> Result<Rc<ProbeSession>, String> {
        if let Some(session) = &self.session {
            return Ok(session.clone());
        }
        let opened = Box::pin(self.run.probe_target.open(self.run.revision, &self.probe_identity)).await;
        let session = opened.map_err(|refusal| format!("no new connection could be opened: {refusal}"))?;
        session.learn_tools(self.run.items(Listing::Tools));
        Ok(self.session.insert(Rc::new(session)).clone())
    }

    pub async fn close(&mut self) {
        if let Some(session) = self.session.take() {
            session.close().await;
        }
    }

    /// Closes after a stdio server has had the time to flush its output, unless it is still at work.
    pub async fn drain(&mut self) {
        let is_idle = |session: &&Rc<ProbeSession>| session.answers.borrow().iter().all(|answer| !answer.is_silence());
        if let Some(session) = self.session.as_ref().filter(is_idle) {
            session.drain().await;
        }
        self.close().await;
    }

    /// Runs the probe of a rule, if that rule is wanted.
    pub async fn probe(&mut self, id: &'static str, probe: impl AsyncFnOnce(&ProbeSession) -> Outcome) {
        if self.run.wants(id) {
            self.run(id, probe).await;
        }
    }

    /// Runs a probe that several rules depend on. A crash or a hang counts against `id`.
    pub async fn run(&mut self, id: &'static str, probe: impl AsyncFnOnce(&ProbeSession) -> Outcome) {
        let session = match self.session().await {
            Ok(session) => session,
            Err(why) => return self.run.rule_results.note(id, Outcome::unknown(why)),
        };
        let before = session.answers.borrow().len();
        let outcome = Box::pin(probe(&session)).await;
        let answers = session.answers.borrow()[before..].to_vec();
        let harm = if answers.is_empty() { None } else { Box::pin(self.harm(&session, &answers)).await };
        self.run.rule_results.note(id, harm.map_or(outcome.clone(), |harm| outcome.and(harm)));
    }

    /// Sees whether the server is still there after these answers, and lets go of the connection if not.
    async fn harm(&mut self, session: &ProbeSession, answers: &[Rc<Answer>]) -> Option<Outcome> {
        // A server that does one thing at a time may only be busy with a slow sample.
        let may_be_busy = answers.iter().any(|answer| answer.options == QuestionOptions::Sample && answer.is_silence());
        let beat =
            session.heartbeat().rough().within(session.patience() * if may_be_busy { 3 } else { 1 }).send().await;
        if beat.reply.is_some() && beat.status() < Some(400) || beat.status().is_some() && beat.obstacle().is_some() {
            let dropped = answers.iter().filter(|answer| {
                answer.options != QuestionOptions::Rough && matches!(answer.cut, Some(Cut::Broken(_)))
            });
            dropped.for_each(|answer| {
                self.run
                    .rule_results
                    .note("RPC-2", Outcome::expect(answer, false, &format!("`{}`", answer.method()), "a reply"))
            });
            return None;
        }
        self.close().await;
        let culprit = answers.iter().find(|answer| answer.cut.is_some()).or(answers.first())?;
        let what = match (culprit.request.method(), culprit.params()["name"].as_str()) {
            (Some(method), Some(name)) if culprit.options == QuestionOptions::Sample => {
                format!("`{method}` of `{}`", crate::util::text::excerpt(name, 80))
            }
            (Some(method), _) => format!("this `{method}`"),
            _ => "this probe".to_owned(),
        };
        let message = match (culprit.cut.as_ref(), beat.cut.as_ref()?) {
            (Some(Cut::Unreachable(_)), _) => return None,
            (_, Cut::Broken(why) | Cut::Unreachable(why)) => format!("after {what} {why}"),
            (_, Cut::Garbled) => return None,
            (_, Cut::Silence(_)) => {
                self.run.probe_target.restart().await;
                let advice = if may_be_busy { "; if it is only busy, raise `tool_timeout`" } else { "" };
                format!("after {what} the server hung: `{}` got {}{advice}", beat.method(), beat.outcome())
            }
        };
        Some(Outcome::new(OutcomeKind::Fatal, message, culprit))
    }
}
