//! The rules for stdio, HTTP and OAuth.

use super::rule::Level::{Must, Should};
use super::rule::Transports::{AnyHttp, Sse, Stdio, StreamableHttp};
use super::rule::{EVERY_REVISION, Rule, rule};
use crate::catalogue::Category::{Auth, Handshake};
use crate::record::Revision::{Jul2026, Jun2025, Mar2025, Nov2024, Nov2025};

const SENDING: &str = "transports#sending-messages-to-the-server";
const LISTENING: &str = "transports#listening-for-messages-from-the-server";
const RESUMING: &str = "transports#resumability-and-redelivery";
const SESSIONS: &str = "transports#session-management";
const VALIDATION: &str = "streamable-http#server-validation";
const DISCOVERY: &str = "authorization#protected-resource-metadata-discovery-requirements";
const MODERN_DISCOVERY: &str =
    "authorization/authorization-server-discovery#protected-resource-metadata-discovery-requirements";

#[rustfmt::skip]
pub const RULES: &[Rule] = &[
    rule("STDIO-1", Handshake, Must, EVERY_REVISION, "transports#stdio",
        "Nothing but MCP messages appears on stdout",
        "Write banners and logs to stderr, those of libraries too.")
        .only_over(Stdio).blocking().in_modern("stdio#receiving-messages"),
    rule("STDIO-2", Handshake, Must, EVERY_REVISION, "transports#stdio",
        "Each message is one line, ended by a newline",
        "Write compact JSON and one newline, then flush.")
        .only_over(Stdio).blocking().in_modern("stdio#receiving-messages"),
    rule("STDIO-3", Handshake, Should, EVERY_REVISION, "transports#stdio",
        "A request in two writes, and two in one write, are all answered",
        "Buffer stdin and split it at newlines; a read is not a message.")
        .only_over(Stdio).in_modern("stdio#sending-messages"),
    rule("STDIO-4", Handshake, Should, Jul2026..=Jul2026, "stdio#shutdown",
        "The server exits when stdin closes",
        "At the end of input, stop timers and connections, and exit.")
        .only_over(Stdio),
    rule("HTTP-1", Handshake, Must, Mar2025..=Jul2026, SENDING,
        "A request is answered with JSON or an event stream",
        "Set `Content-Type` to application/json or text/event-stream, and put the reply in that response.")
        .only_over(StreamableHttp).blocking().in_modern("streamable-http#sending-messages"),
    rule("HTTP-2", Handshake, Must, Mar2025..=Jul2026, SENDING,
        "A notification gets an empty 202, or an error status",
        "Accept notifications with status 202 and no body.")
        .only_over(StreamableHttp).in_modern("streamable-http#sending-messages"),
    rule("HTTP-3", Handshake, Should, Mar2025..=Jul2026, SENDING,
        "A request's stream ends after its reply",
        "Close the response once the reply is written.")
        .only_over(StreamableHttp).in_modern("streamable-http#receiving-messages"),
    rule("HTTP-4", Handshake, Should, Nov2025..=Nov2025, SENDING,
        "A request's stream opens with an id and empty data",
        "Send that event first, so that a client can resume; SDKs do when given an event store.")
        .only_over(StreamableHttp),
    rule("HTTP-5", Handshake, Must, Mar2025..=Nov2025, LISTENING,
        "GET gives an event stream or 405",
        "Answer GET with 405 if you have nothing to push.")
        .only_over(StreamableHttp),
    rule("HTTP-6", Handshake, Must, Mar2025..=Nov2025, LISTENING,
        "No reply comes on a GET stream, unless it is resumed",
        "Send a reply in the response to its own POST.")
        .only_over(StreamableHttp),
    rule("HTTP-7", Handshake, Must, Mar2025..=Nov2025, "transports#multiple-connections",
        "No message comes on two streams",
        "Pick one stream for each message; do not broadcast.")
        .only_over(StreamableHttp),
    rule("HTTP-8", Handshake, Must, Mar2025..=Nov2025, RESUMING,
        "Event ids are unique within a session",
        "Make each id from the stream's own id and a counter.")
        .only_over(StreamableHttp),
    rule("HTTP-9", Handshake, Must, Mar2025..=Nov2025, RESUMING,
        "`Last-Event-ID` replays nothing from another stream",
        "Store each event with its stream, and replay only those of the stream that the id belongs to.")
        .only_over(StreamableHttp),
    rule("HTTP-10", Handshake, Must, Mar2025..=Nov2025, SESSIONS,
        "A session id is visible ASCII",
        "Use a UUID or another random token without spaces.")
        .only_over(StreamableHttp),
    rule("HTTP-11", Handshake, Should, Mar2025..=Nov2025, SESSIONS,
        "A request without its session id gets 400, if it is refused",
        "Answer 400 where the header is missing; 404 tells a client to start anew.")
        .only_over(StreamableHttp),
    rule("HTTP-12", Handshake, Must, Mar2025..=Nov2025, SESSIONS,
        "After a successful DELETE, the session id gets 404",
        "Answer 404 for a session that has ended; only that makes a client open a new one.")
        .only_over(StreamableHttp),
    rule("HTTP-13", Handshake, Must, Jun2025..=Nov2025, "transports#protocol-version-header",
        "An unknown `MCP-Protocol-Version` gets 400",
        "Check the header against the versions you support.")
        .only_over(StreamableHttp),
    rule("HTTP-14", Handshake, Should, Jun2025..=Nov2025, "transports#protocol-version-header",
        "A request without `MCP-Protocol-Version` is served",
        "Use the session's version, or else assume 2025-03-26.")
        .only_over(StreamableHttp),
    rule("HTTP-15", Handshake, Must, EVERY_REVISION, "transports#security-warning",
        "A local server refuses a foreign `Origin`, from 2025-11-25 with 403",
        "Hold `Origin` against a list of your own, and answer 403. Otherwise a web page can call the server.")
        .only_over(AnyHttp).in_modern("streamable-http#security--endpoint"),
    rule("HTTP-16", Handshake, Must, Jul2026..=Jul2026, VALIDATION,
        "A version header unlike `_meta` gets 400 with -32020",
        "Compare `MCP-Protocol-Version` with the version in the body.")
        .only_over(StreamableHttp),
    rule("HTTP-17", Handshake, Must, Jul2026..=Jul2026, VALIDATION,
        "A missing or wrong `Mcp-Method` gets 400 with -32020",
        "Require the header, and compare it with `method`.")
        .only_over(StreamableHttp),
    rule("HTTP-18", Handshake, Must, Jul2026..=Jul2026, VALIDATION,
        "A missing or wrong `Mcp-Name` gets 400 with -32020",
        "Require the header on calls, reads and gets, and compare it with the name or URI.")
        .only_over(StreamableHttp),
    rule("HTTP-19", Handshake, Must, Jul2026..=Jul2026, VALIDATION,
        "A missing or wrong `Mcp-Param-*` gets 400 with -32020",
        "Compare each argument that has `x-mcp-header` with its header.")
        .only_over(StreamableHttp),
    rule("HTTP-20", Handshake, Must, Jul2026..=Jul2026, "streamable-http#value-encoding",
        "`Mcp-Name` in base64 is accepted",
        "Decode `=?base64?…?=` before you compare.")
        .only_over(StreamableHttp),
    rule("HTTP-21", Handshake, Must, Jul2026..=Jul2026, "streamable-http#protocol-version-header",
        "An unknown method gets 404, and bad `_meta` gets 400",
        "Send -32601 with status 404, and -32022 or missing `_meta` keys with status 400.")
        .only_over(StreamableHttp),
    rule("HTTP-22", Handshake, Should, Jul2026..=Jul2026, "streamable-http#earlier-streamable-http-revisions",
        "Without older revisions, GET and DELETE get 405 and no session is opened",
        "Accept only POST, and send no `Mcp-Session-Id`.")
        .only_over(StreamableHttp),
    rule("HTTP-23", Handshake, Should, Jul2026..=Jul2026, "streamable-http#receiving-messages",
        "Event streams have `X-Accel-Buffering: no`",
        "Add the header, so that proxies pass events on at once.")
        .only_over(StreamableHttp),
    rule("SSE-1", Handshake, Must, Nov2024..=Nov2024, "transports#http-with-sse",
        "The event stream names an endpoint",
        "Send an `endpoint` event first, whose data is the address to post to.")
        .only_over(Sse).blocking(),
    rule("SSE-2", Handshake, Should, Nov2024..=Nov2024, "transports#http-with-sse",
        "Replies come on the stream as `message` events",
        "Answer the POST with 202, and send the reply as a `message` event.")
        .only_over(Sse).blocking(),
];

#[rustfmt::skip]
pub const OAUTH: &[Rule] = &[
    rule("OAUTH-1", Auth, Must, Mar2025..=Jul2026, "authorization#error-handling",
        "A missing or invalid token gets 401",
        "Verify the token on every request, and answer 401; 403 is for a valid token with too little scope.")
        .only_over(AnyHttp),
    rule("OAUTH-2", Auth, Must, Jun2025..=Jul2026, DISCOVERY,
        "The resource metadata can be found",
        "Add `resource_metadata=\"URL\"` to `WWW-Authenticate`, and serve that document.")
        .only_over(AnyHttp).blocking().in_modern(MODERN_DISCOVERY),
    rule("OAUTH-3", Auth, Must, Jun2025..=Jul2026, "authorization#authorization-server-location",
        "The resource metadata lists an authorization server",
        "Put the issuer's address in `authorization_servers`.")
        .only_over(AnyHttp).blocking().in_modern("authorization/authorization-server-discovery#authorization-server-location"),
    rule("OAUTH-4", Auth, Should, Nov2025..=Jul2026, DISCOVERY,
        "The 401 names a scope",
        "Add `scope=\"…\"` to `WWW-Authenticate`, so that clients ask for no more than they need.")
        .only_over(AnyHttp).in_modern("authorization#scope-selection-strategy"),
];
