//! Changes in the tools that a server lists.

use std::collections::HashMap;

use serde_json::Value;

use super::schema;
use super::schema::Flow;
use crate::record::{ToolChange, ToolList};

pub fn changes(before: &[ToolList], after: &[ToolList], warnings: &mut Vec<String>) -> Vec<ToolChange> {
    // One server goes by another name when its command line names another version.
    let has_one_server = |lists: &[ToolList]| lists.iter().all(|list| list.server_name == lists[0].server_name);
    let is_one_server = has_one_server(before) && has_one_server(after);
    let earlier = |list: &ToolList| {
        before
            .iter()
            .find(|then| then.identity == list.identity && (is_one_server || then.server_name == list.server_name))
    };
    let pairs: Vec<_> = after.iter().filter_map(|now| Some((earlier(now)?, now))).collect();
    if pairs.is_empty() {
        warnings.push(
            "tool definitions were not compared: one of the runs has none, since no step or agent listed them"
                .to_owned(),
        );
    }
    let mut found = Vec::new();
    for (then, now) in pairs {
        let name = |tool: &Value| tool["name"].as_str().unwrap_or_default().to_owned();
        let mut add = |tool: &Value, (change, breaking)| {
            found.push(ToolChange { tool: name(tool), identity: now.identity.clone(), change, breaking })
        };
        let mut current: HashMap<String, &Value> = now.tools.iter().map(|tool| (name(tool), tool)).collect();
        for old in &then.tools {
            match current.remove(&name(old)) {
                Some(new) => of_tool(old, new).into_iter().for_each(|change| add(old, change)),
                None => add(old, ("removed".to_owned(), true)),
            }
        }
        now.tools
            .iter()
            .filter(|tool| current.contains_key(&name(tool)))
            .for_each(|tool| add(tool, ("added".to_owned(), false)));
    }
    found.sort_by_key(|change| !change.breaking);
    found
}

fn of_tool(old: &Value, new: &Value) -> Vec<(String, bool)> {
    let mut found = schema::changes(&old["inputSchema"], &new["inputSchema"], Flow::In);
    match (old.get("outputSchema"), new.get("outputSchema")) {
        (Some(old), Some(new)) => found.extend(schema::changes(old, new, Flow::Out)),
        (Some(_), None) => found.push(("its output schema is gone".to_owned(), true)),
        (None, Some(_)) => found.push(("it has an output schema now".to_owned(), false)),
        (None, None) => {}
    }
    // A client may call a tool that only reads without asking its user.
    let now_writes = old["annotations"]["readOnlyHint"] == true && new["annotations"]["readOnlyHint"] != true;
    found.extend(now_writes.then(|| ("it is no longer marked read-only".to_owned(), true)));
    let others = ["description", "title", "annotations"]
        .into_iter()
        .filter(|key| old[key] != new[key] && !(now_writes && *key == "annotations"));
    found.extend(others.map(|key| (format!("its {key} changed"), false)));
    found
}
