//! Parts of a file whose variables get their values only when a trial runs.

use std::ops::Deref;
use std::sync::Arc;

use super::field::Field;
use super::node::Node;
use super::problem::Problems;
use super::reader::Reader;
use super::source::Source;
use super::variables::Variables;

type Read<T> = dyn Fn(Field) -> T + Send + Sync;

/// A value that was checked at load time, and is read again with a trial's variables if it uses any.
/// Until then it derefs to a form in which those variables stand as written.
pub struct Late<T> {
    preview: Arc<T>,
    rereader: Option<Arc<Rereader<T>>>,
}

/// All that it takes to read the value again.
struct Rereader<T> {
    source: Arc<Source>,
    node: Node,
    name: String,
    read: Box<Read<T>>,
}

impl Field<'_> {
    /// Reads this value now, and keeps `read` for each trial if the value uses a variable that only a trial has.
    pub fn late<T>(self, read: impl Fn(Field) -> T + Send + Sync + 'static) -> Late<T> {
        let uses_before = self.reader.late_uses.get();
        let preview = Arc::new(read(self));
        if self.reader.late_uses.get() == uses_before {
            return Late {
                preview,
                rereader: None,
            };
        }
        let rereader = Rereader {
            source: self.reader.source.clone(),
            node: self.node.clone(),
            name: self.name.to_owned(),
            read: Box::new(read),
        };
        Late {
            preview,
            rereader: Some(Arc::new(rereader)),
        }
    }

    /// From here on, `name` is a variable that gets its value when a trial runs.
    pub fn declare(self, name: &str) {
        self.reader.declare(name);
    }

    /// The variables that a trial will have at this point. `None` once it runs.
    pub fn declared(self) -> Option<Vec<String>> {
        let names = self.reader.late_names.borrow();
        if names.is_empty() {
            return None;
        }
        Some(
            names
                .iter()
                .chain(self.reader.variables.trial_values().keys())
                .cloned()
                .collect(),
        )
    }

    /// Reads a value whose saved names the rest of the file does not get.
    pub fn private_scope<T>(self, read: impl FnOnce(Field) -> T) -> T {
        self.scope(self.reader.variables, read)
    }

    /// Reads this value with other variables. Names that `read` declares are forgotten afterwards.
    pub fn scope<T>(self, variables: &Variables, read: impl FnOnce(Field) -> T) -> T {
        let inner = Reader::new(self.reader.source, variables);
        inner
            .late_names
            .borrow_mut()
            .clone_from(&self.reader.late_names.borrow());
        let value = read(Field {
            reader: &inner,
            node: self.node,
            name: self.name,
        });
        self.reader.adopt(inner);
        value
    }
}

impl<T> Late<T> {
    pub fn fixed(value: T) -> Self {
        Self {
            preview: Arc::new(value),
            rereader: None,
        }
    }

    /// The value as it is with a trial's variables.
    pub fn bind(&self, variables: &Variables) -> Result<Arc<T>, Problems> {
        let Some(rereader) = &self.rereader else {
            return Ok(self.preview.clone());
        };
        let reader = Reader::new(&rereader.source, variables);
        let value = (rereader.read)(Field {
            reader: &reader,
            node: &rereader.node,
            name: &rereader.name,
        });
        reader.finish().or(Arc::new(value))
    }
}

impl<T: Default> Default for Late<T> {
    fn default() -> Self {
        Self::fixed(T::default())
    }
}

impl<T> Clone for Late<T> {
    fn clone(&self) -> Self {
        Self {
            preview: self.preview.clone(),
            rereader: self.rereader.clone(),
        }
    }
}

impl<T> Deref for Late<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.preview
    }
}
