//! Servers on loopback that the test starts, and mcp-t only connects to.

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};

use super::{Project, example};

pub struct Site {
    child: Child,
    pub origin: String,
}

impl Site {
    /// The fixture over HTTP.
    pub fn start(flags: &[&str]) -> Self {
        Self::of("fixture", flags)
    }

    pub fn of(server: &str, flags: &[&str]) -> Self {
        let mut command = Command::new(example(server));
        command.arg("--http=0").args(flags).env_clear().stdout(Stdio::piped());
        let mut child = command.spawn().unwrap();
        // The server prints its address once it listens.
        let origin = BufReader::new(child.stdout.as_mut().unwrap())
            .lines()
            .next()
            .unwrap()
            .unwrap();
        Self { child, origin }
    }

    /// A project whose server `fx` is this one. `more` is further YAML for the server's file.
    pub fn project(&self, more: &str) -> Project {
        Project::empty().server(&format!("url: {}/mcp\n{more}", self.origin))
    }
}

impl Drop for Site {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

/// An address at which nothing listens.
pub fn closed_port() -> String {
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    format!("http://{}", listener.local_addr().unwrap())
}
