//! What a step expects in a server's log.

use std::path::PathBuf;

use crate::expect::Test;
use crate::suite::assertions::read_text_tests;
use crate::suite::file::{Field, Fields, Problem};
use crate::util::json::Loose;

pub struct LogExpectation {
    pub source: LogSource,
    pub tests: Vec<Test>,
    pub at: String,
}

#[derive(Clone, PartialEq)]
pub enum LogSource {
    /// Both stderr and notifications.
    Any,
    Stderr,
    Notifications,
    File(PathBuf),
}

impl LogExpectation {
    pub(super) fn read(field: Field) -> Option<Self> {
        let at = field.place();
        if !field.is_map() {
            let wanted = Loose {
                value: field.prose()?.into(),
                ..Loose::default()
            };
            return Some(Self {
                source: LogSource::Any,
                tests: vec![Test::Contains(wanted)],
                at,
            });
        }
        field.object("`expect_log`", |fields| {
            let source = LogSource::read(fields);
            let tests = read_text_tests(fields);
            if tests.is_empty() {
                fields.complain_if_sound(
                    Problem::new("this checks nothing").help("add `contains`, `not_contains` or `matches`"),
                );
            }
            Some(Self { source, tests, at })
        })
    }
}

impl LogSource {
    fn read(fields: &mut Fields) -> Self {
        let streams = [("stderr", &Self::Stderr), ("notifications", &Self::Notifications)];
        let stream = fields.read("from", |from| from.choice(&streams));
        match (fields.read("file", Field::word), stream) {
            (None, None) => Self::Any,
            (None, Some(stream)) => stream.clone(),
            (Some(file), None) => Self::File(file.into()),
            (Some(_), Some(_)) => {
                fields.complain(Problem::new("`file` and `from` name two logs").help("keep one of them"));
                Self::Any
            }
        }
    }
}
