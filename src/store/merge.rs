//! Joins the shards of a run into one run.

use std::path::{Path, PathBuf};

use super::error::StoreError;
use super::journal::Journal;
use super::reading::has_extension;
use super::runs::RunStore;
use crate::record::{Differences, Run, RunState, Shard};
use crate::util::{UserError, files};

/// Deep enough for an artifact's folder with `test_results/runs` in it.
const MAX_DEPTH: usize = 4;
const MAX_NAMED_AS_MISSING: usize = 20;

#[derive(Debug, thiserror::Error)]
pub enum MergeError {
    #[error(transparent)]
    Store(#[from] StoreError),
    #[error("there are no shards there")]
    NoShards,
    #[error("{} is no shard; make shards with `run --shard I/N`", .0.display())]
    NoShard(PathBuf),
    #[error("shard {index} did not finish; finish it with `mcp-t run --resume {run_id}`")]
    Unfinished { index: usize, run_id: String },
    #[error("{} and {} are shards of different runs: {differences}", first.display(), other.display())]
    OtherManifest {
        first: PathBuf,
        other: PathBuf,
        differences: Differences,
    },
    #[error(
        "{} and {} are shards of different runs: their cases, servers, variables, models, trials or counts differ",
        first.display(),
        other.display()
    )]
    OtherPlan { first: PathBuf, other: PathBuf },
    #[error("shard {index} is there twice: {} and {}", first.display(), other.display())]
    Twice {
        index: usize,
        first: PathBuf,
        other: PathBuf,
    },
    #[error("of {count} shards, these are missing: {}", listed(indexes))]
    Missing { count: usize, indexes: Vec<usize> },
}

impl UserError for MergeError {}

fn listed(indexes: &[usize]) -> String {
    indexes.iter().map(usize::to_string).collect::<Vec<_>>().join(", ")
}

/// All shards of one run.
pub struct Shards {
    /// The merged run, without its summary.
    pub run: Run,
    paths: Vec<PathBuf>,
}

struct ShardFile {
    path: PathBuf,
    shard: Shard,
    run: Run,
}

impl ShardFile {
    fn read(path: PathBuf) -> Result<Self, MergeError> {
        let (run, results) = RunStore::read_despite_damage(&path)?.with_damage_as_errors();
        let Some(shard) = run.shard.clone() else {
            return Err(MergeError::NoShard(path));
        };
        if !matches!(run.state, RunState::Finished | RunState::Stopped) {
            return Err(MergeError::Unfinished {
                index: shard.index,
                run_id: run.short_id().to_owned(),
            });
        }
        // Damage that showed only later would leave half a merged run behind.
        results.check()?;
        Ok(Self { path, shard, run })
    }
}

impl Shards {
    /// Each of `wanted` is a run, or a folder that holds shards. They have to be of one run, and each there once.
    pub fn gather(store: &RunStore, wanted: &[String]) -> Result<Self, MergeError> {
        let mut paths = Vec::new();
        for name in wanted {
            if Path::new(name).is_dir() {
                find_shards(Path::new(name), 0, &mut paths);
            } else {
                paths.push(store.find(name)?);
            }
        }
        let mut shards = paths.into_iter().map(ShardFile::read).collect::<Result<Vec<_>, _>>()?;
        shards.sort_by_key(|file| file.shard.index);

        let (first, others) = shards.split_first().ok_or(MergeError::NoShards)?;
        let mut run = first.run.clone();
        for other in others {
            check_alike(&run, first, other)?;
            absorb(&mut run, other.run.clone());
        }
        check_complete(&shards, first.shard.count)?;

        let Run { run_id, timestamp, .. } = Run::new();
        Ok(Self {
            run: Run {
                run_id,
                timestamp,
                shard: None,
                comparison: None,
                ..run
            },
            paths: shards.into_iter().map(|file| file.path).collect(),
        })
    }

    /// A journal of the merged run with all results, of which one is in memory at a time.
    pub fn journal(&self, store: &RunStore, wants_outcomes: bool) -> Result<Journal, StoreError> {
        let mut journal = Journal::start(
            store,
            &Run {
                state: RunState::Unfinished,
                ..self.run.clone()
            },
        )?;
        journal.outcomes = wants_outcomes.then(Vec::new);
        for path in &self.paths {
            let (_, parts) = RunStore::read(path)?;
            for part in parts.iter() {
                journal.add(part?)?;
            }
        }
        Ok(journal)
    }
}

fn find_shards(folder: &Path, depth: usize, found: &mut Vec<PathBuf>) {
    for path in files::entries(folder) {
        if path.is_dir() && depth < MAX_DEPTH {
            find_shards(&path, depth + 1, found);
        } else if has_extension(&path, "json") && RunStore::read_summary(&path).is_ok_and(|run| run.shard.is_some()) {
            found.push(path);
        }
    }
}

/// `merged` has the tools that any earlier shard listed, which the first alone may lack.
fn check_alike(merged: &Run, first: &ShardFile, other: &ShardFile) -> Result<(), MergeError> {
    let differences = merged.differences(&other.run);
    if !differences.is_empty() {
        return Err(MergeError::OtherManifest {
            first: first.path.clone(),
            other: other.path.clone(),
            differences,
        });
    }
    // This is all that a shard without a manifest can be held to.
    if first.shard.count != other.shard.count || first.shard.plan != other.shard.plan {
        return Err(MergeError::OtherPlan {
            first: first.path.clone(),
            other: other.path.clone(),
        });
    }
    Ok(())
}

/// `shards` are in order.
fn check_complete(shards: &[ShardFile], count: usize) -> Result<(), MergeError> {
    for [first, other] in shards.array_windows() {
        let index = first.shard.index;
        if other.shard.index == index {
            return Err(MergeError::Twice {
                index,
                first: first.path.clone(),
                other: other.path.clone(),
            });
        }
    }
    let is_missing = |index: &usize| shards.iter().all(|file| file.shard.index != *index);
    let indexes: Vec<usize> = (1..=count).filter(is_missing).take(MAX_NAMED_AS_MISSING).collect();
    if indexes.is_empty() {
        Ok(())
    } else {
        Err(MergeError::Missing { count, indexes })
    }
}

fn absorb(merged: &mut Run, shard: Run) {
    if !merged.has_connected() {
        merged.server_config = shard.server_config;
        merged.other_servers = shard.other_servers;
    }
    for list in shard.tool_lists {
        if !merged
            .tool_lists
            .iter()
            .any(|known| known.is_of(&list.server_name, list.identity.as_deref()))
        {
            merged.tool_lists.push(list);
        }
    }
    // The digests are copied, since they depend on secrets that only the shard knew.
    if let (Some(manifest), Some(of_shard)) = (&mut merged.manifest, shard.manifest) {
        for catalogue in of_shard.tool_catalogues {
            if manifest.catalogue_like(&catalogue).is_none() {
                manifest.tool_catalogues.push(catalogue);
            }
        }
    }
    merged.models.extend(shard.models);
    merged.errors.extend(shard.errors);
    merged.suite_errors.extend(shard.suite_errors);
    merged.summary.duration_seconds = merged.summary.duration_seconds.max(shard.summary.duration_seconds);
    if shard.state == RunState::Stopped {
        merged.state = RunState::Stopped;
    }
    if merged.stopped_because.is_none() {
        merged.stopped_because = shard.stopped_because;
    }
}
