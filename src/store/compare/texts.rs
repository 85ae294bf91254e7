//! Changes in what an agent reads about a server: its instructions, and the names and descriptions of its tools.

use std::collections::HashMap;

use serde_json::Value;

use super::tools::{has_one_server, paired_lists};
use crate::record::{TextChange, TextPlace, ToolList, Wording, estimated_tokens};
use crate::util::json;

/// The lists of a run, as the agent got them.
#[derive(Clone, Copy)]
pub struct WordedLists<'a> {
    pub lists: &'a [ToolList],
    pub wording: &'a Wording,
}

impl WordedLists<'_> {
    /// Tools and arguments that only one side has are changes of another kind.
    pub fn changes_to(self, after: Self) -> Vec<TextChange> {
        let mut changes = Vec::new();
        for (old_list, new_list) in paired_lists(self.lists, after.lists) {
            let earlier: HashMap<TextPlace, String> = self.texts_of(old_list).into_iter().rev().collect();
            let mut later = after.texts_of(new_list);
            later.dedup_by(|second, first| second.0 == first.0);
            for (place, text) in later {
                let Some(before) = earlier.get(&place).filter(|before| **before != text) else {
                    continue;
                };
                let change = TextChange {
                    server: (!has_one_server(after.lists)).then(|| new_list.server_name.clone()),
                    place,
                    before: before.clone(),
                    after: text,
                };
                // Each identity has a list of its own.
                if !changes.contains(&change) {
                    changes.push(change);
                }
            }
        }
        changes
    }

    /// An estimate for one list of each server.
    pub fn tokens(self) -> usize {
        let mut by_server = HashMap::new();
        for list in self.lists {
            let mut text = self.instructions(list);
            for tool in &list.tools {
                let tool = self.wording.applied_to(&list.server_name, tool);
                text.extend(["name", "description", "inputSchema"].map(|key| tool[key].to_string()));
            }
            by_server.entry(&list.server_name).or_insert(estimated_tokens(&text));
        }
        by_server.values().sum()
    }

    fn instructions(self, list: &ToolList) -> String {
        let instructions = self.wording.instructions.as_ref().or(list.instructions.as_ref());
        instructions.cloned().unwrap_or_default()
    }

    fn texts_of(self, list: &ToolList) -> Vec<(TextPlace, String)> {
        let text_of = |value: &Value| value.as_str().unwrap_or_default().to_owned();
        let mut texts = vec![(TextPlace::Instructions, self.instructions(list))];
        for listed in &list.tools {
            let tool = || text_of(&listed["name"]);
            let worded = self.wording.applied_to(&list.server_name, listed);
            texts.push((TextPlace::Name { tool: tool() }, text_of(&worded["name"])));
            texts.push((TextPlace::Description { tool: tool() }, text_of(&worded["description"])));
            let schema = &worded["inputSchema"];
            let mut places = json::argument_places(schema);
            places.sort_by(|first, second| first.path.cmp(&second.path));
            for place in places {
                let text = schema
                    .pointer(&place.pointer)
                    .map(|argument| text_of(&argument["description"]));
                let argument = place.path;
                texts.push((TextPlace::Argument { tool: tool(), argument }, text.unwrap_or_default()));
            }
        }
        texts
    }
}
