//! Finds out which Cargo target the running program is, and which features it was built with.
//!
//! The harness needs both to build a worker in the same way, and Cargo tells a running test neither. So this file reads
//! the fingerprints that Cargo keeps in its target folder in order to know what to rebuild.

use std::fs;
use std::path::{Path, PathBuf};

use serde::Deserialize;

/// The name of the folder of the Cargo profile that built this program: `debug`, `release` or a custom profile's name.
pub const PROFILE_FOLDER: &str = env!("LATENCY_BUILT_IN");

/// Each kind of target, as a fingerprint's file name calls it and as the flags of `cargo build` call it.
const KINDS: [(&str, &str); 5] =
    [("integration-test", "test"), ("bench", "bench"), ("example", "example"), ("bin", "bin"), ("lib", "lib")];

/// How Cargo built one program.
#[derive(Debug, PartialEq)]
pub struct BuildRecord {
    /// The folder that holds the profile's folder, such as `target`.
    pub build_folder: PathBuf,
    pub package: String,
    pub target: Target,
    pub features: Vec<String>,
    pub dependencies: Vec<LinkedCrate>,
}

/// A target of a package, such as the test `latency`.
#[derive(Debug, PartialEq)]
pub struct Target {
    pub kind: &'static str,
    pub name: String,
    /// Whether it was built as `cargo test` builds.
    pub as_test: bool,
}

/// A direct dependency of the program, with the features that it was built with.
#[derive(Debug, PartialEq)]
pub struct LinkedCrate {
    pub package: String,
    /// The crate's name in the code, which differs from the package's if the manifest renames it.
    pub name: String,
    pub features: Vec<String>,
}

/// The fields that are needed of a fingerprint's JSON file.
#[derive(Deserialize)]
struct Fingerprint {
    /// A JSON list of the features, within a string.
    features: String,
    /// For each dependency: its id, its name, whether it is public, and the hash of its own fingerprint.
    deps: Vec<(u64, String, bool, u64)>,
}

/// One build of one target.
struct BuiltTarget {
    package: String,
    hash: String,
    target: Target,
    /// This file holds the fingerprint's hash. The same path with `.json` holds its content.
    fingerprint: PathBuf,
}

/// Returns the name and path of everything in a folder, or nothing if it cannot be read.
fn entries(folder: &Path) -> impl Iterator<Item = (String, PathBuf)> + use<> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    entries.map(|entry| (entry.file_name().to_string_lossy().into_owned(), entry.path()))
}

impl BuiltTarget {
    /// Lists every build in a profile's folder. Cargo has two layouts for them: `.fingerprint/PACKAGE-HASH`, and
    /// `build/PACKAGE/HASH/fingerprint`.
    fn all_in(profile_folder: &Path) -> Vec<Self> {
        let flat = entries(&profile_folder.join(".fingerprint")).filter_map(|(name, folder)| {
            name.rsplit_once('-').and_then(|(package, hash)| Self::new(package, hash, &folder))
        });
        let nested = entries(&profile_folder.join("build")).flat_map(|(package, folder)| {
            entries(&folder).filter_map(move |(hash, folder)| Self::new(&package, &hash, &folder.join("fingerprint")))
        });
        flat.chain(nested).collect()
    }

    /// Identifies the target from the name of the JSON file in its fingerprint's `folder`.
    fn new(package: &str, hash: &str, folder: &Path) -> Option<Self> {
        entries(folder).find_map(|(file, path)| {
            let described = file.strip_suffix(".json")?;
            let (as_test, described) = described.strip_prefix("test-").map_or((false, described), |rest| (true, rest));
            let (kind, name) = KINDS
                .iter()
                .find_map(|(word, kind)| Some((*kind, described.strip_prefix(word)?.strip_prefix('-')?)))?;
            let target = Target { kind, name: name.to_owned(), as_test };
            Some(Self {
                package: package.to_owned(),
                hash: hash.to_owned(),
                target,
                fingerprint: path.with_extension(""),
            })
        })
    }

    /// Whether this is the build that made `program`.
    fn produced(&self, program: &Path, profile_folder: &Path) -> bool {
        let name = self.target.name.replace('-', "_");
        let hashed = format!("{name}-{}", self.hash);
        if program.ends_with(&hashed) {
            return true;
        }
        // A binary or an example runs from a copy, whose name has no hash.
        let size = |path: &Path| path.metadata().ok().map(|file| file.len());
        let originals = [
            profile_folder.join("deps").join(&hashed),
            profile_folder.join("examples").join(&hashed),
            profile_folder.join("build").join(&self.package).join(&self.hash).join("out").join(name),
        ];
        let is_same =
            |original: &PathBuf| size(original) == size(program) && fs::read(original).ok() == fs::read(program).ok();
        program.ends_with(&self.target.name) && originals.iter().any(is_same)
    }

    /// Returns the build's features, and the fingerprint that they came from.
    fn read(&self) -> Option<(Vec<String>, Fingerprint)> {
        let fingerprint: Fingerprint = crate::util::files::read_cached(&self.fingerprint.with_extension("json"))?;
        Some((serde_json::from_str(&fingerprint.features).ok()?, fingerprint))
    }

    fn fingerprint_hash(&self) -> Option<u64> {
        // Cargo writes the hash's bytes in hexadecimal, the least significant first.
        u64::from_str_radix(&fs::read_to_string(&self.fingerprint).ok()?, 16).ok().map(u64::swap_bytes)
    }
}

impl BuildRecord {
    /// Returns `None` if `program` is not where Cargo built it. `profile_folder_name` is the name of its profile's
    /// folder.
    pub fn of(program: &Path, profile_folder_name: &str) -> Option<Self> {
        let profile_folder = program.ancestors().skip(1).find(|folder| folder.ends_with(profile_folder_name))?;
        let mut all = BuiltTarget::all_in(profile_folder);
        let own = all.swap_remove(all.iter().position(|built| built.produced(program, profile_folder))?);
        let (features, fingerprint) = own.read()?;
        let linked = |library: &BuiltTarget| {
            let hash = library.fingerprint_hash()?;
            let (_, name, ..) = fingerprint.deps.iter().find(|(.., wanted)| *wanted == hash)?;
            let (features, _) = library.read()?;
            Some(LinkedCrate { package: library.package.clone(), name: name.clone(), features })
        };
        let dependencies = all.iter().filter(|built| built.package != own.package).filter_map(linked).collect();
        let build_folder = profile_folder.parent()?.to_owned();
        Some(Self { build_folder, package: own.package, target: own.target, features, dependencies })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn this_test_finds_its_own_target_and_features() {
        let record = BuildRecord::of(&std::env::current_exe().unwrap(), PROFILE_FOLDER).unwrap();
        assert_eq!(record.package, "latency-budget-core");
        assert_eq!(record.target, Target { kind: "lib", name: "latency_budget_core".to_owned(), as_test: true });
        assert_eq!(record.features.iter().any(|feature| feature == "tracing"), cfg!(feature = "tracing"));
        let json = record.dependencies.iter().find(|linked| linked.package == "serde_json").unwrap();
        assert!(json.features.iter().any(|feature| feature == "float_roundtrip"));
    }

    #[test]
    fn a_copied_binary_is_found_by_its_content_in_either_layout() {
        let flat = |hash: &str| [format!(".fingerprint/my-app-{hash}"), format!("deps/my_tool-{hash}")];
        let nested = |hash: &str| ["fingerprint", "out/my_tool"].map(|path| format!("build/my-app/{hash}/{path}"));
        for layout in [&flat as &dyn Fn(&str) -> [String; 2], &nested] {
            let target = tempfile::tempdir().unwrap();
            let write = |path: &str, text: &str| {
                crate::util::files::write_atomically(&target.path().join("debug").join(path), text.as_bytes()).unwrap();
            };
            for (hash, feature) in [("0a", "slow"), ("0b", "fast")] {
                let [fingerprints, program] = layout(hash);
                write(
                    &format!("{fingerprints}/bin-my-tool.json"),
                    &format!(r#"{{"features":"[\"{feature}\"]","deps":[]}}"#),
                );
                write(&program, feature);
            }
            write("my-tool", "fast");
            let record = BuildRecord::of(&target.path().join("debug/my-tool"), "debug").unwrap();
            assert_eq!((record.package.as_str(), record.features), ("my-app", vec!["fast".to_owned()]));
            write("my-tool", "else");
            assert_eq!(BuildRecord::of(&target.path().join("debug/my-tool"), "debug"), None);
        }
    }
}
