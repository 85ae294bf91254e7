//! Holds live requests against recorded ones, and notes each difference.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use super::change::{Change, Fit, HarmlessChange};
use super::drift::Drift;
use super::file::{Part, PartKind};
use super::renewed;
use crate::record::Role;
use crate::util::json::Mask;
use crate::util::text;

#[derive(Default)]
pub struct Comparer {
    pub format_version: u32,
    pub masks: Vec<Mask>,
    /// The tools that any recorded reply calls.
    pub called_tools: BTreeSet<String>,
    /// Values that may differ.
    pub drift: Drift,
    /// Values that differ without leave. Later calls follow them, so that a fresh id breaks no check.
    pub renewed: Drift,
    pub spoilt_results: Vec<SpoiltResult>,
    pub fit: Fit,
}

/// A recorded success that is now an error.
pub struct SpoiltResult {
    pub tool: String,
    pub recorded_text: String,
}

impl Comparer {
    /// Compares what stands before a request's messages: its prompt and its tools.
    pub fn compare_openings(&mut self, role: Role, is_servers_prompt: bool, recorded: &[Part], live: &[Part]) {
        let kinds: BTreeSet<PartKind> = recorded.iter().chain(live).map(|part| part.kind).collect();
        for kind in kinds {
            if kind == PartKind::Tool {
                self.compare_tools(recorded, live);
                continue;
            }
            let Some(diff) = self.difference(&text_of(kind, recorded), &text_of(kind, live)) else {
                continue;
            };
            match kind {
                PartKind::Instructions => self.fit.note(Change::Instructions { diff }),
                PartKind::System if is_servers_prompt => self.fit.note(Change::Given { role, diff }),
                PartKind::System if self.format_version == 1 => self.fit.note(Change::RenderedPrompt { diff }),
                PartKind::System => self.fit.note_harmless(HarmlessChange::OwnPrompt(role)),
                _ => self.fit.note(Change::Given { role, diff }),
            }
        }
    }

    fn compare_tools(&mut self, recorded: &[Part], live: &[Part]) {
        let recorded = tools_by_name(recorded);
        let live = tools_by_name(live);
        let names: BTreeSet<&str> = recorded.keys().chain(live.keys()).copied().collect();
        for name in names {
            let before = recorded.get(name).copied().unwrap_or_default();
            let now = live.get(name).copied();
            let Some(diff) = self.difference(before, now.unwrap_or_default()) else {
                continue;
            };
            let tool = name.to_owned();
            if !self.called_tools.contains(name) {
                self.fit.note_harmless(HarmlessChange::UncalledTool(tool));
            } else if now.is_none() {
                self.fit.note(Change::ToolGone { tool });
            } else {
                self.fit.note(Change::Tool { tool, diff });
            }
        }
    }

    pub fn compare_messages(&mut self, role: Role, recorded: Option<&Part>, live: Option<&Part>) {
        if let Some(diff) = self.difference(&shown(recorded), &shown(live)) {
            self.fit.note(Change::Given { role, diff });
        }
    }

    pub fn compare_results(&mut self, tool: &str, recorded: &Part, live: &Part) {
        if recorded == live {
            return;
        }
        let is_same_kind = recorded.kind == live.kind;
        if is_same_kind {
            self.pair_masked_values(recorded, live);
        }
        let Some(diff) = self.difference(&shown(Some(recorded)), &shown(Some(live))) else {
            return;
        };
        let tool = tool.to_owned();
        if is_same_kind {
            renewed::pair(&mut self.renewed, &self.drift.update_text(&recorded.text), &live.text);
        } else if live.kind == PartKind::Error {
            self.spoilt_results.push(SpoiltResult {
                tool: tool.clone(),
                recorded_text: recorded.text.clone(),
            });
        }
        self.fit.note(Change::Result { tool, diff });
    }

    fn pair_masked_values(&mut self, recorded: &Part, live: &Part) {
        let recorded = mask_target(recorded);
        let live = mask_target(live);
        for mask in &self.masks {
            self.drift.pair_all(mask.values(&recorded), mask.values(&live));
        }
    }

    /// Values that may differ are left out of it.
    fn difference(&self, recorded: &str, live: &str) -> Option<String> {
        if recorded == live || self.drift.explains(recorded, live) {
            return None;
        }
        let recorded = self.drift.update_text(recorded);
        Some(text::diff(("recorded", &recorded), ("live", live)))
    }
}

fn text_of(kind: PartKind, parts: &[Part]) -> String {
    let of_kind = parts.iter().filter(|part| part.kind == kind);
    of_kind.map(|part| part.text.as_str()).collect::<Vec<_>>().join("\n")
}

fn tools_by_name(parts: &[Part]) -> BTreeMap<&str, &str> {
    parts
        .iter()
        .filter_map(|part| Some((part.tool_name()?, part.text.as_str())))
        .collect()
}

/// What masks point into: the same `text` and `data` that assertions see.
fn mask_target(result: &Part) -> Value {
    let data = result.data.clone().or_else(|| serde_json::from_str(&result.text).ok());
    json!({"text": result.text, "data": data})
}

fn shown(part: Option<&Part>) -> String {
    match part {
        Some(part) if part.kind == PartKind::Error => format!("Error: {}", part.text),
        Some(part) => part.text.clone(),
        None => String::new(),
    }
}
