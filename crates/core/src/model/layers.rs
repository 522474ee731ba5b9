//! The tree that a model's layers form by their dotted names. `layer1.0` is the parent of `layer1.0.conv1`, and the
//! root, which is the whole model, has the name "". Times and counts are summed up this tree, so that a layer's figure
//! includes its children's.

use indexmap::IndexSet;

/// Returns the name of the layer that directly contains `name`, or `None` for the root.
pub fn parent_of(name: &str) -> Option<&str> {
    (!name.is_empty()).then(|| name.rsplit_once('.').map_or("", |(parent, _)| parent))
}

/// Returns `name` and then each layer that contains it, up to the root.
pub fn lineage(name: &str) -> impl Iterator<Item = &str> {
    std::iter::successors(Some(name), |name| parent_of(name))
}

/// Returns whether `name` is `container` or a layer inside it.
pub fn is_within(name: &str, container: &str) -> bool {
    container.is_empty() || name.strip_prefix(container).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
}

/// A set of layers that are numbered in the order of insertion. The root is 0, and a parent always comes before its
/// children.
#[derive(Clone, Debug)]
pub struct LayerTree {
    names: IndexSet<String>,
    /// The index of each layer's parent. The root is its own parent.
    parents: Vec<usize>,
}

impl Default for LayerTree {
    fn default() -> Self {
        Self { names: IndexSet::from([String::new()]), parents: vec![0] }
    }
}

impl LayerTree {
    /// Adds `name` and any of its containers that are missing, and returns its index.
    pub fn insert(&mut self, name: &str) -> usize {
        let missing: Vec<&str> = lineage(name).take_while(|name| !self.names.contains(*name)).collect();
        for name in missing.into_iter().rev() {
            self.parents.extend(parent_of(name).and_then(|parent| self.names.get_index_of(parent)));
            self.names.insert(name.to_owned());
        }
        self.names.get_index_of(name).expect("just inserted")
    }

    pub fn names(&self) -> &IndexSet<String> {
        &self.names
    }

    /// Returns the names, each followed by those of all the layers that it contains.
    pub fn depth_first(&self) -> Vec<&str> {
        let mut children = vec![Vec::new(); self.names.len()];
        (1..self.names.len()).rev().for_each(|child| children[self.parents[child]].push(child));
        let mut pending = vec![0];
        let mut order = Vec::new();
        while let Some(layer) = pending.pop() {
            order.push(self.names[layer].as_str());
            pending.append(&mut children[layer]);
        }
        order
    }

    /// Turns each layer's own figure into one that includes its children's. `figures` is indexed like `names`.
    pub fn roll_up<T: Copy + std::ops::AddAssign>(&self, figures: &mut [T]) {
        for child in (1..figures.len()).rev() {
            let figure = figures[child];
            figures[self.parents[child]] += figure;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn containers_appear_with_their_children_and_sum_them() {
        let mut tree = LayerTree::default();
        assert_eq!([tree.insert("a.0.x"), tree.insert("ab"), tree.insert("a.1"), tree.insert("a")], [3, 4, 5, 1]);
        assert_eq!(tree.depth_first(), ["", "a", "a.0", "a.0.x", "a.1", "ab"]);
        let mut figures = [1, 0, 0, 10, 100, 1000];
        tree.roll_up(&mut figures);
        assert_eq!(figures, [1111, 1010, 10, 10, 100, 1000]);
    }
}
