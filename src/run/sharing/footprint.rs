//! What one suite reaches while it runs, and whether that lets another run beside it.

use super::resource::Resource;
use crate::process::Launch;
use crate::run::plan::{Plan, all_steps, cases_to_run};
use crate::suite::{Action, ServerFile, SuiteType};

/// Why two suites are not under way together.
#[derive(Clone, Copy, PartialEq)]
pub enum Clash {
    /// A port, a lock, or probes that strain the whole machine.
    Certain,
    /// One might change what the other looks at.
    SharedState,
}

#[derive(Default)]
pub struct Footprint {
    /// Where its state may be.
    uses: Vec<Resource>,
    /// What no other suite can have meanwhile.
    holds: Vec<Resource>,
    /// Security probes flood and stall a server, and judge it by how long it takes.
    runs_alone: bool,
    is_independent: bool,
    pub only_reads: bool,
}

impl Footprint {
    pub fn of(plan: &Plan) -> Self {
        let suite = &plan.suite;
        let mut footprint = Self {
            runs_alone: suite.kind == SuiteType::Security,
            is_independent: suite.is_independent,
            ..Self::default()
        };
        for entry in &plan.server_entries {
            footprint.add_server(&entry.file);
        }
        let services_of_cases = cases_to_run(suite).flat_map(|case| &case.services);
        for (_, service) in suite.services.iter().chain(services_of_cases) {
            footprint.add_command(&service.launch);
            add_new(&mut footprint.holds, service.url.as_ref().map(Resource::at));
        }
        for step in all_steps(suite) {
            if let Action::Run(launch) = &step.action {
                footprint.add_command(launch);
            }
        }
        let locks = cases_to_run(suite).flat_map(|case| &case.common.locks);
        add_new(&mut footprint.holds, locks.cloned().map(Resource::Lock));
        footprint
    }

    fn add_server(&mut self, file: &ServerFile) {
        let server = &file.server;
        let address = server.url.as_ref().map(Resource::at);
        match &server.launch {
            // The demo keeps all of its state in its process.
            Some(_) if file.is_built_in => {}
            Some(launch) => {
                add_new(&mut self.uses, Resource::named_by(launch));
                add_new(&mut self.holds, address);
            }
            None => add_new(&mut self.uses, [address.unwrap_or(Resource::Unknown)]),
        }
    }

    fn add_command(&mut self, launch: &Launch) {
        add_new(&mut self.uses, [Resource::Commands]);
        add_new(&mut self.uses, Resource::named_by(launch));
    }

    pub fn clash_with(&self, other: &Self) -> Option<Clash> {
        if self.runs_alone || other.runs_alone || self.keeps_from(other) || other.keeps_from(self) {
            return Some(Clash::Certain);
        }
        let are_harmless = (self.is_independent && other.is_independent) || (self.only_reads && other.only_reads);
        (!are_harmless && meet(&self.uses, &other.uses)).then_some(Clash::SharedState)
    }

    fn keeps_from(&self, other: &Self) -> bool {
        let is_wanted = |held| other.holds.contains(held) || other.uses.contains(held);
        self.holds.iter().any(is_wanted)
    }
}

fn meet(some: &[Resource], others: &[Resource]) -> bool {
    some.iter().any(|one| others.iter().any(|other| one.meets(other)))
}

/// The rows of a table name the same things many times.
fn add_new(known: &mut Vec<Resource>, resources: impl IntoIterator<Item = Resource>) {
    for resource in resources {
        if !known.contains(&resource) {
            known.push(resource);
        }
    }
}
