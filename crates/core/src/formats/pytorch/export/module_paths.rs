//! Works out which modules a node of an exported graph was called from, under the names that `named_modules()` gives
//! them. The node's `nn_module_stack` has a path for each module, but that path is as the Python code reached it. It
//! may go through a slice, as in `layers.slice(1, None, None).0`, so it has to be resolved against the model's tree of
//! modules. The resolved paths are the layers' names in budgets and reports.

use std::collections::HashMap;

use itertools::Itertools;

use crate::model::{is_within, parent_of};

/// A strict export begins the paths within a subgraph with this.
const ROOT: &str = "_export_root";
const SLICE: &str = "slice(";

/// One module in a node's stack.
pub struct Frame<'a> {
    /// An identifier that differs for each call of the module.
    pub key: &'a str,
    /// The module's name in `named_modules()`.
    pub path: String,
    /// The name of the module's class, without its package.
    pub class: &'a str,
}

/// One use of an item of a sliced container.
#[derive(PartialEq)]
struct SliceUse {
    /// The item's name or number, as it is written after the slice.
    item: String,
    /// The layer whose weights the node read, if it read any.
    holder: Option<String>,
}

/// One way to split the text of a frame into its three parts.
struct WrittenFrame<'a> {
    key: &'a str,
    path: &'a str,
    class: &'a str,
}

/// The model's tree of modules, with what is needed to resolve paths that go through slices.
#[derive(Default)]
pub struct ModulePaths {
    /// The names of each module's children, in order.
    children: HashMap<String, Vec<String>>,
    /// The uses of each slice, by the slice's path as it is written.
    slice_uses: HashMap<String, Vec<SliceUse>>,
}

fn join(parent: &str, child: &str) -> String {
    if parent.is_empty() { child.to_owned() } else { format!("{parent}.{child}") }
}

/// Returns every way to read a frame. Its text is "key,path,class", but a slice puts commas into the first two parts.
fn readings(frame: &str) -> impl Iterator<Item = WrittenFrame<'_>> {
    let (key_and_path, class) = frame.rsplit_once(',').unwrap_or_default();
    key_and_path.match_indices(',').map(move |(comma, _)| {
        let path = key_and_path[comma + 1..].split('@').next().unwrap_or_default();
        let path = path.strip_prefix(ROOT).map_or(path, |within| within.trim_start_matches('.'));
        WrittenFrame { key: &key_and_path[..comma], path, class }
    })
}

/// Returns the `items` that Python's `slice(START, STOP, STEP)` selects, or `None` if `slice` is not valid.
fn sliced<'a>(items: &[&'a str], slice: &str) -> Option<Vec<&'a str>> {
    let bound = |text: &str| if text == "None" { Some(None) } else { text.parse::<i64>().ok().map(Some) };
    let (start, stop, step) = slice.strip_prefix(SLICE)?.strip_suffix(')')?.split(", ").map(bound).collect_tuple()?;
    let step = step?.unwrap_or(1);
    let length = items.len() as i64;
    let from_the_front = |index: i64| if index < 0 { index.saturating_add(length) } else { index };
    let start = start?.map(from_the_front);
    let stop = stop?.map(from_the_front);
    let within = |index: &i64| match step > 0 {
        true => start.is_none_or(|start| *index >= start) && stop.is_none_or(|stop| *index < stop),
        false => start.is_none_or(|start| *index <= start) && stop.is_none_or(|stop| *index > stop),
    };
    let mut taken = (0..length).filter(within).map(|index| items[index as usize]).collect_vec();
    if step < 0 {
        taken.reverse();
    }
    (step != 0).then(|| taken.into_iter().step_by(step.unsigned_abs() as usize).collect())
}

impl ModulePaths {
    /// Builds the tree from the names of all the model's modules.
    pub fn new<'a>(modules: impl Iterator<Item = &'a str>) -> Self {
        let mut paths = Self::default();
        for module in modules {
            paths.children.entry(module.to_owned()).or_default();
            if let Some(parent) = parent_of(module) {
                let name = module.rsplit('.').next().unwrap_or_default();
                paths.children.entry(parent.to_owned()).or_default().push(name.to_owned());
            }
        }
        paths
    }

    /// Records the slices in a node's stack. `holder` is the layer whose weights the node reads. This must be called
    /// for every node before the first call of `frames`.
    pub fn note_slices(&mut self, stack: &str, holder: Option<&str>) {
        for WrittenFrame { path, .. } in stack.split(';').filter(|frame| frame.contains(SLICE)).flat_map(readings) {
            for (end, _) in path.match_indices(").") {
                let item = path[end + 2..].split('.').next().unwrap_or_default();
                let slice_use = SliceUse { item: item.to_owned(), holder: holder.map(str::to_owned) };
                let known = self.slice_uses.entry(path[..=end].to_owned()).or_default();
                if !item.starts_with(SLICE) && !known.contains(&slice_use) {
                    known.push(slice_use);
                }
            }
        }
    }

    /// Returns the modules in a node's stack, outermost first. A frame that is no module of the model is left out.
    pub fn frames<'a>(&self, stack: &'a str) -> impl Iterator<Item = Frame<'a>> {
        let read = |WrittenFrame { key, path, class }: WrittenFrame<'a>| {
            // A graph that was exported again, as PT2E's is, no longer lists the modules that have no weights.
            let is_plain = |letter: char| letter.is_alphanumeric() || "._-".contains(letter);
            let was_a_module = key.starts_with("L__self__L__self__") && path.chars().all(is_plain);
            let path = self.resolve(path).or_else(|| was_a_module.then(|| path.to_owned()))?;
            Some(Frame { key, path, class: class.rsplit('.').next().unwrap_or_default() })
        };
        stack.split(';').filter_map(move |frame| readings(frame).find_map(read)).unique_by(|frame| frame.path.clone())
    }

    /// Returns the name of the module that a path leads to, following any slices in it.
    fn resolve(&self, written: &str) -> Option<String> {
        if self.children.contains_key(written) {
            return Some(written.to_owned());
        }
        let mut module = String::new();
        // After a slice, these are the children of `module` that it selected.
        let mut selected: Option<Vec<&str>> = None;
        let mut bytes_read = 0_usize;
        for part in written.split('.') {
            let children = self.children.get(&module)?.iter().map(String::as_str).collect_vec();
            if part.starts_with(SLICE) {
                selected = Some(sliced(selected.as_ref().unwrap_or(&children), part)?);
            } else if let Some(items) = selected.take() {
                module = self.item_of_slice(&written[..bytes_read - 1], &module, &items, part)?;
            } else {
                module = join(&module, part);
            }
            bytes_read += part.len() + 1;
        }
        self.children.contains_key(&module).then_some(module)
    }

    /// Returns the module that `item` names within a slice, which selected these `items` of `container`.
    ///
    /// A slice of a `Sequential` keeps its items' names, and a slice of a `ModuleList` numbers them afresh. The archive
    /// does not say which it was, so this takes the reading that fits more of the slice's uses.
    fn item_of_slice(&self, slice: &str, container: &str, items: &[&str], item: &str) -> Option<String> {
        let by_name = |item: &str| items.iter().find(|name| **name == item).map(|name| join(container, name));
        let by_position = |item: &str| items.get(item.parse::<usize>().ok()?).map(|name| join(container, name));
        // A use scores 1 if the reading finds a module, and 2 if that module also holds the weights that were read.
        let score = |reading: &dyn Fn(&str) -> Option<String>| {
            let score_of_use = |SliceUse { item, holder }: &SliceUse| {
                let Some(module) = reading(item) else { return 0 };
                1 + usize::from(holder.as_ref().is_some_and(|holder| is_within(holder, &module)))
            };
            self.slice_uses.get(slice).into_iter().flatten().map(score_of_use).sum::<usize>()
        };
        if score(&by_name) > score(&by_position) { by_name(item) } else { by_position(item) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Returns the innermost module of each node. A node is given as its written path and the holder of its weights.
    fn owners(nodes: &[(&str, Option<&str>)]) -> Vec<String> {
        let mut paths = ModulePaths::new(["", "a,b", "l", "l.0", "l.1", "l.1.fc", "l.2", "l.3"].into_iter());
        let stack = |path: &str| format!("L__self__,,Net;L__self__{path}@1,{path},nn.Linear");
        nodes.iter().for_each(|(path, holder)| paths.note_slices(&stack(path), *holder));
        nodes.iter().map(|(path, _)| paths.frames(&stack(path)).last().unwrap().path).collect()
    }

    #[test]
    fn a_path_through_slices_leads_to_the_module() {
        for (written, module) in [
            ("l.slice(None, 2, None).1.fc", "l.1.fc"),
            ("l.slice(-2, None, None).0", "l.2"),
            ("l.slice(None, None, -1).slice(1, None, 2).1", "l.0"),
            ("l.slice(2, 0, -1).0", "l.2"),
            ("l.slice(1, None, None)", "l"),
            ("_export_root.l.3", "l.3"),
            ("a,b", "a,b"),
            ("l.slice(None, None, 0).0", ""),
            ("gone.0", ""),
        ] {
            assert_eq!(owners(&[(written, None)]), [module], "{written}");
        }
    }

    #[test]
    fn the_uses_of_a_slice_say_whether_it_numbered_its_items_afresh() {
        let [first, second, third] = [1, 2, 3].map(|item| format!("l.slice(1, None, None).{item}"));
        assert_eq!(owners(&[(&first, None), (&second, None)]), ["l.2", "l.3"]);
        assert_eq!(owners(&[(&first, None), (&third, None)]), ["l.1", "l.3"]);
        assert_eq!(owners(&[(&first, Some("l.1.fc")), (&second, None)]), ["l.1", "l.2"]);
    }
}
