//! Follows one input's values through a model's operators.

/// What an operator does with the values of a tensor that it reads.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Use {
    /// Passes them on, in another shape, order or type.
    Copies,
    /// Turns true into false, and false into true, as `1 - mask` does.
    Negates,
    /// Multiplies them by one number, or adds one. That is how a negated mask becomes a large negative bias.
    Scales,
    Computes,
    /// Looks them up in a table of so many rows. `None` where that is not known yet.
    Indexes(Option<i64>),
    /// Takes each as the length of a sequence that has room for so many steps.
    Bounds(Option<i64>),
    /// Takes them as a mask, in which true keeps a position.
    Keeps,
    /// Takes them as a mask, in which true hides a position.
    Hides,
    /// Turns them into a branch, a count or a shape.
    Steers,
}

/// One use of one tensor. Tensors go by any small numbers.
#[derive(Clone, Debug)]
pub struct Step<'a> {
    pub operator: &'a str,
    pub reads: usize,
    pub usage: Use,
    pub writes: Vec<usize>,
}

/// A table or a sequence that an input must stay within.
#[derive(Clone, Debug)]
pub struct Extent {
    pub size: Option<i64>,
    pub operator: String,
}

/// What a model does with one input. Of several operators that do the same, the first is named.
#[derive(Clone, Debug, Default)]
pub struct Findings {
    /// The smallest table that its own values index.
    pub table: Option<Extent>,
    /// The rows of the largest such table.
    pub most_rows: i64,
    /// The shortest sequence that its own values are the length of.
    pub sequence: Option<Extent>,
    /// If it is used as a mask, the value with which that hides nothing.
    pub hides_nothing_with: Option<bool>,
    /// Whether it is negated and then scaled. That says less than the above, since the result may be used in any way.
    pub becomes_a_bias: bool,
    /// An operator that takes values computed from it as an index.
    pub becomes_an_index: Option<String>,
    /// An operator that takes values computed from it as a length.
    pub becomes_a_length: Option<String>,
    /// An operator that turns its values, or ones computed from them, into a branch, a count or a shape.
    pub steers: Option<String>,
}

/// How a tensor's values stand to the input's.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Kinship {
    Unrelated,
    Same,
    Negated,
    Computed,
}

/// A known size counts before an unknown one, whose operator may never run.
fn keep_the_smaller(extent: &mut Option<Extent>, size: Option<i64>, operator: &str) {
    if extent.as_ref().is_none_or(|kept| size.unwrap_or(i64::MAX) < kept.size.unwrap_or(i64::MAX)) {
        *extent = Some(Extent { size, operator: operator.to_owned() });
    }
}

impl Findings {
    /// `steps` are in the order in which they run.
    pub fn of(input: usize, steps: &[Step]) -> Self {
        let (mut findings, mut kinships) = (Self::default(), vec![Kinship::Unrelated; input + 1]);
        kinships[input] = Kinship::Same;
        for step in steps {
            let read = kinships.get(step.reads).copied().unwrap_or(Kinship::Unrelated);
            let written = match (step.usage, read) {
                (_, Kinship::Unrelated) => continue,
                (Use::Copies, _) | (Use::Scales, Kinship::Negated) => read,
                (Use::Negates, Kinship::Same) => Kinship::Negated,
                (Use::Negates, Kinship::Negated) => Kinship::Same,
                _ => Kinship::Computed,
            };
            findings.note(step, read);
            for &tensor in &step.writes {
                kinships.resize(kinships.len().max(tensor + 1), Kinship::Unrelated);
                // An operator that works in place replaces the values that it read.
                kinships[tensor] = if tensor == step.reads { written } else { kinships[tensor].max(written) };
            }
        }
        findings
    }

    fn note(&mut self, step: &Step, read: Kinship) {
        let operator = || step.operator.to_owned();
        match (step.usage, read) {
            (Use::Indexes(rows), Kinship::Same) => {
                keep_the_smaller(&mut self.table, rows, step.operator);
                self.most_rows = self.most_rows.max(rows.unwrap_or(0));
            }
            (Use::Scales, Kinship::Negated) => self.becomes_a_bias = true,
            (Use::Bounds(length), Kinship::Same) => keep_the_smaller(&mut self.sequence, length, step.operator),
            (Use::Indexes(_), _) => _ = self.becomes_an_index.get_or_insert_with(operator),
            (Use::Bounds(_), _) => _ = self.becomes_a_length.get_or_insert_with(operator),
            (Use::Keeps | Use::Hides, Kinship::Same | Kinship::Negated) => {
                self.hides_nothing_with.get_or_insert((step.usage == Use::Keeps) == (read == Kinship::Same));
            }
            (Use::Steers, _) => _ = self.steers.get_or_insert_with(operator),
            _ => {}
        }
    }
}

impl Use {
    /// Of comparing a tensor with another, as in `arange(length) < lengths`. The sequence lies along the axis over
    /// which the tensor is broadcast. Comparing with a single number says nothing.
    pub fn of_comparing(own_shape: &[i64], other_shape: &[i64]) -> Self {
        let own_sizes = own_shape.iter().rev().copied().chain(std::iter::repeat(1));
        let broadcast = other_shape.iter().rev().zip(own_sizes).filter(|(_, own)| *own == 1).map(|(other, _)| *other);
        match broadcast.max().filter(|length| *length > 1).or(other_shape.last().copied()) {
            Some(length) if length > 1 || other_shape.len() > 1 => Self::Bounds(Some(length)),
            _ => Self::Computes,
        }
    }
}
