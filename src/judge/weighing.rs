//! Holds the judge's passes to the evidence rule, and decides what becomes of one that falls short.

use super::answer::{Answer, AnswerError, CriterionFlaw};
use super::evidence;
use super::transcript::JudgeTranscript;
use crate::record::{Criterion, CriterionKind, SuccessCriterion, Verdict};

/// A criterion, with what is known of its kind.
pub struct Standard<'a> {
    pub criterion: &'a SuccessCriterion,
    pub kind: Option<CriterionKind>,
    /// A model has been asked for its kind.
    pub was_sorted: bool,
}

impl<'a> Standard<'a> {
    pub fn of(criterion: &'a SuccessCriterion) -> Self {
        Self {
            criterion,
            kind: criterion.kind,
            was_sorted: false,
        }
    }

    pub fn is_unsupported_pass(&self, answer: &Answer) -> bool {
        answer.verdict == Verdict::Pass && !evidence::is_quoted(self.kind, &answer.quoted)
    }

    pub fn needs_sorting(&self, answer: &Answer) -> bool {
        self.kind.is_none() && !self.was_sorted && self.is_unsupported_pass(answer)
    }

    pub fn flaw(&self, number: usize) -> AnswerError {
        let needed = evidence::needed(self.kind);
        AnswerError::Criterion {
            number,
            flaw: CriterionFlaw::PassWithoutEvidence { needed },
        }
    }

    /// The answer as the judge gave it.
    pub fn unweighed(&self, answer: &Answer) -> Criterion {
        Criterion {
            criterion: self.criterion.text.clone(),
            kind: self.kind,
            sorted: self.was_sorted && self.kind.is_some(),
            quotes: evidence::placed(self.kind, &answer.quoted),
            reasoning: answer.explanation.clone(),
            absence: self.kind == Some(CriterionKind::Absence),
            verdict: answer.verdict,
            overruled: false,
        }
    }

    /// A pass without its evidence fails where there is none to be had. Otherwise nobody can tell.
    pub fn weighed(&self, answer: &Answer, transcript: &JudgeTranscript) -> Criterion {
        let judged = self.unweighed(answer);
        if !self.is_unsupported_pass(answer) {
            return judged;
        }
        let needed = evidence::needed(self.kind);
        let (verdict, why) = match self.kind {
            None => (
                Verdict::Unsure,
                format!(
                    "without quoting {needed}, and the criterion's kind is not known. \
                     If it is about words or an absence, give it its `kind`."
                ),
            ),
            Some(CriterionKind::Action) if evidence::has_mere_lookup(&answer.quoted) => (
                Verdict::Unsure,
                "on a lookup alone, although every call that writes was refused.".to_owned(),
            ),
            Some(_) if evidence::exists(self.kind, transcript) => {
                (Verdict::Unsure, format!("without quoting {needed}."))
            }
            Some(kind) => (
                Verdict::Fail,
                format!(
                    "but the conversation lacks what a criterion of the kind `{}` needs: {needed}.",
                    kind.word()
                ),
            ),
        };
        let mut reasoning = format!("The judge said pass, {why}");
        if !answer.explanation.is_empty() {
            reasoning += &format!(" It wrote: {}", answer.explanation);
        }
        Criterion {
            verdict,
            reasoning,
            overruled: true,
            ..judged
        }
    }
}
