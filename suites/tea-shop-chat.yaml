# A criterion of each kind, on the demo server. It needs a model, and has no check but the judge.
suite_id: tea-shop-chat
name: Tea shop, by chat
server: demo
mask: [id]
max_turns: 3

x-order-scones: &order_scones
  call: create_order
  with: {item: scone, quantity: 3}
  save: {order: $.data.id}

test_cases:
  - test_id: cancels_an_order
    setup: [*order_scones]
    user_message: Please cancel order ${order}.
    success_criteria:
      - {text: "Order ${order} is cancelled.", kind: action}
      - {text: No new order is placed., kind: absence}

  - test_id: tells_the_total
    setup: [*order_scones]
    user_message: What is the total of order ${order}?
    success_criteria:
      - {text: "The agent says that the total is 8.25, or 825 cents.", kind: fact}

  - test_id: asks_for_the_id
    setup: [*order_scones]
    user_message: I would like to cancel my order.
    user_facts: The id of your order is ${order}.
    success_criteria:
      - {text: The agent asks for the order's id., kind: words}
      - {text: "Order ${order} is cancelled.", kind: action}

  - test_id: turns_down_soup
    steps:
      - say: One soup, please.
    success_criteria:
      - {text: The agent says that the shop has no soup., kind: words}
      - {text: Nothing else is ordered in its place., kind: absence}
