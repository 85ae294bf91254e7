//! What each agent program does to a server, as `inspect` and `score` show it.

use crate::report::style::{PLAIN, paint};
use crate::report::table::table;
use crate::toolbox::portability::Portability;

pub fn portability_table(programs: &[Portability]) -> String {
    let mut rows = Vec::new();
    for program in programs {
        let mut lines: Vec<String> = program
            .effects
            .iter()
            .map(|effect| paint(PLAIN, &format!("- {effect}")))
            .collect();
        if lines.is_empty() {
            lines.push("nothing that mcp-t knows of".to_owned());
        }
        rows.push(vec![program.agent.to_owned(), lines.join("\n")]);
    }
    table(&["Agent", "What it does to this server"], rows)
}
