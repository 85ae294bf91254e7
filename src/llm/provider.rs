//! The providers, and the environment variables that set each of them up.

use super::api::ModelApi;
use super::tools::SchemaDialect;
use crate::util::environment::Environment;

pub struct Provider {
    pub name: &'static str,
    /// `None` chooses by the address.
    pub api: Option<ModelApi>,
    pub dialect: SchemaDialect,
    /// Empty where there is no usual address.
    pub base_url: &'static str,
    pub base_url_variable: &'static str,
    /// What stands between that address and the API's own paths.
    pub path: &'static str,
    pub key_variables: &'static [&'static str],
}

#[derive(Clone, Copy)]
pub struct ApiKey<'a> {
    pub variable: &'static str,
    pub value: &'a str,
}

const OPENAI: Provider = Provider {
    name: "openai",
    api: None,
    dialect: SchemaDialect::OpenAi,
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
    Provider {
        name,
        api: Some(ModelApi::Chat),
        base_url,
        base_url_variable,
        key_variables,
        ..OPENAI
    }
}

pub static PROVIDERS: [Provider; 10] = [
    OPENAI,
    Provider {
        name: "openai-chat",
        api: Some(ModelApi::Chat),
        ..OPENAI
    },
    Provider {
        name: "openai-responses",
        api: Some(ModelApi::Responses),
        ..OPENAI
    },
    Provider {
        name: "anthropic",
        api: Some(ModelApi::Messages),
        dialect: SchemaDialect::Anthropic,
        base_url: "https://api.anthropic.com",
        base_url_variable: "ANTHROPIC_BASE_URL",
        path: "/v1",
        key_variables: &["ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"],
    },
    Provider {
        name: "azure",
        api: Some(ModelApi::Responses),
        base_url: "",
        base_url_variable: "AZURE_OPENAI_ENDPOINT",
        path: "/openai/v1",
        key_variables: &["AZURE_OPENAI_API_KEY"],
        ..OPENAI
    },
    Provider {
        dialect: SchemaDialect::Gemini,
        ..compatible(
            "gemini",
            "https://generativelanguage.googleapis.com/v1beta/openai",
            "GEMINI_BASE_URL",
            &["GEMINI_API_KEY", "GOOGLE_API_KEY"],
        )
    },
    compatible(
        "openrouter",
        "https://openrouter.ai/api/v1",
        "OPENROUTER_BASE_URL",
        &["OPENROUTER_API_KEY"],
    ),
    Provider {
        path: "/v1",
        ..compatible(
            "ollama",
            "http://localhost:11434",
            "OLLAMA_BASE_URL",
            &["OLLAMA_API_KEY"],
        )
    },
    Provider {
        path: "/v1",
        ..compatible(
            "llamacpp",
            "http://localhost:8080",
            "LLAMACPP_BASE_URL",
            &["LLAMACPP_API_KEY"],
        )
    },
    Provider {
        path: "/v1",
        ..compatible("vllm", "http://localhost:8000", "VLLM_BASE_URL", &["VLLM_API_KEY"])
    },
];

impl Provider {
    /// Such as `OPENAI_CUSTOM_HEADERS`.
    pub fn headers_variable(&self) -> String {
        self.key_variables[0].replace("_API_KEY", "_CUSTOM_HEADERS")
    }

    pub fn key<'a>(&self, environment: &'a Environment) -> Option<ApiKey<'a>> {
        self.key_variables.iter().find_map(|&variable| {
            Some(ApiKey {
                variable,
                value: environment.setting(variable)?,
            })
        })
    }

    fn reads_key_from(&self, variable: &str) -> bool {
        self.key_variables.contains(&variable) || self.headers_variable() == variable
    }
}

/// Whether a variable holds the key to a model, which a server under test has no need of.
pub fn is_model_key(variable: &str) -> bool {
    variable == "OPENAI_ADMIN_KEY" || PROVIDERS.iter().any(|provider| provider.reads_key_from(variable))
}

/// Whether a variable says where a provider's models are.
pub fn is_model_address(variable: &str) -> bool {
    PROVIDERS.iter().any(|provider| provider.base_url_variable == variable)
}
