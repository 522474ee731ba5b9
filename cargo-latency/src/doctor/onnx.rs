//! The check of `cargo latency doctor` on ONNX Runtime.
//!
//! It loads the library that a run would use, which is the user's own or the one that the harness has fetched, and says
//! whether that can time layers quickly and use the machine's GPU.

use latency_budget_onnx::{Api, LIBRARY_VARIABLE, Library};

use super::finding::{Finding, Status};
use super::{machine, variables};
use crate::project::Project;

pub fn examine(project: Option<&Project>) -> Vec<Finding> {
    let own = variables::find(project, LIBRARY_VARIABLE).filter(|variable| !variable.path.as_os_str().is_empty());
    let path;
    let place;
    let advice;
    if let Some(own) = own {
        place = format!("{}, chosen by {}", own.path.display(), own.chosen_by);
        path = own.path;
        advice = "point it at a libonnxruntime, or unset it";
    } else if let Some(fetched) = Library::chosen().ok().filter(|library| library.path.exists()) {
        place = fetched.path.display().to_string();
        path = fetched.path;
        advice = "delete it to have it fetched again";
    } else {
        let status = Status::note("ONNX Runtime is not fetched yet", "the first run of an ONNX model fetches it");
        return vec![machine::installer("ONNX Runtime"), status.about("onnx")];
    }
    let status = match Api::open(path) {
        Ok(api) => status_of(&api, &place),
        Err(error) => Status::problem(format!("cannot use {place}: {error:#}"), advice),
    };
    vec![status.about("onnx")]
}

/// Describes a library that could be loaded. `place` says where it is.
fn status_of(api: &Api, place: &str) -> Status {
    let has_cuda = api.has_cuda().unwrap_or(false);
    let fact = format!("ONNX Runtime {} at {place}, for cpu{}", api.version, if has_cuda { " and cuda" } else { "" });
    if !api.can_profile_a_run() {
        return Status::note(
            fact,
            "each run that times its layers takes a new session; 1.25 and later are far quicker",
        );
    }
    match machine::gpus() {
        Some(gpus) if !has_cuda => Status::note(fact, format!("to use {gpus}, set {LIBRARY_VARIABLE} to a CUDA build")),
        _ => Status::Good(fact),
    }
}
