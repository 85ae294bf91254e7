//! Stored runs are read piece by piece, whatever their layout, and damage anywhere is reported before any output.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::{Map, Value, json};

use crate::support::*;

const TWO_CASES: &str = "test_cases: [{test_id: a, steps: [{call: echo}]}, {test_id: b, steps: [{call: fail}]}]";

fn run_of_two_cases(project: &Project) -> Value {
    project.suite(TWO_CASES).run("-j1").exits(1).json
}

fn with_keys(run: &Value, order: impl FnOnce(&mut Vec<(String, Value)>)) -> Value {
    let mut fields: Vec<(String, Value)> = run.as_object().unwrap().clone().into_iter().collect();
    order(&mut fields);
    Map::from_iter(fields).into()
}

fn listed(project: &Project) -> Value {
    project.mcp_t("list runs --json").passed().json["runs"][0].take()
}

#[test]
fn a_run_reads_the_same_however_it_was_saved() {
    let project = Project::new();
    let run = run_of_two_cases(&project);
    let file = project.files("test_results/runs", ".json").remove(0);
    let outputs = || {
        let reports =
            ["junit", "sarif", "tap"].map(|kind| project.mcp_t(&format!("report --reporter {kind}")).passed());
        let shown = project.mcp_t("show run --json").passed().json;
        (reports.map(|ran| ran.stdout), shown, listed(&project))
    };
    let expected = outputs();
    assert_eq!(expected.1, run);

    let laid_out = format!("{run:#}");
    let marked = format!("\u{feff}{}", laid_out.replace('\n', "\r\n"));
    let sorted = with_keys(&run, |fields| fields.sort_by(|one, other| one.0.cmp(&other.0)));
    let saved: [Vec<u8>; 6] = [
        run.to_string().into(),
        format!("{sorted:#}").into(),
        with_keys(&run, |fields| fields.reverse()).to_string().into(),
        marked.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        marked.encode_utf16().flat_map(u16::to_be_bytes).collect(),
        marked.into(),
    ];
    for (index, content) in saved.into_iter().enumerate() {
        project.write(&file, content);
        assert_eq!(outputs(), expected, "layout {index}");
    }
}

#[test]
fn the_latest_run_is_the_one_that_started_last_also_once_another_has_its_keys_sorted() {
    let project = Project::new();
    let first = run_of_two_cases(&project);
    let file = project.files("test_results/runs", ".json").remove(0);
    let second = run_of_two_cases(&project);
    let sorted = with_keys(&first, |fields| fields.sort_by(|one, other| one.0.cmp(&other.0)));
    project.write(&file, format!("{sorted:#}"));
    for (name, run) in [("latest", second), ("previous", first)] {
        let shown = project.mcp_t(&format!("show run {name} --json")).passed();
        assert_eq!(shown.json["run_id"], run["run_id"]);
    }
}

#[test]
fn a_run_without_results_opens_and_one_with_two_lists_or_a_newer_format_does_not() {
    let project = Project::new();
    let mut run = run_of_two_cases(&project);
    let twice = run.to_string().replacen('{', r#"{"results": [],"#, 1);
    project.write("twice.json", twice);
    project.mcp_t("report twice.json").refused("duplicate field `results`");

    run["results"] = json!([]);
    project.write(
        "empty.json",
        run.to_string().replace(r#""results":[]"#, "\"results\":[\n ]"),
    );
    assert_eq!(project.mcp_t("show run empty.json --json").passed().json, run);

    run["format_version"] = json!(99);
    project.write("newer.json", run.to_string());
    project.mcp_t("report newer.json").refused("it has format version 99");
}

#[test]
fn damage_in_the_last_case_is_named_by_its_line_and_nothing_is_shown_or_written() {
    let project = Project::new();
    project.suite(TWO_CASES).run("-j1 --shard 1/1").exits(1);
    let file = project.files("test_results/runs", ".json").remove(0);
    let whole = project.read(&file);
    let (before, after) = whole
        .split_once(
            r#""test_id": "b",
      "model": null"#,
        )
        .unwrap();
    let line = before.lines().count();
    for damage in [r#""test_id": 7"#, r#""test_id": "b" "model""#] {
        project.write("damaged.json", format!("{before}{damage}{after}"));
        for reader in [
            "show run damaged.json",
            "show run damaged.json --case a",
            "report damaged.json --reporter tap",
            "report damaged.json --reporter junit=out/junit.xml --reporter html=out/page.html",
            "compare latest damaged.json",
            "compare damaged.json latest",
            "merge damaged.json",
            "baseline save main damaged.json",
            "run s fx --baseline damaged.json",
            "run s fx --resume damaged.json",
            "pin damaged.json a",
            "judge damaged.json",
        ] {
            let ran = project
                .mcp_t(reader)
                .refused("cannot read the run damaged.json: it is damaged");
            assert_has(&ran.stderr, &format!("at line {line} column"));
            assert_eq!(ran.stdout, "", "{reader}");
        }
    }
    assert_eq!(project.files("out", ""), [""; 0]);
    assert_eq!(project.files("test_results/baselines", ""), [""; 0]);
    assert_eq!(project.files("test_results/runs", ".jsonl"), [""; 0]);
}

#[test]
fn a_file_that_is_cut_anywhere_is_refused() {
    let project = Project::new();
    run_of_two_cases(&project);
    let file = project.files("test_results/runs", ".json").remove(0);
    let whole = project.read(&file);
    let end = whole.trim_end().len();
    let after_first_case = whole.rfind(",\n    {").unwrap();
    for length in (0..end).step_by(end / 12).chain(end - 8..end).chain([after_first_case]) {
        project.write(&file, &whole.as_bytes()[..length]);
        let ran = project.mcp_t("report --reporter tap").refused("it is damaged");
        assert_eq!(ran.stdout, "");
        assert_has(listed(&project)["error"].as_str().unwrap(), "it is damaged");
    }
}

#[test]
fn listing_skips_the_results_of_a_large_run_but_misses_neither_a_cut_nor_a_key_after_them() {
    let project = Project::new();
    let mut run = run_of_two_cases(&project);
    let file = project.files("test_results/runs", ".json").remove(0);
    let expected = listed(&project);
    run["results"][1]["description"] = json!("tea ".repeat(400_000));

    // Reading that far would find a string that never ends.
    project.write(&file, format!("{run:#}\n").replacen("tea ", "\" ", 1));
    assert_eq!(listed(&project), expected);
    project.mcp_t("report --reporter tap").refused("it is damaged");

    let whole = format!("{run:#}\n");
    project.write(&file, &whole[..whole.len() - 4]);
    assert_has(listed(&project)["error"].as_str().unwrap(), "it is damaged");

    run["other_servers"] = json!([{"name": "added"}]);
    project.write(&file, format!("{run:#}\n"));
    assert_has(listed(&project)["server"].as_str().unwrap(), "added");
}

#[test]
fn cases_are_compared_with_themselves_wherever_they_have_moved() {
    let project = Project::new();
    let run_with = |cases: &[(&str, &str)]| {
        let case = |(id, tool): &(&str, &str)| json!({"test_id": id, "steps": [{"call": tool}]});
        let cases: Value = cases.iter().map(case).collect();
        project.suite(&format!("test_cases: {cases}")).run("")
    };
    let passing = |id| (id, "echo");
    run_with(&["gone", "a", "b", "breaks", "edited", "c"].map(passing)).passed();
    run_with(&[
        passing("c"),
        ("breaks", "fail"),
        passing("new"),
        ("edited", "count"),
        passing("a"),
        passing("b"),
        passing("last"),
    ])
    .exits(1);
    let compared = project.mcp_t("compare --json").exits(1).json;
    for (list, ids) in [
        ("regressions", &["breaks"][..]),
        ("edited_cases", &["edited"]),
        ("new_cases", &["new", "last"]),
        ("missing_cases", &["gone"]),
    ] {
        assert_eq!(texts_under(&compared[list], "test_id"), ids, "{list}");
    }
    assert_eq!(compared["compared"], 5);
    assert_eq!(compared["unchanged"], 4);
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 1, rng_seed: RngSeed::Fixed(25), failure_persistence: None, ..Default::default() })]

    /// The texts are long enough for escapes and keys to fall on the edges of what is read at once.
    #[test]
    fn no_text_in_a_run_is_taken_for_its_structure(
        texts in proptest::collection::vec(r#"([\\"\[\]{},:\n é]|"results":\[|results|summary){0,400}"#, 150),
    ) {
        let project = Project::new();
        let mut run = run_of_two_cases(&project);
        let result = |text: &String| {
            let mut result = run["results"][0].clone();
            result["message"] = json!(text);
            result["metadata"] = json!({"results": [text, {"results": []}], text: [text]});
            result
        };
        run["results"] = texts.iter().map(result).collect();
        run["errors"] = json!(texts);
        run["test_suite"]["metadata"] = json!({"results": [1, 2], "manifest": {"suites": [{"cases": [3]}]}});
        for turn in 0..3 {
            project.write("run.json", with_keys(&run, |fields| fields.rotate_right(4 * turn)).to_string());
            assert!(project.mcp_t("show run run.json --json").passed().json == run, "turn {turn}");
        }
    }
}
