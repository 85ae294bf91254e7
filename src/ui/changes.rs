//! What differs between two runs of one case, as far as it can bear on that case.

use serde::Serialize;

use super::run_files::CaseEntry;
use crate::record::{Comparison, ManifestItem, ModelSetting, Role, Run, TextChange, TextPlace};
use crate::store::Baseline;

/// A case in one run.
#[derive(Clone, Copy)]
pub struct Occasion<'a> {
    pub run: &'a Run,
    pub case: &'a CaseEntry,
}

/// In the order in which they are shown.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
enum Area {
    Tools,
    Server,
    Suite,
    Model,
    Prompts,
    Run,
}

#[derive(Serialize)]
struct Change {
    area: Area,
    text: String,
}

#[derive(Default, Serialize)]
pub struct Changes {
    found: Vec<Change>,
    /// What the agent reads differently. Each is among `found` too.
    #[serde(skip)]
    pub texts: Vec<TextChange>,
    /// What could not be compared.
    unknown: Vec<&'static str>,
}

impl Changes {
    pub fn between(before: Occasion, after: Occasion) -> Self {
        let mut changes = Self::default();
        changes.add_tools(before.run, after.run);
        changes.add_versions(before.run, after.run);
        changes.add_manifests(before, after);
        changes.add_case(before.case, after.case);
        changes.found.sort_by_key(|change| change.area);
        changes
    }

    fn add(&mut self, area: Area, text: String) {
        self.found.push(Change { area, text });
    }

    fn add_tools(&mut self, before: &Run, after: &Run) {
        if before.tool_lists.is_empty() || after.tool_lists.is_empty() {
            self.unknown
                .push("The tools cannot be compared, since one of the runs has no list of them.");
            return;
        }
        let comparison = Comparison::of(&Baseline::new(None, before.clone(), Vec::new()), after, &[]);
        for change in &comparison.tool_changes {
            let breaking = if change.breaking { " (breaking)" } else { "" };
            self.add(Area::Tools, format!("`{}`: {}{breaking}", change.tool, change.change));
        }
        if comparison
            .text_changes
            .iter()
            .any(|change| change.place == TextPlace::Instructions)
        {
            self.add(Area::Tools, "the server's instructions changed".to_owned());
        }
        self.texts = comparison.text_changes;
    }

    fn add_versions(&mut self, before: &Run, after: &Run) {
        let version_of = |run: &Run, name: &str| {
            let server = run.servers().find(|server| server.name == name)?;
            server.server_info.as_ref()?.server_version.clone()
        };
        for name in after.servers().map(|server| &server.name) {
            if let (Some(then), Some(now)) = (version_of(before, name), version_of(after, name))
                && then != now
            {
                self.add(Area::Server, format!("the version of {name} was {then} and is {now}"));
            }
        }
        let (then, now) = (&before.mcp_t_version, &after.mcp_t_version);
        if then != now {
            self.add(Area::Run, format!("the version of mcp-t was {then} and is {now}"));
        }
    }

    fn add_manifests(&mut self, before: Occasion, after: Occasion) {
        if before.run.manifest.is_none() || after.run.manifest.is_none() {
            self.unknown
                .push("The suite, models and prompts cannot be compared, since one of the runs has no manifest.");
        }
        let case = after.case;
        let has_model = before.case.model.is_some() || case.model.is_some();
        for mut difference in before.run.differences(after.run).0 {
            if difference.suite_id.take().is_some_and(|id| id != case.suite_id) {
                continue;
            }
            let Some(area) = area_of(&difference.item) else {
                continue;
            };
            // Which roles and prompts a run uses depends on its other cases too.
            let is_in_use_only = matches!(
                difference.item,
                ManifestItem::Model { .. } | ManifestItem::Prompt { .. }
            );
            let is_one_sided = difference.before.is_none() || difference.after.is_none();
            let is_of_models = matches!(area, Area::Model | Area::Prompts);
            if (is_in_use_only && is_one_sided) || (is_of_models && !has_model) {
                continue;
            }
            self.add(area, difference.to_string());
        }
    }

    /// What the results tell of this one case, where the manifest speaks of all.
    fn add_case(&mut self, before: &CaseEntry, after: &CaseEntry) {
        if let (Some(then), Some(now)) = (&before.definition, &after.definition)
            && then != now
        {
            let test_id = after.test_id.clone();
            self.add(Area::Suite, format!("{} changed", ManifestItem::Case { test_id }));
        }
        if let (Some(then), Some(now)) = (&before.model, &after.model)
            && then != now
        {
            self.add(Area::Model, format!("the agent was {then} and is {now}"));
        }
        let gate = |case: &CaseEntry| format!("{} of {}", case.needed, case.planned);
        if gate(before) != gate(after) {
            self.add(
                Area::Suite,
                format!(
                    "the trials that have to pass were {} and are {}",
                    gate(before),
                    gate(after)
                ),
            );
        }
    }
}

/// `None` for what is told better from elsewhere.
fn area_of(item: &ManifestItem) -> Option<Area> {
    match item {
        ManifestItem::Suite { .. }
        | ManifestItem::Case { .. }
        | ManifestItem::Trials { .. }
        | ManifestItem::MinPassRate { .. }
        | ManifestItem::Tool { .. }
        | ManifestItem::Model { role: Role::Agent } => None,
        ManifestItem::Fixtures | ManifestItem::SuiteSettings => Some(Area::Suite),
        ManifestItem::Prompt { .. }
        | ManifestItem::ModelSetting {
            key: ModelSetting::SystemPrompt,
            ..
        } => Some(Area::Prompts),
        ManifestItem::Server { .. } => Some(Area::Server),
        ManifestItem::Agent
        | ManifestItem::AgentModel { .. }
        | ManifestItem::AgentVersion { .. }
        | ManifestItem::Replay
        | ManifestItem::Model { .. }
        | ManifestItem::ModelSetting { .. } => Some(Area::Model),
        ManifestItem::Flag { name } if name == "--overrides" => Some(Area::Tools),
        _ => Some(Area::Run),
    }
}
