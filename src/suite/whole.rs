//! A suite file as a whole.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;

use serde_json::{Map, Value, json};

use super::case::{Common, Defaults, Inherited};
use super::file::{Field, Fields, Late, Problem, Problems, Source, Variables};
use super::{Body, Case, Compliance, Dialogue, Security, ServerFile, Service, Step, file};
use crate::llm::RoleSettings;
use crate::record::{Phase, Roles};
use crate::util::{secrets, text};

#[derive(Clone, Copy, PartialEq)]
pub enum Isolation {
    Case,
    Suite,
}

#[derive(Clone, Copy, PartialEq)]
pub enum SuiteType {
    Conversational,
    Compliance,
    Security,
}

impl SuiteType {
    const ALL: [Self; 3] = [Self::Conversational, Self::Compliance, Self::Security];

    pub fn word(self) -> &'static str {
        ["conversational", "compliance", "security"][self as usize]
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
    pub auth_required: bool,
    pub servers: Vec<ServerChoice>,
    pub models: Roles<RoleSettings>,
    pub environments: Vec<String>,
    /// The variables with those of the chosen environment.
    pub variables: Variables,
    /// The variables that get values before a server starts.
    pub saved: Vec<String>,
    pub timeout: std::time::Duration,
    pub services: Vec<(String, Late<Service>)>,
    pub setup: Vec<Late<Step>>,
    pub cases: Vec<Case>,
    pub teardown: Vec<Late<Step>>,
}

/// A server that the suite names or describes.
pub struct ServerChoice {
    pub alias: Option<String>,
    pub server: Result<ServerFile, Reference>,
}

#[derive(Clone)]
pub struct Reference {
    pub written: String,
    /// Stands at the reference, to be reworded if nothing is found.
    pub place: Problem,
}

pub(super) fn read_redactions(fields: &mut Fields) {
    fields.list("redact", Field::regex).into_iter().for_each(secrets::add_pattern);
}

impl Suite {
    /// `environment` is the name given to `--env`.
    pub fn read(source: &Arc<Source>, variables: &Variables, environment: Option<&str>) -> Result<Self, Problems> {
        file::read(source, variables, |root| {
            let default = root.peek("default_environment").and_then(Field::word);
            let environment = environment.or(default.as_deref());
            let environments = root.peek("environments").map(Field::entries).unwrap_or_default();
            let names: Vec<String> = environments.iter().map(|(name, _)| name.clone()).collect();
            let chosen = environments
                .iter()
                .find(|(name, _)| Some(name.as_str()) == environment)
                .map(|(_, values)| super::service::read_env(*values));
            if let (Some(wanted), Some(field), None) =
                (environment, root.peek("environments").or(root.peek("default_environment")), &chosen)
            {
                field.complain(
                    Problem::new(format!("there is no environment `{wanted}`"))
                        .help(text::suggest(wanted, names.iter().map(String::as_str))),
                );
            }
            let variables = variables.with_environment(chosen.unwrap_or_default());
            root.scope(&variables, |root| {
                root.object("a suite", |fields| Self::read_fields(root, fields, source, &variables, names))
            })
        })
    }

    /// The sources, in runs that each make up one suite.
    pub fn wholes(sources: &[Arc<Source>]) -> impl Iterator<Item = &[Arc<Source>]> {
        sources.chunk_by(|a, b| a.whole().is_some() && a.whole() == b.whole())
    }

    /// One suite with the cases of all these parts, which so share a server.
    pub fn read_whole(
        parts: &[Arc<Source>],
        variables: &Variables,
        environment: Option<&str>,
    ) -> Result<Self, Problems> {
        let mut problems = Problems::default();
        let suites = parts.iter().filter_map(|part| problems.keep(Self::read(part, variables, environment)));
        let whole = suites.reduce(|mut whole, part| {
            whole.cases.extend(part.cases);
            Self { path: parts[0].whole().map_or(whole.path, ToOwned::to_owned), ..whole }
        });
        problems.or(whole)?.ok_or_else(|| "there is no suite".to_owned().into())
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
        read_redactions(fields);
        let kind = read_kind(root, fields, &source.id());
        let auth_required = fields.read("auth_required", Field::boolean);
        let defaults = Defaults {
            common: Common::default().read(fields),
            inherited: match kind {
                SuiteType::Conversational => Inherited::Dialogue(Dialogue::default().read(fields)),
                SuiteType::Compliance => Inherited::Compliance(Compliance::default().read(fields)),
                SuiteType::Security => Inherited::Security(Security::new(auth_required).read(fields, false)),
            },
            variables: variables.clone(),
        };
        let services = Service::read_all(fields, variables);
        let setup = Step::read_all(fields, "setup", Phase::Setup);
        let mut saved = root.declared().unwrap_or_default();
        let cases = fields.get("test_cases").map(|field| read_cases(field, &defaults)).unwrap_or_default();
        let teardown = Step::read_all(fields, "teardown", Phase::Teardown);
        saved.extend(cases.iter().flat_map(|case| &case.services).map(|(name, _)| Service::url_variable(name)));
        saved.iter().for_each(|name| root.declare(name));
        let isolations = [("case", Isolation::Case), ("suite", Isolation::Suite)];
        Self {
            id: fields.require("suite_id").and_then(Field::word).unwrap_or_default(),
            name: fields.require("name").and_then(Field::word).unwrap_or_default(),
            description: fields.read("description", Field::text),
            metadata: fields.read("metadata", Field::json_object),
            created_at: fields.read("created_at", Field::text),
            path: source.path.clone(),
            parallelism: fields.read("parallelism", |field| field.integer(1..=1000)).unwrap_or(5),
            isolation: fields.read("isolation", |field| field.choice(&isolations)).unwrap_or(Isolation::Case),
            auth_required: auth_required.unwrap_or_else(|| {
                cases.iter().any(|case| matches!(&case.body, Body::Security(body) if body.expects_auth() == Some(true)))
            }),
            kind,
            servers: read_servers(fields, variables),
            models: fields.get("models").map(super::roles::read).unwrap_or_default(),
            variables: variables.clone(),
            timeout: defaults.common.timeout,
            environments,
            saved,
            services,
            setup,
            cases,
            teardown,
        }
    }

    /// The servers that the suite names. One of several goes by its key or its file's name.
    pub fn find_servers(&self) -> Result<Vec<ServerFile>, Problems> {
        let (mut problems, mut found) = (Problems::default(), Vec::<ServerFile>::new());
        for choice in &self.servers {
            let file = choice.server.clone().or_else(|Reference { written, place }| {
                super::find_server(&written, self.path.parent(), &self.variables, &self.saved)
                    .map_err(|problems| problems.placed_at(&place))
            });
            let Some(file) = problems.keep(file) else { continue };
            let name = choice
                .alias
                .clone()
                .unwrap_or_else(|| if self.servers.len() > 1 { file.id.clone() } else { file.name.clone() });
            if found.iter().any(|other| other.name == name) {
                problems.push(
                    Problem::new(format!("{} has two servers called `{name}`", self.path.display()))
                        .help("write `servers` as a map from names to servers"),
                );
            }
            found.push(ServerFile { name, ..file });
        }
        problems.or(found)
    }

    /// Whether a run of `case` against an HTTP server needs credentials.
    pub fn needs_credentials(&self, case: &Case) -> bool {
        if let Body::Security(body) = &case.body { body.expects_auth() == Some(true) } else { self.auth_required }
    }

    pub fn describe(&self) -> Value {
        secrets::redacted_document(json!({
            "suite_id": self.id,
            "name": self.name,
            "description": self.description,
            "suite_type": self.kind.word(),
            "path": self.path.to_string_lossy(),
            "created_at": self.created_at,
            "metadata": self.metadata,
            "parallelism": self.parallelism,
            "isolation": if self.isolation == Isolation::Suite { "suite" } else { "case" },
            "auth_required": self.auth_required,
        }))
    }
}

/// Without `suite_type`, a suite's keys decide, and then its file's name.
fn read_kind(root: Field, fields: &mut Fields, file_name: &str) -> SuiteType {
    let cases = root.peek("test_cases").map(Field::items).unwrap_or_default();
    let any_case_has = |keys: &[&str]| cases.iter().any(|case| keys.iter().any(|key| case.has(key)));
    let keys: [&[&str]; 3] = [
        &["user_message", "steps"],
        &["check_categories", "required_capabilities", "protocol_version"],
        &["auth_method", "vulnerability_checks"],
    ];
    let by_keys = || SuiteType::ALL.into_iter().zip(keys).find(|(_, keys)| any_case_has(keys)).map(|(kind, _)| kind);
    let by_name = || SuiteType::ALL[1..].iter().copied().find(|kind| file_name.to_lowercase().contains(kind.word()));
    let written = fields.read("suite_type", |field| field.choice(&SuiteType::ALL.map(|kind| (kind.word(), kind))));
    written.or_else(by_keys).or_else(by_name).unwrap_or(SuiteType::Conversational)
}

fn read_cases(field: Field, defaults: &Defaults) -> Vec<Case> {
    let (mut cases, mut lines) = (Vec::new(), HashMap::new());
    for entry in field.items() {
        Case::read_all(entry, defaults, |case, id| {
            if let Some(line) = lines.insert(case.id.clone(), id.line()).filter(|_| !case.id.is_empty()) {
                id.complain(
                    Problem::new(format!("the test_id `{}` is used twice", case.id))
                        .help(format!("it is also on line {line}; give each case its own id")),
                );
            }
            cases.push(case);
        });
    }
    cases
}

fn read_servers(fields: &mut Fields, variables: &Variables) -> Vec<ServerChoice> {
    let read = |alias: Option<String>, field: Field| {
        let id = alias.clone().unwrap_or_else(|| "its own server".to_owned());
        let server = match field.is_map() {
            true => Ok(field.scope(variables, |field| ServerFile::from_field(field, id))),
            false => Err(Reference { written: field.word()?, place: field.problem(Problem::new("")) }),
        };
        Some(ServerChoice { alias, server })
    };
    match (fields.get("server"), fields.get("servers")) {
        (Some(_), Some(several)) => {
            several.complain(Problem::new("a suite has `server` or `servers`, not both"));
            Vec::new()
        }
        (Some(one), None) => read(None, one).into_iter().collect(),
        (None, Some(named)) if named.is_map() => {
            named.entries().into_iter().filter_map(|(alias, field)| read(Some(alias), field)).collect()
        }
        (None, listed) => listed.map(|listed| listed.each(|field| read(None, field))).unwrap_or_default(),
    }
}
