//! Plays a conversational case: steps, the agent and the simulated user. What happens goes into a trial.

mod agent;
mod answer;
mod chat;
mod dialogue;
mod host;
mod logs;
mod scene;
mod steps;
mod toolbox;
mod user;

use agent::Agent;
pub use chat::Chat;
pub use scene::{TrialContext, TrialState};

use crate::expect::{Assertion, Context, ToolExpectations};
use crate::record::{Check, Failure, Phase, Status, StopReason, Turn, View};
use crate::suite::file::Late;
use crate::suite::{Action, Conversational, Expectations, Step};
use crate::util::secrets;

impl TrialState<'_> {
    /// Plays the case, and checks all that needs no judge.
    pub async fn play(&mut self, case: &Conversational) -> Result<(), Failure> {
        let Some(expectations) = &case.expectations else {
            let needs_no_server = |step: &Late<Step>| matches!(step.action, Action::Run(_) | Action::Wait(_));
            if case.steps.iter().chain(&case.verify).all(needs_no_server) {
                // Such a case would otherwise vouch for a server that cannot even start.
                Box::pin(self.connect_to_all()).await?;
            }
            self.run_steps(&case.steps, Phase::Steps, None).await?;
            return self.verify(&case.verify).await;
        };
        Box::pin(self.play_with_agent(case, expectations)).await
    }

    async fn play_with_agent(&mut self, case: &Conversational, expectations: &Expectations) -> Result<(), Failure> {
        let mut agent = Agent::new(case.dialogue.clone(), self.bind(&expectations.tools)?);
        match &case.user_message {
            Some(opening) => self.converse(&mut agent, opening, case.user_facts.as_ref()).await?,
            None => {
                self.run_steps(&case.steps, Phase::Steps, Some(&mut agent)).await?;
                self.trial.completion_reason = Some(StopReason::ScriptEnded);
            }
        }
        self.setting.session.note_values(self.variables.trial_values());
        self.trial.values =
            secrets::json_without_credentials(self.variables.trial_values().clone().into_iter().collect());
        self.trial.success_criteria = self
            .bind(&expectations.criteria)?
            .iter()
            .map(|criterion| secrets::without_credentials(criterion).into_owned())
            .collect();
        let mut checks = self.check_calls(&agent.expected, 0, &agent);
        let replies = answer::from_answer_on(&self.trial.turns, agent.was_dismissed);
        for assertion in self.bind(&expectations.answer)?.iter() {
            checks.extend(self.check_answer(assertion, &replies));
        }
        let faults: Vec<Failure> = checks.iter().filter_map(Check::fault).collect();
        checks.iter().for_each(|check| (self.setting.emit)(crate::record::Event::Checked(check)));
        self.trial.assertions.extend(checks);
        let verified = self.verify(&case.verify).await;
        Failure::all(faults.into_iter().chain(verified.err()))?;
        // The end state may be sound only because our guard protected it.
        match self.trial.holds().find(|(_, hold)| hold.prevented_destruction()) {
            Some((tool, hold)) if !case.verify.is_empty() => Err(Failure::error(format!(
                "{}\n`verify` held, but cannot show what that call would have destroyed",
                hold.for_user(tool)
            ))),
            _ => Ok(()),
        }
    }

    /// `replies` starts with the answer. What it must not say, the agent must not say afterwards either.
    fn check_answer(&self, assertion: &Assertion, replies: &[&Turn]) -> Option<Check> {
        let checked = if assertion.test.is_negative() && assertion.path.is_none() { replies.len() } else { 1 };
        let mut passed = None;
        for reply in replies.iter().take(checked) {
            let mut check = assertion.check(&answer_view(reply), &self.context("answer"));
            if check.status != Status::Passed {
                check.message = format!("in the agent's answer (turn {}), {}", reply.turn_number, check.message);
                return Some(check);
            }
            passed = Some(check);
        }
        passed
    }

    /// Checks the calls made from the turn at index `first` on.
    fn check_calls(&mut self, expected: &ToolExpectations, first: usize, agent: &Agent) -> Vec<Check> {
        expected.warnings(&agent.offered).for_each(|warning| self.trial.warn(warning));
        let calls: Vec<_> = self.trial.turns[first..].iter().flat_map(|turn| &turn.tool_calls).collect();
        let checks = expected.check(&calls, &agent.offered);
        if let Some(name) = expected.misspelt_name(&agent.offered) {
            self.trial.misspelling = Some(format!("the server has no tool `{}`; {}", name.written, name.advice));
        }
        let (missed, confusions) = expected.missed(&calls, &agent.offered, |name| agent.only_reads(name));
        self.trial.missed.extend(missed);
        self.trial.confusions.extend(confusions);
        checks
    }

    fn context<'a>(&'a self, label: &'a str) -> Context<'a> {
        Context {
            values: self.variables.trial_values(),
            snapshots: self.setting.snapshots,
            masks: self.setting.masks,
            label,
        }
    }
}

fn answer_view(turn: &Turn) -> View {
    let result = serde_json::json!({"content": [{"type": "text", "text": turn.message}]});
    View::new(
        turn.real_message.clone().unwrap_or_else(|| turn.message.clone()),
        None,
        result,
        std::time::Duration::from_secs_f64(turn.duration_seconds),
    )
}
