//! Grouping that keeps the order of its input.

use std::collections::BTreeMap;

/// Groups items by key, in the order in which each key first appears. No group is empty.
pub(crate) fn grouped<T, K: Ord>(
    items: impl IntoIterator<Item = T>,
    key: impl Fn(&T) -> K,
) -> Vec<Vec<T>> {
    let mut index_by_key = BTreeMap::new();
    let mut groups: Vec<Vec<T>> = Vec::new();
    for item in items {
        let index = *index_by_key.entry(key(&item)).or_insert(groups.len());
        match groups.get_mut(index) {
            Some(group) => group.push(item),
            None => groups.push(vec![item]),
        }
    }
    groups
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn groups_and_their_items_keep_the_order_of_the_input() {
        let by_tens = grouped([31, 12, 30, 25, 11], |number| number / 10);
        assert_eq!(by_tens, [vec![31, 30], vec![12, 11], vec![25]]);
    }
}
