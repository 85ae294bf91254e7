//! Runs a job of a generated GitHub workflow here, in a fresh clone. It panics on whatever it does not know.

use std::collections::BTreeMap;

use serde_json::Value;

use crate::support::*;

pub struct Runner<'a> {
    pub repository: &'a Project,
    /// The values of expressions such as `secrets.NAME`. Others of `secrets` and `vars` are empty.
    pub context: &'a [(&'a str, &'a str)],
    /// What the machine has in its environment.
    pub machine: &'a [(&'a str, &'a str)],
    /// Holds the cache and the artifacts, which outlive a job.
    pub storage: &'a Project,
}

pub struct Job {
    workspace: Project,
    env: BTreeMap<String, String>,
    is_set_up: bool,
    restored_stamp: String,
    /// The names of the steps that failed.
    pub failed: Vec<String>,
    pub log: String,
    /// The files that went to code scanning.
    pub scanned: Vec<String>,
}

impl Job {
    fn stamp(&self) -> String {
        self.workspace.read_so_far(".mcp-t-install/built-from")
    }

    fn meets(&self, condition: Option<&str>) -> bool {
        let Some(condition) = condition else {
            return self.failed.is_empty();
        };
        expression(condition).split(" && ").all(|part| match part {
            "!cancelled()" => true,
            "steps.setup.outcome == 'success'" => self.is_set_up,
            "!endsWith(steps.cached.outputs.cache-matched-key, hashFiles('.mcp-t-install/built-from'))" => {
                self.failed.is_empty() && !self.restored_stamp.ends_with(&self.stamp())
            }
            _ => {
                let file = part.strip_prefix("hashFiles('").expect(part).trim_end_matches("')");
                self.workspace.path(file).is_file()
            }
        })
    }

    fn copy(&self, from: &str, to: &str) {
        let script = format!("for each in {from}; do [ ! -d $each ] || {{ mkdir -p {to}; cp -R $each/. {to}; }}; done");
        self.workspace.shell(&script).passed();
    }
}

fn expression(text: &str) -> &str {
    text.trim_start_matches("${{").trim_end_matches("}}").trim()
}

pub fn yaml(project: &Project, name: &str) -> Value {
    serde_saphyr::from_str(&project.read(name)).unwrap()
}

impl Runner<'_> {
    pub fn run(&self, name: &str) -> Job {
        let workflow = yaml(self.repository, ".github/workflows/mcp-t.yml");
        let mut job = Job {
            workspace: Project::empty(),
            env: self.values(&workflow["env"]),
            is_set_up: false,
            restored_stamp: String::new(),
            failed: Vec::new(),
            log: String::new(),
            scanned: Vec::new(),
        };
        job.env.insert("PATH".to_owned(), std::env::var("PATH").unwrap());
        for (name, value) in self.machine {
            job.env.insert((*name).to_owned(), (*value).to_owned());
        }
        self.run_steps(&mut job, &workflow["jobs"][name]["steps"]);
        job
    }

    fn filled(&self, text: &str) -> String {
        let Some((before, rest)) = text.split_once("${{") else {
            return text.to_owned();
        };
        let choices = expression(rest).split(" || ");
        let value = choices.filter_map(|choice| self.value_of(choice)).next();
        format!("{before}{}", value.unwrap_or_default())
    }

    fn value_of<'a>(&'a self, term: &'a str) -> Option<&'a str> {
        let given = self.context.iter().find(|(name, _)| *name == term);
        let value = given.map(|(_, value)| *value);
        let value = value.or_else(|| term.strip_prefix('\'')?.strip_suffix('\''));
        assert!(
            value.is_some() || term.starts_with("secrets.") || term.starts_with("vars."),
            "{term}"
        );
        value
    }

    fn values(&self, env: &Value) -> BTreeMap<String, String> {
        let entries = env.as_object().into_iter().flatten();
        entries
            .map(|(name, value)| (name.clone(), self.filled(value.as_str().unwrap())))
            .collect()
    }

    fn run_steps(&self, job: &mut Job, steps: &Value) {
        for step in steps.as_array().unwrap() {
            if !job.meets(step["if"].as_str()) {
                continue;
            }
            match step["uses"].as_str() {
                Some(action) => self.use_action(job, action, &step["with"]),
                None => self.run_script(job, step),
            }
        }
    }

    fn run_script(&self, job: &mut Job, step: &Value) {
        let added_paths = job.workspace.path(".git/added-paths");
        let mut command = job.workspace.command("bash", "-eo pipefail -c");
        command.arg(step["run"].as_str().unwrap());
        command.envs(&job.env).envs(self.values(&step["env"]));
        let ran = Ran::of(command.env("GITHUB_PATH", &added_paths).spawn().unwrap());
        job.log += &(ran.stdout + &ran.stderr);
        if ran.code != 0 {
            job.failed.push(step["name"].as_str().unwrap_or_default().to_owned());
        }
        for folder in std::fs::read_to_string(added_paths).unwrap_or_default().lines() {
            job.env
                .insert("PATH".to_owned(), format!("{folder}:{}", job.env["PATH"]));
        }
    }

    fn use_action(&self, job: &mut Job, action: &str, with: &Value) {
        let input = |name: &str| self.filled(with[name].as_str().unwrap());
        let stored = |name: &str| self.storage.path(name).display().to_string();
        match action.split('@').next().unwrap() {
            "actions/checkout" => {
                let origin = self.repository.path("");
                job.workspace
                    .shell(&format!("git clone -q {} .", origin.display()))
                    .passed();
            }
            "./.github/actions/mcp-t" => {
                let action = yaml(&job.workspace, ".github/actions/mcp-t/action.yml");
                self.run_steps(job, &action["runs"]["steps"]);
                job.is_set_up = job.failed.is_empty();
            }
            "actions/cache/restore" => {
                job.copy(&stored("cache"), &input("path"));
                job.restored_stamp = job.stamp();
            }
            "actions/cache/save" => job.copy(&input("path"), &stored("cache")),
            "actions/upload-artifact" => job.copy(&input("path"), &stored(&input("name"))),
            "actions/download-artifact" => job.copy(&stored(&input("pattern")), &input("path")),
            "github/codeql-action/upload-sarif" => {
                assert_eq!(job.workspace.read_json(&input("sarif_file"))["version"], "2.1.0");
                job.scanned.push(input("sarif_file"));
            }
            unknown => panic!("this runner has no stand-in for {unknown}"),
        }
    }
}
