//! The calibration workload for ONNX models, which is number 3. Its time tells how fast this machine runs ONNX Runtime,
//! and a profile can scale its time limits by that. Users' files record the time, so the work must never change.

use anyhow::Result;
use latency_budget_core::backend::Work;
use latency_budget_core::profile::Workload;

use crate::runtime::{Api, Feeds, Options, Session};
use crate::synthetic::{NamedShapes, SyntheticModel, node};

/// Returns the workload, which runs on one thread. Its convolution measures arithmetic, its large `Mul` measures memory
/// traffic, and its chain of small products measures the cost of dispatching kernels.
pub fn workload() -> Result<(Workload, Work)> {
    let mut nodes = vec![node("Conv", "image filters", "features"), node("Mul", "stream stream", "squares")];
    for step in 0..16 {
        nodes.push(node("MatMul", &format!("small{step} matrix"), &format!("product{step}")));
        nodes.push(node("Sigmoid", &format!("product{step}"), &format!("small{}", step + 1)));
    }
    let inputs: NamedShapes = &[("image", &[1, 32, 30, 30]), ("stream", &[1 << 18]), ("small0", &[32, 32])];
    let weights: NamedShapes = &[("filters", &[32, 32, 3, 3]), ("matrix", &[32, 32])];
    let model = SyntheticModel::write(nodes, inputs, weights)?;

    let session = Session::open(model.path(), &Options::default())?;
    let feeds = Feeds::new(&model.inputs, &model.outputs)?;
    let run = move || session.run_plainly(&feeds).map(drop);
    Ok((Workload { number: 3, build: Api::get()?.version.clone(), threads: None }, Box::new(run)))
}
