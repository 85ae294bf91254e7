//! Runs probes one after another, on a connection that is replaced when a probe has ruined it.

use std::rc::Rc;

use super::outcome::{Outcome, OutcomeKind};
use super::run::ComplianceRun;
use crate::checks::words::quoted;
use crate::mcp::Listing;
use crate::mcp::verbatim::{Answer, NoReply, OpenFailure, ProbeSession, QuestionKind};
use crate::servers::ProbeIdentity;

pub struct ProbeSequence<'a> {
    pub run: &'a ComplianceRun<'a>,
    identity: ProbeIdentity,
    session: Option<Rc<ProbeSession>>,
}

impl<'a> ProbeSequence<'a> {
    /// It connects when the first probe is sent.
    pub fn new(run: &'a ComplianceRun<'a>) -> Self {
        Self::as_identity(run, run.target.probe_identity())
    }

    pub fn as_identity(run: &'a ComplianceRun<'a>, identity: ProbeIdentity) -> Self {
        Self {
            run,
            identity,
            session: None,
        }
    }

    pub fn starting_on(run: &'a ComplianceRun<'a>, session: ProbeSession) -> Self {
        Self {
            session: Some(Rc::new(session)),
            ..Self::new(run)
        }
    }

    pub async fn session(&mut self) -> Result<Rc<ProbeSession>, OpenFailure> {
        if let Some(session) = &self.session {
            return Ok(session.clone());
        }
        drop(self.run.trying_second.lock().await);
        let session = Box::pin(self.run.target.open(self.run.revision, &self.identity)).await?;
        session.learn_tools(self.run.items(Listing::Tools));
        Ok(self.session.insert(Rc::new(session)).clone())
    }

    pub async fn close(&mut self) {
        drop(self.run.trying_second.lock().await);
        if let Some(session) = self.session.take() {
            session.close().await;
        }
    }

    /// Closes after a stdio server has had the time to flush its output, unless it is still at work.
    pub async fn drain(&mut self) {
        drop(self.run.trying_second.lock().await);
        if let Some(session) = &self.session {
            let is_at_work = session.answers.borrow().iter().any(|answer| answer.is_silence());
            if !is_at_work {
                session.drain().await;
            }
        }
        self.close().await;
    }

    /// Runs the probe of a rule, if that rule is wanted.
    pub async fn probe(&mut self, id: &'static str, probe: impl AsyncFnOnce(&ProbeSession) -> Outcome) {
        if self.run.wants(id) {
            self.probe_always(id, probe).await;
        }
    }

    /// Runs a probe that several rules depend on. A crash or a hang counts against `id`.
    pub async fn probe_always(&mut self, id: &'static str, probe: impl AsyncFnOnce(&ProbeSession) -> Outcome) {
        let session = match self.session().await {
            Ok(session) => session,
            Err(failure) => {
                return self.run.note(
                    id,
                    Outcome::unknown(format!("no new connection could be opened: {failure}")),
                );
            }
        };
        let before = session.answers.borrow().len();
        let mut outcome = Box::pin(probe(&session)).await;
        let answers = session.answers.borrow()[before..].to_vec();
        if !answers.is_empty()
            && let Some(harm) = Box::pin(self.harm(&session, &answers)).await
        {
            outcome = outcome.and(harm);
        }
        self.run.note(id, outcome);
    }

    /// Sees whether the server is still there after these answers, and lets go of the connection if not.
    async fn harm(&mut self, session: &ProbeSession, answers: &[Rc<Answer>]) -> Option<Outcome> {
        // A server that does one thing at a time may only be busy with a slow sample.
        let may_be_busy = answers
            .iter()
            .any(|answer| answer.kind == QuestionKind::Sample && answer.is_silence());
        let patience = if may_be_busy {
            session.patience() * 3
        } else {
            session.patience()
        };
        let heartbeat = session.heartbeat().rough().within(patience).send().await;
        let is_served = heartbeat.reply.is_some() && heartbeat.status() < Some(400);
        let is_held_off = heartbeat.status().is_some() && heartbeat.obstacle().is_some();
        if is_served || is_held_off {
            self.note_dropped(answers);
            return None;
        }

        self.close().await;
        let culprit = answers
            .iter()
            .find(|answer| answer.no_reply.is_some())
            .or(answers.first())?;
        if matches!(culprit.no_reply, Some(NoReply::Unreachable(_))) {
            return None;
        }
        let what = describe(culprit);
        let message = match heartbeat.no_reply.as_ref()? {
            NoReply::Garbled => return None,
            NoReply::Broken(why) | NoReply::Unreachable(why) => format!("after {what} {why}"),
            NoReply::Silence(_) => {
                self.run.target.restart().await;
                let advice = if may_be_busy {
                    "; if it is only busy, raise `tool_timeout`"
                } else {
                    ""
                };
                format!(
                    "after {what} the server hung: `{}` got {}{advice}",
                    heartbeat.method(),
                    heartbeat.outcome()
                )
            }
        };
        Some(Outcome::new(OutcomeKind::Fatal, message, culprit))
    }

    /// The server lives, so a sound request whose connection broke was simply not answered.
    fn note_dropped(&self, answers: &[Rc<Answer>]) {
        for answer in answers {
            if answer.kind != QuestionKind::Rough && matches!(answer.no_reply, Some(NoReply::Broken(_))) {
                self.run.note(
                    "RPC-2",
                    Outcome::unexpected(answer, &format!("`{}`", answer.method()), "a reply"),
                );
            }
        }
    }
}

fn describe(culprit: &Answer) -> String {
    let Some(method) = culprit.request.method() else {
        return "this probe".to_owned();
    };
    match culprit.params()["name"].as_str() {
        Some(name) if culprit.kind == QuestionKind::Sample => format!("`{method}` of {}", quoted(name)),
        _ => format!("this `{method}`"),
    }
}
