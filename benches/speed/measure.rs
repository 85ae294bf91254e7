//! Times a process, and holds figures to their targets.

use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use crate::support::{BINARY, Project};

/// The unit of the times in `/proc`, which Linux fixes.
const TICKS_PER_SECOND: f64 = 100.0;

/// Of one process, without the servers that it starts.
#[derive(Clone, Copy)]
pub struct Cost {
    pub seconds: f64,
    pub cpu_seconds: f64,
    pub mib: f64,
}

impl Cost {
    pub fn mb(self) -> f64 {
        self.mib * 1.048_576
    }
}

pub fn cost(mut command: Command) -> Cost {
    let said = tempfile::NamedTempFile::new().unwrap();
    let started = Instant::now();
    let output = || Stdio::from(said.as_file().try_clone().unwrap());
    let mut child = command.stdout(output()).stderr(output()).spawn().unwrap();
    let folder = format!("/proc/{}", child.id());
    let sampler = std::thread::spawn(move || {
        let mut latest = None;
        while let Some(figures) = sample(&folder) {
            latest = Some(figures);
            std::thread::sleep(Duration::from_millis(10));
        }
        latest
    });
    let status = child.wait().unwrap();
    let seconds = started.elapsed().as_secs_f64();
    assert!(
        status.success(),
        "{command:?}\n{:.2000}",
        std::fs::read_to_string(said.path()).unwrap()
    );
    let (cpu_seconds, mib) = sampler.join().unwrap().expect("Linux reports on a running process");
    Cost {
        seconds,
        cpu_seconds,
        mib,
    }
}

pub fn sample(folder: &str) -> Option<(f64, f64)> {
    let status = std::fs::read_to_string(format!("{folder}/status")).ok()?;
    let stat = std::fs::read_to_string(format!("{folder}/stat")).ok()?;
    let peak = status
        .lines()
        .find_map(|line| line.strip_prefix("VmHWM:")?.trim().strip_suffix(" kB"))?;
    // User and system time are the 12th and 13th fields after the name.
    let ticks = stat
        .rsplit_once(')')?
        .1
        .split_whitespace()
        .skip(11)
        .take(2)
        .flat_map(str::parse::<f64>);
    Some((
        ticks.sum::<f64>() / TICKS_PER_SECOND,
        peak.parse::<f64>().ok()? / 1024.0,
    ))
}

/// The binary under test: the one that `MCP_T` names, such as a packaged one, or else the one that Cargo built.
pub fn binary() -> String {
    let Ok(named) = std::env::var("MCP_T") else {
        return BINARY.to_owned();
    };
    // Commands run in folders of their own.
    let path = std::fs::canonicalize(&named).unwrap_or_else(|error| panic!("MCP_T is {named}: {error}"));
    path.display().to_string()
}

pub fn mcp_t(project: &Project, line: &str) -> Cost {
    cost(project.command(&binary(), line))
}

pub fn median(values: impl IntoIterator<Item = f64>) -> f64 {
    let mut values: Vec<f64> = values.into_iter().collect();
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

pub fn at_most(what: &str, value: f64, limit: f64) -> bool {
    println!(
        "  {what}: {value:.3} (target {limit}){}",
        if value <= limit { "" } else { "  MISSED" }
    );
    value <= limit
}

pub fn installed(path: &str) -> String {
    format!(
        "{}/{path}",
        std::env::var("REAL_SERVERS").expect("REAL_SERVERS is set, as in .ci/benchmarks")
    )
}

pub fn everything() -> Vec<String> {
    vec![
        installed("npm/node_modules/.bin/mcp-server-everything"),
        "stdio".to_owned(),
    ]
}

/// The peer's own binary, without the Node script that npm starts it with.
pub fn autotest() -> String {
    installed("npm/node_modules/@strowk/mcp-autotest-linux-x64/bin/mcp-autotest")
}
