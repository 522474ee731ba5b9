//! Finds the extension module that Cargo has built for the feature `python`.
//!
//! Python models run in the user's interpreter, which loads that module, so this program links none of it. Cargo does
//! not tell a package where a dependency's shared library is. The compiler's list of the library's sources does, since
//! it names both the library and the build script's folder, which Cargo does pass on.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow};
use latency_budget_core::backend::python::PythonExtension;
use latency_budget_core::backend::{Backend, InputLender, LoadError, Runtime};
use latency_budget_core::profile::{ModelSource, RustKind, Setup};

const SOURCES: &str = env!("DEP_LATENCY_BUDGET_PYTHON_SOURCES");
const OUT_DIR: &str = env!("DEP_LATENCY_BUDGET_PYTHON_OUT_DIR");
const CRATE: &str = "latency_budget_python";

/// The controller's stand-in for the back end of Python models.
pub struct PythonModels;

fn entries(folder: PathBuf) -> impl Iterator<Item = PathBuf> {
    folder.read_dir().into_iter().flatten().flatten().map(|entry| entry.path())
}

/// Returns the library that the compiler made together with `list`, if that is the list of this build's module.
fn library_of(list: &Path) -> Option<PathBuf> {
    let stem = list.file_name()?.to_str()?.strip_suffix(".d").filter(|stem| stem.starts_with(CRATE))?;
    let library = list.with_file_name(format!("lib{stem}{}", std::env::consts::DLL_SUFFIX));
    (library.exists() && std::fs::read_to_string(list).ok()?.contains(OUT_DIR)).then_some(library)
}

fn find_library() -> Option<PathBuf> {
    let build = Path::new(OUT_DIR).ancestors().find(|folder| folder.ends_with("build"))?;
    // Cargo keeps libraries either all together, or in a folder for each.
    let of_their_own = entries(build.join(CRATE.replace('_', "-"))).map(|unit| unit.join("out"));
    let lists = of_their_own.chain([build.with_file_name("deps")]).flat_map(entries);
    lists.filter_map(|list| library_of(&list)).max_by_key(|it| it.metadata().and_then(|file| file.modified()).ok())
}

impl Backend for PythonModels {
    fn registered(&self) -> Vec<(&str, RustKind)> {
        Vec::new()
    }

    fn can_run(&self, source: &ModelSource) -> bool {
        source.python().is_some()
    }

    fn start<'a>(&'a self, _: &Setup, _: &'a dyn InputLender) -> Result<Box<dyn Runtime + 'a>, LoadError> {
        Err(anyhow!("a Python model runs only in a Python interpreter").into())
    }

    fn python_extension(&self) -> Option<Result<PythonExtension>> {
        let package = Path::new(SOURCES).join("latency_budget");
        let library = find_library().filter(|_| package.exists());
        let missing = "the module that Cargo built for Python models is gone; run the test where it was built";
        Some(library.map(|library| PythonExtension { package, library }).context(missing))
    }
}
