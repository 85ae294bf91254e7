//! Every decision of `optimize`: which rewrite is chosen, and whether it is proposed.
//!
//! The choice rests on the training cases alone. The held-out cases are run once, after it, so however many rewrites
//! were tried, one that does nothing is proposed no more often than the test's level allows.

use serde::Serialize;

use super::split::{Sample, Split};
use crate::record::Wording;
use crate::util::statistics::{Gain, Pairs};

/// How often a conversation that seems to have broken is tried again with each wording.
pub const RECHECK_TRIALS: usize = 3;

/// Whether each of a case's trials passed, if it has a verdict.
pub type Passes = Vec<Option<bool>>;

/// One run of cases.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Step {
    /// The training cases, with the server's own wording.
    Original,
    /// The training cases, with the rewrite of this number, from 1.
    Rewrite(usize),
    HeldOut,
    /// The conversations that seem to have broken, with the server's own wording.
    RecheckOriginal,
    RecheckChosen,
}

/// Runs cases and asks for rewrites. Cases go by their index among the samples, and come back in the same order.
pub trait Bench {
    /// Why it cannot go on.
    type Stop;

    async fn run(&mut self, step: Step, cases: &[usize], wording: &Wording) -> Result<Vec<Passes>, Self::Stop>;

    /// The server's own wording and this one, in pairs.
    async fn compare(&mut self, cases: &[usize], wording: &Wording) -> Result<[Vec<Passes>; 2], Self::Stop>;

    /// `best` with new texts, from its failures. `None` if the model wrote none that may be used.
    async fn rewrite(&mut self, number: usize, best: &Candidate) -> Result<Option<Wording>, Self::Stop>;
}

/// A wording, and how it did on the training cases.
#[derive(Clone)]
pub struct Candidate {
    pub step: Step,
    pub wording: Wording,
    passes: Vec<Passes>,
}

impl Candidate {
    fn has_failures(&self) -> bool {
        self.passes.iter().flatten().any(|passed| *passed == Some(false))
    }
}

/// The mean of the cases' rates. An error is no pass here, so that a rewrite gains nothing by causing one.
pub fn score(cases: &[Passes]) -> f64 {
    let rate = |passes: &Passes| count(passes) as f64 / passes.len().max(1) as f64;
    cases.iter().map(rate).sum::<f64>() / cases.len().max(1) as f64
}

fn count(passes: &Passes) -> usize {
    passes.iter().filter(|passed| **passed == Some(true)).count()
}

/// With this outcome for each trial that has no verdict.
fn assuming(passed: bool, cases: &[Passes]) -> Vec<Passes> {
    let filled = |passes: &Passes| passes.iter().map(|trial| trial.or(Some(passed))).collect();
    cases.iter().map(filled).collect()
}

fn shows_gain(before: &[Passes], after: &[Passes]) -> bool {
    let pairs: Vec<Pairs> = before
        .iter()
        .zip(after)
        .map(|(before, after)| Pairs::of(before, after))
        .collect();
    Gain::of(&pairs).is_some_and(|gain| gain.direction.is_gt())
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Conclusion {
    Improved,
    /// There was nothing to learn from.
    NothingFailed,
    NoUsableRewrite,
    /// None did better on the training cases.
    NoRewriteHelped,
    /// The held-out cases show no gain.
    GainNotShown,
    BrokeConversations,
    /// The answer depends on trials that have no verdict.
    CouldNotTell,
}

pub struct Decision {
    pub conclusion: Conclusion,
    /// The best on the training cases, which may be the server's own.
    pub chosen: Candidate,
    /// The conversations that passed, and no longer do.
    pub broken: Vec<usize>,
}

pub struct Search<'a> {
    pub samples: &'a [Sample],
    pub split: &'a Split,
    /// The most that are asked for.
    pub rewrites: usize,
}

impl Search<'_> {
    pub async fn run<B: Bench>(&self, bench: &mut B) -> Result<Decision, B::Stop> {
        let original = self.train(bench, Step::Original, Wording::default()).await?;
        let mut best = original.clone();
        let mut has_tried_one = false;
        let mut may_have_helped = false;
        for number in 1..=self.rewrites {
            if !best.has_failures() {
                break;
            }
            let Some(wording) = bench.rewrite(number, &best).await? else {
                continue;
            };
            has_tried_one = true;
            let candidate = self.train(bench, Step::Rewrite(number), wording).await?;
            may_have_helped |= score(&assuming(true, &candidate.passes)) > score(&original.passes);
            if score(&candidate.passes) > score(&best.passes) {
                best = candidate;
            }
        }

        let mut broken = Vec::new();
        let conclusion = if original.passes.iter().flatten().all(|passed| *passed == Some(true)) {
            Conclusion::NothingFailed
        } else if !original.has_failures() || (best.step == Step::Original && may_have_helped) {
            Conclusion::CouldNotTell
        } else if !has_tried_one {
            Conclusion::NoUsableRewrite
        } else if best.step == Step::Original {
            Conclusion::NoRewriteHelped
        } else {
            self.test(bench, &original, &best, &mut broken).await?
        };
        Ok(Decision {
            conclusion,
            chosen: best,
            broken,
        })
    }

    async fn train<B: Bench>(&self, bench: &mut B, step: Step, wording: Wording) -> Result<Candidate, B::Stop> {
        let passes = bench.run(step, &self.split.training, &wording).await?;
        Ok(Candidate { step, wording, passes })
    }

    async fn test<B: Bench>(
        &self,
        bench: &mut B,
        original: &Candidate,
        chosen: &Candidate,
        broken: &mut Vec<usize>,
    ) -> Result<Conclusion, B::Stop> {
        let [before, after] = bench.compare(&self.split.held_out, &chosen.wording).await?;
        if !shows_gain(&before, &after) {
            return Ok(if shows_gain(&assuming(false, &before), &assuming(true, &after)) {
                Conclusion::CouldNotTell
            } else {
                Conclusion::GainNotShown
            });
        }
        let mut suspects = self.worse_conversations(&self.split.training, &original.passes, &chosen.passes);
        suspects.extend(self.worse_conversations(&self.split.held_out, &before, &after));
        recheck(bench, &suspects, &chosen.wording, broken).await
    }

    fn worse_conversations(&self, cases: &[usize], before: &[Passes], after: &[Passes]) -> Vec<usize> {
        let mut worse = Vec::new();
        for (place, case) in cases.iter().enumerate() {
            if self.samples[*case].is_conversation && count(&after[place]) < count(&before[place]) {
                worse.push(*case);
            }
        }
        worse
    }
}

/// One lost trial may be chance, so new ones decide: a conversation is broken if the rewrite passes none of those
/// that the original passes, or two fewer.
async fn recheck<B: Bench>(
    bench: &mut B,
    suspects: &[usize],
    wording: &Wording,
    broken: &mut Vec<usize>,
) -> Result<Conclusion, B::Stop> {
    if suspects.is_empty() {
        return Ok(Conclusion::Improved);
    }
    let before = bench.run(Step::RecheckOriginal, suspects, &Wording::default()).await?;
    let after = bench.run(Step::RecheckChosen, suspects, wording).await?;
    let broken_between = |before: &[Passes], after: &[Passes]| -> Vec<usize> {
        let is_broken = |place: &usize| {
            let before = count(&before[*place]);
            let after = count(&after[*place]);
            (after == 0 && before > 0) || after + 2 <= before
        };
        (0..suspects.len())
            .filter(is_broken)
            .map(|place| suspects[place])
            .collect()
    };
    *broken = broken_between(&before, &assuming(true, &after));
    Ok(if !broken.is_empty() {
        Conclusion::BrokeConversations
    } else if broken_between(&assuming(true, &before), &after).is_empty() {
        Conclusion::Improved
    } else {
        Conclusion::CouldNotTell
    })
}
