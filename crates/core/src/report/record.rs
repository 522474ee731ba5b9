//! What every struct of `report.json` has: its derives, and no `null` for a field that is `None`.
//! serde_with does the latter too, and adds a twentieth to the build of the dependencies.

/// An `Option` that stays in the file, as `null`.
pub type Nullable<T> = Option<T>;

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
        #[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
        #[cfg_attr(test, derive(schemars::JsonSchema))]
        #[non_exhaustive]
        $($head)* { $($done)* }
    };
}

pub(super) use records;
