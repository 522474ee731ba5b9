//! Reads the modules of a node's `nn_module_stack`, under the names that `named_modules()` gives them.

use std::collections::HashMap;

use itertools::Itertools;
use latency_budget_core::model::{is_within, parent_of};

/// Strict export begins the paths within a subgraph with this.
const ROOT: &str = "_export_root";
const SLICE: &str = "slice(";

pub struct Frame<'a> {
    /// Each call of a module has its own.
    pub key: &'a str,
    pub path: String,
    pub class: &'a str,
}

/// An item that was taken from a slice, and the layer whose weights its operator read.
type Sighting = (String, Option<String>);

#[derive(Default)]
pub struct ModulePaths {
    /// For every module, the names of its children in order.
    children: HashMap<String, Vec<String>>,
    /// By the path of the slice, as it is written.
    sightings: HashMap<String, Vec<Sighting>>,
}

fn join(parent: &str, child: &str) -> String {
    if parent.is_empty() { child.to_owned() } else { format!("{parent}.{child}") }
}

/// A frame is "key,path,class", and a slice puts commas into the first two. So this gives every way to read it.
fn readings(frame: &str) -> impl Iterator<Item = (&str, &str, &str)> {
    let (rest, class) = frame.rsplit_once(',').unwrap_or_default();
    rest.match_indices(',').map(move |(comma, _)| {
        let path = rest[comma + 1..].split('@').next().unwrap_or_default();
        (&rest[..comma], path.strip_prefix(ROOT).map_or(path, |it| it.trim_start_matches('.')), class)
    })
}

/// What Python's `slice(START, STOP, STEP)` takes of `items`.
fn sliced<'a>(items: &[&'a str], slice: &str) -> Option<Vec<&'a str>> {
    let bound = |text: &str| if text == "None" { Some(None) } else { text.parse::<i64>().ok().map(Some) };
    let (start, stop, step) = slice.strip_prefix(SLICE)?.strip_suffix(')')?.split(", ").map(bound).collect_tuple()?;
    let (step, length) = (step?.unwrap_or(1), items.len() as i64);
    let from_the_front = |index: i64| if index < 0 { index.saturating_add(length) } else { index };
    let (start, stop) = (start?.map(from_the_front), stop?.map(from_the_front));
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

    /// Call this for every node before any `frames`. `holder` has the weights that the node reads.
    pub fn note(&mut self, stack: &str, holder: Option<&str>) {
        for (_, path, _) in stack.split(';').filter(|frame| frame.contains(SLICE)).flat_map(readings) {
            for (end, _) in path.match_indices(").") {
                let item = path[end + 2..].split('.').next().unwrap_or_default();
                let sighting = (item.to_owned(), holder.map(str::to_owned));
                let known = self.sightings.entry(path[..=end].to_owned()).or_default();
                if !item.starts_with(SLICE) && !known.contains(&sighting) {
                    known.push(sighting);
                }
            }
        }
    }

    /// Outermost first. One that is no module of the model is left out.
    pub fn frames<'a>(&self, stack: &'a str) -> impl Iterator<Item = Frame<'a>> {
        let read = |(key, path, class): (&'a str, &'a str, &'a str)| {
            // A graph that was exported again, as PT2E's is, no longer lists the modules that have no weights.
            let is_plain = |it: char| it.is_alphanumeric() || "._-".contains(it);
            let was_a_module = key.starts_with("L__self__L__self__") && path.chars().all(is_plain);
            let path = self.resolve(path).or_else(|| was_a_module.then(|| path.to_owned()))?;
            Some(Frame { key, path, class: class.rsplit('.').next().unwrap_or_default() })
        };
        stack.split(';').filter_map(move |frame| readings(frame).find_map(read)).unique_by(|frame| frame.path.clone())
    }

    fn resolve(&self, written: &str) -> Option<String> {
        if self.children.contains_key(written) {
            return Some(written.to_owned());
        }
        let (mut module, mut slice, mut read) = (String::new(), None::<Vec<&str>>, 0_usize);
        for part in written.split('.') {
            let all = self.children.get(&module)?.iter().map(String::as_str).collect_vec();
            if part.starts_with(SLICE) {
                slice = Some(sliced(slice.as_ref().unwrap_or(&all), part)?);
            } else {
                let item = |items: Vec<&str>| self.item(&written[..read - 1], &module, &items, part);
                module = slice.take().map_or_else(|| Some(join(&module, part)), item)?;
            }
            read += part.len() + 1;
        }
        self.children.contains_key(&module).then_some(module)
    }

    /// A slice of a `Sequential` keeps its items' names, and one of a `ModuleList` numbers them afresh. The archive
    /// does not say which it was, so this takes the reading that fits more of the slice's uses.
    fn item(&self, slice: &str, container: &str, items: &[&str], item: &str) -> Option<String> {
        let by_name = |item: &str| items.iter().find(|name| **name == item).map(|name| join(container, name));
        let by_position = |item: &str| items.get(item.parse::<usize>().ok()?).map(|name| join(container, name));
        let fit = |read: &dyn Fn(&str) -> Option<String>| {
            let fits = |(item, holder): &Sighting| {
                read(item).map_or(0, |path| 1 + usize::from(holder.as_ref().is_some_and(|it| is_within(it, &path))))
            };
            self.sightings.get(slice).into_iter().flatten().map(fits).sum::<usize>()
        };
        if fit(&by_name) > fit(&by_position) { by_name(item) } else { by_position(item) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The layer of each node, which is a path and the holder of its weights.
    fn owners(nodes: &[(&str, Option<&str>)]) -> Vec<String> {
        let mut paths = ModulePaths::new(["", "a,b", "l", "l.0", "l.1", "l.1.fc", "l.2", "l.3"].into_iter());
        let stack = |path: &str| format!("L__self__,,Net;L__self__{path}@1,{path},nn.Linear");
        nodes.iter().for_each(|(path, holder)| paths.note(&stack(path), *holder));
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
