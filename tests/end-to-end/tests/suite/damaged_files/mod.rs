//! Every back end refuses a damaged file and says what is wrong with it.

mod checksums;
mod truncated_arrays;
