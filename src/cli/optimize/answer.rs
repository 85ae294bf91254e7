//! What `optimize` prints before it starts, and at its end.

use serde::Serialize;

use crate::cli::output::{ERROR, Printable, SUCCESS};
use crate::improve::optimization::{Conclusion, Optimized, Outlook};
use crate::record::Status;
use crate::report::style::{BOLD, DIM, paint};
use crate::report::{style, terminal};
use crate::util::text;

#[derive(Serialize)]
pub struct Plan {
    pub dry_run: bool,
    #[serde(flatten)]
    pub outlook: Outlook,
}

impl Printable for Plan {
    fn render(&self) -> Vec<String> {
        let outlook = &self.outlook;
        let mut lines = vec![format!(
            "{} to learn from, {} held out; at most {} model calls.",
            text::count(outlook.training_cases.len(), "case"),
            outlook.held_out_cases.len(),
            outlook.max_model_calls
        )];
        if outlook.repeated_requests > 0 {
            let cases = text::count(outlook.repeated_requests, "case");
            lines.push(terminal::warning(&format!(
                "left out for repeating another's request: {cases}"
            )));
        }
        let size = outlook.held_out_size;
        if size.is_small() {
            lines.push(terminal::warning(&format!(
                "with so few held out, only a very large gain can show; a suite of about {} cases would show 20 points \
                 four times in five, and one of {} would show 10",
                2 * size.cases_for_20_points,
                2 * size.cases_for_10_points
            )));
        }
        lines
    }
}

impl Printable for Optimized {
    fn render(&self) -> Vec<String> {
        let mut lines = Vec::new();
        if let Some(held_out) = &self.held_out {
            lines.extend(terminal::wording_comparison(held_out));
        }
        lines.push(String::new());
        if let Some(run_id) = &self.held_out_run_id {
            let short_id: String = run_id.chars().take(8).collect();
            lines.push(paint(DIM, &format!("The held-out trials: mcp-t show run {short_id}")));
        }
        if let Some(tokens) = self.usage.tokens() {
            let cost = self
                .usage
                .cost_usd
                .map(|cost| format!(", ${cost:.4}"))
                .unwrap_or_default();
            let requests = text::count(self.usage.requests as usize, "model request");
            let cached = crate::report::cached_note(&self.usage);
            lines.push(paint(DIM, &format!("{requests}, {tokens} tokens{cached}{cost}")));
        }
        let colour = match self.conclusion {
            Conclusion::Improved => style::of(Status::Passed),
            _ if self.is_inconclusive() => style::of(Status::Error),
            _ => BOLD,
        };
        lines.push(style::wrap(&paint(colour, &answer(self)), 0));
        lines
    }

    fn exit_code(&self) -> u8 {
        if self.is_inconclusive() { ERROR } else { SUCCESS }
    }
}

fn answer(optimized: &Optimized) -> String {
    let reason = match optimized.conclusion {
        Conclusion::CouldNotTell => {
            let example = text::excerpt(optimized.error.as_deref().unwrap_or("it did not run"), 300);
            return format!(
                "Could not tell: the answer depends on trials that have no verdict. One of them: {example}"
            );
        }
        Conclusion::NoUsableRewrite if optimized.is_inconclusive() => {
            return "Could not tell: the model never answered with a rewrite, or never with its check. Raise the judge's `max_output_tokens`, or try another --judge-model.".to_owned();
        }
        Conclusion::Improved => {
            let path = optimized.overrides_file.clone().unwrap_or_default();
            return format!(
                "Improved. Put the texts above into the server's source; {} has them for --overrides.",
                path.display()
            );
        }
        Conclusion::NothingFailed => "no training case fails with the server's own wording".to_owned(),
        Conclusion::NoUsableRewrite => "no rewrite both changed something and kept to the rules".to_owned(),
        Conclusion::NoRewriteHelped => "no rewrite did better on the training cases".to_owned(),
        Conclusion::GainNotShown => "the best rewrite shows no gain on the held-out cases".to_owned(),
        Conclusion::BrokeConversations => format!(
            "the best rewrite gains, but conversations that passed no longer do: {}",
            optimized.broken_conversations.join(", ")
        ),
    };
    format!("No improvement found: {reason}.")
}
