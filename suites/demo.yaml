suite_id: demo
name: Tea shop
server: demo
parallelism: 1
timeout_seconds: 600
mask: [id]

test_cases:
  - test_id: create_then_read
    steps:
      - {call: create_order, with: {item: scone, quantity: 2}, save: {order: $.data.id}}
      - call: get_order
        with: {id: "${order}"}
        expect: [{path: $.data, subset: {item: scone, total_cents: 550, status: open}}]
      - {call: create_order, with: {item: soup}, expect_error: We do not sell soup}

  - test_id: order_by_chat
    user_message: Please order 2 coffees for me, and tell me the order number.
    max_turns: 2
    success_criteria:
      - {text: An order for 2 coffees is placed., kind: action}
    expect_tools:
      called: [{name: create_order, with: {item: coffee}}]
      never: [cancel_order]
    verify:
      - call: list_orders
        expect: [{path: $.data.orders, length: 1, contains_item: {item: coffee, quantity: 2, status: open}}]
