//! Finds the recording that a trial makes or plays.

use std::path::{Path, PathBuf};

use super::error::CassetteError;
use super::file::ModelNames;
use super::player::Player;
use super::recorder::Recorder;
use crate::record::Role;
use crate::util::json::Mask;
use crate::util::text;

/// Where model replies come from and go.
#[derive(Clone, Default)]
pub enum ReplayMode {
    #[default]
    None,
    Record(PathBuf),
    Replay(PathBuf),
    /// Replays from the recordings in the binary, by case.
    BuiltIn(&'static [(&'static str, &'static str)]),
}

impl ReplayMode {
    pub fn replays(&self) -> bool {
        matches!(self, Self::Replay(_) | Self::BuiltIn(_))
    }
}

/// The trial whose recording a session makes or plays.
pub struct TrialKey<'a> {
    pub suite: &'a str,
    pub case: &'a str,
    /// Counts from 1.
    pub trial: usize,
}

impl TrialKey<'_> {
    /// `SUITE/CASE.json`, with a folder for the agent in between if a matrix is or was recorded.
    fn path_in(&self, root: &Path, names: &ModelNames, is_in_matrix: bool) -> PathBuf {
        let mut folder = root.join(text::file_name(self.suite));
        if let Some(agent) = names.models.get(&Role::Agent) {
            let agent_folder = folder.join(text::file_name(agent));
            if is_in_matrix || agent_folder.is_dir() {
                folder = agent_folder;
            }
        }
        let case = text::file_name(self.case);
        if self.trial > 1 {
            folder.join(format!("{case}.trial-{}.json", self.trial))
        } else {
            folder.join(format!("{case}.json"))
        }
    }
}

pub enum Cassette {
    Empty,
    Recording(Recorder),
    Playing(Box<Player>),
}

impl Cassette {
    pub fn load(
        mode: &ReplayMode,
        trial: &TrialKey,
        names: ModelNames,
        is_in_matrix: bool,
        masks: Vec<Mask>,
    ) -> Result<Self, CassetteError> {
        match mode {
            ReplayMode::None => Ok(Self::Empty),
            ReplayMode::Record(root) => {
                let path = trial.path_in(root, &names, is_in_matrix);
                Ok(Self::Recording(Recorder::new(path, names)))
            }
            ReplayMode::Replay(root) => {
                let path = trial.path_in(root, &names, is_in_matrix);
                Player::open(path, masks, &names).map(Box::new).map(Self::Playing)
            }
            ReplayMode::BuiltIn(recordings) => {
                let found = recordings.iter().find(|(case, _)| *case == trial.case);
                let written = found.map_or("", |(_, recording)| recording);
                Player::parse(written, "the built-in recording", masks)
                    .map(Box::new)
                    .map(Self::Playing)
            }
        }
    }
}
