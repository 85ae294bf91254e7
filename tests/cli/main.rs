//! Tests of the binary, against the fixture server and scripted models on loopback.

mod agents;
mod assertions;
mod authoring;
mod caching;
#[cfg(target_os = "linux")]
mod campaign;
mod coding_agent;
mod commands;
mod compliance;
mod connections;
mod conversation;
mod docs;
mod docs_reference;
mod dotenv;
mod evidence;
mod expected_calls;
mod files;
mod forecast;
mod guards;
mod http;
mod identities;
mod imports;
mod judge;
mod judge_skipping;
mod killed;
mod large_results;
mod layers;
mod lenient_judge;
mod library;
#[cfg(target_os = "linux")]
mod limits;
mod long_runs;
mod manifest;
mod models;
mod oauth;
mod output;
mod overwriting;
mod per_user;
mod providers;
mod redaction;
mod reference;
mod replay;
mod replies;
mod reports;
mod results;
mod rewording;
mod runner;
mod security;
mod server_questions;
mod stale;
mod stdio;
mod steps;
mod stored;
#[path = "../support/mod.rs"]
mod support;
mod terminal;
mod toolbox;
mod transcripts;
mod typos;
mod verdicts;
mod wording;

/// The keys of a case in which the agent only has to answer.
const CHAT: &str = "user_message: Hi, success_criteria: {text: It is done, kind: words}";
