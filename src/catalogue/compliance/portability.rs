//! What is legal, but is reported to break a popular client or provider. Clients change, so each names its source.

use super::rule::Level::Portability;
use super::rule::{EVERY_REVISION, Rule, rule};
use crate::catalogue::Category::{Handshake, Tools};
use crate::record::Revision::{Jul2026, Nov2024, Nov2025};

const OPENAI: &str = "https://platform.openai.com/docs/api-reference/chat/create";
const ANTHROPIC: &str = "https://docs.anthropic.com/en/api/messages";

#[rustfmt::skip]
pub const RULES: &[Rule] = &[
    rule("PORT-1", Tools, Portability, EVERY_REVISION, OPENAI,
        "OpenAI refuses tool names with a dot or over 64 characters, and Anthropic those with a dot",
        "Keep to 64 letters, digits, `_` and `-`."),
    rule("PORT-2", Tools, Portability, EVERY_REVISION, "https://github.com/awslabs/mcp/issues/1283",
        "Cursor hides a tool whose name and server name have 60 characters together",
        "Shorten the tool's name or the server's."),
    rule("PORT-3", Tools, Portability, EVERY_REVISION, OPENAI,
        "OpenAI's Chat Completions takes at most 128 tools",
        "Merge tools, or let users switch groups of them off."),
    rule("PORT-4", Tools, Portability, EVERY_REVISION, ANTHROPIC,
        "OpenAI, Anthropic and Gemini refuse `anyOf`, `oneOf` or `allOf` at the root of an input schema",
        "Make the root a plain object, and move the choice into a property."),
    rule("PORT-5", Tools, Portability, EVERY_REVISION, "https://github.com/microsoft/vscode/issues/246119",
        "OpenAI and VS Code refuse an array without `items`",
        "Add `items`, even if it is only `{}`."),
    rule("PORT-6", Tools, Portability, EVERY_REVISION, ANTHROPIC,
        "Anthropic takes only property names of 1 to 64 letters, digits, `_`, `.` or `-`",
        "Rename the property."),
    rule("PORT-7", Tools, Portability, EVERY_REVISION, "https://github.com/anthropics/claude-code/issues/18260",
        "Claude Code has sent objects behind a `$ref` as strings",
        "Write the referenced schema out in place."),
    rule("PORT-8", Tools, Portability, EVERY_REVISION, "https://github.com/anthropics/claude-code/issues/86142",
        "Claude Code has refused tools whose output schema declares draft-07",
        "Leave `$schema` out, or declare 2020-12."),
    rule("PORT-9", Tools, Portability, EVERY_REVISION, "https://github.com/openai/codex/issues/28858",
        "Codex has read only the first page of `tools/list`",
        "Send all tools in one page."),
    rule("PORT-10", Handshake, Portability, Nov2024..=Nov2025, "https://github.com/modelcontextprotocol/go-sdk/issues/1177",
        "The Go SDK and rmcp cannot use a server that exits on their first request, `server/discover`",
        "Answer an unknown first request with an error, and wait for `initialize`."),
    rule("PORT-11", Handshake, Portability, Jul2026..=Jul2026, "https://modelcontextprotocol.io/specification/2026-07-28/basic/versioning",
        "Older clients cannot use a server that speaks only 2026-07-28",
        "Serve `initialize` too."),
];
