//! Log levels and tasks.

use serde_json::json;

use super::{Outcome, ProbeSequence, needs};
use crate::servers::probe::{MADE_UP, META};

pub async fn run(lane: &mut ProbeSequence<'_>) {
    let run = lane.run;
    if needs(run, "logging", &["LOG-2", "LOG-3"]) {
        lane.probe("LOG-2", async |session| {
            Outcome::expect_result(
                &*session.ask("logging/setLevel", json!({"level": "debug"})).await,
                "`logging/setLevel`",
            )
        })
        .await;
        lane.probe("LOG-3", async |session| {
            let question = match session.is_modern() {
                true => session.question(
                    run.served_list().unwrap_or("server/discover"),
                    json!({"_meta": {format!("{META}logLevel"): MADE_UP}}),
                ),
                false => session.question("logging/setLevel", json!({"level": MADE_UP})),
            };
            Outcome::expect_code(&*question.send().await, -32602, "a made-up log level")
        })
        .await;
    }
    if needs(run, "tasks", &["TASK-1"]) {
        lane.probe("TASK-1", async |session| {
            let by_id = Outcome::expect_code(
                &*session.ask("tasks/get", json!({"taskId": MADE_UP})).await,
                -32602,
                "a made-up task id",
            );
            if !run.declares("tasks.list") {
                return by_id;
            }
            by_id.and(Outcome::expect_code(
                &*session.ask("tasks/list", json!({"cursor": MADE_UP})).await,
                -32602,
                "`tasks/list` with a made-up cursor",
            ))
        })
        .await;
    }
}
