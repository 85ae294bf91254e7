//! Whether one JSON value equals or contains another.

use std::cmp::Ordering;

use serde_json::{Number, Value};

/// Equality in which `1` and `1.0` are the same number, and integers keep all 64 bits.
pub fn equal(left: &Value, right: &Value) -> bool {
    match (left, right) {
        (Value::Number(left), Value::Number(right)) => compare(left, right).is_eq(),
        (Value::Array(left), Value::Array(right)) => {
            left.len() == right.len() && left.iter().zip(right).all(|(left, right)| equal(left, right))
        }
        (Value::Object(left_fields), Value::Object(right_fields)) => {
            left_fields.len() == right_fields.len() && has_fields(right, left)
        }
        _ => left == right,
    }
}

pub fn compare(left: &Number, right: &Number) -> Ordering {
    match (left.as_i128(), right.as_i128()) {
        (Some(left), Some(right)) => left.cmp(&right),
        _ => left.as_f64().partial_cmp(&right.as_f64()).unwrap_or(Ordering::Equal),
    }
}

/// Whether `whole` is an object with each of these keys, at exactly this value.
pub fn has_fields(whole: &Value, fields: &Value) -> bool {
    let (Value::Object(whole), Value::Object(fields)) = (whole, fields) else {
        return false;
    };
    fields
        .iter()
        .all(|(key, wanted)| whole.get(key).is_some_and(|own| equal(own, wanted)))
}

/// Whether everything in `part` is in `whole`. Each item of a list needs an item of its own, in any order.
pub fn is_subset(part: &Value, whole: &Value) -> bool {
    match (part, whole) {
        (Value::Object(part), Value::Object(whole)) => part
            .iter()
            .all(|(key, part)| whole.get(key).is_some_and(|whole| is_subset(part, whole))),
        (Value::Array(part), Value::Array(whole)) => {
            let fits = |index: usize, item: usize| is_subset(&part[index], &whole[item]);
            let mut pairing = Pairing::new(whole.len(), &fits);
            (0..part.len()).all(|index| pairing.add(index))
        }
        _ => equal(part, whole),
    }
}

/// Gives as many of the `wanted` as possible an item of their own, and says for each whether it got one.
pub fn pair_up(wanted: usize, items: usize, fits: &dyn Fn(usize, usize) -> bool) -> Vec<bool> {
    let mut pairing = Pairing::new(items, fits);
    (0..wanted).map(|index| pairing.add(index)).collect()
}

/// A maximum bipartite matching of what is wanted with the items that there are, by augmenting paths.
struct Pairing<'a> {
    fits: &'a dyn Fn(usize, usize) -> bool,
    /// For each item, the wanted one that has it.
    owners: Vec<Option<usize>>,
}

impl<'a> Pairing<'a> {
    fn new(items: usize, fits: &'a dyn Fn(usize, usize) -> bool) -> Self {
        Self {
            fits,
            owners: vec![None; items],
        }
    }

    fn add(&mut self, wanted: usize) -> bool {
        let mut tried = vec![false; self.owners.len()];
        self.claim(wanted, &mut tried)
    }

    /// Finds `wanted` an item, moving earlier claims where a vague one took a needed item.
    fn claim(&mut self, wanted: usize, tried: &mut [bool]) -> bool {
        let items = 0..self.owners.len();
        if let Some(free) = items
            .clone()
            .find(|item| self.owners[*item].is_none() && (self.fits)(wanted, *item))
        {
            self.owners[free] = Some(wanted);
            return true;
        }
        for item in items {
            if tried[item] || !(self.fits)(wanted, item) {
                continue;
            }
            tried[item] = true;
            if let Some(owner) = self.owners[item]
                && self.claim(owner, tried)
            {
                self.owners[item] = Some(wanted);
                return true;
            }
        }
        false
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::json;

    use super::*;

    fn values() -> impl Strategy<Value = Value> {
        let leaf = prop_oneof![
            Just(Value::Null),
            (0..3).prop_map(Value::from),
            "[ab]".prop_map(Value::from)
        ];
        leaf.prop_recursive(3, 20, 4, |inner| {
            let list = prop::collection::vec(inner.clone(), 0..4).prop_map(Value::from);
            prop_oneof![
                list,
                prop::collection::btree_map("[abc]", inner, 0..3).prop_map(Value::from_iter)
            ]
        })
    }

    fn thinned(value: &Value) -> Value {
        match value {
            Value::Array(items) => items.iter().rev().step_by(2).map(thinned).collect(),
            Value::Object(fields) => fields
                .iter()
                .skip(1)
                .map(|(key, value)| (key.clone(), thinned(value)))
                .collect(),
            other => other.clone(),
        }
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn a_thinned_value_is_a_subset_and_a_grown_one_is_not(value in values()) {
            prop_assert!(is_subset(&value, &value) && is_subset(&thinned(&value), &value));
            prop_assert!(!is_subset(&json!([value, value]), &json!([value])));
        }

        #[test]
        fn neighbouring_integers_differ(n in 1_u64 << 53..u64::MAX) {
            prop_assert!(!equal(&n.into(), &(n + 1).into()));
        }
    }

    #[test]
    fn a_vague_item_gives_way_to_an_exact_one() {
        assert!(is_subset(&json!([{}, {"a": 1.0}]), &json!([{"a": 1}, {"b": 2}])));
    }
}
