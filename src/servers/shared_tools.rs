//! The tool lists and compiled schemas that all connections to one server share, since theirs are mostly the same.

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;
use std::sync::Arc;

use serde_json::Value;

use crate::expect::{InvalidSchema, Schema};
use crate::mcp::Tool;

type Compiled = Rc<Result<Schema, InvalidSchema>>;

#[derive(Default)]
pub(super) struct SharedTools {
    latest: RefCell<Rc<[Tool]>>,
    pub input_schemas: Schemas,
    pub output_schemas: Schemas,
}

impl SharedTools {
    /// The list that another connection has already, if it is the same.
    pub fn share(&self, listed: Vec<Tool>) -> Rc<[Tool]> {
        let mut latest = self.latest.borrow_mut();
        if **latest != *listed {
            *latest = listed.into();
        }
        latest.clone()
    }
}

/// By the name of the tool, with the definition that each was compiled from.
#[derive(Default)]
pub(super) struct Schemas(RefCell<HashMap<String, (Arc<Value>, Compiled)>>);

impl Schemas {
    /// `schema` is a part of the tool's definition.
    pub fn compiled(&self, tool: &Tool, schema: &Value) -> Compiled {
        let mut known = self.0.borrow_mut();
        if let Some((definition, compiled)) = known.get(&tool.name)
            && (Arc::ptr_eq(definition, &tool.definition) || *definition == tool.definition)
        {
            return compiled.clone();
        }
        let compiled = Rc::new(Schema::compile(schema));
        known.insert(tool.name.clone(), (tool.definition.clone(), compiled.clone()));
        compiled
    }
}
