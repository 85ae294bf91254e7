//! The system prompts: built in, or from the project's own `prompts/` folder.

use std::cell::OnceCell;
use std::path::Path;

use handlebars::Handlebars;
use serde_json::{Value, json};

use super::RoleSettings;
use crate::record::{Role, Roles};
use crate::util::{files, secrets};

#[derive(Clone, Copy)]
pub enum Prompt {
    Agent,
    User,
    Elicitation,
    Judge,
    Generate,
    Explain,
}

pub const BUILT_IN: [(&str, &str); 6] = [
    ("agent", include_str!("../../prompts/agent.hbs")),
    ("user", include_str!("../../prompts/user.hbs")),
    ("elicitation", include_str!("../../prompts/elicitation.hbs")),
    ("judge", include_str!("../../prompts/judge.hbs")),
    ("generate", include_str!("../../prompts/generate.hbs")),
    ("explain", include_str!("../../prompts/explain.hbs")),
];

#[derive(Default)]
pub struct Prompts {
    /// The text of each prompt that the project replaces, by its file.
    own: [Option<(String, String)>; 6],
    registry: OnceCell<Handlebars<'static>>,
}

impl Prompts {
    /// Reads the project's prompts, and tries each out so that a mistake shows before anything starts.
    pub fn load(roles: &Roles<RoleSettings>) -> Result<Self, String> {
        let mut prompts = Self::default();
        for (own, (name, _)) in prompts.own.iter_mut().zip(BUILT_IN) {
            let path = Path::new("prompts").join(format!("{name}.hbs"));
            if path.is_file() {
                let text = files::read_text(&path, 1 << 20)
                    .map_err(|error| format!("cannot read {}: {error}", path.display()))?;
                handlebars::Template::compile(&text).map_err(|error| {
                    format!("{}:{}: {}", path.display(), error.pos().map_or(1, |(line, _)| line), error.reason())
                })?;
                *own = Some((path.display().to_string(), text));
            }
        }
        let user = json!({"goal": "", "facts": "-", "style": "", "patience": "", "stalled_turns": 1});
        let agent = json!({"servers": [{"name": "", "instructions": "-"}], "several": true});
        let own = |role: Role| roles[role].system_prompt.as_deref();
        let samples = [
            (Prompt::Agent, own(Role::Agent), agent),
            (Prompt::User, own(Role::User), user.clone()),
            (Prompt::Elicitation, None, user),
            (Prompt::Judge, own(Role::Judge), json!({"criteria": [""]})),
            (Prompt::Generate, None, json!({"focus": "-"})),
            (Prompt::Explain, None, json!({})),
        ];
        for (prompt, instead, sample) in samples {
            prompts.render(prompt, instead, &sample)?;
        }
        Ok(prompts)
    }

    fn registry(&self) -> &Handlebars<'static> {
        self.registry.get_or_init(|| {
            let mut registry = Handlebars::new();
            registry.set_strict_mode(true);
            registry.register_escape_fn(handlebars::no_escape);
            for (own, (name, built_in)) in self.own.iter().zip(BUILT_IN) {
                // `load` has compiled it, and `render` reports a template that is missing.
                let _ = registry.register_template_string(
                    name,
                    own.as_ref().map_or(built_in, |(_, text)| text).replace("\r\n", "\n"),
                );
            }
            registry
        })
    }

    /// `instead` is a role's `system_prompt`, a template with the same values.
    pub fn render(&self, prompt: Prompt, instead: Option<&str>, values: &Value) -> Result<String, String> {
        let name = BUILT_IN[prompt as usize].0;
        let (rendered, origin) = match instead {
            Some(template) => (self.registry().render_template(template, values), "`system_prompt`"),
            None => (
                self.registry().render(name, values),
                self.own[prompt as usize].as_ref().map_or(name, |(path, _)| path),
            ),
        };
        let known = || {
            values
                .as_object()
                .into_iter()
                .flat_map(|values| values.keys().map(String::as_str))
                .collect::<Vec<_>>()
                .join(", ")
        };
        let text = rendered.map_err(|error| {
            format!("{origin}:{}: {}; this prompt's values are {}", error.line_no.unwrap_or(1), error.reason(), known())
        })?;
        Ok(secrets::without_credentials(text.trim()).into_owned())
    }
}
