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
    again: Option<Arc<Again<T>>>,
}

struct Again<T> {
    source: Arc<Source>,
    node: Node,
    name: String,
    read: Box<Read<T>>,
}

impl Field<'_> {
    pub fn late<T>(self, read: impl Fn(Field) -> T + Send + Sync + 'static) -> Late<T> {
        let uses_before = self.reader.late_uses.get();
        let preview = Arc::new(read(self));
        let again = (self.reader.late_uses.get() > uses_before).then(|| {
            let (source, node, name) = (self.reader.source.clone(), self.node.clone(), self.name.to_owned());
            Arc::new(Again { source, node, name, read: Box::new(read) })
        });
        Late { preview, again }
    }

    /// From here on, `name` is a variable that gets its value when a trial runs.
    pub fn declare(self, name: &str) {
        self.reader.late_names.borrow_mut().insert(name.to_owned());
    }

    /// The variables that a trial will have at this point. `None` once it runs.
    pub fn declared(self) -> Option<Vec<String>> {
        let names = self.reader.late_names.borrow();
        (!names.is_empty()).then(|| names.iter().chain(self.reader.variables.trial_values().keys()).cloned().collect())
    }

    /// Reads this value with other variables. Names that `read` declares are forgotten afterwards.
    pub fn scope<T>(self, variables: &Variables, read: impl FnOnce(Field) -> T) -> T {
        let inner = Reader::new(self.reader.source, variables);
        inner.late_names.borrow_mut().clone_from(&self.reader.late_names.borrow());
        let value = read(Field { reader: &inner, node: self.node, name: self.name });
        self.reader.adopt(inner);
        value
    }
}

impl<T> Late<T> {
    pub fn fixed(value: T) -> Self {
        Self { preview: Arc::new(value), again: None }
    }

    pub fn bind(&self, variables: &Variables) -> Result<Arc<T>, Problems> {
        let Some(again) = &self.again else {
            return Ok(self.preview.clone());
        };
        let reader = Reader::new(&again.source, variables);
        let value = (again.read)(Field { reader: &reader, node: &again.node, name: &again.name });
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
        Self { preview: self.preview.clone(), again: self.again.clone() }
    }
}

impl<T> Deref for Late<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.preview
    }
}
