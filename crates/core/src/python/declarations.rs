//! The files in which a repository declares its Python packages. Reading them here needs no tool and no network.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::Result;
use itertools::Itertools;
use regex_lite::Regex;

use super::canonical_name;
use crate::util::files;

/// Reads a file as one revision has it. The path is the work tree's.
pub type ReadText<'a> = &'a dyn Fn(&Path) -> Result<Option<String>>;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    UvLock,
    Pylock,
    PoetryLock,
    Requirements,
    /// Requirements within another kind of file, such as `pyproject.toml`.
    Project,
    /// `.python-version`, which chooses the interpreter.
    Interpreter,
    /// A file that only its own tool can install.
    OtherTool,
}

const OF_OTHER_TOOLS: [&str; 8] = [
    "pixi.lock",
    "pdm.lock",
    "Pipfile.lock",
    "conda-lock.yml",
    "environment.yml",
    "environment.yaml",
    "setup.py",
    "setup.cfg",
];

impl Kind {
    pub fn of(path: &Path) -> Option<Self> {
        let name = path.file_name()?.to_str()?;
        let in_requirements = path.parent()?.ends_with("requirements");
        Some(match name {
            "uv.lock" => Self::UvLock,
            "poetry.lock" => Self::PoetryLock,
            "pyproject.toml" => Self::Project,
            ".python-version" => Self::Interpreter,
            _ if name.starts_with("pylock.") && name.ends_with(".toml") => Self::Pylock,
            _ if name.ends_with(".txt") && (name.starts_with("requirements") || in_requirements) => Self::Requirements,
            _ if OF_OTHER_TOOLS.contains(&name) => Self::OtherTool,
            _ => return None,
        })
    }

    pub fn is_lock(self) -> bool {
        matches!(self, Self::UvLock | Self::Pylock | Self::PoetryLock)
    }
}

/// One such file, as one revision has it.
#[derive(Clone, Debug, PartialEq)]
pub struct Declaration {
    pub path: PathBuf,
    pub kind: Kind,
    /// All of it that chooses packages, with the files that it includes.
    pub text: String,
}

/// The folder that a file declares packages for.
pub fn project_of(path: &Path) -> &Path {
    let folder = path.parent().unwrap_or(path);
    folder.parent().filter(|_| folder.ends_with("requirements")).unwrap_or(folder)
}

/// The files that may be declarations in each of `folders` and above them, up to `root`, the deepest first.
/// `elsewhere` are paths that another revision may have.
pub fn paths<'a>(folders: &[PathBuf], root: &Path, elsewhere: impl Iterator<Item = &'a PathBuf>) -> Vec<PathBuf> {
    let folders: BTreeSet<&Path> =
        folders.iter().flat_map(|it| it.ancestors()).filter(|it| it.starts_with(root)).collect();
    let listed = folders.iter().flat_map(|it| [it.to_path_buf(), it.join("requirements")]).flat_map(std::fs::read_dir);
    let paths = listed.flatten().flatten().map(|entry| entry.path()).chain(elsewhere.cloned());
    let paths = paths.filter(|path| Kind::of(path).is_some() && folders.contains(project_of(path))).unique();
    paths.sorted_by_key(|path| (std::cmp::Reverse(project_of(path).iter().count()), path.clone())).collect()
}

/// Those of `paths` that a revision has.
pub fn read(paths: &[PathBuf], text_of: ReadText) -> Result<Vec<Declaration>> {
    let mut found = Vec::new();
    for (path, kind) in paths.iter().filter_map(|path| Some((path, Kind::of(path)?))) {
        let mut add = |kind, text: Option<String>| {
            found.extend(text.filter(|it| !it.is_empty()).map(|text| Declaration { path: path.clone(), kind, text }));
        };
        match kind {
            Kind::Requirements => add(kind, requirements(path, text_of, &mut BTreeSet::new())?),
            Kind::Project => {
                let manifest = manifest(path, text_of)?;
                add(kind, Some(project_dependencies(&manifest)));
                add(Kind::OtherTool, poetry_dependencies(&manifest));
            }
            _ if is_for_setuptools(path) => add(kind, text_of(path)?.map(|text| lines_with_versions(&text))),
            _ => add(kind, text_of(path)?),
        }
    }
    Ok(found.iter().filter_map(|it| less_what_is_more_exact(it, &found)).collect())
}

fn is_for_setuptools(path: &Path) -> bool {
    path.file_stem().is_some_and(|stem| stem == "setup")
}

fn lines_with_versions(text: &str) -> String {
    let requirement = Regex::new(r"[\w\]] ?(==|~=|<=?|>=?) ?\d").expect("it is valid");
    text.lines().filter(|line| requirement.is_match(line)).join("\n")
}

/// A project's own list of dependencies is loose. A lock file beside it replaces it, and so do requirements for what they name.
fn less_what_is_more_exact(declaration: &Declaration, all: &[Declaration]) -> Option<Declaration> {
    if !(declaration.path.ends_with("pyproject.toml") || is_for_setuptools(&declaration.path)) {
        return Some(declaration.clone());
    }
    let beside = || all.iter().filter(|other| project_of(&other.path) == project_of(&declaration.path));
    if beside().any(|other| other.kind.is_lock() || other.path.extension().is_some_and(|it| it == "lock")) {
        return None;
    }
    let required = beside().filter(|other| other.kind == Kind::Requirements).flat_map(|other| other.text.lines());
    let required: BTreeSet<String> = required.map(name_in).collect();
    let is_named = |line: &str| required.contains(&name_in(line.trim_start_matches([' ', '\t', '"', '\''])));
    let text = declaration.text.lines().filter(|line| !is_named(line)).join("\n");
    (!text.is_empty()).then(|| Declaration { text, ..declaration.clone() })
}

/// The lines of a requirements file without comments, and with those of the files that it includes.
fn requirements(path: &Path, text_of: ReadText, seen: &mut BTreeSet<PathBuf>) -> Result<Option<String>> {
    let Some(text) = seen.insert(path.to_owned()).then(|| text_of(path)).transpose()?.flatten() else {
        return Ok(None);
    };
    let comment = Regex::new(r"(^|\s)#.*")?;
    let include = Regex::new(r"^(?:-r|-c|--requirement|--constraint)[\s=]*(.+)")?;
    let local_project = Regex::new(r"^(?:-e\s*|--editable[\s=]*)?(\.[^\[\s]*)")?;
    let mut lines = Vec::new();
    for line in text.lines().map(|line| comment.replace(line, "").trim().to_owned()).filter(|it| !it.is_empty()) {
        let named_by =
            |pattern: &Regex| Some(files::normalised(&path.with_file_name("").join(&pattern.captures(&line)?[1])));
        if let Some(included) = named_by(&include) {
            lines.extend(requirements(&included, text_of, seen)?);
        } else if let Some(folder) = named_by(&local_project).filter(|it| it.is_dir()) {
            lines.push(project_dependencies(&manifest(&folder.join("pyproject.toml"), text_of)?));
        }
        lines.push(line);
    }
    Ok(Some(lines.join("\n")))
}

fn manifest(path: &Path, text_of: ReadText) -> Result<toml::Table> {
    Ok(text_of(path)?.and_then(|text| text.parse().ok()).unwrap_or_default())
}

/// One requirement on each line, those of extras and groups too.
fn project_dependencies(manifest: &toml::Table) -> String {
    let field = |key| manifest.get("project")?.get(key);
    let tables = [field("optional-dependencies"), manifest.get("dependency-groups")].into_iter().flatten();
    let optional = tables.filter_map(|table| table.as_table()).flat_map(|table| table.values());
    let lists = field("dependencies").into_iter().chain(optional).filter_map(|list| list.as_array());
    // An extra may include the project's other extras.
    let own_name = field("name").and_then(|name| name.as_str()).map(canonical_name);
    lists.flatten().filter_map(|it| it.as_str()).filter(|line| Some(name_in(line)) != own_name).join("\n")
}

/// Without a lock file, only Poetry can resolve these.
fn poetry_dependencies(manifest: &toml::Table) -> Option<String> {
    Some(manifest.get("tool")?.get("poetry")?.get("dependencies")?.as_table()?.to_string())
}

/// The name that a line of requirements begins with.
pub fn name_in(line: &str) -> String {
    canonical_name(line.split(|it: char| !it.is_alphanumeric() && !"-_.".contains(it)).next().unwrap_or_default())
}

/// The tables of a lock file's packages. A file that is not TOML is an error.
pub fn locked_packages(text: &str) -> Result<Vec<toml::Table>> {
    let lock: toml::Table = text.parse()?;
    let packages = lock.get("package").or(lock.get("packages")).and_then(|list| list.as_array());
    Ok(packages.into_iter().flatten().filter_map(|package| package.as_table().cloned()).collect())
}

/// What a declaration asks for of one package.
#[derive(Debug, PartialEq)]
pub enum Wanted {
    Exactly(String),
    /// The whole requirement.
    Loosely(String),
    /// The whole of a file that names it, and that only its own tool can read.
    Somehow(String),
}

impl Declaration {
    /// It has several answers if they depend on the platform. `is_the_package` is given canonical names.
    pub fn wanted(&self, is_the_package: impl Fn(&str) -> bool) -> Result<Vec<Wanted>> {
        if self.kind.is_lock() {
            let packages = locked_packages(&self.text)?;
            let text = |package: &toml::Table, key: &str| Some(package.get(key)?.as_str()?.to_owned());
            let own =
                packages.iter().filter(|it| text(it, "name").is_some_and(|it| is_the_package(&canonical_name(&it))));
            return Ok(own.filter_map(|package| text(package, "version")).map(Wanted::Exactly).collect());
        }
        if self.kind == Kind::OtherTool {
            let is_named = self.text.split(|it: char| !it.is_alphanumeric() && it != '-').any(is_the_package);
            return Ok(Vec::from_iter(is_named.then(|| Wanted::Somehow(self.text.clone()))));
        }
        let pin = Regex::new(r"^[^;=<>~!]+===?\s*([\w.+!]+)\s*(?:[;)\\]|--|$)")?;
        let lines = self.text.lines().filter(|_| matches!(self.kind, Kind::Requirements | Kind::Project));
        let wanted = |line: &str| match pin.captures(line) {
            Some(found) => Wanted::Exactly(found[1].to_owned()),
            None => Wanted::Loosely(line.to_owned()),
        };
        Ok(lines.filter(|line| is_the_package(&name_in(line))).map(wanted).collect())
    }
}

#[test]
fn a_pin_is_found_however_it_is_written() {
    let text_of = |path: &Path| {
        Ok(Some(
            match path.to_str().unwrap() {
                "/requirements.txt" => {
                    "# fast==0\r\n-r  deps/base.in # all\r\nfaster==9\r\nfast>=1,<3\r\nfast==2.*\r\n"
                }
                "/deps/base.in" => {
                    "-r ../requirements.txt\nFast[gpu] == 1.2 ; os_name == 'posix'\nfast==1.3 \\\n  --hash=a"
                }
                _ => "[[package]]\nname = 'other'\nversion = '4'\n[[package]]\nname = 'FAST'\nversion = '5.0'",
            }
            .to_owned(),
        ))
    };
    let all = read(&["/requirements.txt".into(), "/poetry.lock".into()], &text_of).unwrap();
    let wanted: Vec<Wanted> = all.iter().flat_map(|it| it.wanted(|name| name == "fast").unwrap()).collect();
    let (exactly, loosely) = (|it: &str| Wanted::Exactly(it.into()), |it: &str| Wanted::Loosely(it.into()));
    assert_eq!(wanted, [exactly("1.2"), exactly("1.3"), loosely("fast>=1,<3"), loosely("fast==2.*"), exactly("5.0")]);
}
