//! Checks that libtorch's errors are cut down to their cause. They come with a C++ backtrace or a long list of dispatch
//! keys, which would bury the message in a test's output. The code that shortens them is in the core crate's
//! `backend::libtorch_errors`, and is tested here since only this crate can provoke real ones.

use tch::{Device, Kind, Tensor};

use latency_budget_core::backend::libtorch_errors::{cause_of_panic, without_backtrace};

#[test]
fn the_backtrace_is_removed_and_the_text_around_it_stays() {
    let zeros = |size: i64| Tensor::f_zeros([size], (Kind::Uint8, Device::Cpu)).unwrap_err();
    for (error, cause) in [(zeros(1 << 60), "can't allocate memory"), (zeros(-1), "negative")] {
        let wrapped = format!("cannot load: {error}\n  got      nothing");
        assert!(wrapped.contains("frame #"), "{wrapped}");
        let short = without_backtrace(&wrapped);
        let [first, "  got      nothing"] = short.lines().collect::<Vec<_>>()[..] else { panic!("{short}") };
        assert!(first.starts_with("cannot load: ") && first.contains(cause) && !first.contains("enforce"), "{short}");

        let panic = cause_of_panic(&format!("no weights: {error:?}"));
        assert_eq!(panic, first.replace("cannot load", "no weights").replace("Internal torch error: ", ""));
    }
}

#[test]
fn a_missing_kernel_is_one_line() {
    let image = Tensor::zeros([1, 1, 2, 2], (Kind::Float, Device::Cpu));
    let error = image.f_cudnn_grid_sampler(&image).unwrap_err();
    let short = without_backtrace(&format!("{error}\n  got      nothing"));
    let expected = "this libtorch has no kernel of `aten::cudnn_grid_sampler` for CPU tensors. If the export";
    assert!(
        short.contains(expected) && short.ends_with("this one\n  got      nothing") && short.lines().count() == 2,
        "{short}"
    );
}
