//! The kinds of figure that budgets and measurements come in: times, fractions, ratios and rates. Each has a type of
//! its own, so that the compiler stops a slowdown of 0.03 from being used as a ratio of 1.03. `Quantity` holds any one
//! of them, for code that handles the limit of any metric.

use std::time::Duration;
use std::{fmt, iter, ops};

use serde::{Deserialize, Serialize};

use crate::util::display;

/// A figure that converts to and from a bare number, so that the statistics, which know no units, can work on it.
pub trait Unit: Copy {
    fn from_number(number: f64) -> Self;

    fn number(self) -> f64;
}

macro_rules! units {
    ($($(#[$doc:meta])* $name:ident;)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, PartialOrd, Serialize, Deserialize)]
        pub struct $name(pub f64);

        impl Unit for $name {
            fn from_number(number: f64) -> Self {
                Self(number)
            }

            fn number(self) -> f64 {
                self.0
            }
        }
    )*};
}

units! {
    /// A measured or budgeted time in nanoseconds. Unlike a `Duration`, it can be a negative difference.
    Nanos;
    /// A part of a whole, or an increase: 0.25 is 25%.
    Fraction;
    /// One figure divided by another of the same kind: 1 is no change.
    Ratio;
}

impl Nanos {
    pub const ZERO: Self = Self(0.0);

    pub const fn micros(micros: f64) -> Self {
        Self(micros * 1e3)
    }

    pub fn min(self, other: Self) -> Self {
        Self(self.0.min(other.0))
    }

    pub fn max(self, other: Self) -> Self {
        Self(self.0.max(other.0))
    }

    /// Subtracts `other`, and returns zero if `other` is longer.
    pub fn saturating_sub(self, other: Self) -> Self {
        (self - other).max(Self::ZERO)
    }

    pub fn duration(self) -> Duration {
        Duration::from_nanos(self.0 as u64)
    }
}

impl Fraction {
    /// Returns the ratio that an increase by this fraction gives: 3% becomes 1.03.
    pub fn as_increase(self) -> Ratio {
        Ratio(1.0 + self.0)
    }
}

impl Ratio {
    pub const SAME: Self = Self(1.0);

    /// Returns the increase that this ratio stands for: 1.03 becomes 3%.
    pub fn increase(self) -> Fraction {
        Fraction(self.0 - 1.0)
    }

    pub fn inverse(self) -> Self {
        Self(1.0 / self.0)
    }
}

impl From<Duration> for Nanos {
    fn from(duration: Duration) -> Self {
        Self(duration.as_nanos() as f64)
    }
}

macro_rules! arithmetic {
    ($($trait:ident::$method:ident($other:ty) -> $output:ident;)*) => {$(
        impl ops::$trait<$other> for Nanos {
            type Output = $output;

            fn $method(self, other: $other) -> $output {
                $output(ops::$trait::$method(self.0, other.0))
            }
        }
    )*};
}

arithmetic! {
    Add::add(Nanos) -> Nanos;
    Sub::sub(Nanos) -> Nanos;
    Mul::mul(Ratio) -> Nanos;
    Mul::mul(Fraction) -> Nanos;
    Div::div(Ratio) -> Nanos;
    Div::div(Nanos) -> Ratio;
}

impl ops::AddAssign for Nanos {
    fn add_assign(&mut self, other: Self) {
        self.0 += other.0;
    }
}

impl iter::Sum for Nanos {
    fn sum<Times: Iterator<Item = Self>>(times: Times) -> Self {
        times.fold(Self::ZERO, ops::Add::add)
    }
}

/// A throughput, in items a second.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub struct Rate(pub f64);

impl Rate {
    /// Returns the rate at which `items` take `time`.
    pub fn of(items: u64, time: Nanos) -> Self {
        Self(items as f64 * 1e9 / time.0)
    }

    /// Returns how long `items` take at this rate.
    pub fn time_for(self, items: u64) -> Nanos {
        Nanos(items as f64 * 1e9 / self.0)
    }
}

/// A limit, or a measured figure that is compared with a limit. The metric decides which variant it is.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub enum Quantity {
    Time(Nanos),
    Fraction(Fraction),
    Rate(Rate),
    Count(f64),
    Bytes(f64),
}

impl Quantity {
    /// Returns the bare number, in the unit that the report uses for this kind of quantity.
    pub fn number(self) -> f64 {
        match self {
            Self::Time(Nanos(number)) | Self::Fraction(Fraction(number)) | Self::Rate(Rate(number)) => number,
            Self::Count(number) | Self::Bytes(number) => number,
        }
    }

    /// Divides this quantity by `other`, which must be of the same kind.
    pub fn ratio_to(self, other: Self) -> Ratio {
        Ratio(self.number() / other.number())
    }
}

impl fmt::Display for Nanos {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(&display::duration(self.0))
    }
}

impl fmt::Display for Fraction {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(&display::percent(self.0))
    }
}

impl fmt::Display for Quantity {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match *self {
            Self::Time(time) => time.fmt(formatter),
            Self::Fraction(fraction) => fraction.fmt(formatter),
            Self::Rate(Rate(rate)) => formatter.write_str(&display::rate(rate)),
            Self::Count(count) => formatter.write_str(&display::count(count)),
            Self::Bytes(bytes) => formatter.write_str(&display::bytes(bytes)),
        }
    }
}
