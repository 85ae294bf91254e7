//! Steps and what they expect.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde_json::Value;

use super::servers::Process;
use crate::suite::schema::*;

#[derive(JsonSchema)]
pub struct Step {
    /// A tool's name.
    call: Text,
    list: Var<Listing>,
    /// A resource's URI.
    read: Text,
    /// A prompt's name.
    prompt: Text,
    /// A JSON-RPC method, or a request.
    send: Option<Either<String, Request>>,
    /// Frames that are sent as written. A list among them is a batch.
    exchange: Option<Value>,
    /// The messages that must come back from an exchange.
    receive: List<BTreeMap<String, Value>>,
    /// With false, an exchange does not open the session first.
    handshake: Var<bool>,
    /// How $.data is read from the reply.
    data_as: Var<DataAs>,
    /// Numbers and booleans also stand for their text.
    loose: Var<bool>,
    /// Further attempts if no reply comes.
    retries: Var<u8>,
    user_context: Object,
    /// A message to the agent.
    say: Text,
    /// A local command, without a shell.
    run: List<Scalar>,
    wait: Time,
    /// The arguments of a call or a prompt.
    with: Var<BTreeMap<String, Value>>,
    name: Text,
    server: Text,
    identity: Text,
    headers: Texts,
    /// The answer to a form that the server shows.
    answer: Var<Either<Answer, BTreeMap<String, Value>>>,
    timeout: Time,
    /// Repeats the step until it passes, for this long.
    eventually: Option<Either<Either<f64, String>, Eventually>>,
    expect: List<Assertion>,
    /// true, a code, a status, or text in the message.
    expect_error: Option<Either<Scalar, ExpectError>>,
    /// Accepts a refusal as well as a result of the right shape.
    allow_error: Var<bool>,
    expect_log: List<Either<Scalar, ExpectLog>>,
    expect_tools: Option<ExpectTools>,
    /// Variables, each with the path of its value.
    save: Option<BTreeMap<String, Either<List<String>, Saved>>>,
    #[schemars(flatten)]
    process: Process,
}

#[derive(JsonSchema)]
pub struct ReferenceMove {
    /// A tool's name.
    call: Text,
    with: Var<BTreeMap<String, Value>>,
    /// The solution goes on after an error.
    allow_error: Var<bool>,
    /// The answer to a form that the server shows.
    answer: Var<Either<Answer, BTreeMap<String, Value>>>,
    /// Variables for the rest of the reference.
    save: Option<BTreeMap<String, Either<List<String>, Saved>>>,
    /// What the agent tells the user.
    reply: Text,
}

#[derive(JsonSchema)]
struct Request {
    method: String,
    params: Var<BTreeMap<String, Value>>,
    jsonrpc: Text,
    id: Text,
}

#[derive(JsonSchema)]
struct Eventually {
    timeout: Either<f64, String>,
    interval: Time,
}

#[derive(JsonSchema)]
struct ExpectError {
    /// The tool must exist, and refuse in a well-formed way.
    invalid_input: Var<bool>,
    code: Var<i64>,
    status: Var<u16>,
    message: Text,
    matches: Text,
}

#[derive(JsonSchema)]
struct ExpectLog {
    from: Var<LogSource>,
    file: Text,
    #[schemars(flatten)]
    tests: TextTests,
}

#[derive(JsonSchema)]
struct TextTests {
    contains: Option<Value>,
    contains_all: Option<Value>,
    not_contains: Option<Value>,
    /// A regular expression.
    matches: Text,
    not_matches: Text,
}

#[derive(JsonSchema)]
struct Bounds {
    lt: Var<f64>,
    lte: Var<f64>,
    gt: Var<f64>,
    gte: Var<f64>,
}

#[derive(JsonSchema)]
pub struct Assertion {
    /// A JSONPath into text, data, result, error or ms.
    path: List<String>,
    has_fields: Object,
    lacks_fields: List<Scalar>,
    equals: Option<Value>,
    not_equals: Option<Value>,
    subset: Option<Value>,
    contains_item: Option<Value>,
    exists: Var<bool>,
    absent: Var<bool>,
    r#type: Var<JsonType>,
    length: Var<Either<u64, Bounds>>,
    /// A JSON Schema.
    schema: Option<Value>,
    mime_type: Text,
    /// A Jinja expression, such as data.total > 0.
    expression: Text,
    /// Further values for the expression.
    with: Object,
    /// true, or the snapshot's name.
    snapshot: Text,
    mask: List<String>,
    #[schemars(flatten)]
    tests: TextTests,
    #[schemars(flatten)]
    bounds: Bounds,
}

/// What the agent must and must not call.
type ExpectedCall = Either<String, Either<Call, AnyOf>>;

#[derive(JsonSchema)]
pub struct ExpectTools {
    called: List<ExpectedCall>,
    never: List<Either<String, Call>>,
    in_order: Var<Either<bool, Vec<ExpectedCall>>>,
    /// The call with which the agent starts, several of which any will do, or `none`.
    first: List<Either<String, Call>>,
    /// No writes but the expected ones (true), or but those and the ones listed here.
    only: Option<Either<bool, List<Either<String, Call>>>>,
    /// No call is made again with the same arguments.
    no_repeats: Var<bool>,
    max_calls: Var<u32>,
}

#[derive(JsonSchema)]
struct AnyOf {
    /// Calls of which any one will do.
    any_of: List<Either<String, Call>>,
    times: Var<u32>,
}

#[derive(JsonSchema)]
pub struct Call {
    name: String,
    with: Var<BTreeMap<String, Value>>,
    /// Each argument in `with` must be equal, and not only a subset.
    exact: Var<bool>,
    times: Var<u32>,
    /// A call that got an error counts too.
    allow_error: Var<bool>,
}

#[derive(JsonSchema)]
struct Saved {
    path: List<String>,
    /// A regular expression, whose first group is saved.
    matches: Text,
    /// What that group is saved as.
    r#as: Var<super::SavedAs>,
}
