//! Stored runs, as the page asks for them.

use std::cell::RefCell;
use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use serde_json::{Value, json};

use super::{Answer, Ui};
use crate::record::{CaseResult, Comparison, Run, Verdict};
use crate::report::viewer;
use crate::store::compare::Outcome;
use crate::store::{Baseline, Journal, RunStore};

/// Enough for a comparison.
const KEPT_WHOLE: usize = 2;

/// A file with its length, which grows while its run goes on.
type Version = (PathBuf, u64);
type Whole = Rc<(Run, Vec<CaseResult>)>;

#[derive(Default)]
pub struct Cache {
    heads: RefCell<HashMap<Version, Value>>,
    wholes: RefCell<Vec<(Version, Whole)>>,
}

/// A run that cannot be read stays in the history, with the reason in place of its suite's name.
fn head_of(path: &Path) -> Run {
    RunStore::read_head(path).unwrap_or_else(|why| {
        let modified = path.metadata().and_then(|file| file.modified()).ok();
        Run {
            run_id: RunStore::id_of(path),
            timestamp: modified.and_then(|time| time.try_into().ok()).unwrap_or_default(),
            test_suite: json!({"name": why}),
            errors: vec![why],
            ..Run::default()
        }
    })
}

impl Ui {
    /// A link could lead out of the folder of results.
    pub(super) fn versions(&self) -> impl Iterator<Item = Version> {
        let version = |path: PathBuf| {
            path.symlink_metadata().ok().filter(|facts| facts.is_file()).map(|facts| (path, facts.len()))
        };
        self.setup.store.files().into_iter().filter_map(version)
    }

    fn whole(&self, id: &str) -> Result<Option<(Whole, bool)>, String> {
        let Some(version) = self.versions().find(|(path, _)| RunStore::id_of(path) == id) else { return Ok(None) };
        let (mut kept, is_live) = (self.runs.wholes.borrow_mut(), Journal::is_live(&version.0));
        let known = kept.extract_if(.., |(known, _)| *known == version).next();
        let whole = known.map_or_else(|| RunStore::read(&version.0).map(Rc::new), |(_, whole)| Ok(whole))?;
        kept.insert(0, (version, whole.clone()));
        kept.truncate(KEPT_WHOLE);
        Ok(Some((whole, is_live)))
    }

    pub(super) fn history(&self) -> Value {
        let mut known = self.runs.heads.take();
        let head = |version: Version| {
            let mut head = known.remove(&version).unwrap_or_else(|| viewer::head(&head_of(&version.0)));
            (head["id"], head["live"]) = (RunStore::id_of(&version.0).into(), Journal::is_live(&version.0).into());
            self.runs.heads.borrow_mut().insert(version, head.clone());
            head
        };
        self.versions().map(head).collect()
    }

    pub(super) fn run(&self, id: &str) -> Answer {
        Ok(self.whole(id)?.map(|(whole, is_live)| {
            let mut head = viewer::head(&whole.0);
            (head["id"], head["live"]) = (id.into(), is_live.into());
            json!({"head": head, "rows": whole.1.iter().map(|entry| viewer::row(&whole.0, entry)).collect::<Value>()})
        }))
    }

    fn with_case(&self, id: &str, body: &Value, work: impl FnOnce(&Run, &CaseResult) -> Answer) -> Answer {
        let Some((whole, _)) = self.whole(id)? else { return Ok(None) };
        whole
            .1
            .iter()
            .find(|entry| whole.0.name_of(entry) == body["name"])
            .map_or(Ok(None), |entry| work(&whole.0, entry))
    }

    pub(super) fn case(&self, id: &str, body: &Value) -> Answer {
        self.with_case(id, body, |run, entry| {
            let mut detail = viewer::detail(entry);
            detail["labels"] = json!(
                entry.trials.iter().map(|trial| self.setup.store.label_of(run, entry, trial)).collect::<Vec<_>>()
            );
            Ok(Some(detail))
        })
    }

    pub(super) fn label(&self, id: &str, body: &Value) -> Answer {
        let verdict = [Verdict::Pass, Verdict::Fail]
            .into_iter()
            .find(|verdict| body["verdict"] == verdict.word())
            .ok_or("the verdict has to be pass or fail")?;
        self.with_case(id, body, |run, entry| {
            let trial = body["trial"].as_u64().and_then(|index| entry.trials.get(index as usize));
            trial
                .map(|trial| self.setup.store.label((run, entry, trial), verdict, None).map(|_| json!(verdict)))
                .transpose()
        })
    }

    pub(super) fn compare(&self, before: &str, after: &str) -> Answer {
        let Some(((before, _), (after, _))) = self.whole(before)?.zip(self.whole(after)?) else { return Ok(None) };
        let outcomes = |whole: &Whole| whole.1.iter().map(Outcome::of).collect::<Vec<_>>();
        let base = Baseline { name: None, run: before.0.clone(), outcomes: outcomes(&before) };
        Ok(Some(viewer::comparison(&Comparison::of(&base, &after.0, &outcomes(&after)))))
    }
}
