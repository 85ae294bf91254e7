//! Log levels and tasks.

use serde_json::json;

use crate::checks::compliance::outcome::Outcome;
use crate::checks::compliance::run::ComplianceRun;
use crate::checks::compliance::sequence::ProbeSequence;
use crate::mcp::verbatim::{MADE_UP, META, ProbeSession};

pub async fn run(sequence: &mut ProbeSequence<'_>) {
    let run = sequence.run;
    if run.require_capability("logging", &["LOG-2", "LOG-3"]) {
        sequence.probe("LOG-2", set_level).await;
        sequence
            .probe("LOG-3", async |session| made_up_level(run, session).await)
            .await;
    }
    if run.require_capability("tasks", &["TASK-1"]) {
        sequence
            .probe("TASK-1", async |session| made_up_task(run, session).await)
            .await;
    }
}

async fn set_level(session: &ProbeSession) -> Outcome {
    let answer = session.ask("logging/setLevel", json!({"level": "debug"})).await;
    Outcome::expect_result(&answer, "`logging/setLevel`")
}

async fn made_up_level(run: &ComplianceRun<'_>, session: &ProbeSession) -> Outcome {
    let question = if session.is_modern() {
        session.question(
            run.served_method(),
            json!({"_meta": {format!("{META}logLevel"): MADE_UP}}),
        )
    } else {
        session.question("logging/setLevel", json!({"level": MADE_UP}))
    };
    let answer = question.send().await;
    Outcome::expect_code(&answer, -32602, "a made-up log level")
}

async fn made_up_task(run: &ComplianceRun<'_>, session: &ProbeSession) -> Outcome {
    let answer = session.ask("tasks/get", json!({"taskId": MADE_UP})).await;
    let by_id = Outcome::expect_code(&answer, -32602, "a made-up task id");
    if !run.declares("tasks.list") {
        return by_id;
    }
    let answer = session.ask("tasks/list", json!({"cursor": MADE_UP})).await;
    by_id.and(Outcome::expect_code(
        &answer,
        -32602,
        "`tasks/list` with a made-up cursor",
    ))
}
