//! How one agent did with each of two wordings, on the same cases in the same run.

use serde::{Deserialize, Serialize};

use super::wording::{OWN_WORDING, TextChange};

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct WordingComparison {
    /// The model or program that got both wordings.
    pub agent: String,
    pub before: WordingSide,
    pub after: WordingSide,
    pub verdict: WordingVerdict,
    /// The cases in which some trial has a verdict with both wordings.
    pub compared: usize,
    /// The pairs of trials in which one or both have no verdict.
    pub pairs_left_out: usize,
    /// `after.pass_rate` less `before.pass_rate`.
    pub gain: Option<f64>,
    /// At 95%.
    pub gain_interval: Option<[f64; 2]>,
    /// Two-sided.
    pub p_value: Option<f64>,
    /// If nothing was shown: about how many cases would show a change as large as the one that was seen.
    pub cases_to_settle: Option<usize>,
    /// The losses first.
    pub moved: Vec<MovedCase>,
    pub text_changes: Vec<TextChange>,
}

/// What became of `after`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum WordingVerdict {
    Better,
    Worse,
    #[default]
    NotShown,
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct WordingSide {
    /// The name of the overrides file, or `none` for the server's own wording.
    pub wording: String,
    /// The `model` of the results that were made with it.
    pub label: String,
    /// The mean of the compared cases' rates.
    pub pass_rate: Option<f64>,
    /// An estimate for the instructions and tool definitions, which every request carries.
    pub definition_tokens: usize,
    /// The agent's mean over the compared trials, if its provider counts them.
    pub tokens_per_trial: Option<f64>,
}

impl WordingSide {
    pub fn describe(&self) -> &str {
        if self.wording == OWN_WORDING {
            "the server's own wording"
        } else {
            &self.wording
        }
    }
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct MovedCase {
    pub suite_id: String,
    pub test_id: String,
    /// The trials that have a verdict with both wordings.
    pub trials: usize,
    pub passed_before: usize,
    pub passed_after: usize,
    /// How it failed with the wording that did worse.
    pub reason: String,
}
