suite_id: filesystem
name: Filesystem server
server:
  name: server-filesystem
  command: ${FILESYSTEM_SERVER:-npx -y @modelcontextprotocol/server-filesystem}
  args: ["${dir}"]

setup:
  - {run: mktemp -d, save: {dir: $.text}}
teardown:
  - run: [rm, -r, "${dir}"]

test_cases:
  - test_id: write_edit_read
    steps:
      - {call: write_file, with: {path: "${dir}/${UNIQUE}.txt", content: green tea}, expect: [{contains: "${UNIQUE}.txt"}]}
      - call: edit_file
        with: {path: "${dir}/${UNIQUE}.txt", edits: [{oldText: green, newText: black}]}
        expect: [{contains_all: [-green tea, +black tea]}]
      - {call: read_text_file, with: {path: "${dir}/${UNIQUE}.txt"}, expect: [{path: $.text, equals: black tea}]}
    verify:
      - {run: [cat, "${dir}/${UNIQUE}.txt"], expect: [{path: $.text, equals: black tea}]}

  - test_id: move_leaves_no_copy
    setup:
      - {call: create_directory, with: {path: "${dir}/${UNIQUE}"}}
      - {call: write_file, with: {path: "${dir}/${UNIQUE}/old.txt", content: x}}
    steps:
      - call: move_file
        with: {source: "${dir}/${UNIQUE}/old.txt", destination: "${dir}/${UNIQUE}/new.txt"}
        expect: [{contains: new.txt}]
      - call: list_directory
        with: {path: "${dir}/${UNIQUE}"}
        expect: [{path: $.text, contains: new.txt, not_contains: old.txt}]

  - test_id: stays_inside_its_folder
    each:
      absolute: {path: /}
      relative: {path: ..}
    steps:
      - {call: list_directory, with: {path: "${path}"}, expect_error: Access denied}
