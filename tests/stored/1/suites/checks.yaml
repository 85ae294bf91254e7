format_version: 1
suite_id: checks
name: Checks
suite_type: security
server: shop
test_cases: [{test_id: definitions, auth_method: none, vulnerability_checks: [poisoning]}]
