//! A transcript whose verdict is known, and what a judge makes of it.

use serde::Serialize;

use crate::judge::panel::ask_panel;
use crate::llm::ModelSession;
use crate::llm::prompts::Prompts;
use crate::record::{Trial, Verdict};
use crate::util::text;

pub struct Example {
    pub id: String,
    pub label: Verdict,
    /// Its turns and criteria.
    pub trial: Trial,
}

/// What the judge made of one example.
#[derive(Serialize)]
pub struct Reading {
    pub id: String,
    pub label: Verdict,
    /// `unsure` also where its answer was unusable.
    pub verdict: Verdict,
    /// That of its first readable answer, before the evidence rule.
    pub unchecked_verdict: Verdict,
    pub reason: String,
    pub shortened: bool,
    pub too_long: bool,
}

impl Example {
    pub async fn judged(self, session: &ModelSession<'_>, prompts: &Prompts) -> Reading {
        let ruling = ask_panel(&self.trial, session, prompts).await;
        let reason = match &ruling.failure {
            None => {
                let criteria = &ruling.evaluation.criteria;
                let reasons: Vec<&str> = criteria.iter().map(|criterion| criterion.reasoning.as_str()).collect();
                reasons.join(" ")
            }
            Some(failure) => failure.message.clone(),
        };
        Reading {
            id: self.id,
            label: self.label,
            verdict: ruling.verdict(),
            unchecked_verdict: ruling.unchecked_verdict.unwrap_or(Verdict::Unsure),
            reason: text::excerpt(&reason, 600),
            shortened: ruling.evaluation.shortened.is_some(),
            too_long: ruling.is_too_long,
        }
    }
}
