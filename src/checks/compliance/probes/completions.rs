//! Completing the arguments of prompts and templates.

use serde_json::{Value, json};

use super::prompts::arguments_of;
use super::samples::spread;
use crate::checks::compliance::outcome::Outcome;
use crate::checks::compliance::run::ComplianceRun;
use crate::checks::compliance::sequence::ProbeSequence;
use crate::mcp::verbatim::{MADE_UP, ProbeSession};
use crate::mcp::{Listing, UriTemplate};

const MAX_VALUES: usize = 100;
const RULES_ON_VALUES: [&str; 2] = ["COMP-1", "COMP-2"];
const NO_VALUES: &str = "no completion gave values";

pub async fn run(sequence: &mut ProbeSequence<'_>) {
    let run = sequence.run;
    run.note_all(&RULES_ON_VALUES, &Outcome::skipped(NO_VALUES));
    if run.wants_any(&RULES_ON_VALUES) {
        for params in spread(&completable(run)) {
            sequence
                .probe_always("COMP-2", async |session| complete(run, session, params).await)
                .await;
        }
    }
    sequence
        .probe("COMP-3", async |session| made_up_prompt(run, session).await)
        .await;
}

fn completion_params(reference: Value, argument: impl serde::Serialize) -> Value {
    json!({"ref": reference, "argument": {"name": argument, "value": ""}})
}

/// The parameters of `completion/complete` for each argument of a prompt or a template.
fn completable(run: &ComplianceRun) -> Vec<Value> {
    let mut all = Vec::new();
    for prompt in run.items(Listing::Prompts) {
        for argument in arguments_of(prompt) {
            all.push(completion_params(
                json!({"type": "ref/prompt", "name": prompt["name"]}),
                &argument["name"],
            ));
        }
    }
    for template in run
        .items(Listing::ResourceTemplates)
        .iter()
        .filter_map(UriTemplate::of_listed)
    {
        for variable in template.variables() {
            all.push(completion_params(
                json!({"type": "ref/resource", "uri": template.as_str()}),
                variable,
            ));
        }
    }
    all
}

async fn complete(run: &ComplianceRun<'_>, session: &ProbeSession, params: &Value) -> Outcome {
    let answer = session
        .question("completion/complete", params.clone())
        .sample()
        .send()
        .await;
    let count = answer
        .result()
        .and_then(|result| result["completion"]["values"].as_array())
        .map_or(0, Vec::len);
    if count == 0 {
        return Outcome::skipped(NO_VALUES);
    }
    let undeclared =
        (!run.declares("completions")).then_some("a completion gave values, and `completions` is not declared");
    run.note("COMP-1", Outcome::one(&answer, "completion", undeclared));
    Outcome::one(
        &answer,
        "completion",
        (count > MAX_VALUES).then(|| format!("a completion has {count} values")),
    )
}

async fn made_up_prompt(run: &ComplianceRun<'_>, session: &ProbeSession) -> Outcome {
    let params = completion_params(json!({"type": "ref/prompt", "name": MADE_UP}), "a");
    let answer = session.ask("completion/complete", params).await;
    if run.declares("completions") {
        Outcome::expect_code(&answer, -32602, "completing a made-up prompt")
    } else {
        Outcome::expect_code(&answer, -32601, "completing without the capability")
    }
}
