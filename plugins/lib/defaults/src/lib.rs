//! Settings with their defaults, for the host and the built-in plugins.

/// Defines a struct and its `Default`, with each field's default beside it: `steps: u64 = 300`.
#[macro_export]
macro_rules! with_defaults {
    ($(#[$meta:meta])* $visibility:vis struct $name:ident {
        $($(#[$field_meta:meta])* $field_visibility:vis $field:ident: $type:ty $(= $default:expr)?,)*
    }) => {
        $(#[$meta])*
        $visibility struct $name { $($(#[$field_meta])* $field_visibility $field: $type,)* }

        impl Default for $name {
            fn default() -> Self {
                Self { $($field: $crate::with_defaults!(@value $($default)?),)* }
            }
        }
    };
    (@value) => { Default::default() };
    (@value $default:expr) => { $default };
}
