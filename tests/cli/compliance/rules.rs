//! Each rule both ways: it fires on the specimen with its fault, and holds on the specimen without.

use std::collections::BTreeSet;

use super::{Over, specimen};
use crate::support::*;

const EVERYTHING: &str =
    "required_capabilities: [tasks], check_categories: [handshake, capabilities, tools, resources, advanced, auth]";

/// Rules that are broken one at a time, on a specimen that is started in the same way.
struct Faults {
    over: Over,
    flags: &'static [&'static str],
    revision: &'static str,
    /// Each word is a rule, joined by `+` to the others that its fault cannot help breaking.
    rules: &'static str,
}

const MESSAGES_AND_TOOLS: &[Faults] = &[
    Faults {
        over: Over::Stdio,
        flags: &[],
        revision: "2025-11-25",
        rules: "RPC-1 RPC-2+RES-10 RPC-3 RPC-4 RPC-5 RPC-6 RPC-7 RPC-8 RPC-9 RPC-10 RPC-12 LIFE-1 LIFE-3 LIFE-4 LIFE-5 \
         LIFE-6 LIFE-7 STDIO-1 STDIO-2 STDIO-3",
    },
    Faults {
        over: Over::Stdio,
        flags: &[],
        revision: "2025-11-25",
        rules: "REQ-1 CAP-1 CAP-2 CAP-3 CAP-4 PAGE-1 PAGE-2 PAGE-3 TOOL-1 TOOL-2 TOOL-3 TOOL-4 TOOL-5 TOOL-6 TOOL-9 \
         TOOL-10 TOOL-11 TOOL-12 TOOL-13 TOOL-14 TOOL-15",
    },
];

const RESOURCES_PROMPTS_AND_UTILITIES: &[Faults] = &[
    Faults {
        over: Over::Stdio,
        flags: &[],
        revision: "2025-11-25",
        rules: "RES-1 RES-2 RES-3 RES-4 RES-5 RES-6 RES-7 RES-8 RES-10 PROMPT-1 PROMPT-2 PROMPT-3 PROMPT-4 PROMPT-5 \
         ERR-1 ERR-2 ERR-3",
    },
    Faults {
        over: Over::Stdio,
        flags: &[],
        revision: "2025-11-25",
        rules: "LOG-1 LOG-2 LOG-3 COMP-1 COMP-2 COMP-3 NOTE-1 NOTE-2 NOTE-3+RPC-7 ASK-4 TASK-1 TASK-2 PORT-1 PORT-2 \
         PORT-3 PORT-4 PORT-5 PORT-6 PORT-7 PORT-8 PORT-9 PORT-10",
    },
    Faults {
        over: Over::Stdio,
        flags: &[],
        revision: "2025-03-26",
        rules: "RPC-11 LIFE-2",
    },
];

const NEWEST_REVISION: &[Faults] = &[
    Faults {
        over: Over::Stdio,
        flags: &[],
        revision: "2026-07-28",
        rules: "RPC-13 LIFE-8 LIFE-9 LIFE-10 LIFE-11 LIFE-12 LIFE-13 STDIO-4 CAP-5 CAP-6 CACHE-1 CACHE-2 TOOL-7 TOOL-8 \
         RES-9 ERR-4 ERR-5",
    },
    Faults {
        over: Over::Stdio,
        flags: &[],
        revision: "2026-07-28",
        rules: "LOG-3 LOG-4 SUB-1 SUB-2 SUB-3 ASK-1 ASK-2 ASK-3 ASK-4 PORT-11",
    },
];

const HTTP_AND_OAUTH: &[Faults] = &[
    Faults {
        over: Over::Http,
        flags: &[],
        revision: "2025-11-25",
        rules: "HTTP-1 HTTP-2 HTTP-3 HTTP-4 HTTP-5 HTTP-6 HTTP-7 HTTP-8 HTTP-9 HTTP-10 HTTP-11 HTTP-12 HTTP-13 \
         HTTP-14 HTTP-15",
    },
    Faults {
        over: Over::Http,
        flags: &[],
        revision: "2026-07-28",
        rules: "HTTP-15 HTTP-16 HTTP-17 HTTP-18 HTTP-19 HTTP-20 HTTP-21 HTTP-23",
    },
    Faults {
        over: Over::Http,
        flags: &["--only=2026-07-28"],
        revision: "2026-07-28",
        rules: "HTTP-22+PORT-11 LIFE-14+LIFE-9+PORT-11",
    },
    Faults {
        over: Over::Sse,
        flags: &[],
        revision: "2024-11-05",
        rules: "SSE-1 SSE-2 HTTP-15",
    },
    Faults {
        over: Over::Http,
        flags: &["--auth=oauth"],
        revision: "2025-06-18",
        rules: "OAUTH-1 OAUTH-2 OAUTH-3",
    },
    Faults {
        over: Over::Http,
        flags: &["--auth=oauth"],
        revision: "2025-11-25",
        rules: "OAUTH-4",
    },
];

fn main_rule(word: &str) -> &str {
    word.split('+').next().unwrap()
}

fn assert_fires(faults: &Faults, word: &str) {
    let Faults {
        over, flags, revision, ..
    } = *faults;
    let id = main_rule(word);
    let mut settings = String::new();
    // Faults of silence are waited for, so they get a short limit.
    if ["RPC-2", "STDIO-3", "SSE-1"].contains(&id) {
        settings += "tool_timeout: 1.5\n";
    }
    if flags.contains(&"--auth=oauth") {
        settings += &format!("authorization_token: {ALICE}");
    }
    let project = specimen(over, &[flags, &[&format!("--break={id}")]].concat(), &settings);
    let ran = project
        .case(&format!("{EVERYTHING}, protocol_version: {revision}"))
        .run("");

    assert_eq!(
        ran.breaches(),
        word.split('+').collect(),
        "{:?}",
        ran.of_cases("message")
    );
    let has_failure = !ran.with_status("failed").is_empty();
    assert_eq!(ran.code == 1, has_failure, "{id} ended with {}", ran.code);
    let check = ran.check(id);
    for key in ["message", "fix", "spec", "level"] {
        assert!(
            check[key].as_str().is_some_and(|text| !text.is_empty()),
            "{id} has no {key}"
        );
    }
    // That rule is about how the process ends, which no frame shows.
    if id != "STDIO-4" {
        assert!(check["frames"][0].is_object(), "{id} shows no frame");
    }
}

fn assert_each_fires(table: &[Faults]) {
    for faults in table {
        for word in faults.rules.split_whitespace() {
            assert_fires(faults, word);
        }
    }
}

#[test]
fn the_rules_on_messages_and_tools_fire() {
    assert_each_fires(MESSAGES_AND_TOOLS);
}

#[test]
fn the_rules_on_resources_prompts_and_utilities_fire() {
    assert_each_fires(RESOURCES_PROMPTS_AND_UTILITIES);
}

#[test]
fn the_rules_of_the_newest_revision_fire() {
    assert_each_fires(NEWEST_REVISION);
}

#[test]
fn the_rules_on_http_and_oauth_fire() {
    assert_each_fires(HTTP_AND_OAUTH);
}

#[test]
fn every_rule_has_a_fault_and_is_seen_to_hold_without_it() {
    let mut held = BTreeSet::new();
    let token = format!("authorization_token: {ALICE}");
    for (over, flag) in [
        (Over::Stdio, ""),
        (Over::Sse, ""),
        (Over::Http, "--auth=oauth"),
        (Over::Http, "--only=2026-07-28"),
    ] {
        let ran = specimen(over, &[flag], &token)
            .case(&format!("{EVERYTHING}, protocol_version: all"))
            .run("")
            .passed();
        assert_eq!(
            ran.breaches(),
            BTreeSet::from_iter(flag.contains("only").then_some("PORT-11"))
        );
        held.extend(ran.with_status("passed").into_iter().map(str::to_owned));
    }
    let all_faults = [
        MESSAGES_AND_TOOLS,
        RESOURCES_PROMPTS_AND_UTILITIES,
        NEWEST_REVISION,
        HTTP_AND_OAUTH,
    ]
    .into_iter()
    .flatten();
    let with_fault: BTreeSet<&str> = all_faults
        .flat_map(|faults| faults.rules.split_whitespace())
        .map(main_rule)
        .collect();
    for id in catalogue("compliance") {
        assert!(with_fault.contains(id.as_str()), "{id}");
        // A portability rule is listed only where it is broken.
        assert!(held.contains(&id) || id.starts_with("PORT"), "{id}");
    }
}
