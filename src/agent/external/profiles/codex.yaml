acp: codex-acp
install: npm install -g @agentclientprotocol/codex-acp@2.13.0
api_key_name: OPENAI_API_KEY
env:
  CODEX_HOME: ${AGENT_HOME}/.codex
  CODEX_CONFIG: {model: "${CODEX_MODEL:-}"}
  INITIAL_AGENT_MODE: read-only
  # No machine to work on. `apply_patch` is always on offer, and only this stops it from reading files.
  CODEX_EXEC_SERVER_URL: none
  NO_BROWSER: "1"
files:
  .codex/config.toml: |
    model_provider = "mcp-t"
    web_search = "disabled"

    [model_providers.mcp-t]
    name = "OpenAI"
    base_url = "${OPENAI_BASE_URL:-https://api.openai.com/v1}"
    wire_api = "responses"
    env_key = "OPENAI_API_KEY"

    [agents]
    enabled = false

    [features]
    shell_tool = false
    view_image = false
    multi_agent = false
    goals = false
    apps = false
    plugins = false
# With no machine, it cannot start a process either.
relay: http
own_tools_off: true
server_tool_mark: $._meta.is_mcp_tool_approval
tokens:
  input: $.result.usage['inputTokens', 'cachedReadTokens', 'cachedWriteTokens']
  cached: $.result.usage.cachedReadTokens
  output: $.result.usage.outputTokens
