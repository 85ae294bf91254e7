//! Suites and their cases.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde_json::Value;

use super::servers::{Server, Service};
use super::steps::{Assertion, Call, ExpectTools, ReferenceMove, Step};
use crate::suite::schema::*;

/// An mcp-t suite.
#[derive(JsonSchema)]
pub struct Suite {
    #[schemars(rename = "$schema")]
    schema: Text,
    format_version: Var<u32>,
    suite_id: Scalar,
    name: Scalar,
    /// If left out, it is found from the cases' keys, and then from the file's name.
    suite_type: Var<SuiteType>,
    created_at: Text,
    /// An id, a file, a URL, a command line, or the server's own keys.
    server: Option<Either<String, Server>>,
    /// Several servers, as a list or by name.
    servers: Servers,
    models: Option<Models>,
    /// How many cases are in flight. The default is 5.
    parallelism: Var<u32>,
    /// `suite` shares one connection among all cases. Compliance and security cases open their own, and share only a
    /// process behind a `url`.
    isolation: Var<Isolation>,
    /// Under --jobs it may overlap with other such suites, even on the same server.
    independent: Var<bool>,
    /// A run against an HTTP server without credentials is an error.
    auth_required: Var<bool>,
    /// Named sets of variables, chosen with --env.
    environments: Option<BTreeMap<String, Texts>>,
    /// The one that is used without --env.
    default_environment: Text,
    /// Regular expressions for secrets.
    redact: List<String>,
    /// Ignored; older files have it.
    test_type: Text,
    /// Calls that the agent must not try in any case. Steps may still make them.
    never: List<Either<String, Call>>,
    test_cases: List<Case>,
    #[schemars(flatten)]
    shared: Shared,
}

/// Keys that a suite and a case both take.
#[derive(JsonSchema)]
struct Shared {
    description: Text,
    metadata: Object,
    tags: List<Scalar>,
    /// The reason for not running. An empty one runs, so `${WHY:-}` works.
    skip: Text,
    /// Cases with the same lock never overlap.
    lock: List<Scalar>,
    /// Further attempts after an error, never after a failure.
    retries: Var<u32>,
    /// How often each case is run, up to 1,000.
    trials: Var<u32>,
    /// The share of trials that have to pass, such as 0.8 or 80%. The default is all.
    min_pass_rate: Text,
    /// The time for one attempt; 300 by default. Teardown gets as long again.
    timeout_seconds: Time,
    /// Paths or patterns of values that change from run to run.
    mask: List<String>,
    /// Processes that run for as long as the case or suite does. One with a `url` is ready once that takes connections,
    /// within its `connection_timeout`.
    services: Option<BTreeMap<String, Service>>,
    setup: List<Step>,
    /// Steps that all run whatever happened, except one that uses a value which was never saved. After a failed
    /// teardown, a trial is not started again.
    teardown: List<Step>,
    /// The user is told to give up after 1, 3 or 5 replies in a row without progress, and is made to after one more.
    user_patience_level: Var<Patience>,
    /// natural (the default), concise, verbose, casual, formal, expert, novice, or free text.
    conversation_style: Text,
    max_turns: Var<u32>,
    /// The most calls in one turn.
    max_tool_calls: Var<u32>,
    /// The most tokens, in and out, that the agent may use in one conversation. Without token counts the case is an
    /// error. A replay takes the recorded counts, plus 1 for every 4 bytes by which a request has grown.
    token_budget: Var<u32>,
    /// Whether the agent remembers earlier turns. The user and the judge always see all.
    context_persistence: Var<bool>,
    /// The revision whose rules are checked.
    protocol_version: Var<Either<Revision, Revisions>>,
    /// Such as tools or resources.subscribe.
    required_capabilities: List<String>,
    check_categories: List<Either<Category, Variable>>,
    /// With false, only faults that stop a client fail.
    strict_mode: Var<bool>,
    /// Known failures: check ids with reasons.
    waivers: Option<Either<Vec<Waiver>, BTreeMap<String, Scalar>>>,
    auth_method: Var<AuthMethod>,
    vulnerability_checks: List<Either<Group, Variable>>,
    /// Findings from here up are reported, and fail the case.
    severity_threshold: Var<Severity>,
    /// Requests per minute.
    rate_limit_threshold: Var<u32>,
    /// Only for a disposable instance.
    include_penetration_tests: Var<bool>,
}

#[derive(JsonSchema)]
struct Case {
    test_id: Scalar,
    /// Saved values that later cases get.
    export: List<String>,
    /// Runs as the identity that declares this context.
    user_context: Object,
    /// What the simulated user says first.
    user_message: Text,
    /// What the simulated user really wants, and tells only when asked. The default is `user_message`.
    user_goal: Text,
    /// Further requests, each sent word for word once the one before is done. If one is never sent, the case fails if
    /// the user gave up first, and is otherwise an error.
    user_follow_up: List<Scalar>,
    /// What only the simulated user knows: text, a list or a map.
    user_facts: Option<Value>,
    /// What the judge holds the transcript to.
    success_criteria: List<Either<Scalar, Criterion>>,
    expect_tools: Option<ExpectTools>,
    /// The call with which the agent has to start, one of several, or `none`. No tool is run. Arguments that break the
    /// tool's input schema fail the case.
    expect_first_call: List<Either<String, FirstCall>>,
    /// Assertions on the agent's last answer, apart from its replies to thanks or a goodbye. `not_contains` and
    /// `not_matches` hold for those too.
    expect_answer: List<Assertion>,
    /// Steps in place of a simulated user.
    steps: List<Step>,
    /// Steps that check the end state.
    verify: List<Step>,
    /// The calls and replies that solve the case, for --agent reference, which skips a case without them.
    reference: List<ReferenceMove>,
    /// Rows of variables; the case runs once for each. Its id gets `[1]`, or `[name]` if the rows are a map, unless it
    /// uses a column itself.
    each: Option<Either<Vec<Object>, BTreeMap<String, Object>>>,
    /// The reason why it fails for now. An error stays one, and so does a misspelt tool or prompt. A crash or a
    /// time-out of the server still fails, unless `cause` names it.
    known_failure: Option<Either<Scalar, KnownFailure>>,
    /// A key of the server's identities, or anonymous.
    identity: Text,
    headers: Texts,
    #[schemars(flatten)]
    shared: Shared,
}

#[derive(JsonSchema)]
struct FirstCall {
    name: String,
    with: Var<BTreeMap<String, Value>>,
    /// Each argument in `with` must be equal, and not only a subset.
    exact: Var<bool>,
}

#[derive(JsonSchema)]
struct Criterion {
    text: Scalar,
    /// What a pass has to quote: a tool result, an answer with its result, the agent's words, or nothing.
    kind: Var<CriterionKind>,
}

#[derive(JsonSchema)]
struct KnownFailure {
    reason: Scalar,
    /// A crash or a time-out is excused only if it is named here.
    cause: Var<Breakdown>,
}

#[derive(JsonSchema)]
struct Waiver {
    id: String,
    reason: Scalar,
    /// For a security check: only these tools.
    tool: List<String>,
}

#[derive(JsonSchema)]
struct Models {
    agent: Option<Either<String, Role>>,
    user: Option<Either<String, Role>>,
    judge: Option<Either<String, Role>>,
}

#[derive(JsonSchema)]
struct Role {
    /// PROVIDER/NAME
    model: Text,
    temperature: Var<f64>,
    reasoning_effort: Text,
    max_output_tokens: Var<u32>,
    system_prompt: Text,
    /// US dollars per million tokens, as IN/OUT.
    price: Text,
}

type Servers = Option<Either<Vec<Either<String, Server>>, BTreeMap<String, Either<String, Server>>>>;
