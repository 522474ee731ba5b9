//! Converts between the nested arguments and results of `forward` and the flat lists that an exported graph takes and
//! returns. The nesting is described by the model's `CallSpec`, in which each *leaf* is one input of the graph.
//! AOTInductor packages are called in the same way, and use these functions too.

use anyhow::{Context, Result, bail, ensure};
use latency_budget_core::formats::pytorch::export::call_spec::{ArgumentSpec, CallSpec, Tree};
use latency_budget_core::util::display::did_you_mean;

use crate::torch::arguments::{CallArguments, InputValue};
use crate::torch::format::NamedOutput;
use crate::torch::value::Value;

/// One input of the graph, with what the profile gave for it.
pub struct Leaf<'a> {
    /// Its name in messages, such as `x` or `batch[mask]`.
    pub name: String,
    pub given: Option<&'a InputValue>,
}

/// Returns a leaf for each input of the graph. Any argument may be given by position or by name, as in a Python call.
pub fn flatten<'a>(spec: &CallSpec, arguments: &'a CallArguments) -> Result<Vec<Leaf<'a>>> {
    let count = spec.arguments.len();
    let positional = arguments.iter().filter(|(name, _)| name.is_none());
    let mut given: Vec<Option<&InputValue>> = positional.map(|(_, datum)| Some(datum)).collect();
    ensure!(given.len() <= count, "there are {} too many", given.len().saturating_sub(count));
    given.resize(count, None);

    let names = || spec.arguments.iter().map(|argument| argument.name.as_str());
    for (name, datum) in arguments.iter().filter_map(|(name, datum)| Some((name.as_deref()?, datum))) {
        let index = names()
            .position(|known| known == name)
            .with_context(|| format!("there is no input `{name}`{}", did_you_mean(name, names())))?;
        ensure!(given[index].replace(datum).is_none(), "`{name}` is given both by position and by name");
    }

    let mut leaves = Vec::new();
    for (ArgumentSpec { name, tree }, datum) in spec.arguments.iter().zip(given) {
        add_leaves(tree, name, datum, &mut leaves)?;
    }
    Ok(leaves)
}

/// Adds the leaves of one argument, or of a part of one, and fails if `given` is nested in another way than `tree`.
fn add_leaves<'a>(tree: &Tree, name: &str, given: Option<&'a InputValue>, leaves: &mut Vec<Leaf<'a>>) -> Result<()> {
    if tree.is_leaf() {
        leaves.push(Leaf { name: name.to_owned(), given });
        return Ok(());
    }
    let count = tree.children.len();
    let keys = tree.keys();
    for (index, child) in tree.children.iter().enumerate() {
        let key = keys.as_ref().map(|keys| &keys[index]);
        let part = match (given, key) {
            (None, _) => None,
            (Some(InputValue::List(items)), None) if items.len() == count => Some(&items[index]),
            (Some(InputValue::Dict(entries)), Some(key)) if entries.len() == count => {
                let entry = entries.iter().find(|(given_key, _)| given_key == key);
                let (_, part) = entry.with_context(|| format!("`{name}` lacks the key `{key}`"))?;
                Some(part)
            }
            (_, Some(_)) => bail!("`{name}` must be a dict of {count}"),
            (_, None) => bail!("`{name}` must be a list or tuple of {count}"),
        };
        let subscript = key.cloned().unwrap_or_else(|| index.to_string());
        add_leaves(child, &format!("{name}[{subscript}]"), part, leaves)?;
    }
    Ok(())
}

/// Builds the arguments, each with its name, from a value for each input of the graph.
pub fn nest(spec: &CallSpec, leaves: Vec<InputValue>) -> Result<CallArguments> {
    let mut leaves = leaves.into_iter();
    let argument =
        |argument: &ArgumentSpec| Ok((Some(argument.name.clone()), take_nested(&argument.tree, &mut leaves)?));
    spec.arguments.iter().map(argument).collect()
}

/// Takes as many `leaves` as the `tree` has, and nests them as it says.
fn take_nested(tree: &Tree, leaves: &mut std::vec::IntoIter<InputValue>) -> Result<InputValue> {
    if tree.is_leaf() {
        return leaves.next().context("the archive's two descriptions of its inputs disagree");
    }
    let parts = tree.children.iter().map(|child| take_nested(child, leaves)).collect::<Result<Vec<_>>>()?;
    Ok(match tree.keys() {
        Some(keys) => InputValue::Dict(keys.into_iter().zip(parts).collect()),
        None => InputValue::List(parts),
    })
}

/// Groups the graph's flat `outputs` into the items of the tuple or dictionary that `forward` returned in Python.
/// `out_spec` is the JSON that describes their nesting.
pub fn group_outputs(out_spec: &str, outputs: &Value) -> Result<Vec<NamedOutput>> {
    let tree = Tree::parse(out_spec).context("its description of the outputs is damaged")?;
    let InputValue::List(leaves) = InputValue::from_value(outputs)? else { bail!("its outputs are not in a row") };
    let items = if tree.is_leaf() { std::slice::from_ref(&tree) } else { &tree.children };
    let mut leaves = leaves.into_iter();
    let mut keys = tree.keys().into_iter().flatten();
    let group = |item: &Tree| {
        let tensors = InputValue::List(leaves.by_ref().take(item.leaf_count()).collect()).to_value()?.tensors()?;
        Ok((keys.next().unwrap_or_default(), tensors))
    };
    items.iter().map(group).collect()
}
