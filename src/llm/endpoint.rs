//! How to reach one model: its address, its API, and the headers that carry the key.

use reqwest::header::{HeaderMap, HeaderValue};
use url::Url;

use super::api::{CacheMarks, ModelApi};
use super::headers;
use super::model_name::ModelName;
use super::price::Price;
use super::provider::ApiKey;
use super::setup_error::ModelSetupError;
use super::tools::SchemaDialect;
use crate::util::environment::Environment;
use crate::util::{net, secrets};

const OPENAI_ACCOUNT_HEADERS: [(&str, &str); 2] = [
    ("openai-organization", "OPENAI_ORG_ID"),
    ("openai-project", "OPENAI_PROJECT_ID"),
];

pub struct ModelEndpoint {
    pub api: ModelApi,
    pub dialect: SchemaDialect,
    pub base_url: Url,
    pub headers: HeaderMap,
    /// Where the key came from, or should have.
    pub key_variable: &'static str,
    pub is_openai_itself: bool,
    pub is_ollama: bool,
    pub cache_marks: Option<CacheMarks>,
}

impl ModelEndpoint {
    pub fn of(model: &ModelName, environment: &Environment) -> Result<Self, ModelSetupError> {
        let provider = model.provider;
        let base_url = base_url(model, environment)?;
        let is_openai_itself = base_url.host_str().is_some_and(|host| host.ends_with("api.openai.com"));
        let api = provider.api.unwrap_or(if is_openai_itself {
            ModelApi::Responses
        } else {
            ModelApi::Chat
        });

        let key = provider.key(environment);
        if key.is_none() && (is_vendor(model, &base_url) || provider.base_url.is_empty()) {
            return Err(ModelSetupError::NoKey {
                model: model.to_string(),
                variables: provider.key_variables,
            });
        }
        let mut headers = standard_headers(api, key, is_openai_itself, environment)?;
        let headers_variable = provider.headers_variable();
        if let Some(written) = environment.setting(&headers_variable) {
            headers.extend(headers::parse(&headers_variable, written)?);
        }

        // Gateways hand a tool's schema on to Gemini as it is.
        let is_gemini = model.name.starts_with("google/gemini");
        Ok(Self {
            api,
            dialect: if is_gemini {
                SchemaDialect::Gemini
            } else {
                provider.dialect
            },
            headers,
            key_variable: key.map_or(provider.key_variables[0], |key| key.variable),
            base_url,
            is_openai_itself,
            is_ollama: provider.name == "ollama",
            cache_marks: CacheMarks::of(provider.name, api, &model.name, is_openai_itself),
        })
    }
}

/// The model's list price, if it is asked at its vendor's own address. That takes no key.
pub fn list_price(model: &ModelName, environment: &Environment) -> Option<Price> {
    let base_url = base_url(model, environment).ok()?;
    if is_vendor(model, &base_url) && !model.name.contains('/') {
        Price::listed(&model.name)
    } else {
        None
    }
}

fn is_vendor(model: &ModelName, base_url: &Url) -> bool {
    Url::parse(model.provider.base_url).is_ok_and(|usual| !net::is_loopback(&usual) && usual.host() == base_url.host())
}

fn base_url(model: &ModelName, environment: &Environment) -> Result<Url, ModelSetupError> {
    let provider = model.provider;
    let variable = provider.base_url_variable;
    let written = environment
        .setting(variable)
        .unwrap_or(provider.base_url)
        .trim_end_matches('/');
    if written.is_empty() {
        return Err(ModelSetupError::NoAddress {
            model: model.to_string(),
            variable,
        });
    }
    secrets::add_from_url(written);
    let mut url = net::parse_url(written).map_err(|cause| ModelSetupError::BadAddress { variable, cause })?;
    // Users write the address with the provider's path or without it.
    let root = url.path().trim_end_matches('/').trim_end_matches(provider.path);
    url.set_path(&format!("{root}{}", provider.path));
    Ok(url)
}

fn standard_headers(
    api: ModelApi,
    key: Option<ApiKey>,
    is_openai_itself: bool,
    environment: &Environment,
) -> Result<HeaderMap, ModelSetupError> {
    let mut headers = HeaderMap::new();
    if let Some(ApiKey { variable, value }) = key {
        if variable == "ANTHROPIC_API_KEY" {
            headers.insert("x-api-key", sensitive(variable, value)?);
        } else {
            headers.insert("authorization", sensitive(variable, &format!("Bearer {value}"))?);
        }
    }
    if is_openai_itself {
        for (header, variable) in OPENAI_ACCOUNT_HEADERS {
            if let Some(value) = environment.setting(variable) {
                headers.insert(header, sensitive(variable, value)?);
            }
        }
    }
    if api == ModelApi::Messages {
        headers.insert("anthropic-version", HeaderValue::from_static("2023-06-01"));
    }
    Ok(headers)
}

fn sensitive(variable: &'static str, value: &str) -> Result<HeaderValue, ModelSetupError> {
    let mut value = HeaderValue::from_str(value).map_err(|_| ModelSetupError::BadKey { variable })?;
    value.set_sensitive(true);
    Ok(value)
}

#[cfg(test)]
mod tests {
    use super::*;

    const ACCOUNT: [(&str, &str); 2] = [("OPENAI_API_KEY", "k"), ("OPENAI_ORG_ID", "org")];

    fn endpoint(model: &str, variables: &[(&str, &str)]) -> ModelEndpoint {
        ModelEndpoint::of(&ModelName::parse(model).unwrap(), &Environment::of(variables)).unwrap()
    }

    fn has_price(model: &str, variables: &[(&str, &str)]) -> bool {
        list_price(&ModelName::parse(model).unwrap(), &Environment::of(variables)).is_some()
    }

    #[test]
    fn openai_itself_gets_responses_a_price_and_the_organisation() {
        let openai = endpoint("openai/gpt-6-luna", &ACCOUNT);
        assert!(openai.api == ModelApi::Responses);
        assert!(has_price("openai/gpt-6-luna", &[]));
        assert!(openai.headers.contains_key("openai-organization"));
    }

    #[test]
    fn another_address_gets_none_of_them() {
        let variables = [ACCOUNT[0], ACCOUNT[1], ("OPENAI_BASE_URL", "http://127.0.0.1:1/v1/")];
        let other = endpoint("openai/gpt-6-luna", &variables);
        assert!(other.api == ModelApi::Chat);
        assert!(!has_price("openai/gpt-6-luna", &variables));
        assert!(!other.headers.contains_key("openai-organization"));
    }

    #[test]
    fn local_presets_need_no_key_and_take_an_address_with_or_without_v1() {
        assert_eq!(
            endpoint("ollama/qwen3:8b", &[]).base_url.as_str(),
            "http://localhost:11434/v1"
        );
        let vllm = endpoint("vllm/a/b", &[("VLLM_BASE_URL", "http://127.0.0.1:1/v1")]);
        assert_eq!(vllm.base_url.as_str(), "http://127.0.0.1:1/v1");
    }
}
