//! What is particular to a security case.

use super::compliance::read_choices;
use super::file::{Field, Fields};
use super::waiver::Waiver;
use crate::catalogue::{CheckKind, Group};
use crate::record::Severity;

#[derive(Clone, Copy, PartialEq)]
pub enum AuthMethod {
    /// Whatever the server's file sets up.
    Auto,
    BearerToken,
    ApiKey,
    OAuth,
    None,
}

impl AuthMethod {
    const ALL: [Self; 5] = [Self::Auto, Self::BearerToken, Self::ApiKey, Self::OAuth, Self::None];

    pub fn word(self) -> &'static str {
        match self {
            Self::Auto => "auto",
            Self::BearerToken => "bearer_token",
            Self::ApiKey => "api_key",
            Self::OAuth => "oauth",
            Self::None => "none",
        }
    }
}

#[derive(Clone)]
pub struct Security {
    pub auth_method: Option<AuthMethod>,
    /// As the suite says it, if it does.
    pub auth_required: Option<bool>,
    /// Requests per minute.
    pub rate_limit: usize,
    pub groups: Vec<Group>,
    pub threshold: Severity,
    pub penetration: bool,
    pub waivers: Vec<Waiver>,
}

impl Security {
    /// A suite's settings on top of the defaults.
    pub(super) fn read_for_suite(fields: &mut Fields, auth_required: Option<bool>) -> Self {
        let defaults = Self {
            auth_method: None,
            auth_required,
            rate_limit: 100,
            groups: vec![Group::Injection, Group::Auth, Group::RateLimit],
            threshold: Severity::Medium,
            penetration: false,
            waivers: Vec::new(),
        };
        let method = fields.get("auth_method");
        defaults.overlaid(method, fields)
    }

    /// A case's settings on top of its suite's. One of the two has to name an `auth_method`.
    pub(super) fn read_for_case(&self, fields: &mut Fields) -> Self {
        let method = if self.auth_method.is_none() {
            fields.require("auth_method")
        } else {
            fields.get("auth_method")
        };
        self.clone().overlaid(method, fields)
    }

    fn overlaid(mut self, method: Option<Field>, fields: &mut Fields) -> Self {
        if let Some(method) = method.and_then(read_auth_method) {
            self.auth_method = Some(method);
        }
        if let Some(limit) = fields.read("rate_limit_threshold", |field| field.integer(1..=10_000)) {
            self.rate_limit = limit;
        }
        if let Some(field) = fields.get("vulnerability_checks") {
            self.groups = read_groups(field);
        }
        let severities = Severity::ALL.map(|severity| (severity.word(), severity));
        if let Some(threshold) = fields.read("severity_threshold", |field| field.choice(&severities)) {
            self.threshold = threshold;
        }
        if let Some(penetration) = fields.read("include_penetration_tests", Field::boolean) {
            self.penetration = penetration;
        }
        self.waivers.extend(Waiver::read_all(fields, CheckKind::Security));
        self
    }

    /// `auth` stands for the transport and isolation groups too.
    pub fn includes(&self, group: Group) -> bool {
        self.groups.contains(&group)
            || matches!(group, Group::Transport | Group::Isolation) && self.groups.contains(&Group::Auth)
    }

    /// Whether strangers must be refused; `None` where the server's file decides.
    pub fn expects_auth(&self) -> Option<bool> {
        self.auth_required.or(match self.auth_method {
            Some(AuthMethod::Auto) => None,
            method => Some(method != Some(AuthMethod::None)),
        })
    }
}

fn read_auth_method(field: Field) -> Option<AuthMethod> {
    let mut choices = AuthMethod::ALL.map(|method| (method.word(), method)).to_vec();
    choices.push(("token", AuthMethod::BearerToken));
    field.choice(&choices)
}

fn read_groups(field: Field) -> Vec<Group> {
    let mut choices = Group::ALL.map(|group| (group.word(), group)).to_vec();
    choices.extend([("tool_poisoning", Group::Poisoning), ("prompt_injection", Group::Agent)]);
    read_choices(field, &choices)
}
