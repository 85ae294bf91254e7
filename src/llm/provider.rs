//! Providers, their settings in the environment, and the models whose prices are known.

use std::fmt;

use reqwest::header::{HeaderMap, HeaderValue};
use url::Url;

use super::Price;
use super::api::Api;
use super::tools::Dialect;
use crate::util::environment::Environment;
use crate::util::{net, secrets, text};

pub struct Provider {
    name: &'static str,
    /// `None` chooses by the address.
    api: Option<Api>,
    dialect: Dialect,
    /// Empty where there is no usual address.
    base_url: &'static str,
    base_url_variable: &'static str,
    /// What stands between that address and the API's own paths.
    path: &'static str,
    key_variables: &'static [&'static str],
}

const OPENAI: Provider = Provider {
    name: "openai",
    api: None,
    dialect: Dialect::OpenAi,
    base_url: "https://api.openai.com/v1",
    base_url_variable: "OPENAI_BASE_URL",
    path: "",
    key_variables: &["OPENAI_API_KEY"],
};

const fn compatible(
    name: &'static str,
    base_url: &'static str,
    base_url_variable: &'static str,
    key_variables: &'static [&'static str],
) -> Provider {
    Provider { name, api: Some(Api::Chat), base_url, base_url_variable, key_variables, ..OPENAI }
}

static PROVIDERS: [Provider; 10] = [
    OPENAI,
    Provider { name: "openai-chat", api: Some(Api::Chat), ..OPENAI },
    Provider { name: "openai-responses", api: Some(Api::Responses), ..OPENAI },
    Provider {
        name: "anthropic",
        api: Some(Api::Messages),
        dialect: Dialect::Anthropic,
        base_url: "https://api.anthropic.com",
        base_url_variable: "ANTHROPIC_BASE_URL",
        path: "/v1",
        key_variables: &["ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"],
    },
    Provider {
        name: "azure",
        api: Some(Api::Responses),
        base_url: "",
        base_url_variable: "AZURE_OPENAI_ENDPOINT",
        path: "/openai/v1",
        key_variables: &["AZURE_OPENAI_API_KEY"],
        ..OPENAI
    },
    Provider {
        dialect: Dialect::Gemini,
        ..compatible(
            "gemini",
            "https://generativelanguage.googleapis.com/v1beta/openai",
            "GEMINI_BASE_URL",
            &["GEMINI_API_KEY", "GOOGLE_API_KEY"],
        )
    },
    compatible("openrouter", "https://openrouter.ai/api/v1", "OPENROUTER_BASE_URL", &["OPENROUTER_API_KEY"]),
    Provider { path: "/v1", ..compatible("ollama", "http://localhost:11434", "OLLAMA_BASE_URL", &["OLLAMA_API_KEY"]) },
    Provider {
        path: "/v1",
        ..compatible("llamacpp", "http://localhost:8080", "LLAMACPP_BASE_URL", &["LLAMACPP_API_KEY"])
    },
    Provider { path: "/v1", ..compatible("vllm", "http://localhost:8000", "VLLM_BASE_URL", &["VLLM_API_KEY"]) },
];

/// The model for whichever of these providers has a key, in this order.
const DEFAULT_MODELS: [&str; 4] = [
    "openai/gpt-6.1-terra",
    "anthropic/claude-sonnet-5-6",
    "gemini/gemini-3.8-flash",
    "openrouter/openai/gpt-6.1-terra",
];

/// List prices of December 2026 at the vendors' own addresses: input, output and cached input.
const PRICES: [(&str, f64, f64, f64); 10] = [
    ("gpt-6.1-terra", 1.0, 5.0, 0.05),
    ("gpt-6.2-sol", 2.0, 10.0, 0.1),
    ("gpt-6-luna", 0.1, 0.5, 0.01),
    ("gpt-6.2-astra", 8.0, 40.0, 0.4),
    ("claude-sonnet-5-6", 2.0, 10.0, 0.1),
    ("claude-haiku-5-5", 0.1, 0.5, 0.01),
    ("claude-opus-5-6", 4.0, 20.0, 0.2),
    ("gemini-3.8-flash", 0.75, 3.75, 0.075),
    ("gemini-3.5-flash-lite", 0.3, 2.5, 0.03),
    ("gemini-3.1-pro-preview", 2.0, 12.0, 0.2),
];

/// Whether a variable holds the key to a model, which a server under test has no need of.
pub fn is_model_key(variable: &str) -> bool {
    let is_of =
        |provider: &Provider| provider.key_variables.contains(&variable) || provider.headers_variable() == variable;
    variable == "OPENAI_ADMIN_KEY" || PROVIDERS.iter().any(is_of)
}

/// The model to use when none is named, and the variable that decided it.
pub fn default_model(environment: &Environment) -> Result<Option<(ModelName, &'static str)>, String> {
    if let Some(name) = environment.setting("MCP_T_MODEL") {
        return Ok(Some((
            ModelName::parse(name).map_err(|why| format!("MCP_T_MODEL cannot be `{name}`: {why}"))?,
            "MCP_T_MODEL",
        )));
    }
    let mut defaults = DEFAULT_MODELS.into_iter().filter_map(|name| ModelName::parse(name).ok());
    Ok(defaults.find_map(|model| model.provider.key(environment).map(|(variable, _)| (model, variable))))
}

pub fn ways_to_set_a_model() -> &'static str {
    "set one of these:\n\
     - a key: OPENAI_API_KEY, ANTHROPIC_API_KEY, GEMINI_API_KEY or OPENROUTER_API_KEY\n\
     - a model: --model or --judge-model PROVIDER/NAME, MCP_T_MODEL, or `models` in the suite; ollama/NAME and llamacpp/NAME need no key\n\
     - any compatible service: OPENAI_BASE_URL with --model openai/NAME\n\
     - replies recorded earlier: --replay DIR"
}

impl Provider {
    /// Such as `OPENAI_CUSTOM_HEADERS`.
    fn headers_variable(&self) -> String {
        self.key_variables[0].replace("_API_KEY", "_CUSTOM_HEADERS")
    }

    fn key<'a>(&self, environment: &'a Environment) -> Option<(&'static str, &'a str)> {
        self.key_variables.iter().find_map(|variable| Some((*variable, environment.setting(variable)?)))
    }
}

/// `PROVIDER/NAME`.
#[derive(Clone)]
pub struct ModelName {
    provider: &'static Provider,
    pub name: String,
}

impl fmt::Display for ModelName {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}/{}", self.provider.name, self.name)
    }
}

/// How to reach one model.
pub struct Endpoint {
    pub api: Api,
    pub dialect: Dialect,
    pub base_url: Url,
    pub headers: HeaderMap,
    /// Where the key came from, or should have.
    pub key_variable: &'static str,
    /// OpenAI's own models refuse `max_tokens`, and most others know nothing else.
    pub is_openai_itself: bool,
    pub is_ollama: bool,
    /// The list price, if this is the vendor's own address.
    pub list_price: Option<Price>,
}

impl ModelName {
    pub fn parse(written: &str) -> Result<Self, String> {
        let names = || PROVIDERS.iter().map(|provider| provider.name);
        let Some((provider, name)) = written.split_once('/').filter(|(_, name)| !name.trim().is_empty()) else {
            let likely = [("claude", "anthropic"), ("gemini", "gemini")]
                .into_iter()
                .find(|(start, _)| written.starts_with(start));
            let (example, all) =
                (likely.map_or("openai", |(_, provider)| provider), names().collect::<Vec<_>>().join(", "));
            return Err(format!(
                "write PROVIDER/NAME, such as {example}/{}; the providers are {all}",
                written.trim_end_matches('/')
            ));
        };
        let wanted = provider.trim().to_lowercase().replace("llama.cpp", "llamacpp");
        let found = PROVIDERS.iter().find(|provider| provider.name == wanted);
        let provider =
            found.ok_or_else(|| format!("`{provider}` is not a provider; {}", text::suggest(&wanted, names())))?;
        Ok(Self { provider, name: name.trim().to_owned() })
    }

    /// What the model costs at its vendor, also where a gateway names it `VENDOR/NAME`.
    pub(super) fn vendor_price(&self) -> Option<Price> {
        let name = self.name.rsplit('/').next()?;
        let &(_, input, output, cached) = PRICES.iter().find(|(listed, ..)| *listed == name)?;
        Some(Price { input, output, cached_input: Some(cached) })
    }

    pub(super) fn endpoint(&self, environment: &Environment) -> Result<Endpoint, String> {
        let Provider { base_url_variable, path, .. } = *self.provider;
        let written = environment.setting(base_url_variable).unwrap_or(self.provider.base_url).trim_end_matches('/');
        if written.is_empty() {
            return Err(format!("{self} needs {base_url_variable}"));
        }
        secrets::add_from_url(written);
        let mut base_url =
            net::parse_url(written).map_err(|why| format!("{base_url_variable} is not usable: {why}"))?;
        base_url.set_path(&format!("{}{path}", base_url.path().trim_end_matches('/').trim_end_matches(path)));
        let usual_host = Url::parse(self.provider.base_url).ok().filter(|usual| !net::is_loopback(usual));
        let is_vendor = usual_host.is_some_and(|usual| usual.host() == base_url.host());
        let is_openai_itself = base_url.host_str().is_some_and(|host| host.ends_with("api.openai.com"));
        let key = self.provider.key(environment);
        if key.is_none() && (is_vendor || self.provider.base_url.is_empty()) {
            return Err(format!("{self} needs a key: set {}", self.provider.key_variables.join(" or ")));
        }
        let api = self.provider.api.unwrap_or(if is_openai_itself { Api::Responses } else { Api::Chat });
        let mut headers = headers(api, key, is_openai_itself, environment)?;
        let variable = self.provider.headers_variable();
        if let Some(written) = environment.setting(&variable) {
            headers.extend(super::headers::parse(&variable, written).map_err(|error| error.to_string())?);
        }
        // Gateways hand a tool's schema on to Gemini as it is.
        let is_gemini = self.name.starts_with("google/gemini");
        Ok(Endpoint {
            api,
            dialect: if is_gemini { Dialect::Gemini } else { self.provider.dialect },
            headers,
            key_variable: key.map_or(self.provider.key_variables[0], |(variable, _)| variable),
            base_url,
            is_openai_itself,
            is_ollama: self.provider.name == "ollama",
            list_price: if is_vendor && !self.name.contains('/') { self.vendor_price() } else { None },
        })
    }
}

fn headers(
    api: Api,
    key: Option<(&str, &str)>,
    is_openai_itself: bool,
    environment: &Environment,
) -> Result<HeaderMap, String> {
    let mut headers = HeaderMap::new();
    let mut add = |header: &'static str, variable: &str, value: &str| {
        let mut value = HeaderValue::from_str(value)
            .map_err(|_| format!("{variable} holds a line break or another character that no key has"))?;
        value.set_sensitive(true);
        headers.insert(header, value);
        Ok::<_, String>(())
    };
    match key {
        Some((variable @ "ANTHROPIC_API_KEY", key)) => add("x-api-key", variable, key)?,
        Some((variable, key)) => add("authorization", variable, &format!("Bearer {key}"))?,
        None => {}
    }
    for (header, variable) in [("openai-organization", "OPENAI_ORG_ID"), ("openai-project", "OPENAI_PROJECT_ID")] {
        if let Some(value) = environment.setting(variable).filter(|_| is_openai_itself) {
            add(header, variable, value)?;
        }
    }
    if api == Api::Messages {
        headers.insert("anthropic-version", HeaderValue::from_static("2023-06-01"));
    }
    Ok(headers)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn endpoint(model: &str, variables: &[(&str, &str)]) -> Endpoint {
        ModelName::parse(model).unwrap().endpoint(&Environment::of(variables)).unwrap()
    }

    #[test]
    fn openai_itself_gets_responses_a_price_and_the_organisation() {
        let variables =
            [("OPENAI_API_KEY", "k"), ("OPENAI_ORG_ID", "org"), ("OPENAI_BASE_URL", "http://127.0.0.1:1/v1/")];
        let (own, other) = (endpoint("openai/gpt-6-luna", &variables[..2]), endpoint("openai/gpt-6-luna", &variables));
        assert!(
            own.api == Api::Responses && own.list_price.is_some() && own.headers.contains_key("openai-organization")
        );
        assert!(
            other.api == Api::Chat && other.list_price.is_none() && !other.headers.contains_key("openai-organization")
        );
    }

    #[test]
    fn local_presets_need_no_key_and_take_an_address_with_or_without_v1() {
        assert_eq!(endpoint("ollama/qwen3:8b", &[]).base_url.as_str(), "http://localhost:11434/v1");
        assert_eq!(
            endpoint("vllm/a/b", &[("VLLM_BASE_URL", "http://127.0.0.1:1/v1")]).base_url.as_str(),
            "http://127.0.0.1:1/v1"
        );
    }
}
