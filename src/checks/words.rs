//! How the messages of checks name what a server said.

use std::fmt;
use std::rc::Rc;

use crate::mcp::verbatim::Answer;
use crate::util::text;

const MAX_NAME_CHARS: usize = 80;

/// A name that the server chose, shortened and in backticks.
pub fn quoted(name: &str) -> String {
    format!("`{}`", text::excerpt(name, MAX_NAME_CHARS))
}

/// An answer as part of a reason. It is worded to follow "got".
#[derive(Clone)]
pub struct Got(Rc<Answer>);

pub fn got(answer: &Rc<Answer>) -> Got {
    Got(answer.clone())
}

impl Got {
    /// For a call that did not work, although its result may be an ordinary one.
    pub fn as_failure(&self) -> String {
        match self.0.success() {
            Some(_) => "a result that reads like an error".to_owned(),
            None => self.to_string(),
        }
    }

    pub fn is_silence(&self) -> bool {
        self.0.is_silence()
    }
}

impl fmt::Display for Got {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.0.outcome())
    }
}

impl fmt::Debug for Got {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
