//! Asks one judge, until it has given a usable answer or has had its second chance.

use serde_json::json;

use super::answer::{self, AnswerError};
use super::brief;
use super::transcript::JudgeTranscript;
use crate::llm::prompts::{Prompt, Prompts};
use crate::llm::{ContextOverflow, Message, ModelError, ModelSession, PromptError, Reply, Request};
use crate::record::{Evaluation, Rejected, Role, Trial, Verdict};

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

/// Fills `evaluation` in as it goes, so that rejected answers are kept also where this fails.
pub async fn evaluate(
    trial: &Trial,
    evaluation: &mut Evaluation,
    session: &ModelSession<'_>,
    judge_index: usize,
    prompts: &Prompts,
) -> Result<(), JudgeError> {
    let criteria = &trial.success_criteria;
    let system = prompts.render(
        Prompt::Judge,
        session.system_prompt(Role::Judge),
        &json!({"criteria": criteria}),
    )?;
    let schema = answer::schema();
    let mut transcript = JudgeTranscript::within(trial, MAX_TRANSCRIPT_BYTES).ok_or(JudgeError::TooLong)?;
    let mut messages = vec![brief::task(&transcript, criteria)];
    loop {
        evaluation.shortened.clone_from(&transcript.shortened);
        let request = Request {
            schema: Some(&schema),
            ..Request::new(&system, &messages)
        };
        let reply = match session.ask_judge(judge_index, request).await {
            Ok(reply) => reply,
            // It is rejected as any other unusable answer is, so the judge is asked once more.
            Err(ModelError::Empty) => Reply::default(),
            Err(ModelError::Overflow(overflow)) => {
                let halved = JudgeTranscript::within(trial, transcript.len() / 2);
                transcript = halved.ok_or(JudgeError::TooLongForModel(overflow))?;
                messages[0] = brief::task(&transcript, criteria);
                continue;
            }
            Err(error) if error.stands_alone() => return Err(JudgeError::NotAsked(error)),
            Err(error) => return Err(JudgeError::NoReply(error)),
        };
        let flaw = match answer::read(&reply.text, criteria, &transcript) {
            Ok(judged) => {
                let passed = judged
                    .iter()
                    .filter(|criterion| criterion.verdict == Verdict::Pass)
                    .count();
                evaluation.overall_score = Some(passed as f64 / judged.len() as f64);
                evaluation.criteria = judged;
                return Ok(());
            }
            Err(flaw) => flaw,
        };
        evaluation.rejected_answers.push(Rejected {
            answer: reply.text.clone(),
            why: flaw.to_string(),
        });
        if evaluation.rejected_answers.len() > 1 {
            return Err(JudgeError::UnusableTwice(flaw));
        }
        messages.push(Message::Assistant(reply));
        messages.push(brief::second_chance(&flaw));
    }
}
