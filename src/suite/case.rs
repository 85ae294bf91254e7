//! What cases of every suite type have in common.

use std::collections::BTreeMap;
use std::time::Duration;

use serde_json::{Map, Value};

use super::assertions::read_masks;
use super::file::{Field, Fields, Late, Problem, Variables, is_name};
use super::{Caller, Compliance, Conversational, Dialogue, Security, Service, Step};
use crate::catalogue::Group;
use crate::record::{Phase, Role};
use crate::util::json;
use crate::util::json::Mask;

const MAX_ROWS: usize = 100_000;
pub const MAX_TRIALS: usize = 1000;

pub struct Case {
    pub id: String,
    pub at: String,
    /// Changes when the case is edited.
    pub definition: String,
    pub description: Option<String>,
    pub metadata: Option<Box<Map<String, Value>>>,
    pub common: Common,
    pub known_failure: Option<String>,
    /// The values of its row, for a case made by `each`.
    pub row: BTreeMap<String, Value>,
    pub caller: Option<Late<Caller>>,
    pub services: Vec<(String, Late<Service>)>,
    pub setup: Vec<Late<Step>>,
    pub body: Body,
    pub teardown: Vec<Late<Step>>,
    /// The saved values that later cases get.
    pub exports: Vec<String>,
}

/// What is particular to the suite's type.
pub enum Body {
    Conversational(Conversational),
    Compliance(Box<Compliance>),
    Security(Box<Security>),
}

/// Settings that a suite gives to all its cases, and that a case can change or add to.
#[derive(Clone)]
pub struct Common {
    pub tags: Vec<String>,
    pub skip: Option<String>,
    pub locks: Vec<String>,
    pub retries: usize,
    pub trials: usize,
    pub min_pass_rate: Option<f64>,
    pub timeout: Duration,
    pub masks: Vec<Mask>,
}

impl Default for Common {
    fn default() -> Self {
        Self {
            tags: Vec::new(),
            skip: None,
            locks: Vec::new(),
            retries: 0,
            trials: 1,
            min_pass_rate: None,
            timeout: Duration::from_secs(300),
            masks: Vec::new(),
        }
    }
}

pub fn parse_pass_rate(written: &str) -> Result<f64, String> {
    let (number, scale) = written.trim().strip_suffix('%').map_or((written, 1.0), |percent| (percent, 100.0));
    match number.trim().parse::<f64>().map(|number| number / scale) {
        Ok(rate) if rate > 0.0 && rate <= 1.0 => Ok(rate),
        Ok(percent) if percent > 1.0 && percent <= 100.0 && scale == 1.0 => {
            Err(format!("write a share, {}, or a percentage, {percent}%", percent / 100.0))
        }
        _ => Err("write a share above 0 and up to 1, such as 0.8; with 0 the case could never fail".to_owned()),
    }
}

/// A reason, where `false` and nothing at all mean that there is none.
fn read_reason(field: Field) -> Option<String> {
    let written = field.text()?.trim().to_owned();
    match written.to_lowercase().as_str() {
        "" | "false" | "no" => None,
        "true" | "yes" => Some("no reason given".to_owned()),
        _ => Some(written),
    }
}

impl Common {
    pub(super) fn read(&self, fields: &mut Fields) -> Self {
        Self {
            tags: [self.tags.clone(), fields.list("tags", Field::word)].concat(),
            skip: fields.read("skip", read_reason).or_else(|| self.skip.clone()),
            locks: [self.locks.clone(), fields.list("lock", Field::word)].concat(),
            retries: fields.read("retries", |field| field.integer(0..=10)).unwrap_or(self.retries),
            trials: fields.read("trials", |field| field.integer(1..=MAX_TRIALS)).unwrap_or(self.trials),
            min_pass_rate: fields.read("min_pass_rate", |field| field.parsed(parse_pass_rate)).or(self.min_pass_rate),
            timeout: fields.read("timeout_seconds", Field::duration).unwrap_or(self.timeout),
            masks: [self.masks.clone(), read_masks(fields)].concat(),
        }
    }
}

/// What a suite gives to its cases of the settings of their type.
pub(super) enum Inherited {
    Dialogue(Dialogue),
    Compliance(Compliance),
    Security(Security),
}

pub(super) struct Defaults {
    pub common: Common,
    pub inherited: Inherited,
    pub variables: Variables,
}

impl Case {
    /// Reads one entry of `test_cases`: a case, or one for each row of its `each`.
    pub(super) fn read_all(field: Field, defaults: &Defaults, mut add: impl FnMut(Self, Field)) {
        let rows = field.peek("each").map(read_rows);
        let is_table = rows.is_some();
        for (label, row) in rows.unwrap_or_else(|| vec![Default::default()]) {
            let variables = defaults.variables.with_values(row.clone());
            let mut case = field.scope(&variables, |field| {
                field.object("a case", |fields| Self::read(field, fields, defaults, &variables))
            });
            if is_table && !field.peek("test_id").is_some_and(|id| row.keys().any(|name| id.mentions(name))) {
                case.id = format!("{}[{label}]", case.id);
            }
            case.exports.iter().for_each(|name| field.declare(name));
            // Of a table only its own row counts, so that another row's change is no edit of this case.
            let cells: String = row.iter().map(|(name, cell)| format!("{name}={cell}\0")).collect();
            add(Self { definition: field.digest("each", &cells), row, ..case }, field.peek("test_id").unwrap_or(field));
        }
    }

    fn read(field: Field, fields: &mut Fields, defaults: &Defaults, variables: &Variables) -> Self {
        fields.get("each");
        let services = Service::read_all(fields, variables);
        let setup = Step::read_all(fields, "setup", Phase::Setup);
        let has_caller =
            [fields.get("identity"), fields.get("headers"), fields.get("user_context")].iter().any(Option::is_some);
        let read_caller = |field: Field| {
            field.object("a case", |fields| {
                fields.ignore_the_rest();
                Caller::read(fields).unwrap_or_default()
            })
        };
        Self {
            id: fields.require("test_id").and_then(Field::word).unwrap_or_default(),
            at: field.place(),
            definition: String::new(),
            description: fields.read("description", Field::text),
            metadata: fields.read("metadata", Field::json_object).map(Box::new),
            common: defaults.common.read(fields),
            known_failure: fields.read("known_failure", read_reason),
            row: BTreeMap::new(),
            caller: has_caller.then(|| field.late(read_caller)),
            services,
            setup,
            body: match &defaults.inherited {
                Inherited::Dialogue(dialogue) => Body::Conversational(Conversational::read(field, fields, dialogue)),
                Inherited::Compliance(settings) => Body::Compliance(settings.read(fields).into()),
                Inherited::Security(settings) => Body::Security(settings.read(fields, true).into()),
            },
            exports: fields.list("export", |name| {
                let is_saved =
                    |name: &str| field.declared().is_some_and(|saved| saved.iter().any(|saved| saved == name));
                name.parsed(|name| {
                    if is_saved(name) { Ok(name.to_owned()) } else { Err("no step of this case saves it".to_owned()) }
                })
            }),
            teardown: Step::read_all(fields, "teardown", Phase::Teardown),
        }
    }

    pub fn roles(&self) -> Vec<Role> {
        match &self.body {
            Body::Conversational(body) => body.roles(),
            Body::Security(body) if body.includes(Group::Agent) => vec![Role::Agent],
            Body::Compliance(_) | Body::Security(_) => Vec::new(),
        }
    }

    pub fn all_steps(&self) -> impl Iterator<Item = &Step> {
        let own: [&[_]; 2] =
            if let Body::Conversational(body) = &self.body { [&body.steps, &body.verify] } else { [&[], &[]] };
        [&self.setup, own[0], own[1], &self.teardown].into_iter().flatten().map(|step| &**step)
    }

    /// Whether `wanted` is its id, its id without the label of its row, or a pattern with `*` that fits.
    pub fn is_named(&self, wanted: &str) -> bool {
        let is_row = !self.row.is_empty() && self.id.strip_prefix(wanted).is_some_and(|label| label.starts_with('['));
        let fits = || {
            let pattern = wanted.split('*').map(globset::escape).collect::<Vec<_>>().join("*");
            globset::Glob::new(&pattern).is_ok_and(|glob| glob.compile_matcher().is_match(&self.id))
        };
        self.id == wanted || is_row || wanted.contains('*') && fits()
    }

    pub fn has_label(&self, wanted: &str) -> bool {
        self.labels()
            .iter()
            .any(|label| label.trim_start_matches('@').eq_ignore_ascii_case(wanted.trim_start_matches('@')))
    }

    /// Its tags, and `key=value` for each plain value in its metadata.
    pub fn labels(&self) -> Vec<String> {
        let mut labels = self.common.tags.clone();
        for (key, value) in self.metadata.iter().flat_map(|metadata| metadata.iter()) {
            let values = value
                .as_array()
                .map_or(std::slice::from_ref(value), Vec::as_slice)
                .iter()
                .filter(|value| !value.is_object());
            labels.extend(values.map(|value| {
                if key == "tags" {
                    json::as_text(value).into_owned()
                } else {
                    format!("{key}={}", json::as_text(value))
                }
            }));
        }
        labels
    }
}

/// Rows with their labels: numbers for a list, and the keys for a map.
fn read_rows(field: Field) -> Vec<(String, BTreeMap<String, Value>)> {
    let mut rows = if field.is_list() {
        field.items().into_iter().zip(1..).map(|(row, number): (_, usize)| (number.to_string(), row)).collect()
    } else {
        field.entries()
    };
    if rows.is_empty() || rows.len() > MAX_ROWS {
        field.complain(Problem::new(format!("`each` needs from 1 to {MAX_ROWS} rows")));
        rows.clear();
    }
    let read_cell = |(name, cell): (String, Field)| {
        if !is_name(&name) {
            cell.complain(Problem::new(format!("`{name}` cannot name a column")).help("use letters, digits and `_`"));
        }
        (name, cell.json())
    };
    rows.into_iter().map(|(label, row)| (label, row.entries().into_iter().map(read_cell).collect())).collect()
}
