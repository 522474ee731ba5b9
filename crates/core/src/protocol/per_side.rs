//! One value for the candidate, and one for the baseline if there is a baseline.
//!
//! A profile is measured either alone or in pairs, by the same code. That code holds its workers, their timings and
//! their names in a [`PerSide`].

use std::ops::{Index, IndexMut};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use crate::model::{Role, Sides};

/// Like [`Sides`], but the baseline may be absent.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct PerSide<T> {
    pub candidate: T,
    pub baseline: Option<T>,
}

impl<T> PerSide<T> {
    /// Makes one for a candidate that has no baseline.
    pub fn alone(candidate: T) -> Self {
        Self { candidate, baseline: None }
    }

    pub fn is_pair(&self) -> bool {
        self.baseline.is_some()
    }

    pub fn get(&self, role: Role) -> Option<&T> {
        match role {
            Role::Candidate => Some(&self.candidate),
            Role::Baseline => self.baseline.as_ref(),
        }
    }

    /// Yields the candidate's value, and then any baseline's.
    pub fn iter(&self) -> impl Iterator<Item = &T> {
        std::iter::once(&self.candidate).chain(&self.baseline)
    }

    pub fn iter_mut(&mut self) -> impl Iterator<Item = &mut T> {
        std::iter::once(&mut self.candidate).chain(&mut self.baseline)
    }

    pub fn as_ref(&self) -> PerSide<&T> {
        PerSide { candidate: &self.candidate, baseline: self.baseline.as_ref() }
    }

    pub fn as_mut(&mut self) -> PerSide<&mut T> {
        PerSide { candidate: &mut self.candidate, baseline: self.baseline.as_mut() }
    }

    /// Converts the candidate's value, and then any baseline's.
    pub fn map<U>(self, convert: impl FnMut(Role, T) -> U) -> PerSide<U> {
        self.map_starting_with(Role::Candidate, convert)
    }

    /// Like `map`, but the value of `first` is converted before the other.
    pub fn map_starting_with<U>(self, first: Role, mut convert: impl FnMut(Role, T) -> U) -> PerSide<U> {
        if first == Role::Candidate {
            let candidate = convert(Role::Candidate, self.candidate);
            PerSide { candidate, baseline: self.baseline.map(|value| convert(Role::Baseline, value)) }
        } else {
            let baseline = self.baseline.map(|value| convert(Role::Baseline, value));
            PerSide { candidate: convert(Role::Candidate, self.candidate), baseline }
        }
    }

    /// Like `map`, but it stops at the first error, and says so if that is the baseline's.
    pub fn try_map<U>(self, mut convert: impl FnMut(Role, T) -> Result<U>) -> Result<PerSide<U>> {
        let candidate = convert(Role::Candidate, self.candidate)?;
        let baseline = self.baseline.map(|value| naming_the_side(Role::Baseline, convert(Role::Baseline, value)));
        Ok(PerSide { candidate, baseline: baseline.transpose()? })
    }

    /// Returns the side that goes first on the occasion with this number. The two sides take that place in turn.
    pub fn first_on(&self, occasion: usize) -> Role {
        if self.is_pair() && occasion % 2 == 1 { Role::Baseline } else { Role::Candidate }
    }

    /// Lists the sides that are present, beginning with `first`.
    pub fn roles_starting_with(&self, first: Role) -> Vec<Role> {
        let second = if first == Role::Candidate { Role::Baseline } else { Role::Candidate };
        [first, second].into_iter().filter(|role| self.get(*role).is_some()).collect()
    }
}

impl<T> From<Sides<T>> for PerSide<T> {
    fn from(sides: Sides<T>) -> Self {
        Self { candidate: sides.candidate, baseline: Some(sides.baseline) }
    }
}

/// Indexing panics if there is no such side.
impl<T> Index<Role> for PerSide<T> {
    type Output = T;

    fn index(&self, role: Role) -> &T {
        self.get(role).expect("there is a baseline")
    }
}

impl<T> IndexMut<Role> for PerSide<T> {
    fn index_mut(&mut self, role: Role) -> &mut T {
        match role {
            Role::Candidate => &mut self.candidate,
            Role::Baseline => self.baseline.as_mut().expect("there is a baseline"),
        }
    }
}

/// Adds "the baseline" to an error that is the baseline's. An error that names no side is the candidate's.
pub fn naming_the_side<T>(role: Role, result: Result<T>) -> Result<T> {
    if role == Role::Candidate { result } else { result.context("the baseline") }
}
