//! The gate of a service that runs its model with its own `ort`.

use ort::session::Session;
use ort::value::Tensor;

fn main() -> std::process::ExitCode {
    // Every worker then has this crate's ONNX Runtime in use, beside the harness's.
    ort::init().with_telemetry(false).commit().expect("the crate's own library starts");
    // SAFETY: the library returns a string literal.
    let version = unsafe { std::ffi::CStr::from_ptr(((*ort::sys::OrtGetApiBase()).GetVersionString)()) };
    assert_eq!(version, c"1.22.0");
    latency_budget::Harness::new()
        .routine("serve", |_| {
            let builder = Session::builder().and_then(|builder| builder.with_intra_threads(1));
            let mut session = builder.and_then(|builder| builder.commit_from_file("convs.onnx")).expect("it loads");
            move || {
                let image = Tensor::from_array(([1, 16, 64, 64], vec![0.5_f32; 16 * 64 * 64])).expect("it fits");
                session.run(ort::inputs![image]).map(|outputs| outputs.len()).expect("it runs")
            }
        })
        .run()
}
