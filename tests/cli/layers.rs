//! The code in `src/` reads in one direction, and its errors are typed.

mod modules;
mod rules;
mod tokens;

use std::path::Path;

use crate::support::*;

/// The top-level modules. Each imports only from those before it.
const LAYERS: [&str; 23] = [
    "util",
    "process",
    "record",
    "catalogue",
    "mcp",
    "llm",
    "expect",
    "judge",
    "suite",
    "store",
    "servers",
    "gateway",
    "agent",
    "steps",
    "conversation",
    "checks",
    "run",
    "author",
    "improve",
    "toolbox",
    "report",
    "ui",
    "cli",
];

/// A file's path below `src/`, and its text.
type Source<'a> = (&'a str, &'a str);

#[test]
fn the_crate_keeps_to_its_layers() {
    let root = Path::new(ROOT).join("src");
    let mut files = Vec::new();
    for name in files_below(&root) {
        if name.ends_with(".rs") {
            let text = std::fs::read_to_string(root.join(&name)).unwrap();
            files.push((name, text));
        }
    }
    for layer in LAYERS {
        let folder = format!("{layer}/");
        assert!(
            files.iter().any(|(name, _)| name.starts_with(&folder)),
            "src/{folder} is in the table, but is gone"
        );
    }

    let sources: Vec<Source> = files
        .iter()
        .map(|(name, text)| (name.as_str(), text.as_str()))
        .collect();
    let violations = rules::violations(&sources);
    assert!(violations.is_empty(), "\n{}\n", violations.join("\n"));
}

#[track_caller]
fn assert_finds(sources: &[Source], expected: &[&str]) {
    assert_eq!(rules::violations(sources), expected, "in {sources:#?}");
}

/// Each way to name `Thing` in the module `LAYER`.
const WAYS_TO_IMPORT: [&str; 16] = [
    "use crate::LAYER::Thing;",
    "use crate::LAYER as other;",
    "use crate::LAYER::*;",
    "pub use crate::LAYER::Thing as Other;",
    "use crate::{util::Text, LAYER::{self, Thing}};",
    "use {std::fmt, crate::LAYER::Thing};",
    "use super::LAYER::Thing;",
    "use crate::Exported;",
    "fn f() { use crate::LAYER::Thing; }",
    "fn f(things: Vec<crate::LAYER::Thing>) {}",
    "fn f() { crate::LAYER::Thing::new(); }",
    "fn f() { println!(\"{:?}\", vec![(crate::LAYER::Thing::new(), 1)]); }",
    "macro_rules! m { () => { $crate::LAYER::Thing } }",
    "macro_rules! m { () => { use crate::{util::Text, LAYER::Thing}; } }",
    "struct S { #[serde(default = \"crate::LAYER::Thing::new\")] field: u8 }",
    "mod tests { use super::super::LAYER::Thing; }",
];

#[test]
fn an_import_may_point_down_but_not_up_however_it_is_written() {
    for way in WAYS_TO_IMPORT {
        for (layer, expected) in [
            ("record", &[][..]),
            ("cli", &["store/mod.rs:1: `store` imports from `cli`"]),
        ] {
            let sources = [
                ("lib.rs", &*format!("pub use {layer}::Thing as Exported;")),
                ("util/mod.rs", "pub struct Text;"),
                (&format!("{layer}/mod.rs"), "pub struct Thing;"),
                ("store/mod.rs", &way.replace("LAYER", layer)),
            ];
            assert_finds(&sources, expected);
        }
    }
}

#[test]
fn the_order_also_holds_within_one_layer_of_the_design() {
    let process = ("process/mod.rs", "use crate::util;");
    assert_finds(&[("util/mod.rs", ""), process], &[]);
    assert_finds(
        &[("util/text.rs", "\nuse crate::process;"), process],
        &["util/text.rs:2: `util` imports from `process`"],
    );
}

#[test]
fn comments_strings_and_other_crates_are_no_imports() {
    let text = r#"
        //! See [`crate::cli::Thing`].
        use other_crate::cli::Thing;
        // use crate::cli::Thing;
        fn f(cli: u8) { println!("crate::cli::Thing {}", cli); }
    "#;
    assert_finds(&[("util/mod.rs", text), ("cli/mod.rs", "pub struct Thing;")], &[]);
}

#[test]
fn a_top_level_module_has_to_be_in_the_table() {
    assert_finds(&[("lib.rs", ""), ("main.rs", ""), ("util/helpers/mod.rs", "")], &[]);
    for file in ["helpers/mod.rs", "helpers/text.rs", "helpers.rs"] {
        assert_finds(&[(file, "")], &["`helpers` is not in the table of layers"]);
    }
}

#[test]
fn siblings_may_form_a_chain_but_no_circle() {
    let parent = ("mcp/mod.rs", "mod a; mod b; mod c; pub use a::{A, make}; pub use c::*;");
    let a = ("mcp/a.rs", "use super::b::B; pub struct A; pub fn make() {}");
    let b = ("mcp/b/inner.rs", "use crate::mcp::C;");
    for harmless in [
        "",
        "use super::*; fn f(a: u8) -> u8 { a }",
        "mod tests { use super::*; struct A(C); }",
    ] {
        assert_finds(&[parent, a, b, ("mcp/c.rs", &format!("pub struct C; {harmless}"))], &[]);
    }

    let circle = "a circle in `mcp`: a → b (mcp/a.rs:1), b → c (mcp/b/inner.rs:1), c → a (mcp/c.rs:1)";
    for closing in [
        "use super::a::A;",
        "use super::A;",
        "use crate::mcp::{make};",
        "use crate::mcp; fn f() { mcp::make() }",
        "use super::*; fn f(a: A) {}",
        "fn f() { assert!(super::a::make()); }",
    ] {
        assert_finds(
            &[parent, a, b, ("mcp/c.rs", &format!("pub struct C; {closing}"))],
            &[circle],
        );
    }
}

#[test]
fn a_circle_is_found_at_any_depth() {
    assert_finds(
        &[("mcp/auth/a.rs", "use super::b;"), ("mcp/auth/b.rs", "use super::a;")],
        &["a circle in `mcp::auth`: a → b (mcp/auth/a.rs:1), b → a (mcp/auth/b.rs:1)"],
    );
}

#[test]
fn a_string_is_a_value_but_no_error() {
    for untyped in [
        "fn f() -> Result<(), String> {}",
        "fn f() -> std::result::Result<Vec<(u8, u8)>, std::string::String> {}",
        "fn f() -> Option<Result<Map<u8, u8>, String,>> {}",
        "fn f() -> Result<fn() -> u8, String> {}",
        "fn f() { items.collect::<Result<Vec<_>, String>>(); }",
        "fn f() { Result::<u8, String>::Ok(1); }",
        "fn f() { Ok::<_, String>(1); }",
        "macro_rules! m { () => { fn f() -> Result<$type, String> {} } }",
        "impl FromStr for S { type Err = String; }",
    ] {
        assert_finds(
            &[("util/mod.rs", untyped)],
            &["util/mod.rs:1: a `String` stands for an error"],
        );
    }
    for typed in [
        "fn f() -> Result<String, Error> {}",
        "fn f() -> io::Result<String> {}",
        "fn f() -> io::Result<Map<u8, String>> {}",
        "fn f() -> Result<(u8, String), Wrong<u8, String>> {}",
        "impl Iterator for S { type Item = String; }",
        "/// Not a `Result<u8, String>`.\nfn f() {}",
    ] {
        assert_finds(&[("util/mod.rs", typed)], &[]);
    }
}
