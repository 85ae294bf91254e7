mxcp: 1
tool:
  name: add
  description: Adds two numbers.
  parameters:
    - {name: a, type: integer, description: A number.}
    - {name: b, type: integer, description: Another., default: 0}
  return: {type: integer}
  source: {code: SELECT $a + $b}
  tests:
    - {name: sum, arguments: [{key: a, value: 2}, {key: b, value: 3}], result: 5}
    - {name: wrong_sum, arguments: [{key: a, value: 2}], result: 5}
    - {name: zero, arguments: [{key: a, value: 0}], result: 0}
    - {name: zero_is_no_list, arguments: [{key: a, value: 0}], result: []}
    - {name: one_is_not_null, arguments: [{key: a, value: 1}], result: null}
