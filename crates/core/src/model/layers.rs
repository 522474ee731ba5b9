//! Layers form a tree by their dotted names, whose root is "".

use indexmap::IndexSet;

pub fn parent_of(name: &str) -> Option<&str> {
    (!name.is_empty()).then(|| name.rsplit_once('.').map_or("", |(parent, _)| parent))
}

/// `name` and everything that contains it, up to the root.
pub fn lineage(name: &str) -> impl Iterator<Item = &str> {
    std::iter::successors(Some(name), |name| parent_of(name))
}

/// Whether `name` is `container`, or inside it.
pub fn is_within(name: &str, container: &str) -> bool {
    container.is_empty() || name.strip_prefix(container).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
}

/// Numbers the layers as they are met. A parent always comes before its children.
#[derive(Clone, Debug)]
pub struct LayerTree {
    names: IndexSet<String>,
    parents: Vec<usize>,
}

impl Default for LayerTree {
    fn default() -> Self {
        Self { names: IndexSet::from([String::new()]), parents: vec![0] }
    }
}

impl LayerTree {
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

    /// The names, each followed by all that it contains.
    pub fn depth_first(&self) -> Vec<&str> {
        let mut children = vec![Vec::new(); self.names.len()];
        (1..self.names.len()).rev().for_each(|child| children[self.parents[child]].push(child));
        let (mut pending, mut order) = (vec![0], Vec::new());
        while let Some(layer) = pending.pop() {
            order.push(self.names[layer].as_str());
            pending.append(&mut children[layer]);
        }
        order
    }

    /// Turns each layer's own figure into one that includes its children.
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
