//! Structs whose fields each have a plain value, which reports leave out and shrinking restores.

/// Declares a struct with `Default`, a `Debug` that omits defaults, and [`Settings`].
macro_rules! settings {
    ($(#[$doc:meta])* $name:ident {
        $($(#[$field_doc:meta])* $field:ident: $ty:ty = $plain:expr,)*
    }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, PartialEq)]
        pub(super) struct $name {
            $($(#[$field_doc])* pub $field: $ty,)*
        }

        impl Default for $name {
            fn default() -> Self {
                Self { $($field: $plain,)* }
            }
        }

        impl std::fmt::Debug for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                let (mut out, plain) = (f.debug_struct(stringify!($name)), Self::default());
                $(if self.$field != plain.$field {
                    out.field(stringify!($field), &self.$field);
                })*
                out.finish()
            }
        }

        impl $crate::draws::settings::Settings for $name {
            fn plainer(&self) -> Vec<Self> {
                let plain = Self::default();
                let mut all = vec![plain, $(Self { $field: plain.$field, ..*self },)*];
                all.retain(|it| it != self);
                all
            }
        }
    };
}
pub(super) use settings;

pub(super) trait Settings: Copy {
    /// The default, and then copies that each have one field at its default.
    fn plainer(&self) -> Vec<Self>;
}
