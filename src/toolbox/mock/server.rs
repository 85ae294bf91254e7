//! The mock as an MCP server.

use std::borrow::Cow;
use std::sync::Arc;

use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, GetPromptRequestParams, GetPromptResponse,
    GetPromptResult, Implementation, InitializeRequestParams, InitializeResult, ListPromptsResult,
    ListResourceTemplatesResult, ListResourcesResult, ListToolsResult, PaginatedRequestParams, ProtocolVersion,
    ReadResourceRequestParams, ReadResourceResponse, ReadResourceResult, ServerCapabilities, ServerConfig, Tool,
};
use rmcp::service::RequestContext;
use rmcp::{ErrorData, RoleServer, ServerHandler};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::answers::Mock;
use crate::toolbox::exact;

type Context = RequestContext<RoleServer>;
type Page = Option<PaginatedRequestParams>;

#[derive(Clone)]
pub struct MockServer {
    mock: Arc<Mock>,
}

/// All come on one page. One that was recorded malformed is left out.
fn items<T: DeserializeOwned>(listed: &[Value], page: &Page) -> Result<Vec<T>, ErrorData> {
    match page.as_ref().and_then(|page| page.cursor.as_ref()) {
        Some(_) => Err(ErrorData::invalid_params("there is no such cursor", None)),
        None => Ok(listed.iter().filter_map(|item| typed(item).ok()).collect()),
    }
}

/// A number of the protocol's own, such as a priority, has to be an ordinary one.
fn typed<T: DeserializeOwned>(recorded: &Value) -> serde_json::Result<T> {
    T::deserialize(recorded).or_else(|_| {
        let mut rounded = recorded.clone();
        for (key, field) in rounded.as_object_mut().into_iter().flatten() {
            if key != "structuredContent" {
                exact::round(field);
            }
        }
        serde_json::from_value(rounded)
    })
}

impl MockServer {
    pub fn new(mock: Mock) -> Self {
        Self { mock: Arc::new(mock) }
    }

    async fn answer<T: DeserializeOwned>(&self, method: &str, subject: &str, arguments: Value) -> Result<T, ErrorData> {
        let mut result = match self.mock.answer(method, subject, &arguments).await {
            Ok(result) => result,
            Err(error) => return Err(typed(&error).unwrap_or_else(malformed)),
        };
        if let Some(fields) = result.as_object_mut() {
            // These belong to the revision that was spoken then.
            fields.retain(|key, _| !["_meta", "ttlMs", "cacheScope"].contains(&key.as_str()));
            fields.insert("resultType".to_owned(), "complete".into());
        }
        typed(&result).map_err(malformed)
    }
}

fn malformed(error: serde_json::Error) -> ErrorData {
    ErrorData::internal_error(format!("the recorded answer is malformed: {error}"), None)
}

impl ServerHandler for MockServer {
    fn get_info(&self) -> ServerConfig {
        let recording = &self.mock.recording;
        let mut capabilities = ServerCapabilities::builder().enable_tools().build();
        capabilities.resources =
            (!recording.resources.is_empty() || !recording.resource_templates.is_empty()).then(Default::default);
        capabilities.prompts = (!recording.prompts.is_empty()).then(Default::default);
        let name = format!("{} (mock)", recording.server_name.as_deref().unwrap_or("server"));
        let mut config =
            ServerConfig::new(capabilities).with_server_info(Implementation::new(name, env!("CARGO_PKG_VERSION")));
        config.instructions.clone_from(&recording.instructions);
        config
    }

    /// 2025-03-26 alone demands batches, which rmcp does not take.
    fn supported_protocol_versions(&self) -> Cow<'static, [ProtocolVersion]> {
        ProtocolVersion::KNOWN_VERSIONS
            .iter()
            .filter(|version| **version != ProtocolVersion::V_2025_03_26)
            .cloned()
            .collect()
    }

    /// A client of that revision knows the one before it, and none after it.
    async fn initialize(
        &self,
        mut request: InitializeRequestParams,
        context: Context,
    ) -> Result<InitializeResult, ErrorData> {
        if request.protocol_version == ProtocolVersion::V_2025_03_26 {
            request.protocol_version = ProtocolVersion::V_2024_11_05;
        }
        context.peer.set_peer_info(request.clone());
        self.negotiate_initialize(&request)
    }

    async fn list_tools(&self, page: Page, _: Context) -> Result<ListToolsResult, ErrorData> {
        items(&self.mock.recording.tools, &page).map(ListToolsResult::with_all_items)
    }

    /// rmcp holds the headers of a call to the tool's schema.
    fn get_tool(&self, name: &str) -> Option<Tool> {
        typed(self.mock.recording.tools.iter().find(|tool| tool["name"] == name)?).ok()
    }

    async fn list_resources(&self, page: Page, _: Context) -> Result<ListResourcesResult, ErrorData> {
        items(&self.mock.recording.resources, &page).map(ListResourcesResult::with_all_items)
    }

    async fn list_resource_templates(&self, page: Page, _: Context) -> Result<ListResourceTemplatesResult, ErrorData> {
        items(&self.mock.recording.resource_templates, &page).map(ListResourceTemplatesResult::with_all_items)
    }

    async fn list_prompts(&self, page: Page, _: Context) -> Result<ListPromptsResult, ErrorData> {
        items(&self.mock.recording.prompts, &page).map(ListPromptsResult::with_all_items)
    }

    async fn call_tool(&self, request: CallToolRequestParams, _: Context) -> Result<CallToolResponse, ErrorData> {
        self.answer::<CallToolResult>(
            "tools/call",
            &request.name,
            json!(request.arguments.unwrap_or_default()),
        )
        .await
        .map(Into::into)
    }

    async fn read_resource(
        &self,
        request: ReadResourceRequestParams,
        _: Context,
    ) -> Result<ReadResourceResponse, ErrorData> {
        self.answer::<ReadResourceResult>("resources/read", &request.uri, Value::Null)
            .await
            .map(Into::into)
    }

    async fn get_prompt(&self, request: GetPromptRequestParams, _: Context) -> Result<GetPromptResponse, ErrorData> {
        self.answer::<GetPromptResult>(
            "prompts/get",
            &request.name,
            json!(request.arguments.unwrap_or_default()),
        )
        .await
        .map(Into::into)
    }
}
