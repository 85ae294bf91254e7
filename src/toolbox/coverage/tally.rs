//! Counts a run's requests against what a server offers.

use std::collections::{BTreeSet, HashMap};

use serde::Serialize;
use serde_json::Value;

use crate::mcp::{UriTemplate, uri_of_arguments};
use crate::record::{ActionKind, Phase, Status, StepRecord, ToolCall};
use crate::servers::ServerInventory;
use crate::store::{ResultReader, StoreError};
use crate::util::json::sample;
use crate::util::json::sample::Sampler;

/// A tool, a resource, a template or a prompt.
#[derive(Serialize)]
pub struct CoveredItem {
    pub name: String,
    pub covered: bool,
    pub uses: usize,
    pub successes: usize,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub parameters: Vec<CoveredParameter>,
}

#[derive(Serialize)]
pub struct CoveredParameter {
    pub name: String,
    pub covered: bool,
}

pub struct Coverage {
    pub tools: Vec<CoveredItem>,
    pub resources: Vec<CoveredItem>,
    pub prompts: Vec<CoveredItem>,
}

#[derive(Serialize)]
pub struct CoverageCount {
    pub covered: usize,
    pub total: usize,
}

/// What the requests for one subject did, of those that reached the server.
#[derive(Default)]
struct Uses {
    count: usize,
    successes: usize,
    argument_names: BTreeSet<String>,
}

/// By method and subject.
#[derive(Default)]
struct Tally(HashMap<(String, String), Uses>);

impl Tally {
    fn add(&mut self, method: &str, subject: &str, arguments: &Value, succeeded: bool) {
        let uses = self.0.entry((method.to_owned(), subject.to_owned())).or_default();
        uses.count += 1;
        uses.successes += usize::from(succeeded);
        if let Some(arguments) = arguments.as_object() {
            uses.argument_names.extend(arguments.keys().cloned());
        }
    }

    fn add_step(&mut self, step: &StepRecord) {
        // Fixtures test nothing, and a step that ended in an error never got its answer.
        let is_test = matches!(step.phase, Phase::Steps | Phase::Verify);
        let was_answered = matches!(step.status, Status::Passed | Status::Failed);
        if !is_test || !was_answered {
            return;
        }
        let params = step.input_params.value();
        let succeeded = step.error.is_none() && !step.result.is_none();
        match step.action() {
            Some((ActionKind::Call, tool)) => self.add("tools/call", tool, &params, succeeded),
            Some((ActionKind::Read, uri)) => self.add("resources/read", uri, &params, succeeded),
            Some((ActionKind::Prompt, prompt)) => self.add("prompts/get", prompt, &params, succeeded),
            Some((ActionKind::Send, method)) => {
                if let Some(subject) = params["name"].as_str().or(params["uri"].as_str()) {
                    self.add(method, subject, &params["arguments"], succeeded);
                }
            }
            _ => {}
        }
    }

    fn add_call(&mut self, call: &ToolCall) {
        let params = &call.input_params;
        let succeeded = call.error.is_none();
        match call.tool_name.as_str() {
            "mcp_read_resource" => {
                if let Ok(Value::String(uri)) = uri_of_arguments(params) {
                    self.add("resources/read", &uri, &Value::Null, succeeded);
                }
            }
            "mcp_get_prompt" => {
                if let Some(prompt) = params["name"].as_str() {
                    self.add("prompts/get", prompt, &params["arguments"], succeeded);
                }
            }
            tool => self.add("tools/call", tool, params, succeeded),
        }
    }

    fn item(&self, method: &str, name: &str, parameters: &[&String]) -> CoveredItem {
        let unused = Uses::default();
        let uses = self.0.get(&(method.to_owned(), name.to_owned())).unwrap_or(&unused);
        let parameter = |name: &&String| CoveredParameter {
            name: (*name).clone(),
            covered: uses.argument_names.contains(*name),
        };
        CoveredItem {
            name: name.to_owned(),
            covered: uses.count > 0,
            uses: uses.count,
            successes: uses.successes,
            parameters: parameters.iter().map(parameter).collect(),
        }
    }

    /// Every read of a URI that fits the template counts for it.
    fn template_item(&self, written: &str) -> CoveredItem {
        let mut item = CoveredItem {
            name: written.to_owned(),
            covered: false,
            uses: 0,
            successes: 0,
            parameters: Vec::new(),
        };
        let Ok(template) = UriTemplate::parse(written) else {
            return item;
        };
        for ((method, uri), uses) in &self.0 {
            if method == "resources/read" && template.matches(uri) {
                item.covered = true;
                item.uses += uses.count;
                item.successes += uses.successes;
            }
        }
        item
    }
}

fn texts_under<'a>(items: &'a [Value], key: &'a str) -> impl Iterator<Item = &'a str> {
    items.iter().filter_map(move |item| item[key].as_str())
}

impl CoverageCount {
    fn of(are_covered: impl Iterator<Item = bool>) -> Self {
        let mut count = Self { covered: 0, total: 0 };
        for is_covered in are_covered {
            count.covered += usize::from(is_covered);
            count.total += 1;
        }
        count
    }
}

impl Coverage {
    pub(super) fn of(inventory: &ServerInventory, results: &ResultReader) -> Result<Self, StoreError> {
        let mut tally = Tally::default();
        for result in results.iter() {
            for trial in result?.trials {
                for step in &trial.steps {
                    tally.add_step(step);
                }
                for call in trial.calls().filter(|call| call.sent) {
                    tally.add_call(call);
                }
            }
        }
        let mut tools = Vec::new();
        for tool in &inventory.tools {
            let schema = Sampler::new(tool.input_schema(), "").flat(tool.input_schema());
            let parameters: Vec<&String> = sample::properties(&schema).map(|(name, _)| name).collect();
            tools.push(tally.item("tools/call", &tool.name, &parameters));
        }
        let resources = texts_under(&inventory.resources, "uri").map(|uri| tally.item("resources/read", uri, &[]));
        let templates = texts_under(&inventory.templates, "uriTemplate").map(|template| tally.template_item(template));
        let prompts = texts_under(&inventory.prompts, "name").map(|name| tally.item("prompts/get", name, &[]));
        Ok(Self {
            tools,
            resources: resources.chain(templates).collect(),
            prompts: prompts.collect(),
        })
    }

    /// For each kind, how many were exercised and how many there are.
    pub fn counts(&self) -> [(&'static str, CoverageCount); 4] {
        let count = |items: &[CoveredItem]| CoverageCount::of(items.iter().map(|item| item.covered));
        let parameters = self.tools.iter().flat_map(|tool| &tool.parameters);
        [
            ("tools", count(&self.tools)),
            (
                "parameters",
                CoverageCount::of(parameters.map(|parameter| parameter.covered)),
            ),
            ("resources", count(&self.resources)),
            ("prompts", count(&self.prompts)),
        ]
    }

    /// The share of all four kinds together; none for a server that offers nothing.
    pub(super) fn percent(&self) -> Option<f64> {
        let counts = self.counts();
        let covered: usize = counts.iter().map(|(_, count)| count.covered).sum();
        let total: usize = counts.iter().map(|(_, count)| count.total).sum();
        (total > 0).then(|| 100.0 * covered as f64 / total as f64)
    }
}
