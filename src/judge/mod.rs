//! Scores a transcript against criteria with a model, and believes only what the model can quote.

mod answer;
pub mod calibration;
mod opinion;
mod transcript;

pub use opinion::explain;
use serde_json::json;
pub use transcript::JudgeTranscript;

use crate::llm::prompts::{Prompt, Prompts};
use crate::llm::{Message, ModelError, ModelSession, Reply, Request};
use crate::record::{Evaluation, Failure, Rejected, Role, Trial, Verdict, Vote};
use crate::util::text;

/// About 50,000 tokens. Models overlook the middle of much longer inputs.
const MAX_TRANSCRIPT_CHARS: usize = 200_000;
const TOO_LONG: &str = "the transcript is too long for the judge even with its tool results shortened";

/// Judges the trial's turns by its criteria, and stores the evaluation in it.
pub async fn judge(trial: &mut Trial, session: &ModelSession<'_>, prompts: &Prompts) -> Result<(), Failure> {
    // It stands if the judge is cut off, and so shows that all else had held.
    trial.evaluation = Some(Evaluation::default());
    let (mut judged, mut panel) = (Vec::new(), Vec::new());
    for (seat, model) in session.judges().into_iter().enumerate() {
        let mut evaluation = Evaluation::default();
        let outcome = evaluate(trial, &mut evaluation, session, seat, prompts).await;
        let outcome = outcome.map_err(Failure::error).and_then(|()| verdict(&evaluation));
        let message = outcome.as_ref().err().map(|fault| fault.message.clone()).unwrap_or_default();
        panel.push(Vote { model, verdict: Verdict::of(&outcome), message, criteria: evaluation.criteria.clone() });
        judged.push((evaluation, outcome));
    }
    let majority = majority(&panel);
    let speaker = judged.into_iter().enumerate().min_by_key(|(seat, _)| Some(panel[*seat].verdict) != majority);
    let (_, (mut evaluation, mut outcome)) = speaker.ok_or_else(|| Failure::error("no model plays the judge"))?;
    if panel.len() > 1 {
        evaluation.split = panel.iter().any(|vote| vote.verdict != panel[0].verdict);
        evaluation.panel = panel;
    }
    if let Some(split) = evaluation.describe_split() {
        outcome = match majority {
            Some(_) => outcome.map_err(|fault| Failure { message: format!("{}\n{split}", fault.message), ..fault }),
            None => Err(Failure::error(format!("no verdict has a majority; {split}"))),
        };
    }
    trial.evaluation = Some(evaluation);
    outcome
}

/// Judges vote on the whole case: by criterion, one that every judge failed for another reason would pass.
fn majority(panel: &[Vote]) -> Option<Verdict> {
    let votes = |verdict: &Verdict| panel.iter().filter(|vote| vote.verdict == *verdict).count();
    panel.iter().map(|vote| vote.verdict).find(|verdict| 2 * votes(verdict) > panel.len())
}

async fn evaluate(
    trial: &Trial,
    evaluation: &mut Evaluation,
    session: &ModelSession<'_>,
    seat: usize,
    prompts: &Prompts,
) -> Result<(), String> {
    let criteria = &trial.success_criteria;
    let system = prompts.render(Prompt::Judge, session.system_prompt(Role::Judge), &json!({"criteria": criteria}))?;
    let schema = answer::schema();
    let too_long = || TOO_LONG.to_owned();
    let mut exhibit = JudgeTranscript::within(trial, MAX_TRANSCRIPT_CHARS).ok_or_else(too_long)?;
    let mut messages = vec![Message::User(exhibit.brief(criteria))];
    loop {
        evaluation.shortened.clone_from(&exhibit.shortened);
        let reply = match session
            .ask_judge(seat, Request { schema: Some(&schema), ..Request::new(&system, &messages) })
            .await
        {
            Ok(reply) => reply,
            // It is void as any other unusable answer is, so the judge is asked once more.
            Err(ModelError::Empty) => Reply::default(),
            Err(ModelError::Overflow(why)) => {
                exhibit = JudgeTranscript::within(trial, exhibit.len() / 2)
                    .ok_or_else(|| format!("{}: {why}", too_long()))?;
                messages[0] = Message::User(exhibit.brief(criteria));
                continue;
            }
            Err(error @ (ModelError::Fatal(_) | ModelError::Mismatch(_))) => return Err(error.to_string()),
            Err(error) => return Err(format!("the judge gave no verdict: {error}")),
        };
        match answer::read(&reply.text, criteria, &exhibit) {
            Ok(judged) => {
                let passed = judged.iter().filter(|criterion| criterion.verdict == Verdict::Pass).count();
                (evaluation.overall_score, evaluation.criteria) = (Some(passed as f64 / judged.len() as f64), judged);
                return Ok(());
            }
            Err(why) => {
                evaluation.rejected_answers.push(Rejected { answer: reply.text.clone(), why: why.clone() });
                if evaluation.rejected_answers.len() > 1 {
                    return Err(format!("the judge's answer was unusable twice: {why}"));
                }
                let again = format!(
                    "That answer cannot be used: {why}. Answer again, with the JSON object only. Copy each quote exactly from the transcript."
                );
                messages.extend([Message::Assistant(reply), Message::User(again)]);
            }
        }
    }
}

fn verdict(evaluation: &Evaluation) -> Result<(), Failure> {
    Failure::all(evaluation.criteria.iter().filter_map(|judged| {
        let (criterion, reasoning) = (text::excerpt(&judged.criterion, 200), text::excerpt(&judged.reasoning, 600));
        match judged.verdict {
            Verdict::Pass => None,
            Verdict::Fail => Some(Failure::failed(format!("not met: {criterion}\n  {reasoning}"))),
            Verdict::Unsure => Some(Failure::error(format!("the judge is unsure: {criterion}\n  {reasoning}"))),
        }
    }))
}
