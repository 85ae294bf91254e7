//! Steps and what they expect.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde_json::Value;

use super::servers::Process;
use crate::suite::schema::*;

#[derive(JsonSchema)]
pub struct Step {
    /// A tool's name. Structured content is always held to its `outputSchema`. A tool that requires a task is called as
    /// one.
    call: Text,
    /// Reads all pages of this list.
    list: Var<Listing>,
    /// A resource's URI. With `with` it is a template (RFC 6570): `notes://{id}` with `{id: a b}` reads
    /// `notes://a%20b`.
    read: Text,
    /// A prompt's name.
    prompt: Text,
    /// A JSON-RPC method, or a request. A method that starts with `notifications/` is sent as a notification. The
    /// connection chooses the id, and asks for no task.
    send: Option<Either<String, Request>>,
    /// Frames that are sent as written, on a connection and a stdio process of their own. A list among them is a batch.
    /// The session is opened first, unless they start with `initialize`.
    exchange: Option<Value>,
    /// The messages that must come back from an exchange, which `$.data` then lists. Maps may have more keys, lists
    /// match item by item, and `{$regex: PATTERN}` matches text; `$$regex` is that key itself.
    receive: List<BTreeMap<String, Value>>,
    /// With false, an exchange does not open the session first.
    handshake: Var<bool>,
    /// How $.data is read from the reply.
    data_as: Var<DataAs>,
    /// Numbers and booleans also stand for their text.
    loose: Var<bool>,
    /// For `call`, `read` and `prompt`: further attempts, after 1, 2, 4... seconds, if the server could not be reached,
    /// was busy or gave no reply. Each leaves a warning.
    retries: Var<u8>,
    user_context: Object,
    /// A message to the agent.
    say: Text,
    /// A local command, without a shell. Whatever it leaves running is ended. A case of only `run` and `wait` steps
    /// still connects, so that it cannot pass with a server that does not start.
    run: List<Scalar>,
    wait: Time,
    /// The arguments of a call or a prompt.
    with: Var<BTreeMap<String, Value>>,
    /// Shown in place of the action.
    name: Text,
    /// Which of several servers. A `call` needs it only if more than one has the tool.
    server: Text,
    identity: Text,
    headers: Texts,
    /// The answer to a form that the server shows: its values, or `accept`, `decline` or `cancel`.
    answer: Var<Either<Answer, BTreeMap<String, Value>>>,
    /// For the action itself, without connecting. Running out fails the step. `run` has 60 seconds by default, and
    /// requests also have the server's `tool_timeout`.
    timeout: Time,
    /// Repeats the step until it passes, and starts no attempt after this time.
    eventually: Option<Either<Either<f64, String>, Eventually>>,
    /// Assertions on the reply. One entry may hold several tests.
    expect: List<Assertion>,
    /// true, a code, a status, or text in the message.
    expect_error: Option<Either<Scalar, ExpectError>>,
    /// For `call`, `read` and `prompt`: a refusal passes too, and `expect` is then left out. A result must have the
    /// protocol's shape. A crash, a time-out, an unknown tool or an internal error (-32603) still fails.
    allow_error: Var<bool>,
    /// Text that is logged during the step. A wanted line gets 2 seconds to appear, and an unwanted one 0.2. With no
    /// source to read, the case is an error.
    expect_log: List<Either<Scalar, ExpectLog>>,
    expect_tools: Option<ExpectTools>,
    /// Variables, each with the path of its value.
    save: Option<BTreeMap<String, Either<List<String>, Saved>>>,
    #[schemars(flatten)]
    process: Process,
}

#[derive(JsonSchema)]
pub struct ReferenceMove {
    /// A tool's name. The call is held back as any agent's would be, and an error fails the case.
    call: Text,
    with: Var<BTreeMap<String, Value>>,
    /// The solution goes on after an error.
    allow_error: Var<bool>,
    /// The answer to a form that the server shows.
    answer: Var<Either<Answer, BTreeMap<String, Value>>>,
    /// Variables for the rest of the reference.
    save: Option<BTreeMap<String, Either<List<String>, Saved>>>,
    /// What the agent tells the user, which ends its turn. If entries follow, the user says all of `user_goal` and
    /// `user_facts`, and the last turns get the requests of `user_follow_up`. With `say` steps, each gets the entries
    /// up to the next reply.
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
    /// One source only. By default both count, but stderr only if mcp-t started the server.
    from: Var<LogSource>,
    /// A file to read in place of those sources.
    file: Text,
    #[schemars(flatten)]
    tests: TextTests,
}

#[derive(JsonSchema)]
struct TextTests {
    /// Text, a list's member or an object's key. Letter case counts, and items are compared whole. With no path on a
    /// `list` step, the `contains` tests look at the names.
    contains: Option<Value>,
    contains_all: Option<Value>,
    /// One value or several, of which none may be there. With no path, all of the reply is searched.
    not_contains: Option<Value>,
    /// A regular expression that has to match somewhere, or in some item of a list.
    matches: Text,
    /// A regular expression that must match nowhere. With no path, all of the reply is searched.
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
    /// A JSONPath into text, data, result, error or ms. `$.text` joins the text blocks with line breaks, `$.data` of a
    /// `send` step is its result, and `$.error.kind` is `tool`, `rpc`, `http` or `command`.
    path: List<String>,
    /// The value is an object with these keys at exactly these values, or a list with such an item.
    has_fields: Object,
    /// The value has none of these keys, in any item.
    lacks_fields: List<Scalar>,
    /// `1` equals `1.0`, but not `"1"`.
    equals: Option<Value>,
    not_equals: Option<Value>,
    /// The value has all of this, at any depth. Each item of a list needs an item of its own, in any order.
    subset: Option<Value>,
    contains_item: Option<Value>,
    exists: Var<bool>,
    /// The path matches nothing. For a path that can match several nodes, `length: 0` and `equals: []` say the same.
    absent: Var<bool>,
    r#type: Var<JsonType>,
    length: Var<Either<u64, Bounds>>,
    /// A JSON Schema, of draft 2020-12 unless `$schema` says otherwise. A remote `$ref` is never fetched.
    schema: Option<Value>,
    /// With no path: some block has this type, such as `image/*`.
    mime_type: Text,
    /// With no path: a Jinja expression over text, data, result, error, ms and the saved values, such as data.total >
    /// 0.
    expression: Text,
    /// Further values for the expression.
    with: Object,
    /// true, or the snapshot's name. A name that is no plain file name gets a hash.
    snapshot: Text,
    /// What may change in the snapshot: a field name, a path, or a regular expression, of which only the first group is
    /// masked if it has one.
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
    /// Calls that must not be attempted. Here `5` also matches `"5"`. A misspelt tool, or an argument that the tool
    /// does not have, makes the case an error.
    never: List<Either<String, Call>>,
    /// Calls that came in this order, with any others between. true means those of `called`.
    in_order: Var<Either<bool, Vec<ExpectedCall>>>,
    /// The call with which the agent starts, several of which any will do, or `none`.
    first: List<Either<String, Call>>,
    /// No writes but the expected ones (true), or but those and the ones listed here. A write that the server refused
    /// does not count. If nothing shows whether a tool writes, the case is an error.
    only: Option<Either<bool, List<Either<String, Call>>>>,
    /// No call is made again with the same arguments. After a write, the agent may read again or retry a refused call.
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
    /// A subset of the arguments, at any depth. An assertion's tests can stand in place of a value. Where the agent
    /// itself sends a map with such keys, the two maps are compared as values; `{equals: VALUE}` always compares.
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
