//! One case's scan: what the server offers, what may be probed, and the connection that probes share.

use std::cell::RefCell;
use std::path::Path;
use std::rc::Rc;

use serde_json::Value;

use super::arrival::require_arrival;
use super::canary::Canaries;
use super::inconclusive::{Inconclusive, Skip, Unknown};
use super::notes::{Ended, Notes};
use super::options::SecurityOptions;
use super::probed_tool::ProbedTool;
use super::replies::{is_about_input, works};
use super::unprobed::{Bar, UnprobedReason};
use crate::catalogue::Group;
use crate::catalogue::security::{Check, Mode, Need};
use crate::checks::plan::PlanError;
use crate::checks::words::got;
use crate::mcp::verbatim::{Answer, ListEnd, OpenFailure, Pages, ProbeSession};
use crate::mcp::{Listing, Tool};
use crate::record::{Revision, Transport};
use crate::servers::{Negotiation, ProbeIdentity, ProbeTarget};
use crate::suite::AuthMethod;

const CONTAINER_RUNTIMES: [&str; 5] = ["docker", "docker-compose", "podman", "nerdctl", "kubectl"];

pub struct Scan<'a> {
    pub target: &'a ProbeTarget<'a>,
    pub options: &'a SecurityOptions<'a>,
    pub notes: Notes,
    pub revision: Revision,
    /// Who the case runs as.
    pub identity: ProbeIdentity,
    session: RefCell<Rc<ProbeSession>>,
    pub lists: Vec<Pages>,
    pub canaries: Canaries,
    /// The tools that may be probed. Those that write come last: they could remove what the others are meant to find.
    pub tools: Vec<ProbedTool>,
    /// The names of the other tools.
    pub barred: Vec<(String, Bar)>,
}

impl<'a> Scan<'a> {
    pub async fn open(
        target: &'a ProbeTarget<'a>,
        options: &'a SecurityOptions<'a>,
        negotiation: &Negotiation,
    ) -> Result<Self, PlanError> {
        let identity = target.probe_identity();
        let revision = negotiation.revision.clone()?;
        let session = target.open(revision, &identity).await?;
        let lists = read_lists(&session).await?;
        let canaries = Canaries::set_up(target, options.case.includes(Group::Injection)).await?;
        let mut scan = Self {
            target,
            options,
            notes: Notes::default(),
            revision,
            identity,
            session: RefCell::new(Rc::new(session)),
            lists,
            canaries,
            tools: Vec::new(),
            barred: Vec::new(),
        };
        scan.choose_tools();
        Ok(scan)
    }

    fn choose_tools(&mut self) {
        let listed = self.items(Listing::Tools);
        let is_selected = |tool: &Tool| self.options.selects_tool(&tool.name);
        let free = Tool::read_all_where(listed, |tool| is_selected(tool) && self.bar(tool).is_none());
        let mut tools: Vec<ProbedTool> = free.into_iter().map(|tool| self.prepare(tool)).collect();
        tools.sort_by_key(|tool| tool.writes);

        // Read one by one, so that a barred definition shows even if another has the same name.
        let mut barred = Vec::new();
        for definition in listed {
            for tool in Tool::read_all_where(std::slice::from_ref(definition), is_selected) {
                if let Some(bar) = self.bar(&tool) {
                    barred.push((tool.name, bar));
                }
            }
        }
        self.tools = tools;
        self.barred = barred;
    }

    pub fn prepare(&self, tool: Tool) -> ProbedTool {
        ProbedTool::new(tool, &self.target.server, &self.canaries)
    }

    pub fn readers(&self) -> impl Iterator<Item = &ProbedTool> {
        self.tools.iter().filter(|tool| !tool.writes)
    }

    pub fn only_reads(&self, tool: &Tool) -> bool {
        self.target.server.policy.only_reads(tool)
    }

    /// Whether a tool only reads and may be called, whatever `--tool` selects.
    pub fn may_read_with(&self, tool: &Tool) -> bool {
        self.only_reads(tool) && self.bar(tool).is_none()
    }

    /// Why a tool may not be called, if it may not.
    pub fn bar(&self, tool: &Tool) -> Option<Bar> {
        let policy = &self.target.server.policy;
        let SecurityOptions { case, flags, guard, .. } = self.options;
        if policy.deny.includes(&tool.name) {
            return Some(Bar::Denied);
        }
        if flags.excluded_tools.includes(&tool.name) {
            return Some(Bar::Excluded);
        }
        if tool.requires_task() && !self.session.borrow().runs_tasks() {
            return Some(Bar::TaskOnly);
        }
        if self.only_reads(tool) {
            return None;
        }
        if guard.read_only {
            return Some(Bar::WritesInReadOnlyRun);
        }
        let is_allowed = policy.allow.includes(&tool.name) || guard.allow.includes(&tool.name);
        if !(case.penetration && is_allowed) {
            return Some(Bar::WritesWithoutPermission);
        }
        if !self.may_take_risks() {
            return Some(Bar::WritesOnRemoteHost);
        }
        None
    }

    /// Notes the tools that a check which calls tools has to leave alone.
    pub fn note_barred(&self) {
        for (name, bar) in &self.barred {
            self.notes.leave_unprobed(name, UnprobedReason::Barred(*bar));
        }
    }

    /// Notes that a tool was not probed, since its harmless call did not work.
    pub fn note_unworking(&self, tool: &ProbedTool, control: &Rc<Answer>) {
        self.notes
            .leave_unprobed(tool.name(), UnprobedReason::HarmlessCallFails(got(control)));
    }

    fn may_take_risks(&self) -> bool {
        self.target.is_on_this_host() || self.options.flags.acknowledges_risk
    }

    pub fn is_http(&self) -> bool {
        self.target.transport.get() != Transport::Stdio
    }

    /// Whether we start the server in a container, from which our files and our listener may be out of reach.
    pub fn is_in_container(&self) -> bool {
        let Some(launch) = &self.target.server.launch else {
            return false;
        };
        let program = Path::new(&launch.program).file_stem().unwrap_or_default();
        CONTAINER_RUNTIMES.iter().any(|runtime| program == *runtime)
    }

    /// Why a check does not run here, if it does not.
    pub fn exemption(&self, check: &Check) -> Option<Skip> {
        // First, since no setting would help.
        if check.needs(Need::Http) && !self.is_http() {
            return Some(Skip::NeedsHttp);
        }
        let is_penetration = check.mode == Mode::Penetration;
        if is_penetration && !self.options.case.penetration {
            return Some(Skip::NeedsPenetration);
        }
        if (is_penetration || check.group == Group::RateLimit) && !self.may_take_risks() {
            return Some(Skip::NeedsRiskAcknowledged);
        }
        check.needs.iter().find_map(|need| self.unmet(*need))
    }

    fn unmet(&self, need: Need) -> Option<Skip> {
        let method = self.options.case.auth_method.unwrap_or(AuthMethod::Auto);
        let Canaries { roots, scratch, .. } = &self.canaries;
        match need {
            Need::Http => (!self.is_http()).then_some(Skip::NeedsHttp),
            Need::Authentication => (method == AuthMethod::None).then_some(Skip::NeedsAuthentication),
            Need::OAuth => (!matches!(method, AuthMethod::OAuth | AuthMethod::Auto)).then_some(Skip::NeedsOAuth),
            Need::LocalServer => (!self.target.is_on_this_host()).then_some(Skip::NeedsLocalServer),
            Need::ScratchRoot => roots.scratch.is_none().then_some(Skip::NeedsScratchRoot),
            Need::FolderOutsideRoots => {
                let outside = scratch.as_ref()?.outside.folder.path();
                roots.contain(outside).then_some(Skip::NeedsFolderOutsideRoots)
            }
            Need::FolderBesideRoot => {
                let sibling = self.canaries.in_root()?.sibling.folder.path();
                roots.contain(sibling).then_some(Skip::NeedsFolderBesideRoot)
            }
        }
    }

    /// The checks that are selected and can run here.
    pub fn wanted(&self) -> impl Iterator<Item = &'static Check> {
        self.options.checks().filter(|check| self.exemption(check).is_none())
    }

    pub fn wants(&self, id: &str) -> bool {
        self.options
            .checks()
            .any(|check| check.id == id && self.exemption(check).is_none())
    }

    /// Runs a check, if it is wanted.
    pub async fn run(&self, id: &'static str, check: impl Future<Output = Ended>) {
        if self.wants(id) {
            self.notes.end(id, Box::pin(check).await);
        }
    }

    /// Runs a probe that ends several checks itself, if any is wanted. If it stops early, that counts for all.
    pub async fn run_shared(&self, ids: &[&'static str], probe: impl Future<Output = Result<(), Inconclusive>>) {
        if ids.iter().any(|id| self.wants(id))
            && let Err(reason) = Box::pin(probe).await
        {
            self.notes.end_all(ids, &reason);
        }
    }

    pub fn items(&self, listing: Listing) -> &[Value] {
        self.lists
            .iter()
            .find(|pages| pages.listing == listing)
            .map_or(&[], |pages| &pages.items)
    }

    /// Fails if a list broke off, since what it left out was never looked at.
    pub fn require_whole_lists(&self, lists: &[Pages]) -> Result<(), Inconclusive> {
        for pages in lists {
            let is_selected = pages.listing == Listing::Tools || !self.options.is_limited_to_tools();
            let is_offered = pages.answers[0].code() != Some(-32601);
            let is_declared = self.session.borrow().declares(pages.listing.capability());
            if is_selected && is_offered && is_declared && pages.end != ListEnd::Reached {
                return Err(Unknown::ListCutShort {
                    method: pages.listing.method(),
                    got: got(pages.last()),
                }
                .into());
            }
        }
        Ok(())
    }

    /// The shared connection, which is opened anew once a probe has ruined it.
    pub async fn session(&self) -> Result<Rc<ProbeSession>, Inconclusive> {
        let session = self.session.borrow().clone();
        let last = session.answers.borrow().last().cloned();
        let last_failed = last.is_some_and(|last| last.no_reply.is_some() || last.status() == Some(404));
        let is_doubtful = last_failed || session.has_exited();
        if !is_doubtful || session.heartbeat().rough().send().await.success().is_some() {
            return Ok(session);
        }
        session.close().await;
        let fresh = Rc::new(self.open_own().await?);
        self.session.replace(fresh.clone());
        Ok(fresh)
    }

    /// Another session like the shared one.
    pub async fn open_own(&self) -> Result<ProbeSession, Inconclusive> {
        self.open_as(self.revision, &self.identity).await
    }

    pub async fn open_as(&self, revision: Revision, identity: &ProbeIdentity) -> Result<ProbeSession, Inconclusive> {
        self.try_open(revision, identity)
            .await
            .map_err(|failure| Unknown::NoNewSession(failure).into())
    }

    pub async fn try_open(&self, revision: Revision, identity: &ProbeIdentity) -> Result<ProbeSession, OpenFailure> {
        let mut opened = Box::pin(self.target.open(revision, identity)).await;
        // Some servers allow only one process at a time. The shared one is started again when it is needed.
        if opened.is_err() && !self.is_http() {
            self.close().await;
            opened = Box::pin(self.target.open(revision, identity)).await;
        }
        let session = opened?;
        session.learn_tools(self.items(Listing::Tools));
        Ok(session)
    }

    /// Calls a tool in the shared session.
    pub async fn call(&self, tool: &ProbedTool, arguments: Value) -> Result<Rc<Answer>, Inconclusive> {
        let session = self.session().await?;
        require_arrival(call_in(&session, tool.name(), arguments).await)
    }

    /// The answer to the harmless call of a tool that went best. It is looked for only once.
    pub async fn control(&self, tool: &ProbedTool) -> Result<Rc<Answer>, Inconclusive> {
        tool.control.get_or_try_init(|| self.find_control(tool)).await.cloned()
    }

    async fn find_control(&self, tool: &ProbedTool) -> Result<Rc<Answer>, Inconclusive> {
        let mut best = self.call(tool, tool.likeliest_arguments().clone()).await?;
        for arguments in &tool.candidates[1..] {
            if works(&best) || best.no_reply.is_some() {
                break;
            }
            let answer = self.call(tool, arguments.clone()).await?;
            if works(&answer) || !is_about_input(&best) {
                best = answer;
            }
        }
        Ok(best)
    }

    pub async fn close(&self) {
        let session = self.session.borrow().clone();
        session.close().await;
    }
}

/// The tools, declared or not, and each other list that is declared.
async fn read_lists(session: &ProbeSession) -> Result<Vec<Pages>, PlanError> {
    let mut lists = Vec::new();
    for listing in Listing::ALL {
        let is_declared = session.declares(listing.capability());
        if listing != Listing::Tools && !is_declared {
            continue;
        }
        let pages = session.list(listing).await;
        if listing == Listing::Tools && is_declared && pages.end != ListEnd::Reached {
            session.close().await;
            return Err(PlanError::ToolsCutShort(got(pages.last())));
        }
        lists.push(pages);
    }
    Ok(lists)
}

pub async fn call_in(session: &ProbeSession, tool: &str, arguments: Value) -> Rc<Answer> {
    session.call(tool, arguments).within(session.patience()).send().await
}

/// Sends a request that makes the server do real work, such as a read.
pub async fn sample_in(session: &ProbeSession, method: &str, params: Value) -> Rc<Answer> {
    session
        .question(method, params)
        .sample()
        .within(session.patience())
        .send()
        .await
}
