//! The top of `--help`, with the commands in groups.

const GROUPS: [(&str, &[&str]); 7] = [
    ("Start here", &["run", "generate", "create", "quickstart"]),
    ("Check a server", &["audit", "score", "doctor"]),
    (
        "Read results",
        &["ui", "show", "report", "list", "explain", "compare", "baseline"],
    ),
    (
        "Work on suites",
        &["validate", "coverage", "pin", "init", "convert", "test"],
    ),
    (
        "Check the tests and the judge",
        &["mutate", "judge", "label", "calibrate"],
    ),
    (
        "Work on a server",
        &[
            "inspect", "call", "record", "mock", "bench", "optimize", "docs", "login",
        ],
    ),
    (
        "CI and setup",
        &[
            "ci-init",
            "merge",
            "clean",
            "schema",
            "completions",
            "man",
            "demo-server",
        ],
    ),
];

const EXAMPLES: &str = "Examples:
  mcp-t run demo --verbose                    watch a conversation; needs no key
  mcp-t generate --id mine -- node server.js  draft a suite for your server
  mcp-t run mine                              run it
  mcp-t run compliance -- node server.js      does it follow the protocol?
  mcp-t run security -- node server.js        is it safe?
  mcp-t run mine http://localhost:3000/mcp    run it on another server
  mcp-t ui                                    read the transcripts

Exit codes: 0 passed, 1 a case failed, 2 could not tell or bad input, 130 interrupted.";

/// clap has one heading for all commands.
pub fn grouped(command: clap::Command) -> clap::Command {
    let header = *command.get_styles().get_header();
    let literal = *command.get_styles().get_literal();
    let mut groups = String::new();
    for (title, names) in GROUPS {
        groups += &format!("{header}{title}:{header:#}\n");
        for name in names {
            if let Some(about) = command.find_subcommand(name).and_then(clap::Command::get_about) {
                groups += &format!("  {literal}{name:12}{literal:#} {about}\n");
            }
        }
        groups.push('\n');
    }
    let template = format!(
        "{{about-with-newline}}\n{{usage-heading}} {{usage}}\n\n{groups}{header}Options:{header:#}\n{{options}}{{after-help}}"
    );
    command.help_template(template).after_help(EXAMPLES)
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;

    #[test]
    fn every_command_is_in_one_group_and_its_flags_agree() {
        let command = crate::cli::command::Cli::command();
        let mut grouped: Vec<&str> = super::GROUPS.iter().flat_map(|(_, names)| *names).copied().collect();
        let mut known: Vec<&str> = command.get_subcommands().map(clap::Command::get_name).collect();
        grouped.sort_unstable();
        known.sort_unstable();
        assert_eq!(grouped, known);
        // The comment on a flattened group of flags would replace a description.
        let abouts = |command: &clap::Command| {
            Vec::from_iter(
                command
                    .get_subcommands()
                    .take(known.len())
                    .map(|sub| sub.get_about().cloned()),
            )
        };
        let mut built = command.clone();
        built.build();
        assert_eq!(abouts(&built), abouts(&command));
    }
}
