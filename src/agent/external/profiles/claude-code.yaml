acp: claude-agent-acp
install: npm install -g @agentclientprotocol/claude-agent-acp@0.117.1
api_key_name: [ANTHROPIC_API_KEY, ANTHROPIC_AUTH_TOKEN]
env:
  ANTHROPIC_BASE_URL: ${ANTHROPIC_BASE_URL:-}
  ANTHROPIC_MODEL: ${ANTHROPIC_MODEL:-}
  CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: "1"
  CLAUDE_CODE_MAX_RETRIES: "3"
own_tools_off: true
session_meta:
  claudeCode:
    # The tools that are left reach only the server.
    options: {tools: [ToolSearch, ListMcpResourcesTool, ReadMcpResourceTool], settingSources: [], strictMcpConfig: true, persistSession: false}
# In its usual mode a model approves calls.
mode: default
server_tool_mark: $.toolCall._meta.claudeCode.mcpServer
tokens:
  input: $.result.usage['inputTokens', 'cachedReadTokens', 'cachedWriteTokens']
  cached: $.result.usage.cachedReadTokens
  output: $.result.usage.outputTokens
