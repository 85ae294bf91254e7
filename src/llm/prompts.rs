//! The templates of the system prompts: built in, or from the project's own `prompts/` folder.

use std::cell::OnceCell;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use handlebars::Handlebars;
use serde_json::{Value, json};

use super::role_settings::RoleSettings;
pub use super::system_prompt::Prompt;
use super::system_prompt::{PromptError, SystemPrompt, template_engine};
use crate::record::{Role, Roles};
use crate::util::files;

const MAX_TEMPLATE_BYTES: u64 = 1 << 20;

#[derive(Default)]
pub struct Prompts {
    /// The templates that the project replaces.
    own: BTreeMap<Prompt, String>,
    engine: OnceCell<Handlebars<'static>>,
}

impl Prompts {
    /// Reads the project's prompts, and tries each out so that a mistake shows before anything starts.
    pub fn load(roles: &Roles<RoleSettings>) -> Result<Self, PromptError> {
        let mut prompts = Self::default();
        for prompt in Prompt::ALL {
            let path = path_of(prompt);
            if path.is_file() {
                prompts.own.insert(prompt, read_template(path)?);
            }
        }
        for prompt in Prompt::ALL {
            let of_suite = role_that_replaces(prompt).and_then(|role| roles[role].system_prompt.as_deref());
            prompts.render(prompt, of_suite, &sample_values(prompt))?;
        }
        Ok(prompts)
    }

    /// The project's own template, or else the built-in one.
    pub fn template(&self, prompt: Prompt) -> &str {
        self.own.get(&prompt).map_or(prompt.built_in(), String::as_str)
    }

    /// `of_suite` is a role's `system_prompt`, a template that takes this one's place and gets the same values.
    pub fn render(&self, prompt: Prompt, of_suite: Option<&str>, values: &Value) -> Result<SystemPrompt, PromptError> {
        let rendered = match of_suite {
            Some(template) => self.engine().render_template(template, values),
            None => self.engine().render(prompt.name(), values),
        };
        let text = rendered.map_err(|cause| PromptError::Render {
            origin: if of_suite.is_some() {
                "`system_prompt`".to_owned()
            } else {
                self.origin(prompt)
            },
            cause: Arc::new(cause),
            values: values
                .as_object()
                .map(|values| values.keys().cloned().collect())
                .unwrap_or_default(),
        })?;
        Ok(SystemPrompt {
            text: text.trim().to_owned(),
            kind: Some(prompt),
            supplied_text: of_suite.map(str::to_owned),
            values: values.clone(),
        })
    }

    fn origin(&self, prompt: Prompt) -> String {
        if self.own.contains_key(&prompt) {
            path_of(prompt).display().to_string()
        } else {
            prompt.name().to_owned()
        }
    }

    fn engine(&self) -> &Handlebars<'static> {
        self.engine.get_or_init(|| {
            let mut engine = template_engine();
            for prompt in Prompt::ALL {
                // `load` has compiled it, and `render` reports a template that is missing.
                let _ = engine.register_template_string(prompt.name(), self.template(prompt));
            }
            engine
        })
    }
}

fn path_of(prompt: Prompt) -> PathBuf {
    Path::new("prompts").join(format!("{}.hbs", prompt.name()))
}

fn read_template(path: PathBuf) -> Result<String, PromptError> {
    let template = match files::read_text(&path, MAX_TEMPLATE_BYTES) {
        Ok(text) => text.replace("\r\n", "\n"),
        Err(cause) => {
            return Err(PromptError::Unreadable {
                path,
                cause: Arc::new(cause),
            });
        }
    };
    match handlebars::Template::compile(&template) {
        Ok(_) => Ok(template),
        Err(cause) => Err(PromptError::Syntax {
            path,
            cause: Arc::new(cause),
        }),
    }
}

/// The role whose `system_prompt` takes this prompt's place.
fn role_that_replaces(prompt: Prompt) -> Option<Role> {
    match prompt {
        Prompt::Agent => Some(Role::Agent),
        Prompt::User => Some(Role::User),
        Prompt::Judge => Some(Role::Judge),
        Prompt::Elicitation | Prompt::Kinds | Prompt::Generate | Prompt::Explain => None,
        Prompt::Rewrite | Prompt::Support => None,
    }
}

/// Every value that a prompt gets. Those that templates test with `#if` are not empty, so that the branch is tried.
fn sample_values(prompt: Prompt) -> Value {
    match prompt {
        Prompt::Agent => json!({"servers": [{"name": "", "instructions": "-"}], "several": true}),
        Prompt::User | Prompt::Elicitation => {
            json!({"goal": "", "is_goal_hidden": true, "facts": "-", "style": "", "patience": "", "stalled_turns": 1})
        }
        Prompt::Judge => json!({"criteria": [""]}),
        Prompt::Generate => json!({"focus": "-"}),
        Prompt::Kinds | Prompt::Explain | Prompt::Rewrite | Prompt::Support => json!({}),
    }
}
