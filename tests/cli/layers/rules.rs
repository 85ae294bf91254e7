//! What the structure of the crate may not have.

use std::collections::{BTreeMap, BTreeSet};

use super::modules::{Modules, Path};
use super::{LAYERS, Source, tokens};

/// One line for each violation of a rule.
pub fn violations(sources: &[Source]) -> Vec<String> {
    let modules = Modules::parse(sources);
    [
        unlisted_modules(&modules),
        upward_imports(&modules),
        circles(&modules),
        string_errors(sources),
    ]
    .concat()
}

fn unlisted_modules(modules: &Modules) -> Vec<String> {
    let unlisted = modules
        .top_level()
        .filter(|name| !LAYERS.contains(&name.as_str()) && *name != "tests");
    unlisted
        .map(|name| format!("`{name}` is not in the table of layers"))
        .collect()
}

/// A module's place in the table. The crate's root has none.
fn rank(module: &Path) -> Option<usize> {
    let top_level = module.first()?;
    LAYERS.iter().position(|layer| layer == top_level)
}

fn upward_imports(modules: &Modules) -> Vec<String> {
    let mut violations = Vec::new();
    let mut reported = BTreeSet::new();
    for reference in &modules.references {
        let Some(own) = rank(&reference.from) else { continue };
        let Some(target) = modules.target(reference) else {
            continue;
        };
        for other in target.route.iter().filter_map(rank) {
            if other > own && reported.insert((&reference.from, other)) {
                violations.push(format!(
                    "{}: `{}` imports from `{}`",
                    reference.place, LAYERS[own], LAYERS[other]
                ));
            }
        }
    }
    violations
}

/// For each module, the siblings that it or its children import from, each with the first place that does so.
type SiblingImports<'a> = BTreeMap<Path, BTreeMap<Path, &'a str>>;

fn sibling_imports(modules: &Modules) -> SiblingImports<'_> {
    let mut imports = SiblingImports::new();
    for reference in &modules.references {
        let Some(target) = modules.target(reference) else {
            continue;
        };
        // There is no such depth where one module is inside the other. At the top, the table gives the order.
        let parting_depth = reference
            .from
            .iter()
            .zip(&target.home)
            .position(|(own, other)| own != other);
        if let Some(depth @ 1..) = parting_depth {
            let own = reference.from[..=depth].to_vec();
            let other = target.home[..=depth].to_vec();
            imports.entry(own).or_default().entry(other).or_insert(&reference.place);
        }
    }
    imports
}

fn reachable<'a>(imports: &'a SiblingImports, start: &'a Path) -> BTreeSet<&'a Path> {
    let mut reached = BTreeSet::new();
    let mut pending = vec![start];
    while let Some(module) = pending.pop() {
        let Some(imported) = imports.get(module) else { continue };
        for other in imported.keys() {
            if reached.insert(other) {
                pending.push(other);
            }
        }
    }
    reached
}

fn circles(modules: &Modules) -> Vec<String> {
    let imports = sibling_imports(modules);
    let mut circles = BTreeSet::new();
    for module in imports.keys() {
        let mut members = reachable(&imports, module);
        members.retain(|other| reachable(&imports, other).contains(module));
        if !members.is_empty() {
            circles.insert(describe_circle(&imports, &members));
        }
    }
    circles.into_iter().collect()
}

fn describe_circle(imports: &SiblingImports, members: &BTreeSet<&Path>) -> String {
    let mut links = Vec::new();
    for member in members {
        for (other, place) in &imports[*member] {
            if members.contains(other) {
                links.push(format!(
                    "{} → {} ({place})",
                    member.last().unwrap(),
                    other.last().unwrap()
                ));
            }
        }
    }
    let (_, parent) = members.first().unwrap().split_last().unwrap();
    format!("a circle in `{}`: {}", parent.join("::"), links.join(", "))
}

fn string_errors(sources: &[Source]) -> Vec<String> {
    let mut violations = Vec::new();
    for (file, text) in sources {
        for line in tokens::lines_with_string_errors(text.parse().unwrap()) {
            violations.push(format!("{file}:{line}: a `String` stands for an error"));
        }
    }
    violations
}
