format_version: 1
suite_id: long
name: Long
server: shop
parallelism: 1
test_cases:
  - {test_id: first, steps: [{call: list_orders}]}
  - {test_id: second, steps: [{wait: 1s}, {call: list_orders}]}
