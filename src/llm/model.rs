//! Live models, and what all of them share within a run.

use std::cell::{Cell, RefCell};
use std::collections::{HashMap, HashSet};
use std::rc::Rc;
use std::time::Instant;

use serde_json::Value;
use tokio::sync::SetOnce;

use super::api::EncodeParams;
use super::budget::Budget;
use super::clock::Clock;
use super::endpoint::{self, ModelEndpoint};
use super::error::{AttemptError, Halt, ModelError};
use super::error_response::blames_temperature;
use super::fallback::{Extra, Fallback};
use super::limiter::Limiter;
use super::message::{Call, Message, Reply};
use super::model_name::ModelName;
use super::outgoing::OutgoingRequest;
use super::price::Price;
use super::provider_client::{ProviderClient, RequestBody};
use super::request::Request;
use super::retry::{self, RetryPolicy};
use super::role_settings::RoleSettings;
use super::setup_error::ModelSetupError;
use super::tools::SchemaDialect;
use super::truncation;
use crate::record::Usage;
use crate::util::environment::Environment;

/// What all models of a run share.
pub struct Models {
    pub budget: Budget,
    retry_policy: RetryPolicy,
    /// The prices that flags give, by model.
    prices: HashMap<String, Price>,
    limiters: RefCell<HashMap<url::Origin, Rc<Limiter>>>,
    /// Why no model can be asked any more.
    pub halt: SetOnce<Halt>,
}

impl Models {
    pub fn new(retry_policy: RetryPolicy, budget: Budget, prices: HashMap<String, Price>) -> Rc<Self> {
        Rc::new(Self {
            budget,
            retry_policy,
            prices,
            limiters: RefCell::default(),
            halt: SetOnce::new(),
        })
    }

    pub(super) fn open(
        self: &Rc<Self>,
        name: &ModelName,
        settings: RoleSettings,
        environment: &Environment,
    ) -> Result<Model, ModelSetupError> {
        let endpoint = ModelEndpoint::of(name, environment)?;
        let price = self.price_of(name, settings.price, environment);
        if price.is_none() && self.budget.max_cost.is_some() {
            return Err(ModelSetupError::NoPrice {
                model: name.to_string(),
            });
        }
        Ok(Model {
            name: name.clone(),
            client: ProviderClient::new(&endpoint, name.to_string())?,
            limiter: self.limiter_for(&endpoint),
            price,
            shared: self.clone(),
            endpoint,
            settings,
        })
    }

    /// A flag beats the suite, which beats the vendor's list.
    pub(super) fn price_of(
        &self,
        name: &ModelName,
        of_suite: Option<Price>,
        environment: &Environment,
    ) -> Option<Price> {
        let given = self.prices.get(&name.to_string()).copied().or(of_suite);
        let price = given.or_else(|| endpoint::list_price(name, environment))?;
        Some(price.with_discount_of(Price::listed(&name.name)))
    }

    fn limiter_for(&self, endpoint: &ModelEndpoint) -> Rc<Limiter> {
        let mut limiters = self.limiters.borrow_mut();
        limiters
            .entry(endpoint.base_url.origin())
            .or_insert_with(|| Rc::new(Limiter::new()))
            .clone()
    }
}

pub struct Model {
    pub name: ModelName,
    endpoint: ModelEndpoint,
    settings: RoleSettings,
    price: Option<Price>,
    client: ProviderClient,
    limiter: Rc<Limiter>,
    shared: Rc<Models>,
}

/// What a request shares with the trial that makes it.
#[derive(Clone, Copy)]
pub struct RequestContext<'a> {
    /// Grows by what the request takes, whether or not it works.
    pub usage: &'a Cell<Usage>,
    pub clock: &'a Clock,
    pub fallbacks: &'a RefCell<Vec<Fallback>>,
    pub on_notice: &'a dyn Fn(String),
}

impl Model {
    pub fn dialect(&self) -> SchemaDialect {
        self.endpoint.dialect
    }

    pub async fn ask(&self, request: &OutgoingRequest, context: RequestContext<'_>) -> Result<Reply, ModelError> {
        let _asking = context.clock.asking();
        let halt = match self.ask_with_fallback(request.as_request(), context).await {
            Err(ModelError::Fatal(halt)) => halt,
            // The request had no extras left to drop, so it is the model that is missing.
            Err(ModelError::NotFound { answer, url }) => Halt::WrongAddress { answer, url },
            outcome => return outcome,
        };
        // The first reason stays.
        let _ = self.shared.halt.set(halt.clone());
        Err(halt.into())
    }

    /// A model that turns down a schema or an attachment is asked without it for the rest of the trial.
    async fn ask_with_fallback(&self, request: Request<'_>, context: RequestContext<'_>) -> Result<Reply, ModelError> {
        let whole = self.encode_params(request);
        let plain = EncodeParams {
            request: Request {
                schema: None,
                ..request
            },
            with_media: false,
            ..whole
        };
        let extra = match Extra::of(request) {
            Some(extra) if !self.has_refused(extra, context) => extra,
            _ => return self.send_marked(plain, context).await,
        };
        let refusal = match self.send_marked(whole, context).await {
            Err(error) if extra.may_cause(&error) => error,
            outcome => return outcome,
        };
        let reply = self.send_marked(plain, context).await?;
        self.note_refusal(extra, refusal, context);
        Ok(reply)
    }

    /// Tells the provider what to cache. A gateway that turns that down is asked without it for the rest of the trial.
    async fn send_marked(&self, params: EncodeParams<'_>, context: RequestContext<'_>) -> Result<Reply, ModelError> {
        let api = self.endpoint.api;
        let mut body = api.encode(params);
        let marks = match self.endpoint.cache_marks {
            Some(marks) if marks.apply_to(params.request.reuse) && !self.has_refused(Extra::CacheMarks, context) => {
                marks
            }
            _ => return self.send(body, params, context).await,
        };
        marks.add(&mut body, api, params.request);
        let refusal = match self.send(body, params, context).await {
            Err(error) if Extra::CacheMarks.may_cause(&error) => error,
            outcome => return outcome,
        };
        let reply = self.send(api.encode(params), params, context).await?;
        self.note_refusal(Extra::CacheMarks, refusal, context);
        Ok(reply)
    }

    fn has_refused(&self, extra: Extra, context: RequestContext<'_>) -> bool {
        let fallbacks = context.fallbacks.borrow();
        fallbacks
            .iter()
            .any(|known| known.extra == extra && known.model == self.name.to_string())
    }

    fn note_refusal(&self, extra: Extra, refusal: ModelError, context: RequestContext<'_>) {
        let model = self.name.to_string();
        let fallback = Fallback { model, extra, refusal };
        (context.on_notice)(fallback.to_string());
        context.fallbacks.borrow_mut().push(fallback);
    }

    fn encode_params<'a>(&'a self, request: Request<'a>) -> EncodeParams<'a> {
        let token_limits = [request.max_tokens, self.settings.max_output_tokens];
        EncodeParams {
            model: &self.name.name,
            request,
            temperature: self.settings.temperature,
            reasoning_effort: self.settings.reasoning_effort.as_deref(),
            max_tokens: token_limits.into_iter().flatten().min(),
            with_media: true,
            is_openai_itself: self.endpoint.is_openai_itself,
        }
    }

    async fn send(
        &self,
        body: Value,
        params: EncodeParams<'_>,
        context: RequestContext<'_>,
    ) -> Result<Reply, ModelError> {
        let request = params.request;
        let body = RequestBody::of(body)?;
        let attempt = async || self.attempt(request, &body, context.usage).await;
        let policy = self.shared.retry_policy;
        let mut reply =
            match retry::with_retries(policy, &self.limiter, context.clock, context.on_notice, attempt).await {
                // To go on without it would be another test than the one that the suite asks for.
                Err(ModelError::Rejected(answer)) if params.temperature.is_some() && blames_temperature(&answer) => {
                    return Err(Halt::TemperatureRefused(answer).into());
                }
                outcome => outcome?,
            };
        if reply.is_cut_off {
            check_cut_off_reply(&reply, params)?;
        }
        give_unique_ids(&mut reply.calls, request.messages);
        if let Some(offer) = request.tools {
            for call in &mut reply.calls {
                offer.restore(call);
            }
        }
        Ok(reply)
    }

    async fn attempt(
        &self,
        request: Request<'_>,
        body: &RequestBody,
        total: &Cell<Usage>,
    ) -> Result<Reply, AttemptError> {
        if let Some(halt) = self.shared.halt.get() {
            return Err(halt.clone().into());
        }
        self.shared.budget.allows_more()?;
        let started = Instant::now();
        let answer = self.client.post(body).await?;

        let mut usage = self.endpoint.api.usage(&answer);
        usage.seconds = started.elapsed().as_secs_f64();
        usage.cost_usd = self.price.and_then(|price| price.cost_of(&usage));
        tracing::debug!(model = %self.name, tokens = usage.tokens(), seconds = usage.seconds, "a model answered");
        self.shared.budget.spend(usage);
        let mut sum = total.get();
        sum += usage;
        total.set(sum);

        let is_ollama = self.endpoint.is_ollama || answer["system_fingerprint"] == "fp_ollama";
        truncation::check(request, &usage, is_ollama)?;
        self.endpoint.api.decode(&answer)
    }
}

/// A reply may stop at a limit that the request asked for, as long as it has begun to answer.
fn check_cut_off_reply(reply: &Reply, params: EncodeParams) -> Result<(), ModelError> {
    let Some(wanted) = params.request.max_tokens else {
        return Err(ModelError::CutOff);
    };
    if params.max_tokens != Some(wanted) {
        return Err(ModelError::CutOff);
    }
    if reply.text.is_empty() {
        return Err(ModelError::NoRoomToAnswer(wanted));
    }
    Ok(())
}

/// Some services send empty or repeated ids, and then refuse them in the history.
fn give_unique_ids(calls: &mut [Call], history: &[Message]) {
    let mut taken = HashSet::new();
    for message in history {
        if let Message::Assistant(earlier) = message {
            taken.extend(earlier.calls.iter().map(|call| call.id.clone()));
        }
    }
    for call in calls {
        let mut number = taken.len();
        while call.id.is_empty() || !taken.insert(call.id.clone()) {
            // Nine letters and digits suit even the strictest of them.
            call.id = format!("call{number:05}");
            number += 1;
        }
    }
}
