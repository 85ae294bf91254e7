mxcp: 1
tool:
  name: teas
  description: Lists the teas with at least this much in stock.
  parameters:
    - {name: least, type: integer, description: The least stock.}
  return:
    type: array
    items: {type: object, properties: {name: {type: string}, stock: {type: integer}}}
  source:
    code: SELECT * FROM (VALUES ('Assam', 5), ('Sencha', 20)) AS t(name, stock) WHERE stock >= $least ORDER BY name
  tests:
    - {name: both, arguments: [{key: least, value: 1}], result_length: 2, result_contains_all: [{name: Sencha}, {stock: 5}]}
    - {name: one_row, arguments: [{key: least, value: 10}], result: [{name: Sencha, stock: 20}]}
    - {name: no_rows, arguments: [{key: least, value: 99}], result: [], result_length: 0}
    - {name: has_item, arguments: [{key: least, value: 1}], result_contains_item: {name: Assam, stock: 5}}
    - {name: lacks_item, arguments: [{key: least, value: 10}], result_contains_item: {name: Assam}}
    - {name: python_text, arguments: [{key: least, value: 1}], result_contains_text: "'name': 'Assam'"}
    - {name: no_row_has_a_price, arguments: [{key: least, value: 1}], result_not_contains: [price]}
    - {name: bad_argument, arguments: [{key: least, value: many}]}
