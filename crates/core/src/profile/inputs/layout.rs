//! An input's `layout`, which is the order of its dimensions in memory.
//!
//! A layout changes a tensor's strides and not its shape. It matters because a runtime may choose other kernels for
//! it, as PyTorch does for images that are `channels_last`.

use std::fmt;

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use crate::profile::node::{Node, Read, Value};
use crate::util::display::plural;

/// The order of a tensor's dimensions in memory.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum InputLayout {
    Contiguous,
    /// The second dimension, which holds the channels, is the innermost.
    ChannelsLast,
    /// The last two dimensions change places.
    Transposed,
    /// The dimensions are listed outermost first, as PyTorch's `dim_order()` has them.
    Order(Vec<usize>),
}

/// The layouts that have a name in a profile.
pub const LAYOUTS: &[(&str, InputLayout)] = &[
    ("contiguous", InputLayout::Contiguous),
    ("channels_last", InputLayout::ChannelsLast),
    ("transposed", InputLayout::Transposed),
];

impl InputLayout {
    pub fn read(node: &Node) -> Read<Self> {
        // The general error would suggest `contiguous` for these words, and that is the opposite layout.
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

    /// Returns the dimensions of a tensor of this rank, outermost first, or why it cannot have this layout.
    pub fn order(&self, rank: usize) -> Result<Vec<usize>, String> {
        Ok(match (self, rank) {
            (Self::Contiguous, _) => (0..rank).collect(),
            (Self::ChannelsLast, 3..) => [0].into_iter().chain(2..rank).chain([1]).collect(),
            (Self::Transposed, 2..) => (0..rank - 2).chain([rank - 1, rank - 2]).collect(),
            (Self::Order(order), _) if order.len() == rank => order.clone(),
            _ => {
                return Err(format!("a tensor of {} cannot be {self}", plural(rank, "dimension")));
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
