//! Describes how a model's arguments and results are nested. An exported graph takes and returns flat lists of values,
//! while `forward` may use tuples, lists and dictionaries. PyTorch stores the nesting as a `TreeSpec` in JSON, in which
//! each leaf stands for one input or output of the graph. AOTInductor packages store it in the same way.

use anyhow::{Context, Result};
use itertools::Itertools;
use serde::Deserialize;

/// PyTorch's serialised `TreeSpec`: either a leaf, or a container of further trees.
#[derive(Deserialize)]
pub struct Tree {
    /// The Python type of the container. A leaf has none.
    #[serde(rename = "type")]
    container: Option<String>,
    /// For a dictionary, this is a string that holds its keys as JSON.
    context: serde_json::Value,
    #[serde(rename = "children_spec")]
    pub children: Vec<Tree>,
}

/// The arguments of `forward`, with those that were exported by position first.
pub struct CallSpec {
    pub arguments: Vec<ArgumentSpec>,
}

/// One argument of `forward`.
pub struct ArgumentSpec {
    pub name: String,
    pub tree: Tree,
}

impl CallSpec {
    /// Parses an `in_spec`. `names` are those of the positional arguments, and any beyond them get numbers.
    pub fn parse(json: &str, names: &[String]) -> Result<Self> {
        let root = Tree::parse(json).context("its description of the inputs is damaged")?;
        let [positional, keywords] =
            <[Tree; 2]>::try_from(root.children).ok().context("its inputs are not (args, kwargs)")?;
        let name_at = |index: usize| names.get(index).cloned().unwrap_or_else(|| format!("input {}", index + 1));
        let positional = positional.children.into_iter().enumerate().map(|(index, tree)| (name_at(index), tree));
        let keywords = keywords.keys().unwrap_or_default().into_iter().zip(keywords.children);
        Ok(Self { arguments: positional.chain(keywords).map(|(name, tree)| ArgumentSpec { name, tree }).collect() })
    }

    /// Returns each argument's name with the index of its graph input. A container has no index.
    pub fn graph_inputs(&self) -> impl Iterator<Item = (&str, Option<usize>)> {
        let mut next_leaf = 0;
        self.arguments.iter().map(move |ArgumentSpec { name, tree }| {
            let first_leaf = next_leaf;
            next_leaf += tree.leaf_count();
            (name.as_str(), tree.is_leaf().then_some(first_leaf))
        })
    }

    /// Returns the number of graph inputs that the arguments flatten to.
    pub fn leaf_count(&self) -> usize {
        self.arguments.iter().map(|argument| argument.tree.leaf_count()).sum()
    }

    /// Describes the arguments for a message. `leaves` gives the description of each graph input in turn.
    pub fn describe(&self, leaves: &mut dyn Iterator<Item = String>) -> String {
        self.arguments.iter().map(|ArgumentSpec { name, tree }| format!("{name}: {}", tree.describe(leaves))).join(", ")
    }
}

impl Tree {
    /// Parses an `in_spec` or an `out_spec`.
    pub fn parse(json: &str) -> serde_json::Result<Self> {
        let (_version, root): (u32, Self) = serde_json::from_str(json)?;
        Ok(root)
    }

    pub fn is_leaf(&self) -> bool {
        self.container.is_none()
    }

    pub fn leaf_count(&self) -> usize {
        if self.is_leaf() { 1 } else { self.children.iter().map(Self::leaf_count).sum() }
    }

    /// Returns the key of each child, if this is a dictionary or a class with named fields.
    pub fn keys(&self) -> Option<Vec<String>> {
        let keys: Vec<serde_json::Value> = serde_json::from_str(self.context.as_str()?).ok()?;
        let text = |key: &serde_json::Value| key.as_str().map_or_else(|| key.to_string(), str::to_owned);
        (keys.len() == self.children.len()).then(|| keys.iter().map(text).collect())
    }

    fn describe(&self, leaves: &mut dyn Iterator<Item = String>) -> String {
        if self.is_leaf() {
            return leaves.next().unwrap_or_default();
        }
        let parts: Vec<String> = self.children.iter().map(|child| child.describe(leaves)).collect();
        match self.keys() {
            Some(keys) => {
                format!("{{{}}}", keys.iter().zip(parts).map(|(key, part)| format!("{key}: {part}")).join(", "))
            }
            None => format!("[{}]", parts.join(", ")),
        }
    }
}
