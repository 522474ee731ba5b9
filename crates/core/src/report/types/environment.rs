//! The parts of `report.json` that say where and when a run was made: the machine, the commit and the shard. Readers
//! use them to tell whether two reports can be compared, and `cargo latency merge` to check that shards belong
//! together.

use std::collections::BTreeMap;

use serde::{Deserialize, Deserializer, Serializer};

use super::record::{Nullable, records};

records! {
    /// A machine and the software on it.
    pub struct Machine {
        /// The label that `--machine` gave.
        pub label: Nullable<String>,
        /// The processor's model.
        pub cpu: String,
        /// The version of libtorch. A build without libtorch has none, which the file gives as an empty string.
        #[serde(serialize_with = "write_none_as_empty", deserialize_with = "read_empty_as_none")]
        #[cfg_attr(test, schemars(with = "String"))]
        pub torch: Nullable<String>,
        /// The number of CPUs that the process may use.
        pub cpus: Option<usize>,
        /// The operating system and architecture.
        pub os: Option<String>,
        /// The version of latency-budget.
        pub harness: Option<String>,
    }

    /// The state of the repository when a run began.
    pub struct Provenance {
        /// The commit at HEAD, if the profile file is in a repository that has one.
        pub commit: Option<String>,
        /// Whether a tracked file differed from that commit.
        pub dirty: Option<bool>,
        /// When the run began, in UTC and in the form of RFC 3339.
        pub time: String,
        /// The BLAKE3 hash of the profile file's text, with Unix line ends.
        pub profiles_hash: Option<String>,
        /// The BLAKE3 hash of each tracked file that differed from the commit, which is empty for a deleted file. The paths
        /// are relative to the profile file.
        #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
        pub changed_files: BTreeMap<String, String>,
    }

    /// The part of a split run that `--shard K/N` chose.
    pub struct Shard {
        /// The number of this shard, K, which counts from 1.
        pub index: usize,
        /// The number of shards, N.
        pub count: usize,
    }

}

fn write_none_as_empty<S: Serializer>(text: &Option<String>, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_str(text.as_deref().unwrap_or_default())
}

fn read_empty_as_none<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<String>, D::Error> {
    Ok(Some(String::deserialize(deserializer)?).filter(|text| !text.is_empty()))
}
