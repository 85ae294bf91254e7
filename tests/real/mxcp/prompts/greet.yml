mxcp: 1
prompt:
  name: greet
  description: Greets a guest.
  parameters:
    - {name: guest, type: string, description: Their name.}
  messages:
    - {role: assistant, type: text, prompt: "Welcome, {{ guest }}."}
  tests:
    - {name: greets, arguments: [{key: guest, value: Ada}], result_contains_text: "Welcome, Ada"}
