//! Lets each judge vote on a trial, and finds the verdict of them all.

use super::evaluate::{JudgeError, evaluate};
use crate::llm::prompts::Prompts;
use crate::llm::{ModelError, ModelSession};
use crate::record::{Criterion, Evaluation, Failure, Role, Trial, Verdict, Vote};
use crate::util::text;

/// What one judge, or the whole panel, made of a trial.
pub struct Ruling {
    pub evaluation: Evaluation,
    pub outcome: Result<(), Failure>,
    /// There is no verdict, because the transcript did not fit.
    pub is_too_long: bool,
}

/// Judges the trial's turns by its criteria, and stores the evaluation in it.
pub async fn judge(trial: &mut Trial, session: &ModelSession<'_>, prompts: &Prompts) -> Result<(), Failure> {
    // If the judge is cut off, this empty evaluation stays, and shows that all other checks had held.
    trial.evaluation = Some(Evaluation::default());
    let ruling = ask_panel(trial, session, prompts).await;
    trial.evaluation = Some(ruling.evaluation);
    ruling.outcome
}

pub async fn ask_panel(trial: &Trial, session: &ModelSession<'_>, prompts: &Prompts) -> Ruling {
    let mut rulings = Vec::new();
    let mut votes = Vec::new();
    for (index, model) in session.judges().into_iter().enumerate() {
        let ruling = ask_one_judge(trial, session, index, prompts).await;
        votes.push(ruling.as_vote(model));
        rulings.push(ruling);
    }
    combine(rulings, votes)
}

async fn ask_one_judge(trial: &Trial, session: &ModelSession<'_>, index: usize, prompts: &Prompts) -> Ruling {
    let mut evaluation = Evaluation::default();
    match evaluate(trial, &mut evaluation, session, index, prompts).await {
        Ok(()) => {
            let outcome = Failure::all(evaluation.criteria.iter().filter_map(failure_of));
            Ruling {
                evaluation,
                outcome,
                is_too_long: false,
            }
        }
        Err(error) => {
            let is_too_long = matches!(error, JudgeError::TooLong | JudgeError::TooLongForModel(_));
            Ruling {
                evaluation,
                outcome: Err(Failure::error(error)),
                is_too_long,
            }
        }
    }
}

fn failure_of(judged: &Criterion) -> Option<Failure> {
    let criterion = text::excerpt(&judged.criterion, 200);
    let reasoning = text::excerpt(&judged.reasoning, 600);
    match judged.verdict {
        Verdict::Pass => None,
        Verdict::Fail => Some(Failure::failed(format!("not met: {criterion}\n  {reasoning}"))),
        Verdict::Unsure => Some(Failure::error(format!(
            "the judge is unsure: {criterion}\n  {reasoning}"
        ))),
    }
}

impl Ruling {
    fn as_vote(&self, model: String) -> Vote {
        let message = match &self.outcome {
            Ok(()) => String::new(),
            Err(failure) => failure.message.clone(),
        };
        Vote {
            model,
            verdict: Verdict::of(&self.outcome),
            message,
            criteria: self.evaluation.criteria.clone(),
        }
    }
}

/// The first judge of the majority speaks for the panel.
fn combine(rulings: Vec<Ruling>, votes: Vec<Vote>) -> Ruling {
    let majority = majority(&votes);
    let speaker = votes
        .iter()
        .position(|vote| Some(vote.verdict) == majority)
        .unwrap_or(0);
    let Some(mut ruling) = rulings.into_iter().nth(speaker) else {
        let outcome = Err(Failure::error(ModelError::NoModel(Role::Judge)));
        return Ruling {
            evaluation: Evaluation::default(),
            outcome,
            is_too_long: false,
        };
    };
    if votes.len() > 1 {
        ruling.evaluation.split = votes.iter().any(|vote| vote.verdict != votes[0].verdict);
        ruling.evaluation.panel = votes;
    }
    let Some(split) = ruling.evaluation.describe_split() else {
        return ruling;
    };
    if majority.is_none() {
        ruling.outcome = Err(Failure::error(format!("no verdict has a majority; {split}")));
        ruling.is_too_long = false;
    } else if let Err(failure) = &mut ruling.outcome {
        failure.message = format!("{}\n{split}", failure.message);
    }
    ruling
}

/// Judges vote on the whole case. If they voted by criterion, a case that each failed for another reason would pass.
fn majority(votes: &[Vote]) -> Option<Verdict> {
    let count = |verdict: Verdict| votes.iter().filter(|vote| vote.verdict == verdict).count();
    votes
        .iter()
        .map(|vote| vote.verdict)
        .find(|verdict| 2 * count(*verdict) > votes.len())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn combined(outcomes: &[Result<(), Failure>]) -> Ruling {
        let ruling = |outcome: &Result<(), Failure>| Ruling {
            evaluation: Evaluation::default(),
            outcome: outcome.clone(),
            is_too_long: false,
        };
        let rulings: Vec<Ruling> = outcomes.iter().map(ruling).collect();
        let votes = rulings.iter().map(|ruling| ruling.as_vote("m".to_owned())).collect();
        combine(rulings, votes)
    }

    #[test]
    fn the_first_judge_of_the_majority_speaks() {
        let ruling = combined(&[Ok(()), Err(Failure::failed("second")), Err(Failure::failed("third"))]);
        assert_eq!(Verdict::of(&ruling.outcome), Verdict::Fail);
        assert_eq!(
            ruling.outcome.unwrap_err().message,
            "second\nthe panel is split: m pass, m fail, m fail"
        );
    }

    #[test]
    fn a_tie_or_an_empty_panel_gives_no_verdict() {
        assert_eq!(
            Verdict::of(&combined(&[Ok(()), Err(Failure::failed("no"))]).outcome),
            Verdict::Unsure
        );
        assert_eq!(Verdict::of(&combined(&[]).outcome), Verdict::Unsure);
    }
}
