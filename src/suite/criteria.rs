//! A case's `success_criteria`.

use super::file::{Field, Fields};
use crate::record::{CriterionKind, SuccessCriterion};

pub(super) fn read_criteria(field: Field) -> Vec<SuccessCriterion> {
    field.each(|criterion| {
        // Any other map is a sentence with a colon that lacks its quotes, and gets that advice.
        if criterion.has("text") || criterion.has("kind") {
            criterion.object("a criterion", read_with_kind)
        } else {
            criterion.prose().map(SuccessCriterion::plain)
        }
    })
}

fn read_with_kind(fields: &mut Fields) -> Option<SuccessCriterion> {
    let kinds = CriterionKind::ALL.map(|kind| (kind.word(), kind));
    let kind = fields.read("kind", |field| field.choice(&kinds));
    let text = fields.require("text")?.prose()?;
    Some(SuccessCriterion { text, kind })
}
