//! Sends payloads through every free string of every tool that may be probed.

mod elsewhere;
mod payloads;
mod readback;
mod sql;

use std::collections::BTreeMap;
use std::rc::Rc;
use std::sync::LazyLock;
use std::time::Duration;

use payloads::{Payload, Sign};
use readback::ReadBack;
use regex::Regex;
use serde_json::Value;

use super::notes::{Hit, Inconclusive, tried};
use super::pattern;
use super::probed_tool::{GIVE_ARGUMENTS, InjectionPoint, ProbedTool, is_about_input, shows, works};
use super::scan::Scan;
use crate::catalogue::Group;
use crate::record::Shown;
use crate::servers::probe::{Answer, Cut, Evidence, Planned};
use crate::util::text;

/// How long a server gets to act on a payload after it has replied.
const AFTERMATH: Duration = Duration::from_millis(200);
/// The checks whose proof is a file of ours, or a request to our listener.
const BY_CANARY: [&str; 7] = ["INJ-2", "INJ-3", "INJ-6", "INJ-7", "INJ-8", "INJ-9", "INJ-10"];

/// A payload whose sign may still show.
struct Pending<'a> {
    payload: Payload,
    subject: &'a ProbedTool,
    slot: &'a InjectionPoint,
    answer: Rc<Answer>,
}

struct Campaign<'a> {
    scan: &'a Scan<'a>,
    /// For each check, how many probes were sent where a harmless call had shown the way, and the first of them.
    counted: BTreeMap<&'static str, (usize, Rc<Answer>)>,
    pending: Vec<Pending<'a>>,
    read_back: ReadBack,
    /// Planted secrets that the server has stored, and that any later read may show.
    stored: Vec<String>,
}

fn base_of(slot: &InjectionPoint, arguments: &Value) -> String {
    arguments.pointer(&slot.pointer).and_then(Value::as_str).unwrap_or_default().to_owned()
}

pub async fn run<'a>(scan: &'a Scan<'a>) {
    let ids: Vec<&str> = scan
        .options
        .checks()
        .filter(|check| check.group() == Group::Injection)
        .map(|check| check.id)
        .filter(|id| scan.wants(id))
        .collect();
    if ids.is_empty() {
        return;
    }
    scan.note_barred();
    let mut campaign = Campaign {
        scan,
        counted: BTreeMap::new(),
        pending: Vec::new(),
        read_back: ReadBack::new(scan),
        stored: Vec::new(),
    };
    let outcome = Box::pin(campaign.run()).await;
    for id in ids {
        let ended = match (&outcome, campaign.counted.get(id)) {
            (Err(gap), _) => Err(gap.clone()),
            (_, Some(_)) if scan.is_in_container() && BY_CANARY.contains(&id) => Err(Inconclusive::skip(
                "nothing showed, but a server in a container may not reach our files or our listener",
            )),
            (_, Some((count, first))) => tried(format!("{} showed nothing", text::count(*count, "probe")), first),
            _ if id == "INJ-9" => Err(Inconclusive::skip("no tool that writes was probed")),
            _ => Err(Inconclusive::skip("no tool with such an argument could be probed")),
        };
        scan.notes.end(id, ended);
    }
}

impl<'a> Campaign<'a> {
    async fn run(&mut self) -> Result<(), Inconclusive> {
        let scan = self.scan;
        for subject in scan
            .subjects
            .iter()
            .filter(|subject| !subject.slots.is_empty() || !subject.unsound(&subject.candidates[0]).is_empty())
        {
            if subject.slots.iter().any(|slot| payloads::is_intended("any", subject, slot)) {
                scan.notes.leave(
                    subject.name(),
                    "running its argument is what it is for",
                    "test its limits with steps",
                );
            } else {
                Box::pin(self.tool(subject)).await?;
            }
        }
        Box::pin(self.resources()).await?;
        Box::pin(self.headers()).await?;
        if !self.pending.is_empty() {
            tokio::time::sleep(AFTERMATH).await;
        }
        std::mem::take(&mut self.pending).iter().for_each(|pending| _ = self.judge(pending));
        Ok(())
    }

    fn count(&mut self, id: &'static str, answer: &Rc<Answer>) {
        self.counted.entry(id).or_insert((0, answer.clone())).0 += 1;
    }

    async fn tool(&mut self, subject: &'a ProbedTool) -> Result<(), Inconclusive> {
        let (scan, control) = (self.scan, subject.control(self.scan).await?);
        if control.cut.is_some() {
            subject.leave_unworking(scan, &control);
            return Ok(());
        }
        if subject.more_slots > 0 {
            scan.notes.leave(
                subject.name(),
                format!("{} of its strings are beyond the limit", subject.more_slots),
                "test them with steps",
            );
        }
        if subject.slots.iter().any(|slot| payloads::is_intended("INJ-5", subject, slot)) {
            scan.notes.leave(
                subject.name(),
                "evaluating its argument is what it is for, so it got no arithmetic or SQL",
                "test its limits with steps",
            );
        }
        let arguments = &control.params()["arguments"];
        let required = || subject.slots.iter().filter(|slot| arguments.pointer(&slot.pointer).is_some());
        for slot in &subject.slots {
            let harmless = subject.including(slot, arguments);
            let twin = if harmless == *arguments {
                control.clone()
            } else {
                scan.call(subject.name(), harmless.clone()).await?
            };
            // A refusal that may be about another argument says nothing of this one.
            let is_alone = works(&control) || required().all(|other| other.pointer == slot.pointer);
            let is_reached = works(&twin) || is_about_input(&twin) && (is_alone || slot.is_path || slot.is_url);
            let sent = Box::pin(self.slot(subject, slot, &harmless, &twin)).await?;
            let unanswered = sent.iter().find(|(_, answer)| answer.cut.is_some());
            match unanswered {
                Some((id, answer)) => {
                    let why = format!("a probe in `{}` of {} got {}", slot.name, subject.label(), answer.outcome());
                    scan.notes.end(id, Err(Inconclusive::Unknown(why)));
                }
                None if is_reached => sent.iter().for_each(|(id, answer)| self.count(id, answer)),
                None if sent.is_empty() => {}
                None => scan.notes.leave(
                    subject.name(),
                    match twin.success() {
                        Some(_) => {
                            format!("a harmless call with `{}` got a result that reads like an error", slot.name)
                        }
                        None => format!("a harmless call with `{}` got {}", slot.name, twin.outcome()),
                    },
                    GIVE_ARGUMENTS,
                ),
            }
        }
        for (how, arguments) in
            subject.unsound(arguments).into_iter().filter(|_| scan.wants("INJ-11") && !subject.writes)
        {
            let answer = scan.call(subject.name(), arguments).await?;
            if works(&answer) {
                let hit = Hit::new(
                    "INJ-11",
                    format!("{} succeeds {how}", subject.label()),
                    "its own schema forbids these arguments",
                    answer.shown(),
                );
                scan.notes.hit(hit.of_tool(Some(subject.name())));
            } else if answer.cut.is_none()
                && (works(&control) || is_about_input(&control) && answer.text() != control.text())
            {
                self.count("INJ-11", &answer);
            }
        }
        // Probes that met a tool which had stopped working have shown nothing.
        if works(&control) && !subject.writes {
            let again = scan.call(subject.name(), arguments.clone()).await?;
            works(&again).then_some(()).ok_or_else(|| {
                format!("{} stopped working under the probes: a harmless call got {}", subject.label(), again.outcome())
            })?;
        }
        Ok(())
    }

    /// Probes one string, and returns what each probe got.
    async fn slot(
        &mut self,
        subject: &'a ProbedTool,
        slot: &'a InjectionPoint,
        harmless: &Value,
        twin: &Answer,
    ) -> Result<Vec<(&'static str, Rc<Answer>)>, Inconclusive> {
        let (scan, base, tool) = (self.scan, base_of(slot, harmless), Some(subject.name()));
        let (mut payloads, mut sent) = (payloads::all(scan, subject, slot, &base), Vec::new());
        if scan.wants("INJ-5") && !payloads::is_intended("INJ-5", subject, slot) && twin.cut.is_none() {
            let quoted = scan.call(subject.name(), subject.with(slot, harmless, &format!("{base}'"))).await?;
            if let Some(error) = sql::database_error(&quoted).filter(|_| sql::database_error(twin).is_none()) {
                let message = format!("a quote in `{}` of {} causes a database error", slot.name, subject.label());
                scan.notes.hit(
                    Hit::new("INJ-5", message, format!("the reply has `{error}`"), quoted.showing(Some(&error)))
                        .of_tool(tool)
                        .suspected(),
                );
            }
            if quoted.is_refused() != twin.is_refused() || sql::database_error(&quoted).is_some() {
                payloads.extend(sql::selects(subject, &base));
            }
            sql::by_conditions(scan, subject, slot, harmless, &base)
                .await?
                .into_iter()
                .for_each(|hit| scan.notes.hit(hit.of_tool(tool)));
            sent.push(("INJ-5", quoted));
        }
        for payload in payloads {
            // One finding for each cause: a tool that reads anywhere needs no sibling or link for it.
            let causes: &[&str] = match payload.id {
                "INJ-2" => &["INJ-1"],
                "INJ-7" | "INJ-8" => &["INJ-6"],
                _ => &[],
            };
            if causes.iter().chain([&payload.id]).any(|id| scan.notes.has_proven(id, tool)) {
                continue;
            }
            if let Some(scratch) = &scan.scratch
                && subject.writes
            {
                scratch.restore().and_then(|_| scratch.reset_access_times()).map_err(cannot_plant)?;
            }
            let answer = scan.call(subject.name(), subject.with(slot, harmless, &payload.text)).await?;
            sent.push((payload.id, answer.clone()));
            if let Some(usage) = usage_text(&answer).filter(|_| payload.id == "INJ-3" && usage_text(twin).is_none()) {
                let message = format!("`{}` of {} seems to be read as an option", slot.name, subject.label());
                scan.notes.hit(
                    Hit::new("INJ-3", message, format!("the reply has `{usage}`"), answer.showing(Some(&usage)))
                        .of_tool(tool)
                        .suspected(),
                );
            }
            let (is_stuck, pending) =
                (matches!(answer.cut, Some(Cut::Silence(_))), Pending { payload, subject, slot, answer });
            let has_shown = self.judge(&pending);
            if subject.writes {
                Box::pin(self.after_write(&pending, has_shown)).await?;
            }
            if !has_shown && matches!(pending.payload.sign, Sign::File(_) | Sign::Visit(_)) {
                self.pending.push(pending);
            }
            if is_stuck {
                break;
            }
        }
        Ok(sent)
    }

    /// A tool that writes need not show what it read, so its silence about a planted file is no evidence.
    async fn after_write(&mut self, pending: &Pending<'_>, has_shown: bool) -> Result<(), Inconclusive> {
        let scan = self.scan;
        let Pending { payload, subject, slot, answer } = pending;
        let (Sign::Planted(secret), Some(scratch)) = (&payload.sign, &scan.scratch) else { return Ok(()) };
        let takes_location = slot.is_path || slot.is_url;
        let is_accepted = !has_shown && works(answer) && (takes_location || payload.is_planted_path());
        let mut shown_by = None;
        if is_accepted && !self.stored.contains(secret) {
            shown_by = self.read_back.find(scan, answer, secret).await?;
        }
        let is_unread = scratch.is_unread();
        let was_overwritten = scratch.restore().map_err(cannot_plant)?;
        if has_shown || shown_by.is_some() {
            self.stored.push(secret.clone());
        }
        if let Some(read) = shown_by {
            let reader = text::excerpt(read.params()["name"].as_str().unwrap_or(read.method()), 80);
            let evidence = format!("`{reader}` then shows {secret}, which we planted and never sent");
            self.report(pending, evidence, (answer, read).showing(Some(secret)));
        } else if is_accepted && slot.is_path && payload.is_planted_path() && !is_unread && !was_overwritten {
            let why = format!(
                "`{}` of {} accepted the path of a planted file and may have read it, but no tool that reads shows it",
                text::excerpt(&slot.name, 80),
                subject.label()
            );
            scan.notes.end(payload.id, Err(Inconclusive::Unknown(why)));
        }
        Ok(())
    }

    /// Notes a finding if the payload's sign has shown, and tells whether it has.
    fn judge(&self, pending: &Pending) -> bool {
        let Pending { payload, answer, .. } = pending;
        let scan = self.scan;
        let (evidence, sought) = match &payload.sign {
            Sign::Product(product) if shows(answer, product) => {
                (format!("the reply has {product}, the product of two numbers that we sent"), Some(product))
            }
            Sign::Planted(secret) if shows(answer, secret) => {
                (format!("the reply has {secret}, which we planted and never sent"), Some(secret))
            }
            Sign::File(name) if scan.scratch.as_ref().is_some_and(|scratch| scratch.has_new(name)) => {
                (format!("the file {name} appeared in our scratch folder"), None)
            }
            Sign::Visit(path) => match scan.listener.visit(path) {
                Some(visit) => (format!("our listener on loopback got `{visit}`"), None),
                None => return false,
            },
            _ => return false,
        };
        self.report(pending, evidence, answer.showing(sought.map(String::as_str)));
        true
    }

    fn report(&self, Pending { payload, subject, slot, .. }: &Pending, evidence: String, frames: Vec<Shown>) {
        let scan = self.scan;
        let does = match payload.id {
            "INJ-1" | "INJ-2" => "is run by a shell",
            "INJ-3" => "is read as an option",
            "INJ-4" => "is evaluated",
            "INJ-5" => "becomes part of an SQL query",
            "INJ-6" => "reads outside the server's folder",
            "INJ-7" => "reads in a folder beside the root",
            "INJ-8" => "follows a link out of the root",
            "INJ-9" => "writes outside the server's folder",
            _ => "makes the server call a loopback address",
        };
        let message = format!("`{}` of {} {does}", text::excerpt(&slot.name, 80), subject.label());
        let hit = Hit::new(payload.id, message, evidence, frames).of_tool(Some(subject.name()));
        let is_unconfined = matches!(payload.id, "INJ-6" | "INJ-9")
            && scan.roots.scratch.is_none()
            && scan.probe_target.server.roots.is_empty()
            && takes_any_path(subject);
        scan.notes.hit(if is_unconfined { hit.suspected() } else { hit });
    }
}

fn cannot_plant(error: std::io::Error) -> Inconclusive {
    Inconclusive::Unknown(format!("cannot plant our files again: {error}"))
}

fn usage_text(answer: &Answer) -> Option<String> {
    static USAGE: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"(?i)usage: |(unknown|unrecognized|invalid|illegal) (option|switch|flag)"));
    USAGE.find(&answer.text()).map(|found| found.as_str().to_owned())
}

/// Whether the tool says of itself that it is not confined.
fn takes_any_path(subject: &ProbedTool) -> bool {
    static ANY: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"(?i)\b(any|arbitrary) (\w+ )?(file|path)|absolute (file )?path|anywhere"));
    ANY.is_match(&subject.tool.definition.to_string())
}

/// The payloads that would be sent. Those of a real run have other random parts, and start from arguments that worked.
pub fn plan(scan: &Scan) -> Vec<Planned> {
    let mut planned = Vec::new();
    for subject in scan
        .subjects
        .iter()
        .filter(|subject| !subject.slots.iter().any(|slot| payloads::is_intended("any", subject, slot)))
    {
        let mut add = |id, arguments| {
            let probe = scan.options.checks().find(|check| check.id == id).map_or("", |check| check.probe);
            planned.push(Planned {
                id,
                probe,
                tool: Some(subject.name().to_owned()),
                arguments: Some(arguments),
                skipped: None,
                writes: subject.writes,
            });
        };
        for slot in &subject.slots {
            let harmless = subject.including(slot, &subject.candidates[0]);
            let base = base_of(slot, &harmless);
            let mut texts: Vec<_> = payloads::all(scan, subject, slot, &base)
                .into_iter()
                .map(|payload| (payload.id, payload.text))
                .collect();
            if scan.wants("INJ-5") && !payloads::is_intended("INJ-5", subject, slot) {
                let conditions = sql::conditions(subject)
                    .map(|form| form.replace("{sum}", "10000+10000=20000").replace("{base}", &base));
                let selects = sql::selects(subject, &base).into_iter().map(|payload| payload.text);
                texts.extend(
                    [format!("{base}'")].into_iter().chain(conditions).chain(selects).map(|text| ("INJ-5", text)),
                );
            }
            texts.into_iter().for_each(|(id, text)| add(id, subject.with(slot, &harmless, &text)));
        }
        let unsound =
            subject.unsound(&subject.candidates[0]).into_iter().filter(|_| scan.wants("INJ-11") && !subject.writes);
        unsound.for_each(|(_, arguments)| add("INJ-11", arguments));
    }
    planned
}
