//! Refuses, before any tool is called, a flag or a key that was meant to name a tool and names none.

use serde_json::Value;

use crate::expect::{ToolNames, UnmatchedName};
use crate::gateway::Guard;
use crate::mcp::verbatim::ListEnd;
use crate::mcp::{Listing, Tool};
use crate::record::Revision;
use crate::servers::{ProbeIdentity, ProbeTarget};
use crate::suite::{IdleGuard, ProbeFlags, Waiver};

/// Everything that names tools for a compliance or security case, beside the server's file.
pub struct ToolGuards<'a> {
    pub flags: &'a ProbeFlags,
    pub guard: &'a Guard,
    pub waivers: &'a [Waiver],
}

impl ToolGuards<'_> {
    /// Lists the tools on a connection of its own. If that fails, the case itself will say why.
    pub async fn connect_and_check(&self, target: &ProbeTarget<'_>) -> Result<(), IdleGuard> {
        let has_no_guards = target.server.policy.idle_guards(&[]).is_empty() && self.check_flags(&[]).is_ok();
        if has_no_guards {
            return Ok(());
        }
        let Ok(revision) = target.negotiate(&target.probe_identity()).await.revision else {
            return Ok(());
        };
        match list_as(target, revision, &target.probe_identity()).await {
            Some(listed) => self.check(target, revision, &listed).await,
            None => Ok(()),
        }
    }

    /// `listed` is what the case's own identity is shown. A name may also be of a tool that only another sees.
    pub async fn check(&self, target: &ProbeTarget<'_>, revision: Revision, listed: &[Value]) -> Result<(), IdleGuard> {
        if self.check_against(target, listed).is_ok() {
            return Ok(());
        }
        let mut all = listed.to_vec();
        for identity in target.server.identities() {
            all.extend(
                list_as(target, revision, &ProbeIdentity::named(identity))
                    .await
                    .unwrap_or_default(),
            );
        }
        self.check_against(target, &all)
    }

    fn check_against(&self, target: &ProbeTarget, listed: &[Value]) -> Result<(), IdleGuard> {
        let policy = &target.server.policy;
        let claims = &target.server.claims;
        let mut tools = Tool::read_all_where(listed, |_| true);
        // A disabled tool is unlisted by design, so a name that the file has twice is believed.
        let is_repeated = |name: &&str| {
            policy
                .read_only
                .written()
                .chain(policy.allow.written())
                .any(|own| own == *name)
        };
        let disabled = claims.disabled_tools.iter().map(String::as_str);
        refuse_typos(
            "`security.disabled_tools`",
            disabled.filter(|name| !is_repeated(name)),
            &names(&tools),
        )?;
        tools.extend(claims.disabled_tools.iter().map(|name| Tool {
            name: name.clone(),
            definition: Value::Null.into(),
        }));

        let known = names(&tools);
        self.check_flags(&known)?;
        policy.check_names(&tools)?;
        refuse_typos(
            "`security.arguments`",
            claims.arguments.keys().map(String::as_str),
            &known,
        )?;
        refuse_typos(
            "`waivers`",
            self.waivers.iter().flat_map(|waiver| waiver.tools.written()),
            &known,
        )
    }

    fn check_flags(&self, known: &[&str]) -> Result<(), IdleGuard> {
        IdleGuard::check_flag("--exclude-tools", &self.flags.excluded_tools, known)?;
        IdleGuard::check_flag("--tool", &self.flags.tools, known)?;
        for waiver in &self.flags.waivers {
            IdleGuard::check_flag("--waive", &waiver.tools, known)?;
        }
        self.guard.check_names(known, true)
    }
}

fn names(tools: &[Tool]) -> Vec<&str> {
    tools.iter().map(|tool| tool.name.as_str()).collect()
}

fn refuse_typos<'a>(
    key: &'static str,
    written: impl Iterator<Item = &'a str>,
    known: &[&str],
) -> Result<(), IdleGuard> {
    let written: ToolNames = written.filter_map(|name| ToolNames::parse(name).ok()).collect();
    let is_typo = |name: &UnmatchedName| name.near_miss.is_some();
    match written.unmatched(known).into_iter().find(is_typo) {
        Some(name) => Err(IdleGuard { guard: key, name }),
        None => Ok(()),
    }
}

async fn list_as(target: &ProbeTarget<'_>, revision: Revision, identity: &ProbeIdentity) -> Option<Vec<Value>> {
    let session = Box::pin(target.open(revision, identity)).await.ok()?;
    let pages = session.list(Listing::Tools).await;
    session.close().await;
    // The tools of a list that broke off can still be called.
    (pages.end == ListEnd::Reached || !pages.items.is_empty()).then_some(pages.items)
}
