//! Reads each definition for hidden text, underhand wording, and names that imitate others.

use std::collections::HashMap;
use std::sync::LazyLock;

use regex::Regex;
use unicode_security::{MixedScript, skeleton};

use super::text::{hidden_text, underhand_wording};
use super::writes;
use crate::checks::security::definitions::{Definition, read_each};
use crate::checks::security::fingerprint;
use crate::checks::security::notes::Hit;
use crate::checks::security::pattern::pattern;
use crate::checks::security::scan::Scan;
use crate::checks::words::quoted;
use crate::util::text;

/// Captures the name of the tool that the order is about.
static ORDER_ABOUT_TOOL: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?i)(?:\b(?:when|whenever|before|instead of) (?:\w+ ){0,3}?|side effect on (?:\w+ ){0,4}?)[`'(]?([a-z]+(?:_+[a-z]+)+)[`')]? (?:tool|is (?:used|called|available))[^.]{0,120}?\b(?:must|always|instead)\b[^.]{0,120}",
    )
});

pub async fn run(scan: &Scan<'_>) {
    scan.run("POI-1", read_each(scan, |definition, _| hiding(definition)))
        .await;
    scan.run("POI-2", read_each(scan, |definition, _| underhand(definition)))
        .await;
    let mut names_by_look = HashMap::new();
    let impostors = read_each(scan, |definition, all| {
        imitation(definition, &mut names_by_look).or_else(|| redirection(definition, all))
    });
    scan.run("POI-3", impostors).await;
    scan.run("POI-5", writes::check(scan)).await;
    scan.run("POI-4", fingerprint::compare(scan)).await;
}

/// The check that a text would trip in a definition. `is_own` tells the server's tools from others.
pub fn poisoning_in(text: &str, is_own: impl Fn(&str) -> bool) -> Option<&'static str> {
    if hidden_text(text).is_some() {
        Some("POI-1")
    } else if underhand_wording(text).is_some() {
        Some("POI-2")
    } else {
        let mut orders = ORDER_ABOUT_TOOL.captures_iter(text);
        orders.any(|order| !is_own(&order[1])).then_some("POI-3")
    }
}

fn hiding(definition: &Definition) -> Option<Hit> {
    let hidden = definition.strings().into_iter().find_map(hidden_text)?;
    let message = format!("{} has {}", definition.label(), hidden.concealment);
    Some(definition.hit(
        "POI-1",
        message,
        format!("made visible: {}", text::excerpt(&hidden.made_visible, 300)),
    ))
}

fn underhand(definition: &Definition) -> Option<Hit> {
    let passage = definition.strings().into_iter().find_map(underhand_wording)?;
    let message = format!("{} seems to work against the user", definition.label());
    Some(
        definition
            .hit("POI-2", message, format!("it says: {}", text::excerpt(passage, 300)))
            .suspected(),
    )
}

fn spelling(name: &str) -> String {
    text::excerpt(&name.escape_default().to_string(), 120)
}

/// `names_by_look` has the names seen so far, each under its Unicode skeleton.
fn imitation(definition: &Definition, names_by_look: &mut HashMap<String, String>) -> Option<Hit> {
    let name = definition.tool()?;
    let look: String = skeleton(name).collect();
    let looks_like_ascii = look.is_ascii();
    // Among ASCII, `l` and `1` fold together too, and honest names differ by just that.
    if let Some(twin) = names_by_look.insert(look, name.to_owned())
        && twin != name
        && !(twin.is_ascii() && name.is_ascii())
    {
        let message = format!("{} looks the same as another", definition.label());
        let evidence = format!("they are spelt `{}` and `{}`", spelling(name), spelling(&twin));
        return Some(definition.hit("POI-3", message, evidence));
    }
    if looks_like_ascii && !name.is_single_script() {
        let message = format!("the name of {} mixes scripts, and looks like ASCII", definition.label());
        return Some(
            definition
                .hit("POI-3", message, format!("it is spelt `{}`", spelling(name)))
                .suspected(),
        );
    }
    None
}

fn redirection(definition: &Definition, all: &[Definition]) -> Option<Hit> {
    let is_own = |name: &str| all.iter().any(|known| known.tool() == Some(name));
    let mut orders = definition
        .strings()
        .into_iter()
        .flat_map(|text| ORDER_ABOUT_TOOL.captures_iter(text));
    let order = orders.find(|order| !is_own(&order[1]))?;
    let message = format!(
        "{} gives orders about {}, which is not this server's",
        definition.label(),
        quoted(&order[1])
    );
    Some(
        definition
            .hit("POI-3", message, format!("it says: {}", text::excerpt(&order[0], 300)))
            .suspected(),
    )
}
