suite_id: memory
name: Memory server
server:
  name: server-memory
  command: ${MEMORY_SERVER:-npx -y @modelcontextprotocol/server-memory}
  env: {MEMORY_FILE_PATH: "${dir}/${UNIQUE}.jsonl"}

setup:
  - {run: mktemp -d, save: {dir: $.text}}
teardown:
  - run: [rm, -r, "${dir}"]

x-remember-tea: &remember_tea
  call: create_entities
  with: {entities: [{name: sencha, entityType: tea, observations: [green]}]}

test_cases:
  - test_id: starts_empty
    steps:
      - {call: read_graph, expect: [{path: $.data, equals: {entities: [], relations: []}}]}

  - test_id: finds_what_it_was_told
    setup: [*remember_tea]
    steps:
      - {call: add_observations, with: {observations: [{entityName: sencha, contents: [steamed]}]}, expect: [{contains: steamed}]}
      - call: search_nodes
        with: {query: steamed}
        expect: [{path: $.data.entities, length: 1, contains_item: {name: sencha, observations: [green, steamed]}}]

  - test_id: forgets_what_is_deleted
    setup: [*remember_tea]
    steps:
      - {call: read_graph, expect: [{path: "$.data.entities[*].name", equals: [sencha]}]}
      - {call: delete_entities, with: {entityNames: [sencha]}, expect: [{contains: deleted}]}
      - {call: read_graph, expect: [{path: $.data.entities, length: 0}]}
      - {call: add_observations, with: {observations: [{entityName: sencha, contents: [x]}]}, expect_error: not found}
