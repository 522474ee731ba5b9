//! Which ONNX Runtime a run would load.

use latency_budget_onnx::{Api, Library, VARIABLE};

use super::{Diagnosis, gpus, installer, variable};
use crate::project::Project;

fn of_library(api: &Api, place: &str) -> Diagnosis {
    let has_cuda = api.has_cuda().unwrap_or(false);
    let fact = format!("ONNX Runtime {} at {place}, for cpu{}", api.version, if has_cuda { " and cuda" } else { "" });
    match gpus() {
        _ if !api.can_profile_a_run() => Diagnosis::Note(
            fact,
            "each run that times its layers takes a new session; 1.25 and later are far quicker".to_owned(),
        ),
        Some(gpus) if !has_cuda => Diagnosis::Note(fact, format!("to use {gpus}, set {VARIABLE} to a CUDA build")),
        _ => Diagnosis::Good(fact),
    }
}

pub fn diagnose(project: Option<&Project>) -> Vec<(&'static str, Diagnosis)> {
    let own = variable(project, VARIABLE).filter(|(path, _)| !path.as_os_str().is_empty());
    let (path, chosen_by, fix) = match (own, Library::chosen()) {
        (Some((path, chosen_by)), _) => {
            (path, format!(", chosen by {chosen_by}"), "point it at a libonnxruntime, or unset it")
        }
        (None, Ok(fetched)) if fetched.path.exists() => {
            (fetched.path, String::new(), "delete it to have it fetched again")
        }
        _ => {
            let note = Diagnosis::Note(
                "ONNX Runtime is not fetched yet".to_owned(),
                "the first run of an ONNX model fetches it".to_owned(),
            );
            return vec![installer("ONNX Runtime"), ("onnx", note)];
        }
    };
    let place = format!("{}{chosen_by}", path.display());
    let unusable = |error| Diagnosis::Bad(format!("cannot use {place}: {error:#}"), fix.to_owned());
    vec![("onnx", Api::open(path).map_or_else(unusable, |api| of_library(&api, &place)))]
}
