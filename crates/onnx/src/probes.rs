pub use super::model_file::Source; // MOVED
