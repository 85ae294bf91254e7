//! The memory of `record proxy`, and the memory and time of `generate`.

use crate::measure::{self, Cost, at_most};
use crate::server;
use crate::support::items;

/// The client is `mcp-t bench`, and the shell notes which process the proxy is.
fn proxy_mib(calls: usize) -> f64 {
    let project = server::project(1);
    let script = format!("echo $$ >pid; exec '{}' record proxy heard fx", measure::binary());
    project.write("proxy.sh", script);
    let arguments = r#"{"message": "tea", "bytes": 200}"#;
    let line = format!("bench --tool echo --args '{arguments}' -n {calls} --warmup 0 -- sh proxy.sh");
    let mut client = project.start(&line);
    let mut mib = 0.0;
    while client.try_wait().unwrap().is_none() {
        let folder = format!("/proc/{}", project.read_so_far("pid").trim());
        if let Some((_, peak)) = measure::sample(&folder) {
            mib = peak;
        }
        std::thread::sleep(std::time::Duration::from_millis(2));
    }
    assert!(client.wait().unwrap().success() && mib > 0.0);
    assert_eq!(items(&project.read_json("recordings/heard.json")["steps"]).len(), calls);
    mib
}

pub fn proxy() -> bool {
    let usual = proxy_mib(20_000);
    let large = proxy_mib(200_000);
    println!("  20,000 calls: {usual:.1} MiB; 200,000 calls: {large:.1} MiB");
    at_most("memory for ten times the calls, times", large / usual, 1.25)
}

fn generate_for(tools: usize) -> Cost {
    let project = server::project(tools);
    let cost = measure::mcp_t(&project, "generate fx --id drafted --no-model");
    assert_eq!(project.read("suites/drafted.yaml").matches("_valid\n").count(), tools);
    cost
}

/// A tenth of the stated size, and the stated size.
pub fn generate() -> bool {
    let small = generate_for(1000);
    let large = generate_for(10_000);
    println!("  1,000 tools: {:.2} s, {:.1} MiB", small.seconds, small.mib);
    at_most("10,000 tools, MB", large.mb(), 217.0)
        & at_most(
            "time for ten times the tools, times",
            large.seconds / small.seconds,
            10.5,
        )
}
