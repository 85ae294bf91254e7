//! Live models, and what all of them share within a run.

use std::cell::{Cell, RefCell};
use std::collections::{HashMap, HashSet};
use std::rc::Rc;
use std::time::Instant;

use tokio::sync::SetOnce;

use super::api::Order;
use super::limiter::Limiter;
use super::provider::Endpoint;
use super::retry::{self, Patience};
use super::tools::Dialect;
use super::transport::Transport;
use super::{Budget, Message, ModelError, ModelName, Price, Reply, Request, RoleSettings, Usage};
use crate::environment::Environment;

pub struct Models {
    pub budget: Budget,
    patience: Patience,
    prices: HashMap<String, Price>,
    limiters: RefCell<HashMap<url::Origin, Rc<Limiter>>>,
    /// Why no model can be asked any more.
    pub halt: SetOnce<String>,
}

impl Models {
    pub fn new(patience: Patience, budget: Budget, prices: HashMap<String, Price>) -> Rc<Self> {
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
            takes_schemas: Cell::new(true),
            takes_media: Cell::new(true),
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
    takes_schemas: Cell<bool>,
    takes_media: Cell<bool>,
}

impl Model {
    pub fn dialect(&self) -> Dialect {
        self.endpoint.dialect
    }

    /// Asks the model, and adds what that took to `used` whether or not it worked.
    pub async fn ask(
        &self,
        request: Request<'_>,
        used: &Cell<Usage>,
        tell: &dyn Fn(String),
    ) -> Result<Reply, ModelError> {
        let outcome = self.ask_as_it_allows(request, used, tell).await;
        if let Err(ModelError::Fatal(why)) = &outcome {
            let _ = self.run.halt.set(why.clone());
        }
        outcome
    }

    /// A model that turns down a schema or an attachment is asked without them from then on.
    async fn ask_as_it_allows(
        &self,
        mut request: Request<'_>,
        used: &Cell<Usage>,
        tell: &dyn Fn(String),
    ) -> Result<Reply, ModelError> {
        let has_media = |message: &Message| matches!(message, Message::Results(results) if results.iter().any(|result| !result.media.is_empty()));
        let with_media = self.takes_media.get() && request.messages.iter().any(has_media);
        request.schema = request.schema.filter(|_| self.takes_schemas.get());
        let (why, ability, lesson) = match self.send(request, with_media, used, tell).await {
            Err(ModelError::Rejected(why)) if request.schema.is_some() => {
                (why, &self.takes_schemas, "structured output, so the prompt alone describes the answer")
            }
            Err(ModelError::Rejected(why)) if with_media => {
                (why, &self.takes_media, "images or audio, so it gets their descriptions")
            }
            outcome => return outcome,
        };
        let reply = self.send(Request { schema: None, ..request }, false, used, tell).await?;
        if ability.replace(false) {
            tell(format!("{} does not take {lesson} ({why})", self.name));
        }
        Ok(reply)
    }

    async fn send(
        &self,
        request: Request<'_>,
        with_media: bool,
        used: &Cell<Usage>,
        tell: &dyn Fn(String),
    ) -> Result<Reply, ModelError> {
        let api = self.endpoint.api;
        let body = api.encode(Order {
            endpoint: &self.endpoint,
            model: &self.name.name,
            settings: &self.settings,
            request,
            with_media,
        });
        let attempt = async || {
            if let Some(why) = self.run.halt.get() {
                return Err(ModelError::Fatal(why.clone()).into());
            }
            self.run.budget.allows_more()?;
            let started = Instant::now();
            let answer = self.transport.post(&body).await?;
            let mut usage = Usage { seconds: started.elapsed().as_secs_f64(), ..api.usage(&answer) };
            usage.cost_usd = self.price.and_then(|price| price.of(&usage));
            tracing::debug!(model = %self.name, tokens = usage.tokens(), seconds = usage.seconds, "a model answered");
            self.run.budget.spend(usage);
            usage += used.get();
            used.set(usage);
            api.decode(answer)
        };
        let mut reply = retry::persist(self.run.patience, &self.limiter, tell, attempt).await?;
        name_calls(&mut reply, request);
        Ok(reply)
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
