//! `mcp-t merge`

use std::path::{Path, PathBuf};

use super::conclusion::conclude;
use super::options::StoreFlag;
use super::reporters::ReporterFlags;
use super::{Outcome, Output};
use crate::record::{Run, RunState, Shard};
use crate::store::{Journal, RunStore};
use crate::util::files;

/// Deep enough for an artifact's folder with `test_results/runs` in it.
const MAX_DEPTH: usize = 4;

#[derive(clap::Args)]
pub struct Arguments {
    /// The shards' runs: ids, files, or folders that hold them
    #[arg(required = true, value_name = "RUN")]
    runs: Vec<String>,
    /// Fail on regressions from this baseline or run file, and forgive the failures that it has too
    #[arg(long, value_name = "NAME")]
    baseline: Option<String>,
    #[command(flatten)]
    reporters: ReporterFlags,
    #[command(flatten)]
    store: StoreFlag,
}

fn shards_in(folder: &Path, depth: usize) -> Vec<PathBuf> {
    let is_shard = |path: &Path| {
        path.extension().is_some_and(|extension| extension == "json")
            && RunStore::read_head(path).is_ok_and(|run| run.shard.is_some())
    };
    let below = |path: PathBuf| {
        if path.is_dir() && depth < MAX_DEPTH {
            shards_in(&path, depth + 1)
        } else {
            Vec::from_iter(is_shard(&path).then_some(path))
        }
    };
    files::entries(folder).into_iter().flat_map(below).collect()
}

/// The shards in order, if they are all of one plan and each is there once.
fn gather(paths: Vec<PathBuf>) -> Result<Vec<(PathBuf, Run)>, String> {
    let mut found = Vec::new();
    for path in paths {
        let run = RunStore::read_head(&path)?;
        let shard = run
            .shard
            .clone()
            .ok_or_else(|| format!("{} is no shard; make shards with `run --shard I/N`", path.display()))?;
        if !matches!(run.state, RunState::Finished | RunState::Stopped) {
            return Err(format!(
                "shard {} did not finish; finish it with `mcp-t run --resume {}`",
                shard.index,
                run.short_id()
            ));
        }
        found.push((shard, path, run));
    }
    found.sort_by_key(|(shard, ..)| shard.index);
    let (Shard { count, plan, .. }, first, _) = found.first().ok_or("there are no shards there")?;
    if let Some((_, other, _)) = found.iter().find(|(shard, ..)| (&shard.count, &shard.plan) != (count, plan)) {
        return Err(format!(
            "{} and {} are shards of different runs: their cases, servers, variables, models, trials or counts differ",
            first.display(),
            other.display()
        ));
    } else if let Some(pair) = found.windows(2).find(|pair| pair[0].0.index == pair[1].0.index) {
        return Err(format!(
            "shard {} is there twice: {} and {}",
            pair[0].0.index,
            pair[0].1.display(),
            pair[1].1.display()
        ));
    }
    let missing: Vec<String> = (1..=*count)
        .filter(|index| found.iter().all(|(shard, ..)| shard.index != *index))
        .take(20)
        .map(|index| index.to_string())
        .collect();
    if !missing.is_empty() {
        return Err(format!("of {count} shards, these are missing: {}", missing.join(", ")));
    }
    Ok(found.into_iter().map(|(_, path, run)| (path, run)).collect())
}

fn joined(mut whole: Run, shard: Run) -> Run {
    if whole.server_config["server_info"].is_null() {
        (whole.server_config, whole.other_servers) = (shard.server_config, shard.other_servers);
    }
    let known: Vec<_> = whole.tool_lists.iter().map(|list| (list.server_name.clone(), list.identity.clone())).collect();
    whole.tool_lists.extend(
        shard.tool_lists.into_iter().filter(|list| !known.contains(&(list.server_name.clone(), list.identity.clone()))),
    );
    whole.models.extend(shard.models);
    whole.errors.extend(shard.errors);
    whole.suite_errors.extend(shard.suite_errors);
    whole.summary.duration_seconds = whole.summary.duration_seconds.max(shard.summary.duration_seconds);
    Run {
        state: if shard.state == RunState::Stopped { shard.state } else { whole.state },
        stopped_because: whole.stopped_because.or(shard.stopped_because),
        ..whole
    }
}

pub async fn run(arguments: Arguments, output: Output) -> Outcome {
    arguments.reporters.check(output.json)?;
    let (store, mut paths) = (arguments.store.store()?, Vec::new());
    for wanted in &arguments.runs {
        paths.extend(if Path::new(wanted).is_dir() {
            shards_in(Path::new(wanted), 0)
        } else {
            vec![store.find(wanted)?]
        });
    }
    let (paths, runs): (Vec<PathBuf>, Vec<Run>) = gather(paths)?.into_iter().unzip();
    let baseline = arguments.baseline.as_deref().map(|name| store.baseline(name)).transpose()?;
    let (whole, Run { run_id, timestamp, .. }) = (runs.into_iter().reduce(joined).unwrap_or_default(), Run::new());
    let run = Run { run_id, timestamp, shard: None, comparison: None, ..whole };
    if let Some(baseline) = &baseline {
        baseline.check_suites_of(&run).map_err(|error| error.to_string())?;
    }
    let mut journal = Journal::start(&store, &Run { state: RunState::Unfinished, ..run.clone() })?;
    journal.outcomes = baseline.as_ref().map(|_| Vec::new());
    for path in paths {
        RunStore::read(&path)?.1.into_iter().try_for_each(|part| journal.add(part).map(drop))?;
    }
    Ok(conclude(run, journal, baseline.as_ref(), &arguments.reporters, output).await?.print(output))
}
