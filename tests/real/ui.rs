//! `mcp-t ui` in a browser.

use std::io::{BufRead, BufReader};

use crate::browser::browse;
use crate::support::*;
use crate::viewer::shop;

#[test]
fn the_ui_plots_compares_labels_calls_and_follows() {
    let (project, _model) = shop();
    for flags in ["--trials 1", "--trials 1", "", "--trials 1", "--trials 1"] {
        project.run(&format!("{flags} --price openai/scripted=2/10")).exits(1);
    }
    project.write(
        "suites/slow.yaml",
        "suite_id: slow\n\
         name: Slow\n\
         server: fx\n\
         test_cases: [{test_id: quick, steps: [{call: echo}]}, {test_id: slow, steps: [{call: sleep}]}]",
    );
    let mut ui = project.start("ui");
    let url = BufReader::new(ui.stdout.as_mut().unwrap())
        .lines()
        .next()
        .unwrap()
        .unwrap();
    let browsed = std::panic::catch_unwind(|| browse("ui.mts", "ui", &url));
    signal(&ui, "-INT");
    assert!(ui.wait().unwrap().success());
    assert!(browsed.is_ok());
    assert_has(&project.all_text("test_results/labels", ".json"), "\"label\":\"fail\"");
}
