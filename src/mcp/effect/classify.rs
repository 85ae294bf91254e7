//! Weighs a tool's hints against what its words and arguments suggest.

use serde_json::Value;

use super::{arguments, words};
use crate::mcp::tool::Tool;
use crate::record::{Basis, Classification, Effect};

/// Classifies one call, or without `arguments` the worst call that the tool takes.
pub fn classify(tool: &Tool, arguments: Option<&Value>) -> Classification {
    let hints = &tool.definition["annotations"];
    let read_only = hints["readOnlyHint"].as_bool();
    let destructive = hints["destructiveHint"].as_bool();
    let hinted = |effect| Classification::new(effect, Basis::Hints);
    let inferred = infer(tool, arguments);
    match (read_only, destructive) {
        // Some SDKs mark every tool destructive, and the protocol lets `readOnlyHint` win. The name breaks the tie.
        (Some(true), Some(true)) if inferred.effect == Effect::Destroys => inferred,
        (Some(true), _) => hinted(Effect::Reads),
        (_, Some(true)) => hinted(Effect::Destroys),
        (None, Some(false)) if inferred.effect == Effect::Reads => inferred,
        (_, Some(false)) => hinted(Effect::Writes),
        (Some(false), None) if inferred.effect != Effect::Destroys => hinted(Effect::Writes),
        (_, None) => inferred,
    }
}

/// The worst that the name, the description and the arguments suggest.
fn infer(tool: &Tool, arguments: Option<&Value>) -> Classification {
    let by_name = words::effect_of_name(&tool.name);
    let by_arguments = arguments::effect(tool, arguments);
    // "Creates, updates or deletes a ticket" says nothing of a call that has picked one of these.
    let by_description = if by_arguments.picks_operation {
        None
    } else {
        words::effect_of_prose(tool.description())
    };
    let signs = [
        (by_name, Basis::Name),
        (by_description, Basis::Description),
        (by_arguments.effect, Basis::Arguments),
    ];
    let mut worst: Option<Classification> = None;
    for (effect, basis) in signs {
        if let Some(effect) = effect
            && worst.is_none_or(|worst| effect > worst.effect)
        {
            worst = Some(Classification::new(effect, basis));
        }
    }
    worst.unwrap_or(Classification::new(Effect::Writes, Basis::NoSign))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::record::Effect::{Destroys, Reads, Writes};

    fn tool(name: &str, definition: Value) -> Tool {
        Tool {
            name: name.to_owned(),
            definition: definition.into(),
        }
    }

    fn with_properties(name: &str, description: &str, properties: Value) -> Tool {
        tool(
            name,
            json!({"description": description, "inputSchema": {"properties": properties}}),
        )
    }

    #[test]
    fn hints_come_before_the_name() {
        let expected = [
            ("delete_ticket", json!({"readOnlyHint": true}), Reads),
            ("delete_ticket", json!({"destructiveHint": false}), Writes),
            ("delete_ticket", json!({"readOnlyHint": false}), Destroys),
            (
                "delete_ticket",
                json!({"readOnlyHint": true, "destructiveHint": true}),
                Destroys,
            ),
            (
                "get_ticket",
                json!({"readOnlyHint": true, "destructiveHint": true}),
                Reads,
            ),
            ("get_ticket", json!({"destructiveHint": true}), Destroys),
            ("get_ticket", json!({"destructiveHint": false}), Reads),
            ("get_ticket", json!({"readOnlyHint": false}), Writes),
            ("frobnicate", json!({}), Writes),
        ];
        for (name, hints, effect) in expected {
            assert_eq!(
                classify(&tool(name, json!({"annotations": hints})), None).effect,
                effect,
                "{name} {hints}"
            );
        }
    }

    #[test]
    fn a_reading_name_is_no_declaration() {
        assert!(!classify(&tool("get_ticket", json!({})), None).is_declared_reading());
    }

    #[test]
    fn the_arguments_of_a_call_decide_among_a_tools_operations() {
        let actions = json!({"action": {"enum": ["get", "update", "delete"]}});
        let manage = with_properties("ticket", "Gets, updates or deletes a ticket.", actions);
        let sql = with_properties("query", "Runs SQL.", json!({"query": {"type": "string"}}));
        let sync = with_properties("sync", "", json!({"delete_extra": {"type": "boolean"}}));
        let shell = with_properties("run_command", "", json!({"command": {"type": "string"}}));
        let request = with_properties("fetch", "", json!({"method": {"type": "string"}}));
        let expected = [
            (&manage, json!({"action": "get"}), Reads),
            (&manage, json!({"action": "update"}), Writes),
            (&manage, json!({"action": "delete"}), Destroys),
            (&manage, json!({}), Destroys),
            (
                &sql,
                json!({"query": "select deleted from t where note = 'drop it'"}),
                Reads,
            ),
            (&sql, json!({"query": "INSERT INTO t VALUES (1)"}), Writes),
            (
                &sql,
                json!({"query": "select 1; -- it's\nDROP TABLE t; -- it's"}),
                Destroys,
            ),
            (
                &sql,
                json!({"query": "with gone as (delete from t returning *) select * from gone"}),
                Destroys,
            ),
            (&sync, json!({"delete_extra": false}), Writes),
            (&sync, json!({"delete_extra": true}), Destroys),
            (&shell, json!({"command": "ls"}), Destroys),
            (&request, json!({"method": "DELETE"}), Destroys),
            (&request, json!({}), Reads),
        ];
        for (tool, arguments, effect) in expected {
            assert_eq!(
                classify(tool, Some(&arguments)).effect,
                effect,
                "{} {arguments}",
                tool.name
            );
        }
        for tool in [&manage, &sql, &sync, &shell] {
            assert_eq!(classify(tool, None).effect, Destroys, "{}", tool.name);
        }
    }

    #[test]
    fn destruction_is_seen_in_values_at_any_depth() {
        let plain =
            |name: &str, description: &str, argument: &str| with_properties(name, description, json!({argument: {}}));
        let expected = [
            (
                plain("execute_query", "Queries the database", "query"),
                json!({"query": "DROP TABLE users"}),
                true,
            ),
            (
                plain("search_docs", "", "query"),
                json!({"query": "DROP TABLE syntax"}),
                false,
            ),
            (
                plain("ticket", "Permanently deletes a ticket.", "mode"),
                json!({"mode": "apply"}),
                true,
            ),
            (
                plain("batch", "", "operations"),
                json!({"operations": [{"action": "delete"}]}),
                true,
            ),
            (
                plain("batch", "", "operations"),
                json!({"operations": [{"note": "delete"}]}),
                false,
            ),
            (
                plain("ticket", "", "action_type"),
                json!({"action_type": "delete"}),
                true,
            ),
            (
                plain("system_command", "Run a shell command", "command"),
                json!({"command": "ls"}),
                true,
            ),
            (plain("terminal", "", "input"), json!({"input": "ls"}), true),
        ];
        for (tool, arguments, destroys) in expected {
            assert_eq!(
                classify(&tool, Some(&arguments)).effect == Destroys,
                destroys,
                "{} {arguments}",
                tool.name
            );
        }
    }
}
