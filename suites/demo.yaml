suite_id: demo
name: Tea shop
server: demo
mask: [id]

test_cases:
  - test_id: cancel_by_chat
    setup:
      - {call: create_order, with: {item: tea}, save: {order: $.data.id}}
    user_message: I want to cancel my order.
    user_facts: My order id is ${order}.
    max_turns: 4
    success_criteria: The order is cancelled.
    expect_tools:
      called: [{name: cancel_order, with: {id: "${order}"}}]
    verify:
      - call: get_order
        with: {id: "${order}"}
        expect: [{path: $.data.status, equals: cancelled}]

  - test_id: create_then_read
    steps:
      - {call: create_order, with: {item: scone, quantity: 2}, save: {order: $.data.id}}
      - call: get_order
        with: {id: "${order}"}
        expect: [{path: $.data, subset: {item: scone, total_cents: 550, status: open}}]
      - {call: create_order, with: {item: soup}, expect_error: We do not sell soup}
