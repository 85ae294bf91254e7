//! What a run adds up to: its cases, its models and its tools.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{ActionKind, CaseResult, Phase, Role, Status, StepRecord, Tally, ToolCall, Trial, Usage};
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
    /// The errors that are those of a recording which no longer fits.
    pub stale: usize,
    /// The cases for which `--record-stale` asked live models.
    pub recorded_again: usize,
    /// Attempts that count for nothing, because the simulated user erred.
    pub discarded_trials: usize,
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
    /// In how many of them the agent went on to call the expected tool.
    pub detours: usize,
}

#[derive(Default)]
struct ToolTotals {
    counts: ToolUse,
    answers: usize,
    tokens: usize,
    ms: f64,
    mistaken: BTreeMap<String, Mistaken>,
}

impl ToolTotals {
    fn add_call_by_agent(&mut self, call: &ToolCall) {
        self.counts.calls += 1;
        self.counts.calls_by_agent += 1;
        self.counts.invalid_arguments += usize::from(call.invalid_arguments.is_some());
        if call.sent {
            self.counts.errors += usize::from(call.error.is_some());
            self.add_answer(call.outcome().len(), call.execution_time_ms);
        }
    }

    fn add_step(&mut self, step: &StepRecord) {
        self.counts.calls += 1;
        // A step that passed with an error expected it.
        if step.status != Status::Passed && (step.error.is_some() || step.result.is_none()) {
            self.counts.errors += 1;
            self.counts.invalid_arguments += usize::from(step.invalid_arguments.is_some());
        }
        self.add_answer(step.answer_bytes(), step.execution_time_ms);
    }

    fn add_answer(&mut self, bytes: usize, ms: f64) {
        let tokens = bytes.div_ceil(BYTES_PER_TOKEN);
        self.answers += 1;
        self.tokens += tokens;
        self.ms += ms;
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
            confused_with: self.mistaken.values().cloned().collect(),
            ..self.counts.clone()
        }
    }
}

pub fn estimated_tokens(text: &str) -> usize {
    text.len().div_ceil(BYTES_PER_TOKEN)
}

struct ModelTotals {
    /// Of its first result, since cases finish in any order.
    position: usize,
    sums: ModelSummary,
    /// The passes of each case.
    shares: Vec<Share>,
}

impl ModelTotals {
    fn new(model: &str) -> Self {
        let sums = ModelSummary {
            model: model.to_owned(),
            ..ModelSummary::default()
        };
        Self {
            position: usize::MAX,
            sums,
            shares: Vec::new(),
        }
    }

    fn add(&mut self, result: &CaseResult) {
        self.position = self.position.min(result.position.unwrap_or(0));
        self.shares.push(result.tally().share());
        self.sums.cases.count(result.status);
        for trial in &result.trials {
            self.sums.trials.count(trial.status);
            self.sums.usage += trial.usage.get(&Role::Agent).copied().unwrap_or_default();
            self.sums.execution_time += trial.execution_time;
        }
    }

    fn summary(&self) -> ModelSummary {
        let (pass_rate, pass_rate_interval) = mean_rate(&self.shares).unzip();
        ModelSummary {
            pass_rate,
            pass_rate_interval,
            ..self.sums.clone()
        }
    }
}

/// Takes results one at a time, and gives their [`Summary`].
#[derive(Default)]
pub struct Totals {
    cases: Tally,
    flaky: usize,
    stale: usize,
    recorded_again: usize,
    discarded_trials: usize,
    usage: BTreeMap<Role, Usage>,
    models: BTreeMap<String, ModelTotals>,
    tools: BTreeMap<String, ToolTotals>,
}

impl Totals {
    pub fn add(&mut self, result: &CaseResult) {
        self.cases.count(result.status);
        self.flaky += usize::from(result.flaky);
        self.stale += usize::from(result.is_stale());
        self.recorded_again += usize::from(result.trials.iter().any(|trial| trial.recorded_again));
        self.discarded_trials += result.discards();
        for trial in &result.trials {
            for (role, usage) in &trial.usage {
                *self.usage.entry(*role).or_default() += *usage;
            }
            if trial.user_fault.is_none() {
                self.add_calls(trial);
            }
        }
        if let Some(model) = &result.model {
            self.models
                .entry(model.clone())
                .or_insert_with(|| ModelTotals::new(model))
                .add(result);
        }
    }

    fn tool(&mut self, name: &str) -> &mut ToolTotals {
        self.tools.entry(name.to_owned()).or_default()
    }

    fn add_calls(&mut self, trial: &Trial) {
        for call in trial.calls() {
            self.tool(&call.tool_name).add_call_by_agent(call);
        }
        for step in &trial.steps {
            let is_under_test = matches!(step.phase, Phase::Steps | Phase::Verify);
            let was_called = step.kind == Some(ActionKind::Call) && !step.input_params.is_none();
            if is_under_test && was_called {
                self.tool(&step.subject).add_step(step);
            }
        }
        for confusion in &trial.confusions {
            let tool = self.tool(&confusion.expected);
            let mistaken = tool.mistaken.entry(confusion.called.clone()).or_default();
            mistaken.tool.clone_from(&confusion.called);
            mistaken.trials += 1;
            mistaken.detours += usize::from(confusion.is_detour);
        }
    }

    pub fn summary(&self) -> Summary {
        let Tally {
            passed,
            failed,
            error,
            skipped,
        } = self.cases;
        let total_tests = passed + failed + error + skipped;
        let mut models: Vec<&ModelTotals> = self.models.values().collect();
        models.sort_by_key(|model| model.position);
        Summary {
            passed,
            failed,
            error,
            skipped,
            total_tests,
            pass_rate: Share::new(passed, total_tests).rate().unwrap_or(0.0),
            duration_seconds: 0.0,
            flaky: self.flaky,
            stale: self.stale,
            recorded_again: self.recorded_again,
            discarded_trials: self.discarded_trials,
            usage: self.usage.clone(),
            models: models.into_iter().map(ModelTotals::summary).collect(),
            tools: self.tools.iter().map(|(name, tool)| tool.summary(name)).collect(),
        }
    }
}
