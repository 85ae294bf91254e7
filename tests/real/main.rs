//! Tests against third-party servers, the official conformance suite and a real model. `.ci/run` sets them up.

mod agent_programs;
mod browser;
mod checks;
mod conformance;
mod drafted;
mod drafting_benchmark;
mod generated;
mod live_judge;
mod live_model;
mod live_model_wording;
mod manual;
mod npm_launcher;
mod official_server_checks;
mod own_agent;
mod peers;
mod pipelines;
mod servers;
#[path = "../support/mod.rs"]
mod support;
mod toolbox;
mod ui;
mod viewer;

fn setting(name: &str) -> String {
    std::env::var(name).unwrap_or_else(|_| panic!("{name} is not set; run these tests through .ci/run"))
}

/// A file that `.ci/install-servers` installed.
fn installed(path: &str) -> String {
    format!("{}/{path}", setting("REAL_SERVERS"))
}

fn npm(program: &str) -> String {
    installed(&format!("npm/node_modules/.bin/{program}"))
}

fn python(program: &str) -> String {
    installed(&format!("python/bin/{program}"))
}
