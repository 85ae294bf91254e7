//! What is particular to a security case.

use super::Waiver;
use super::compliance::read_choices;
use super::file::{Field, Fields};
use crate::catalogue::Group;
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
        ["auto", "bearer_token", "api_key", "oauth", "none"][self as usize]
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
    pub(super) fn new(auth_required: Option<bool>) -> Self {
        Self {
            auth_method: None,
            auth_required,
            rate_limit: 100,
            groups: vec![Group::Injection, Group::Auth, Group::RateLimit],
            threshold: Severity::Medium,
            penetration: false,
            waivers: Vec::new(),
        }
    }

    /// A case's settings on top of its suite's, or a suite's on top of the defaults.
    pub(super) fn read(&self, fields: &mut Fields, is_case: bool) -> Self {
        let methods =
            [&AuthMethod::ALL.map(|method| (method.word(), method))[..], &[("token", AuthMethod::BearerToken)]]
                .concat();
        let synonyms = [("tool_poisoning", Group::Poisoning), ("prompt_injection", Group::Agent)];
        let groups = [&Group::ALL.map(|group| (group.word(), group))[..], &synonyms].concat();
        let severities = Severity::ALL.map(|severity| (severity.word(), severity));
        let method = if is_case && self.auth_method.is_none() {
            fields.require("auth_method")
        } else {
            fields.get("auth_method")
        };
        Self {
            auth_method: method.and_then(|field| field.choice(&methods)).or(self.auth_method),
            auth_required: self.auth_required,
            rate_limit: fields
                .read("rate_limit_threshold", |field| field.integer(1..=10_000))
                .unwrap_or(self.rate_limit),
            groups: fields
                .get("vulnerability_checks")
                .map_or_else(|| self.groups.clone(), |field| read_choices(field, &groups)),
            threshold: fields.read("severity_threshold", |field| field.choice(&severities)).unwrap_or(self.threshold),
            penetration: fields.read("include_penetration_tests", Field::boolean).unwrap_or(self.penetration),
            waivers: [self.waivers.clone(), Waiver::read_all(fields, "security")].concat(),
        }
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
