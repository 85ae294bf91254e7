# A server that builds a tool for each user from an upstream API. No model is needed:
#   cargo build --example per_user && mcp-t run per-user-tools
suite_id: per-user-tools
name: Per-user tools

# Each case gets its own server and its own upstream, so no cache is shared between cases.
server:
  name: per_user
  command: ["${PER_USER:-target/debug/examples/per_user}", serve, "${PORT}", "${upstream_url:-http://127.0.0.1:1}"]
  url: http://127.0.0.1:${PORT}/mcp
  env: {FAULT: "${FAULT:-}"}
  # This stand-in keeps nothing, so `mutate` has no end state to ask about.
  tools: {read_only: [add, multiply, create_request]}
  identities:
    user_a: {authorization_token: test-token-user-a}
    user_b: {authorization_token: test-token-user-b}

x-upstream: &upstream
  upstream:
    command: ["${PER_USER:-target/debug/examples/per_user}", upstream, "${PORT}"]
    url: http://127.0.0.1:${PORT}
x-all-tools: &all_tools {path: "$.data[*].name", equals: [add, echo, multiply, create_request]}
x-static-tools: &static_tools {path: "$.data[*].name", equals: [add, echo, multiply]}
x-fields: &fields "$.data[3].inputSchema.properties"

test_cases:
  - test_id: user_a_gets_own_fields
    services: *upstream
    identity: user_a
    steps:
      - list: tools
        expect:
          - *all_tools
          - {path: *fields, contains_all: [subject, requester, description], not_contains: [priority, category]}

  - test_id: user_b_gets_other_fields
    services: *upstream
    steps:
      - {list: tools, identity: user_a, save: {fields_of_a: *fields}}
      - list: tools
        identity: user_b
        expect:
          - *all_tools
          - {path: *fields, not_equals: "${fields_of_a}"}
          - {path: *fields, contains_all: [subject, priority, category], not_contains: [requester, description]}

  - test_id: second_list_is_cached
    services: *upstream
    identity: user_a
    steps:
      - list: tools
        save: {first: $.data, first_ms: $.ms}
        expect: [*all_tools]
        expect_log: Generating new tools for user
      - list: tools
        expect:
          - {path: $.data, equals: "${first}"}
          - expression: ms < first_ms / 2
        expect_log: {contains: Using cached tools for user, not_contains: Generating new tools}

  - test_id: dynamic_tool_runs
    services: *upstream
    identity: user_a
    steps:
      - call: create_request
        with: &request {subject: Printer on fire, requester: "${UNIQUE}", description: Second floor}
        expect:
          - {path: $.data, subset: {status: pending, data: *request}}
          - {path: $.data.id, matches: "^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$"}
          - {path: $.data.timestamp, matches: '^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d'}

  # With no `services`, the server's upstream is a closed port.
  - test_id: falls_back_when_upstream_is_down
    identity: user_a
    steps:
      - list: tools
        expect: [*static_tools]
        expect_log: [Error generating dynamic tools, Falling back to static tools only]
      - {call: add, with: {a: 2, b: 3}, expect: [{path: $.data.result, equals: 5}]}
      - {call: multiply, with: {a: 2, b: 3}, expect: [{path: $.data.result, equals: 6}]}
      - {call: echo, with: {message: hello}, expect: [{contains: hello}]}

  - test_id: bad_auth_gets_static_tools
    services: *upstream
    steps:
      - {list: tools, identity: anonymous, expect: [*static_tools], expect_log: No auth token found}
      - {list: tools, headers: {Authorization: InvalidFormat}, expect: [*static_tools], expect_log: No auth token found}

  - test_id: required_field_is_enforced
    services: *upstream
    identity: user_a
    steps:
      - {call: create_request, with: {requester: someone}, expect_error: {matches: "(?i)required.*subject"}}

  - test_id: enum_is_enforced
    services: *upstream
    identity: user_b
    steps:
      - {call: create_request, with: {subject: Test, priority: high}}
      - {call: create_request, with: {subject: Test, priority: critical}, expect_error: {matches: "(?i)enum.*critical"}}
