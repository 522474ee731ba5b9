//! A hash that is the same in every process of one build, unlike that of a `HashMap`, which is seeded at random. It may
//! change with the version of Rust.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};

pub fn hash(value: impl Hash) -> u64 {
    BuildHasherDefault::<DefaultHasher>::default().hash_one(value)
}
