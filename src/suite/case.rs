//! What cases of every suite type have in common.

use std::collections::BTreeMap;
use std::time::Duration;

use serde_json::{Map, Value};

use super::assertions::read_masks;
use super::file::{Field, Fields, Late, Problem, Variables, is_name};
use super::{Caller, Compliance, Conversational, Dialogue, Security, Service, Step};
use crate::catalogue::Group;
use crate::record::{CauseKind, Phase, Role};
use crate::util::json::{self, Mask};

const MAX_ROWS: usize = 100_000;
pub const MAX_TRIALS: usize = 1000;

/// The values of one row of `each`, by column.
type Row = BTreeMap<String, Value>;

pub struct Case {
    pub id: String,
    /// `file:line`, for results.
    pub at: String,
    pub line: usize,
    /// Changes when the case is edited.
    pub definition: String,
    pub description: Option<String>,
    pub metadata: Option<Box<Map<String, Value>>>,
    pub common: Common,
    pub known_failure: Option<String>,
    /// The crash or time-out that `known_failure` covers.
    pub known_cause: Option<CauseKind>,
    /// The values of its row, for a case made by `each`.
    pub row: Row,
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
    Conversational(Box<Conversational>),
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

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum PassRateError {
    #[error("write a share, {}, or a percentage, {percent}%", percent / 100.0)]
    PercentWithoutSign { percent: f64 },
    #[error("write a share above 0 and up to 1, such as 0.8; with 0 the case could never fail")]
    OutOfRange,
}

/// Parses `0.8` or `80%`.
pub fn parse_pass_rate(written: &str) -> Result<f64, PassRateError> {
    let percentage = written.trim().strip_suffix('%');
    let number: f64 = percentage
        .unwrap_or(written)
        .trim()
        .parse()
        .map_err(|_| PassRateError::OutOfRange)?;
    let rate = if percentage.is_some() { number / 100.0 } else { number };
    if rate > 0.0 && rate <= 1.0 {
        Ok(rate)
    } else if percentage.is_none() && number > 1.0 && number <= 100.0 {
        Err(PassRateError::PercentWithoutSign { percent: number })
    } else {
        Err(PassRateError::OutOfRange)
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

/// A reason, or `{reason, cause}` where the known fault is a crash or a time-out.
fn read_known_failure(field: Field) -> (Option<String>, Option<CauseKind>) {
    if !field.is_map() {
        return (read_reason(field), None);
    }
    let causes = [
        ("server_crash", CauseKind::ServerCrash),
        ("server_timeout", CauseKind::ServerTimeout),
    ];
    field.object("`known_failure`", |fields| {
        let reason = fields.require("reason").and_then(read_reason);
        (reason, fields.read("cause", |field| field.choice(&causes)))
    })
}

impl Common {
    pub(super) fn read(&self, fields: &mut Fields) -> Self {
        Self {
            tags: [self.tags.clone(), fields.list("tags", Field::word)].concat(),
            skip: fields.read("skip", read_reason).or_else(|| self.skip.clone()),
            locks: [self.locks.clone(), fields.list("lock", Field::word)].concat(),
            retries: fields
                .read("retries", |field| field.integer(0..=10))
                .unwrap_or(self.retries),
            trials: fields
                .read("trials", |field| field.integer(1..=MAX_TRIALS))
                .unwrap_or(self.trials),
            min_pass_rate: fields
                .read("min_pass_rate", |field| field.parsed(parse_pass_rate))
                .or(self.min_pass_rate),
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
    pub(super) fn read_all(field: Field, defaults: &Defaults) -> Vec<Self> {
        let Some(table) = field.peek("each") else {
            return vec![Self::read_with_row(field, defaults, Row::new())];
        };
        let mut cases = Vec::new();
        for (label, row) in read_rows(table) {
            let id_names_row = field
                .peek("test_id")
                .is_some_and(|id| row.keys().any(|name| id.mentions(name)));
            let mut case = Self::read_with_row(field, defaults, row);
            if !id_names_row {
                case.id = format!("{}[{label}]", case.id);
            }
            cases.push(case);
        }
        cases
    }

    fn read_with_row(field: Field, defaults: &Defaults, row: Row) -> Self {
        let variables = defaults.variables.with_values(row.clone());
        let case = field.scope(&variables, |field| {
            field.object("a case", |fields| Self::read(field, fields, defaults, &variables))
        });
        for name in &case.exports {
            field.declare(name);
        }
        // Of a table only its own row counts, so that another row's change is no edit of this case.
        let cells: String = row.iter().map(|(name, cell)| format!("{name}={cell}\0")).collect();
        Self {
            definition: field.digest(|key| key != "each", &cells),
            row,
            ..case
        }
    }

    fn read(field: Field, fields: &mut Fields, defaults: &Defaults, variables: &Variables) -> Self {
        fields.get("each");
        let services = Service::read_all(fields, variables);
        let setup = Step::read_all(fields, "setup", Phase::Setup);
        let caller = read_caller(field, fields);
        let (known_failure, known_cause) = fields.get("known_failure").map(read_known_failure).unwrap_or_default();
        Self {
            id: fields.require("test_id").and_then(Field::word).unwrap_or_default(),
            at: field.place(),
            line: field.line(),
            definition: String::new(),
            description: fields.read("description", Field::text),
            metadata: fields.read("metadata", Field::json_object).map(Box::new),
            common: defaults.common.read(fields),
            known_failure,
            known_cause,
            row: Row::new(),
            caller,
            services,
            setup,
            body: match &defaults.inherited {
                Inherited::Dialogue(dialogue) => {
                    Body::Conversational(Box::new(Conversational::read(field, fields, dialogue)))
                }
                Inherited::Compliance(settings) => Body::Compliance(settings.read(fields).into()),
                Inherited::Security(settings) => Body::Security(settings.read_for_case(fields).into()),
            },
            exports: fields.list("export", read_export),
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
        let mut lists = vec![&self.setup];
        if let Body::Conversational(body) = &self.body {
            lists.extend([&body.steps, &body.verify]);
        }
        lists.push(&self.teardown);
        lists.into_iter().flatten().map(|step| &**step)
    }

    /// Whether `wanted` is its id, its id without the label of its row, or a pattern with `*` that fits.
    pub fn is_named(&self, wanted: &str) -> bool {
        let is_row = !self.row.is_empty() && self.id.strip_prefix(wanted).is_some_and(|label| label.starts_with('['));
        self.id == wanted || is_row || fits_pattern(&self.id, wanted)
    }

    pub fn has_label(&self, wanted: &str) -> bool {
        let wanted = wanted.trim_start_matches('@');
        self.labels()
            .iter()
            .any(|label| label.trim_start_matches('@').eq_ignore_ascii_case(wanted))
    }

    /// Its tags, and `key=value` for each plain value in its metadata.
    pub fn labels(&self) -> Vec<String> {
        let mut labels = self.common.tags.clone();
        let Some(metadata) = &self.metadata else { return labels };
        for (key, values) in metadata.iter() {
            for value in json::one_or_all(values).iter().filter(|value| !value.is_object()) {
                let text = json::as_text(value);
                labels.push(if key == "tags" {
                    text.into_owned()
                } else {
                    format!("{key}={text}")
                });
            }
        }
        labels
    }
}

/// Only `*` is special in the pattern, since the ids of rows have brackets.
pub fn fits_pattern(id: &str, pattern: &str) -> bool {
    if !pattern.contains('*') {
        return false;
    }
    let parts: Vec<String> = pattern.split('*').map(globset::escape).collect();
    globset::Glob::new(&parts.join("*")).is_ok_and(|glob| glob.compile_matcher().is_match(id))
}

/// A caller's keys stand among the case's own, so the whole case is what a trial reads again.
fn read_caller(case: Field, fields: &mut Fields) -> Option<Late<Caller>> {
    let given = ["identity", "headers", "user_context"].map(|key| fields.get(key));
    if given.iter().all(Option::is_none) {
        return None;
    }
    Some(case.late(|case| {
        case.object("a case", |fields| {
            fields.ignore_the_rest();
            Caller::read(fields).unwrap_or_default()
        })
    }))
}

fn read_export(field: Field) -> Option<String> {
    let saved = field.declared().unwrap_or_default();
    field.parsed_or("no step of this case saves it", |name| {
        saved.into_iter().find(|saved| saved == name)
    })
}

/// Rows with their labels: numbers for a list, and the keys for a map.
fn read_rows(table: Field) -> Vec<(String, Row)> {
    let rows = if table.is_list() {
        table
            .items()
            .into_iter()
            .enumerate()
            .map(|(index, row)| ((index + 1).to_string(), row))
            .collect()
    } else {
        table.entries()
    };
    if rows.is_empty() || rows.len() > MAX_ROWS {
        table.complain(Problem::new(format!("`each` needs from 1 to {MAX_ROWS} rows")));
        return Vec::new();
    }
    rows.into_iter().map(|(label, row)| (label, read_row(row))).collect()
}

fn read_row(field: Field) -> Row {
    let mut row = Row::new();
    for (name, cell) in field.entries() {
        if !is_name(&name) {
            cell.complain(Problem::new(format!("`{name}` cannot name a column")).help("use letters, digits and `_`"));
        }
        row.insert(name, cell.json());
    }
    row
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pass_rate_is_a_share_or_a_percentage() {
        assert_eq!(parse_pass_rate("0.8"), Ok(0.8));
        assert_eq!(parse_pass_rate(" 80 % "), Ok(0.8));
        assert_eq!(
            parse_pass_rate("80"),
            Err(PassRateError::PercentWithoutSign { percent: 80.0 })
        );
        for written in ["0", "101%", "NaN", "most"] {
            assert_eq!(parse_pass_rate(written), Err(PassRateError::OutOfRange), "{written}");
        }
    }

    #[test]
    fn brackets_in_a_pattern_stand_for_themselves() {
        assert!(fits_pattern("order[2]", "*[2]"));
        assert!(!fits_pattern("order2", "*[2]"));
    }
}
