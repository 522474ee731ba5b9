//! The real shapes at the file's own nodes, from one run of a session that optimises nothing.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, Result};

use super::graph::Graph;
use super::kernels::{ByName, identify, numbered_name};
use super::ops::{self, Shapes};
use super::runtime::{Feeds, Options};
use super::timing::Profiler;
use crate::model::Operand;
use crate::profile::Optimization;

/// For each node that may have MACs, the tensors of each time that it ran.
#[derive(Default)]
pub struct Survey(pub BTreeMap<usize, Vec<Shapes>>);

/// A profile lists only the tensors that are there. If that is not all of them, none can be placed.
fn at_positions(listed: &[Operand], slots: &[Option<usize>]) -> Vec<Operand> {
    let (is_complete, mut listed) = (listed.len() == slots.iter().flatten().count(), listed.iter().cloned());
    slots.iter().filter(|_| is_complete).map(|slot| slot.and_then(|_| listed.next()).unwrap_or_default()).collect()
}

impl Survey {
    /// `graph` is that of the file `model`.
    pub fn take(graph: &Graph, model: &Path, options: &Options, feeds: &Feeds) -> Result<Self> {
        let mut options = options.clone();
        options.settings.optimization = Some(Optimization::None);
        // A weight that has been packed is missing from the profile.
        options.settings.config.insert("session.disable_prepacking".to_owned(), "1".to_owned());
        let profile =
            Profiler::once(model, &options, feeds).context("it does not run unoptimised, which counting needs")?;

        let named = graph.nodes.iter().enumerate().rev().map(|(index, node)| {
            let name = if node.proto.name.is_empty() { numbered_name(node) } else { node.proto.name.clone() };
            ((node.parent, name), index)
        });
        let nodes = identify(&profile, &mut named.collect::<ByName>(), |_, _, _| None);
        let mut survey = Self::default();
        for (event, index) in profile.events.iter().zip(nodes).filter_map(|(event, node)| Some((event, node?))) {
            let node = &graph.nodes[index];
            let (inputs, outputs) =
                (at_positions(&event.inputs, &node.inputs), at_positions(&event.outputs, &node.outputs));
            if !ops::is_free(node) {
                survey.0.entry(index).or_default().push(Shapes { inputs, outputs });
            }
        }
        // Only a subgraph can be passed over. Any other node ran under another name, and so cannot be counted.
        for (index, _) in
            graph.nodes.iter().enumerate().filter(|(_, node)| node.parent.is_none() && !ops::is_free(node))
        {
            survey.0.entry(index).or_insert_with(|| vec![Shapes::default()]);
        }
        Ok(survey)
    }

    pub fn shapes(&self, node: usize, call: usize) -> Option<&Shapes> {
        self.0.get(&node)?.get(call)
    }
}
