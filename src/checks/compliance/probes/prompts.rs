//! Getting prompts, and completing their arguments.

use serde_json::{Value, json};

use super::{ComplianceRun, Outcome, ProbeSequence, needs, spread};
use crate::mcp::{Listing, UriTemplate};
use crate::servers::probe::MADE_UP;
use crate::util::text;

const MAX_COMPLETIONS: usize = 100;

fn arguments_of(prompt: &Value) -> impl Iterator<Item = &Value> {
    prompt["arguments"].as_array().into_iter().flatten().filter(|argument| argument["name"].is_string())
}

fn required(prompt: &Value) -> impl Iterator<Item = &str> {
    arguments_of(prompt)
        .filter(|argument| argument["required"] == true)
        .filter_map(|argument| argument["name"].as_str())
}

pub async fn run(lane: &mut ProbeSequence<'_>) {
    let run = lane.run;
    Box::pin(completions(lane)).await;
    if !needs(run, "prompts", &["PROMPT-4", "PROMPT-5"]) {
        return;
    }
    let prompts: Vec<&Value> = run.items(Listing::Prompts).iter().filter(|prompt| prompt["name"].is_string()).collect();
    for prompt in spread(&prompts) {
        lane.run("PROMPT-2", async |session| {
            // "1" passes for a number as well as for text.
            let arguments: Value = required(prompt).map(|name| (name, "1")).collect();
            let question = session.question("prompts/get", json!({"name": prompt["name"], "arguments": arguments}));
            let answer = question.sample().with_progress().send().await;
            // A result is judged with all other frames.
            Outcome::skipped(format!("with our arguments, `prompts/get` got {}", answer.outcome()))
        })
        .await;
    }
    lane.probe("PROMPT-4", async |session| {
        Outcome::expect_code(&*session.ask("prompts/get", json!({"name": MADE_UP})).await, -32602, "a made-up prompt")
    })
    .await;
    lane.probe("PROMPT-5", async |session| {
        let Some(prompt) = prompts.iter().find(|prompt| required(prompt).next().is_some()) else {
            return Outcome::skipped("no prompt has a required argument");
        };
        let answer = session.ask("prompts/get", json!({"name": prompt["name"], "arguments": {}})).await;
        Outcome::expect_code(
            &answer,
            -32602,
            &format!("`{}` without its arguments", text::excerpt(&crate::util::json::as_text(&prompt["name"]), 80)),
        )
    })
    .await;
}

/// The parameters of `completion/complete` for each argument of a prompt or a template.
fn completable(run: &ComplianceRun) -> Vec<Value> {
    let of_prompts = run.items(Listing::Prompts).iter().flat_map(|prompt| {
        arguments_of(prompt)
            .map(|argument| (json!({"type": "ref/prompt", "name": prompt["name"]}), argument["name"].clone()))
    });
    let templates = run.items(Listing::ResourceTemplates).iter().filter_map(UriTemplate::of_listed);
    let of_templates = templates.flat_map(|template| {
        template.variables().map(move |name| (json!({"type": "ref/resource", "uri": template.as_str()}), name.into()))
    });
    of_prompts
        .chain(of_templates)
        .map(|(of, name)| json!({"ref": of, "argument": {"name": name, "value": ""}}))
        .collect()
}

async fn completions(lane: &mut ProbeSequence<'_>) {
    let run = lane.run;
    let is_declared = run.declares("completions");
    run.rule_results.note_all(&["COMP-1", "COMP-2"], &Outcome::skipped("no completion gave values"));
    for params in spread(&completable(run)).filter(|_| run.wants("COMP-1") || run.wants("COMP-2")) {
        lane.run("COMP-2", async |session| {
            let answer = session.question("completion/complete", params.clone()).sample().send().await;
            let count =
                answer.result().and_then(|result| result["completion"]["values"].as_array()).map_or(0, Vec::len);
            let completed = || Some(&answer).filter(|_| count > 0);
            run.rule_results.note(
                "COMP-1",
                Outcome::each(completed(), "completion", |_| {
                    (!is_declared).then(|| "a completion gave values, and `completions` is not declared".to_owned())
                }),
            );
            Outcome::each(completed(), "completion", |_| {
                (count > MAX_COMPLETIONS).then(|| format!("a completion has {count} values"))
            })
        })
        .await;
    }
    lane.probe("COMP-3", async |session| {
        let params = json!({"ref": {"type": "ref/prompt", "name": MADE_UP}, "argument": {"name": "a", "value": ""}});
        let (code, sent) = if is_declared {
            (-32602, "completing a made-up prompt")
        } else {
            (-32601, "completing without the capability")
        };
        Outcome::expect_code(&*session.ask("completion/complete", params).await, code, sent)
    })
    .await;
}
