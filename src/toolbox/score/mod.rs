//! One number for a server, in which every lost point has a fix.

mod checked;
mod listed;
mod probed;

pub use checked::Collected;
use serde::Serialize;

use crate::servers::{Connection, ServerInventory};
use crate::util::text;

/// What a server with a proven critical vulnerability can reach at most.
const CEILING: f64 = 40.0;

#[derive(Serialize)]
pub struct Loss {
    /// Within its category a share; in a score, points of the hundred.
    pub points: f64,
    pub problem: String,
    pub fix: String,
}

/// The losses, or why the category was not measured.
type Measure = Result<Vec<Loss>, String>;

/// A share of a category that is lost in proportion to the things that lack something.
struct Rule {
    share: f64,
    /// Each thing's name, and whether it has what the rule asks.
    things: Vec<(String, bool)>,
    problem: &'static str,
    fix: &'static str,
}

/// A rule that has nothing to look at leaves its share to the others.
fn apply(rules: Vec<Rule>, otherwise: &str) -> Measure {
    let total: f64 = rules.iter().filter(|rule| !rule.things.is_empty()).map(|rule| rule.share).sum();
    let loss = |Rule { share, things, problem, fix }| {
        let lacking: Vec<&str> = things.iter().filter(|(_, has)| !has).map(|(name, _)| name.as_str()).collect();
        let problem =
            format!("{} of {} {problem}: {}", lacking.len(), things.len(), text::excerpt(&lacking.join(", "), 120));
        (!lacking.is_empty()).then(|| Loss {
            points: share / total * lacking.len() as f64 / things.len() as f64,
            problem,
            fix: fix.to_owned(),
        })
    };
    if total > 0.0 { Ok(rules.into_iter().filter_map(loss).collect()) } else { Err(otherwise.to_owned()) }
}

/// Nothing is lost up to `good`, and all of `share` from `bad` on; each doubling between them costs the same.
fn beyond(value: f64, (good, bad): (f64, f64), share: f64, problem: String, fix: &str) -> Option<Loss> {
    (value > good).then(|| Loss {
        points: share * ((value / good).ln() / (bad / good).ln()).min(1.0),
        problem,
        fix: fix.to_owned(),
    })
}

#[derive(Serialize)]
pub struct Category {
    pub name: &'static str,
    pub weight: f64,
    /// From 0 to 100.
    pub score: Option<f64>,
    pub not_measured: Option<String>,
    pub losses: Vec<Loss>,
}

#[derive(Serialize)]
pub struct Score {
    pub score: f64,
    /// The share of the weights that could be measured, in percent.
    pub measured: f64,
    pub categories: Vec<Category>,
    /// What a critical vulnerability takes off besides.
    pub ceiling: Option<Loss>,
    /// Some request or check ended in an error, so the score could be too high.
    pub is_in_doubt: bool,
}

/// The categories that take one connection.
pub struct Inspected {
    measures: [Measure; 5],
    tools: Vec<String>,
}

impl Inspected {
    pub async fn of(connection: &Connection, offer: &ServerInventory, start_seconds: f64) -> Self {
        let speed = probed::speed(connection, offer, start_seconds).await;
        let errors = match connection.death().await {
            Some(why) => Err(why.to_string()),
            None => probed::error_handling(connection, offer).await,
        };
        Self {
            measures: [listed::documentation(offer), listed::schemas(offer), listed::token_cost(offer), errors, speed],
            tools: offer.tools.iter().map(|tool| tool.name.clone()).collect(),
        }
    }
}

impl Score {
    pub fn of(Inspected { measures: inspected, tools }: Inspected, checks: &Collected) -> Self {
        // Speed applies to every server, so only a crash or a time-out leaves it unmeasured.
        let [.., speed] = &inspected;
        let is_in_doubt = speed.is_err() || checks.has_errors();
        let weights = [
            ("documentation", 20.0),
            ("schema_quality", 15.0),
            ("token_cost", 10.0),
            ("error_handling", 10.0),
            ("speed", 10.0),
            ("compliance", 15.0),
            ("security", 20.0),
        ];
        let measures: Vec<_> = weights
            .into_iter()
            .zip(inspected.into_iter().chain([checks.compliance(), checks.security(&tools)]))
            .collect();
        let measured: f64 = measures.iter().filter(|(_, measure)| measure.is_ok()).map(|((_, weight), _)| weight).sum();
        let category = |((name, weight), measure): ((&'static str, f64), Measure)| {
            let (not_measured, mut losses) = (measure.as_ref().err().cloned(), measure.unwrap_or_default());
            let lost: f64 = losses.iter().map(|loss| loss.points).sum();
            losses.iter_mut().for_each(|loss| loss.points *= 100.0 * weight / measured / lost.max(1.0));
            Category {
                name,
                weight,
                score: not_measured.is_none().then(|| 100.0 * (1.0 - lost.min(1.0))),
                not_measured,
                losses,
            }
        };
        let categories: Vec<Category> = measures.into_iter().map(category).collect();
        let left = 100.0 - categories.iter().flat_map(|category| &category.losses).map(|loss| loss.points).sum::<f64>();
        let problem = format!("a proven critical vulnerability holds the score to {CEILING}");
        let ceiling = (checks.has_critical() && left > CEILING).then(|| Loss {
            points: left - CEILING,
            problem,
            fix: "Mend the critical findings first.".to_owned(),
        });
        // Rounded down, so that 100 means that nothing was lost.
        let score = (if ceiling.is_some() { CEILING } else { left } + 1e-9).floor().max(0.0);
        Self { score, measured, categories, ceiling, is_in_doubt }
    }

    pub fn badge(&self) -> String {
        let colour = [(90.0, "#2e7d32"), (70.0, "#827717"), (50.0, "#b45309")]
            .into_iter()
            .find(|(least, _)| self.score >= *least)
            .map_or("#c62828", |(_, colour)| colour);
        let score = self.score;
        format!(
            "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"136\" height=\"20\" role=\"img\" aria-label=\"mcp-t score: {score}/100\">\
             <clipPath id=\"round\"><rect width=\"136\" height=\"20\" rx=\"3\"/></clipPath>\
             <g clip-path=\"url(#round)\"><rect width=\"80\" height=\"20\" fill=\"#444\"/><rect x=\"80\" width=\"56\" height=\"20\" fill=\"{colour}\"/></g>\
             <g fill=\"#fff\" font-family=\"Verdana,DejaVu Sans,sans-serif\" font-size=\"11\" text-anchor=\"middle\">\
             <text x=\"40\" y=\"14\">mcp-t score</text><text x=\"108\" y=\"14\">{score}/100</text></g></svg>\n"
        )
    }
}
