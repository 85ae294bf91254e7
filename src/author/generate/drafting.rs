//! Drafts a server's cases, with a model if there is one and otherwise as plain steps.

use std::cell::Cell;
use std::time::Duration;

use serde_json::{Value, json};

use super::by_model::{Author, Enforcement, ModelDrafter, ModelDrafts};
use super::explore::{Findings, Operation};
use super::options::{Draft, GenerateOptions};
use super::summary::Summary;
use super::without_model;
use crate::llm::prompts::{Prompt, Prompts};
use crate::llm::{Budget, ModelName, Models, ReplayMode, RetryPolicy, RoleModels, RoleSettings};
use crate::record::{Role, Roles};
use crate::servers::ServerInventory;
use crate::suite::file::Problems;
use crate::util::environment::Environment;

/// Cases, with how they came about and what the user should know.
pub struct Drafted {
    pub cases: Vec<Value>,
    pub model: Option<String>,
    pub notes: Vec<String>,
    pub summary: Summary,
    /// It has conversations, and `--read-only` would hold back none of the calls that they need.
    pub suits_read_only: bool,
}

impl Drafted {
    pub fn origin(&self) -> String {
        match &self.model {
            Some(model) => format!("by {model}"),
            None => "without a model".to_owned(),
        }
    }

    /// How many of the cases are switched off.
    pub fn skipped(&self) -> usize {
        self.cases.iter().filter(|case| !case["skip"].is_null()).count()
    }
}

pub enum DraftingEvent<'a> {
    /// The user did not ask to do without a model, and none is configured.
    NoModelConfigured,
    /// A task is one conversation, or one batch of first-call cases.
    Started {
        model: &'a ModelName,
        tasks: usize,
    },
    Progress {
        done: usize,
        tasks: usize,
    },
    /// Of the model's provider, such as a retry.
    Notice(&'a dyn std::fmt::Display),
}

pub struct Drafter<'a> {
    /// `None` for the default model, if there is one.
    pub model: Option<ModelName>,
    pub no_model: bool,
    /// For one request; `None` for the default.
    pub model_timeout: Option<Duration>,
    pub environment: &'a Environment,
    pub on_event: &'a dyn Fn(DraftingEvent),
}

impl Drafter<'_> {
    pub fn model(&self) -> Result<Option<ModelName>, Problems> {
        if self.no_model || self.model.is_some() {
            return Ok(self.model.clone());
        }
        Ok(crate::llm::default_model(self.environment)?.map(|(model, _)| model))
    }

    pub async fn draft(&self, inventory: &ServerInventory, options: &GenerateOptions<'_>) -> Result<Drafted, Problems> {
        let model = self.model()?;
        let mut notes = inventory.warnings.clone();
        if model.is_none() && !self.no_model {
            (self.on_event)(DraftingEvent::NoModelConfigured);
        }
        let plain = Box::pin(without_model::draft(inventory, options, model.is_none())).await?;
        let mut summary = plain.summary;
        notes.extend(plain.notes);
        let mut drafts = Vec::new();
        if let Some(model) = &model {
            let by_model = self.by_model(model, inventory, options, &plain.findings).await?;
            drafts = by_model.drafts;
            notes.extend(by_model.notes);
            summary.dropped.extend(by_model.dropped);
            summary.called.extend(by_model.called);
        }
        let suits_read_only = !drafts.is_empty()
            && !options.includes_writes
            && drafts.iter().all(|draft| needs_only_declared_reads(draft, inventory));
        drafts.extend(plain.drafts);
        Ok(Drafted {
            suits_read_only,
            cases: options.cases(inventory, drafts, &mut summary),
            summary,
            model: model.map(|model| model.to_string()),
            notes,
        })
    }

    async fn by_model(
        &self,
        model: &ModelName,
        inventory: &ServerInventory,
        options: &GenerateOptions<'_>,
        findings: &Findings,
    ) -> Result<ModelDrafts, Problems> {
        let mut roles = Roles::<RoleSettings>::default();
        roles[Role::Agent].model = Some(model.clone());
        let prompts = Prompts::load(&roles)?;
        let models = Models::new(
            RetryPolicy {
                timeout: self.model_timeout,
                ..RetryPolicy::default()
            },
            Budget::default(),
            Default::default(),
        );
        let role_models = RoleModels::new(roles, ReplayMode::None).opened(&models, self.environment)?;
        let on_notice = |notice| (self.on_event)(DraftingEvent::Notice(&notice));
        let on_progress = |done, tasks| match done {
            0 => (self.on_event)(DraftingEvent::Started { model, tasks }),
            _ => (self.on_event)(DraftingEvent::Progress { done, tasks }),
        };
        let focus = json!({"focus": options.focus.unwrap_or_default()});
        let author = Author {
            session: &role_models.live(&on_notice),
            system: prompts.render(Prompt::Generate, None, &focus)?,
            enforcement: Enforcement::of(model),
            inventory,
            findings,
            has_answered: Cell::new(false),
        };
        let drafter = ModelDrafter {
            author,
            options,
            operations: &Operation::all_of(inventory),
            on_progress: &on_progress,
        };
        Box::pin(drafter.draft()).await
    }
}

fn needs_only_declared_reads(draft: &Draft, inventory: &ServerInventory) -> bool {
    let mut needed = inventory.tools.iter().filter(|tool| draft.tools.contains(&tool.name));
    draft.is_first_call() || needed.all(|tool| inventory.server.policy.only_reads(tool))
}
