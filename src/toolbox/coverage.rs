//! Which of a server's tools, parameters, resources and prompts a run exercised.

use std::collections::{BTreeSet, HashMap};

use serde::Serialize;
use serde_json::Value;

use crate::mcp::{UriTemplate, uri_of_arguments};
use crate::record::{ActionKind, CaseResult, Phase, Status, StepRecord, ToolCall};
use crate::servers::ServerInventory;
use crate::util::json::sample;
use crate::util::json::sample::Sampler;

/// A request that reached the server.
struct Use {
    method: String,
    name: String,
    arguments: Value,
    succeeded: bool,
}

#[derive(Default, Serialize)]
pub struct Item {
    pub name: String,
    pub covered: bool,
    pub uses: usize,
    pub successes: usize,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub parameters: Vec<Parameter>,
}

#[derive(Serialize)]
pub struct Parameter {
    pub name: String,
    pub covered: bool,
}

#[derive(Serialize)]
pub struct Coverage {
    pub tools: Vec<Item>,
    pub resources: Vec<Item>,
    pub prompts: Vec<Item>,
}

fn of_step(step: &StepRecord) -> Option<Use> {
    // Fixtures test nothing, and a step that ended in an error never got its answer.
    let was_answered =
        matches!(step.phase, Phase::Steps | Phase::Verify) && matches!(step.status, Status::Passed | Status::Failed);
    let (action, name) = if was_answered { step.action()? } else { return None };
    let (params, succeeded) = (step.input_params.value(), step.error.is_none() && !step.result.is_none());
    let (method, name, arguments) = match action {
        ActionKind::Call => ("tools/call", name, &params),
        ActionKind::Read => ("resources/read", name, &params),
        ActionKind::Prompt => ("prompts/get", name, &params),
        ActionKind::Send => (name, params["name"].as_str().or(params["uri"].as_str())?, &params["arguments"]),
        _ => return None,
    };
    Some(Use { method: method.to_owned(), name: name.to_owned(), arguments: arguments.clone(), succeeded })
}

fn of_call(call: &ToolCall) -> Option<Use> {
    let params = Some(&call.input_params).filter(|_| call.sent)?;
    let uri;
    let (method, name, arguments) = match call.tool_name.as_str() {
        "mcp_read_resource" => {
            uri = uri_of_arguments(params).ok()?;
            ("resources/read", uri.as_str()?, &Value::Null)
        }
        "mcp_get_prompt" => ("prompts/get", params["name"].as_str()?, &params["arguments"]),
        name => ("tools/call", name, params),
    };
    Some(Use {
        method: method.to_owned(),
        name: name.to_owned(),
        arguments: arguments.clone(),
        succeeded: call.error.is_none(),
    })
}

fn item(name: &str, uses: &[&Use], parameters: impl IntoIterator<Item = String>) -> Item {
    let given: BTreeSet<&String> =
        uses.iter().filter_map(|made| made.arguments.as_object()).flat_map(|arguments| arguments.keys()).collect();
    Item {
        name: name.to_owned(),
        covered: !uses.is_empty(),
        uses: uses.len(),
        successes: uses.iter().filter(|made| made.succeeded).count(),
        parameters: parameters.into_iter().map(|name| Parameter { covered: given.contains(&name), name }).collect(),
    }
}

fn fits(template: &str, uri: &str) -> bool {
    UriTemplate::parse(template).is_ok_and(|template| template.matches(uri))
}

impl Coverage {
    pub fn of<'a>(offer: &ServerInventory, entries: impl Iterator<Item = &'a CaseResult>) -> Self {
        let trials = entries.flat_map(|entry| &entry.trials);
        let uses: Vec<Use> = trials
            .flat_map(|trial| {
                trial
                    .steps
                    .iter()
                    .filter_map(of_step)
                    .chain(trial.turns.iter().flat_map(|turn| &turn.tool_calls).filter_map(of_call))
            })
            .collect();
        let mut by_name: HashMap<(&str, &str), Vec<&Use>> = HashMap::new();
        uses.iter().for_each(|made| by_name.entry((&made.method, &made.name)).or_default().push(made));
        let of = |method, name| by_name.get(&(method, name)).map_or(&[][..], Vec::as_slice);
        let tools = offer.tools.iter().map(|tool| {
            let schema = Sampler::new(tool.input_schema(), "").flat(tool.input_schema());
            item(&tool.name, of("tools/call", &tool.name), sample::properties(&schema).map(|(name, _)| name.clone()))
        });
        let resources = offer
            .resources
            .iter()
            .filter_map(|resource| resource["uri"].as_str())
            .map(|uri| item(uri, of("resources/read", uri), []));
        let templates =
            offer.templates.iter().filter_map(|template| template["uriTemplate"].as_str()).map(|template| {
                let reads =
                    by_name.iter().filter(|((method, uri), _)| *method == "resources/read" && fits(template, uri));
                item(template, &reads.flat_map(|(_, uses)| uses.iter().copied()).collect::<Vec<_>>(), [])
            });
        let prompts = offer
            .prompts
            .iter()
            .filter_map(|prompt| prompt["name"].as_str())
            .map(|name| item(name, of("prompts/get", name), []));
        Self { tools: tools.collect(), resources: resources.chain(templates).collect(), prompts: prompts.collect() }
    }

    /// For each kind, how many were exercised and how many there are.
    pub fn counts(&self) -> [(&'static str, usize, usize); 4] {
        let count = |kind, items: &[Item]| (kind, items.iter().filter(|item| item.covered).count(), items.len());
        let parameters = || self.tools.iter().flat_map(|tool| &tool.parameters);
        let of_parameters =
            ("parameters", parameters().filter(|parameter| parameter.covered).count(), parameters().count());
        [
            count("tools", &self.tools),
            of_parameters,
            count("resources", &self.resources),
            count("prompts", &self.prompts),
        ]
    }

    /// The share of all four kinds together; none for a server that offers nothing.
    pub fn percent(&self) -> Option<f64> {
        let (covered, total) =
            self.counts().iter().fold((0, 0), |(covered, total), (_, more, of)| (covered + more, total + of));
        (total > 0).then(|| 100.0 * covered as f64 / total as f64)
    }
}
