//! Finds and reads the files in which a repository declares its Python packages, such as `requirements.txt`,
//! `pyproject.toml` and `uv.lock`. Each such file is called a declaration.
//!
//! Comparing the declarations of two revisions tells whether a change may replace a package. That needs no tool and no
//! network, so it is done in every run, and uv is called only if they differ.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::Result;
use itertools::Itertools;
use regex_lite::Regex;

use super::names::{canonical_name, required_name};
use crate::util::files;

/// A function that reads a file as one revision has it, given its path in the work tree. It returns `None` if that
/// revision has no such file.
pub type ReadText<'a> = &'a dyn Fn(&Path) -> Result<Option<String>>;

/// The format of a declaration.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum DeclarationKind {
    UvLock,
    /// The standard lock file, `pylock.toml`.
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

const FILES_OF_OTHER_TOOLS: [&str; 8] = [
    "pixi.lock",
    "pdm.lock",
    "Pipfile.lock",
    "conda-lock.yml",
    "environment.yml",
    "environment.yaml",
    "setup.py",
    "setup.cfg",
];

impl DeclarationKind {
    /// Tells the format from a file's name. Returns `None` for a file that is no declaration.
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
            _ if FILES_OF_OTHER_TOOLS.contains(&name) => Self::OtherTool,
            _ => return None,
        })
    }

    pub fn is_lock(self) -> bool {
        matches!(self, Self::UvLock | Self::Pylock | Self::PoetryLock)
    }
}

/// One file that declares packages, as one revision has it.
#[derive(Clone, Debug, PartialEq)]
pub struct Declaration {
    pub path: PathBuf,
    pub kind: DeclarationKind,
    /// The part of the file that chooses packages, together with the files that it includes.
    pub text: String,
}

/// Returns the folder of the project that a file declares packages for. That is the file's own folder, or the one above
/// a folder named `requirements`.
pub fn project_of(path: &Path) -> &Path {
    let folder = path.parent().unwrap_or(path);
    folder.parent().filter(|_| folder.ends_with("requirements")).unwrap_or(folder)
}

/// Returns the paths that may be declarations in each of `folders` and above them, up to `root`, the deepest first.
/// `elsewhere` are paths that another revision may have, and that need not exist here.
pub fn paths<'a>(folders: &[PathBuf], root: &Path, elsewhere: impl Iterator<Item = &'a PathBuf>) -> Vec<PathBuf> {
    let projects: BTreeSet<&Path> =
        folders.iter().flat_map(|folder| folder.ancestors()).filter(|folder| folder.starts_with(root)).collect();
    let searched = projects.iter().flat_map(|project| [project.to_path_buf(), project.join("requirements")]);
    let on_disk = searched.flat_map(std::fs::read_dir).flatten().flatten().map(|entry| entry.path());
    on_disk
        .chain(elsewhere.cloned())
        .filter(|path| DeclarationKind::of(path).is_some() && projects.contains(project_of(path)))
        .unique()
        .sorted_by_key(|path| (std::cmp::Reverse(project_of(path).iter().count()), path.clone()))
        .collect()
}

/// Reads those of `paths` that a revision has. A file that chooses no packages is left out.
pub fn read(paths: &[PathBuf], text_of: ReadText) -> Result<Vec<Declaration>> {
    let mut found = Vec::new();
    for (path, kind) in paths.iter().filter_map(|path| Some((path, DeclarationKind::of(path)?))) {
        let mut add = |kind, text: Option<String>| {
            found.extend(text.filter(|text| !text.is_empty()).map(|text| Declaration {
                path: path.clone(),
                kind,
                text,
            }));
        };
        match kind {
            DeclarationKind::Requirements => add(kind, requirements(path, text_of, &mut BTreeSet::new())?),
            DeclarationKind::Project => {
                let manifest = manifest(path, text_of)?;
                add(kind, Some(project_dependencies(&manifest)));
                add(DeclarationKind::OtherTool, poetry_dependencies(&manifest));
            }
            _ if is_for_setuptools(path) => add(kind, text_of(path)?.map(|text| lines_with_versions(&text))),
            _ => add(kind, text_of(path)?),
        }
    }
    Ok(found.iter().filter_map(|declaration| without_superseded(declaration, &found)).collect())
}

fn is_for_setuptools(path: &Path) -> bool {
    path.file_stem().is_some_and(|stem| stem == "setup")
}

/// Keeps the lines of a `setup.py` or `setup.cfg` that look like requirements, so that other edits do not count.
fn lines_with_versions(text: &str) -> String {
    let requirement = Regex::new(r"[\w\]] ?(==|~=|<=?|>=?) ?\d").expect("it is valid");
    text.lines().filter(|line| requirement.is_match(line)).join("\n")
}

/// Removes from a project's own list of dependencies, which is usually loose, whatever a file beside it says more
/// exactly. A lock file replaces the whole list, and a requirements file replaces the packages that it names.
fn without_superseded(declaration: &Declaration, all: &[Declaration]) -> Option<Declaration> {
    if !(declaration.path.ends_with("pyproject.toml") || is_for_setuptools(&declaration.path)) {
        return Some(declaration.clone());
    }
    let beside = || all.iter().filter(|other| project_of(&other.path) == project_of(&declaration.path));
    if beside().any(|other| other.kind.is_lock() || other.path.extension().is_some_and(|extension| extension == "lock"))
    {
        return None;
    }
    let required =
        beside().filter(|other| other.kind == DeclarationKind::Requirements).flat_map(|other| other.text.lines());
    let required: BTreeSet<String> = required.map(required_name).collect();
    let is_named = |line: &str| required.contains(&required_name(line.trim_start_matches([' ', '\t', '"', '\''])));
    let text = declaration.text.lines().filter(|line| !is_named(line)).join("\n");
    (!text.is_empty()).then(|| Declaration { text, ..declaration.clone() })
}

/// Returns the lines of a requirements file without comments, and with those of the files and local projects that it
/// includes. `seen` holds the files that have been read, so that a loop of includes ends.
fn requirements(path: &Path, text_of: ReadText, seen: &mut BTreeSet<PathBuf>) -> Result<Option<String>> {
    let Some(text) = seen.insert(path.to_owned()).then(|| text_of(path)).transpose()?.flatten() else {
        return Ok(None);
    };
    let comment = Regex::new(r"(^|\s)#.*")?;
    let include = Regex::new(r"^(?:-r|-c|--requirement|--constraint)[\s=]*(.+)")?;
    let local_project = Regex::new(r"^(?:-e\s*|--editable[\s=]*)?(\.[^\[\s]*)")?;
    let mut lines = Vec::new();
    for line in text.lines().map(|line| comment.replace(line, "").trim().to_owned()).filter(|line| !line.is_empty()) {
        let named_by =
            |pattern: &Regex| Some(files::normalised(&path.with_file_name("").join(&pattern.captures(&line)?[1])));
        if let Some(included) = named_by(&include) {
            lines.extend(requirements(&included, text_of, seen)?);
        } else if let Some(folder) = named_by(&local_project).filter(|folder| folder.is_dir()) {
            lines.push(project_dependencies(&manifest(&folder.join("pyproject.toml"), text_of)?));
        }
        lines.push(line);
    }
    Ok(Some(lines.join("\n")))
}

/// Reads a `pyproject.toml`. One that is missing or malformed counts as empty.
fn manifest(path: &Path, text_of: ReadText) -> Result<toml::Table> {
    Ok(text_of(path)?.and_then(|text| text.parse().ok()).unwrap_or_default())
}

/// Returns the requirements of a `pyproject.toml`, one on each line, with those of its extras and groups.
fn project_dependencies(manifest: &toml::Table) -> String {
    let field = |key| manifest.get("project")?.get(key);
    let tables = [field("optional-dependencies"), manifest.get("dependency-groups")].into_iter().flatten();
    let optional = tables.filter_map(|table| table.as_table()).flat_map(|table| table.values());
    let lists = field("dependencies").into_iter().chain(optional).filter_map(|list| list.as_array());
    // An extra may include the project's other extras.
    let own_name = field("name").and_then(|name| name.as_str()).map(canonical_name);
    lists.flatten().filter_map(|item| item.as_str()).filter(|line| Some(required_name(line)) != own_name).join("\n")
}

/// Returns the table `[tool.poetry.dependencies]` as text. Without a lock file, only Poetry can resolve it.
fn poetry_dependencies(manifest: &toml::Table) -> Option<String> {
    Some(manifest.get("tool")?.get("poetry")?.get("dependencies")?.as_table()?.to_string())
}

/// Returns the table of each package in a lock file. A file that is not TOML is an error.
pub fn locked_packages(text: &str) -> Result<Vec<toml::Table>> {
    let lock: toml::Table = text.parse()?;
    let packages = lock.get("package").or(lock.get("packages")).and_then(|list| list.as_array());
    Ok(packages.into_iter().flatten().filter_map(|package| package.as_table().cloned()).collect())
}

/// What a declaration asks for of one package.
#[derive(Debug, PartialEq)]
pub enum Requirement {
    /// It pins this version.
    Exact(String),
    /// It allows several versions. This is the whole line.
    Loose(String),
    /// It names the package in a format that only its own tool can read. This is the whole text.
    Unparsed(String),
}

impl Declaration {
    /// Returns what this file asks for of one package. There are several answers if they depend on the platform.
    /// `is_the_package` is given canonical names.
    pub fn requirements_for(&self, is_the_package: impl Fn(&str) -> bool) -> Result<Vec<Requirement>> {
        match self.kind {
            DeclarationKind::UvLock | DeclarationKind::Pylock | DeclarationKind::PoetryLock => {
                let field = |package: &toml::Table, key: &str| Some(package.get(key)?.as_str()?.to_owned());
                let mut packages = locked_packages(&self.text)?;
                packages
                    .retain(|entry| field(entry, "name").is_some_and(|name| is_the_package(&canonical_name(&name))));
                Ok(packages.iter().filter_map(|entry| field(entry, "version")).map(Requirement::Exact).collect())
            }
            DeclarationKind::Requirements | DeclarationKind::Project => {
                let pin = Regex::new(r"^[^;=<>~!]+===?\s*([\w.+!]+)\s*(?:[;)\\]|--|$)")?;
                let parse = |line: &str| match pin.captures(line) {
                    Some(found) => Requirement::Exact(found[1].to_owned()),
                    None => Requirement::Loose(line.to_owned()),
                };
                Ok(self.text.lines().filter(|line| is_the_package(&required_name(line))).map(parse).collect())
            }
            DeclarationKind::OtherTool => {
                let mut words = self.text.split(|character: char| !character.is_alphanumeric() && character != '-');
                Ok(Vec::from_iter(words.any(is_the_package).then(|| Requirement::Unparsed(self.text.clone()))))
            }
            DeclarationKind::Interpreter => Ok(Vec::new()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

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
        let wanted: Vec<Requirement> =
            all.iter().flat_map(|file| file.requirements_for(|name| name == "fast").unwrap()).collect();
        let exactly = |version: &str| Requirement::Exact(version.into());
        let loosely = |line: &str| Requirement::Loose(line.into());
        assert_eq!(
            wanted,
            [exactly("1.2"), exactly("1.3"), loosely("fast>=1,<3"), loosely("fast==2.*"), exactly("5.0")]
        );
    }
}
