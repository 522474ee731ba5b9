//! How an exported program's arguments and results nest, and how they flatten into its graph's inputs and outputs.

use anyhow::{Context, Result, bail, ensure};
use itertools::Itertools;
use latency_budget_core::util::display::did_you_mean;
use serde::Deserialize;

use crate::torch::format::Returned;
use crate::torch::inputs::{Datum, ModelInputs};
use crate::torch::value::Value;

/// PyTorch's serialised `TreeSpec`.
#[derive(Deserialize)]
struct Tree {
    #[serde(rename = "type")]
    container: Option<String>,
    context: serde_json::Value,
    children_spec: Vec<Tree>,
}

/// The arguments by name, those exported by position first.
pub struct CallSpec(Vec<(String, Tree)>);

/// A graph input's name for people, and what the profile gave for it.
pub type Leaf<'a> = (String, Option<&'a Datum>);

impl CallSpec {
    pub fn parse(json: &str, names: &[String]) -> Result<Self> {
        let (_version, root): (u32, Tree) =
            serde_json::from_str(json).context("its description of the inputs is damaged")?;
        let [positional, keywords] =
            <[Tree; 2]>::try_from(root.children_spec).ok().context("its inputs are not (args, kwargs)")?;
        let name = |index: usize| names.get(index).cloned().unwrap_or_else(|| format!("input {}", index + 1));
        let positional = positional.children_spec.into_iter().enumerate().map(|(index, tree)| (name(index), tree));
        Ok(Self(
            positional.chain(keywords.keys().unwrap_or_default().into_iter().zip(keywords.children_spec)).collect(),
        ))
    }

    /// Each name, with the graph input that it is, unless it is a container of several.
    pub fn arguments(&self) -> impl Iterator<Item = (&str, Option<usize>)> {
        self.0.iter().scan(0, |leaves, (name, tree)| {
            let first = std::mem::replace(leaves, *leaves + tree.leaves());
            Some((name.as_str(), tree.container.is_none().then_some(first)))
        })
    }

    pub fn leaves(&self) -> usize {
        self.0.iter().map(|(_, tree)| tree.leaves()).sum()
    }

    /// Any argument may be given by position or by name, as in a Python call.
    pub fn flatten<'a>(&self, arguments: &'a ModelInputs) -> Result<Vec<Leaf<'a>>> {
        let mut given: Vec<Option<&Datum>> =
            arguments.iter().filter(|(name, _)| name.is_none()).map(|(_, datum)| Some(datum)).collect();
        ensure!(given.len() <= self.0.len(), "there are {} too many", given.len().saturating_sub(self.0.len()));
        given.resize(self.0.len(), None);
        let names = || self.0.iter().map(|(name, _)| name.as_str());
        for (name, datum) in arguments.iter().filter_map(|(name, datum)| Some((name.as_deref()?, datum))) {
            let index = names()
                .position(|known| known == name)
                .with_context(|| format!("there is no input `{name}`{}", did_you_mean(name, names())))?;
            ensure!(given[index].replace(datum).is_none(), "`{name}` is given both by position and by name");
        }
        let mut leaves = Vec::new();
        for ((name, tree), datum) in self.0.iter().zip(given) {
            tree.flatten(name, datum, &mut leaves)?;
        }
        Ok(leaves)
    }

    /// The arguments by name, from the graph's inputs in a row.
    pub fn nest(&self, leaves: Vec<Datum>) -> Result<ModelInputs> {
        let mut leaves = leaves.into_iter();
        self.0.iter().map(|(name, tree)| Ok((Some(name.clone()), tree.nest(&mut leaves)?))).collect()
    }

    /// `leaves` describes each graph input in turn.
    pub fn describe(&self, leaves: &mut dyn Iterator<Item = String>) -> String {
        self.0.iter().map(|(name, tree)| format!("{name}: {}", tree.describe(leaves))).join(", ")
    }
}

pub struct ResultSpec(Tree);

impl ResultSpec {
    pub fn parse(json: &str) -> Result<Self> {
        let (_version, root): (u32, Tree) =
            serde_json::from_str(json).context("its description of the outputs is damaged")?;
        Ok(Self(root))
    }

    /// `result` has the graph's outputs in a row.
    pub fn group(&self, result: &Value) -> Result<Vec<Returned>> {
        let Datum::List(leaves) = Datum::from_value(result)? else { bail!("its outputs are not in a row") };
        let parts = if self.0.container.is_none() { std::slice::from_ref(&self.0) } else { &self.0.children_spec };
        let (mut leaves, mut keys) = (leaves.into_iter(), self.0.keys().into_iter().flatten());
        let group = |part: &Tree| {
            let tensors = Datum::List(leaves.by_ref().take(part.leaves()).collect()).to_value()?.tensors()?;
            Ok((keys.next().unwrap_or_default(), tensors))
        };
        parts.iter().map(group).collect()
    }
}

impl Tree {
    fn leaves(&self) -> usize {
        if self.container.is_none() { 1 } else { self.children_spec.iter().map(Self::leaves).sum() }
    }

    /// The keys, if it is a dictionary or a class with named fields.
    fn keys(&self) -> Option<Vec<String>> {
        let keys: Vec<serde_json::Value> = serde_json::from_str(self.context.as_str()?).ok()?;
        let text = |key: &serde_json::Value| key.as_str().map_or_else(|| key.to_string(), str::to_owned);
        (keys.len() == self.children_spec.len()).then(|| keys.iter().map(text).collect())
    }

    fn flatten<'a>(&self, name: &str, datum: Option<&'a Datum>, leaves: &mut Vec<Leaf<'a>>) -> Result<()> {
        if self.container.is_none() {
            leaves.push((name.to_owned(), datum));
            return Ok(());
        }
        let (count, keys) = (self.children_spec.len(), self.keys());
        for (index, child) in self.children_spec.iter().enumerate() {
            let key = keys.as_ref().map(|keys| &keys[index]);
            let part = match (datum, key) {
                (None, _) => None,
                (Some(Datum::List(items)), None) if items.len() == count => Some(&items[index]),
                (Some(Datum::Dict(entries)), Some(key)) if entries.len() == count => Some(
                    &entries
                        .iter()
                        .find(|(given, _)| given == key)
                        .with_context(|| format!("`{name}` lacks the key `{key}`"))?
                        .1,
                ),
                (_, Some(_)) => bail!("`{name}` must be a dict of {count}"),
                (_, None) => bail!("`{name}` must be a list or tuple of {count}"),
            };
            child.flatten(&format!("{name}[{}]", key.cloned().unwrap_or_else(|| index.to_string())), part, leaves)?;
        }
        Ok(())
    }

    fn nest(&self, leaves: &mut std::vec::IntoIter<Datum>) -> Result<Datum> {
        if self.container.is_none() {
            return leaves.next().context("the archive's two descriptions of its inputs disagree");
        }
        let parts = self.children_spec.iter().map(|child| child.nest(leaves)).collect::<Result<Vec<_>>>()?;
        Ok(match self.keys() {
            Some(keys) => Datum::Dict(keys.into_iter().zip(parts).collect()),
            None => Datum::List(parts),
        })
    }

    fn describe(&self, leaves: &mut dyn Iterator<Item = String>) -> String {
        if self.container.is_none() {
            return leaves.next().unwrap_or_default();
        }
        let parts: Vec<String> = self.children_spec.iter().map(|child| child.describe(leaves)).collect();
        match self.keys() {
            Some(keys) => {
                format!("{{{}}}", keys.iter().zip(parts).map(|(key, part)| format!("{key}: {part}")).join(", "))
            }
            None => format!("[{}]", parts.join(", ")),
        }
    }
}
