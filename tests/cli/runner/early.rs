//! A conversation starts its server while the one before it is being judged, and does nothing more until its turn.

use std::path::Path;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use crate::support::model::*;
use crate::support::*;

#[derive(Clone, Debug, PartialEq)]
enum Seen {
    AgentAsked,
    /// With the number of servers that had been started by then.
    Verdict(usize),
}

fn starts(frames: &Path) -> usize {
    std::fs::read_to_string(frames)
        .unwrap()
        .matches(r#""method":"initialize""#)
        .count()
}

/// Three conversations in two jobs, whose judge answers a while after `awaited` servers have been started.
fn three_in_two_jobs(keys: &str, flags: &str, awaited: usize) -> Vec<Seen> {
    let project = Project::new();
    let frames = project.path("frames.jsonl");
    let log = Arc::<Mutex<Vec<Seen>>>::default();
    let agent = from({
        let log = log.clone();
        move |_| {
            log.lock().unwrap().push(Seen::AgentAsked);
            say("All done.")
        }
    });
    let verdict = from({
        let log = log.clone();
        let frames = frames.clone();
        move |_| {
            log.lock().unwrap().push(Seen::Verdict(starts(&frames)));
            say(&verdicts(&[("pass", "All done.")]))
        }
    });
    let judge = from(move |_| {
        wait_until(|| starts(&frames) >= awaited);
        Answer::After(Duration::from_millis(500), Box::new(verdict.clone()))
    });
    let model = Model::new().agent([agent]).judge([judge]);
    let case = |id| format!("- {{test_id: {id}, {keys} {}}}\n", crate::CHAT);
    let suite = format!("test_cases:\n{}", ["a", "b", "c"].map(case).concat());
    project
        .with(&model)
        .suite(&suite)
        .run(&format!("--jobs 2 {flags}"))
        .passed();
    log.lock().unwrap().clone()
}

fn first_verdict(log: &[Seen]) -> usize {
    log.iter().position(|seen| matches!(seen, Seen::Verdict(_))).unwrap()
}

#[test]
fn the_next_server_starts_during_the_judging_and_its_model_is_asked_after() {
    let log = three_in_two_jobs("", "", 3);
    let asked_before = first_verdict(&log);
    assert_eq!(log[asked_before], Seen::Verdict(3));
    assert!(asked_before <= 2, "{log:?}");
}

#[test]
fn nothing_starts_early_under_fail_fast_or_before_a_setup() {
    for (keys, flags) in [("", "--fail-fast"), ("setup: [{call: echo}],", "")] {
        let log = three_in_two_jobs(keys, flags, 2);
        assert_eq!(log[first_verdict(&log)], Seen::Verdict(2), "{keys}{flags}");
    }
}
