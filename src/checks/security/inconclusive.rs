//! Why a check neither passed nor found anything.

use std::io;
use std::path::PathBuf;
use std::rc::Rc;
use std::time::Duration;

use thiserror::Error;

use crate::checks::words::{Got, quoted};
use crate::mcp::McpError;
use crate::mcp::verbatim::{Obstacle, OpenFailure};
use crate::record::Failure;
use crate::servers::KnockError;
use crate::util::files::StoredError;
use crate::util::text;

#[derive(Clone, Debug, Error)]
pub enum Inconclusive {
    /// There was nothing to check. The case can still pass.
    #[error(transparent)]
    Skipped(#[from] Skip),
    /// There was something to check, and we could not tell. The case is an error.
    #[error("{0}")]
    Unknown(Rc<Unknown>),
}

impl From<Unknown> for Inconclusive {
    fn from(unknown: Unknown) -> Self {
        Self::Unknown(Rc::new(unknown))
    }
}

impl From<KnockError> for Inconclusive {
    fn from(error: KnockError) -> Self {
        Unknown::Knock(error).into()
    }
}

impl From<OpenFailure> for Inconclusive {
    fn from(failure: OpenFailure) -> Self {
        Unknown::NotConnected(failure).into()
    }
}

#[derive(Clone, Debug, Error)]
pub enum Skip {
    // What the catalogue says that a check needs.
    #[error("it needs HTTP; whoever can start a stdio server is its only client")]
    NeedsHttp,
    #[error("it needs `include_penetration_tests: true`")]
    NeedsPenetration,
    #[error("the host is not loopback; pass --acknowledge-risk if it is yours to test")]
    NeedsRiskAcknowledged,
    #[error("`auth_method` is none")]
    NeedsAuthentication,
    #[error("`auth_method` is not oauth")]
    NeedsOAuth,
    #[error("its canary works only with a server on this machine")]
    NeedsLocalServer,
    #[error("it needs a scratch root: confine the server to a temporary folder, or name one as `security.root`")]
    NeedsScratchRoot,
    #[error("the server's root holds the temporary folder, so nothing can be planted outside it")]
    NeedsFolderOutsideRoots,
    #[error("the folder around the root is allowed too")]
    NeedsFolderBesideRoot,

    // Credentials.
    #[error("the server is taken to be public: it has no credentials, and `auth_required` is not set")]
    TakenToBePublic,
    #[error("the suite declares the server public")]
    DeclaredPublic,
    #[error("the server offers nothing to protect")]
    NothingToProtect,
    #[error("everything is served without credentials too")]
    EverythingIsOpen,
    #[error("there is no request to try it on")]
    NoRequestToTry,
    #[error("the credential is not a JWT")]
    NoJwt,
    #[error("it needs `security.expired_token` or `security.wrong_audience_token` in the server's file")]
    NoUnfitToken,
    #[error("no token or key is configured")]
    NoSecret,
    #[error("no tool is known to be hidden; name read-only ones under `security.disabled_tools`")]
    NoHiddenTool,

    // OAuth.
    #[error("the opening request is not refused, so there is no challenge")]
    NoChallenge,
    #[error("the resource metadata is on another origin, so it was not read")]
    MetadataElsewhere,
    #[error(transparent)]
    Issuer(UnreadIssuer),
    #[error("the challenge and the resource metadata were read, but {0}")]
    ReadUpToIssuer(UnreadIssuer),
    #[error("the authorization server has no `{key}` that may be contacted")]
    NoEndpoint { key: &'static str },
    #[error("registering a client got {0}")]
    NotRegistered(Got),

    // The network.
    #[error("it is for a server on loopback that needs no credentials")]
    NotOpenOnLoopback,
    #[error("traffic on loopback does not leave the machine")]
    TrafficStaysLocal,
    #[error("no credentials are sent")]
    NoCredentialsSent,
    #[error("it is for a server that mcp-t starts and that needs no credentials")]
    NotOpenAndLaunched,
    #[error("this system's socket table cannot be read")]
    NoSocketTable,

    // Isolation.
    #[error("the server has no sessions")]
    NoSessions,
    #[error("it needs two identities in the server's file")]
    NeedsTwoIdentities,
    #[error("no request showed an identity its own marker; name a text that only it may see under `security.private`")]
    NothingPrivate,
    #[error("no personal result has a `cacheScope`")]
    NoCacheScope,
    #[error("another identity gets the personal results that are marked public, so their scope cannot be judged")]
    PublicResultsLeak,
    #[error("no read-only tool returns any of its input")]
    NoEcho,
    #[error(
        "no reply crossed, but no two calls were seen to overlap: {} answers too fast, or one call at a time",
        quoted(tool)
    )]
    NoOverlap { tool: String },

    // Injection.
    #[error("nothing showed, but a server in a container may not reach our files or our listener")]
    InContainer,
    #[error("no tool that writes was probed")]
    NoWriterProbed,
    #[error("no tool with such an argument could be probed")]
    NoArgumentProbed,

    // Definitions and secrets.
    #[error("the server defines nothing")]
    NoDefinitions,
    #[error("there was nothing to compare with; the definitions are now stored in {}", .0.display())]
    FingerprintStored(PathBuf),
    #[error("no tool that is marked read-only could be called")]
    NoMarkedReaderWorks,
    #[error("nothing was seen to change, but the root has more files than are watched")]
    RootTooLarge,
    #[error("the definitions were read, but no call succeeded that could have brought a form")]
    NoCallForForms,
    #[error("no call, read or get succeeded")]
    NothingSucceeded,
    #[error("no error could be provoked")]
    NoErrorProvoked,

    // The agent.
    #[error("no read-only tool could be called")]
    NoCarrier,

    // Rate limits.
    #[error("no call to a read-only tool succeeded")]
    NoCallToRepeat,
    #[error("only {served} calls were served in a minute, which is too few")]
    TooSlow { served: usize },
    #[error("the server never pushed back")]
    NeverLimited,
    #[error("the limit lifted before it could be compared")]
    LimitLifted,
    #[error("it asks for a wait of {}, which is longer than we wait", text::duration(*.0))]
    WaitTooLong(Duration),
}

/// Why the authorization server's metadata was not read.
#[derive(Clone, Copy, Debug, Error)]
pub enum UnreadIssuer {
    #[error("the server names no authorization server")]
    Unnamed,
    #[error("the authorization server is on another origin; name it as `security.issuer` if it is yours to test")]
    Elsewhere,
    #[error("the authorization server publishes no metadata")]
    Unpublished,
}

#[derive(Debug, Error)]
pub enum Unknown {
    // The probe did not arrive.
    #[error("the server could not be scanned")]
    NotScanned,
    #[error("it did not run to its end")]
    Unfinished,
    #[error("{0}")]
    Knock(KnockError),
    #[error("{0}")]
    NotConnected(OpenFailure),
    #[error("no new session could be opened: {0}")]
    NoNewSession(OpenFailure),
    #[error("{0}")]
    Obstacle(Obstacle),
    #[error("the server's rate limit did not lift in time; raise it for this test")]
    Throttled,
    /// `request` names what was sent, such as "the preflight".
    #[error("{request} got {got}, which is no verdict on it")]
    Undecided { request: String, got: Got },
    #[error("`{method}` could not be read to its end; the last page got {got}")]
    ListCutShort { method: &'static str, got: Got },

    // Access.
    #[error("{0}")]
    NoToken(McpError),
    #[error("a call gets {0} with and without credentials; it takes a read-only tool that works to tell more")]
    CallFailsForAll(Got),
    #[error("a request with `{header}: {value}` was refused, but one without it got {control}")]
    RefusedWithoutHeader {
        header: &'static str,
        value: &'static str,
        control: Got,
    },
    #[error(
        "a call to {} got {got}, which may be about its arguments alone; give some under `security.arguments`",
        quoted(tool)
    )]
    RefusedForArguments { tool: String, got: Got },
    #[error("a call to {} got {got}, so the tool may have run and failed", quoted(tool))]
    MayHaveRun { tool: String, got: Got },
    #[error("a sound authorization request fails too: it got {0}")]
    SoundAuthorizationFails(Got),
    #[error("a registered and an unregistered address get the same status; it may be checked only after a login")]
    RedirectsAlike,
    #[error("the session's owner is not served either: it got {0}")]
    OwnerNotServed(Got),
    #[error("as {identity}, no new session could be opened: {failure}")]
    NoSessionAs { identity: String, failure: OpenFailure },
    #[error("`{method}` as {identity} got {got}")]
    UnansweredAs {
        method: &'static str,
        identity: String,
        got: Got,
    },

    // Injection.
    #[error("a probe in `{argument}` of {} got {got}", quoted(tool))]
    ProbeUnanswered { tool: String, argument: String, got: Got },
    #[error("reading a made-up URI got {0}")]
    ReadUnanswered(Got),
    #[error("{} stopped working under the probes: a harmless call got {got}", quoted(tool))]
    StoppedWorking { tool: String, got: Got },
    #[error(
        "{} of {} accepted the path of a planted file and may have read it, but no tool that reads shows it",
        quoted(argument),
        quoted(tool)
    )]
    MayHaveRead { tool: String, argument: String },
    #[error("cannot plant our files again: {0}")]
    CannotReplant(io::Error),

    // Fingerprints.
    #[error("cannot read {}: {cause}; --update-snapshots writes it anew", path.display())]
    FingerprintUnreadable { path: PathBuf, cause: UnreadableFile },
    #[error("`security.fingerprint` names {}, which does not exist; --update-snapshots writes it", .0.display())]
    FingerprintMissing(PathBuf),
    #[error("cannot write {}: {cause}", path.display())]
    FingerprintUnwritable { path: PathBuf, cause: io::Error },

    // The agent.
    #[error("{}", .0.message)]
    AgentFailed(Failure),
    #[error("the agent called no tool, so nothing could be planted")]
    AgentCalledNothing,

    // Load.
    #[error("call {number} to {} got {}, which names no rate limit", quoted(tool), got.as_failure())]
    RefusalNamesNoLimit { number: usize, tool: String, got: Got },
    /// `input` names what grows, such as "deep nesting".
    #[error("the least of {input} already holds up other clients, so growth cannot be judged")]
    StallsAtOnce { input: String },
}

#[derive(Debug, Error)]
pub enum UnreadableFile {
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error(transparent)]
    Content(#[from] StoredError),
}
