//! Drafts a server's cases, with a model if there is one and otherwise from the schemas.

use std::time::Duration;

use serde_json::Value;

use super::by_model::{DraftNote, ModelDrafter};
use super::by_schema;
use super::explore::{self, Findings, Operation, Prober};
use super::options::{Draft, GenerateOptions};
use super::summary::Summary;
use crate::llm::prompts::Prompts;
use crate::llm::{Budget, ModelName, Models, ReplayMode, RetryPolicy, RoleModels, RoleSettings};
use crate::record::{Role, Roles};
use crate::servers::ServerInventory;
use crate::suite::file::{Problem, Problems, literal_json};
use crate::util::environment::Environment;

/// Cases, with how they came about and what the user should know.
pub struct Drafted {
    pub cases: Vec<Value>,
    pub model: Option<String>,
    pub notes: Vec<String>,
    pub summary: Summary,
}

impl Drafted {
    pub fn origin(&self) -> String {
        match &self.model {
            Some(model) => format!("by {model}"),
            None => "from the server's schemas".to_owned(),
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
    Started {
        model: &'a ModelName,
        tools: usize,
    },
    Progress {
        done: usize,
        tools: usize,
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
        let operations = Operation::all_of(inventory);
        let look = async |prober: &mut Prober<'_>| explore::explore(prober, inventory, &operations).await;
        let (findings, called) = Prober::with(options.access, inventory, options.calls, look).await;
        let mut summary = Summary {
            called,
            ..Summary::default()
        };
        let mut drafts = if let Some(model) = &model {
            let (drafts, model_notes) = self.by_model(model, inventory, options, &findings).await?;
            notes.extend(model_notes.iter().map(ToString::to_string));
            if drafts.is_empty() && !options.tools(inventory).is_empty() {
                let problem = Problem::new(format!(
                    "the model drafted no case that can be used:\n{}",
                    notes.join("\n")
                ));
                return Err(problem
                    .help("try another --model, or --no-model for plain steps")
                    .into());
            }
            drafts
        } else {
            if !self.no_model {
                (self.on_event)(DraftingEvent::NoModelConfigured);
            }
            by_schema::for_tools(inventory, options)
        };
        drafts.extend(by_schema::for_resources_and_prompts(inventory, options));
        for draft in &mut drafts {
            draft.case = literal_json(draft.case.take());
            options.hold_back(inventory, draft);
        }
        Ok(Drafted {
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
        _findings: &Findings,
    ) -> Result<(Vec<Draft>, Vec<DraftNote>), Problems> {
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
        let on_progress = |done, tools| match done {
            0 => (self.on_event)(DraftingEvent::Started { model, tools }),
            _ => (self.on_event)(DraftingEvent::Progress { done, tools }),
        };
        let drafter = ModelDrafter {
            inventory,
            options,
            session: &role_models.live(&on_notice),
            prompts: &prompts,
            bounds_lists: model.to_string().starts_with("llamacpp/"),
            on_progress: &on_progress,
        };
        drafter.draft().await
    }
}
