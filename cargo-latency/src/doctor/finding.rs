//! One result of `cargo latency doctor`, and how it is printed.
//!
//! A finding is a line with its severity, its subject and a fact. Advice follows on a second line, unless all is well.

use std::fmt;

/// What was found out about one subject.
pub enum Status {
    Good(String),
    /// A run would work, though perhaps not as the user wants.
    Note {
        fact: String,
        advice: String,
    },
    /// A run would fail.
    Problem {
        fact: String,
        advice: String,
    },
}

impl Status {
    pub fn note(fact: impl Into<String>, advice: impl Into<String>) -> Self {
        Self::Note { fact: fact.into(), advice: advice.into() }
    }

    pub fn problem(fact: impl Into<String>, advice: impl Into<String>) -> Self {
        Self::Problem { fact: fact.into(), advice: advice.into() }
    }

    pub fn about(self, subject: &'static str) -> Finding {
        Finding { subject, status: self }
    }
}

/// One line of the output.
pub struct Finding {
    /// One word for what was checked, such as "libtorch".
    pub subject: &'static str,
    pub status: Status,
}

impl fmt::Display for Finding {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let subject = self.subject;
        match &self.status {
            Status::Good(fact) => write!(out, "ok       {subject:<9} {fact}"),
            Status::Note { fact, advice } => write!(out, "note     {subject:<9} {fact}\n{:19}{advice}", ""),
            Status::Problem { fact, advice } => write!(out, "problem  {subject:<9} {fact}\n{:19}{advice}", ""),
        }
    }
}
