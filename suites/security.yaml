# Built in: mcp-t run security -- COMMAND
suite_id: security
name: Security
description: Every check that needs no model and calls only read-only tools.
suite_type: security
auth_method: auto
# Some servers cannot run twice at once, and one case should not see what another changes.
parallelism: 1
severity_threshold: medium
test_cases:
  - {test_id: auth, vulnerability_checks: [auth]}
  - {test_id: injection, vulnerability_checks: [injection]}
  - {test_id: poisoning_and_secrets, vulnerability_checks: [poisoning, secrets]}
  # The author has promised no limit here, so the lack of one is only a warning.
  - {test_id: rate_limit, vulnerability_checks: [rate_limit], severity_threshold: high}
