//! The entry for `latency-budget` in a project's `Cargo.toml`, and the back ends that its features turn on.
//!
//! `init` adds the entry, or only the feature that a new model needs. A project with ONNX models alone thus never
//! compiles tch. The harness's other packages come with this one, and are never named.

use anyhow::{Context, Result};
use latency_budget_core::formats::onnx::is_onnx;
use toml_edit::{Array, DocumentMut, InlineTable, Item, TableLike, Value, value};

use crate::model::Model;
use crate::origin::{Origin, PACKAGE};

/// The table that a new entry goes into.
const DEFAULT_SECTION: &str = "dev-dependencies";
const SECTIONS: [&str; 2] = ["dependencies", DEFAULT_SECTION];
/// The features that turn the libtorch back end on.
const LIBTORCH_FEATURES: [&str; 3] = ["libtorch", "criterion", "download-libtorch"];

/// The back ends that a harness has, or that some models need.
#[derive(Clone, Copy)]
pub struct Backends {
    pub libtorch: bool,
    pub onnx: bool,
    pub python: bool,
}

impl Backends {
    pub fn for_models(models: &[&Model]) -> Self {
        let files = || models.iter().filter_map(|model| model.file());
        Self { libtorch: !files().all(is_onnx), onnx: files().any(is_onnx), python: files().count() < models.len() }
    }

    /// Whether these include all of `needed`.
    pub fn cover(self, needed: Self) -> bool {
        (self.libtorch || !needed.libtorch) && (self.onnx || !needed.onnx) && (self.python || !needed.python)
    }

    /// Returns the back ends that a package's entry turns on, or `None` if it has no entry. The entry may inherit from
    /// the manifest of the `workspace`.
    pub fn of_package(manifest: &DocumentMut, workspace: &DocumentMut) -> Option<Self> {
        let mut entries: Vec<&Item> =
            SECTIONS.iter().filter_map(|section| manifest.get(section)?.get(PACKAGE)).collect();
        if entries.first()?.get("workspace").is_some() {
            entries.extend(workspace.get("workspace").and_then(|table| table.get("dependencies")?.get(PACKAGE)));
        }
        let lists = || entries.iter().filter_map(|entry| entry.get("features")?.as_array());
        let has = |feature: &str| lists().flatten().any(|listed| listed.as_str() == Some(feature));
        let has_defaults = |entry: &&Item| {
            entry.get("workspace").is_none() && entry.get("default-features").and_then(Item::as_bool) != Some(false)
        };
        Some(Self {
            libtorch: entries.iter().any(has_defaults) || LIBTORCH_FEATURES.into_iter().any(has),
            onnx: has("onnx"),
            python: has("python"),
        })
    }
}

/// Adds the dependency to `manifest`, or the features that it lacks. Returns the back ends that it then has.
pub fn require(
    manifest: &mut DocumentMut,
    workspace: &DocumentMut,
    origin: &Origin,
    needed: Backends,
) -> Result<Backends> {
    let present = Backends::of_package(manifest, workspace);
    let has_entry = |section: &&str| manifest.get(section).is_some_and(|table| table.get(PACKAGE).is_some());
    let section = SECTIONS.into_iter().rfind(has_entry).unwrap_or(DEFAULT_SECTION);
    let table = manifest.entry(section).or_insert_with(toml_edit::table).as_table_like_mut();
    let table = table.with_context(|| format!("`{section}` is not a table"))?;
    if present.is_none() {
        table.insert(PACKAGE, value(origin.dependency()?));
    }
    let entry = table.get_mut(PACKAGE).context("the dependency has gone")?;
    if present.is_none() && !needed.libtorch {
        keys_of(entry)?.insert("default-features", value(false));
    }
    // A new entry has libtorch through its default features, unless those were just turned off.
    let had = present.unwrap_or(Backends { libtorch: needed.libtorch, onnx: false, python: false });
    if needed.libtorch && !had.libtorch {
        add_feature(entry, "libtorch")?;
    }
    if needed.onnx && !had.onnx {
        add_feature(entry, "onnx")?;
    }
    if needed.python && !had.python {
        add_feature(entry, "python")?;
    }
    Ok(Backends {
        libtorch: had.libtorch || needed.libtorch,
        onnx: had.onnx || needed.onnx,
        python: had.python || needed.python,
    })
}

/// Returns the keys of a dependency's entry. A bare version is first turned into a table, and keeps its comment.
fn keys_of(entry: &mut Item) -> Result<&mut dyn TableLike> {
    if let Some(version) = entry.as_value_mut().filter(|value| value.is_str()) {
        let decor = version.decor().clone();
        *version = InlineTable::from_iter([("version", version.as_str().unwrap_or_default())]).into();
        *version.decor_mut() = decor;
    }
    entry.as_table_like_mut().with_context(|| format!("`{PACKAGE}` is not a table"))
}

fn add_feature(entry: &mut Item, feature: &str) -> Result<()> {
    let features = keys_of(entry)?.entry("features").or_insert(Value::from(Array::new()).into());
    features.as_array_mut().context("`features` is not an array")?.push(feature);
    if let Some(table) = entry.as_inline_table_mut() {
        table.fmt();
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use clap::Parser;

    use super::*;

    #[derive(Parser)]
    struct Flags {
        #[command(flatten)]
        origin: Origin,
    }

    #[test]
    fn a_model_adds_only_the_feature_that_it_needs() {
        let origin = Flags::parse_from(["", "--registry-version", "1"]).origin;
        let workspace =
            "[workspace.dependencies]\nlatency-budget = { version = '1', default-features = false }".parse().unwrap();
        let only_onnx = r#"{ version = "1", default-features = false, features = ["onnx"] }"#;
        for (before, model, after, has_libtorch) in [
            ("", "m.pt2", r#""1""#, true),
            ("", "m.onnx", only_onnx, false),
            (only_onnx, "m.onnx", only_onnx, false),
            ("", "bench.py:net", &only_onnx.replace("onnx", "python"), false),
            (only_onnx, "m.pt2", &only_onnx.replace("]", r#", "libtorch"]"#), true),
            (r#""1" # mine"#, "m.onnx", r#"{ version = "1", features = ["onnx"] } # mine"#, true),
            ("{ workspace = true }", "m.onnx", r#"{ workspace = true, features = ["onnx"] }"#, false),
        ] {
            let manifest = |entry: &str| format!("[dev-dependencies]\n{PACKAGE} = {entry}\n");
            let mut edited = if before.is_empty() { DocumentMut::new() } else { manifest(before).parse().unwrap() };
            let backends =
                require(&mut edited, &workspace, &origin, Backends::for_models(&[&model.parse().unwrap()])).unwrap();
            assert_eq!((edited.to_string(), backends.libtorch), (manifest(after), has_libtorch));
        }
    }
}
