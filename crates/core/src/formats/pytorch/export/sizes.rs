//! Parses and evaluates the expressions that an exported program gives for dynamic sizes. The archive writes them as
//! SymPy does, such as `Add(Mul(Integer(2), Symbol('s0')), Integer(1))` for 2 × s0 + 1. `dimensions` uses them to check
//! the sizes of actual inputs.

use itertools::Itertools;

/// Deeper expressions are not parsed, so that a damaged archive cannot overflow the stack.
const MAX_DEPTH: usize = 32;

/// A size as a function of the export's symbols.
#[derive(Clone, Debug, PartialEq)]
pub enum Expression {
    Integer(i64),
    Symbol(String),
    /// A SymPy function, such as `Add` or `FloorDiv`, with its arguments.
    Call(String, Vec<Expression>),
}

/// An expression of the form `factor × symbol + offset`, which can be solved for its symbol. A constant has no symbol.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Linear {
    pub symbol: Option<String>,
    pub factor: i64,
    pub offset: i64,
}

impl Expression {
    /// Parses the output of SymPy's `srepr`.
    pub fn parse(text: &str) -> Option<Self> {
        Self::parse_start(text, 0).map(|(expression, _)| expression)
    }

    /// Parses the expression at the start of `text`, and returns it with the text that follows it.
    fn parse_start(text: &str, depth: usize) -> Option<(Self, &str)> {
        let (function, mut rest) = text.trim_start_matches([',', ' ']).split_once('(').filter(|_| depth < MAX_DEPTH)?;
        let (inside, after_a_leaf) = rest.split_once(')')?;
        match function {
            "Integer" => return Some((Self::Integer(inside.parse().ok()?), after_a_leaf)),
            "Symbol" => return Some((Self::Symbol(inside.split('\'').nth(1)?.to_owned()), after_a_leaf)),
            _ => {}
        }
        let mut arguments = Vec::new();
        while !rest.starts_with(')') {
            let (argument, after) = Self::parse_start(rest, depth + 1)?;
            arguments.push(argument);
            rest = after;
        }
        Some((Self::Call(function.to_owned(), arguments), &rest[1..]))
    }

    /// Returns each symbol that occurs in the expression, once.
    pub fn symbols(&self) -> Vec<&str> {
        match self {
            Self::Integer(_) => Vec::new(),
            Self::Symbol(symbol) => vec![symbol],
            Self::Call(_, arguments) => arguments.iter().flat_map(Self::symbols).unique().collect(),
        }
    }

    /// Evaluates the expression. Returns `None` if a symbol has no value, a function is unknown, or the result
    /// overflows.
    pub fn value(&self, of_symbol: &impl Fn(&str) -> Option<i64>) -> Option<i64> {
        let (function, arguments) = match self {
            Self::Integer(number) => return Some(*number),
            Self::Symbol(symbol) => return of_symbol(symbol),
            Self::Call(function, arguments) => (function.as_str(), arguments),
        };
        let numbers: Vec<i64> = arguments.iter().map(|argument| argument.value(of_symbol)).collect::<Option<_>>()?;
        match (function, &numbers[..]) {
            ("Add", _) => numbers.into_iter().try_fold(0, i64::checked_add),
            ("Mul", _) => numbers.into_iter().try_fold(1, i64::checked_mul),
            ("Max", _) => numbers.into_iter().max(),
            ("Min", _) => numbers.into_iter().min(),
            ("FloorDiv" | "CleanDiv", &[whole, divisor]) if divisor > 0 => Some(whole.div_euclid(divisor)),
            ("Mod" | "PythonMod", &[whole, divisor]) if divisor > 0 => Some(whole.rem_euclid(divisor)),
            ("Pow" | "PowByNatural", &[base, exponent]) => base.checked_pow(exponent.try_into().ok()?),
            _ => None,
        }
    }

    /// Returns the linear form, if the expression only adds constants to one symbol and multiplies it by positive ones.
    pub fn linear(&self) -> Option<Linear> {
        match self {
            Self::Integer(offset) => Some(Linear { offset: *offset, ..Linear::default() }),
            Self::Symbol(symbol) => Some(Linear { symbol: Some(symbol.clone()), factor: 1, offset: 0 }),
            Self::Call(_, arguments) if arguments.len() < 2 => None,
            Self::Call(function, arguments) => {
                arguments.iter().map(Self::linear).reduce(|so_far, term| so_far?.combine(function, term?))?
            }
        }
    }
}

impl Linear {
    /// Applies `Add` or `Mul` to two linear forms, of which at least one must be a constant.
    fn combine(self, function: &str, other: Self) -> Option<Self> {
        let (mut symbolic, constant) = if other.symbol.is_some() { (other, self) } else { (self, other) };
        match (function, constant.symbol) {
            ("Add", None) => symbolic.offset = symbolic.offset.checked_add(constant.offset)?,
            ("Mul", None) if constant.offset > 0 => {
                symbolic.factor = symbolic.factor.checked_mul(constant.offset)?;
                symbolic.offset = symbolic.offset.checked_mul(constant.offset)?;
            }
            _ => return None,
        }
        Some(symbolic)
    }

    /// Returns the size for this value of the symbol.
    pub fn at(&self, symbol: i64) -> i64 {
        self.factor.saturating_mul(symbol).saturating_add(self.offset)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    #[test]
    fn a_size_of_one_symbol_can_be_solved() {
        let size = Expression::parse("Add(Mul(Integer(2), Symbol('s4', positive=True, integer=True)), Integer(-1))");
        assert_eq!(size.unwrap().linear(), Some(Linear { symbol: Some("s4".into()), factor: 2, offset: -1 }));
    }

    #[test]
    fn a_size_that_is_not_linear_can_be_evaluated() {
        for (text, expected) in [
            ("Add(Symbol('a'), Mul(Integer(-1), Symbol('b')))", Some(4)),
            ("Mul(Symbol('a'), Pow(Symbol('b'), Integer(2)))", Some(63)),
            ("Max(Integer(1), FloorDiv(Symbol('a'), Symbol('b')))", Some(2)),
            ("Mod(Symbol('a'), Integer(0))", None),
            ("TruncToInt(OpaqueUnaryFn_sqrt(ToFloat(Symbol('a'))))", None),
            ("Add(Symbol('a'), Symbol('unbound'))", None),
        ] {
            let size = Expression::parse(text).unwrap();
            let value = size.value(&|symbol| [("a", 7), ("b", 3)].iter().find(|it| it.0 == symbol).map(|it| it.1));
            assert_eq!((value, size.linear()), (expected, None), "{text}");
        }
    }

    proptest! {
        #![proptest_config(crate::testing::seeded())]

        #[test]
        fn a_linear_size_agrees_with_its_expression(text in r"((Add|Mul|Pow)\(|Integer\(-?[0-9]{1,19}\)|Symbol\('s'\)|, |\)|é){1,9}") {
            if let Some((size, linear)) = Expression::parse(&text).and_then(|size| Some((size.clone(), size.linear()?))) {
                prop_assert!(linear.symbol.is_none() || linear.factor > 0);
                prop_assert!(size.value(&|_| Some(3)).is_none_or(|value| value == linear.at(3)));
            }
        }
    }
}
