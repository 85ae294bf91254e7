//! The page itself: its scripts, its style, and the policy that admits only those.

use std::io::{self, Write};
use std::sync::LazyLock;

use base64::Engine;
use sha2::{Digest, Sha256};

const SCRIPTS: &[&str] = &[
    include_str!("vendor/preact.umd.js"),
    include_str!("vendor/hooks.umd.js"),
    include_str!("vendor/htm.umd.js"),
    include_str!("vendor/uPlot.iife.min.js"),
    include_str!("base.js"),
    include_str!("json.js"),
    include_str!("format.js"),
    include_str!("parts.js"),
    include_str!("table.js"),
    include_str!("loading.js"),
    include_str!("theme.js"),
    include_str!("results.js"),
    include_str!("quotes.js"),
    include_str!("exchange.js"),
    include_str!("chat.js"),
    include_str!("criteria.js"),
    include_str!("timeline.js"),
    include_str!("checks.js"),
    include_str!("trial.js"),
    include_str!("side_by_side.js"),
    include_str!("case.js"),
    include_str!("comparison.js"),
    include_str!("overview.js"),
    include_str!("search.js"),
    include_str!("run.js"),
    include_str!("embedded.js"),
    // Those of `mcp-t ui`.
    include_str!("labelling.js"),
    include_str!("launch.js"),
    include_str!("served_run.js"),
    include_str!("plots.js"),
    include_str!("history.js"),
    include_str!("two_runs.js"),
    include_str!("case_history.js"),
    include_str!("tool_schema.js"),
    include_str!("tool_fields.js"),
    include_str!("tool_form.js"),
    include_str!("tools.js"),
    include_str!("app.js"),
];
const STYLE: &str = concat!(
    include_str!("vendor/uPlot.min.css"),
    include_str!("style.css"),
    include_str!("served.css")
);

/// A browser turns CRLF into LF before it takes the hash.
static SCRIPT: LazyLock<String> = LazyLock::new(|| {
    SCRIPTS
        .join("\n;")
        .replace('\r', "")
        .replace("//# sourceMappingURL", "// ")
});

/// Only our own script and style run, and only a served page may connect, to where it came from.
pub fn policy(is_served: bool) -> String {
    let hash = |text: &str| base64::prelude::BASE64_STANDARD.encode(Sha256::digest(text));
    let script = hash(&SCRIPT);
    let style = hash(&STYLE.replace('\r', ""));
    let connections = if is_served { "; connect-src 'self'" } else { "" };
    format!(
        "default-src 'none'; script-src 'sha256-{script}'; style-src 'sha256-{style}'; \
         img-src data:; media-src data:; base-uri 'none'; form-action 'none'{connections}"
    )
}

/// `data` writes the elements that the script needs at its start, unless the page fetches its run. More may follow.
pub fn page(
    out: &mut dyn Write,
    is_served: bool,
    data: impl FnOnce(&mut dyn Write) -> io::Result<()>,
) -> io::Result<()> {
    write!(
        out,
        "<!doctype html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n<meta http-equiv=\"Content-Security-Policy\" content=\"{}\">\n\
         <meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n<meta name=\"referrer\" content=\"same-origin\">\n\
         <link rel=\"icon\" href=\"data:,\">\n<title>mcp-t</title>\n<style>{STYLE}</style>\n<body>\n<div id=\"app\"></div>\n\
         <noscript>This page needs JavaScript. The Markdown report does not.</noscript>\n",
        policy(is_served)
    )?;
    data(out)?;
    writeln!(out, "<script>{}</script>", *SCRIPT)
}
