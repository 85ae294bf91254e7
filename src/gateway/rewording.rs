//! Holds an overrides file to the tools that are on offer, since an override that misses would test nothing.

use std::collections::BTreeSet;
use std::rc::Rc;

use super::offer::{OfferedTool, OfferedTools};
use super::state::TrialState;
use crate::record::{Failure, ToolWording};
use crate::servers::Connection;
use crate::suite::OverridesFile;
use crate::util::{json, text};

#[derive(Debug, thiserror::Error)]
pub enum OverrideMistake {
    #[error("{place}: the agent is offered no tool `{tool}` to override; {advice}")]
    UnknownTool {
        place: String,
        tool: String,
        advice: String,
        is_typo: bool,
    },
    #[error("{place}: `{tool}` has no argument `{argument}` to override; {advice}")]
    UnknownArgument {
        place: String,
        tool: String,
        argument: String,
        advice: String,
    },
    #[error("{place}: `{tool}` cannot be named `{name}`, since another tool is")]
    NameTaken { place: String, tool: String, name: String },
}

/// For a run that has yet to start. A server that cannot list its tools shows none.
pub async fn override_mistakes(overrides: &Rc<OverridesFile>, connections: &[Rc<Connection>]) -> Vec<OverrideMistake> {
    let offered = OfferedTools::reworded_by(Some(overrides.clone()));
    offered.use_connections(connections.to_vec());
    match offered.refresh().await {
        Ok(_) => mistakes(overrides, &offered.current()),
        Err(_) => Vec::new(),
    }
}

/// For a trial. Where its caller may see only a part of the tools, a missing one is an error only if it is a typo.
pub(super) fn check(offered: &OfferedTools, is_whole_list: bool, state: &TrialState) -> Result<(), Failure> {
    let Some(overrides) = offered.overrides() else {
        return Ok(());
    };
    let mut failures = Vec::new();
    for mistake in mistakes(overrides, &offered.current()) {
        if !is_whole_list && matches!(mistake, OverrideMistake::UnknownTool { is_typo: false, .. }) {
            state.warn(mistake.to_string());
        } else {
            failures.push(Failure::error(mistake));
        }
    }
    Failure::all(failures)
}

fn mistakes(overrides: &OverridesFile, offered: &[OfferedTool]) -> Vec<OverrideMistake> {
    let mut mistakes = Vec::new();
    for (tool, wording) in &overrides.wording.tools {
        let place = overrides.places.get(tool).cloned().unwrap_or_default();
        let is_meant = |offered: &&OfferedTool| offered.tool.name == *tool || offered.qualified_name() == *tool;
        let Some(meant) = offered.iter().find(is_meant) else {
            let names = || offered.iter().map(|offered| offered.tool.name.as_str());
            mistakes.push(OverrideMistake::UnknownTool {
                place,
                tool: tool.clone(),
                advice: text::suggest(tool, names()),
                is_typo: text::meant(tool, names()).is_some(),
            });
            continue;
        };
        mistakes.extend(unknown_arguments(meant, wording, &place));
        let has_same_name = |other: &&OfferedTool| other.offered_as == meant.offered_as;
        if let Some(name) = &wording.name
            && offered.iter().filter(has_same_name).count() > 1
        {
            mistakes.push(OverrideMistake::NameTaken {
                place,
                tool: tool.clone(),
                name: name.clone(),
            });
        }
    }
    mistakes
}

fn unknown_arguments(offered: &OfferedTool, wording: &ToolWording, place: &str) -> Vec<OverrideMistake> {
    let places = json::argument_places(offered.tool.input_schema());
    let known: BTreeSet<&str> = places.iter().map(|place| place.path.as_str()).collect();
    let unknown = wording
        .arguments
        .keys()
        .filter(|argument| !known.contains(argument.as_str()));
    unknown
        .map(|argument| OverrideMistake::UnknownArgument {
            place: place.to_owned(),
            tool: offered.tool.name.clone(),
            argument: argument.clone(),
            advice: text::suggest(argument, known.iter().copied()),
        })
        .collect()
}
