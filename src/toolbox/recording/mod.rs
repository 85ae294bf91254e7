//! A session with a server, kept so that it can be replayed or mocked.

mod difference;
mod error;
mod format;
mod from_run;
mod growing;
mod proxy;
mod replay;
mod session_recorder;
mod store;
mod stream;
mod writer;

pub use error::RecordingError;
pub use format::Recording;
pub use from_run::{request_of_call, with_exact_reply};
pub use proxy::Proxy;
pub use replay::{ReplayOptions, ReplayReport, ReplayedStep, replay};
pub use store::{ListedRecording, RecordingStore};
