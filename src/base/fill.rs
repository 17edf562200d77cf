//! Merges two partial accounts of one thing.

/// Fills each listed `Option` field of `$into` that is still empty from `$from`.
macro_rules! fill {
    ($into:expr, $from:expr; $($field:ident),+ $(,)?) => {
        $(if $into.$field.is_none() {
            $into.$field = $from.$field;
        })+
    };
}
pub(crate) use fill;
