//! The exact packages that a declaration stands for. uv turns every kind into the standard `pylock.toml`.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsStr;
use std::fs;
use std::path::Path;

use anyhow::{Result, bail};
use itertools::Itertools;
use toml::{Table, Value};

use super::declarations::{Declaration, Kind, locked_packages};
use super::{Python, Uv, canonical_name};
use crate::cache::Cache;

/// Each package's entries of a `pylock.toml`. It has several if they depend on the platform.
#[derive(Clone, Debug, Default)]
pub struct Pins(pub BTreeMap<String, Vec<Table>>);

fn text<'a>(table: &'a Table, key: &str) -> Option<&'a str> {
    table.get(key)?.as_str()
}

/// So that an entry can be copied to a file in another folder.
fn make_paths_absolute(value: &mut Value, folder: &Path) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(|item| make_paths_absolute(item, folder)),
        Value::Table(table) => {
            table.iter_mut().for_each(|(_, item)| make_paths_absolute(item, folder));
            if let Some(Value::String(path)) = table.get_mut("path") {
                *path = crate::util::files::normalised(&folder.join(&*path)).to_string_lossy().into_owned();
            }
        }
        _ => {}
    }
}

impl Pins {
    /// Relative paths start from `folder`. A package that is a local folder has no release, and is left out.
    fn parse(pylock: &str, folder: &Path) -> Result<Self> {
        let mut pins = Self::default();
        for mut entry in locked_packages(pylock)?.into_iter().filter(|it| !it.contains_key("directory")) {
            entry.iter_mut().for_each(|(_, value)| make_paths_absolute(value, folder));
            pins.0.entry(canonical_name(text(&entry, "name").unwrap_or_default())).or_default().push(entry);
        }
        Ok(pins)
    }

    pub fn to_pylock(&self) -> String {
        let packages: Vec<Table> = self.0.values().flatten().cloned().collect();
        let head = [("lock-version", "1.0".into()), ("created-by", env!("CARGO_PKG_NAME").into())];
        let fields = head.into_iter().chain([("packages", Value::from(packages))]);
        Table::from_iter(fields.map(|(key, value)| (key.to_owned(), value))).to_string()
    }

    pub fn versions(&self, name: &str) -> impl Iterator<Item = &str> {
        self.0.get(name).into_iter().flatten().filter_map(|entry| text(entry, "version"))
    }

    /// Tells a package's releases apart, also where two commits or archives have one version. It is empty without any.
    pub fn releases(&self, name: &str) -> BTreeSet<String> {
        let release = |entry: &Table| {
            let origin = [("vcs", "commit-id"), ("archive", "url")].map(|(table, key)| entry.get(table)?.get(key));
            format!("{:?}", (text(entry, "version"), text(entry, "marker"), origin))
        };
        self.0.get(name).into_iter().flatten().map(release).collect()
    }

    /// Of two files that pin one package, the first counts.
    pub fn add(&mut self, other: Self) {
        other.0.into_iter().for_each(|(name, entries)| _ = self.0.entry(name).or_insert(entries));
    }
}

pub struct Resolver<'a> {
    pub uv: &'a Uv,
    /// Where a requirement leaves a choice, the release that this has is taken.
    pub python: &'a Python,
    pub cache: &'a Cache,
}

impl Resolver<'_> {
    /// `file` is where the declaration lies on disk. The packages of `afresh` are chosen without regard to what is installed.
    pub fn pins(&self, declaration: &Declaration, file: &Path, afresh: &BTreeSet<String>) -> Result<Pins> {
        let folder = file.with_file_name("");
        if declaration.kind == Kind::Pylock {
            return Pins::parse(&declaration.text, &folder);
        }
        let preferred = self.installed_pins(afresh).to_pylock();
        let key = format!("{:?}", (file, &declaration.text, &preferred, &self.python.version));
        let resolved = self.cache.entry("pins", key.as_bytes())?.folder("resolved", |scratch| {
            let output = scratch.join("pylock.toml");
            // uv keeps the versions that it finds in its output file, where it can.
            fs::write(&output, &preferred)?;
            self.write_pylock(declaration, file, &output)?;
            Ok(fs::write(&output, Pins::parse(&fs::read_to_string(&output)?, scratch)?.to_pylock())?)
        })?;
        Pins::parse(&fs::read_to_string(resolved.join("pylock.toml"))?, &resolved)
    }

    fn installed_pins(&self, except: &BTreeSet<String>) -> Pins {
        let kept = self.python.packages.iter().filter(|(name, _)| !except.contains(*name));
        let entry = |name: &str, version: &str| {
            Table::from_iter([("name", name), ("version", version)].map(|(key, it)| (key.to_owned(), it.into())))
        };
        Pins(kept.map(|(name, package)| (name.clone(), vec![entry(name, &package.version)])).collect())
    }

    fn write_pylock(&self, declaration: &Declaration, file: &Path, output: &Path) -> Result<()> {
        // pip is run from the project's folder, and takes a relative requirement from there.
        let folder = super::declarations::project_of(file);
        let compile = |input: &Path, more: &[&dyn AsRef<OsStr>]| {
            // Like pip, it is to look for the best release in all the indexes that the file names.
            let flags: [&dyn AsRef<OsStr>; 6] =
                [&input, &"-o", &output, &"--python", &self.python.executable, &"--index-strategy=unsafe-best-match"];
            self.uv.run("pip compile", &[&flags, more].concat(), folder)
        };
        let as_requirements = |lines: &str| {
            let path = output.with_file_name("requirements.txt");
            fs::write(&path, lines).map(|()| path)
        };
        match declaration.kind {
            Kind::Requirements => compile(file, &[]),
            Kind::Project => compile(&as_requirements(&declaration.text)?, &[]),
            Kind::PoetryLock => {
                compile(&as_requirements(&poetry_requirements(&declaration.text, folder)?)?, &[&"--no-deps"])
            }
            Kind::UvLock => {
                let everything = ["--frozen", "--all-packages", "--all-extras", "--all-groups"].map(str::to_owned);
                let flags = everything.into_iter().chain(unused_alternatives(declaration, self.python)?);
                let flags = flags.collect_vec();
                let mut arguments: Vec<&dyn AsRef<OsStr>> = vec![&"-o", &output];
                arguments.extend(flags.iter().map(|flag| flag as &dyn AsRef<OsStr>));
                self.uv.run("export", &arguments, folder)
            }
            Kind::Pylock | Kind::Interpreter | Kind::OtherTool => bail!("uv cannot resolve {}", file.display()),
        }
    }
}

/// A `uv.lock` may have extras or groups that exclude each other, as PyTorch's CPU and CUDA builds do. These flags
/// leave out all of each set but the one that is installed, which is judged by the work tree's lock file for both sides.
fn unused_alternatives(lock: &Declaration, python: &Python) -> Result<Vec<String>> {
    let packages = locked_packages(crate::util::files::read_text(&lock.path)?.as_ref().unwrap_or(&lock.text))?;
    let is_installed = |dependency: &Value| {
        let field = |key| dependency.get(key).and_then(Value::as_str);
        let installed = field("name").and_then(|name| python.packages.get(name));
        installed.is_some_and(|it| field("version").is_none_or(|version| version == it.version))
    };
    let likeness = |choice: &&Value| {
        let field = |key| choice.get(key).and_then(Value::as_str);
        let owner = packages.iter().find(|package| text(package, "name") == field("package"))?;
        let of_extra = || owner.get("optional-dependencies")?.get(field("extra")?);
        let dependencies = of_extra().or_else(|| owner.get("dev-dependencies")?.get(field("group")?))?;
        Some(dependencies.as_array()?.iter().map(|it| if is_installed(it) { 1 } else { -1 }).sum::<i32>())
    };
    let flag = |choice: &Value| {
        ["extra", "group"].into_iter().find_map(|key| Some(format!("--no-{key}={}", choice.get(key)?.as_str()?)))
    };
    let lock: Table = lock.text.parse()?;
    let sets = lock.get("conflicts").and_then(Value::as_array).into_iter().flatten().filter_map(Value::as_array);
    Ok(sets.flat_map(|set| set.iter().sorted_by_key(likeness).rev().skip(1)).filter_map(flag).collect())
}

/// The packages of a `poetry.lock` in `folder`, as a requirements file.
fn poetry_requirements(lock: &str, folder: &Path) -> Result<String> {
    let lines_of = |package: &Table| {
        let source = |key| package.get("source")?.get(key)?.as_str();
        let (name, version) = (text(package, "name")?, text(package, "version")?);
        let requirement = match source("type") {
            None => format!("{name}=={version}"),
            Some("legacy") => format!("--extra-index-url {}\n{name}=={version}", source("url")?),
            Some("git") => {
                let within = source("subdirectory").map(|it| format!("#subdirectory={it}")).unwrap_or_default();
                format!("{name} @ git+{}@{}{within}", source("url")?, source("resolved_reference")?)
            }
            Some("directory") => return None,
            Some("file") => format!("{name} @ {}", folder.join(source("url")?).display()),
            Some(_) => format!("{name} @ {}", source("url")?),
        };
        // There may be one marker for each group. One on an extra would be false here, where none is chosen.
        let markers = match package.get("markers") {
            Some(Value::Table(by_group)) => by_group.values().filter_map(Value::as_str).collect(),
            marker => Vec::from_iter(marker.and_then(Value::as_str)),
        };
        let any_extra = regex_lite::Regex::new(r#"extra [=!]= "[^"]*""#).expect("it is valid");
        let markers = markers.iter().map(|it| format!("({})", any_extra.replace_all(it, "os_name != ''"))).join(" or ");
        Some(if markers.is_empty() { requirement } else { format!("{requirement} ; {markers}") })
    };
    Ok(locked_packages(lock)?.iter().filter_map(lines_of).join("\n"))
}
