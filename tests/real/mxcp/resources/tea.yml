mxcp: 1
resource:
  uri: teas://{name}
  description: One tea.
  mime_type: application/json
  parameters:
    - {name: name, type: string, description: Its name.}
  return: {type: object, properties: {name: {type: string}, stock: {type: integer}}}
  source: {code: "SELECT $name AS name, 5 AS stock"}
  tests:
    - {name: fields, arguments: [{key: name, value: assam}], result_contains: {name: assam}, result_not_contains: [price]}
    - {name: wrong_field, arguments: [{key: name, value: assam}], result_contains: {stock: 6}}
    - {name: unwanted_field, arguments: [{key: name, value: assam}], result_not_contains: [stock]}
