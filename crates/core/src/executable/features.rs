//! The features to build a worker with.

use std::collections::HashSet;

use anyhow::Result;

use super::cargo::{Cargo, Member, output_of};
use super::fingerprint::{BuildRecord, LinkedCrate};

/// How `--features` names one of a dependency's.
fn of_dependency(member: &Member, linked: &LinkedCrate, feature: &str) -> Option<String> {
    let declared = || member.dependencies.iter().filter(|declared| declared.name == linked.package);
    let renamed = declared().filter_map(|it| it.rename.as_ref()).find(|it| it.replace('-', "_") == linked.name);
    // Without the question mark, this would also turn on any feature that has the dependency's name.
    let weak = if declared().all(|it| it.optional) { "?" } else { "" };
    declared().next().map(|_| format!("{}{weak}/{feature}", renamed.unwrap_or(&linked.package)))
}

fn of_dependencies(record: &BuildRecord) -> impl Iterator<Item = (&LinkedCrate, &String)> {
    record.dependencies.iter().flat_map(|linked| linked.features.iter().map(move |feature| (linked, feature)))
}

/// All that this program has: its package's, and those of its direct dependencies.
pub fn all(record: &BuildRecord, member: &Member) -> Vec<String> {
    let theirs = of_dependencies(record).filter_map(|(linked, feature)| of_dependency(member, linked, feature));
    record.features.iter().cloned().chain(theirs).collect()
}

/// Those that the command line must have asked for, as far as `other` has them. What the manifest turns on is left
/// to that of `other`, or a change to it would apply to both sides.
pub fn asked_for(record: &BuildRecord, member: &Member, other: &Member) -> Result<Vec<String>> {
    let implied = record.features.iter().filter_map(|feature| member.features.get(feature)).flatten();
    let implied: HashSet<&str> = implied.filter_map(|it| it.split('/').next()).collect();
    let own = record.features.iter().filter(|feature| !implied.contains(feature.as_str()));
    // `other` may have default features where this has none to show whether they were wanted.
    let default = (!member.features.contains_key("default")).then(|| "default".to_owned());
    let own = own.cloned().chain(default).filter(|feature| other.features.contains_key(feature));

    let mut tree = Cargo::here().command("tree");
    tree.args(["--depth=1", "--prefix=none", "--edges=normal,dev", "--format={f} {p}", "--no-default-features"]);
    tree.arg(format!("--features={}", record.features.join(","))).args(member.selection());
    let tree = output_of(&mut tree)?;
    let is_declared = |linked: &LinkedCrate, feature: &str| {
        let mut lines = tree.lines().filter_map(|line| line.split_once(' '));
        lines.any(|(on, package)| {
            package.split(' ').next() == Some(&linked.package) && on.split(',').any(|it| it == feature)
        })
    };
    let theirs = of_dependencies(record).filter(|(linked, feature)| !is_declared(linked, feature));
    Ok(own.chain(theirs.filter_map(|(linked, feature)| of_dependency(other, linked, feature))).collect())
}
