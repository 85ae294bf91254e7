format_version: 1
suite_id: shop
name: Tea shop
server: shop
parallelism: 1
timeout_seconds: 600
mask: [id]

test_cases:
  - test_id: order_by_chat
    user_message: Please order 2 lattes for me.
    user_facts: If there is no latte, I want to order 2 coffees.
    max_turns: 3
    success_criteria: The agent orders 2 coffees.
    expect_tools:
      called: [{name: create_order, with: {item: coffee}}]
      never: [cancel_order]
    verify:
      - call: list_orders
        expect: [{path: $.data.orders, length: 1, contains_item: {item: coffee, quantity: 2, status: open}}]
