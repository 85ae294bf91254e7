//! The fine print of commands, which `--help` shows below their flags.

pub const QUICKSTART: &str = "\
With no SERVER it looks in servers/, .mcp.json, .cursor/mcp.json, .vscode/mcp.json, .gemini/settings.json and \
.codex/config.toml. On a terminal it also offers the servers in your home folder, and asks. In a script it takes the \
project's only server, or else the demo, and says so.

Without a model it drafts 12 cases of plain steps. With one it drafts 3 cases, or the plain ones if the model fails. \
A second quickstart uses the suite as you left it, without the cases that may write. The exit code is that of a run, \
over both runs.";

pub const GENERATE: &str = "\
Values come from other calls, results, resources, prompts, schemas, descriptions and errors, and from the server's \
instructions, roots and launch arguments. A web address is never made up. The first 10 resources, the first 10 \
resource templates and each prompt get a case too. With --count, cases that can run and that cover another tool come \
first. With --json, what became of the drafts is under `summary`. \
Beyond 500 tools or 2,000 seen values, only those that share a word are matched with each other.

Without a model, a result that only says in words that it failed counts as a refusal. A value that turns out to \
change is left out, and an id that is new after each start is looked up in `setup`. A draft that fails without \
showing a fault of the server is dropped. A tool that writes gets a skipped case if it would act on what the case \
has not made, or takes only choices and numbers, since it may replace a record. It gets no input of a wrong type, \
since a lax server would keep it. Teardown deletes the records, or else cancels or archives them.

With a model, each tool gets a `request` case, every six tools get one of each other kind, and the server gets one \
`refusal`. Tools that write need --include-writes. What a reading call shows differently after the write becomes \
`verify`; if nothing does, the draft is dropped, which may point to a fault of the server. A draft is also dropped \
after three mistakes of the model. A llamacpp/ model is held to each tool's schema by a grammar, and gets shorter \
texts.

Each tool also gets six first-call cases, and three more (`near_miss`) if another tool is like it. Six are for no \
tool (`no_tool`). A request is dropped if it gives its tool away, has arguments that do not fit, or repeats another. \
With --no-calls, a model drafts only these cases.";

pub const CREATE: &str = "\
Esc or Ctrl-C in a wizard leaves everything as it was. The `Next:` line is a command that you can run as it stands. \
`create suite` calls no tool, and leaves the tools out if it cannot reach the server. With --global, `create server` \
writes no .env and only names the variables to set. A secret is written so that Node's dotenv and python-dotenv both \
read it back; for a few values, such as one with # and both kinds of quote, only one of them can.

A template gets `id`, `name`, `created_at` and `schema`, and also `server` and `tools` for a suite, or `settings` \
for a server. Each of `tools` has `id`, `name`, `pattern` (its name as `expect_tools` takes it), `description`, \
`arguments` (sample JSON, for {{{arguments}}}), `reads`, `is_ready` (it reads and takes no arguments) and \
`is_for_agents`. {{value}} is escaped to stand between double quotes. The result is checked before it is written.";

pub const INIT: &str = "\
The suites run on the demo until you set MCP_SERVER or give --server.";

pub const COMPARE: &str = "\
A RUN is `latest`, `previous`, the start of a run's id, or a file. A baseline that has none of the run's suites is \
refused.

The exit code is 1 on a regression. It is 2 if one could be hidden: the later run has errors or stopped early, or no \
case has a verdict in both. With a live model, a case that failed before also regresses if the server now crashes or \
lacks a tool.

A change to a tool is breaking if its arguments allow less, its results allow more or lose a field, or it is gone or \
no longer read-only. Runs of only compliance or security suites store no tool definitions. With --json, other \
settings are under `setup_changes`, each with `what`, `before`, `after` and `message`.";

pub const JUDGE: &str = "\
Cases that you have edited since the run get their new criteria, with the values that their trials had saved. A \
criterion given by flag has no kind, unless the case has the same text with one. The judge is --judge-model, or else \
the suite's, or else the run's own.";

pub const CALIBRATE: &str = "\
Each line of FILE has `label`, `success_criteria`, `messages` in the shape of Chat Completions, and optionally `id`. \
A criterion may be {\"text\", \"kind\"}. Mark a failed call's message with \"is_error\": true. System messages are \
left out, as in a run. `mcp-t label` keeps its labels in test_results/labels/.

The figures are of the verdicts that a run would give. With --json, `without_evidence_rule` has those of the judge's \
first readable answers. Transcripts that get no verdict or do not fit the judge's context are counted apart.

Exit code 0: the interval of Cohen's kappa is above 0.6 (`trust` is `agrees` or `agrees_with_false_passes`).
Exit code 1: it is below 0.6, or includes 0.6 and is below it without the evidence rule (`disagrees`).
Exit code 2: there is too little to tell (`too_few_labels`, `one_sided_labels`, `too_few_verdicts` or \
`no_verdicts`).
A judge that meets --max-false-pass gets 0 even with few labels.";

pub const PIN: &str = "\
The new case keeps the fixtures and `verify` of the old one. An id that one reply made up and a later call used is \
saved and carried. A list is held to its first 20 items in any order, and a text to its first 1,000 bytes. Without \
--trial, the first trial that passed is taken.";

pub const MUTATE: &str = "\
`empty` and `altered` keep to the tool's output schema. Under `not_called`, a tool that writes gives the result that \
it gave before, and one that reads gives `OK`. A rerun that ends in an error is `unclear`, and never counts as \
noticed. A flaky case can notice a fault by luck.

Setup and teardown are never damaged. A teardown that fails is listed under `failed_teardowns`, since it may have \
left data behind. If it fails with no fault planted, the exit code is 2.";

pub const OPTIMIZE: &str = "\
The cases are halved within each expected tool, the same way each time. A conversation that did worse with the \
rewrite runs three more times with each wording. It is broken if the rewrite passes two fewer, or none where the \
original passes any. Tools are never renamed, since that would break their clients.

A new text is refused if it claims what the tool's definition, its results and the training cases do not show, has \
five words in a row from a request or a whole short one, trips POI-1, POI-2 or POI-3, holds a secret, or is longer \
than both 800 characters and twice the old text.

With --json, `conclusion` is `improved`, `nothing_failed`, `no_usable_rewrite`, `no_rewrite_helped`, \
`gain_not_shown` or `broke_conversations`, which all exit with 0. `could_not_tell` exits with 2, and has one trial's \
message under `error`. The exit code is also 2 if the model's check of the new texts was never readable. An output \
file that ends in .json gets JSON. One that was edited meanwhile is not replaced; a rerun with another -o is free.

A budget bounds all steps together. After a spent budget, Ctrl-C or a crash, the same command goes on from there \
with a new budget. It starts over if the cases, the models or the server's tools have changed.";

pub const SCHEMA: &str = "\
Created files point to copies in .mcp-t/. The schemas know only the usual spelling of each key, so `mcp-t validate` \
has the last word.";

pub const COMPLETIONS: &str = "\
Save it where your shell loads completions, such as ~/.local/share/bash-completion/completions/mcp-t.";

pub const MAN: &str = "\
Save it as ~/.local/share/man/man1/mcp-t.1.";
