//! The examples in the README and the manual.

use serde_json::{Value, json};

use crate::support::model::*;
use crate::support::*;

fn order_in(message: &Value) -> Option<String> {
    regex::Regex::new(r"T-\d+").unwrap().find(message["content"].as_str()?).map(|id| id.as_str().to_owned())
}

/// An agent that cancels the order that it is told of, and a user who tells it once asked.
fn shop_talk() -> Model {
    let last = |body: &Value| body["messages"].as_array().unwrap().last().unwrap().clone();
    let agent = move |body: &Value| match order_in(&last(body)) {
        Some(_) if last(body)["role"] == "tool" => say("It is cancelled. All done."),
        Some(id) => call("cancel_order", json!({"id": id})),
        None => say("Which order?"),
    };
    let user = move |body: &Value| {
        say(&order_in(&body["messages"][0])
            .filter(|_| last(body)["content"] == "Which order?")
            .unwrap_or("###STOP###".to_owned()))
    };
    Model::new().agent([from(agent)]).user([from(user)])
}

fn pages() -> Vec<std::path::PathBuf> {
    std::fs::read_dir(format!("{ROOT}/docs"))
        .unwrap()
        .map(|file| file.unwrap().path())
        .filter(|path| path.extension().is_some_and(|extension| extension == "md"))
        .chain([format!("{ROOT}/README.md").into()])
        .collect()
}

#[test]
fn every_example_runs() {
    let (model, mut commands) = (shop_talk(), 0);
    let path =
        format!("{}:{}", std::path::Path::new(BINARY).parent().unwrap().display(), std::env::var("PATH").unwrap());
    for page in pages() {
        let project = Project::empty().with(&model).env("PATH", &path);
        for block in std::fs::read_to_string(&page).unwrap().split("```").skip(1).step_by(2) {
            let (language, content) = block.split_once('\n').unwrap();
            if language == "yaml" {
                project.write(content.lines().next().unwrap().strip_prefix("# ").unwrap(), content);
            }
            for line in content.lines().filter_map(|line| line.strip_prefix("mcp-t ")) {
                println!("{}: {line}", page.display());
                let mut command = project.command(BINARY, line);
                if line.starts_with("run demo") {
                    command.env_remove("MCP_T_MODEL").env_remove("OPENAI_BASE_URL").env_remove("ANTHROPIC_BASE_URL");
                }
                Ran::of(command.spawn().unwrap()).passed();
                commands += 1;
            }
        }
    }
    assert!(commands >= 18);
}

#[test]
fn every_link_within_the_project_leads_somewhere() {
    let link = regex::Regex::new(r"\]\(([^):#]*)(?:#([a-z-]+))?\)").unwrap();
    for page in pages() {
        for groups in link.captures_iter(&std::fs::read_to_string(&page).unwrap()) {
            let target = if groups[1].is_empty() { page.clone() } else { page.parent().unwrap().join(&groups[1]) };
            assert!(target.exists(), "{} links to {}", page.display(), &groups[1]);
            if let Some(anchor) = groups.get(2) {
                assert_has(
                    &std::fs::read_to_string(target).unwrap().to_lowercase(),
                    &format!("# {}\n", anchor.as_str().replace('-', " ")),
                );
            }
        }
    }
}

/// The page is made from the catalogue. `UPDATE_DOCS=1 cargo test` writes it.
#[test]
fn the_list_of_checks_is_the_catalogue() {
    let listed = Project::empty().mcp_t("list checks --json").json;
    let mut page = "# Checks\n\nThis page is made from the catalogue, as `mcp-t list checks` and `mcp-t explain ID` are. A rule marked ! stops a client from working, and fails at any level.\n".to_owned();
    let (mut suite_type, mut category) = ("", "");
    let mut checks: Vec<&Value> = listed["checks"].as_array().unwrap().iter().collect();
    let order: Vec<_> = checks.iter().map(|check| (&check["suite_type"], &check["category"])).collect();
    checks.sort_by_cached_key(|check| {
        order.iter().position(|known| *known == (&check["suite_type"], &check["category"]))
    });
    for check in checks {
        let cell = |key: &str| check[key].as_str().unwrap_or_default();
        if std::mem::replace(&mut suite_type, cell("suite_type")) != suite_type {
            page += &format!("\n## {}{}\n", suite_type[..1].to_uppercase(), &suite_type[1..]);
            category = "";
        }
        if std::mem::replace(&mut category, cell("category")) != category {
            page += &format!(
                "\n### `{category}`\n\n| Id | Level | Applies to | What it checks |\n| --- | --- | --- | --- |\n"
            );
        }
        let mark = if check["always_fails"] == true { " !" } else { "" };
        let what = format!("{}. {}", cell("title"), cell("probe"));
        page += &format!(
            "| [{}]({}) | {}{mark} | {} | {} |\n",
            cell("id"),
            cell("spec"),
            cell("level"),
            cell("applies_to"),
            what.trim()
        );
    }
    let path = format!("{ROOT}/docs/checks.md");
    if std::env::var_os("UPDATE_DOCS").is_some() {
        std::fs::write(&path, &page).unwrap();
    }
    assert!(std::fs::read_to_string(path).unwrap() == page, "run this test with UPDATE_DOCS=1");
}
