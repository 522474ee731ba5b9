//! The files in which a repository declares its Python packages. Reading them here needs no tool and no network.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::Result;
use itertools::Itertools;
use regex_lite::Regex;

use super::canonical_name;
use crate::files;

/// Reads a file as one revision has it. The path is the work tree's.
pub type ReadText<'a> = &'a dyn Fn(&Path) -> Result<Option<String>>;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    UvLock,
    Pylock,
    PoetryLock,
    Requirements,
    /// The `dependencies` of a `pyproject.toml`.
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
        let text = match kind {
            Kind::Requirements => requirements(path, text_of, &mut BTreeSet::new())?,
            Kind::Project => project_dependencies(path, text_of)?,
            _ => text_of(path)?,
        };
        found.extend(text.map(|text| Declaration { path: path.clone(), kind, text }));
    }
    // A package's own list of dependencies is loose, and counts only where nothing more exact lies beside it.
    let is_loose = |it: &Declaration| it.kind == Kind::Project || it.path.file_stem().is_some_and(|it| it == "setup");
    let exact = found.iter().filter(|it| !is_loose(it) && it.kind != Kind::Interpreter);
    let projects_with_exact: Vec<PathBuf> = exact.map(|it| project_of(&it.path).to_owned()).collect();
    found.retain(|it| !(is_loose(it) && projects_with_exact.iter().any(|folder| folder == project_of(&it.path))));
    Ok(found)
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
            lines.extend(project_dependencies(&folder.join("pyproject.toml"), text_of)?);
        }
        lines.push(line);
    }
    Ok(Some(lines.join("\n")))
}

/// One requirement on each line, the optional ones too. `None` if it has none.
fn project_dependencies(path: &Path, text_of: ReadText) -> Result<Option<String>> {
    let manifest: toml::Table = text_of(path)?.and_then(|text| text.parse().ok()).unwrap_or_default();
    let field = |key| manifest.get("project")?.get(key);
    let optional = field("optional-dependencies").and_then(|it| it.as_table()).into_iter().flat_map(|it| it.values());
    let lists = field("dependencies").into_iter().chain(optional).filter_map(|list| list.as_array());
    Ok(Some(lists.flatten().filter_map(|it| it.as_str()).join("\n")).filter(|text| !text.is_empty()))
}

/// The name that a line of requirements begins with.
pub fn name_in(line: &str) -> String {
    canonical_name(line.split(|it: char| !it.is_alphanumeric() && !"-_.".contains(it)).next().unwrap_or_default())
}

/// The tables of a lock file's packages. A file that is not TOML is an error.
pub fn locked_packages(text: &str) -> Result<Vec<toml::Table>> {
    let mut lock: toml::Table = text.parse()?;
    Ok(lock.remove("package").or_else(|| lock.remove("packages")).map_or(Ok(Vec::new()), |list| list.try_into())?)
}

/// What a declaration asks for of one package.
#[derive(Debug, PartialEq)]
pub enum Wanted {
    Exactly(String),
    /// The whole requirement.
    Loosely(String),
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
