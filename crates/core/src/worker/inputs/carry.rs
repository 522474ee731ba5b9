//! Implements a profile's `carry`, by which some inputs of a run take the outputs of the run before. That is how a
//! streaming model keeps its state.

use anyhow::{Context, Result, bail, ensure};
use itertools::Itertools;

use crate::backend::Ports;
use crate::profile::PortName;
use crate::util::display::{abridged, did_you_mean, plural, printable};

/// The links from outputs to inputs.
pub struct Carry {
    /// Each link has the input's position, and the output as the profile names it.
    named: Vec<(usize, PortName)>,
    /// These are the same links with each output's position. Some formats tell their outputs only once they have run.
    links: Option<Vec<(usize, usize)>>,
}

/// Finds an input or an output among `names`. Errors call it by `noun`.
fn position(port: &PortName, names: &[String], noun: &str) -> Result<usize> {
    let known = || names.iter().map(String::as_str).filter(|name| !name.is_empty());
    match port {
        PortName::Position(position) if *position < names.len() => Ok(*position),
        PortName::Position(position) => {
            bail!("`carry` names {noun} {position}, counted from 0, and the model has {}", plural(names.len(), noun))
        }
        PortName::Name(name) if known().next().is_none() => {
            bail!("`carry` names the {noun} `{name}`, and the model's have no names; give its position, from 0")
        }
        PortName::Name(name) => names.iter().position(|known| known == name).with_context(|| {
            printable(&format!(
                "`carry` names the {noun} `{name}`, which the model lacks{}",
                did_you_mean(name, known())
            ))
        }),
    }
}

impl Carry {
    pub fn new(links: &[(PortName, PortName)], ports: &dyn Ports) -> Result<Self> {
        let names = ports.inputs().into_iter().map(|port| port.name).collect_vec();
        let link = |(input, output): &(PortName, PortName)| Ok((position(input, &names, "input")?, output.clone()));
        let named: Vec<_> = links.iter().map(link).collect::<Result<_>>()?;
        ensure!(named.iter().map(|(input, _)| input).all_unique(), "`carry` names one input twice");
        Ok(Self { named, links: None })
    }

    pub fn add(&mut self, input: usize, output: String) {
        self.named.push((input, PortName::Name(output)));
    }

    pub fn feeds(&self, input: usize) -> bool {
        self.named.iter().any(|(fed, _)| *fed == input)
    }

    pub fn is_empty(&self) -> bool {
        self.named.is_empty()
    }

    /// Gives the last run's outputs to the next run. It does nothing if there has been no run since the last time.
    pub fn apply(&mut self, ports: &mut dyn Ports) -> Result<()> {
        let Some(outputs) = ports.outputs()? else { return Ok(()) };
        if self.links.is_none() {
            let link = |(input, output): &(usize, PortName)| Ok((*input, position(output, &outputs, "output")?));
            let links: Vec<_> = self.named.iter().map(link).collect::<Result<_>>()?;
            let twice = links.iter().map(|(_, output)| output).duplicates().collect_vec();
            ensure!(twice.is_empty(), "`carry` gives output {} to two inputs", abridged(twice));
            self.links = Some(links);
        }
        ports.carry(self.links.as_deref().unwrap_or_default()).context("cannot `carry`")
    }
}
