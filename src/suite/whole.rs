//! A suite file as a whole.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use serde_json::{Map, Value};

use super::case::{Body, Case, Common, Defaults, Inherited};
use super::compliance::Compliance;
use super::dialogue::Dialogue;
use super::file::{self, Field, Fields, Late, Problem, Problems, Source, Variables};
use super::launch::read_env;
use super::redactions::learn_redactions;
use super::roles;
use super::security::Security;
use super::server_choice::ServerChoice;
use super::service::Service;
use super::step::Step;
use crate::llm::RoleSettings;
use crate::record::{Phase, Roles, SuiteDescription, redaction};
use crate::util::text;

const DEFAULT_PARALLELISM: usize = 5;

/// Whether each case gets a server of its own, or the suite's cases share one.
#[derive(Clone, Copy, PartialEq, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum Isolation {
    Case,
    Suite,
}

impl Isolation {
    const ALL: [Self; 2] = [Self::Case, Self::Suite];

    pub fn word(self) -> &'static str {
        self.into()
    }
}

#[derive(Clone, Copy, PartialEq, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum SuiteType {
    Conversational,
    Compliance,
    Security,
}

impl SuiteType {
    const ALL: [Self; 3] = [Self::Conversational, Self::Compliance, Self::Security];

    pub fn word(self) -> &'static str {
        self.into()
    }

    /// Keys that only cases of this type have.
    fn telling_keys(self) -> &'static [&'static str] {
        match self {
            Self::Conversational => &["user_message", "steps"],
            Self::Compliance => &["check_categories", "required_capabilities", "protocol_version"],
            Self::Security => &["auth_method", "vulnerability_checks"],
        }
    }

    /// Without `suite_type`, the keys of a suite's cases decide, and then its file's name.
    fn read(root: Field, fields: &mut Fields, file_name: &str) -> Self {
        let cases = root.peek("test_cases").map(Field::items).unwrap_or_default();
        let choices = Self::ALL.map(|kind| (kind.word(), kind));
        if let Some(written) = fields.read("suite_type", |field| field.choice(&choices)) {
            return written;
        }
        for kind in Self::ALL {
            if cases
                .iter()
                .any(|case| kind.telling_keys().iter().any(|key| case.has(key)))
            {
                return kind;
            }
        }
        let is_in_name = |kind: &Self| file_name.to_lowercase().contains(kind.word());
        [Self::Compliance, Self::Security]
            .into_iter()
            .find(is_in_name)
            .unwrap_or(Self::Conversational)
    }
}

pub struct Suite {
    pub kind: SuiteType,
    pub id: String,
    pub name: String,
    pub description: Option<String>,
    metadata: Option<Map<String, Value>>,
    created_at: Option<String>,
    pub path: PathBuf,
    pub parallelism: usize,
    pub isolation: Isolation,
    /// It may overlap with other such suites, even where they share a server's state.
    pub is_independent: bool,
    pub auth_required: bool,
    pub servers: Vec<ServerChoice>,
    pub models: Roles<RoleSettings>,
    pub environments: Vec<String>,
    /// The variables with those of the chosen environment.
    pub variables: Variables,
    /// The variables that get values before a server starts.
    pub saved: Vec<String>,
    pub timeout: Duration,
    pub services: Vec<(String, Late<Service>)>,
    pub setup: Vec<Late<Step>>,
    /// Changes when its services, setup or teardown are edited.
    pub fixtures_definition: String,
    /// Changes when another key that can decide a verdict is edited.
    pub settings_definition: String,
    pub cases: Vec<Case>,
    pub teardown: Vec<Late<Step>>,
}

/// Leaves out the keys that only describe the suite or pace it, and those that the manifest records by themselves.
fn is_setting(key: &str) -> bool {
    const DESCRIBING: [&str; 8] = [
        "suite_id",
        "name",
        "description",
        "metadata",
        "created_at",
        "tags",
        "parallelism",
        "independent",
    ];
    const RECORDED: [&str; 9] = [
        "test_cases",
        "services",
        "setup",
        "teardown",
        "server",
        "servers",
        "models",
        "trials",
        "min_pass_rate",
    ];
    !DESCRIBING.contains(&key) && !RECORDED.contains(&key) && !key.starts_with("x-")
}

impl Suite {
    /// `environment` is the name given to `--env`.
    pub fn read(source: &Arc<Source>, variables: &Variables, environment: Option<&str>) -> Result<Self, Problems> {
        file::read(source, variables, |root| {
            let environments = root.peek("environments").map(Field::entries).unwrap_or_default();
            let variables = variables.with_environment(choose_environment(root, &environments, environment));
            let names = environments.into_iter().map(|(name, _)| name).collect();
            root.scope(&variables, |root| {
                root.object("a suite", |fields| {
                    Self::read_fields(root, fields, source, &variables, names)
                })
            })
        })
    }

    /// The sources, in groups that each make up one suite.
    pub fn wholes(sources: &[Arc<Source>]) -> impl Iterator<Item = &[Arc<Source>]> {
        sources.chunk_by(|earlier, later| earlier.whole().is_some() && earlier.whole() == later.whole())
    }

    /// One suite with the cases of all these parts, which so share a server.
    pub fn read_whole(
        parts: &[Arc<Source>],
        variables: &Variables,
        environment: Option<&str>,
    ) -> Result<Self, Problems> {
        let mut problems = Problems::default();
        let suites: Vec<Self> = parts
            .iter()
            .filter_map(|part| problems.keep(Self::read(part, variables, environment)))
            .collect();
        let mut suites = problems.or(suites)?.into_iter();
        let mut whole = suites.next().ok_or_else(|| Problem::new("there is no suite"))?;
        for part in suites {
            whole.cases.extend(part.cases);
        }
        if parts.len() > 1
            && let Some(folder) = parts[0].whole()
        {
            whole.path = folder.to_owned();
        }
        Ok(whole)
    }

    fn read_fields(
        root: Field,
        fields: &mut Fields,
        source: &Source,
        variables: &Variables,
        environments: Vec<String>,
    ) -> Self {
        fields.file_header();
        fields.ignore(&["test_type"]);
        fields.get("environments");
        fields.get("default_environment");
        learn_redactions(fields);
        let kind = SuiteType::read(root, fields, &source.id());
        let auth_required = fields.read("auth_required", Field::boolean);
        let defaults = Defaults {
            common: Common::default().read(fields),
            inherited: match kind {
                SuiteType::Conversational => Inherited::Dialogue(Dialogue::read_for_suite(fields)),
                SuiteType::Compliance => Inherited::Compliance(Compliance::default().read(fields)),
                SuiteType::Security => Inherited::Security(Security::read_for_suite(fields, auth_required)),
            },
            variables: variables.clone(),
        };
        let services = Service::read_all(fields, variables);
        let setup = Step::read_all(fields, "setup", Phase::Setup);
        let mut saved = root.declared().unwrap_or_default();
        let cases = fields
            .get("test_cases")
            .map(|field| read_cases(field, &defaults))
            .unwrap_or_default();
        let teardown = Step::read_all(fields, "teardown", Phase::Teardown);
        saved.extend(
            cases
                .iter()
                .flat_map(|case| &case.services)
                .map(|(name, _)| Service::url_variable(name)),
        );
        for name in &saved {
            root.declare(name);
        }
        let isolations = Isolation::ALL.map(|isolation| (isolation.word(), isolation));
        Self {
            id: fields.require("suite_id").and_then(Field::word).unwrap_or_default(),
            name: fields.require("name").and_then(Field::word).unwrap_or_default(),
            description: fields.read("description", Field::text),
            metadata: fields.read("metadata", Field::json_object),
            created_at: fields.read("created_at", Field::text),
            path: source.path.clone(),
            parallelism: fields
                .read("parallelism", |field| field.integer(1..=1000))
                .unwrap_or(DEFAULT_PARALLELISM),
            isolation: fields
                .read("isolation", |field| field.choice(&isolations))
                .unwrap_or(Isolation::Case),
            is_independent: read_independence(fields, kind),
            auth_required: auth_required.unwrap_or_else(|| cases.iter().any(expects_auth)),
            kind,
            servers: ServerChoice::read_all(fields, variables),
            models: fields.get("models").map(roles::read).unwrap_or_default(),
            variables: variables.clone(),
            timeout: defaults.common.timeout,
            fixtures_definition: root.digest(|key| matches!(key, "services" | "setup" | "teardown"), ""),
            settings_definition: root.digest(is_setting, ""),
            environments,
            saved,
            services,
            setup,
            cases,
            teardown,
        }
    }

    /// Whether a run of `case` against an HTTP server needs credentials.
    pub fn needs_credentials(&self, case: &Case) -> bool {
        match case.body {
            Body::Security(_) => expects_auth(case),
            Body::Conversational(_) | Body::Compliance(_) => self.auth_required,
        }
    }

    pub fn describe(&self) -> SuiteDescription {
        let description = SuiteDescription {
            suite_id: self.id.clone(),
            name: self.name.clone(),
            description: self.description.clone(),
            suite_type: self.kind.word().to_owned(),
            path: self.path.to_string_lossy().into_owned(),
            created_at: self.created_at.clone(),
            metadata: self.metadata.clone().map(Value::Object),
            parallelism: self.parallelism,
            isolation: self.isolation.word().to_owned(),
            auth_required: self.auth_required,
        };
        redaction::copy(&description).expect("redaction changes only text, and leaves it text")
    }
}

fn read_independence(fields: &mut Fields, kind: SuiteType) -> bool {
    let Some(field) = fields.get("independent") else {
        return false;
    };
    let is_independent = field.boolean().unwrap_or(false);
    if is_independent && kind == SuiteType::Security {
        field.complain(Problem::new("a security suite always runs alone").help("remove `independent`"));
    }
    is_independent
}

fn expects_auth(case: &Case) -> bool {
    matches!(&case.body, Body::Security(body) if body.expects_auth() == Some(true))
}

/// The variables of the environment that was asked for, or else of the default one.
fn choose_environment(root: Field, environments: &[(String, Field)], asked: Option<&str>) -> Vec<(String, String)> {
    let default_field = root.peek("default_environment");
    let default = default_field.and_then(Field::word);
    let Some(wanted) = asked.or(default.as_deref()) else {
        return Vec::new();
    };
    if let Some((_, values)) = environments.iter().find(|(name, _)| name == wanted) {
        return read_env(*values);
    }
    // A suite without environments is no mistake: `--env` may be meant for another suite of the run.
    if let Some(field) = root.peek("environments").or(default_field) {
        let advice = text::suggest(wanted, environments.iter().map(|(name, _)| name.as_str()));
        field.complain(Problem::new(format!("there is no environment `{wanted}`")).help(advice));
    }
    Vec::new()
}

fn read_cases(field: Field, defaults: &Defaults) -> Vec<Case> {
    let mut cases = Vec::new();
    let mut lines_by_id = HashMap::new();
    for item in field.items() {
        let id_field = item.peek("test_id").unwrap_or(item);
        for case in Case::read_all(item, defaults) {
            if !case.id.is_empty()
                && let Some(line) = lines_by_id.insert(case.id.clone(), id_field.line())
            {
                id_field.complain(
                    Problem::new(format!("the test_id `{}` is used twice", case.id))
                        .help(format!("it is also on line {line}; give each case its own id")),
                );
            }
            cases.push(case);
        }
    }
    cases
}
