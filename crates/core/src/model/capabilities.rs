//! What a back end can measure of one model. Whatever it cannot measure comes with the reason, which users are shown.

use serde::{Deserialize, Serialize};

/// Where a model's computation is written down.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub enum ModelKind {
    /// A file that a runtime runs, so the runtime sees all of its work.
    #[default]
    File,
    /// Rust code that is written with tch.
    TchCode,
    /// Rust code that is not written for any runtime.
    Routine,
}

impl ModelKind {
    /// Whether it is the user's own code, which may start threads and do work that no runtime sees.
    pub fn is_rust_code(self) -> bool {
        self != Self::File
    }
}

/// Whether one figure can be read.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub enum Availability {
    #[default]
    Available,
    /// It cannot be read, for this reason.
    Unavailable(String),
}

impl Availability {
    /// Unavailable if there is a reason for that.
    pub fn unless(reason: Option<String>) -> Self {
        reason.map_or(Self::Available, Self::Unavailable)
    }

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
    /// They can be counted and timed.
    #[default]
    Timed,
    /// They can be counted. They cannot be timed, for this reason.
    CountedOnly(String),
    /// They cannot be seen at all, for this reason.
    Hidden(String),
}

impl Visibility {
    /// Hidden if there is a reason for that, and otherwise timed.
    pub fn unless(reason: Option<String>) -> Self {
        reason.map_or(Self::Timed, Self::Hidden)
    }

    /// Hides them if there is a reason. The first reason that is found is the one that is kept.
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
    /// The memory that one run allocates.
    pub memory: Availability,
    /// Whether the growth of a worker that makes instrumented runs says anything of the model.
    pub growth_while_instrumented: Availability,
}
