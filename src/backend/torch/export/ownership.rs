//! Which layer each node of a graph belongs to.

use std::collections::HashSet;

use indexmap::IndexMap;

use crate::backend::marks::Mark;

pub struct Ownership {
    /// Every module, with its type once a node has shown it.
    pub declared: IndexMap<String, String>,
    pub marks: Vec<Mark>,
    pub owner: String,
    /// Each call of a module has a key of its own.
    calls_begun: HashSet<String>,
}

impl Ownership {
    pub fn new(modules: impl Iterator<Item = String>) -> Self {
        let declared = modules.map(|name| (name, String::new())).collect();
        Self { declared, marks: vec![Mark::default()], owner: String::new(), calls_begun: HashSet::new() }
    }

    /// Follows a node's `nn_module_stack`: "key,path,type" for each module, joined by semicolons.
    /// Returns the mark to pass first, if any.
    pub fn follow(&mut self, stack: &str) -> Option<usize> {
        let mut owner = None;
        let mut entered = Vec::new();
        for frame in stack.split(';') {
            let Some((key, (path, class))) =
                frame.split_once(',').and_then(|(key, rest)| Some((key, rest.rsplit_once(',')?)))
            else {
                continue;
            };
            let path = path.split('@').next().unwrap_or_default();
            let Some(known_class) = self.declared.get_mut(path) else { continue };
            class.rsplit('.').next().unwrap_or_default().clone_into(known_class);
            if !path.is_empty() && self.calls_begun.insert(format!("{key},{path}")) {
                entered.push(path.to_owned());
            }
            owner = Some(path);
        }
        let owner = owner?;
        (owner != self.owner || !entered.is_empty()).then(|| self.mark(owner.to_owned(), entered))
    }

    pub fn mark(&mut self, owner: String, entered: Vec<String>) -> usize {
        self.owner.clone_from(&owner);
        self.marks.push(Mark { owner, entered, source: None });
        self.marks.len() - 1
    }
}
