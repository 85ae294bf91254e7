//! Looks at the checks and findings of a run.

use std::collections::BTreeSet;

use serde_json::Value;

use super::{Project, Ran};

/// A token that the specimen accepts. It has the form of a JWT.
pub const ALICE: &str = "eyJhbGciOiJIUzI1NiJ9.alice.c2lnbmF0dXJl";

/// The ids of all checks of a suite type.
pub fn catalogue(suite_type: &str) -> Vec<String> {
    let listed = Project::empty().mcp_t("list checks --json").passed().json;
    let own = listed["checks"]
        .as_array()
        .unwrap()
        .iter()
        .filter(|check| check["suite_type"] == suite_type);
    let ids: Vec<String> = own.map(|check| check["id"].as_str().unwrap().to_owned()).collect();
    assert!(!ids.is_empty(), "there is no {suite_type} check");
    ids
}

fn ids<'a>(items: impl IntoIterator<Item = &'a Value>) -> BTreeSet<&'a str> {
    items.into_iter().map(|item| item["id"].as_str().unwrap()).collect()
}

impl Ran {
    #[track_caller]
    fn all_under<'a>(&'a self, key: &'a str) -> impl Iterator<Item = &'a Value> {
        self.results()
            .iter()
            .filter_map(move |result| result[key].as_array())
            .flatten()
    }

    #[track_caller]
    pub fn checks(&self) -> Vec<&Value> {
        let checks: Vec<&Value> = self.all_under("checks").chain(self.all_under("portability")).collect();
        assert!(
            !checks.is_empty(),
            "the run has no check: {:?}",
            self.of_cases("message")
        );
        checks
    }

    #[track_caller]
    pub fn check(&self, id: &str) -> &Value {
        self.checks().into_iter().find(|check| check["id"] == id).expect(id)
    }

    /// The ids of the checks that have this status.
    #[track_caller]
    pub fn with_status(&self, status: &str) -> BTreeSet<&str> {
        ids(self.checks().into_iter().filter(|check| check["status"] == status))
    }

    #[track_caller]
    pub fn breaches(&self) -> BTreeSet<&str> {
        &self.with_status("failed") | &self.with_status("warning")
    }

    /// The ids of the checks that have a finding.
    #[track_caller]
    pub fn found(&self) -> BTreeSet<&str> {
        // Where nothing was checked, finding nothing shows nothing.
        self.checks();
        ids(self.all_under("findings"))
    }
}
