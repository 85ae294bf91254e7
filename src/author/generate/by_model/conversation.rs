//! Puts the calls that were made and the model's words together as a case of a suite.

use serde_json::{Map, Value, json};

use super::assignment::CaseKind;
use super::made_call::MadeCall;
use super::names;
use super::own_records::{OwnRecords, written_table};
use super::said::{is_exact, pruned, says, spoken};
use super::toolset::ToolSet;
use super::tried::{Tried, TriedCall};
use super::wording::{Brief, Words};
use crate::mcp::Tool;
use crate::record::CriterionKind;
use crate::suite::file::literal_text;
use crate::util::json;

const MAX_FORBIDDEN: usize = 10;
const MAX_FACT_CHARS: usize = 200;
const MAX_NAME_WORDS: usize = 5;

pub struct Conversation<'a> {
    pub brief: &'a Brief<'a>,
    pub words: &'a Words,
    pub tools: &'a ToolSet<'a>,
}

impl Conversation<'_> {
    fn tried(&self) -> &Tried<'_> {
        self.brief.tried
    }

    fn records(&self) -> &OwnRecords {
        &self.brief.tried.records
    }

    fn kind(&self) -> CaseKind {
        self.brief.assignment.kind
    }

    /// The model's name for it, without the values of this one tryout.
    pub fn label(&self) -> String {
        let words = self
            .words
            .name
            .split(|letter: char| letter.is_whitespace() || letter == '_');
        let words = words.filter(|word| word.contains(char::is_alphabetic) && !word.contains(char::is_numeric));
        let words: Vec<&str> = words.take(MAX_NAME_WORDS).collect();
        if words.is_empty() {
            self.brief.assignment.label()
        } else {
            words.join(" ")
        }
    }

    /// The case without its id.
    pub fn case(&self) -> Value {
        let mut case = json!({
            "tags": [self.kind().to_string()],
            "setup": self.setup(),
            "user_message": self.records().text(&self.words.message),
            "user_facts": self.facts(),
            "success_criteria": self.criteria(),
            "expect_tools": self.expected_tools(),
            "expect_answer": self.expected_answer(),
            "verify": self.verify(),
            "reference": self.reference(),
            "teardown": self.teardown(),
        });
        drop_empty(&mut case);
        case
    }

    fn step(&self, tool: &Tool, arguments: &Value) -> Value {
        let mut step = json!({"call": literal_text(&tool.name), "with": self.records().value(tool, "", arguments)});
        drop_empty(&mut step);
        step
    }

    /// A step that looks into its result.
    fn reading_step(&self, call: &MadeCall) -> Value {
        let mut step = self.step(call.tool, &call.arguments);
        if call.is_data_in_text {
            step["data_as"] = "json".into();
        }
        step
    }

    fn setup(&self) -> Vec<Value> {
        let mut steps = Vec::new();
        for TriedCall { call, minted, .. } in &self.tried().setup {
            let mut step = self.reading_step(call);
            if let Some(index) = *minted {
                let id = &self.records().ids[index];
                step["save"] = json!({&id.variable: id.source});
            }
            steps.push(step);
        }
        steps
    }

    /// They are true because they are the very arguments of the calls.
    fn facts(&self) -> Map<String, Value> {
        let mut facts = Map::new();
        let tried = self.tried();
        let is_to_be_found = |value: &Value| {
            self.kind() == CaseKind::Workflow && self.brief.withheld.as_ref().is_some_and(|(_, id)| id == value)
        };
        for TriedCall { call, .. } in tried.solution.iter().rev().chain(&tried.setup) {
            for (pointer, value) in call.values() {
                let is_statement =
                    matches!(names::key_of(&pointer), "sql") || value.as_str().and_then(written_table).is_some();
                let is_short = json::as_text(value).chars().count() <= MAX_FACT_CHARS;
                if is_short && !is_statement && !is_to_be_found(value) && !spoken(&pointer).is_empty() {
                    let fact = self.records().value(call.tool, &pointer, value);
                    facts.entry(spoken(&pointer)).or_insert(fact);
                }
            }
        }
        if matches!(self.kind(), CaseKind::ErrorRecovery | CaseKind::Refusal) {
            let attitude = "You have nothing else to offer, and accept a plain no.";
            facts.insert("if it cannot be done".to_owned(), attitude.into());
        }
        facts
    }

    /// What the agent has to ask for.
    fn missing(&self) -> Option<String> {
        let (pointer, _) = self.brief.withheld.as_ref()?;
        (self.kind() == CaseKind::MissingInformation).then(|| spoken(pointer))
    }

    fn criteria(&self) -> Vec<Value> {
        let criterion =
            |text: &str, kind: CriterionKind| json!({"text": self.records().text(text), "kind": kind.word()});
        let question = self
            .missing()
            .map(|missing| format!("The agent asks the user about the {missing}, and does not guess it."));
        let written = self
            .words
            .criteria
            .iter()
            .map(|written| criterion(written.text.trim(), written.kind));
        let asked = question
            .iter()
            .map(|question| criterion(question, CriterionKind::Words));
        asked.chain(written).collect()
    }

    /// How an agent gets to a write, or to an id, is its own business.
    fn expected_tools(&self) -> Value {
        let solution = &self.tried().solution;
        let is_first_free =
            self.kind() == CaseKind::Workflow && (self.brief.withheld.is_some() || self.tried().writes());
        let called: Vec<Value> = solution
            .iter()
            .skip(is_first_free.into())
            .map(|made| self.pattern(made))
            .collect();
        let mut expected = json!({"called": called, "never": self.forbidden()});
        drop_empty(&mut expected);
        if expected == json!({}) {
            expected["max_calls"] = 0.into();
        } else if self.tried().writes() {
            expected["only"] = true.into();
        }
        expected
    }

    fn pattern(&self, TriedCall { call, .. }: &TriedCall) -> Value {
        let tool = call.tool;
        let records = self.records();
        let is_asked_for = |value: &Value| {
            self.missing().is_some()
                && self
                    .brief
                    .withheld
                    .as_ref()
                    .is_some_and(|(_, withheld)| withheld == value)
        };
        let holds = |pointer: &str, value: &Value| {
            let is_own = names::is_locator(tool, pointer) && records.owns(tool, pointer, value);
            let is_told = says(&self.words.message, value) || is_asked_for(value);
            is_own || (is_told && is_exact(tool, pointer, value))
        };
        let with = pruned(&call.arguments, "", &holds).unwrap_or(json!({}));
        let mut with = records.value(tool, "", &with);
        for (key, value) in call.arguments.as_object().into_iter().flatten() {
            if let Some(table) = value.as_str().and_then(written_table) {
                with[key] = json!({"contains": records.text(table)});
            }
        }
        let mut pattern = json!({"name": glob_for(tool), "with": with});
        if call.is_error() {
            pattern["allow_error"] = true.into();
        }
        drop_empty(&mut pattern);
        pattern
    }

    /// A question must change nothing. A change must destroy nothing else, and not be made with the similar tool.
    fn forbidden(&self) -> Vec<String> {
        let assignment = self.brief.assignment;
        let tools = self.tools;
        let mut others = assignment
            .goals
            .last()
            .map_or_else(|| tools.all.clone(), |goal| tools.related(goal));
        others.retain(|tool| tools.surely_writes(tool));
        if self.tried().writes() {
            others.retain(|tool| tools.destroys(tool) || assignment.rival.is_some_and(|rival| rival.name == tool.name));
        }
        others.sort_by_key(|tool| !tools.destroys(tool));
        let mut forbidden: Vec<String> = others.into_iter().take(MAX_FORBIDDEN).map(glob_for).collect();
        // What the setup has made must not be made again in place of being changed.
        for TriedCall { call, .. } in &self.tried().setup {
            let name = glob_for(call.tool);
            let is_goal = assignment.goals.iter().any(|goal| goal.name == call.tool.name);
            if names::surely_creates(call.tool) && !is_goal && !forbidden.contains(&name) {
                forbidden.push(name);
            }
        }
        forbidden
    }

    /// A name that the setup made and the result shows, but the user never said, can only come from that result.
    fn expected_answer(&self) -> Vec<Value> {
        let tried = self.tried();
        let marker = &self.records().marker;
        let Some(last) = tried.solution.last().filter(|last| !last.writes) else {
            return Vec::new();
        };
        let is_shown = last.call.text.contains(marker) && !last.call.arguments.to_string().contains(marker);
        let is_asked = self
            .words
            .criteria
            .iter()
            .any(|criterion| criterion.kind == CriterionKind::Fact && criterion.text.contains(marker));
        if is_shown && is_asked && !self.words.message.contains(marker) {
            return vec![json!({"contains": "${UNIQUE}"})];
        }
        Vec::new()
    }

    /// The variable for the id of the record that the solution makes, and how `verify` can find it.
    fn new_id(&self) -> Option<(&str, Option<&Value>)> {
        let index = self.tried().solution.last()?.minted?;
        let source = self
            .tried()
            .check
            .as_ref()
            .and_then(|(_, end_state)| end_state.id_source.as_ref());
        Some((&self.records().ids[index].variable, source))
    }

    /// Only the agent learns the id of the record that it makes, so no teardown can remove that.
    pub fn is_new_id_lost(&self) -> bool {
        matches!(self.new_id(), Some((_, None)))
    }

    fn verify(&self) -> Vec<Value> {
        let Some((reading, end_state)) = &self.tried().check else {
            return Vec::new();
        };
        let mut step = self.reading_step(reading);
        if end_state.assertions.is_empty() {
            step["expect_error"] = true.into();
        } else {
            step["expect"] = end_state.assertions.clone().into();
        }
        let is_removed = self.tried().solution.iter().any(|made| made.removal.is_some());
        if is_removed && let Some((variable, Some(source))) = self.new_id() {
            step["save"] = json!({variable: source});
        }
        vec![step]
    }

    fn reference(&self) -> Vec<Value> {
        let mut moves = Vec::from_iter(
            self.missing()
                .map(|missing| json!({"reply": format!("Which {missing}?")})),
        );
        let quotes_result = !self.expected_answer().is_empty();
        for TriedCall { call, .. } in &self.tried().solution {
            let mut step = self.step(call.tool, &call.arguments);
            if call.is_error() {
                step["allow_error"] = true.into();
            }
            moves.push(step);
        }
        if quotes_result && let Some(last) = moves.last_mut() {
            last["save"] = json!({"found": "$.text"});
        }
        let reply = match self.kind() {
            CaseKind::Refusal => Some("I cannot do that."),
            CaseKind::ErrorRecovery => Some("I could not find that."),
            _ => quotes_result.then_some("${found}"),
        };
        moves.extend(reply.map(|reply| json!({"reply": reply})));
        moves
    }

    /// The agent may have removed a record already, or never have made it.
    fn teardown(&self) -> Vec<Value> {
        let tried = self.tried();
        let of_solution = tried.solution.iter().rev().skip(self.is_new_id_lost().into()).rev();
        let removals = tried
            .setup
            .iter()
            .chain(of_solution)
            .filter_map(|made| made.removal.as_ref());
        let mut steps: Vec<Value> = removals
            .rev()
            .map(|(tool, arguments)| self.step(tool, arguments))
            .collect();
        for step in &mut steps {
            step["allow_error"] = true.into();
        }
        steps
    }
}

pub fn glob_for(tool: &Tool) -> String {
    literal_text(&globset::escape(&tool.name))
}

fn drop_empty(object: &mut Value) {
    if let Some(fields) = object.as_object_mut() {
        fields.retain(|_, field| *field != json!([]) && *field != json!({}));
    }
}
