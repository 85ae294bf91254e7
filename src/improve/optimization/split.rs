//! Parts the cases into those that a rewrite may learn from and those that test it.

use std::collections::BTreeMap;

use crate::util::text;

/// What the split and the search know of a case.
#[derive(Clone)]
pub struct Sample {
    /// Decides its part, so that the split is the same in every run.
    pub key: String,
    /// Such as the tool that it expects. Each group is halved, so that both parts have some of it.
    pub group: String,
    pub is_conversation: bool,
    /// It runs along with either part, and so may not be learnt from.
    pub must_be_held_out: bool,
}

/// The indexes of the samples, in order.
#[derive(Default)]
pub struct Split {
    pub training: Vec<usize>,
    pub held_out: Vec<usize>,
}

impl Split {
    pub fn of(samples: &[Sample]) -> Self {
        let mut split = Self::default();
        let mut groups = BTreeMap::<&str, Vec<usize>>::new();
        for (index, sample) in samples.iter().enumerate() {
            if sample.must_be_held_out {
                split.held_out.push(index);
            } else {
                groups.entry(&sample.group).or_default().push(index);
            }
        }
        let mut is_held_out = true;
        for mut group in groups.into_values() {
            // A suite's own order often goes from easy to hard.
            group.sort_by_cached_key(|index| text::short_hash(&samples[*index].key));
            for index in group {
                let part = if is_held_out {
                    &mut split.held_out
                } else {
                    &mut split.training
                };
                part.push(index);
                is_held_out = !is_held_out;
            }
        }
        split.training.sort_unstable();
        split.held_out.sort_unstable();
        split
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn each_case_is_in_one_part_and_each_group_is_halved(groups in prop::collection::vec("[abc]", 0..40)) {
            let sample = |(index, group): (usize, &String)| Sample {
                key: index.to_string(),
                group: group.clone(),
                is_conversation: false,
                must_be_held_out: false,
            };
            let split = Split::of(&groups.iter().enumerate().map(sample).collect::<Vec<_>>());
            let mut all = [&split.training[..], &split.held_out].concat();
            all.sort_unstable();
            prop_assert_eq!(all, (0..groups.len()).collect::<Vec<_>>());
            prop_assert_eq!(split.held_out.len(), groups.len().div_ceil(2));
            for group in &groups {
                let count = |part: &[usize]| part.iter().filter(|index| groups[**index] == *group).count();
                prop_assert!(count(&split.training).abs_diff(count(&split.held_out)) <= 1);
            }
        }
    }
}
