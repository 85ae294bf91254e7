//! What the catalogue says of one compliance rule: how strong it is, where it applies, and where it is written.

use std::ops::RangeInclusive;

use crate::catalogue::Category;
use crate::record::{Revision, Transport};

const OLDEST: Revision = Revision::Nov2024;
const NEWEST: Revision = Revision::Jul2026;
pub(super) const EVERY_REVISION: RangeInclusive<Revision> = OLDEST..=NEWEST;

#[derive(Clone, Copy, PartialEq)]
pub enum Level {
    Must,
    /// Also what the specification describes without a keyword.
    Should,
    /// A SHOULD before this revision.
    MustFrom(Revision),
    Portability,
}

/// The transports to which a rule is limited.
#[derive(Clone, Copy, Debug, PartialEq, strum::Display)]
pub enum Transports {
    #[strum(to_string = "stdio")]
    Stdio,
    #[strum(to_string = "Streamable HTTP")]
    StreamableHttp,
    #[strum(to_string = "HTTP+SSE")]
    Sse,
    #[strum(to_string = "HTTP")]
    AnyHttp,
}

impl Transports {
    fn include(self, transport: Transport) -> bool {
        match self {
            Self::Stdio => transport == Transport::Stdio,
            Self::StreamableHttp => transport == Transport::Http,
            Self::Sse => transport == Transport::Sse,
            Self::AnyHttp => matches!(transport, Transport::Http | Transport::Sse),
        }
    }
}

/// Where a breach stops a client from working, and so fails a case at any level.
#[derive(Clone, Copy, PartialEq)]
enum Blocking {
    Never,
    OverHttp,
    Always,
}

/// Why a rule does not apply to a server.
#[derive(Debug, PartialEq, thiserror::Error)]
pub enum Exemption {
    #[error("it applies only to {0}")]
    OnlyOver(Transports),
    #[error("it is not in {0}")]
    NotIn(Revision),
}

pub struct Rule {
    pub id: &'static str,
    pub category: Category,
    level: Level,
    revisions: RangeInclusive<Revision>,
    transports: Option<Transports>,
    /// `page#anchor` in the newest legacy revision that has the rule. For a portability rule, a whole address.
    section: &'static str,
    /// The section in the modern revision, where it differs by more than the page's place.
    modern_section: Option<&'static str>,
    pub title: &'static str,
    pub fix: &'static str,
    /// What is let through, or counts differently, although the title suggests otherwise.
    pub note: Option<&'static str>,
    blocking: Blocking,
}

pub(super) const fn rule(
    id: &'static str,
    category: Category,
    level: Level,
    revisions: RangeInclusive<Revision>,
    section: &'static str,
    title: &'static str,
    fix: &'static str,
) -> Rule {
    Rule {
        id,
        category,
        level,
        revisions,
        transports: None,
        section,
        modern_section: None,
        title,
        fix,
        note: None,
        blocking: Blocking::Never,
    }
}

impl Rule {
    pub(super) const fn blocking(self) -> Self {
        Self {
            blocking: Blocking::Always,
            ..self
        }
    }

    pub(super) const fn blocking_over_http(self) -> Self {
        Self {
            blocking: Blocking::OverHttp,
            ..self
        }
    }

    pub(super) const fn only_over(self, transports: Transports) -> Self {
        Self {
            transports: Some(transports),
            ..self
        }
    }

    pub(super) const fn in_modern(self, section: &'static str) -> Self {
        Self {
            modern_section: Some(section),
            ..self
        }
    }

    pub(super) const fn noting(self, note: &'static str) -> Self {
        Self {
            note: Some(note),
            ..self
        }
    }

    pub fn is_portability(&self) -> bool {
        self.level == Level::Portability
    }

    pub fn is_must(&self, revision: Revision) -> bool {
        match self.level {
            Level::Must => true,
            Level::MustFrom(first) => revision >= first,
            Level::Should | Level::Portability => false,
        }
    }

    pub fn level(&self, revision: Revision) -> &'static str {
        if self.is_portability() {
            "PORTABILITY"
        } else if self.is_must(revision) {
            "MUST"
        } else {
            "SHOULD"
        }
    }

    /// Whether a breach stops a client on this transport from working.
    pub fn blocks(&self, transport: Transport) -> bool {
        match self.blocking {
            Blocking::Never => false,
            Blocking::OverHttp => transport == Transport::Http,
            Blocking::Always => true,
        }
    }

    pub fn can_block(&self) -> bool {
        self.blocking != Blocking::Never
    }

    /// Why the rule does not apply, if it does not.
    pub fn exemption(&self, revision: Revision, transport: Transport) -> Option<Exemption> {
        if let Some(transports) = self.transports
            && !transports.include(transport)
        {
            return Some(Exemption::OnlyOver(transports));
        }
        // A transport's rules hold for whoever uses it, even in a revision that does not have that transport.
        let judged_as = match self.transports {
            Some(Transports::StreamableHttp) => revision.max(Revision::Mar2025),
            Some(Transports::Sse) => Revision::Nov2024,
            _ => revision,
        };
        if self.revisions.contains(&judged_as) {
            None
        } else {
            Some(Exemption::NotIn(revision))
        }
    }

    /// The address of the rule's source, for a server that speaks `revision`.
    pub fn spec(&self, revision: Revision) -> String {
        let first = *self.revisions.start();
        let last = *self.revisions.end();
        let is_modern = last.is_modern() && (first.is_modern() || revision.is_modern());
        let section = match self.modern_section {
            Some(modern) if is_modern => modern,
            _ => self.section,
        };
        if self.is_portability() {
            return section.to_owned();
        }
        let Some((page, anchor)) = section.split_once('#') else {
            return section.to_owned();
        };
        let folder = match page {
            "rpc" => return format!("https://www.jsonrpc.org/specification#{anchor}"),
            "basic" | "schema" => "",
            "tools" | "resources" | "prompts" | "discover" => "server/",
            "pagination" | "logging" | "completion" | "caching" => "server/utilities/",
            "elicitation" => "client/",
            "stdio" | "streamable-http" => "basic/transports/",
            "progress" | "cancellation" | "subscriptions" | "mrtr" if is_modern => "basic/patterns/",
            "progress" | "cancellation" | "ping" | "tasks" => "basic/utilities/",
            _ => "basic/",
        };
        let source = if is_modern {
            Revision::MODERN
        } else {
            last.min(Revision::NEWEST_LEGACY)
        };
        format!("https://modelcontextprotocol.io/specification/{source}/{folder}{page}#{anchor}")
    }

    /// The level over all revisions, for the manual.
    pub fn describe_level(&self) -> String {
        match self.level {
            Level::MustFrom(first) => format!("SHOULD, MUST from {first}"),
            _ => self.level(NEWEST).to_owned(),
        }
    }

    /// The transports and revisions to which the rule applies, for the manual.
    pub fn describe_scope(&self) -> String {
        let revisions = match (*self.revisions.start(), *self.revisions.end()) {
            _ if self.transports == Some(Transports::Sse) => "any revision".to_owned(),
            (OLDEST, NEWEST) => "every revision".to_owned(),
            (first, last) if first == last => first.to_string(),
            (OLDEST, last) => format!("up to {last}"),
            (first, NEWEST) => format!("from {first}"),
            (first, last) => format!("{first} to {last}"),
        };
        match self.transports {
            Some(transports) => format!("{transports}, {revisions}"),
            None => revisions,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn rule_in(revisions: RangeInclusive<Revision>) -> Rule {
        rule(
            "X-1",
            Category::Handshake,
            Level::MustFrom(Revision::Jun2025),
            revisions,
            "ping#usage",
            "",
            "",
        )
    }

    #[test]
    fn a_rule_of_a_transport_holds_in_revisions_before_that_transport() {
        let since_march = || rule_in(Revision::Mar2025..=NEWEST);
        assert_eq!(
            since_march().exemption(OLDEST, Transport::Http),
            Some(Exemption::NotIn(OLDEST))
        );

        let of_http = since_march().only_over(Transports::StreamableHttp);
        assert_eq!(of_http.exemption(OLDEST, Transport::Http), None);
        assert_eq!(
            of_http.exemption(NEWEST, Transport::Sse),
            Some(Exemption::OnlyOver(Transports::StreamableHttp))
        );
    }

    #[test]
    fn a_level_rises_with_the_revision() {
        let rule = rule_in(EVERY_REVISION);
        assert_eq!(rule.level(Revision::Mar2025), "SHOULD");
        assert_eq!(rule.level(Revision::Jun2025), "MUST");
    }

    #[test]
    fn the_source_is_in_a_revision_that_has_the_rule() {
        let spec = rule_in(OLDEST..=Revision::Mar2025).spec(NEWEST);
        assert!(spec.ends_with("/2025-03-26/basic/utilities/ping#usage"), "{spec}");
    }
}
