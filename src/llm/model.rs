//! Live models, and what all of them share within a run.

use std::cell::{Cell, RefCell};
use std::collections::{HashMap, HashSet};
use std::rc::Rc;
use std::time::Instant;

use serde_json::Value;
use tokio::sync::SetOnce;

use super::api::EncodeParams;
use super::fallback::{Extra, Fallback};
use super::limiter::Limiter;
use super::provider::Endpoint;
use super::retry::{AttemptError, RetryPolicy};
use super::tools::Dialect;
use super::transport::Transport;
use super::{
    Budget, Clock, Message, ModelError, ModelName, Price, Reply, Request, RoleSettings, api, retry, truncation,
};
use crate::record::Usage;
use crate::util::environment::Environment;

pub struct Models {
    pub budget: Budget,
    patience: RetryPolicy,
    prices: HashMap<String, Price>,
    limiters: RefCell<HashMap<url::Origin, Rc<Limiter>>>,
    /// Why no model can be asked any more.
    pub halt: SetOnce<String>,
}

impl Models {
    pub fn new(patience: RetryPolicy, budget: Budget, prices: HashMap<String, Price>) -> Rc<Self> {
        Rc::new(Self { budget, patience, prices, limiters: RefCell::default(), halt: SetOnce::new() })
    }

    pub(super) fn open(
        self: &Rc<Self>,
        name: &ModelName,
        settings: RoleSettings,
        environment: &Environment,
    ) -> Result<Model, String> {
        let endpoint = name.endpoint(environment)?;
        let price = self.prices.get(&name.to_string()).copied().or(settings.price).or(endpoint.list_price);
        let price = price.map(|price| price.with_discount_of(name.vendor_price()));
        if price.is_none() && self.budget.max_cost.is_some() {
            return Err(format!(
                "--max-cost needs the price of {name}; give it with --price {name}=INPUT/OUTPUT, in US dollars per million tokens"
            ));
        }
        let limiter = self
            .limiters
            .borrow_mut()
            .entry(endpoint.base_url.origin())
            .or_insert_with(|| Rc::new(Limiter::new()))
            .clone();
        Ok(Model {
            transport: Transport::new(&endpoint, name.to_string())?,
            name: name.clone(),
            run: self.clone(),
            endpoint,
            settings,
            price,
            limiter,
        })
    }
}

pub struct Model {
    pub name: ModelName,
    endpoint: Endpoint,
    settings: RoleSettings,
    price: Option<Price>,
    transport: Transport,
    limiter: Rc<Limiter>,
    run: Rc<Models>,
}

/// What a request shares with the trial that makes it.
#[derive(Clone, Copy)]
pub struct Asker<'a> {
    /// Grows by what the request takes, whether or not it works.
    pub used: &'a Cell<Usage>,
    pub clock: &'a Clock,
    pub fallbacks: &'a RefCell<Vec<Fallback>>,
    pub on_notice: &'a dyn Fn(String),
}

impl Model {
    pub fn dialect(&self) -> Dialect {
        self.endpoint.dialect
    }

    pub async fn ask(&self, request: Request<'_>, asker: Asker<'_>) -> Result<Reply, ModelError> {
        let _asking = asker.clock.asking();
        match self.ask_as_it_allows(request, asker).await {
            Err(ModelError::Fatal(why) | ModelError::NotFound(why)) => {
                let _ = self.run.halt.set(why.clone());
                Err(ModelError::Fatal(why))
            }
            outcome => outcome,
        }
    }

    /// A model that turns down a schema or an attachment is asked without it for the rest of the trial.
    async fn ask_as_it_allows(&self, request: Request<'_>, asker: Asker<'_>) -> Result<Reply, ModelError> {
        let model = self.name.to_string();
        let plain = Request { schema: None, ..request };
        let was_refused =
            |extra| asker.fallbacks.borrow().iter().any(|known| known.model == model && known.extra == extra);
        let extra = match Extra::of(request) {
            Some(extra) if !was_refused(extra) => extra,
            _ => return self.send(plain, false, asker).await,
        };
        let refusal = match self.send(request, true, asker).await {
            Err(error) if extra.may_cause(&error) => error,
            outcome => return outcome,
        };
        let reply = self.send(plain, false, asker).await?;
        let fallback = Fallback { model, extra, refusal };
        (asker.on_notice)(fallback.to_string());
        asker.fallbacks.borrow_mut().push(fallback);
        Ok(reply)
    }

    async fn send(&self, request: Request<'_>, with_media: bool, asker: Asker<'_>) -> Result<Reply, ModelError> {
        let order = EncodeParams {
            endpoint: &self.endpoint,
            model: &self.name.name,
            settings: &self.settings,
            request,
            with_media,
        };
        let body = self.endpoint.api.encode(order);
        let attempt = async || self.attempt(request, &body, asker.used).await;
        let mut reply = retry::persist(self.run.patience, &self.limiter, asker.clock, asker.on_notice, attempt).await?;
        if reply.is_cut_off {
            match request.max_tokens {
                Some(wanted) if order.max_tokens() != Some(wanted) => return Err(ModelError::CutOff),
                Some(wanted) if reply.text.is_empty() => return Err(ModelError::NoRoomToAnswer(wanted)),
                Some(_) => {}
                None => return Err(ModelError::CutOff),
            }
        }
        name_calls(&mut reply, request);
        Ok(reply)
    }

    async fn attempt(&self, request: Request<'_>, body: &Value, used: &Cell<Usage>) -> Result<Reply, AttemptError> {
        if let Some(why) = self.run.halt.get() {
            return Err(ModelError::Fatal(why.clone()).into());
        }
        self.run.budget.allows_more()?;
        let started = Instant::now();
        let answer = self.transport.post(body).await?;
        let mut usage = Usage { seconds: started.elapsed().as_secs_f64(), ..self.endpoint.api.usage(&answer) };
        usage.cost_usd = self.price.and_then(|price| price.of(&usage, api::cache_writes(&answer)));
        tracing::debug!(model = %self.name, tokens = usage.tokens(), seconds = usage.seconds, "a model answered");
        self.run.budget.spend(usage);
        let mut total = used.get();
        total += usage;
        used.set(total);
        let is_ollama = self.endpoint.is_ollama || answer["system_fingerprint"] == "fp_ollama";
        truncation::check(request, &usage, is_ollama)?;
        self.endpoint.api.decode(&answer)
    }
}

/// Some services send empty or repeated ids, and then refuse them in the history.
fn name_calls(reply: &mut Reply, request: Request) {
    let earlier = request
        .messages
        .iter()
        .filter_map(|message| if let Message::Assistant(reply) = message { Some(&reply.calls) } else { None });
    let mut taken: HashSet<String> = earlier.flatten().map(|call| call.id.clone()).collect();
    for call in &mut reply.calls {
        let mut number = taken.len();
        while call.id.is_empty() || !taken.insert(call.id.clone()) {
            // Nine letters and digits suit even the strictest of them.
            call.id = format!("call{number:05}");
            number += 1;
        }
        request.tools.inspect(|offer| offer.restore(call));
    }
}
