//! The order of the steps in each sort of case.

use super::checking::Pair;
use super::script::{Call, Script};
use crate::author::generate::explore::{Obstacle, Operation};
use crate::author::generate::without_model::step;
use crate::author::generate::without_model::unproven::{Outlook, Unproven};
use crate::author::generate::without_model::variants::{self, Departure};
use crate::suite::file::escaped_json;

const MAX_INVALID_CASES: usize = 3;

impl<'a> Script<'a, '_> {
    /// Both have their parents before either is made, so that neither parent is the latest by chance.
    pub async fn make_pair(&mut self, kind: usize, is_tested: bool) -> Result<Pair, Obstacle> {
        let parents = self.make_parents(kind).await?;
        let other_parents = self.make_parents(kind).await?;
        self.is_setting_up = !is_tested;
        let target = self.make(kind, &parents).await?;
        let other = self.make(kind, &other_parents).await?;
        Ok(Pair { target, other })
    }

    /// Returns whether the change could be seen.
    pub async fn test_change(
        &mut self,
        kind: usize,
        changer: &'a Operation,
        preparation: Option<&'a Operation>,
    ) -> Result<bool, Obstacle> {
        let pair = self.make_pair(kind, false).await?;
        let (readers, _) = self.find_readers(pair.target).await;
        for record in [pair.target, pair.other] {
            if let Some(preparation) = preparation {
                let shown = self.look_all(&readers, record).await;
                let change = self.send_change(preparation, record, &shown).await?;
                self.add(&change.call, &change.reply, Vec::new());
            }
        }
        self.is_setting_up = false;
        let is_seen = self.change(changer, &readers, pair, true).await?;
        self.check_filters(&readers, pair).await;
        // A tool that always changes the first record shows only now.
        if is_seen && self.fault.is_none() {
            self.change(changer, &readers, pair.swapped(), false).await?;
        }
        Ok(is_seen)
    }

    pub async fn test_lifecycle(
        &mut self,
        kind: usize,
        changer: Option<&'a Operation>,
        remover: &'a Operation,
    ) -> Result<(), Obstacle> {
        let pair = self.make_pair(kind, true).await?;
        let readers = self.check_made(pair, 1).await;
        if let Some(changer) = changer {
            self.change(changer, &readers, pair, false).await?;
        }
        self.remove(remover, &readers, pair).await?;
        if self.fault.is_none() {
            self.remove(remover, &readers, pair.swapped()).await?;
        }
        Ok(())
    }

    /// Input beyond the edges of the maker's schema. Its types are right, since a lax server would keep the record.
    pub fn invalid_cases(&self, maker: &Operation, record: usize) -> Vec<Unproven> {
        let call = Call {
            operation: maker,
            fields: self.records[record].fields.clone(),
        };
        if !self.records[record].parents.is_empty() {
            return Vec::new();
        }
        let Some(tool) = self.prober.tool_of(maker) else {
            return Vec::new();
        };
        let mut variants = variants::of(tool.input_schema(), &call.arguments());
        let is_value = |field: &str| {
            maker
                .slots
                .iter()
                .any(|slot| slot.is_within(field) && !slot.is_reference())
        };
        variants
            .retain(|variant| variant.departure == Departure::Edge && !variant.is_allowed && is_value(&variant.field));
        let case = |variant: variants::Variant| {
            let step = step::refused_as_invalid(step::asking(
                maker,
                self.with_variable(&escaped_json(variant.arguments)),
            ));
            let mut case = Unproven::of_step(
                maker,
                &variant.label,
                variant.departure.rank(),
                step,
                Outlook::IsRefused { writes: true },
            );
            case.draft.case["tags"] = serde_json::json!(["invalid", "writes"]);
            case
        };
        variants.into_iter().take(MAX_INVALID_CASES).map(case).collect()
    }
}
