//! Changes in the tools that a server lists.

use std::collections::HashMap;

use serde_json::Value;

use super::schema::{self, DefinitionChange, Flow};
use crate::record::{ToolChange, ToolList};

/// The breaking ones first; `None` if the runs have no list in common.
pub fn changes(before: &[ToolList], after: &[ToolList]) -> Option<Vec<ToolChange>> {
    let pairs = paired_lists(before, after);
    if pairs.is_empty() {
        return None;
    }
    let mut changes: Vec<ToolChange> = pairs.into_iter().flat_map(|(old, new)| of_list(old, new)).collect();
    changes.sort_by_key(|change| !change.breaking);
    Some(changes)
}

/// The lists that are of the same server and identity.
pub fn paired_lists<'a>(before: &'a [ToolList], after: &'a [ToolList]) -> Vec<(&'a ToolList, &'a ToolList)> {
    // One server goes by another name when its command line names another version.
    let is_one_server = has_one_server(before) && has_one_server(after);
    let mut pairs = Vec::new();
    for new in after {
        let is_same_list =
            |old: &&ToolList| old.identity == new.identity && (is_one_server || old.server_name == new.server_name);
        pairs.extend(before.iter().find(is_same_list).map(|old| (old, new)));
    }
    pairs
}

pub fn has_one_server(lists: &[ToolList]) -> bool {
    lists.iter().all(|list| list.server_name == lists[0].server_name)
}

fn name_of(tool: &Value) -> &str {
    tool["name"].as_str().unwrap_or_default()
}

fn of_list(before: &ToolList, after: &ToolList) -> Vec<ToolChange> {
    let tool_change = |tool: &Value, change: DefinitionChange| ToolChange {
        tool: name_of(tool).to_owned(),
        identity: after.identity.clone(),
        change: change.words,
        breaking: change.is_breaking,
    };
    let mut changes = Vec::new();
    let mut unpaired: HashMap<&str, &Value> = after.tools.iter().map(|tool| (name_of(tool), tool)).collect();
    for old in &before.tools {
        match unpaired.remove(name_of(old)) {
            Some(new) => changes.extend(of_tool(old, new).into_iter().map(|change| tool_change(old, change))),
            None => changes.push(tool_change(old, DefinitionChange::breaking("removed"))),
        }
    }
    for new in &after.tools {
        if unpaired.contains_key(name_of(new)) {
            changes.push(tool_change(new, DefinitionChange::compatible("added")));
        }
    }
    changes
}

fn of_tool(old: &Value, new: &Value) -> Vec<DefinitionChange> {
    let mut changes = schema::changes(&old["inputSchema"], &new["inputSchema"], Flow::In);
    match (old.get("outputSchema"), new.get("outputSchema")) {
        (Some(old), Some(new)) => changes.extend(schema::changes(old, new, Flow::Out)),
        (Some(_), None) => changes.push(DefinitionChange::breaking("its output schema is gone")),
        (None, Some(_)) => changes.push(DefinitionChange::compatible("it has an output schema now")),
        (None, None) => {}
    }
    // A client may call a tool that only reads without asking its user.
    let now_writes = old["annotations"]["readOnlyHint"] == true && new["annotations"]["readOnlyHint"] != true;
    if now_writes {
        changes.push(DefinitionChange::breaking("it is no longer marked read-only"));
    }
    for key in ["description", "title", "annotations"] {
        let is_reported = now_writes && key == "annotations";
        if old[key] != new[key] && !is_reported {
            changes.push(DefinitionChange::compatible(&format!("its {key} changed")));
        }
    }
    changes
}
