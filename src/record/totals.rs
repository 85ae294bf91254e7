//! What a run adds up to: its cases, its models and its tools.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{ActionKind, CaseResult, Phase, Role, Status, Tally, Trial, Usage, readable};
use crate::util::statistics::{Share, mean_rate};

/// The usual estimate for English and JSON. Each model's tokenizer differs.
const BYTES_PER_TOKEN: usize = 4;

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Summary {
    pub passed: usize,
    pub failed: usize,
    pub error: usize,
    pub skipped: usize,
    pub total_tests: usize,
    pub pass_rate: f64,
    pub duration_seconds: f64,
    pub flaky: usize,
    pub usage: BTreeMap<Role, Usage>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub models: Vec<ModelSummary>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub tools: Vec<ToolUse>,
}

/// How one model did as the agent.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct ModelSummary {
    pub model: String,
    pub cases: Tally,
    pub trials: Tally,
    /// The mean of its cases' rates.
    pub pass_rate: Option<f64>,
    pub pass_rate_interval: Option<[f64; 2]>,
    /// The agent's own.
    pub usage: Usage,
    /// The sum over its trials.
    pub execution_time: f64,
    #[serde(skip)]
    shares: Vec<Share>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct ToolUse {
    pub name: String,
    pub calls: usize,
    pub calls_by_agent: usize,
    /// Without those that a step expected.
    pub errors: usize,
    pub error_rate: f64,
    pub invalid_arguments: usize,
    pub invalid_argument_rate: f64,
    pub mean_result_tokens: usize,
    pub max_result_tokens: usize,
    pub mean_ms: f64,
    /// The tools that the agent called where this one was expected.
    pub confused_with: Vec<Mistaken>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Mistaken {
    pub tool: String,
    pub trials: usize,
}

#[derive(Default)]
struct ToolTotals {
    counts: ToolUse,
    answers: usize,
    tokens: usize,
    ms: f64,
    mistaken: BTreeMap<String, usize>,
}

impl ToolTotals {
    fn call(&mut self, is_error: bool, is_invalid: bool) -> &mut Self {
        self.counts.calls += 1;
        self.counts.errors += usize::from(is_error);
        self.counts.invalid_arguments += usize::from(is_invalid);
        self
    }

    fn answer(&mut self, text: &str, ms: f64) {
        let tokens = estimated_tokens(text);
        (self.answers, self.tokens, self.ms) = (self.answers + 1, self.tokens + tokens, self.ms + ms);
        self.counts.max_result_tokens = self.counts.max_result_tokens.max(tokens);
    }

    fn summary(&self, name: &str) -> ToolUse {
        let rate = |count| Share::new(count, self.counts.calls).rate().unwrap_or(0.0);
        ToolUse {
            name: name.to_owned(),
            error_rate: rate(self.counts.errors),
            invalid_argument_rate: rate(self.counts.invalid_arguments),
            mean_result_tokens: self.tokens.div_ceil(self.answers.max(1)),
            mean_ms: self.ms / self.answers.max(1) as f64,
            confused_with: self
                .mistaken
                .iter()
                .map(|(tool, trials)| Mistaken { tool: tool.clone(), trials: *trials })
                .collect(),
            ..self.counts.clone()
        }
    }
}

pub fn estimated_tokens(text: &str) -> usize {
    text.len().div_ceil(BYTES_PER_TOKEN)
}

#[derive(Default)]
pub struct Totals {
    cases: Tally,
    flaky: usize,
    usage: BTreeMap<Role, Usage>,
    /// Each with the place of its first result, since cases finish in any order.
    models: BTreeMap<String, (usize, ModelSummary)>,
    tools: BTreeMap<String, ToolTotals>,
}

impl Totals {
    pub fn add(&mut self, entry: &CaseResult) {
        self.cases.count(entry.status);
        self.flaky += usize::from(entry.flaky);
        for trial in &entry.trials {
            trial.usage.iter().for_each(|(role, usage)| *self.usage.entry(*role).or_default() += *usage);
            self.add_calls(trial);
        }
        let Some(name) = &entry.model else { return };
        let (first, model) = self.models.entry(name.clone()).or_insert((usize::MAX, ModelSummary::default()));
        *first = entry.position.unwrap_or(0).min(*first);
        model.cases.count(entry.status);
        model.shares.push(entry.tally().share());
        for trial in &entry.trials {
            model.trials.count(trial.status);
            model.usage += trial.usage.get(&Role::Agent).copied().unwrap_or_default();
            model.execution_time += trial.execution_time;
        }
    }

    fn tool(&mut self, name: &str) -> &mut ToolTotals {
        self.tools.entry(name.to_owned()).or_default()
    }

    fn add_calls(&mut self, trial: &Trial) {
        for call in trial.calls() {
            let tool =
                self.tool(&call.tool_name).call(call.sent && call.error.is_some(), call.invalid_arguments.is_some());
            tool.counts.calls_by_agent += 1;
            if call.sent {
                tool.answer(&call.outcome(), call.execution_time_ms);
            }
        }
        let is_tested = |phase| matches!(phase, Phase::Steps | Phase::Verify);
        for step in trial
            .steps
            .iter()
            .filter(|step| is_tested(step.phase) && step.kind == Some(ActionKind::Call) && !step.input_params.is_none())
        {
            let is_error = step.status != Status::Passed && (step.error.is_some() || step.result.is_none());
            let text = step.error.clone().unwrap_or_else(|| readable(&step.result.value()));
            self.tool(&step.subject)
                .call(is_error, is_error && step.invalid_arguments.is_some())
                .answer(&text, step.execution_time_ms);
        }
        for pair in &trial.confusions {
            *self.tool(&pair.expected).mistaken.entry(pair.called.clone()).or_default() += 1;
        }
    }

    pub fn summary(&self) -> Summary {
        let Tally { passed, failed, error, skipped } = self.cases;
        let total_tests = passed + failed + error + skipped;
        let mut models: Vec<_> = self.models.iter().collect();
        models.sort_by_key(|(_, (first, _))| *first);
        let of_model = |(name, (_, model)): (&String, &(usize, ModelSummary))| {
            let (pass_rate, pass_rate_interval) = mean_rate(&model.shares).unzip();
            ModelSummary { model: name.clone(), pass_rate, pass_rate_interval, ..model.clone() }
        };
        Summary {
            passed,
            failed,
            error,
            skipped,
            total_tests,
            pass_rate: Share::new(passed, total_tests).rate().unwrap_or(0.0),
            duration_seconds: 0.0,
            flaky: self.flaky,
            usage: self.usage.clone(),
            models: models.into_iter().map(of_model).collect(),
            tools: self.tools.iter().map(|(name, tool)| tool.summary(name)).collect(),
        }
    }
}
