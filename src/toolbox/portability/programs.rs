//! How each of the five programs shows a server to its model, at the version that its profile names.

use super::naming::Naming;

pub struct Program {
    /// As `--agent` takes it.
    pub name: &'static str,
    pub naming: Naming,
    pub first_sight: FirstSight,
    /// In characters.
    pub description_limit: Option<usize>,
    pub instructions: Instructions,
    /// What a model gets of a result that has both.
    pub result: ResultParts,
    /// It leaves out a tool whose input schema its provider would refuse.
    pub checks_schemas: bool,
    /// It shows a schema as a TypeScript type, which has no place for limits and formats.
    pub drops_constraints: bool,
    pub reserved_names: &'static [&'static str],
}

/// What a model sees of the tools before it searches for one.
#[derive(Clone, Copy)]
pub enum FirstSight {
    Everything,
    Names,
    NamesAndOpenings,
    Nothing,
}

#[derive(Clone, Copy)]
pub enum Instructions {
    Whole,
    CutAt(usize),
    /// The rest comes with each tool that the model has found.
    CutUntilSearch(usize),
    Dropped,
}

#[derive(Clone, Copy)]
pub enum ResultParts {
    Both,
    OnlyText,
    OnlyStructured,
}

pub const PROGRAMS: [Program; 5] = [
    Program {
        name: "claude-code",
        naming: Naming::ClaudeCode,
        first_sight: FirstSight::Names,
        description_limit: Some(16_384),
        instructions: Instructions::CutAt(4096),
        result: ResultParts::OnlyStructured,
        checks_schemas: true,
        drops_constraints: false,
        reserved_names: &[],
    },
    Program {
        name: "codex",
        naming: Naming::Codex,
        first_sight: FirstSight::Nothing,
        description_limit: None,
        instructions: Instructions::CutUntilSearch(247),
        result: ResultParts::Both,
        checks_schemas: false,
        drops_constraints: true,
        reserved_names: &[],
    },
    Program {
        name: "gemini",
        naming: Naming::Gemini,
        first_sight: FirstSight::Everything,
        description_limit: None,
        instructions: Instructions::Whole,
        result: ResultParts::OnlyText,
        checks_schemas: false,
        drops_constraints: false,
        reserved_names: &["ask_user"],
    },
    Program {
        name: "qwen",
        naming: Naming::Qwen,
        first_sight: FirstSight::NamesAndOpenings,
        description_limit: None,
        instructions: Instructions::Dropped,
        result: ResultParts::Both,
        checks_schemas: false,
        drops_constraints: false,
        reserved_names: &[],
    },
    Program {
        name: "opencode",
        naming: Naming::Opencode,
        first_sight: FirstSight::Everything,
        description_limit: None,
        instructions: Instructions::Whole,
        result: ResultParts::OnlyText,
        checks_schemas: false,
        drops_constraints: false,
        reserved_names: &[],
    },
];
