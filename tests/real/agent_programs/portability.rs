//! Holds each statement of `inspect` about a program against what that program sends to its model.

use serde_json::{Value, json};

use super::harness::{Played, play};
use crate::support::*;

/// The effects that `inspect` names for one program, and what its model was told.
struct Observation {
    effects: Vec<Value>,
    /// Before it searched or called.
    first: String,
    last: String,
}

impl Observation {
    fn effect(&self, kind: &str) -> Option<&Value> {
        self.effects.iter().find(|effect| effect["kind"] == kind)
    }

    fn says(&self, kind: &str, tool: &str) -> bool {
        let names_it = |effect: &Value| effect["kind"] == kind && items(&effect["tools"]).contains(&json!(tool));
        self.effects.iter().any(names_it)
    }

    fn was_offered(&self, tool: &str) -> bool {
        self.last.contains(&format!("About {tool}."))
    }
}

/// The replies with which a model gets to see every tool.
fn searches(program: &str, project: &Project) -> Vec<Value> {
    let select = |search: &str, names: Vec<String>| {
        let select =
            |names: &[String]| json!({"call": search, "with": {"query": format!("select:{}", names.join(","))}});
        names.chunks(4).map(select).collect()
    };
    // They have to be asked for by the names that the program lists.
    let listed_names = || {
        let told = play(project, program, &json!([{"say": "All done."}])).told();
        let name = regex::Regex::new(r"mcp__fx__[\w-]+").unwrap();
        let mut names: Vec<String> = name.find_iter(&told).map(|name| name.as_str().to_owned()).collect();
        names.sort();
        names.dedup();
        names
    };
    match program {
        "claude-code" => select("ToolSearch", listed_names()),
        "qwen" => select("tool_search", listed_names()),
        "codex" => {
            let script = "for (const tool of ALL_TOOLS) if (tool.name.includes('fx_')) \
                          text(tool.name + ' ' + tool.description.replace(/(.)\\1{99,}/g, '$1'));";
            vec![json!({"call": "exec", "script": script})]
        }
        _ => Vec::new(),
    }
}

fn observe(program: &str) -> Observation {
    let flags = awkward::flags();
    let project = Project::new().fixture(&[&flags[0], &flags[1], "--two-sided=shaped"], "");
    project.case("steps: [{say: Hi, expect: [{contains: done}]}]");
    let inspected = project.piped("inspect fx --json", ".agents").passed().json;
    let programs = items(&inspected["commands"][0]["output"]);
    let of_program = programs.iter().find(|entry| entry["agent"] == program).unwrap();

    let mut replies = searches(program, &project);
    replies.extend([json!({"call": "shaped"}), json!({"say": "All done."})]);
    let Played { ran, requests } = play(&project, program, &replies.into());
    ran.passed();
    Observation {
        effects: items(&of_program["effects"]).to_vec(),
        first: requests[0].body.to_string(),
        last: requests.last().unwrap().body.to_string(),
    }
}

pub fn confirm(program: &str) {
    let seen = observe(program);
    confirm_tools(&seen);
    confirm_names(&seen);
    confirm_texts(&seen);
    confirm_search(&seen);
}

fn confirm_tools(seen: &Observation) {
    for tool in ["spaced", "mistyped", "ask_user", "bounded", "with-dash"] {
        let is_left_out = seen.says("schema_refused", tool) || seen.says("name_reserved", tool);
        assert_eq!(seen.was_offered(tool), !is_left_out, "{tool}");
    }
    let long_names = ["one", "two"].map(awkward::long_name);
    for [first, second] in [["a.b", "a_b"], [&long_names[0], &long_names[1]]] {
        let offered = [first, second]
            .into_iter()
            .filter(|tool| seen.was_offered(tool))
            .count();
        assert_eq!(
            offered,
            if seen.says("names_collide", first) { 1 } else { 2 },
            "{first}"
        );
    }
    assert_eq!(seen.last.contains("7919"), !seen.says("constraints_dropped", "bounded"));
}

fn confirm_names(seen: &Observation) {
    for tool in ["a.b", "with-dash", &awkward::long_name("one")] {
        let is_kept = regex::Regex::new(&format!(r"fx_+{}\b", regex::escape(tool))).unwrap();
        assert_eq!(
            is_kept.is_match(&seen.last),
            !seen.says("names_rewritten", tool),
            "{tool}"
        );
    }
    for name in items(&seen.effect("names_rewritten").unwrap()["shown_as"]) {
        assert_has(&seen.last, name.as_str().unwrap().trim_end_matches('…'));
    }
}

fn confirm_texts(seen: &Observation) {
    for tool in ["wordy", "eager"] {
        assert!(seen.was_offered(tool), "{tool}");
        assert_eq!(
            seen.last.contains(&format!("{tool}TAIL")),
            !seen.says("description_cut", tool),
            "{tool}"
        );
    }
    for cut in seen.effects.iter().filter(|effect| effect["kind"] == "description_cut") {
        let opening = format!("About {}. ", cut["tools"][0].as_str().unwrap());
        assert_cut(&seen.last, &opening, "w", cut);
    }

    assert_eq!(
        seen.first.contains("The rules:"),
        seen.effect("instructions_dropped").is_none()
    );
    match seen.effect("instructions_cut") {
        Some(cut) => {
            assert_cut(&seen.first, "The rules: ", "r", cut);
            assert_eq!(seen.last.contains("rulesTAIL"), cut["until_search"] == true);
        }
        None => assert_eq!(seen.first.contains("rulesTAIL"), seen.first.contains("The rules:")),
    }

    assert_eq!(
        seen.last.contains("the text side"),
        !seen.says("text_dropped", "shaped")
    );
    assert_eq!(
        seen.last.contains("the structured side"),
        !seen.says("structured_content_dropped", "shaped")
    );
}

/// The text is `opening` and then `filler` over and over, of which just as much is left as the effect says.
#[track_caller]
fn assert_cut(told: &str, opening: &str, filler: &str, effect: &Value) {
    let kept = opening.to_owned() + &filler.repeat(effect["kept"].as_u64().unwrap() as usize - opening.len());
    assert!(told.contains(&kept) && !told.contains(&(kept + filler)), "{effect}");
}

fn confirm_search(seen: &Observation) {
    let search = seen.effect("behind_search");
    let shows = |what: &str| search.is_none_or(|search| search[what] == true);
    assert_eq!(seen.first.contains("7919"), search.is_none());
    assert_eq!(seen.first.contains("_bounded"), shows("shows_names"));
    assert_eq!(seen.first.contains("About bounded."), shows("shows_openings"));
}
