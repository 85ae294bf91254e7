//! What mcp-t adds to the time that models and servers take. Each figure is set against a baseline from the same run.
//!
//! `.ci/benchmarks [NAME]` installs the servers and peers, and runs this. It needs Linux.

mod calls;
mod commands;
mod conversations;
mod measure;
mod page;
mod scaling;
mod server;
#[path = "../../tests/support/mod.rs"]
mod support;

use std::process::ExitCode;

type Benchmark = (&'static str, fn() -> bool);

const BENCHMARKS: [Benchmark; 9] = [
    ("start-up", commands::start_up),
    ("calls-everything", calls::to_everything),
    ("calls-instant", calls::to_an_instant_server),
    ("conversations", conversations::two_hundred),
    ("in-flight", conversations::a_thousand_in_flight),
    ("scaling", scaling::all),
    ("compliance", commands::compliance),
    ("report", page::ten_thousand_cases),
    ("bench", commands::known_delay),
];

fn main() -> ExitCode {
    let words: Vec<String> = std::env::args().skip(1).filter(|word| !word.starts_with('-')).collect();
    if let [role, tools] = &words[..]
        && role == server::ROLE
    {
        server::serve(tools.parse().unwrap());
        return ExitCode::SUCCESS;
    }
    let is_wanted = |name: &str| words.is_empty() || words.iter().any(|word| name.starts_with(word.as_str()));
    let wanted: Vec<_> = BENCHMARKS.into_iter().filter(|(name, _)| is_wanted(name)).collect();
    assert!(
        !wanted.is_empty(),
        "the benchmarks are {:?}",
        BENCHMARKS.map(|(name, _)| name)
    );
    let mut missed = 0;
    for (name, meets_its_targets) in wanted {
        println!("\n{name}");
        if !meets_its_targets() {
            missed += 1;
        }
    }
    ExitCode::from(missed)
}
