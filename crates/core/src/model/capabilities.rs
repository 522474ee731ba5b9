//! What a back end can measure of one model, beyond its total time. Formats differ: some hide their layers, and plain
//! Rust code has no operators to watch. Whatever cannot be measured comes with a reason, which the user is shown if a
//! budget asks for it.

use serde::{Deserialize, Serialize};

/// Where a model's computation is written down.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub enum ModelKind {
    /// The model is a file that a runtime runs, so the runtime sees all of its work.
    #[default]
    File,
    /// The model is Rust code that is written with tch.
    TchCode,
    /// The model is Rust code that is not written for any runtime.
    Routine,
    /// The model is Python code, which runs in the user's own interpreter.
    Python,
}

impl ModelKind {
    /// Returns whether the model is the user's own code, which may start threads and do work that no runtime sees.
    pub fn is_code(self) -> bool {
        self != Self::File
    }
}

/// Whether one figure can be read.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub enum Availability {
    #[default]
    Available,
    /// The figure cannot be read, for this reason.
    Unavailable(String),
}

impl Availability {
    /// Returns `Unavailable` if there is a `reason`, and otherwise `Available`.
    pub fn unless(reason: Option<String>) -> Self {
        reason.map_or(Self::Available, Self::Unavailable)
    }

    /// Returns the reason why the figure cannot be read, or `None` if it can.
    pub fn why_not(&self) -> Option<&String> {
        match self {
            Self::Available => None,
            Self::Unavailable(reason) => Some(reason),
        }
    }
}

/// How much can be seen of a model's layers, or of its operators.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub enum Visibility {
    /// The layers or operators can be counted and timed.
    #[default]
    Timed,
    /// The layers or operators can be counted. They cannot be timed, for this reason.
    CountedOnly(String),
    /// The layers or operators cannot be seen at all, for this reason.
    Hidden(String),
}

impl Visibility {
    /// Returns `Hidden` if there is a `reason`, and otherwise `Timed`.
    pub fn unless(reason: Option<String>) -> Self {
        reason.map_or(Self::Timed, Self::Hidden)
    }

    /// Becomes `Hidden` if there is a `reason`. A value that is already hidden keeps its first reason.
    pub fn hide_if(&mut self, reason: Option<String>) {
        if let Some(reason) = reason.filter(|_| self.are_visible()) {
            *self = Self::Hidden(reason);
        }
    }

    pub fn are_visible(&self) -> bool {
        self.why_hidden().is_none()
    }

    pub fn are_timed(&self) -> bool {
        self.why_untimed().is_none()
    }

    pub fn why_hidden(&self) -> Option<&String> {
        match self {
            Self::Hidden(reason) => Some(reason),
            Self::Timed | Self::CountedOnly(_) => None,
        }
    }

    pub fn why_untimed(&self) -> Option<&String> {
        match self {
            Self::Hidden(reason) | Self::CountedOnly(reason) => Some(reason),
            Self::Timed => None,
        }
    }
}

/// What can be measured of a model besides its total time. The default is everything.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Capabilities {
    pub layers: Visibility,
    pub operators: Visibility,
    pub parameters: Availability,
    /// Whether the memory that one run allocates can be read.
    pub memory: Availability,
    /// Whether a worker's memory growth during instrumented runs is the model's own, and not the instrumentation's.
    pub growth_while_instrumented: Availability,
}
