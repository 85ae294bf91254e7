//! The rules that are checked. Revisions are numbered from 1, as in `Revision::ALL`.

mod features;
mod portability;
mod protocol;
mod transports;

use std::ops::RangeInclusive;

use super::{Category, Described};
use crate::record::{Revision, Transport};

#[derive(Clone, Copy, PartialEq)]
pub enum Level {
    Must,
    /// Also what the specification describes without a keyword.
    Should,
    /// A SHOULD before this revision.
    MustFrom(usize),
    Portability,
}

pub struct Rule {
    pub id: &'static str,
    level: Level,
    revisions: RangeInclusive<usize>,
    /// `page#anchor` in revision 4, or in the rule's only revision.
    section: &'static str,
    /// The section in revision 5, where it differs by more than the page's place.
    modern_section: Option<&'static str>,
    pub title: &'static str,
    pub fix: &'static str,
    /// A breach stops a client from working, so it fails a case at any level.
    blocks: bool,
}

const fn rule(
    id: &'static str,
    level: Level,
    revisions: RangeInclusive<usize>,
    section: &'static str,
    title: &'static str,
    fix: &'static str,
) -> Rule {
    Rule { id, level, revisions, section, modern_section: None, title, fix, blocks: false }
}

pub fn rules() -> impl Iterator<Item = &'static Rule> {
    let [protocol, transports, features] = [protocol::LIFECYCLE, transports::RULES, features::RULES];
    [protocol, transports, features, protocol::ADVANCED, transports::OAUTH, portability::RULES].into_iter().flatten()
}

fn number(revision: Revision) -> usize {
    revision as usize + 1
}

impl Rule {
    const fn blocking(self) -> Self {
        Self { blocks: true, ..self }
    }

    const fn in_modern(self, section: &'static str) -> Self {
        Self { modern_section: Some(section), ..self }
    }

    fn family(&self) -> &'static str {
        self.id.split('-').next().unwrap_or_default()
    }

    pub fn category(&self) -> Category {
        match (self.family(), self.id) {
            ("RPC" | "LIFE" | "STDIO" | "HTTP" | "SSE", _) | (_, "PORT-10" | "PORT-11") => Category::Handshake,
            ("CAP" | "PAGE" | "CACHE" | "REQ", _) => Category::Capabilities,
            ("TOOL" | "PORT", _) => Category::Tools,
            ("RES" | "PROMPT", _) => Category::Resources,
            ("OAUTH", _) => Category::Auth,
            _ => Category::Advanced,
        }
    }

    pub fn is_portability(&self) -> bool {
        self.level == Level::Portability
    }

    pub fn is_must(&self, revision: Revision) -> bool {
        self.level == Level::Must || matches!(self.level, Level::MustFrom(first) if number(revision) >= first)
    }

    pub fn level(&self, revision: Revision) -> &'static str {
        match self.level {
            Level::Portability => "PORTABILITY",
            _ if self.is_must(revision) => "MUST",
            _ => "SHOULD",
        }
    }

    pub fn blocks(&self, transport: Transport) -> bool {
        // Only HTTP has the headers that TOOL-8 is about.
        self.blocks && (self.id != "TOOL-8" || transport == Transport::Http)
    }

    fn transports(&self) -> Option<(&'static [Transport], &'static str)> {
        match (self.family(), self.id) {
            ("OAUTH", _) | (_, "HTTP-15") => Some((&[Transport::Http, Transport::Sse], "HTTP")),
            ("STDIO", _) => Some((&[Transport::Stdio], "stdio")),
            ("HTTP", _) => Some((&[Transport::Http], "Streamable HTTP")),
            ("SSE", _) => Some((&[Transport::Sse], "HTTP+SSE")),
            _ => None,
        }
    }

    /// Why the rule does not apply, if it does not. A transport's rules hold for whoever uses that transport.
    pub fn exemption(&self, revision: Revision, transport: Transport) -> Option<String> {
        let number = match self.family() {
            "HTTP" => number(revision).max(2),
            "SSE" => 1,
            _ => number(revision),
        };
        match self.transports() {
            Some((transports, name)) if !transports.contains(&transport) => Some(format!("it applies only to {name}")),
            _ => (!self.revisions.contains(&number)).then(|| format!("it is not in {revision}")),
        }
    }

    /// The address of the rule's source, for a server that speaks `revision`.
    pub fn spec(&self, revision: Revision) -> String {
        let (first, last) = (*self.revisions.start(), *self.revisions.end());
        let is_modern = last == 5 && (first == 5 || revision.is_modern());
        let section = self.modern_section.filter(|_| is_modern).unwrap_or(self.section);
        let Some((page, anchor)) = section.split_once('#').filter(|_| !self.is_portability()) else {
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
        let source = Revision::ALL[if is_modern { 5 } else { last.min(4) } - 1];
        format!("https://modelcontextprotocol.io/specification/{source}/{folder}{page}#{anchor}")
    }

    pub fn describe(&self) -> Described {
        let (first, last) = (Revision::ALL[self.revisions.start() - 1], Revision::ALL[self.revisions.end() - 1]);
        let revisions = match (*self.revisions.start(), *self.revisions.end()) {
            _ if self.family() == "SSE" => "any revision".to_owned(),
            (1, 5) => "every revision".to_owned(),
            _ if first == last => first.to_string(),
            (1, _) => format!("up to {last}"),
            (_, 5) => format!("from {first}"),
            _ => format!("{first} to {last}"),
        };
        Described {
            id: self.id,
            suite_type: "compliance",
            category: self.category().word(),
            level: match self.level {
                Level::MustFrom(first) => format!("SHOULD, MUST from {}", Revision::ALL[first - 1]),
                _ => self.level(last).to_owned(),
            },
            always_fails: Some(self.blocks),
            applies_to: self.transports().map_or(revisions.clone(), |(_, name)| format!("{name}, {revisions}")),
            title: self.title,
            probe: None,
            cwe: None,
            spec: self.spec(Revision::NEWEST_LEGACY),
            fix: self.fix,
        }
    }
}
