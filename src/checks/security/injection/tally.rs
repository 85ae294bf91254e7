//! Counts the probes that a pass can rest on: those sent where a harmless call had shown the way.

use std::collections::HashMap;
use std::rc::Rc;

use crate::mcp::verbatim::Answer;

pub struct Counted {
    pub count: usize,
    pub first: Rc<Answer>,
}

#[derive(Default)]
pub struct Tally(HashMap<&'static str, Counted>);

impl Tally {
    pub fn count(&mut self, id: &'static str, answer: &Rc<Answer>) {
        let counted = self.0.entry(id).or_insert_with(|| Counted {
            count: 0,
            first: answer.clone(),
        });
        counted.count += 1;
    }

    pub fn get(&self, id: &str) -> Option<&Counted> {
        self.0.get(id)
    }
}
