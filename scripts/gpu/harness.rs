//! The harness that scripts/check-gpu packs. Its model is `resnet` of networks.py, and frees each tensor when that does.

use latency_budget::tch::Tensor;
use latency_budget::tch::nn::{self, Module, ModuleT};
use latency_budget::{Harness, layer};

fn convolution(path: &nn::Path, from: i64, to: i64, kernel: i64, stride: i64) -> impl Fn(&Tensor) -> Tensor + use<> {
    let config = nn::ConvConfig { stride, padding: kernel / 2, bias: false, ..Default::default() };
    let (convolution, norm) =
        (nn::conv2d(path / 0, from, to, kernel, config), nn::batch_norm2d(path / 1, to, <_>::default()));
    move |x| norm.forward_t(&x.apply(&convolution), false)
}

fn block(parent: &nn::Path, name: String, from: i64, to: i64, repeats: usize) -> impl Module + use<> {
    let (path, stride) = (parent / &name, to / from);
    let first = convolution(&(&path / "first"), from, to, 3, stride);
    let second = convolution(&(&path / "second"), to, to, 3, 1);
    let shortcut = (from != to).then(|| convolution(&(&path / "shortcut"), from, to, 1, stride));
    nn::func(move |x| {
        let _layer = layer(&name);
        let hidden = first(x).relu_();
        (1..repeats).for_each(|_| drop(second(&hidden)));
        let mut y = second(&hidden);
        y += shortcut.as_ref().map_or_else(|| x.shallow_clone(), |shortcut| shortcut(x));
        y.relu_()
    })
}

fn resnet(path: &nn::Path, repeats: usize) -> impl Module + use<> {
    let (stem, head) =
        (convolution(&(path / "stem"), 3, 64, 7, 2), nn::linear(path / "head", 512, 1000, <_>::default()));
    let mut model = nn::seq().add_fn(move |x| {
        let _layer = layer("stem");
        let mut y = stem(x);
        y.relu_().max_pool2d(3, 2, 1, 1, false)
    });
    let widths = [64, 64, 64, 128, 128, 256, 256, 512, 512];
    for (index, pair) in widths.windows(2).enumerate() {
        model = model.add(block(path, format!("block{index}"), pair[0], pair[1], if index == 1 { repeats } else { 1 }));
    }
    model.add_fn(move |x| {
        let _layer = layer("head");
        x.adaptive_avg_pool2d([1, 1]).flat_view().apply(&head)
    })
}

fn main() -> std::process::ExitCode {
    let repeats = std::env::var("PLANTED_REPEATS").map_or(1, |number| number.parse().expect("a number"));
    Harness::new().module("resnet", |path| resnet(path, 1)).module("planted", move |path| resnet(path, repeats)).run()
}
