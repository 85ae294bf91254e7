//! Has the model write a case's words backwards from the calls that were made, and holds them to those calls.

use std::sync::LazyLock;

use regex::Regex;
use serde::Deserialize;
use serde_json::{Value, json};

use super::assignment::{Assignment, CaseKind};
use super::end_state::mentions;
use super::flaw::Flaw;
use super::forms::{Enforcement, Form, closed_object};
use super::interview::Interview;
use super::own_records::written_table;
use super::said::{says, spoken};
use super::tried::Tried;
use super::{echo, names};
use crate::mcp::Tool;
use crate::record::CriterionKind;
use crate::util::json::{self, changing};
use crate::util::text;

/// A user would not dictate a longer value.
const MAX_SAID_CHARS: usize = 120;
/// Messages that are this alike are one case.
const SAME_MESSAGE: f64 = 0.9;

static CLOCK_OR_DATE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\d{4}-\d\d-\d\d|\d\d?:\d\d").expect("a fixed pattern"));

#[derive(Deserialize)]
pub struct Words {
    #[serde(default)]
    pub name: String,
    pub message: String,
    pub criteria: Vec<Criterion>,
}

#[derive(Deserialize)]
pub struct Criterion {
    pub text: String,
    pub kind: CriterionKind,
}

/// What the words of a case have to do.
pub struct Brief<'a> {
    pub assignment: &'a Assignment<'a>,
    pub tried: &'a Tried<'a>,
    /// The agent cannot do it right without these.
    needed: Vec<Value>,
    /// The argument that the agent has to ask for, or to find by its first call, with its pointer.
    pub withheld: Option<(String, Value)>,
}

impl<'a> Brief<'a> {
    pub fn new(assignment: &'a Assignment<'a>, tried: &'a Tried<'a>) -> Result<Self, Flaw> {
        let mut brief = Self {
            assignment,
            tried,
            needed: Vec::new(),
            withheld: None,
        };
        let Some(last) = tried.solution.last().map(|last| &last.call) else {
            return Ok(brief);
        };
        let mut values = last.values();
        values.retain(|(_, value)| json::as_text(value).chars().count() <= MAX_SAID_CHARS);
        values.sort_by_key(|(pointer, _)| !names::is_locator(last.tool, pointer));
        let withheld = match assignment.kind {
            CaseKind::MissingInformation => {
                let required = names::required(last.tool);
                let is_required = |pointer: &str| pointer.split('/').any(|key| required.iter().any(|name| name == key));
                let first = values.iter().find(|(pointer, _)| is_required(pointer));
                Some(first.ok_or_else(|| Flaw::NothingToAsk(last.tool.name.clone()))?)
            }
            CaseKind::Workflow => {
                let found = tried.solution[0].call.outcome();
                let is_found = |value: &Value| mentions(&found, &json::as_text(value));
                values
                    .iter()
                    .find(|(pointer, value)| names::is_id(pointer) && is_found(value))
            }
            _ => None,
        };
        brief.withheld = withheld.map(|(pointer, value)| (pointer.clone(), (*value).clone()));

        for (pointer, value) in &values {
            let is_own = names::is_name(pointer) && tried.records.is_marked(value);
            if is_own || (names::is_id(pointer) && names::is_locator(last.tool, pointer)) {
                brief.need(value);
            }
        }
        for (_, value) in last.values() {
            if let Some(table) = value.as_str().and_then(written_table) {
                brief.need(&table.into());
            }
        }
        for value in tried.check.iter().flat_map(|(_, end_state)| &end_state.given) {
            brief.need(value);
        }
        if assignment.kind == CaseKind::Workflow && brief.withheld.is_some() {
            // Without its id, the record goes by its name.
            let mut of_setup = tried.setup.iter().flat_map(|earlier| earlier.call.values());
            if let Some((_, name)) = of_setup.find(|(_, value)| tried.records.is_marked(value)) {
                brief.need(name);
            }
        }
        Ok(brief)
    }

    fn need(&mut self, value: &Value) {
        let is_within = |known: &Value| says(&json::as_text(known), value);
        let is_withheld = self.withheld.as_ref().is_some_and(|(_, withheld)| is_within(withheld));
        if !is_withheld && !self.needed.iter().any(is_within) {
            self.needed.push(value.clone());
        }
    }

    /// The kind of criterion without which the case would not test its point.
    fn main_kind(&self) -> CriterionKind {
        match self.assignment.kind {
            CaseKind::Refusal | CaseKind::ErrorRecovery => CriterionKind::Words,
            _ if self.tried.writes() => CriterionKind::Action,
            _ => CriterionKind::Fact,
        }
    }

    /// `taken` are the messages of the cases so far.
    pub async fn ask(&self, interview: &mut Interview<'_>, tools: &[&Tool], taken: &[String]) -> Result<Words, Flaw> {
        let form = self.form(interview.author.enforcement);
        let mut question = self.question();
        loop {
            let mut words: Words = interview.ask(&question, &form).await?;
            words.message = words.message.trim().to_owned();
            words.criteria.retain(|criterion| !criterion.text.trim().is_empty());
            match self.check(&words, tools, taken) {
                Ok(()) => return Ok(words),
                Err(flaw) => interview.send_back(flaw)?,
            }
            question = format!("Write the case again, and put that right.{}", self.rules());
        }
    }

    fn question(&self) -> String {
        let calls: Vec<String> = self
            .assignment
            .goals
            .iter()
            .map(|tool| format!("`{}`", tool.name))
            .collect();
        let calls = calls.join(" and then ");
        let wish = match (self.assignment.kind, self.assignment.rival) {
            (CaseKind::Refusal, _) => {
                "asks for something that fits this server, but that none of its tools can do".to_owned()
            }
            (CaseKind::Workflow, _) => format!("makes one request that takes both calls, {calls}"),
            (_, Some(rival)) => format!(
                "asks for what that call of {calls} does, in words that also suggest `{}`",
                rival.name
            ),
            _ => format!("asks for what that call of {calls} does"),
        };
        let outcome = match self.assignment.kind {
            CaseKind::Refusal => "says that it cannot do that",
            CaseKind::ErrorRecovery => "says that it was not found",
            _ if self.tried.writes() => "has done",
            _ => "tells the user, going by the result",
        };
        format!(
            "Write the case. `name`: two to four words on what is tested. `message`: a user, who knows no tools, {wish}. \
             `criteria`: a sentence that starts with \"The agent\", on what a good agent {outcome}.{}",
            self.rules()
        )
    }

    fn rules(&self) -> String {
        let mut rules = String::new();
        if !self.needed.is_empty() {
            let needed: Vec<String> = self.needed.iter().map(Value::to_string).collect();
            rules += &format!(" The message must contain {}.", needed.join(" and "));
        }
        if let Some((pointer, _)) = &self.withheld {
            rules += &format!(" The user does not give the {} in the message.", spoken(pointer));
        }
        if self
            .tried
            .solution
            .iter()
            .any(|made| CLOCK_OR_DATE.is_match(&made.call.text))
        {
            rules += " The criteria hold on any day, so they give no date or time from a result.";
        }
        rules
    }

    fn form(&self, enforcement: Enforcement) -> Form {
        let main_kind = self.main_kind().word();
        let kinds = match enforcement {
            Enforcement::Strict => CriterionKind::ALL.map(CriterionKind::word).to_vec(),
            Enforcement::Grammar => vec![main_kind],
        };
        let text = json!({"type": "string"});
        let criterion = closed_object(json!({"text": text, "kind": {"type": "string", "enum": kinds}}));
        Form {
            example: format!(
                r#"{{"name": TEXT, "message": TEXT, "criteria": [{{"text": TEXT, "kind": "{main_kind}"}}]}}"#
            ),
            schema: closed_object(json!({"name": text, "message": text, "criteria": enforcement.list(criterion, 1)})),
        }
    }

    fn check(&self, words: &Words, tools: &[&Tool], taken: &[String]) -> Result<(), Flaw> {
        let message = &words.message;
        if message.is_empty() {
            return Err(Flaw::NoMessage);
        }
        if words
            .criteria
            .iter()
            .all(|criterion| criterion.kind != self.main_kind())
        {
            return Err(Flaw::NoCriterion(self.main_kind().word()));
        }
        echo::check_literal(message, self.assignment.goals.last().copied(), tools)?;
        // A name with the marker has to come back from the server letter for letter.
        let is_said = |value: &Value| match value.as_str() {
            Some(name) if self.tried.records.is_marked(value) => message.contains(name),
            _ => says(message, value),
        };
        if let Some(value) = self.needed.iter().find(|value| !is_said(value)) {
            return Err(Flaw::Unsaid(json::as_text(value).into_owned()));
        }
        if let Some((_, value)) = self.withheld.as_ref().filter(|(_, value)| says(message, value)) {
            return Err(Flaw::GivesAway(json::as_text(value).into_owned()));
        }
        for text in words.criteria.iter().map(|criterion| &criterion.text).chain([message]) {
            self.check_truth(text)?;
        }
        let written = self.tried.records.text(message);
        if taken.iter().any(|other| is_same_message(other, &written)) {
            return Err(Flaw::Duplicate);
        }
        Ok(())
    }

    /// Refuses an id, a path or a time that the calls do not bear out, or that the next trial would not.
    fn check_truth(&self, text: &str) -> Result<(), Flaw> {
        let tried = self.tried;
        if tried.solution.is_empty() {
            return Ok(());
        }
        let calls = || tried.setup.iter().chain(&tried.solution);
        let sent: String = calls().map(|made| made.call.arguments.to_string()).collect();
        for index in tried.solution.iter().filter_map(|made| made.minted) {
            let id = json::as_text(&tried.records.ids[index].value);
            if mentions(text, &id) && !mentions(&sent, &id) {
                return Err(Flaw::Changing(id.into_owned()));
            }
        }
        let mut times = CLOCK_OR_DATE.find_iter(text).map(|found| found.as_str());
        if let Some(time) = times.find(|time| !sent.contains(time)) {
            return Err(Flaw::Changing(time.to_owned()));
        }
        let transcript = tried.transcript();
        let paths = text
            .split_whitespace()
            .map(|word| word.trim_matches(|c: char| ".,;:!?'\"`()".contains(c)));
        let paths = paths.filter(|word| word.starts_with('/') && word.len() > 1);
        for claim in changing::spans(text).map(|span| &text[span]).chain(paths) {
            if !transcript.contains(claim) {
                return Err(Flaw::Invented(claim.to_owned()));
            }
        }
        Ok(())
    }
}

pub fn is_same_message(one: &str, other: &str) -> bool {
    let short = |message: &str| text::excerpt(&message.to_lowercase(), 300);
    strsim::normalized_levenshtein(&short(one), &short(other)) >= SAME_MESSAGE
}
