//! What mcp-t adds to the time that models and servers take. Each figure is set against a baseline from the same run.
//!
//! `.ci/benchmarks [NAME]` installs the servers and peers, and runs this. It needs Linux.
//! `MCP_T` may name another binary to measure.

mod calls;
mod commands;
mod conversations;
mod large_result;
mod measure;
mod page;
mod scaling;
mod server;
mod stored;
#[path = "../../tests/support/mod.rs"]
mod support;
mod toolbox;

use std::process::ExitCode;

type Benchmark = (&'static str, fn() -> bool);

const BENCHMARKS: &[Benchmark] = &[
    ("start-up", commands::start_up),
    ("calls-everything", calls::to_everything),
    ("calls-instant", calls::to_an_instant_server),
    ("calls-busy", calls::beside_busy_cores),
    ("tenfold-calls-everything", calls::tenfold_to_everything),
    ("large-result", large_result::peak_memory),
    ("conversations", conversations::two_hundred),
    ("peer-conversations", conversations::beside_inspect_ai),
    ("in-flight", conversations::a_thousand_in_flight),
    ("scaling-cases", scaling::of_cases),
    ("scaling-others", scaling::of_all_else),
    ("compliance", commands::compliance),
    ("report", page::ten_thousand_cases),
    ("bench", commands::known_delay),
    ("stored-usual", stored::usual),
    ("stored-tenfold", stored::tenfold),
    ("proxy", toolbox::proxy),
    ("generate", toolbox::generate),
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
    let wanted: Vec<_> = BENCHMARKS.iter().filter(|(name, _)| is_wanted(name)).collect();
    assert!(
        !wanted.is_empty(),
        "the benchmarks are {:?}",
        BENCHMARKS.iter().map(|(name, _)| name).collect::<Vec<_>>()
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
