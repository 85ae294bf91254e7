//! What `optimize` says before it starts, and what it comes to.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::search::Conclusion;
use super::vetting::{Fault, Refused};
use crate::record::{TextChange, Usage, Wording, WordingComparison};
use crate::run::ComparisonSize;

/// The split, and what it can cost and show.
#[derive(Clone, Serialize)]
pub struct Outlook {
    pub training_cases: Vec<String>,
    pub held_out_cases: Vec<String>,
    /// Cases that are left out because another has the same request.
    pub repeated_requests: usize,
    pub held_out_size: ComparisonSize,
    pub max_model_calls: usize,
}

/// One request for a rewrite, and what became of it.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Attempt {
    /// All of the overrides, also those taken over from the best before it. `None` if no new text was left to try.
    pub wording: Option<Wording>,
    /// The model's answer was not the JSON that it was asked for.
    pub is_unreadable: bool,
    pub refused: Vec<Refused>,
    pub training_pass_rate: Option<f64>,
}

#[derive(Serialize)]
pub struct Optimized {
    pub conclusion: Conclusion,
    #[serde(flatten)]
    pub outlook: Outlook,
    /// With the server's own wording.
    pub training_pass_rate: f64,
    pub rewrites: Vec<Attempt>,
    /// The number of the rewrite that did best on the training cases, from 1, if any beat the server's own.
    pub chosen: Option<usize>,
    pub held_out: Option<WordingComparison>,
    pub held_out_run_id: Option<String>,
    pub broken_conversations: Vec<String>,
    /// With `could_not_tell`, the message of one of the trials that have no verdict.
    pub error: Option<String>,
    /// Both only if a change is proposed.
    pub text_changes: Vec<TextChange>,
    pub overrides_file: Option<PathBuf>,
    /// Since it was last started.
    pub usage: Usage,
}

impl Optimized {
    /// Whether nothing was found out: for lack of verdicts, or of a model's answer that could be read.
    pub fn is_inconclusive(&self) -> bool {
        let is_unchecked = |refused: &Refused| refused.fault == Fault::Unchecked;
        let is_unreadable = |attempt: &Attempt| attempt.is_unreadable || attempt.refused.iter().any(is_unchecked);
        match self.conclusion {
            Conclusion::NoUsableRewrite => self.rewrites.iter().all(is_unreadable),
            conclusion => conclusion == Conclusion::CouldNotTell,
        }
    }
}
