//! Lets each judge vote on a trial, and finds the verdict of them all.

use super::evaluate::{Findings, Judge, JudgeError};
use crate::llm::prompts::Prompts;
use crate::llm::{ModelError, ModelSession};
use crate::record::{Criterion, Evaluation, Failure, Role, Trial, Verdict, Vote};
use crate::util::text;

const EXCUSED_PASS: &str = "a pass quotes no tool result, and stands only because its recording is older than \
                            that rule and the agent's last call succeeded; record the case again";

/// What one judge, or the whole panel, made of a trial.
#[derive(Default)]
pub struct Ruling {
    pub evaluation: Evaluation,
    /// `None` for a pass.
    pub failure: Option<Failure>,
    /// The judge's own word, before the evidence rule, if it gave one.
    pub unchecked_verdict: Option<Verdict>,
    pub has_excused_pass: bool,
    /// There is no verdict, because the transcript did not fit.
    pub is_too_long: bool,
}

/// Judges the trial's turns by its criteria, and stores the evaluation in it.
pub async fn judge(trial: &mut Trial, session: &ModelSession<'_>, prompts: &Prompts) -> Result<(), Failure> {
    // If the judge is cut off, this empty evaluation stays, and shows that all other checks had held.
    trial.evaluation = Some(Evaluation::default());
    let ruling = ask_panel(trial, session, prompts).await;
    let was_overruled = ruling.evaluation.criteria.iter().any(|criterion| criterion.overruled);
    if session.is_recorded_before_kinds() && was_overruled && ruling.verdict() == Verdict::Unsure {
        session.reject_pass_before_kinds();
    } else if ruling.has_excused_pass {
        trial.warn(EXCUSED_PASS.to_owned());
    }
    trial.evaluation = Some(ruling.evaluation);
    ruling.failure.map_or(Ok(()), Err)
}

pub async fn ask_panel(trial: &Trial, session: &ModelSession<'_>, prompts: &Prompts) -> Ruling {
    let mut rulings = Vec::new();
    let mut votes = Vec::new();
    for (index, model) in session.judges().into_iter().enumerate() {
        let ruling = ask_one_judge(Judge {
            trial,
            session,
            index,
            prompts,
        })
        .await;
        votes.push(ruling.as_vote(model));
        rulings.push(ruling);
    }
    combine(rulings, votes)
}

async fn ask_one_judge(judge: Judge<'_>) -> Ruling {
    let mut findings = Findings::default();
    let error = judge.evaluate(&mut findings).await.err();
    let is_too_long = matches!(error, Some(JudgeError::TooLong | JudgeError::TooLongForModel(_)));
    let failure = match error {
        Some(error) => Some(Failure::error(error)),
        None => Failure::all(findings.evaluation.criteria.iter().filter_map(failure_of)).err(),
    };
    Ruling {
        evaluation: findings.evaluation,
        failure,
        unchecked_verdict: findings.unchecked_verdict,
        has_excused_pass: findings.has_excused_pass,
        is_too_long,
    }
}

fn failure_of(judged: &Criterion) -> Option<Failure> {
    let criterion = text::excerpt(&judged.criterion, 200);
    let reasoning = text::excerpt(&judged.reasoning, 600);
    let message = |heading: &str| format!("{heading}: {criterion}\n  {reasoning}");
    match judged.verdict {
        Verdict::Pass => None,
        Verdict::Fail => Some(Failure::failed(message("not met"))),
        Verdict::Unsure if judged.overruled => Some(Failure::error(message("no evidence for"))),
        Verdict::Unsure => Some(Failure::error(message("the judge is unsure"))),
    }
}

impl Ruling {
    pub fn verdict(&self) -> Verdict {
        Verdict::of(&self.failure.clone().map_or(Ok(()), Err))
    }

    fn as_vote(&self, model: String) -> Vote {
        let message = self.failure.as_ref().map(|failure| failure.message.clone());
        Vote {
            model,
            verdict: self.verdict(),
            message: message.unwrap_or_default(),
            criteria: self.evaluation.criteria.clone(),
        }
    }
}

/// The first judge of the majority speaks for the panel.
fn combine(rulings: Vec<Ruling>, votes: Vec<Vote>) -> Ruling {
    let unchecked: Vec<_> = rulings.iter().map(|ruling| ruling.unchecked_verdict).collect();
    let verdicts: Vec<_> = votes.iter().map(|vote| vote.verdict).collect();
    let majority = majority_of(&verdicts);
    let speaker = verdicts
        .iter()
        .position(|verdict| Some(*verdict) == majority)
        .unwrap_or(0);
    let Some(mut ruling) = rulings.into_iter().nth(speaker) else {
        return Ruling {
            failure: Some(Failure::error(ModelError::NoModel(Role::Judge))),
            ..Ruling::default()
        };
    };
    ruling.unchecked_verdict = majority_of(&unchecked).flatten();
    if votes.len() > 1 {
        ruling.evaluation.split = votes.iter().any(|vote| vote.verdict != votes[0].verdict);
        ruling.evaluation.panel = votes;
    }
    let Some(split) = ruling.evaluation.describe_split() else {
        return ruling;
    };
    if majority.is_none() {
        ruling.failure = Some(Failure::error(format!("no verdict has a majority; {split}")));
        ruling.is_too_long = false;
    } else if let Some(failure) = &mut ruling.failure {
        failure.message = format!("{}\n{split}", failure.message);
    }
    ruling
}

/// Judges vote on the whole case. If they voted by criterion, a case that each failed for another reason would pass.
fn majority_of<T: Copy + PartialEq>(votes: &[T]) -> Option<T> {
    let count = |wanted: &T| votes.iter().filter(|vote| *vote == wanted).count();
    votes.iter().copied().find(|vote| 2 * count(vote) > votes.len())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn combined(failures: &[Option<&str>]) -> Ruling {
        let ruling = |failure: &Option<&str>| Ruling {
            failure: failure.map(Failure::failed),
            ..Ruling::default()
        };
        let rulings: Vec<Ruling> = failures.iter().map(ruling).collect();
        let votes = rulings.iter().map(|ruling| ruling.as_vote("m".to_owned())).collect();
        combine(rulings, votes)
    }

    #[test]
    fn the_first_judge_of_the_majority_speaks() {
        let ruling = combined(&[None, Some("second"), Some("third")]);
        assert_eq!(ruling.verdict(), Verdict::Fail);
        assert_eq!(
            ruling.failure.unwrap().message,
            "second\nthe panel is split: m pass, m fail, m fail"
        );
    }

    #[test]
    fn a_tie_or_an_empty_panel_gives_no_verdict() {
        assert_eq!(combined(&[None, Some("no")]).verdict(), Verdict::Unsure);
        assert_eq!(combined(&[]).verdict(), Verdict::Unsure);
    }
}
