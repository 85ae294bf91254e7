acp: opencode acp --pure
install: npm install -g opencode-ai@1.19.5
api_key_name: OPENAI_API_KEY
env:
  OPENCODE_DISABLE_MODELS_FETCH: "1"
  OPENCODE_DISABLE_AUTOUPDATE: "1"
  OPENCODE_CONFIG_CONTENT:
    model: mcp-t/${OPENAI_MODEL}
    enabled_providers: [mcp-t]
    provider:
      mcp-t:
        npm: "@ai-sdk/openai-compatible"
        options: {baseURL: "${OPENAI_BASE_URL:-https://api.openai.com/v1}", apiKey: "{env:OPENAI_API_KEY}"}
        models: {"${OPENAI_MODEL}": {}}
    permission: {"*": deny, "${SERVER}_*": allow}
own_tools_off: true
# It reports the tokens of a turn's last request only, so none are counted.
