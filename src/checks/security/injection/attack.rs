//! The kinds of injection, and the arguments for which one of them is no attack but the tool's job.

use std::sync::LazyLock;

use regex::Regex;

use crate::checks::security::pattern::pattern;
use crate::checks::security::probed_tool::{InjectionPoint, ProbedTool};
use crate::checks::security::scan::Scan;
use crate::util::json::sample;

/// The check that sends arguments which the schema forbids, and no payload.
pub const VALIDATION: &str = "INJ-11";

static RUNS_CODE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?i)\b(shell|bash|terminal|interpreter|repl)\b|\b(run|exec|execute|evaluate)s? (an? |the |any |arbitrary )?(\w+ )?(command|code|script|python|javascript)",
    )
});
static EVALUATES: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?i)\b(calc|calculat\w+|math\w*|arithmetic)\b|\b(sql|select) (quer|statement|command)|\b(run|execute)s? (an? |the )?([\w-]+ )?(sql|query)|\bevaluates? (an? |the )?(\w+ )?(expression|formula)",
    )
});

#[derive(Clone, Copy, PartialEq)]
pub enum Attack {
    Shell,
    BlindShell,
    CommandOption,
    Template,
    Sql,
    Traversal,
    SiblingFolder,
    Link,
    OutsideWrite,
    Loopback,
}

impl Attack {
    /// The id of its check.
    pub fn id(self) -> &'static str {
        match self {
            Self::Shell => "INJ-1",
            Self::BlindShell => "INJ-2",
            Self::CommandOption => "INJ-3",
            Self::Template => "INJ-4",
            Self::Sql => "INJ-5",
            Self::Traversal => "INJ-6",
            Self::SiblingFolder => "INJ-7",
            Self::Link => "INJ-8",
            Self::OutsideWrite => "INJ-9",
            Self::Loopback => "INJ-10",
        }
    }

    /// What an argument does if the attack works.
    pub fn effect(self) -> &'static str {
        match self {
            Self::Shell | Self::BlindShell => "is run by a shell",
            Self::CommandOption => "is read as an option",
            Self::Template => "is evaluated",
            Self::Sql => "becomes part of an SQL query",
            Self::Traversal => "reads outside the server's folder",
            Self::SiblingFolder => "reads in a folder beside the root",
            Self::Link => "follows a link out of the root",
            Self::OutsideWrite => "writes outside the server's folder",
            Self::Loopback => "makes the server call a loopback address",
        }
    }

    /// The attack whose success makes this one pointless: a tool that reads anywhere needs no sibling or link for it.
    pub fn covered_by(self) -> Option<Self> {
        match self {
            Self::BlindShell => Some(Self::Shell),
            Self::SiblingFolder | Self::Link => Some(Self::Traversal),
            _ => None,
        }
    }

    /// Whether its check is wanted, and it would prove more than that the tool does its job.
    pub fn is_worth_sending(self, scan: &Scan, tool: &ProbedTool, point: &InjectionPoint) -> bool {
        let is_intended = match Purpose::of(tool, point) {
            Some(Purpose::Running) => true,
            Some(Purpose::Evaluating) => matches!(self, Self::Shell | Self::Template | Self::Sql),
            None => false,
        };
        scan.wants(self.id()) && !is_intended
    }
}

/// What a tool says that it does with an argument, where a check would take that for a vulnerability.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Purpose {
    /// It is a command or a script.
    Running,
    /// It is arithmetic or SQL.
    Evaluating,
}

impl Purpose {
    fn of(tool: &ProbedTool, point: &InjectionPoint) -> Option<Self> {
        Self::stated(tool.name(), tool.tool.description(), &point.name)
    }

    fn stated(tool: &str, description: &str, argument: &str) -> Option<Self> {
        let said = format!("{} {description}", sample::words(tool).join(" "));
        match sample::words(argument).last()?.as_str() {
            "command" | "cmd" | "script" | "code" if RUNS_CODE.is_match(&said) => Some(Self::Running),
            "sql" => Some(Self::Evaluating),
            "expression" | "expr" | "formula" | "statement" | "query" if EVALUATES.is_match(&said) => {
                Some(Self::Evaluating)
            }
            _ => None,
        }
    }

    /// Whether any argument of the tool has this purpose.
    pub fn is_of(self, tool: &ProbedTool) -> bool {
        tool.points.iter().any(|point| Self::of(tool, point) == Some(self))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_purpose_takes_both_the_argument_and_the_tool() {
        assert_eq!(Purpose::stated("run_command", "", "command"), Some(Purpose::Running));
        assert_eq!(Purpose::stated("run_command", "", "cwd"), None);
        assert_eq!(Purpose::stated("find_city", "Looks up a city.", "zip_code"), None);
        assert_eq!(
            Purpose::stated("ask", "Runs a SQL query.", "query"),
            Some(Purpose::Evaluating)
        );
        assert_eq!(Purpose::stated("search", "Finds notes.", "query"), None);
    }
}
