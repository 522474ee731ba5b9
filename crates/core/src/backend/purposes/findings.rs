//! Follows one input's values through a model's operators, and notes what they are used for.
//!
//! This is a forward data-flow analysis. Each tensor is marked by how its values relate to the input's, and each use of
//! a marked tensor adds to the `Findings`. Values *steer* the work if they become a branch, a count or a shape.

/// What an operator does with the values of a tensor that it reads.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Usage {
    /// The operator passes them on, in another shape, order or type.
    Copies,
    /// The operator turns true into false, and false into true, as `1 - mask` does.
    Negates,
    /// The operator multiplies them by one number, or adds one number to them. That is how a negated mask becomes a
    /// large negative bias.
    Scales,
    /// The operator computes other values from them, in any way that is not listed here.
    Computes,
    /// The operator looks them up in a table with this many rows, or with a number that is not known yet.
    Indexes(Option<i64>),
    /// The operator takes each as the length of a sequence that has room for this many steps.
    Bounds(Option<i64>),
    /// The operator takes them as a mask, in which true keeps a position.
    Keeps,
    /// The operator takes them as a mask, in which true hides a position.
    Hides,
    /// The operator turns them into a branch, a count or a shape.
    Steers,
}

/// One use of one tensor by an operator. A back end may number its tensors in any way that keeps the numbers small.
#[derive(Clone, Debug)]
pub struct TensorUse<'a> {
    pub operator: &'a str,
    /// The number of the tensor that the operator reads.
    pub reads: usize,
    pub usage: Usage,
    /// The numbers of the tensors that it computes from that one.
    pub writes: Vec<usize>,
}

/// A table or a sequence that an input must stay within.
#[derive(Clone, Debug)]
pub struct Extent {
    /// The number of rows or steps, if it is known.
    pub size: Option<i64>,
    pub operator: String,
}

/// What a model does with one input. Of several operators that do the same, the first is named.
#[derive(Clone, Debug, Default)]
pub struct Findings {
    /// The smallest table that the input's own values index.
    pub smallest_table: Option<Extent>,
    pub rows_of_largest_table: i64,
    /// The shortest sequence that the input's own values are the length of.
    pub shortest_sequence: Option<Extent>,
    /// The value with which the input hides nothing, if it is used as a mask.
    pub hides_nothing_with: Option<bool>,
    /// Whether the input is negated and then scaled, as a mask is that becomes an attention bias. That says less than
    /// `hides_nothing_with`, since the result may be used in any way.
    pub becomes_a_bias: bool,
    /// An operator that takes values computed from the input as an index.
    pub becomes_an_index: Option<String>,
    /// An operator that takes values computed from the input as a length.
    pub becomes_a_length: Option<String>,
    /// An operator that turns the input's values, or ones computed from them, into a branch, a count or a shape.
    pub steers: Option<String>,
}

/// How a tensor's values relate to the input's. A tensor that is made from several takes the last of these that applies.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Relation {
    Unrelated,
    Same,
    Negated,
    Computed,
}

/// Replaces `extent` if `size` is smaller. A known size wins over an unknown one, whose operator may never run.
fn keep_the_smaller(extent: &mut Option<Extent>, size: Option<i64>, operator: &str) {
    if extent.as_ref().is_none_or(|kept| size.unwrap_or(i64::MAX) < kept.size.unwrap_or(i64::MAX)) {
        *extent = Some(Extent { size, operator: operator.to_owned() });
    }
}

impl Findings {
    /// Follows the tensor numbered `input` through `uses`, which are in the order in which they run.
    pub fn of(input: usize, uses: &[TensorUse]) -> Self {
        let mut findings = Self::default();
        let mut relations = vec![Relation::Unrelated; input + 1];
        relations[input] = Relation::Same;
        for tensor_use in uses {
            let read = relations.get(tensor_use.reads).copied().unwrap_or(Relation::Unrelated);
            let written = match (tensor_use.usage, read) {
                (_, Relation::Unrelated) => continue,
                (Usage::Copies, _) | (Usage::Scales, Relation::Negated) => read,
                (Usage::Negates, Relation::Same) => Relation::Negated,
                (Usage::Negates, Relation::Negated) => Relation::Same,
                _ => Relation::Computed,
            };
            findings.note(tensor_use, read);
            for &tensor in &tensor_use.writes {
                relations.resize(relations.len().max(tensor + 1), Relation::Unrelated);
                // An operator that works in place replaces the values that it read.
                relations[tensor] = if tensor == tensor_use.reads { written } else { relations[tensor].max(written) };
            }
        }
        findings
    }

    /// Records one use of a tensor whose values relate to the input's as `read` says.
    fn note(&mut self, tensor_use: &TensorUse, read: Relation) {
        let operator = || tensor_use.operator.to_owned();
        match (tensor_use.usage, read) {
            (Usage::Indexes(rows), Relation::Same) => {
                keep_the_smaller(&mut self.smallest_table, rows, tensor_use.operator);
                self.rows_of_largest_table = self.rows_of_largest_table.max(rows.unwrap_or(0));
            }
            (Usage::Scales, Relation::Negated) => self.becomes_a_bias = true,
            (Usage::Bounds(length), Relation::Same) => {
                keep_the_smaller(&mut self.shortest_sequence, length, tensor_use.operator)
            }
            (Usage::Indexes(_), _) => _ = self.becomes_an_index.get_or_insert_with(operator),
            (Usage::Bounds(_), _) => _ = self.becomes_a_length.get_or_insert_with(operator),
            (Usage::Keeps | Usage::Hides, Relation::Same | Relation::Negated) => {
                self.hides_nothing_with.get_or_insert((tensor_use.usage == Usage::Keeps) == (read == Relation::Same));
            }
            (Usage::Steers, _) => _ = self.steers.get_or_insert_with(operator),
            _ => {}
        }
    }
}

impl Usage {
    /// Returns the usage of a tensor that is compared with another, as `lengths` is in `arange(length) < lengths`. The
    /// sequence lies along the axis over which the tensor is broadcast. A comparison with a single number says nothing.
    pub fn of_comparing(own_shape: &[i64], other_shape: &[i64]) -> Self {
        let own_sizes = own_shape.iter().rev().copied().chain(std::iter::repeat(1));
        let broadcast = other_shape.iter().rev().zip(own_sizes).filter(|(_, own)| *own == 1).map(|(other, _)| *other);
        match broadcast.max().filter(|length| *length > 1).or(other_shape.last().copied()) {
            Some(length) if length > 1 || other_shape.len() > 1 => Self::Bounds(Some(length)),
            _ => Self::Computes,
        }
    }
}
