//! The ways to reach a server.

#[derive(Clone, Copy, PartialEq)]
pub enum Transport {
    Stdio,
    Http,
    Sse,
}
