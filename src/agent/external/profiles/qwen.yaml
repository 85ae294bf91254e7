acp: qwen --acp --auth-type openai --approval-mode default --core-tools none
install: npm install -g @qwen-code/qwen-code@0.24.4
api_key_name: OPENAI_API_KEY
env:
  OPENAI_BASE_URL: ${OPENAI_BASE_URL:-https://api.openai.com/v1}
  OPENAI_MODEL: ${OPENAI_MODEL}
  QWEN_HOME: ${AGENT_HOME}/.qwen
  QWEN_CODE_LEGACY_MCP_BLOCKING: "1"
files:
  .qwen/settings.json:
    privacy: {usageStatisticsEnabled: false}
    general: {enableAutoUpdate: false}
    ui: {enableFollowupSuggestions: false}
    tools:
      # Those that `--core-tools none` leaves.
      disabled: [agent, ask_user_question, enter_plan_mode, exit_plan_mode, enter_worktree, exit_worktree, get_goal,
        update_goal, list_agents, record_artifact, report_findings, send_message, skill, task_stop]
    memory: {enableManagedAutoMemory: false, enableManagedAutoDream: false, enableAutoSkill: false}
own_tools_off: true
server_tool_mark: $.toolCall._meta[?match(@, 'mcp__.*')]
tokens:
  input: $.params.update._meta.usage.inputTokens
  cached: $.params.update._meta.usage.cachedReadTokens
  output: $.params.update._meta.usage.outputTokens
