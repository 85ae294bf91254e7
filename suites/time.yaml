suite_id: time
name: Time server
server:
  name: mcp-server-time
  command: ${TIME_SERVER:-uvx mcp-server-time}
  args: [--local-timezone, UTC]
isolation: suite

test_cases:
  - test_id: converts_noon
    each:
      tokyo: {zone: Asia/Tokyo, time: "21:00"}
      kolkata: {zone: Asia/Kolkata, time: "17:30"}
    steps:
      - call: convert_time
        with: {source_timezone: UTC, time: "12:00", target_timezone: "${zone}"}
        expect: [{path: $.data.target.datetime, contains: "T${time}"}]

  - test_id: tells_the_time
    steps:
      - call: get_current_time
        with: {timezone: UTC}
        expect: [{path: $.data.datetime, matches: '^\d{4}-\d\d-\d\dT.*\+00:00$'}]

  - test_id: refuses_an_unknown_zone
    steps:
      - {call: get_current_time, with: {timezone: Moon/Base}, expect_error: timezone}
