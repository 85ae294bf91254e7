# Built in: mcp-t run compliance -- COMMAND
suite_id: compliance
name: Compliance
description: Every check, in the newest revision that the server speaks.
suite_type: compliance
test_cases:
  - test_id: protocol
    protocol_version: negotiated
    check_categories: [handshake, capabilities, tools, resources, advanced, auth]
