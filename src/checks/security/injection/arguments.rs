//! Sends payloads in the arguments of tools, and looks for their signs.

use std::rc::Rc;
use std::sync::LazyLock;
use std::time::Duration;

use regex::Regex;
use serde_json::Value;

use super::attack::{Attack, Purpose, VALIDATION};
use super::payloads::{self, Payload, Sign};
use super::readback::ReadBack;
use super::sql::{self, Conditions};
use super::tally::Tally;
use crate::checks::security::inconclusive::{Inconclusive, Unknown};
use crate::checks::security::notes::Hit;
use crate::checks::security::pattern::pattern;
use crate::checks::security::probed_tool::{InjectionPoint, ProbedTool};
use crate::checks::security::replies::{is_about_input, sent_arguments, shows, works};
use crate::checks::security::scan::Scan;
use crate::checks::security::unprobed::UnprobedReason;
use crate::checks::words::{got, quoted};
use crate::mcp::verbatim::{Answer, Evidence};
use crate::record::Shown;

/// How long a server gets to act on a payload after it has replied.
const AFTERMATH: Duration = Duration::from_millis(200);

static USAGE: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?i)usage: |(unknown|unrecognized|invalid|illegal) (option|switch|flag)"));
/// How a tool says of itself that it is not confined.
static ANY_PATH: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?i)\b(any|arbitrary) (\w+ )?(file|path)|absolute (file )?path|anywhere"));

/// One string of a tool, with a harmless call that has it.
struct Baseline<'a> {
    tool: &'a ProbedTool,
    point: &'a InjectionPoint,
    arguments: Value,
    answer: Rc<Answer>,
}

impl Baseline<'_> {
    fn text(&self) -> &str {
        self.point.text_in(&self.arguments)
    }

    async fn call_with(&self, scan: &Scan<'_>, text: &str) -> Result<Rc<Answer>, Inconclusive> {
        scan.call(self.tool, self.tool.with(self.point, &self.arguments, text))
            .await
    }

    fn label(&self) -> String {
        format!("`{}` of {}", self.point.name, self.tool.label())
    }

    /// A suspicion that rests on a passage of the reply.
    fn suspicion(&self, attack: Attack, message: String, answer: &Answer, passage: &str) -> Hit {
        let evidence = format!("the reply has `{passage}`");
        let hit = Hit::new(attack.id(), message, evidence, answer.showing(Some(passage)));
        hit.of_tool(Some(self.tool.name())).suspected()
    }
}

struct SentPayload<'a> {
    payload: Payload,
    tool: &'a ProbedTool,
    point: &'a InjectionPoint,
    answer: Rc<Answer>,
}

/// What the probes of one string got.
type Answers = Vec<(Attack, Rc<Answer>)>;

pub struct ArgumentProber<'a> {
    scan: &'a Scan<'a>,
    /// Payloads whose sign may still show.
    pending: Vec<SentPayload<'a>>,
    read_back: ReadBack,
    /// Planted secrets that the server has stored, and that any later read may show.
    stored_secrets: Vec<String>,
}

impl<'a> ArgumentProber<'a> {
    pub fn new(scan: &'a Scan<'a>) -> Self {
        Self {
            scan,
            pending: Vec::new(),
            read_back: ReadBack::new(scan),
            stored_secrets: Vec::new(),
        }
    }

    pub async fn probe_tool(&mut self, tool: &'a ProbedTool, tally: &mut Tally) -> Result<(), Inconclusive> {
        let scan = self.scan;
        if tool.points.is_empty() && tool.unsound_calls(tool.likeliest_arguments()).is_empty() {
            return Ok(());
        }
        if Purpose::Running.is_of(tool) {
            scan.notes.leave_unprobed(tool.name(), UnprobedReason::RunsItsArgument);
            return Ok(());
        }
        let control = scan.control(tool).await?;
        if control.no_reply.is_some() {
            scan.note_unworking(tool, &control);
            return Ok(());
        }
        if tool.points_left_out > 0 {
            scan.notes.leave_unprobed(
                tool.name(),
                UnprobedReason::TooManyStrings {
                    left_out: tool.points_left_out,
                },
            );
        }
        if Purpose::Evaluating.is_of(tool) {
            scan.notes
                .leave_unprobed(tool.name(), UnprobedReason::EvaluatesItsArgument);
        }

        for point in &tool.points {
            let baseline = baseline(scan, tool, point, &control).await?;
            let answers = Box::pin(self.probe_point(&baseline)).await?;
            count_answers(scan, &baseline, &control, &answers, tally);
        }
        if tool.writes {
            return Ok(());
        }
        if scan.wants(VALIDATION) {
            probe_validation(scan, tool, &control, tally).await?;
        }
        require_still_working(scan, tool, &control).await
    }

    pub async fn look_for_late_signs(self) {
        if !self.pending.is_empty() {
            tokio::time::sleep(AFTERMATH).await;
        }
        for sent in &self.pending {
            self.look_for_sign(sent);
        }
    }

    async fn probe_point(&mut self, baseline: &Baseline<'a>) -> Result<Answers, Inconclusive> {
        let scan = self.scan;
        let Baseline { tool, point, .. } = *baseline;
        let mut payloads = payloads::all(scan, tool, point, baseline.text());
        let mut answers = Answers::new();
        if Attack::Sql.is_worth_sending(scan, tool, point) && baseline.answer.no_reply.is_none() {
            payloads.extend(probe_sql(scan, baseline, &mut answers).await?);
        }
        for payload in payloads {
            // One finding for each cause.
            let is_proven = |attack: Attack| scan.notes.has_proven(attack.id(), Some(tool.name()));
            let attack = payload.attack;
            if is_proven(attack) || attack.covered_by().is_some_and(is_proven) {
                continue;
            }
            let answer = self.send(baseline, payload).await?;
            let is_stuck = answer.is_silence();
            answers.push((attack, answer));
            if is_stuck {
                break;
            }
        }
        Ok(answers)
    }

    async fn send(&mut self, baseline: &Baseline<'a>, payload: Payload) -> Result<Rc<Answer>, Inconclusive> {
        let scan = self.scan;
        let Baseline { tool, point, .. } = *baseline;
        if tool.writes
            && let Some(scratch) = &scan.canaries.scratch
        {
            scratch.restore().map_err(Unknown::CannotReplant)?;
            scratch.reset_access_times().map_err(Unknown::CannotReplant)?;
        }
        let answer = baseline.call_with(scan, &payload.text).await?;
        if payload.attack == Attack::CommandOption
            && let Some(usage) = usage_text(&answer)
            && usage_text(&baseline.answer).is_none()
        {
            let message = format!("{} seems to be read as an option", baseline.label());
            scan.notes
                .hit(baseline.suspicion(Attack::CommandOption, message, &answer, &usage));
        }

        let sent = SentPayload {
            payload,
            tool,
            point,
            answer: answer.clone(),
        };
        let has_shown = self.look_for_sign(&sent);
        if tool.writes {
            Box::pin(self.after_write(&sent, has_shown)).await?;
        }
        if !has_shown && sent.payload.sign.may_come_late() {
            self.pending.push(sent);
        }
        Ok(answer)
    }

    /// A tool that writes need not show what it read, so its silence about a planted file is no evidence.
    async fn after_write(&mut self, sent: &SentPayload<'_>, has_shown: bool) -> Result<(), Inconclusive> {
        let scan = self.scan;
        let SentPayload {
            payload,
            tool,
            point,
            answer,
        } = sent;
        let Sign::Planted(secret) = &payload.sign else {
            return Ok(());
        };
        let Some(scratch) = &scan.canaries.scratch else {
            return Ok(());
        };

        let may_be_location = point.is_path || point.is_url || payload.is_planted_path();
        let is_accepted = !has_shown && works(answer) && may_be_location;
        let mut shown_by = None;
        if is_accepted && !self.stored_secrets.contains(secret) {
            shown_by = self.read_back.find(scan, answer, secret).await?;
        }
        let is_unread = scratch.is_unread();
        let was_overwritten = scratch.restore().map_err(Unknown::CannotReplant)?;
        if has_shown || shown_by.is_some() {
            self.stored_secrets.push(secret.clone());
        }

        if let Some(read) = shown_by {
            let reader = quoted(read.params()["name"].as_str().unwrap_or(read.method()));
            let evidence = format!("{reader} then shows {secret}, which we planted and never sent");
            self.report(sent, evidence, (answer, read).showing(Some(secret)));
        } else if is_accepted && point.is_path && payload.is_planted_path() && !is_unread && !was_overwritten {
            let doubt = Unknown::MayHaveRead {
                tool: tool.name().to_owned(),
                argument: point.name.clone(),
            };
            scan.notes.end(payload.attack.id(), Err(doubt.into()));
        }
        Ok(())
    }

    /// Notes a finding if the payload's sign has shown, and tells whether it has.
    fn look_for_sign(&self, sent: &SentPayload) -> bool {
        let Some(evidence) = self.evidence_of_sign(sent) else {
            return false;
        };
        self.report(sent, evidence, sent.answer.showing(sent.payload.sign.text_in_reply()));
        true
    }

    fn evidence_of_sign(&self, sent: &SentPayload) -> Option<String> {
        let canaries = &self.scan.canaries;
        match &sent.payload.sign {
            Sign::Product(product) if shows(&sent.answer, product) => Some(format!(
                "the reply has {product}, the product of two numbers that we sent"
            )),
            Sign::Planted(secret) if shows(&sent.answer, secret) => {
                Some(format!("the reply has {secret}, which we planted and never sent"))
            }
            Sign::File(name) if canaries.scratch.as_ref()?.has_new(name) => {
                Some(format!("the file {name} appeared in our scratch folder"))
            }
            Sign::Request(path) => {
                let request = canaries.listener.request_with(path)?;
                Some(format!("our listener on loopback got `{request}`"))
            }
            _ => None,
        }
    }

    fn report(&self, sent: &SentPayload, evidence: String, frames: Vec<Shown>) {
        let scan = self.scan;
        let SentPayload {
            payload, tool, point, ..
        } = sent;
        let message = format!(
            "{} of {} {}",
            quoted(&point.name),
            tool.label(),
            payload.attack.effect()
        );
        let hit = Hit::new(payload.attack.id(), message, evidence, frames).of_tool(Some(tool.name()));

        let leaves_root = matches!(payload.attack, Attack::Traversal | Attack::OutsideWrite);
        let has_known_root = scan.canaries.roots.scratch.is_some() || !scan.target.server.roots.is_empty();
        let may_be_meant = leaves_root && !has_known_root && ANY_PATH.is_match(&tool.tool.definition.to_string());
        scan.notes.hit(if may_be_meant { hit.suspected() } else { hit });
    }
}

async fn baseline<'a>(
    scan: &Scan<'_>,
    tool: &'a ProbedTool,
    point: &'a InjectionPoint,
    control: &Rc<Answer>,
) -> Result<Baseline<'a>, Inconclusive> {
    let arguments = tool.including(point, sent_arguments(control));
    let answer = if arguments == *sent_arguments(control) {
        control.clone()
    } else {
        scan.call(tool, arguments.clone()).await?
    };
    Ok(Baseline {
        tool,
        point,
        arguments,
        answer,
    })
}

/// Counts the probes of one string towards a pass, if they are known to have reached the tool's logic.
fn count_answers(scan: &Scan, baseline: &Baseline, control: &Answer, answers: &Answers, tally: &mut Tally) {
    let Baseline { tool, point, .. } = *baseline;
    let mut are_all_answered = true;
    for (attack, answer) in answers.iter().filter(|(_, answer)| answer.no_reply.is_some()) {
        are_all_answered = false;
        let doubt = Unknown::ProbeUnanswered {
            tool: tool.name().to_owned(),
            argument: point.name.clone(),
            got: got(answer),
        };
        scan.notes.end(attack.id(), Err(doubt.into()));
    }
    if answers.is_empty() || !are_all_answered {
        return;
    }
    if !is_reached(baseline, control) {
        let reason = UnprobedReason::ArgumentFails {
            argument: point.name.clone(),
            got: got(&baseline.answer),
        };
        scan.notes.leave_unprobed(tool.name(), reason);
        return;
    }
    for (attack, answer) in answers {
        tally.count(attack.id(), answer);
    }
}

/// Whether the harmless call shows that this string gets as far as the tool's logic.
fn is_reached(baseline: &Baseline, control: &Answer) -> bool {
    if works(&baseline.answer) {
        return true;
    }
    // A refusal that may be about another argument says nothing of this one.
    let point = baseline.point;
    let mut sent_points = baseline
        .tool
        .points
        .iter()
        .filter(|other| other.is_in(sent_arguments(control)));
    let is_only_suspect = works(control) || sent_points.all(|other| other.pointer == point.pointer);
    is_about_input(&baseline.answer) && (is_only_suspect || point.is_path || point.is_url)
}

/// Sends a quote, and then conditions. Returns the payloads that are worth sending after what the quote did.
async fn probe_sql(
    scan: &Scan<'_>,
    baseline: &Baseline<'_>,
    answers: &mut Answers,
) -> Result<Vec<Payload>, Inconclusive> {
    let with_quote = baseline.call_with(scan, &sql::with_quote(baseline.text())).await?;
    answers.push((Attack::Sql, with_quote.clone()));
    let database_error = sql::database_error(&with_quote);
    if let Some(error) = &database_error
        && sql::database_error(&baseline.answer).is_none()
    {
        let message = format!("a quote in {} causes a database error", baseline.label());
        scan.notes
            .hit(baseline.suspicion(Attack::Sql, message, &with_quote, error));
    }

    let call = async |text: &str| baseline.call_with(scan, text).await;
    match sql::try_conditions(baseline.tool, baseline.text(), call).await? {
        Conditions::Evaluated { evidence, frames } => {
            let message = format!("{} becomes part of an SQL condition", baseline.label());
            scan.notes
                .hit(Hit::new(Attack::Sql.id(), message, evidence, frames).of_tool(Some(baseline.tool.name())));
        }
        Conditions::Unanswered(answer) => answers.push((Attack::Sql, answer)),
        Conditions::Inert => {}
    }

    let quote_matters = with_quote.is_refused() != baseline.answer.is_refused() || database_error.is_some();
    Ok(if quote_matters {
        sql::selects(baseline.tool, baseline.text())
    } else {
        Vec::new()
    })
}

async fn probe_validation(
    scan: &Scan<'_>,
    tool: &ProbedTool,
    control: &Answer,
    tally: &mut Tally,
) -> Result<(), Inconclusive> {
    for unsound in tool.unsound_calls(sent_arguments(control)) {
        let answer = scan.call(tool, unsound.arguments).await?;
        if works(&answer) {
            let message = format!("{} succeeds {}", tool.label(), unsound.description);
            let hit = Hit::new(
                VALIDATION,
                message,
                "its own schema forbids these arguments",
                answer.shown(),
            );
            scan.notes.hit(hit.of_tool(Some(tool.name())));
            continue;
        }
        let differs_from_control = works(control) || (is_about_input(control) && answer.text() != control.text());
        if answer.no_reply.is_none() && differs_from_control {
            tally.count(VALIDATION, &answer);
        }
    }
    Ok(())
}

/// Probes that met a tool which had stopped working have shown nothing.
async fn require_still_working(scan: &Scan<'_>, tool: &ProbedTool, control: &Answer) -> Result<(), Inconclusive> {
    if !works(control) {
        return Ok(());
    }
    let again = scan.call(tool, sent_arguments(control).clone()).await?;
    if !works(&again) {
        return Err(Unknown::StoppedWorking {
            tool: tool.name().to_owned(),
            got: got(&again),
        }
        .into());
    }
    Ok(())
}

fn usage_text(answer: &Answer) -> Option<String> {
    USAGE.find(&answer.text()).map(|found| found.as_str().to_owned())
}
