//! An MCP server whose `create_request` tool has other fields for each user, as an upstream API dictates.
//!
//!     per_user upstream PORT
//!     per_user serve PORT UPSTREAM_URL
//!
//! `suites/per-user-tools.yaml` tests it. The variable `FAULT` breaks it in one way, to show that the suite notices.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use axum::http::request::Parts;
use axum::http::{HeaderMap, StatusCode};
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, ListToolsResult, PaginatedRequestParams,
    ServerCapabilities, ServerConfig, Tool,
};
use rmcp::service::RequestContext;
use rmcp::transport::streamable_http_server::session::local::LocalSessionManager;
use rmcp::transport::{StreamableHttpServerConfig, StreamableHttpService};
use rmcp::{ErrorData, RoleServer, ServerHandler};
use serde_json::{Value, json};

const UPSTREAM_DELAY: Duration = Duration::from_millis(800);

fn has_fault(name: &str) -> bool {
    std::env::var("FAULT").is_ok_and(|fault| fault == name)
}

/// The upstream API: the form that a user may fill in.
async fn form(headers: HeaderMap) -> Result<axum::Json<Value>, StatusCode> {
    tokio::time::sleep(UPSTREAM_DELAY).await;
    let text = json!({"type": "string"});
    let priority = json!({"type": "string", "enum": ["low", "medium", "high"]});
    let fields = match headers.get("authorization").and_then(|value| value.to_str().ok()) {
        _ if has_fault("all-fields") => {
            json!({"subject": text, "requester": text, "description": text, "priority": priority, "category": text})
        }
        Some("Bearer test-token-user-a") => json!({"subject": text, "requester": text, "description": text}),
        Some("Bearer test-token-user-b") => json!({"subject": text, "priority": priority, "category": text}),
        _ => return Err(StatusCode::UNAUTHORIZED),
    };
    Ok(axum::Json(
        json!({"type": "object", "properties": fields, "required": ["subject"]}),
    ))
}

#[derive(Clone)]
struct Desk {
    upstream: String,
    client: reqwest::Client,
    forms: Arc<Mutex<HashMap<String, Value>>>,
}

impl Desk {
    /// The schema of the caller's `create_request`, if they get one.
    async fn form_for(&self, context: &RequestContext<RoleServer>) -> Result<Option<Value>, ErrorData> {
        let header = context
            .extensions
            .get::<Parts>()
            .and_then(|request| request.headers.get("authorization")?.to_str().ok());
        let Some(token) = header
            .and_then(|header| header.strip_prefix("Bearer "))
            .or(has_fault("default-user").then_some("test-token-user-a"))
        else {
            eprintln!("No auth token found - returning only static tools");
            return Ok(None);
        };
        let key = if has_fault("shared-cache") { "" } else { token };
        let cached = self.forms.lock().unwrap().get(key).cloned();
        if cached.is_some() && !has_fault("no-cache") {
            eprintln!("Using cached tools for user");
            if has_fault("slow-cache") {
                tokio::time::sleep(UPSTREAM_DELAY).await;
            }
            return Ok(cached);
        }
        eprintln!("Generating new tools for user");
        match async {
            self.client
                .get(&self.upstream)
                .bearer_auth(token)
                .send()
                .await?
                .error_for_status()?
                .json::<Value>()
                .await
        }
        .await
        {
            Ok(form) => {
                self.forms.lock().unwrap().insert(key.to_owned(), form.clone());
                Ok(Some(form))
            }
            Err(error) if has_fault("no-fallback") => Err(ErrorData::internal_error(error.to_string(), None)),
            Err(error) => {
                eprintln!("Error generating dynamic tools: {error}\nFalling back to static tools only due to error");
                Ok(None)
            }
        }
    }
}

fn create_request(form: &Value, arguments: &Value) -> Result<Value, String> {
    if arguments["subject"].is_null() && !has_fault("no-required") {
        return Err("Missing required parameter: subject".to_owned());
    }
    for (name, value) in arguments.as_object().into_iter().flatten() {
        let is_unlisted = form["properties"][name]["enum"]
            .as_array()
            .is_some_and(|allowed| !allowed.contains(value));
        if is_unlisted && !has_fault("no-enum") {
            return Err(format!("Invalid enum value {value} for {name}"));
        }
    }
    let data = if has_fault("drops-arguments") {
        &json!({"subject": arguments["subject"]})
    } else {
        arguments
    };
    Ok(json!({
        "id": uuid::Uuid::new_v4().to_string(),
        "timestamp": jiff::Timestamp::now(),
        "status": "pending",
        "data": data,
    }))
}

impl ServerHandler for Desk {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        context: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        let numbers = json!({"type": "object", "properties": {"a": {"type": "number"}, "b": {"type": "number"}}});
        let fixed = [
            ("add", numbers.clone()),
            (
                "echo",
                json!({"type": "object", "properties": {"message": {"type": "string"}}}),
            ),
            ("multiply", numbers),
        ];
        let all = fixed
            .into_iter()
            .chain(self.form_for(&context).await?.map(|form| ("create_request", form)));
        Ok(ListToolsResult::with_all_items(
            all.map(|(name, schema)| Tool::new(name, name, schema.as_object().cloned().unwrap_or_default()))
                .collect(),
        ))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let arguments = Value::Object(request.arguments.unwrap_or_default());
        let [a, b] = ["a", "b"].map(|name| arguments[name].as_f64().unwrap_or_default());
        let outcome = match (&*request.name, self.form_for(&context).await?) {
            ("add", _) => Ok(json!({"result": a + b})),
            ("multiply", _) => Ok(json!({"result": a * b})),
            ("echo", _) => Ok(arguments),
            ("create_request", Some(form)) => create_request(&form, &arguments),
            (name, _) => return Err(ErrorData::invalid_params(format!("Unknown tool: {name}"), None)),
        };
        Ok(outcome
            .map_or_else(
                |why| CallToolResult::error(vec![ContentBlock::text(why)]),
                CallToolResult::structured,
            )
            .into())
    }
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let words: Vec<String> = std::env::args().skip(1).collect();
    let (port, router) = match &words.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["upstream", port] => (*port, axum::Router::new().fallback(form)),
        ["serve", port, upstream] => {
            #[allow(deprecated)]
            let _ = rustls::crypto::ring::default_provider().install_default();
            let client = reqwest::Client::builder().no_proxy().tls_certs_only([]).build()?;
            let desk = Desk {
                upstream: (*upstream).to_owned(),
                client,
                forms: Arc::default(),
            };
            let service = StreamableHttpService::new(
                move || Ok(desk.clone()),
                Arc::new(LocalSessionManager::default()),
                StreamableHttpServerConfig::default(),
            );
            (*port, axum::Router::new().nest_service("/mcp", service))
        }
        _ => return Err("usage: per_user upstream PORT | per_user serve PORT UPSTREAM_URL".into()),
    };
    Ok(axum::serve(
        tokio::net::TcpListener::bind(format!("127.0.0.1:{port}")).await?,
        router,
    )
    .await?)
}
