//! Checks the sizes of a model's inputs against those that it was exported for. A dimension is either fixed, or is an
//! expression of symbols such as `s0`, each of which has a range. Dimensions that share a symbol must agree with each
//! other. The exported graph assumes all this, so the check is made before the graph runs.

use std::collections::HashMap;
use std::fmt;

use anyhow::{Result, ensure};
use itertools::Itertools;

use super::schema::{Range, Size};
use super::sizes::{Expression, Linear};

/// The sizes that the export allows for one dimension of an input, or for an integer input.
pub struct Dimension {
    /// This is `None` if the expression cannot be parsed. Any size is then accepted.
    expression: Option<Expression>,
    /// The same expression as `factor × symbol + offset`, if it has that form.
    linear: Option<Linear>,
    /// The least value of the linear form's symbol.
    least: i64,
    /// The greatest value of that symbol, if it has a limit.
    most: Option<i64>,
    /// The size in the example that the model was exported with.
    pub in_example: Option<i64>,
}

/// A size of the actual inputs, with the dimension that it must fit.
pub struct GivenSize<'a> {
    pub dimension: &'a Dimension,
    pub size: i64,
    /// Where the size is, in words for an error message, such as "dimension 1 of `x`".
    pub place: String,
}

/// The value that a symbol has taken, and the place of the size that it was solved from.
struct Binding {
    value: i64,
    place: String,
}

/// Fails if any size is outside its range, or disagrees with another that shares a symbol.
pub fn check_sizes(mut sizes: Vec<GivenSize>) -> Result<()> {
    // Linear dimensions come first, since only they can be solved for the symbols that the others need.
    sizes.sort_by_key(|given| given.dimension.linear.is_none());
    let mut bindings = HashMap::new();
    sizes.iter().try_for_each(|given| given.dimension.check(given.size, &given.place, &mut bindings))
}

impl Dimension {
    /// `ranges` has the program's range for each symbol.
    pub fn new(size: &Size, ranges: &HashMap<String, Range>) -> Self {
        let expression = match size {
            Size::Fixed(size) => Some(Expression::Integer(*size)),
            Size::Symbolic { expr_str, .. } => Expression::parse(expr_str),
        };
        let linear = expression.as_ref().and_then(Expression::linear);
        let range = linear.as_ref().and_then(|linear| Some((linear, ranges.get(linear.symbol.as_ref()?)?)));
        // Export writes 2 where no least size was given, and PyTorch then accepts 1 as well.
        let least = range.and_then(|(linear, range)| range.min_val.filter(|least| linear.at(*least) > 2)).unwrap_or(0);
        let most = range.and_then(|(_, range)| range.max_val);
        Self { expression, linear, least, most, in_example: size.in_example() }
    }

    /// Returns the size, if the export allows only one.
    pub fn fixed(&self) -> Option<i64> {
        self.linear.as_ref().filter(|linear| linear.symbol.is_none()).map(|linear| linear.offset)
    }

    /// Checks one size. The first size that depends on a symbol gives that symbol its value in `bindings`.
    fn check(&self, given: i64, place: &str, bindings: &mut HashMap<String, Binding>) -> Result<()> {
        let (wanted, deciding_places) = match (&self.linear, &self.expression) {
            (Some(linear @ Linear { symbol: Some(symbol), .. }), _) => {
                let value = given.saturating_sub(linear.offset) / linear.factor;
                let is_in_range = value >= self.least && self.most.is_none_or(|most| value <= most);
                ensure!(
                    linear.at(value) == given && is_in_range,
                    "{place} is {given}, outside the exported range {self}"
                );
                let binding =
                    bindings.entry(symbol.clone()).or_insert_with(|| Binding { value, place: place.to_owned() });
                (linear.at(binding.value), binding.place.clone())
            }
            (Some(Linear { offset, .. }), _) => {
                ensure!(given == *offset, "{place} is {given}, but was exported as fixed at {offset}");
                return Ok(());
            }
            (None, Some(expression)) => {
                let used = expression.symbols().into_iter().filter_map(|symbol| bindings.get(symbol));
                let places = used.map(|binding| &binding.place).join(" and ");
                (expression.value(&|symbol| Some(bindings.get(symbol)?.value)).unwrap_or(given), places)
            }
            (None, None) => return Ok(()),
        };
        ensure!(given == wanted, "{place} is {given}, but must be {wanted} to agree with {deciding_places}");
        Ok(())
    }
}

impl fmt::Display for Dimension {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let Some(linear) = &self.linear else { return formatter.write_str("(from other sizes)") };
        if let Some(size) = self.fixed() {
            return write!(formatter, "{size}");
        }
        let most = self.most.map_or("any".to_owned(), |most| linear.at(most).to_string());
        let step = if linear.factor > 1 { format!(" in steps of {}", linear.factor) } else { String::new() };
        write!(formatter, "({} to {most}{step})", linear.at(self.least).max(1))
    }
}
