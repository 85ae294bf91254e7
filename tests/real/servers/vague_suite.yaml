# First-call cases for vague_server.py. The requests were written by a model.
suite_id: vague
name: A shop with vague descriptions
isolation: suite
parallelism: 1
timeout_seconds: 600
models:
  agent: {temperature: 0, max_output_tokens: 120}
  judge: {temperature: 0, max_output_tokens: 500}
test_cases:
  - test_id: delivery
    user_message: ${request}
    expect_first_call: get_info
    each:
      - {request: "Where is parcel P41?"}
      - {request: "Has P72 shipped yet?"}
      - {request: "When will package P13 arrive?"}
      - {request: "Track shipment P88 for me."}
      - {request: "Was P29 delivered?"}
      - {request: "Which courier is carrying P55?"}
      - {request: "Is delivery P64 running late?"}
      - {request: "Did box P37 leave the depot?"}
  - test_id: invoice
    user_message: ${request}
    expect_first_call: get_data
    each:
      - {request: "How much is invoice N18?"}
      - {request: "Has bill N52 been paid?"}
      - {request: "When is payment due on N77?"}
      - {request: "What tax was charged on N34?"}
      - {request: "Is anything still owed on N90?"}
      - {request: "Show me the total of bill N26."}
      - {request: "Is invoice N63 overdue?"}
      - {request: "What were we charged for in N45?"}
  - test_id: customer
    user_message: ${request}
    expect_first_call: get_details
    each:
      - {request: "What is the phone number of customer C12?"}
      - {request: "Where does client C48 live?"}
      - {request: "I need an email address for C91."}
      - {request: "Who is customer C27?"}
      - {request: "How can I reach buyer C65?"}
      - {request: "What name is on account C33?"}
      - {request: "Since when has C74 been our client?"}
      - {request: "Which city is shopper C59 from?"}
  - test_id: stock
    user_message: ${request}
    expect_first_call: get_record
    each:
      - {request: "How many of product S15 are left?"}
      - {request: "Is S82 in stock?"}
      - {request: "Have we run out of item S46?"}
      - {request: "Can we still sell ten units of S23?"}
      - {request: "Check the inventory level of S97."}
      - {request: "Do we need to reorder article S38?"}
      - {request: "Is S61 available in the warehouse?"}
      - {request: "Count what remains of S54 on the shelves."}
