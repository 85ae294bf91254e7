//! What a fresh checkout needs before the server can start, going by the project's lock files.

use std::path::Path;

pub(super) struct Dependencies {
    /// The file that calls for them.
    pub file: &'static str,
    pub commands: &'static str,
    /// Folders for the `PATH`, of which the last comes first there.
    pub programs: &'static [&'static str],
    /// What the commands need on a bare Debian.
    pub debian_package: &'static str,
}

const NPM: Dependencies = Dependencies {
    file: "package-lock.json",
    commands: "npm ci\nnpm run build --if-present\n",
    programs: &[],
    debian_package: "npm",
};

const UV: Dependencies = Dependencies {
    file: "uv.lock",
    commands: "python3 -m venv \"$HOME/.uv\"\n\"$HOME/.uv/bin/pip\" install --quiet uv\n\"$HOME/.uv/bin/uv\" sync --locked\n",
    programs: &["$HOME/.uv/bin", "$PWD/.venv/bin"],
    debian_package: "python3-venv",
};

const PIP: Dependencies = Dependencies {
    file: "requirements.txt",
    commands: "python3 -m venv .venv\n.venv/bin/pip install --quiet --requirement requirements.txt\n",
    programs: &["$PWD/.venv/bin"],
    debian_package: "python3-venv",
};

impl Dependencies {
    pub(super) fn of_project() -> Option<Self> {
        [NPM, UV, PIP].into_iter().find(|known| Path::new(known.file).is_file())
    }

    /// `add_to_path` gives the platform's command for one folder.
    pub(super) fn script(&self, add_to_path: impl Fn(&str) -> String) -> String {
        let mut script = self.commands.to_owned();
        for folder in self.programs {
            script += &add_to_path(folder);
        }
        script
    }
}
