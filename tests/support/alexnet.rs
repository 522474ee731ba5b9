//! Full-size AlexNet in tch, with random weights.

use latency_budget::layer;
use latency_budget::tch::nn::{self, Module};

pub fn build(path: &nn::Path) -> impl Module + use<> {
    let convolution = |name: &'static str, from, to, kernel, stride, padding, pooled: bool| {
        let config = nn::ConvConfig { stride, padding, ..Default::default() };
        let convolution = nn::conv2d(path / name, from, to, kernel, config);
        nn::func(move |x| {
            let _layer = layer(name);
            let x = x.apply(&convolution).relu_();
            if pooled { x.max_pool2d(3, 2, 0, 1, false) } else { x }
        })
    };
    let fully_connected = |name: &'static str, from, to| {
        let linear = nn::linear(path / name, from, to, Default::default());
        nn::func(move |x| {
            let _layer = layer(name);
            x.apply(&linear)
        })
    };
    nn::seq()
        .add(convolution("conv1", 3, 64, 11, 4, 2, true))
        .add(convolution("conv2", 64, 192, 5, 1, 2, true))
        .add(convolution("conv3", 192, 384, 3, 1, 1, false))
        .add(convolution("conv4", 384, 256, 3, 1, 1, false))
        .add(convolution("conv5", 256, 256, 3, 1, 1, true))
        .add_fn(|x| x.flat_view())
        .add(fully_connected("fc1", 256 * 6 * 6, 4096))
        .add_fn(|x| x.relu())
        .add(fully_connected("fc2", 4096, 4096))
        .add_fn(|x| x.relu())
        .add(fully_connected("fc3", 4096, 1000))
}
