//! The log that `RUST_LOG` switches on.

use crate::report::style;

/// Takes each log line whole, and prints it without its secrets.
struct RedactedStderr;

impl std::io::Write for RedactedStderr {
    fn write(&mut self, line: &[u8]) -> std::io::Result<usize> {
        style::err(&style::paint(style::PLAIN, String::from_utf8_lossy(line).trim_end()));
        Ok(line.len())
    }

    fn flush(&mut self) -> std::io::Result<()> {
        Ok(())
    }
}

pub fn start() {
    let Ok(directives) = std::env::var("RUST_LOG") else {
        return;
    };
    // rmcp's OAuth code logs codes and tokens before we can know them as secrets.
    let filter = tracing_subscriber::EnvFilter::new(format!("{directives},rmcp::transport::auth=off"));
    tracing_subscriber::fmt()
        .with_env_filter(filter)
        .with_writer(|| RedactedStderr)
        .init();
}
