//! A case that is written while its calls are made.

use std::cell::RefCell;
use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::kind::{self, Kind};
use super::neighbours::Neighbours;
use super::record::{Field, Record, Term};
use crate::author::generate::explore::{Findings, Operation, Prober, Reply};
use crate::author::generate::options::Draft;
use crate::author::generate::summary::Proof;
use crate::author::generate::without_model::expectation::Stability;
use crate::author::generate::without_model::step;
use crate::author::generate::without_model::unproven::{Outlook, Unproven};
use crate::suite::file::escaped_json;

/// What all scripts for one server share.
pub struct Knowledge<'a> {
    pub operations: &'a [Operation],
    pub neighbours: Neighbours<'a>,
    pub findings: &'a Findings,
    pub kinds: Vec<Kind>,
    /// The filters that some case checks, as the labels of their operations and their names.
    pub checked_filters: RefCell<BTreeSet<(String, String)>>,
    /// The tools whose records stay on the server.
    pub left_behind: RefCell<BTreeSet<String>>,
}

impl Knowledge<'_> {
    /// The positions of the kinds that the operation may take.
    pub fn kinds_near(&self, operation: &Operation) -> Vec<usize> {
        let nouns = self.neighbours.nouns_of(operation);
        let is_near = |kind: &usize| {
            nouns
                .as_ref()
                .is_none_or(|nouns| nouns.contains(&self.kinds[*kind].noun))
        };
        (0..self.kinds.len()).filter(is_near).collect()
    }

    /// For each slot of the operation, the position of the kind that it takes, among those that are `considered`.
    pub fn links(&self, operation: &Operation, considered: &[usize]) -> Vec<Option<usize>> {
        kind::links(operation, &self.kinds, considered, &self.neighbours)
    }
}

/// An operation with values for some of its slots.
#[derive(Clone)]
pub struct Call<'a> {
    pub operation: &'a Operation,
    pub fields: Vec<Field>,
}

impl Call<'_> {
    pub fn arguments(&self) -> Value {
        let value = |field: &Field| {
            field
                .slot
                .fitted(&field.term.value)
                .unwrap_or_else(|| field.term.value.clone())
        };
        self.operation
            .arguments(self.fields.iter().map(|field| (&field.slot, value(field))))
    }

    pub fn step(&self) -> Value {
        let mut arguments = escaped_json(self.arguments());
        let mut needs_text = false;
        for field in self.fields.iter().filter(|field| field.term.variable.is_some()) {
            field.slot.put(&mut arguments, field.term.written());
            needs_text |= field.term.value.is_number() && field.slot.kind() == "string";
        }
        let mut step = step::asking(self.operation, arguments);
        if needs_text && self.operation.tool().is_some() {
            step["loose"] = true.into();
        }
        step
    }
}

pub struct Script<'a, 'p> {
    pub knowledge: &'a Knowledge<'a>,
    pub prober: &'a mut Prober<'p>,
    /// Stands for `${UNIQUE}` until the case is finished.
    pub unique: String,
    pub records: Vec<Record>,
    /// Steps go to `setup` while this is so.
    pub is_setting_up: bool,
    pub setup: Vec<Value>,
    pub steps: Vec<Value>,
    pub teardown: Vec<Value>,
    /// The labels of the operations that its steps test.
    pub used: BTreeSet<String>,
    /// Why the last step fails. No step follows it.
    pub fault: Option<String>,
    tools: BTreeSet<String>,
    serial: usize,
}

impl<'a, 'p> Script<'a, 'p> {
    pub fn new(knowledge: &'a Knowledge<'a>, prober: &'a mut Prober<'p>) -> Self {
        Self {
            knowledge,
            unique: prober.fresh_unique(),
            prober,
            records: Vec::new(),
            is_setting_up: true,
            setup: Vec::new(),
            steps: Vec::new(),
            teardown: Vec::new(),
            used: BTreeSet::new(),
            fault: None,
            tools: BTreeSet::new(),
            serial: 0,
        }
    }

    /// A number that this script has not used yet.
    pub fn next_serial(&mut self) -> usize {
        self.serial += 1;
        self.serial
    }

    pub fn kind_of(&self, record: usize) -> &'a Kind {
        &self.knowledge.kinds[self.records[record].kind]
    }

    pub fn marks(&self, record: usize) -> Vec<String> {
        self.records[record].marks(&self.unique)
    }

    pub fn stability(&self, call: &Call) -> Stability {
        let fields = self.records.iter().flat_map(|record| &record.fields);
        let plain = fields.chain(&call.fields).filter(|field| field.term.variable.is_none());
        Stability {
            sent: plain.map(|field| field.term.text()).collect(),
            unique: Some(self.unique.clone()),
            ids: self
                .records
                .iter()
                .filter_map(|record| record.id.as_ref().map(Term::text))
                .collect(),
            counts_change: true,
        }
    }

    /// Adds a step for a call that was made. What sets up has only to succeed.
    pub fn add(&mut self, call: &Call, reply: &Reply, expect: Vec<Value>) {
        let expect = if self.is_setting_up { Vec::new() } else { expect };
        self.add_step(call.operation, step::expecting(call.step(), reply, expect));
    }

    pub fn add_step(&mut self, operation: &Operation, step: Value) {
        if self.fault.is_some() {
            return;
        }
        if self.is_setting_up {
            self.setup.push(step);
        } else {
            self.steps.push(step);
            self.used.insert(operation.label.clone());
            self.tools.extend(operation.tool().map(str::to_owned));
        }
    }

    /// Ends the case with a step that fails.
    pub fn accuse(&mut self, call: &Call, reply: &Reply, expect: Vec<Value>, reason: String) {
        self.add(call, reply, expect);
        self.fault.get_or_insert(reason);
    }

    /// Has the latest step save a value.
    pub fn save(&mut self, name: &str, place: Value) {
        let steps = if self.is_setting_up {
            &mut self.setup
        } else {
            &mut self.steps
        };
        if let Some(step) = steps.last_mut().filter(|_| self.fault.is_none()) {
            step["save"][name] = place;
        }
    }

    pub fn with_variable(&self, value: &Value) -> Value {
        let text = value.to_string().replace(&self.unique, "${UNIQUE}");
        serde_json::from_str(&text).unwrap_or_else(|_| value.clone())
    }

    pub fn finish(&self, label: String) -> Unproven {
        let mut case = json!({"tags": ["valid", "writes"]});
        for (phase, steps) in [
            ("setup", &self.setup),
            ("steps", &self.steps),
            ("teardown", &self.teardown),
        ] {
            if !steps.is_empty() {
                case[phase] = steps.clone().into();
            }
        }
        let draft = Draft {
            label,
            tools: self.tools.iter().cloned().collect(),
            rank: 0,
            case: self.with_variable(&crate::util::secrets::redacted_json(case)),
            proof: Proof::Untried,
        };
        let outlook = self.fault.clone().map_or(Outlook::Passes, Outlook::FindsFault);
        Unproven {
            draft,
            outlook,
            fallback: None,
        }
    }
}
