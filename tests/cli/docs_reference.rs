//! The manual's reference pages, and what they leave to the binary, held against the binary.

use std::collections::BTreeSet;

use regex::Regex;
use serde_json::Value;

use crate::support::*;

fn page(name: &str) -> String {
    std::fs::read_to_string(format!("{ROOT}/docs/{name}.md")).expect(name)
}

#[test]
fn the_index_of_checks_has_each_family_of_the_catalogue_and_no_other() {
    let listed = Project::empty().mcp_t("list checks --json").passed().json;
    let mut in_catalogue = BTreeSet::new();
    for check in listed["checks"].as_array().unwrap() {
        let text = |key: &str| check[key].as_str().unwrap();
        let (family, _) = text("id").split_once('-').unwrap();
        in_catalogue.insert(format!("{} {} {family}", text("suite_type"), text("category")));
    }

    let row = Regex::new(r"(?m)^\| `(?<category>\w+)` \| (?<families>[A-Z, ]+) \|").unwrap();
    let mut in_manual = BTreeSet::new();
    for section in page("checks").split("\n## ").skip(1) {
        let suite_type = section.lines().next().unwrap().to_lowercase();
        for cells in row.captures_iter(section) {
            for family in cells["families"].split(", ") {
                in_manual.insert(format!("{suite_type} {} {family}", &cells["category"]));
            }
        }
    }
    assert_eq!(in_manual, in_catalogue);
}

#[test]
fn explain_gives_the_note_of_a_check_that_has_one() {
    let project = Project::empty();
    assert_has(&project.mcp_t("explain ISO-3").passed().stdout, "note   A pass needs");
    let with_note = project.mcp_t("explain PAGE-1 --json").passed().json;
    assert_has(with_note["note"].as_str().unwrap(), "empty `nextCursor`");
    let without_note = project.mcp_t("explain RPC-1 --json").passed().json;
    assert_eq!(without_note.get("note"), None);
}

#[test]
fn the_help_of_score_has_the_weights_that_it_uses() {
    let project = Project::empty();
    let help = project.mcp_t("score --help").passed().stdout;
    let score = project.mcp_t("score demo --json").passed().json;
    let categories = score["categories"].as_array().unwrap();
    assert_ne!(categories.len(), 0);
    for category in categories {
        let name = category["name"].as_str().unwrap();
        let weight = category["weight"].as_f64().unwrap();
        assert_has(&help, &format!("{name} ({weight}):"));
    }
}

fn collect_keys<'a>(schema: &'a Value, keys: &mut BTreeSet<&'a str>) {
    for (name, part) in schema.as_object().into_iter().flatten() {
        if name == "properties" {
            keys.extend(part.as_object().unwrap().keys().map(String::as_str));
        }
        collect_keys(part, keys);
    }
}

#[test]
fn each_key_of_a_server_file_is_in_the_manual() {
    /// For editors and for files of other tools; nobody needs to write them.
    const NOT_TAUGHT: [&str; 3] = ["$schema", "type", "tool_configuration"];

    let schema = Project::empty().mcp_t("schema server --json").passed().json;
    let mut keys = BTreeSet::new();
    collect_keys(&schema, &mut keys);
    assert!(keys.contains("tool_timeout") && keys.contains("redirect_port"));

    let manual = ["servers", "security", "switching"].map(page).concat();
    for key in keys.into_iter().filter(|key| !NOT_TAUGHT.contains(key)) {
        let as_code = Regex::new(&format!(r"[`.{{ ]{key}[`:,}}]")).unwrap();
        assert!(as_code.is_match(&manual), "the manual lacks `{key}`");
    }
}
