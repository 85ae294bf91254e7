//! Asks one judge, until it has given a usable answer or has had its second chance.

use serde_json::json;

use super::answer::{self, Answer, AnswerError};
use super::transcript::JudgeTranscript;
use super::weighing::Standard;
use super::{brief, evidence, kinds};
use crate::llm::prompts::{Prompt, Prompts};
use crate::llm::{
    ContextOverflow, Message, ModelError, ModelSession, PromptError, Reply, Request, Reuse, SystemPrompt,
};
use crate::record::{Criterion, Evaluation, Rejected, Role, Trial, Verdict};

/// About 50,000 tokens. Models overlook the middle of much longer inputs.
const MAX_TRANSCRIPT_BYTES: usize = 200_000;
const TOO_LONG: &str = "the transcript is too long for the judge even with its tool results shortened";

#[derive(Debug, thiserror::Error)]
pub enum JudgeError {
    #[error(transparent)]
    Prompt(#[from] PromptError),
    #[error("{TOO_LONG}")]
    TooLong,
    #[error("{TOO_LONG}: {0}")]
    TooLongForModel(ContextOverflow),
    /// The run was halted, or a recording does not match.
    #[error(transparent)]
    NotAsked(ModelError),
    #[error("the judge gave no verdict: {0}")]
    NoReply(ModelError),
    #[error("the judge's answer was unusable twice: {0}")]
    UnusableTwice(AnswerError),
}

impl From<ModelError> for JudgeError {
    fn from(error: ModelError) -> Self {
        if error.stands_alone() {
            Self::NotAsked(error)
        } else {
            Self::NoReply(error)
        }
    }
}

/// Filled in as the judge answers, so that rejected answers are kept also where it fails.
#[derive(Default)]
pub struct Findings {
    pub evaluation: Evaluation,
    /// What its first readable answer came to, before the evidence rule.
    pub unchecked_verdict: Option<Verdict>,
    /// A pass stands although it quotes no tool result, because its recording is older than the rule.
    pub has_excused_pass: bool,
}

/// One judge of the panel, with one trial.
#[derive(Clone, Copy)]
pub struct Judge<'a> {
    pub trial: &'a Trial,
    pub session: &'a ModelSession<'a>,
    pub index: usize,
    pub prompts: &'a Prompts,
}

impl Judge<'_> {
    pub async fn evaluate(self, findings: &mut Findings) -> Result<(), JudgeError> {
        let criteria = &self.trial.success_criteria;
        let texts: Vec<&str> = criteria.iter().map(|criterion| criterion.text.as_str()).collect();
        let own_prompt = self.session.system_prompt(Role::Judge);
        let system = self
            .prompts
            .render(Prompt::Judge, own_prompt, &json!({"criteria": texts}))?;
        let mut standards: Vec<Standard> = criteria.iter().map(Standard::of).collect();
        let mut transcript = JudgeTranscript::within(self.trial, MAX_TRANSCRIPT_BYTES).ok_or(JudgeError::TooLong)?;
        let mut messages = vec![brief::task(&transcript, criteria)];
        loop {
            let asked = self.ask(&system, &mut messages, &mut transcript).await;
            findings.evaluation.shortened.clone_from(&transcript.shortened);
            let reply = asked?;
            let is_last_chance = !findings.evaluation.rejected_answers.is_empty();
            let flaw = match answer::read(&reply.text, criteria.len(), &transcript) {
                Ok(answers) => {
                    findings.unchecked_verdict.get_or_insert(verdict_of(&answers));
                    self.sort(&mut standards, &answers).await?;
                    let judged = self.weigh(&standards, &answers, &transcript, findings);
                    match self.mendable_flaw(&standards, &answers, &judged, &transcript) {
                        Some(flaw) if !is_last_chance => flaw,
                        _ => {
                            findings.evaluation.conclude(judged);
                            return Ok(());
                        }
                    }
                }
                Err(flaw) => flaw,
            };
            findings.evaluation.rejected_answers.push(Rejected {
                answer: reply.text.clone(),
                why: flaw.to_string(),
            });
            if is_last_chance {
                return Err(JudgeError::UnusableTwice(flaw));
            }
            messages.push(Message::Assistant(reply));
            messages.push(brief::second_chance(&flaw));
        }
    }

    /// Halves the transcript for as long as the model finds it too long.
    async fn ask(
        self,
        system: &SystemPrompt,
        messages: &mut [Message],
        transcript: &mut JudgeTranscript,
    ) -> Result<Reply, JudgeError> {
        let schema = answer::schema();
        let reuse = self.reuse_of(system);
        loop {
            let request = Request {
                schema: Some(&schema),
                reuse,
                ..Request::new(system, messages)
            };
            match self.session.ask_judge(self.index, request).await {
                // It is rejected as any other unusable answer is, so the judge is asked once more.
                Err(ModelError::Empty) => return Ok(Reply::default()),
                Err(ModelError::Overflow(overflow)) => {
                    let halved = JudgeTranscript::within(self.trial, transcript.len() / 2);
                    *transcript = halved.ok_or(JudgeError::TooLongForModel(overflow))?;
                    messages[0] = brief::task(transcript, &self.trial.success_criteria);
                }
                reply => return Ok(reply?),
            }
        }
    }

    /// Other cases have the same prompt, unless a template of the user's own puts the criteria into it.
    fn reuse_of(self, system: &SystemPrompt) -> Reuse {
        let own_prompt = self.session.system_prompt(Role::Judge);
        match self.prompts.render(Prompt::Judge, own_prompt, &json!({"criteria": []})) {
            Ok(without_criteria) if without_criteria.text() == system.text() => Reuse::Opening,
            _ => Reuse::Nothing,
        }
    }

    /// Finds the kinds that the verdict depends on: those of plain criteria that pass without a tool result.
    async fn sort(self, standards: &mut [Standard<'_>], answers: &[Answer]) -> Result<(), ModelError> {
        let mut unsorted = Vec::new();
        for (standard, answer) in standards.iter_mut().zip(answers) {
            if standard.needs_sorting(answer) {
                unsorted.push(standard);
            }
        }
        if unsorted.is_empty() || self.session.is_recorded_before_kinds() {
            return Ok(());
        }
        let texts: Vec<&str> = unsorted
            .iter()
            .map(|standard| standard.criterion.text.as_str())
            .collect();
        let kinds = kinds::sort(&texts, self.session, self.index, self.prompts).await?;
        for (standard, kind) in unsorted.into_iter().zip(kinds) {
            standard.kind = kind;
            standard.was_sorted = true;
        }
        Ok(())
    }

    fn weigh(
        self,
        standards: &[Standard],
        answers: &[Answer],
        transcript: &JudgeTranscript,
        findings: &mut Findings,
    ) -> Vec<Criterion> {
        // Such a judge was never told to quote a result, and cannot be asked now. The result still has to be there.
        let last_call_succeeded = self
            .trial
            .calls()
            .next_back()
            .is_some_and(|call| call.sent && call.error.is_none());
        let excuses = self.session.is_recorded_before_kinds() && last_call_succeeded;
        findings.has_excused_pass = false;
        let mut judged = Vec::new();
        for (standard, answer) in standards.iter().zip(answers) {
            if excuses && standard.needs_sorting(answer) && !lacked_a_quote(answer) {
                findings.has_excused_pass = true;
                judged.push(standard.unweighed(answer));
            } else {
                judged.push(standard.weighed(answer, transcript));
            }
        }
        judged
    }

    /// Why the judge is to answer again, if another answer could change the trial's verdict.
    fn mendable_flaw(
        self,
        standards: &[Standard],
        answers: &[Answer],
        judged: &[Criterion],
        transcript: &JudgeTranscript,
    ) -> Option<AnswerError> {
        let index = if self.session.is_recorded_before_kinds() {
            answers.iter().position(lacked_a_quote)?
        } else if judged.iter().any(|criterion| criterion.verdict == Verdict::Fail) {
            return None;
        } else {
            let could_be_quoted = |criterion: &Criterion| evidence::exists(criterion.kind, transcript);
            judged
                .iter()
                .position(|criterion| criterion.overruled && could_be_quoted(criterion))?
        };
        Some(standards[index].flaw(index + 1))
    }
}

/// The first release asked again after such an answer and no other, so its recordings hold a second one.
fn lacked_a_quote(answer: &Answer) -> bool {
    answer.verdict == Verdict::Pass && answer.quoted.is_empty() && !answer.claims_absence
}

fn verdict_of(answers: &[Answer]) -> Verdict {
    [Verdict::Fail, Verdict::Unsure]
        .into_iter()
        .find(|verdict| answers.iter().any(|answer| answer.verdict == *verdict))
        .unwrap_or(Verdict::Pass)
}
