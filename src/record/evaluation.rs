//! The judge's verdict on each criterion.

use serde::{Deserialize, Serialize};

use super::criterion::CriterionKind;
use super::quote::Quote;
use super::{Failure, Status};

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Evaluation {
    /// The share of criteria that passed; absent where the judge gave no usable answer.
    pub overall_score: Option<f64>,
    pub criteria: Vec<Criterion>,
    /// What was cut from the transcript that the judge saw.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub shortened: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub rejected_answers: Vec<Rejected>,
    /// Each judge's own verdict, where there were several. The other fields are those of one in the majority.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub panel: Vec<Vote>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub split: bool,
    /// The trial had already failed a check, so these verdicts decide nothing.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub advisory: bool,
}

#[derive(Serialize, Deserialize)]
pub struct Vote {
    pub model: String,
    pub verdict: Verdict,
    pub message: String,
    pub criteria: Vec<Criterion>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Criterion {
    pub criterion: String,
    /// Absent where the suite states none, and the verdict did not depend on it or no model could tell.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub kind: Option<CriterionKind>,
    /// The kind is a model's choice, not the suite's.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub sorted: bool,
    pub quotes: Vec<Quote>,
    /// The judge's explanation, after ours if it was overruled.
    pub reasoning: String,
    /// The criterion is that something did not happen, so a pass may have no quote.
    pub absence: bool,
    pub verdict: Verdict,
    /// The judge said pass, without the evidence of the criterion's kind.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub overruled: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    Pass,
    Fail,
    Unsure,
}

impl Verdict {
    pub fn of(outcome: &Result<(), Failure>) -> Self {
        match outcome {
            Ok(()) => Self::Pass,
            Err(fault) if fault.status == Status::Failed => Self::Fail,
            Err(_) => Self::Unsure,
        }
    }

    pub fn status(self) -> Status {
        match self {
            Self::Pass => Status::Passed,
            Self::Fail => Status::Failed,
            Self::Unsure => Status::Error,
        }
    }

    pub fn word(self) -> &'static str {
        match self {
            Self::Pass => "pass",
            Self::Fail => "fail",
            Self::Unsure => "unsure",
        }
    }
}

#[derive(Serialize, Deserialize)]
pub struct Rejected {
    pub answer: String,
    pub why: String,
}

impl Evaluation {
    pub fn conclude(&mut self, criteria: Vec<Criterion>) {
        let passed = criteria.iter().filter(|criterion| criterion.verdict == Verdict::Pass);
        self.overall_score = Some(passed.count() as f64 / criteria.len() as f64);
        self.criteria = criteria;
    }

    /// Who voted how, if the panel did not agree.
    pub fn describe_split(&self) -> Option<String> {
        let votes: Vec<String> = self
            .panel
            .iter()
            .map(|vote| format!("{} {}", vote.model, vote.verdict.word()))
            .collect();
        self.split.then(|| format!("the panel is split: {}", votes.join(", ")))
    }
}
