//! The `records!` macro, through which every struct of `report.json` is declared. It adds the derives and
//! `#[non_exhaustive]`, and leaves a field that is `None` out of the file. The crate serde_with does the latter too,
//! but it would add a twentieth to the time that the dependencies take to build.

/// An `Option` that `records!` does not leave out of the file when it is `None`.
pub type Nullable<T> = Option<T>;

/// Declares structs of `report.json`. The `@fields` rules copy one field at a time, and mark each `Option` to be
/// skipped.
macro_rules! records {
    ($($(#[$attribute:meta])* pub struct $name:ident { $($fields:tt)* })*) => {
        $(records!(@fields [$(#[$attribute])* pub struct $name] [] $($fields)*);)*
    };
    (@fields $head:tt [$($done:tt)*] $(#[$attribute:meta])* $visibility:vis $field:ident: Option<$type:ty>, $($rest:tt)*) => {
        records!(@fields $head [
            $($done)* $(#[$attribute])* #[serde(skip_serializing_if = "Option::is_none")] $visibility $field: Option<$type>,
        ] $($rest)*);
    };
    (@fields $head:tt [$($done:tt)*] $(#[$attribute:meta])* $visibility:vis $field:ident: $type:ty, $($rest:tt)*) => {
        records!(@fields $head [$($done)* $(#[$attribute])* $visibility $field: $type,] $($rest)*);
    };
    (@fields [$($head:tt)*] [$($done:tt)*]) => {
        #[derive(Clone, Debug, Default, PartialEq, serde::Serialize, serde::Deserialize)]
        #[cfg_attr(test, derive(schemars::JsonSchema))]
        #[non_exhaustive]
        $($head)* { $($done)* }
    };
}

pub(super) use records;
