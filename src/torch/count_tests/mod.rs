//! Tests the counting of PyTorch's operators against the operators that the linked libtorch really has. The lists and
//! formulas themselves are in the core crate's `count::aten`, which cannot ask libtorch.

mod catalogue;
mod formulas;
