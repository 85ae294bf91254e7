//! Which of the plan's trials this run makes: those of a shard, the last failures, or what an earlier run left.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::PathBuf;

use serde_json::{Value, json};
use url::Url;

use super::Arguments;
use crate::cli::show::head_or_warn;
use crate::record::{CaseId, CaseResult, Run, Shard, Status};
use crate::report::style;
use crate::report::style::{WARNING, paint};
use crate::run::{Plan, TrialSpec};
use crate::servers::ServerEntry;
use crate::store::RunStore;
use crate::util::{net, secrets, text};

/// How far `--failed` looks back for a case that the latest runs left out.
const MAX_RUNS_SEARCHED: usize = 20;

#[derive(clap::Args)]
pub struct SelectionFlags {
    /// Run only the cases that failed, erred or were cut off when they last ran; with no SUITE, as the last run was made
    #[arg(long, conflicts_with_all = ["resume", "shard"])]
    pub failed: bool,
    /// Finish a run that was cut off, as it was started, and keep its finished trials
    #[arg(long, value_name = "RUN", conflicts_with = "shard")]
    pub resume: Option<String>,
    /// Run part I of N, from 1; `mcp-t merge` joins the parts
    #[arg(long, value_name = "I/N", value_parser = parse_shard, conflicts_with = "baseline")]
    shard: Option<(usize, usize)>,
}

fn parse_shard(written: &str) -> Result<(usize, usize), String> {
    let numbers =
        written.split_once('/').and_then(|(index, count)| index.trim().parse().ok().zip(count.trim().parse().ok()));
    numbers
        .filter(|(index, count)| (1..=*count).contains(index))
        .ok_or_else(|| "write I/N with I from 1 to N, such as 2/4".to_owned())
}

/// The run that is resumed.
pub struct Earlier {
    pub path: PathBuf,
    pub run: Run,
    pub kept: Vec<CaseResult>,
}

#[derive(Default)]
pub struct Selection {
    pub shard: Option<Shard>,
    /// The cases, unless they are all that the suites have.
    pub selected: Option<Vec<CaseId>>,
    pub earlier: Option<Earlier>,
}

/// A replayed case learns its model only from the recording.
fn key(entry: &CaseResult, run: &Run) -> (String, String, Option<String>) {
    (entry.suite_id.clone(), entry.test_id.clone(), entry.model.clone().filter(|_| !run.agents.is_empty()))
}

fn key_of_unit(trial_spec: &TrialSpec, run: &Run) -> (String, String, Option<String>) {
    let CaseId { suite_id, test_id, .. } = case_id(trial_spec);
    (suite_id, test_id, trial_spec.agent().filter(|_| !run.agents.is_empty()))
}

/// Keeps the wanted trials, and those before them that export values.
fn keep(trial_specs: &mut Vec<TrialSpec>, is_wanted: impl Fn(&TrialSpec) -> bool) {
    let last: HashMap<&str, usize> = trial_specs
        .iter()
        .filter(|trial_spec| is_wanted(trial_spec))
        .map(|trial_spec| (trial_spec.plan.suite.id.as_str(), trial_spec.position))
        .collect();
    trial_specs.retain(|trial_spec| {
        is_wanted(trial_spec)
            || !trial_spec.case.exports.is_empty()
                && last.get(trial_spec.plan.suite.id.as_str()) > Some(&trial_spec.position)
    });
}

/// A hash of all but the cases that decides a trial. It leaves out what differs between machines, and secrets.
pub fn setting(plans: &[Plan], arguments: &Arguments) -> String {
    let here = std::env::current_dir().unwrap_or_default().display().to_string();
    let of_server = |server_entry: &ServerEntry| {
        let described = server_entry.file.describe();
        let command = described["command"].as_str().map(|command| command.replace(&format!("{here}/"), ""));
        let url = described["url"].as_str().map(|written| match Url::parse(written) {
            Ok(mut url) if net::is_loopback(&url) => url.set_port(None).map_or(written.to_owned(), |()| url.into()),
            _ => written.to_owned(),
        });
        json!([command, url, described["protocol_version"], described["tools"], server_entry.env])
    };
    let of_plan = |plan: &Plan| {
        let fixtures: Vec<String> =
            plan.suite.setup.iter().chain(&plan.suite.teardown).map(|step| step.action()).collect();
        let model_lineups: Vec<_> = plan
            .model_lineups
            .iter()
            .map(|role_models| (role_models.names(), role_models.panel(), role_models.is_replayed()))
            .collect();
        json!([plan.suite.id, plan.server_entries.iter().map(of_server).collect::<Value>(), fixtures, model_lineups])
    };
    let variables: BTreeMap<_, _> =
        arguments.variables.values.iter().filter(|(name, _)| !secrets::is_secret_name(name)).cloned().collect();
    let all = json!([
        plans.iter().map(of_plan).collect::<Value>(),
        variables,
        arguments.env,
        arguments.identity,
        arguments.read_only
    ]);
    text::short_hash(&secrets::redacted_json(all).to_string())
}

fn fingerprint(trial_specs: &[TrialSpec], setting: &str) -> String {
    let spelt = |trial_spec: &TrialSpec| {
        format!(
            "{:?}",
            (
                &trial_spec.plan.suite.id,
                &trial_spec.case.id,
                &trial_spec.case.definition,
                trial_spec.role_models.names(),
                trial_spec.of,
                trial_spec.case.common.min_pass_rate
            )
        )
    };
    text::short_hash(&(trial_specs.iter().map(spelt).collect::<String>() + setting))
}

/// Deals the trials out in turn. A suite whose cases export values stays together.
fn deal(trial_specs: &mut Vec<TrialSpec>, shard: &Shard) {
    let (mut turn, mut own) = (0, Vec::new());
    for of_suite in trial_specs.chunk_by(|a, b| std::ptr::eq(a.plan, b.plan)) {
        let stays_together = of_suite.iter().any(|trial_spec| !trial_spec.case.exports.is_empty());
        for hand in of_suite.chunks(if stays_together { of_suite.len() } else { 1 }) {
            own.extend(hand.iter().filter(|_| turn % shard.count + 1 == shard.index));
            turn += 1;
        }
    }
    *trial_specs = own;
}

impl SelectionFlags {
    /// `is_filtered` says whether `--case` or `--tag` has narrowed the plan.
    pub fn apply(
        &self,
        trial_specs: &mut Vec<TrialSpec>,
        is_filtered: bool,
        store: &RunStore,
        setting: &str,
    ) -> Result<Selection, String> {
        if self.failed {
            keep_failed(trial_specs, store)?;
        }
        let earlier = self.resume.as_deref().map(|wanted| open_earlier(wanted, store)).transpose()?;
        let selected_earlier = earlier.as_ref().and_then(|earlier| earlier.run.selected.as_ref());
        if let Some(cases) = selected_earlier {
            keep_selected(trial_specs, cases)?;
        }
        let is_narrowed = self.failed || is_filtered || selected_earlier.is_some();
        let selected =
            is_narrowed.then(|| trial_specs.iter().filter(|trial_spec| trial_spec.number == 1).map(case_id).collect());
        let of_earlier =
            earlier.as_ref().and_then(|earlier| earlier.run.shard.as_ref()).map(|shard| (shard.index, shard.count));
        let shard = self.shard.or(of_earlier).map(|(index, count)| Shard {
            index,
            count,
            plan: fingerprint(trial_specs, setting),
        });
        shard.iter().for_each(|shard| deal(trial_specs, shard));
        let earlier = earlier
            .map(|Earlier { path, run, kept }| {
                keep_unfinished(trial_specs, &run, kept).map(|kept| Earlier { path, run, kept })
            })
            .transpose()?;
        if earlier.as_ref().and_then(|earlier| earlier.run.setting.as_ref()).is_some_and(|then| then != setting) {
            return Err("the suites, server, variables or models have changed since that run, so it cannot be resumed; give the same ones, or start a new run".to_owned());
        }
        Ok(Selection { shard, selected, earlier })
    }
}

/// The run with all its results that can be read. The others are made again.
fn open_earlier(wanted: &str, store: &RunStore) -> Result<Earlier, String> {
    let path = store.find(wanted)?;
    let readable = RunStore::read_despite_damage(&path)?;
    if !readable.damage.is_empty() {
        let lines = text::count(readable.damage.len(), "damaged line");
        style::err(&paint(WARNING, &format!("{} has {lines}; those trials run again.", path.display())));
    }
    Ok(Earlier { path, run: readable.run, kept: readable.entries })
}

fn case_id(trial_spec: &TrialSpec) -> CaseId {
    CaseId {
        suite_id: secrets::redact_id(&trial_spec.plan.suite.id).into_owned(),
        test_id: secrets::redact_id(&trial_spec.case.id).into_owned(),
        model: if trial_spec.role_models.is_in_matrix { trial_spec.agent() } else { None },
    }
}

/// Keeps the cases that the resumed run was started with.
fn keep_selected(trial_specs: &mut Vec<TrialSpec>, selected: &[CaseId]) -> Result<(), String> {
    let planned: HashSet<CaseId> = trial_specs.iter().map(case_id).collect();
    if let Some(missing) = selected.iter().find(|case| !planned.contains(case)) {
        return Err(format!(
            "that run has the case `{}`, but the suites or flags have changed since and leave it out; give the same ones, or start a new run",
            missing.test_id
        ));
    }
    let selected: HashSet<&CaseId> = selected.iter().collect();
    trial_specs.retain(|trial_spec| selected.contains(&case_id(trial_spec)));
    Ok(())
}

/// Keeps the cases whose latest result is a failure or an error, or was cut off.
fn keep_failed(trial_specs: &mut Vec<TrialSpec>, store: &RunStore) -> Result<(), String> {
    let ids: HashSet<&str> = trial_specs.iter().map(|trial_spec| trial_spec.plan.suite.id.as_str()).collect();
    let has_suite =
        |path: &PathBuf| head_or_warn(path).is_some_and(|run| ids.iter().any(|id| run.suite_path(id).is_some()));
    let mut has_failed: HashMap<usize, bool> = HashMap::new();
    let mut paths = store.files().into_iter().filter(has_suite).take(MAX_RUNS_SEARCHED).peekable();
    paths.peek().ok_or("--failed needs an earlier run of this suite, and there is none")?;
    for path in paths {
        let (run, entries) = RunStore::read(&path)?;
        let is_open =
            |entry: &CaseResult| matches!(entry.status, Status::Failed | Status::Error) || entry.was_cut_off();
        let results: HashMap<_, bool> = entries.iter().map(|entry| (key(entry, &run), is_open(entry))).collect();
        for trial_spec in trial_specs.iter() {
            results
                .get(&key_of_unit(trial_spec, &run))
                .map(|result| has_failed.entry(trial_spec.position).or_insert(*result));
        }
        if trial_specs.iter().all(|trial_spec| has_failed.contains_key(&trial_spec.position)) {
            break;
        }
    }
    keep(trial_specs, |trial_spec| has_failed.get(&trial_spec.position) == Some(&true));
    if trial_specs.is_empty() {
        Err("none of these cases failed when it last ran, so there is nothing to run again".to_owned())
    } else {
        Ok(())
    }
}

/// Leaves the trials that are still to be made, and returns the others' results.
fn keep_unfinished(
    trial_specs: &mut Vec<TrialSpec>,
    run: &Run,
    entries: Vec<CaseResult>,
) -> Result<Vec<CaseResult>, String> {
    let planned: HashMap<_, TrialSpec> =
        trial_specs.iter().map(|trial_spec| (key_of_unit(trial_spec, run), *trial_spec)).collect();
    let mut kept = Vec::new();
    for part in entries.into_iter().flat_map(CaseResult::parts) {
        // An error is no verdict, and its cause, such as a taken port or a spent budget, may be gone by now.
        let Some(trial) = part.trials.first().filter(|trial| matches!(trial.status, Status::Passed | Status::Failed))
        else {
            continue;
        };
        let is_same = |trial_spec: &&TrialSpec| {
            part.definition.as_ref().is_none_or(|then| *then == trial_spec.case.definition)
                && part.planned() == trial_spec.of
                && (part.replayed || part.model == trial_spec.agent())
        };
        let Some(trial_spec) = planned.get(&key(&part, run)).filter(is_same) else {
            return Err(format!(
                "the case `{}`, its trials or its model have changed since that run, so it cannot be resumed; start a new one",
                part.test_id
            ));
        };
        kept.push((
            (trial_spec.position, trial.number.max(1)),
            CaseResult { position: Some(trial_spec.position), ..part },
        ));
    }
    let done: HashSet<(usize, usize)> = kept.iter().map(|(place, _)| *place).collect();
    keep(trial_specs, |trial_spec| !done.contains(&(trial_spec.position, trial_spec.number)));
    let again: HashSet<(usize, usize)> =
        trial_specs.iter().map(|trial_spec| (trial_spec.position, trial_spec.number)).collect();
    Ok(kept.into_iter().filter(|(place, _)| !again.contains(place)).map(|(_, part)| part).collect())
}
