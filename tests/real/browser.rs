//! Plays the scenes of `browser/` in Chromium, or in the Firefox that `FIREFOX` names.

use std::process::Command;

use crate::support::ROOT;

/// Opens the address and plays one scene of a script, in a wide and in a narrow window.
#[track_caller]
pub fn browse(script: &str, scene: &str, address: &str) {
    let output = Command::new("node")
        .args([&format!("{ROOT}/tests/real/browser/{script}"), scene, address])
        .output()
        .unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
}
