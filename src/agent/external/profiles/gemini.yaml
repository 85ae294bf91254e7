acp: [gemini, --acp, --policy, "${AGENT_HOME}/policy.toml"]
install: npm install -g @google/gemini-cli@0.72.0
api_key_name: GEMINI_API_KEY
env:
  GOOGLE_GEMINI_BASE_URL: ${GOOGLE_GEMINI_BASE_URL:-}
  GEMINI_MODEL: ${GEMINI_MODEL:-}
  GEMINI_CLI_HOME: ${AGENT_HOME}
  GEMINI_CLI_TRUST_WORKSPACE: "true"
files:
  .gemini/settings.json:
    security: {auth: {selectedType: gemini-api-key}}
    privacy: {usageStatisticsEnabled: false}
    general: {enableAutoUpdate: false}
  policy.toml: |
    [[rule]]
    toolName = "*"
    decision = "deny"
    priority = 100

    [[rule]]
    toolName = "*"
    mcpName = "*"
    decision = "allow"
    priority = 200
own_tools_off: true
tokens:
  input: $.result.usage.inputTokens
  cached: $.result.usage.cachedReadTokens
  output: $.result.usage.outputTokens
