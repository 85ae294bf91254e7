//! The suite that is added to, and the tools that it has cases for.

use std::collections::HashSet;

use crate::expect::ToolNames;
use crate::suite::{Action, Body, Suite};

pub struct Existing<'a> {
    pub suite: &'a Suite,
    names: HashSet<&'a str>,
    globs: Vec<&'a ToolNames>,
}

impl<'a> Existing<'a> {
    pub fn of(suite: &'a Suite) -> Self {
        let mut names = HashSet::new();
        let mut globs = Vec::new();
        for case in &suite.cases {
            let Body::Conversational(body) = &case.body else {
                continue;
            };
            for step in body.steps.iter().chain(&body.verify) {
                if let Action::Call { tool, .. } = &step.action {
                    names.insert(tool.as_str());
                }
            }
            let of_case = body.expectations.as_ref().map(|expectations| &*expectations.tools);
            let of_steps = body.steps.iter().filter_map(|step| step.expect_tools.as_deref());
            for expected in of_steps.chain(of_case) {
                for pattern in expected.called.iter().chain(&expected.in_order) {
                    names.extend(pattern.name.written());
                    if pattern.name.has_glob() {
                        globs.push(&pattern.name);
                    }
                }
            }
        }
        Self { suite, names, globs }
    }

    /// Whether a case calls or expects the tool, even one that is switched off.
    pub fn covers(&self, tool: &str) -> bool {
        self.names.contains(tool) || self.globs.iter().any(|glob| glob.includes(tool))
    }
}
