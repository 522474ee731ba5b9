//! The entry for `latency-budget` in a project's manifest, and the back ends that it turns on.

use std::path::Path;

use anyhow::{Context, Result};
use latency_budget_core::formats::onnx::is_onnx;
use toml_edit::{Array, DocumentMut, InlineTable, Item, Value, value};

use crate::origin::Origin;

const NAME: &str = "latency-budget";
const SECTIONS: [&str; 2] = ["dependencies", "dev-dependencies"];
const BRING_LIBTORCH: [&str; 3] = ["libtorch", "criterion", "download-libtorch"];

#[derive(Clone, Copy)]
pub struct Backends {
    pub libtorch: bool,
    pub onnx: bool,
}

impl Backends {
    pub fn for_models(models: &[&Path]) -> Self {
        Self { libtorch: models.iter().any(|model| !is_onnx(model)), onnx: models.iter().any(|model| is_onnx(model)) }
    }

    /// `None` if the package does not have the dependency. It may inherit from the manifest of its `workspace`.
    pub fn of_package(manifest: &DocumentMut, workspace: &DocumentMut) -> Option<Self> {
        let mut entries: Vec<&Item> = SECTIONS.iter().filter_map(|section| manifest.get(section)?.get(NAME)).collect();
        if entries.first()?.get("workspace").is_some() {
            entries.extend(workspace.get("workspace").and_then(|it| it.get("dependencies")?.get(NAME)));
        }
        let lists = || entries.iter().filter_map(|entry| entry.get("features")?.as_array());
        let has = |feature: &str| lists().flatten().any(|it| it.as_str() == Some(feature));
        let has_defaults = |entry: &&Item| {
            entry.get("workspace").is_none() && entry.get("default-features").and_then(Item::as_bool) != Some(false)
        };
        Some(Self {
            libtorch: entries.iter().any(has_defaults) || BRING_LIBTORCH.into_iter().any(has),
            onnx: has("onnx"),
        })
    }
}

/// Adds it, or the features that it lacks. Returns the back ends that it then has.
pub fn require(
    manifest: &mut DocumentMut,
    workspace: &DocumentMut,
    origin: &Origin,
    needed: Backends,
) -> Result<Backends> {
    let present = Backends::of_package(manifest, workspace);
    let section = SECTIONS
        .into_iter()
        .rfind(|it| manifest.get(it).is_some_and(|it| it.get(NAME).is_some()))
        .unwrap_or(SECTIONS[1]);
    let table = manifest.entry(section).or_insert_with(toml_edit::table).as_table_like_mut();
    let table = table.with_context(|| format!("`{section}` is not a table"))?;
    if present.is_none() {
        table.insert(NAME, value(origin.dependency()?));
    }
    let had = present.unwrap_or(Backends { libtorch: needed.libtorch, onnx: false });
    let lacking = [("libtorch", needed.libtorch && !had.libtorch), ("onnx", needed.onnx && !had.onnx)];
    let entry = table.get_mut(NAME).context("the dependency has gone")?;
    for (feature, _) in lacking.into_iter().filter(|(_, is_lacking)| *is_lacking) {
        if let Some(version) = entry.as_value_mut().filter(|it| it.is_str()) {
            let decor = version.decor().clone();
            *version = InlineTable::from_iter([("version", version.as_str().unwrap_or_default())]).into();
            *version.decor_mut() = decor;
        }
        let keys = entry.as_table_like_mut().with_context(|| format!("`{NAME}` is not a table"))?;
        if present.is_none() && !needed.libtorch {
            keys.insert("default-features", value(false));
        }
        let features = keys.entry("features").or_insert(Value::from(Array::new()).into());
        features.as_array_mut().context("`features` is not an array")?.push(feature);
        entry.as_inline_table_mut().into_iter().for_each(InlineTable::fmt);
    }
    Ok(Backends { libtorch: had.libtorch || needed.libtorch, onnx: had.onnx || needed.onnx })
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
            (only_onnx, "m.pt2", &only_onnx.replace("]", r#", "libtorch"]"#), true),
            (r#""1" # mine"#, "m.onnx", r#"{ version = "1", features = ["onnx"] } # mine"#, true),
            ("{ workspace = true }", "m.onnx", r#"{ workspace = true, features = ["onnx"] }"#, false),
        ] {
            let manifest = |entry: &str| format!("[dev-dependencies]\n{NAME} = {entry}\n");
            let mut edited = if before.is_empty() { DocumentMut::new() } else { manifest(before).parse().unwrap() };
            let backends =
                require(&mut edited, &workspace, &origin, Backends::for_models(&[Path::new(model)])).unwrap();
            assert_eq!((edited.to_string(), backends.libtorch), (manifest(after), has_libtorch));
        }
    }
}
