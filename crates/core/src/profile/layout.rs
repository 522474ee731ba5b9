//! An input's `layout`: the order of its dimensions in memory.

use std::fmt;

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::node::{Node, Read, Value};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum InputLayout {
    Contiguous,
    ChannelsLast,
    /// The last two dimensions change places.
    Transposed,
    /// Outermost first, as PyTorch's `dim_order()` has them.
    Order(Vec<usize>),
}

pub const LAYOUTS: &[(&str, InputLayout)] = &[
    ("contiguous", InputLayout::Contiguous),
    ("channels_last", InputLayout::ChannelsLast),
    ("transposed", InputLayout::Transposed),
];

impl InputLayout {
    pub fn read(node: &Node) -> Read<Self> {
        // By its spelling, this would get the suggestion `contiguous`, which is its opposite.
        if ["nlc", "nwc", "nhwc", "ndhwc"].iter().any(|letters| node.is_word(letters)) {
            return Err(node.problem("this order in memory is `channels_last`, with the channels second in the shape"));
        }
        if let Value::Text(_) = node.value {
            return node.choice(LAYOUTS);
        }
        let order = node.each(|axis| axis.whole(0, 255).map(|axis| axis as usize))?;
        match order.iter().copied().sorted().eq(0..order.len()) {
            true => Ok(Self::Order(order)),
            false => Err(node.problem("a `layout` lists each dimension once, from 0")),
        }
    }

    /// The dimensions of a tensor of this rank, outermost first.
    pub fn order(&self, rank: usize) -> Result<Vec<usize>, String> {
        Ok(match (self, rank) {
            (Self::Contiguous, _) => (0..rank).collect(),
            (Self::ChannelsLast, 3..) => [0].into_iter().chain(2..rank).chain([1]).collect(),
            (Self::Transposed, 2..) => (0..rank - 2).chain([rank - 1, rank - 2]).collect(),
            (Self::Order(order), _) if order.len() == rank => order.clone(),
            _ => {
                return Err(format!(
                    "a tensor of {} cannot be {self}",
                    crate::util::display::plural(rank, "dimension")
                ));
            }
        })
    }
}

impl fmt::Display for InputLayout {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Order(order) => write!(formatter, "in the order {order:?}"),
            named => formatter.write_str(LAYOUTS.iter().find(|(_, layout)| layout == named).expect("it has a name").0),
        }
    }
}
