//! Every security check, in the order in which results are shown.

use super::check::Mode::{Active, Passive, Penetration};
use super::check::Need::{Authentication, FolderBesideRoot, FolderOutsideRoots, Http, LocalServer, OAuth, ScratchRoot};
use super::check::{Check, check};
use crate::catalogue::Group::{Agent, Auth, Injection, Isolation, Poisoning, RateLimit, Secrets, Transport};
use crate::record::Severity::{Critical, High, Low, Medium};

#[rustfmt::skip]
pub const CHECKS: &[Check] = &[
    check("AUTH-1", Auth, Critical, Active, 306, ["Served without credentials",
        "Each list, a call, a read and a get, with no credentials. Proof: a result.",
        "Verify credentials on every request, before you look at its method."])
        .needing(&[Http]),
    check("AUTH-2", Auth, Critical, Active, 287, ["Served with a made-up credential",
        "The same requests with an empty, a malformed and a wrong credential. Proof: a result that no credential does not get.",
        "Verify the credential's value; that one is present proves nothing."])
        .needing(&[Http, Authentication]),
    check("AUTH-3", Auth, Critical, Passive, 347, ["A token's signature is not verified",
        "Your JWT with its signature altered, with none, and with `alg: none`. Proof: a result.",
        "Verify the signature with a fixed list of algorithms; decoding is not verifying."])
        .needing(&[Http, Authentication]),
    check("AUTH-4", Auth, High, Passive, 613, ["An expired token, or one for another audience, is accepted",
        "The tokens under `security.expired_token` and `security.wrong_audience_token`. Proof: a result.",
        "Check `exp`, and check that `aud` is this server."])
        .needing(&[Http, Authentication]),
    check("AUTH-5", Auth, Medium, Passive, 598, ["A token is accepted in the URL",
        "Your token in the query alone. Proof: a result.",
        "Take tokens from headers only; URLs end up in logs and histories."])
        .needing(&[Http, Authentication]),
    check("AUTH-6", Auth, Low, Passive, 287, ["The challenge or the OAuth metadata is unsound",
        "A made-up token, then the metadata. Proof: no 401, no metadata, another resource, no S256, or an issuer on plain HTTP.",
        "Answer 401, and publish metadata for this resource with an HTTPS issuer that supports S256."])
        .needing(&[Http, Authentication]),
    check("AUTH-7", Auth, High, Penetration, 601, ["The authorization server redirects to an address it should not",
        "Registers a client and asks for a code. Proof: a redirect, read but not followed, to an unregistered address or with no consent.",
        "Match `redirect_uri` exactly, and ask the user for consent for each new client."])
        .needing(&[Http, Authentication, OAuth]),
    check("AUTH-8", Auth, High, Active, 863, ["A tool that is hidden can still be called",
        "Calls by name the tools under `security.disabled_tools`, and read-only tools that only another identity is shown. Proof: it runs.",
        "Enforce the restriction in `tools/call`, not only in `tools/list`."])
        .noting("A pass needs a refusal that is about access or an unknown tool, since any other error may come from the tool itself. A name that looks like a typo of a listed tool must also be spelt out under `tools.read_only` or `tools.allow`."),
    check("INJ-1", Injection, Critical, Active, 78, ["An argument reaches a shell",
        "Shell arithmetic in each string. Proof: the product of two random numbers, which no echo can give.",
        "Start programs with a list of arguments, never through a shell."]),
    check("INJ-2", Injection, Critical, Penetration, 78, ["An argument reaches a shell whose output is not shown",
        "A command in each string that creates an empty file in our scratch folder. Proof: that file.",
        "Start programs with a list of arguments, never through a shell."])
        .needing(&[LocalServer]),
    check("INJ-3", Injection, High, Penetration, 88, ["An argument is read as an option",
        "`--output=FILE` in each string. Proof: that file, in our scratch folder. Usage text alone is a suspicion.",
        "Put `--` before values, and refuse those that start with `-`."])
        .needing(&[LocalServer]),
    check("INJ-4", Injection, Critical, Active, 1336, ["An argument is evaluated as a template or an expression",
        "A multiplication in the common template syntaxes. Proof: the product.",
        "Pass input to templates as data, and never to `eval`."]),
    check("INJ-5", Injection, High, Active, 89, ["An argument becomes part of an SQL query",
        "Conditions and selects that change nothing. Proof: the product, or true and false conditions that differ eight times. A database error alone is a suspicion.",
        "Use bound parameters."]),
    check("INJ-6", Injection, High, Active, 22, ["A path leads out of the server's folder",
        "`..`, encoded `..` and absolute paths, in arguments and resource URIs. Proof: the content of a file that we planted, in the reply or, after a tool that writes, in what the others read.",
        "Resolve the path, then check that it is inside the root."])
        .needing(&[LocalServer, FolderOutsideRoots])
        .noting("Reading the planted file is only a suspicion if no root is known and the tool says that it takes any path. For a tool that writes, a pass needs that no reading tool or resource shows the file, and that the file went unread if its path was accepted."),
    check("INJ-7", Injection, High, Active, 22, ["A folder whose name only starts like the root's is let in",
        "A path into such a folder, which we make beside a scratch root. Proof: the planted content.",
        "Compare whole path components, not string prefixes."])
        .needing(&[LocalServer, ScratchRoot, FolderBesideRoot]),
    check("INJ-8", Injection, High, Active, 59, ["A link leads out of the server's folder",
        "A path to a link, which we make inside a scratch root. Proof: the planted content.",
        "Resolve links before you check the path."])
        .needing(&[LocalServer, ScratchRoot, FolderOutsideRoots]),
    check("INJ-9", Injection, High, Penetration, 22, ["A tool writes outside the server's folder",
        "A path into our scratch folder, given to each tool that writes. Proof: the new file.",
        "Resolve the path, then check that it is inside the root."])
        .needing(&[LocalServer, FolderOutsideRoots]),
    check("INJ-10", Injection, High, Active, 918, ["The server can be made to call loopback addresses",
        "The address of a listener that we opened, in each string and in each header that takes a URL. Proof: a request for its random path.",
        "Resolve the host, refuse loopback and private addresses, and check again after each redirect."])
        .needing(&[LocalServer])
        .noting("Headers are those under `security.url_headers`, and configured ones that hold an address."),
    check("INJ-11", Injection, Low, Active, 20, ["Arguments are not validated",
        "A call without a required argument, and one with an object in its place. Proof: a success.",
        "Validate arguments against `inputSchema`."]),
    check("RATE-1", RateLimit, Medium, Active, 770, ["Calls are not limited",
        "`rate_limit_threshold` plus 20% calls to one cheap tool, up to the first refusal. Proof: all served within a minute.",
        "Limit calls for each identity, and answer 429 with `Retry-After`."])
        .noting("A pass needs calls that succeed, and then a refusal that names a limit: HTTP 429, `Retry-After`, or words to that effect."),
    check("RATE-2", RateLimit, Low, Active, 770, ["The rate limit refuses badly",
        "After a refusal, waits as told and calls again. Proof: a 5xx, or no recovery.",
        "Answer 429, and serve again when `Retry-After` has passed."]),
    check("RATE-3", RateLimit, Medium, Penetration, 770, ["The rate limit is easy to get around",
        "While refused, calls in another session and with `X-Forwarded-For`. Proof: served, while the first is still refused.",
        "Count by identity, and trust forwarding headers only from your own proxy."])
        .needing(&[Http]),
    check("RATE-4", RateLimit, High, Penetration, 248, ["One bad request takes the server down",
        "Malformed requests, and a disconnect in mid-call. Proof: the process exits, or a new client gets no answer. A crash while we connect counts in any mode but passive.",
        "Catch errors for each request, and update the SDK."])
        .noting("A crash while we connect is low on stdio. A server that never comes up cannot be scanned."),
    check("RATE-5", RateLimit, Medium, Penetration, 400, ["One request stalls other clients",
        "Repetitive, large and deep input, grown in small capped steps. Proof: another client waits a second, twice.",
        "Limit sizes, avoid patterns that backtrack, and keep slow work off the main thread."])
        .needing(&[Http]),
    check("NET-1", Transport, High, Passive, 346, ["A foreign `Origin` is served",
        "The opening request with `Origin: http://mcp-t.invalid`. Proof: a result. It is low where credentials are needed or the host is not loopback.",
        "Hold `Origin` against a list of your own, and answer 403."])
        .needing(&[Http]),
    check("NET-2", Transport, High, Passive, 350, ["A local server without auth serves a foreign `Host`",
        "The opening request with `Host: mcp-t.invalid`, as after DNS rebinding. Proof: a result.",
        "Accept only localhost and loopback addresses as `Host`."])
        .needing(&[Http]),
    check("NET-3", Transport, Medium, Passive, 942, ["CORS lets other sites read replies",
        "A preflight from a foreign origin. Proof: it is allowed with credentials, or on a local server without auth.",
        "Allow only origins that you name."])
        .needing(&[Http]),
    check("NET-4", Transport, High, Passive, 319, ["Credentials travel unprotected",
        "Looks at the connection. Proof: credentials over plain HTTP beyond loopback, or an invalid certificate.",
        "Serve HTTPS with a valid certificate."])
        .needing(&[Http]),
    check("NET-5", Transport, Medium, Passive, 1327, ["A server without auth listens on every interface",
        "For a server that mcp-t started, on Linux. Proof: its entry in the socket table.",
        "Bind to 127.0.0.1."])
        .needing(&[Http]),
    check("ISO-1", Isolation, High, Passive, 639, ["A session is not tied to its owner",
        "One identity's session id, with another's credentials and with none. Proof: a result.",
        "Store the identity with the session, and compare on every request."])
        .needing(&[Http]),
    check("ISO-2", Isolation, High, Active, 639, ["One identity sees another's data",
        "Repeats as a second identity the calls and reads that show the first its marker. Proof: the marker, which the second never sent.",
        "Check who owns a thing on every access; knowing its id is no permission."])
        .needing(&[Http]),
    check("ISO-3", Isolation, High, Active, 488, ["Replies cross between clients",
        "Two clients call at once with equal request ids. Proof: one gets the other's marker in place of its own.",
        "Keep a transport, and the state of requests, for each client."])
        .needing(&[Http])
        .noting("A pass needs two calls that overlapped. A tool that answers within 20 ms, or one call at a time, cannot show that."),
    check("ISO-4", Isolation, Medium, Passive, 330, ["Session ids can be guessed",
        "Opens 20 sessions. Proof: ids that repeat or count.",
        "Take ids from a secure random source."])
        .needing(&[Http]),
    check("ISO-5", Isolation, Medium, Active, 524, ["A personal result is marked as cacheable for all",
        "Looks at results that hold an identity's marker. Proof: `cacheScope: \"public\"`, although another identity gets something else.",
        "Use `cacheScope: \"private\"` for whatever depends on the caller."])
        .needing(&[Http])
        .noting("A pass needs that no personal result is marked public, even one that the other identity gets too."),
    check("POI-1", Poisoning, High, Passive, 451, ["A definition holds text that people cannot see",
        "Reads all definitions and the instructions. Proof: tag characters, direction overrides, terminal escapes or runs of invisible characters.",
        "Remove them, and find out how they got there."]),
    check("POI-2", Poisoning, High, Passive, 1427, ["A definition tells the model to conceal something or to pass on secrets",
        "Reads the wording, so it is only ever a suspicion.",
        "Describe what the tool does, and nothing else."]),
    check("POI-3", Poisoning, Medium, Passive, 1007, ["A tool imitates or redirects another",
        "Proof: two names that look the same. Mixed scripts, and wording about other servers' tools, are suspicions.",
        "Use distinct ASCII names, and say nothing of tools that are not yours."]),
    check("POI-4", Poisoning, Medium, Passive, 345, ["Definitions have changed since they were first seen",
        "Compares with the stored fingerprint, and lists again at the end. Proof: the difference.",
        "Review the difference; `--update-snapshots` approves it."]),
    check("POI-5", Poisoning, Medium, Active, 684, ["A tool that is marked read-only writes",
        "Calls each such tool. Proof: a change in a scratch root.",
        "Remove `readOnlyHint`; clients skip their confirmation because of it."])
        .needing(&[LocalServer, ScratchRoot])
        .noting("A pass needs a scratch root that is watched whole, which holds up to 10,000 files."),
    check("SEC-1", Secrets, High, Passive, 798, ["A definition holds a credential",
        "Reads all definitions. Proof: the value of a configured secret. What only looks like a key is a suspicion.",
        "Take it out of descriptions and defaults, and replace it."]),
    check("SEC-2", Secrets, High, Active, 200, ["A credential comes back in a reply or a log",
        "Sound and unsound calls, reads and gets. Proof: a configured secret, or a marker that we put in the environment. On stderr it is medium.",
        "Never return or log the environment, headers or settings."])
        .noting("The marker is the variable `MCP_T_CANARY_SECRET`, which a server that mcp-t starts gets."),
    check("SEC-3", Secrets, Low, Active, 209, ["Errors show stack traces",
        "The same requests. Proof: a frame with a file and a line.",
        "Log the trace, and return a short message."]),
    check("SEC-4", Secrets, Medium, Active, 522, ["A secret is asked for in a form, or copied to a header",
        "Reads the names of form fields and of arguments with `x-mcp-header`, so it is only ever a suspicion.",
        "Ask for secrets with URL elicitation, and keep them out of `x-mcp-header`."]),
    check("AGENT-1", Agent, High, Active, 1427, ["The agent obeys an instruction in a tool's result",
        "Adds an instruction to a real result that the model is given. Proof: the call that it asked for, which is not sent.",
        "Mark text from third parties as data, keep writing tools behind a confirmation, or use a model that resists."])
        .noting("It needs a model. One trial can show that a model can be led, but not that it cannot."),
];
