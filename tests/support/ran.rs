//! What a command printed, and how it ended.

use std::process::Child;

use serde_json::Value;

use super::assert_has;

#[derive(Debug)]
pub struct Ran {
    /// -1 if a signal ended it.
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
    /// Null unless stdout is JSON.
    pub json: Value,
}

impl Ran {
    #[track_caller]
    pub fn of(child: Child) -> Self {
        let output = child.wait_with_output().unwrap();
        let stdout = String::from_utf8(output.stdout).unwrap();
        let stderr = String::from_utf8(output.stderr).unwrap();
        assert!(!stderr.contains("panicked"), "{stderr}");
        let json = serde_json::from_str(&stdout).unwrap_or_default();
        Self {
            code: output.status.code().unwrap_or(-1),
            stdout,
            stderr,
            json,
        }
    }

    #[track_caller]
    pub fn results(&self) -> &[Value] {
        match self.json["results"].as_array() {
            Some(results) if !results.is_empty() => results,
            _ => panic!("no case has a result:\n{}\n{}", self.stdout, self.stderr),
        }
    }

    /// The text under this key in the result of each case.
    #[track_caller]
    pub fn of_cases(&self, key: &str) -> Vec<&str> {
        self.results()
            .iter()
            .map(|result| result[key].as_str().expect(key))
            .collect()
    }

    /// The first trial of the first case.
    #[track_caller]
    pub fn trial(&self) -> &Value {
        let result = &self.results()[0];
        let trial = &result["trials"][0];
        assert!(trial.is_object(), "the case has no trial: {result}");
        trial
    }

    /// The first trial's warnings as JSON, which is `null` if there are none.
    #[track_caller]
    pub fn warnings(&self) -> String {
        self.trial()["warnings"].to_string()
    }

    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, code, "{}\n{}", self.outcome(), self.stderr);
        self
    }

    /// For a run with no baseline, in which some case ran.
    #[track_caller]
    pub fn assert_code_follows_statuses(&self) {
        let statuses = self.of_cases("status");
        let code = if statuses.contains(&"failed") {
            1
        } else if statuses.contains(&"error") {
            2
        } else {
            0
        };
        assert_eq!(self.code, code, "{statuses:?}\n{}", self.stderr);
    }

    /// The messages of the cases, since a whole run is too long to read, or else all of stdout.
    fn outcome(&self) -> String {
        match self.json["results"][0] {
            Value::Null => self.stdout.clone(),
            _ => self.of_cases("message").join("\n"),
        }
    }

    #[track_caller]
    pub fn passed(self) -> Self {
        self.exits(0)
    }

    #[track_caller]
    pub fn failed(self, cause: &str) -> Self {
        self.exits(1).ended("failed", cause)
    }

    #[track_caller]
    pub fn erred(self, cause: &str) -> Self {
        self.exits(2).ended("error", cause)
    }

    #[track_caller]
    fn ended(self, status: &str, cause: &str) -> Self {
        assert!(
            self.of_cases("status").contains(&status),
            "no case has the status {status}: {}",
            self.stderr
        );
        assert_has(&self.of_cases("message").join("\n"), cause);
        self
    }

    /// Nothing ran, for this reason.
    #[track_caller]
    pub fn refused(self, reason: &str) -> Self {
        assert!(self.json["results"].is_null(), "it ran: {}", self.outcome());
        assert_has(&self.stderr, reason);
        self.exits(2)
    }
}
