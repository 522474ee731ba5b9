//! Works out the Cargo features to build a worker with.
//!
//! A worker must have the features that the running test has. A worker of another revision gets only those that the
//! user's command line asked for, so that a change to the features in a manifest is measured like any other change.

use std::collections::HashSet;

use anyhow::Result;

use super::cargo::{Cargo, output_of};
use super::cargo_output::Member;
use super::fingerprint::{BuildRecord, LinkedCrate};

/// Returns a dependency's feature as `--features` takes it, or `None` if `member` does not have that dependency.
fn feature_argument(member: &Member, linked: &LinkedCrate, feature: &str) -> Option<String> {
    let declared = || member.dependencies.iter().filter(|declared| declared.name == linked.package);
    let renamed = declared()
        .filter_map(|declared| declared.rename.as_ref())
        .find(|rename| rename.replace('-', "_") == linked.name);
    // Without the question mark, this would also turn on any feature that has the dependency's name.
    let weak = if declared().all(|declared| declared.optional) { "?" } else { "" };
    declared().next().map(|_| format!("{}{weak}/{feature}", renamed.unwrap_or(&linked.package)))
}

/// Returns each feature of each direct dependency.
fn dependency_features(record: &BuildRecord) -> impl Iterator<Item = (&LinkedCrate, &String)> {
    record.dependencies.iter().flat_map(|linked| linked.features.iter().map(move |feature| (linked, feature)))
}

/// Returns all the features that the running program has: those of its package, and those of its direct dependencies.
pub fn all(record: &BuildRecord, member: &Member) -> Vec<String> {
    let theirs = dependency_features(record).filter_map(|(linked, feature)| feature_argument(member, linked, feature));
    record.features.iter().cloned().chain(theirs).collect()
}

/// Returns the features that the user's command line must have asked for, as far as `other` has them.
///
/// `member` is the test's package in the work tree, and `other` is that package at another revision. The features that
/// a manifest turns on are left to the manifest of `other`, or a change to them would apply to both sides.
pub fn asked_for(record: &BuildRecord, member: &Member, other: &Member) -> Result<Vec<String>> {
    let implied = record.features.iter().filter_map(|feature| member.features.get(feature)).flatten();
    let implied: HashSet<&str> = implied.filter_map(|entry| entry.split('/').next()).collect();
    let own = record.features.iter().filter(|feature| !implied.contains(feature.as_str()));
    // If the work tree has no default features, nothing shows that they were turned off, so `other` gets its own.
    let default = (!member.features.contains_key("default")).then(|| "default".to_owned());
    let own = own.cloned().chain(default).filter(|feature| other.features.contains_key(feature));

    let declared = declared_features(record, member)?;
    let undeclared = dependency_features(record)
        .filter(|(linked, feature)| !declared.contains(&format!("{}/{feature}", linked.package)));
    Ok(own.chain(undeclared.filter_map(|(linked, feature)| feature_argument(other, linked, feature))).collect())
}

/// Asks Cargo which features of the direct dependencies the manifests turn on. Each is given as `PACKAGE/FEATURE`.
fn declared_features(record: &BuildRecord, member: &Member) -> Result<HashSet<String>> {
    let mut tree = Cargo::here().command("tree");
    tree.args(["--depth=1", "--prefix=none", "--edges=normal,dev", "--format={f} {p}", "--no-default-features"]);
    tree.arg(format!("--features={}", record.features.join(","))).args(member.selection());
    let mut declared = HashSet::new();
    for line in output_of(&mut tree)?.lines() {
        let mut words = line.split(' ');
        if let (Some(features), Some(package)) = (words.next(), words.next()) {
            declared.extend(features.split(',').map(|feature| format!("{package}/{feature}")));
        }
    }
    Ok(declared)
}
