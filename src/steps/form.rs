//! The `answer` of a `say` step, for the forms that the agent's calls bring up.

use futures_util::future::LocalBoxFuture;
use serde_json::Value;

use crate::gateway::{FormFiller, TrialContext};
use crate::llm::ModelError;

pub struct WrittenAnswer(pub Value);

impl FormFiller for WrittenAnswer {
    fn fill_in<'a>(&'a self, _: TrialContext<'a>, _: Value) -> LocalBoxFuture<'a, Result<Value, ModelError>> {
        Box::pin(std::future::ready(Ok(self.0.clone())))
    }
}
