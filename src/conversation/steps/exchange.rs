//! The step that sends frames as they are written.

use std::rc::Rc;
use std::time::Instant;

use serde_json::Value;

use super::Acted;
use crate::conversation::Scene;
use crate::probe::{Received, Script, Site};
use crate::suite::{Exchange, Step};
use crate::transcript::{Check, Fault, Raw, StepRecord, View};

impl Scene<'_> {
    pub(super) async fn exchange(
        &self,
        step: &Step,
        exchange: &Exchange,
        record: &mut StepRecord,
    ) -> Result<Acted, Fault> {
        let (stage, caller) = (self.setting.stage, self.caller(step.caller.as_deref())?);
        let [venue] = stage.venues else { return Err(Fault::error("`exchange` works with one server only")) };
        let messages = exchange.frames.iter().flat_map(crate::json::one_or_all);
        let mut called = messages
            .filter(|message| message["method"] == "tools/call")
            .filter_map(|call| call["params"]["name"].as_str());
        called.try_for_each(|name| venue.file.server.policy.admits(name)).map_err(Fault::error)?;
        record.identity = caller.label();
        let unreachable =
            |why: &dyn std::fmt::Display| Fault::error(format!("cannot connect to {}: {why}", venue.file.name));
        self.admits(0, &caller).map_err(|error| unreachable(&error))?;
        let site =
            Site::new(stage, caller.clone(), self.variables.clone()).await.map_err(|error| unreachable(&error))?;
        let mut scripts = stage.scripts.lock().await;
        if let Some(spent) =
            scripts.iter().position(|(own, script)| *own == caller && script.is_spent_for(&exchange.frames))
        {
            scripts.remove(spent).1.close().await;
        }
        let script = match scripts.iter().find(|(own, _)| *own == caller) {
            Some((_, script)) => script.clone(),
            None => {
                let script = Rc::new(Script::connect(&site).await.map_err(|refusal| unreachable(&refusal))?);
                scripts.push((caller, script.clone()));
                script
            }
        };
        if exchange.wants_handshake {
            script.greet(&exchange.frames).await.map_err(|refusal| unreachable(&refusal))?;
        }
        record.input_params = Raw::of(exchange.frames.clone().into());
        let (started, limit) = (Instant::now(), step.timeout.unwrap_or(site.server.limits.idle));
        let Received { messages, trouble } =
            script.exchange(&exchange.frames, &exchange.wanted, limit).await.map_err(|why| unreachable(&why))?;
        let came =
            Check::new("is answered".to_owned(), &step.at, trouble.map_or(Ok(()), |why| Err(Fault::failed(why))));
        let messages = Value::from(messages);
        Ok(Acted {
            view: View::new(messages.to_string(), Some(messages.clone()), messages, started.elapsed()),
            checks: vec![came],
            server: Some(0),
        })
    }
}
