//! Looks at the checks and findings of a run.

use std::collections::BTreeSet;

use serde_json::Value;

use super::{Project, Ran};

/// A token that the specimen accepts. It has the form of a JWT.
pub const ALICE: &str = "eyJhbGciOiJIUzI1NiJ9.alice.c2lnbmF0dXJl";

/// The ids of all checks of a suite type.
pub fn catalogue(suite_type: &str) -> Vec<String> {
    let listed = Project::empty().mcp_t("list checks --json").json;
    let own = listed["checks"].as_array().unwrap().iter().filter(|check| check["suite_type"] == suite_type);
    own.map(|check| check["id"].as_str().unwrap().to_owned()).collect()
}

fn ids<'a>(items: impl IntoIterator<Item = &'a Value>) -> BTreeSet<&'a str> {
    items.into_iter().map(|item| item["id"].as_str().unwrap()).collect()
}

impl Ran {
    fn all_under<'a>(&'a self, key: &'a str) -> impl Iterator<Item = &'a Value> {
        self.json["results"]
            .as_array()
            .expect(&self.stderr)
            .iter()
            .filter_map(move |entry| entry[key].as_array())
            .flatten()
    }

    pub fn checks(&self) -> Vec<&Value> {
        self.all_under("checks").chain(self.all_under("portability")).collect()
    }

    #[track_caller]
    pub fn check(&self, id: &str) -> &Value {
        self.checks().into_iter().find(|check| check["id"] == id).expect(id)
    }

    pub fn with_status(&self, status: &str) -> BTreeSet<&str> {
        ids(self.checks().into_iter().filter(|check| check["status"] == status))
    }

    pub fn breaches(&self) -> BTreeSet<&str> {
        &self.with_status("failed") | &self.with_status("warning")
    }

    pub fn found(&self) -> BTreeSet<&str> {
        ids(self.all_under("findings"))
    }
}
