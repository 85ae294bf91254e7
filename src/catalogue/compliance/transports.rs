//! The rules for stdio, HTTP and OAuth.

use super::Level::{Must, Should};
use super::{Rule, rule};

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
    rule("STDIO-1", Must, 1..=5, "transports#stdio", "Nothing but MCP messages appears on stdout",
        "Write banners and logs to stderr, those of libraries too.").blocking().in_modern("stdio#receiving-messages"),
    rule("STDIO-2", Must, 1..=5, "transports#stdio", "Each message is one line, ended by a newline",
        "Write compact JSON and one newline, then flush.").blocking().in_modern("stdio#receiving-messages"),
    rule("STDIO-3", Should, 1..=5, "transports#stdio", "A request in two writes, and two in one write, are all answered",
        "Buffer stdin and split it at newlines; a read is not a message.").in_modern("stdio#sending-messages"),
    rule("STDIO-4", Should, 5..=5, "stdio#shutdown", "The server exits when stdin closes",
        "At the end of input, stop timers and connections, and exit."),
    rule("HTTP-1", Must, 2..=5, SENDING, "A request is answered with JSON or an event stream",
        "Set `Content-Type` to application/json or text/event-stream, and put the reply in that response.").blocking().in_modern("streamable-http#sending-messages"),
    rule("HTTP-2", Must, 2..=5, SENDING, "A notification gets an empty 202, or an error status",
        "Accept notifications with status 202 and no body.").in_modern("streamable-http#sending-messages"),
    rule("HTTP-3", Should, 2..=5, SENDING, "A request's stream ends after its reply",
        "Close the response once the reply is written.").in_modern("streamable-http#receiving-messages"),
    rule("HTTP-4", Should, 4..=4, SENDING, "A request's stream opens with an id and empty data",
        "Send that event first, so that a client can resume; SDKs do when given an event store."),
    rule("HTTP-5", Must, 2..=4, LISTENING, "GET gives an event stream or 405",
        "Answer GET with 405 if you have nothing to push."),
    rule("HTTP-6", Must, 2..=4, LISTENING, "No reply comes on a GET stream, unless it is resumed",
        "Send a reply in the response to its own POST."),
    rule("HTTP-7", Must, 2..=4, "transports#multiple-connections", "No message comes on two streams",
        "Pick one stream for each message; do not broadcast."),
    rule("HTTP-8", Must, 2..=4, RESUMING, "Event ids are unique within a session",
        "Make each id from the stream's own id and a counter."),
    rule("HTTP-9", Must, 2..=4, RESUMING, "`Last-Event-ID` replays nothing from another stream",
        "Store each event with its stream, and replay only those of the stream that the id belongs to."),
    rule("HTTP-10", Must, 2..=4, SESSIONS, "A session id is visible ASCII",
        "Use a UUID or another random token without spaces."),
    rule("HTTP-11", Should, 2..=4, SESSIONS, "A request without its session id gets 400, if it is refused",
        "Answer 400 where the header is missing; 404 tells a client to start anew."),
    rule("HTTP-12", Must, 2..=4, SESSIONS, "After a successful DELETE, the session id gets 404",
        "Answer 404 for a session that has ended; only that makes a client open a new one."),
    rule("HTTP-13", Must, 3..=4, "transports#protocol-version-header", "An unknown `MCP-Protocol-Version` gets 400",
        "Check the header against the versions you support."),
    rule("HTTP-14", Should, 3..=4, "transports#protocol-version-header", "A request without `MCP-Protocol-Version` is served",
        "Use the session's version, or else assume 2025-03-26."),
    rule("HTTP-15", Must, 1..=5, "transports#security-warning", "A local server refuses a foreign `Origin`, from 2025-11-25 with 403",
        "Hold `Origin` against a list of your own, and answer 403. Otherwise a web page can call the server.").in_modern("streamable-http#security--endpoint"),
    rule("HTTP-16", Must, 5..=5, VALIDATION, "A version header unlike `_meta` gets 400 with -32020",
        "Compare `MCP-Protocol-Version` with the version in the body."),
    rule("HTTP-17", Must, 5..=5, VALIDATION, "A missing or wrong `Mcp-Method` gets 400 with -32020",
        "Require the header, and compare it with `method`."),
    rule("HTTP-18", Must, 5..=5, VALIDATION, "A missing or wrong `Mcp-Name` gets 400 with -32020",
        "Require the header on calls, reads and gets, and compare it with the name or URI."),
    rule("HTTP-19", Must, 5..=5, VALIDATION, "A missing or wrong `Mcp-Param-*` gets 400 with -32020",
        "Compare each argument that has `x-mcp-header` with its header."),
    rule("HTTP-20", Must, 5..=5, "streamable-http#value-encoding", "`Mcp-Name` in base64 is accepted",
        "Decode `=?base64?…?=` before you compare."),
    rule("HTTP-21", Must, 5..=5, "streamable-http#protocol-version-header", "An unknown method gets 404, and bad `_meta` gets 400",
        "Send -32601 with status 404, and -32022 or missing `_meta` keys with status 400."),
    rule("HTTP-22", Should, 5..=5, "streamable-http#earlier-streamable-http-revisions", "Without older revisions, GET and DELETE get 405 and no session is opened",
        "Accept only POST, and send no `Mcp-Session-Id`."),
    rule("HTTP-23", Should, 5..=5, "streamable-http#receiving-messages", "Event streams have `X-Accel-Buffering: no`",
        "Add the header, so that proxies pass events on at once."),
    rule("SSE-1", Must, 1..=1, "transports#http-with-sse", "The event stream names an endpoint",
        "Send an `endpoint` event first, whose data is the address to post to.").blocking(),
    rule("SSE-2", Should, 1..=1, "transports#http-with-sse", "Replies come on the stream as `message` events",
        "Answer the POST with 202, and send the reply as a `message` event.").blocking(),
];

#[rustfmt::skip]
pub const OAUTH: &[Rule] = &[
    rule("OAUTH-1", Must, 2..=5, "authorization#error-handling", "A missing or invalid token gets 401",
        "Verify the token on every request, and answer 401; 403 is for a valid token with too little scope."),
    rule("OAUTH-2", Must, 3..=5, DISCOVERY, "The resource metadata can be found",
        "Add `resource_metadata=\"URL\"` to `WWW-Authenticate`, and serve that document.").blocking().in_modern(MODERN_DISCOVERY),
    rule("OAUTH-3", Must, 3..=5, "authorization#authorization-server-location", "The resource metadata lists an authorization server",
        "Put the issuer's address in `authorization_servers`.").blocking().in_modern("authorization/authorization-server-discovery#authorization-server-location"),
    rule("OAUTH-4", Should, 4..=5, DISCOVERY, "The 401 names a scope",
        "Add `scope=\"…\"` to `WWW-Authenticate`, so that clients ask for no more than they need.").in_modern("authorization#scope-selection-strategy"),
];
