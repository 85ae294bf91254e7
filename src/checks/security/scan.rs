//! One case's scan: what the server offers, what may be probed, and the connection that probes share.

use std::cell::RefCell;
use std::rc::Rc;

use serde_json::Value;

use super::SecurityOptions;
use super::arrival::telling;
use super::canary::{Listener, Roots, Scratch};
use super::notes::{Ended, Inconclusive, Notes};
use super::probed_tool::ProbedTool;
use crate::catalogue::Group;
use crate::catalogue::security::{Check, Mode};
use crate::mcp::{Listing, Tool};
use crate::record::{Revision, Transport};
use crate::servers::probe::{Answer, End, Negotiation, Pages, ProbeIdentity, ProbeSession, ProbeTarget, Refusal};
use crate::suite::AuthMethod;

const NEEDS_RISK: &str = "the host is not loopback; pass --acknowledge-risk if it is yours to test";

pub struct Scan<'a> {
    pub probe_target: &'a ProbeTarget<'a>,
    pub options: &'a SecurityOptions<'a>,
    pub notes: Notes,
    pub revision: Revision,
    pub probe_identity: ProbeIdentity,
    session: RefCell<Rc<ProbeSession>>,
    pub lists: Vec<Pages>,
    pub roots: Roots,
    /// Absent where the server is on another host, which cannot see our files.
    pub scratch: Option<Scratch>,
    pub listener: Listener,
    pub subjects: Vec<ProbedTool>,
    /// The tools that may not be probed, each with the reason and the remedy.
    pub barred: Vec<(Tool, &'static str, &'static str)>,
}

impl<'a> Scan<'a> {
    pub async fn open(
        probe_target: &'a ProbeTarget<'a>,
        options: &'a SecurityOptions<'a>,
        negotiation: &Negotiation,
    ) -> Result<Self, Refusal> {
        let probe_identity = probe_target.probe_identity();
        let revision = negotiation.revision.clone()?;
        let session = probe_target.open(revision, &probe_identity).await?;
        let mut lists = Vec::new();
        for listing in Listing::ALL
            .into_iter()
            .filter(|listing| *listing == Listing::Tools || session.declares(listing.capability()))
        {
            let pages = session.list(listing).await;
            if listing == Listing::Tools && session.declares("tools") && pages.end != End::Reached {
                session.close().await;
                return Err(Refusal::Down(format!(
                    "its tools could not be listed to the end; the last page got {}",
                    pages.last().outcome()
                )));
            }
            lists.push(pages);
        }
        if let Some(root) =
            probe_target.server.claims.root.as_ref().filter(|root| probe_target.is_on_this_host() && !root.is_dir())
        {
            return Err(Refusal::Down(format!("`security.root` is {}, which is no folder", root.display())));
        }
        let cannot = |what: &str, error: std::io::Error| Refusal::Down(format!("cannot {what}: {error}"));
        let roots = if probe_target.is_on_this_host() {
            Roots::of(&probe_target.server)
        } else {
            Roots { all: Vec::new(), scratch: None }
        };
        let plants = probe_target.is_on_this_host() && options.case.includes(Group::Injection);
        let scratch =
            plants.then(|| Scratch::plant(&roots)).transpose().map_err(|error| cannot("plant our files", error))?;
        let listener = Listener::open().await.map_err(|error| cannot("open a listener on loopback", error))?;
        let (notes, session, subjects, barred) =
            (Notes::default(), RefCell::new(Rc::new(session)), Vec::new(), Vec::new());
        let mut scan = Self {
            probe_target,
            options,
            notes,
            revision,
            probe_identity,
            session,
            lists,
            roots,
            scratch,
            listener,
            subjects,
            barred,
        };
        scan.choose_subjects();
        Ok(scan)
    }

    fn choose_subjects(&mut self) {
        let (listed, wanted) = (self.items(Listing::Tools), &self.options.flags.tools);
        let is_wanted = |tool: &Tool| wanted.is_empty() || wanted.includes(&tool.name);
        let free = Tool::read_all_where(listed, |tool| is_wanted(tool) && self.bar(tool).is_none());
        let barred = listed.iter().flat_map(|tool| Tool::read_all_where(std::slice::from_ref(tool), is_wanted));
        let barred = barred.filter_map(|tool| self.bar(&tool).map(|(reason, remedy)| (tool, reason, remedy))).collect();
        (self.subjects, self.barred) = (free.into_iter().map(|tool| ProbedTool::new(tool, self)).collect(), barred);
        // A tool that writes could remove what the others are meant to find.
        self.subjects.sort_by_key(|subject| subject.writes);
    }

    pub fn only_reads(&self, tool: &Tool) -> bool {
        self.probe_target.server.policy.only_reads(tool)
    }

    /// Why a tool may not be probed, and how to change that.
    pub fn bar(&self, tool: &Tool) -> Option<(&'static str, &'static str)> {
        let (policy, SecurityOptions { case, guard, .. }) = (&self.probe_target.server.policy, self.options);
        let is_allowed = policy.allow.includes(&tool.name) || guard.allow.includes(&tool.name);
        Some(match () {
            () if policy.deny.includes(&tool.name) => ("denied", "take it out of `tools.deny`"),
            () if self.options.flags.excluded_tools.includes(&tool.name) => {
                ("excluded", "take it out of --exclude-tools")
            }
            () if tool.requires_task() && !self.session.borrow().runs_tasks() => {
                ("runs only as a task, which cannot be asked for", "declare `tasks.requests.tools.call` in 2025-11-25")
            }
            () if self.only_reads(tool) => return None,
            () if guard.read_only => {
                ("not marked read-only", "list it under `tools.read_only` if it only reads, or drop --read-only")
            }
            () if !(case.penetration && is_allowed) => (
                "not marked read-only",
                "list it under `tools.read_only` if it only reads; else, on a disposable instance, under `tools.allow` with `include_penetration_tests: true`",
            ),
            () if !self.may_take_risks() => ("writes, on a host that is not loopback", "pass --acknowledge-risk"),
            () => return None,
        })
    }

    /// Notes the tools that a check which calls tools has to leave alone.
    pub fn note_barred(&self) {
        self.barred.iter().for_each(|(tool, reason, remedy)| self.notes.leave(&tool.name, *reason, remedy));
    }

    fn may_take_risks(&self) -> bool {
        self.probe_target.is_on_this_host() || self.options.flags.acknowledges_risk
    }

    pub fn is_http(&self) -> bool {
        self.probe_target.transport.get() != Transport::Stdio
    }

    /// Why a check does not run here, if it does not.
    pub fn exemption(&self, check: &Check) -> Option<String> {
        let (case, group) = (self.options.case, check.group());
        let method = case.auth_method.unwrap_or(AuthMethod::Auto);
        let reason = match check.id {
            _ if check.needs_http() && !self.is_http() => {
                "it needs HTTP; whoever can start a stdio server is its only client"
            }
            _ if check.mode == Mode::Penetration && !case.penetration => "it needs `include_penetration_tests: true`",
            _ if (check.mode == Mode::Penetration || group == Group::RateLimit) && !self.may_take_risks() => NEEDS_RISK,
            "AUTH-2" | "AUTH-3" | "AUTH-4" | "AUTH-5" | "AUTH-6" | "AUTH-7" if method == AuthMethod::None => {
                "`auth_method` is none"
            }
            "AUTH-7" if !matches!(method, AuthMethod::OAuth | AuthMethod::Auto) => "`auth_method` is not oauth",
            "INJ-2" | "INJ-3" | "INJ-6" | "INJ-7" | "INJ-8" | "INJ-9" | "INJ-10" | "POI-5"
                if !self.probe_target.is_on_this_host() =>
            {
                "its canary works only with a server on this machine"
            }
            "INJ-7" | "INJ-8" | "POI-5" if self.roots.scratch.is_none() => {
                "it needs a scratch root: confine the server to a temporary folder, or name one as `security.root`"
            }
            "INJ-6" | "INJ-8" | "INJ-9"
                if self.scratch.as_ref().is_some_and(|scratch| self.is_in_a_root(scratch.outside.folder.path())) =>
            {
                "the server's root holds the temporary folder, so nothing can be planted outside it"
            }
            "INJ-7"
                if self
                    .scratch
                    .iter()
                    .flat_map(|scratch| &scratch.in_root)
                    .any(|planted| self.is_in_a_root(planted.sibling.folder.path())) =>
            {
                "the folder around the root is allowed too"
            }
            _ => return None,
        };
        Some(reason.to_owned())
    }

    fn is_in_a_root(&self, path: &std::path::Path) -> bool {
        self.roots.all.iter().any(|root| path.starts_with(root))
    }

    pub fn wants(&self, id: &str) -> bool {
        self.options.checks().any(|check| check.id == id && self.exemption(check).is_none())
    }

    /// Runs a check, if it is wanted.
    pub async fn run(&self, id: &'static str, check: impl Future<Output = Ended>) {
        if self.wants(id) {
            self.notes.end(id, Box::pin(check).await);
        }
    }

    pub fn items(&self, listing: Listing) -> &[Value] {
        self.lists.iter().find(|pages| pages.listing == listing).map_or(&[], |pages| &pages.items)
    }

    /// Fails if a list broke off, since what it left out was never looked at.
    pub fn require_whole_lists(&self, lists: &[Pages]) -> Result<(), Inconclusive> {
        let is_wanted = |pages: &&Pages| pages.listing == Listing::Tools || self.options.flags.tools.is_empty();
        let is_offered = |pages: &&Pages| pages.answers[0].code() != Some(-32601);
        let is_declared = |pages: &&Pages| self.session.borrow().declares(pages.listing.capability());
        let mut owed = lists.iter().filter(is_wanted).filter(is_offered).filter(is_declared);
        match owed.find(|pages| pages.end != End::Reached) {
            Some(pages) => Err(Inconclusive::Unknown(format!(
                "`{}` could not be read to its end; the last page got {}",
                pages.listing.method(),
                pages.last().outcome()
            ))),
            None => Ok(()),
        }
    }

    /// Whether we start the server in a container, from which our files and our listener may be out of reach.
    pub fn is_in_container(&self) -> bool {
        let Some(launch) = &self.probe_target.server.launch else { return false };
        let program = std::path::Path::new(&launch.program).file_stem().unwrap_or_default();
        ["docker", "docker-compose", "podman", "nerdctl", "kubectl"].iter().any(|runtime| program == *runtime)
    }

    pub fn readers(&self) -> impl Iterator<Item = &ProbedTool> {
        self.subjects.iter().filter(|subject| !subject.writes)
    }

    /// The shared connection, which is opened anew once a probe has ruined it.
    pub async fn session(&self) -> Result<Rc<ProbeSession>, String> {
        let session = self.session.borrow().clone();
        let last = session.answers.borrow().last().cloned();
        let is_doubtful =
            last.is_some_and(|last| last.cut.is_some() || last.status() == Some(404)) || session.has_exited();
        if !is_doubtful || session.heartbeat().rough().send().await.success().is_some() {
            return Ok(session);
        }
        session.close().await;
        let fresh = Rc::new(self.open_as(self.revision, &self.probe_identity).await?);
        self.session.replace(fresh.clone());
        Ok(fresh)
    }

    pub async fn open_as(&self, revision: Revision, probe_identity: &ProbeIdentity) -> Result<ProbeSession, String> {
        let mut opened = Box::pin(self.probe_target.open(revision, probe_identity)).await;
        // Some servers allow only one process at a time. The shared one is started again when it is needed.
        if opened.is_err() && !self.is_http() {
            self.close().await;
            opened = Box::pin(self.probe_target.open(revision, probe_identity)).await;
        }
        let session = opened.map_err(|refusal| format!("no new session could be opened: {refusal}"))?;
        session.learn_tools(self.items(Listing::Tools));
        Ok(session)
    }

    pub async fn call(&self, tool: &str, arguments: Value) -> Result<Rc<Answer>, Inconclusive> {
        let session = self.session().await?;
        telling(call_in(&session, tool, arguments).await)
    }

    pub async fn close(&self) {
        let session = self.session.borrow().clone();
        session.close().await;
    }
}

pub async fn call_in(session: &ProbeSession, tool: &str, arguments: Value) -> Rc<Answer> {
    session.call(tool, arguments).within(session.patience()).send().await
}
