//! What a comparison of a candidate with its baseline measures, and how it explains a slowdown.

#[cfg(any(feature = "libtorch", feature = "onnx"))]
mod causes;
#[cfg(feature = "libtorch")]
mod culprits;
#[cfg(feature = "libtorch")]
mod output_error;
mod worker_pairs;
