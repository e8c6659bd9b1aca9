//! The three ways to declare hardware state: `choices!`, `word!` and `descriptor!`.
//!
//! Each takes one description and derives packing, unpacking, printing and inspection from it.
//! Defaults are Mesa's, so that a field left alone holds what Mesa leaves in it.

mod inspect;
mod packed;

pub use inspect::{Flaw, Setting};
pub(crate) use inspect::{Inspect, Inspector};
pub use packed::{Descriptor, Packed};
pub(crate) use packed::{read_next, write_next};

/// An enum whose first variant is its default. Encodings that it does not list read as `Invalid`,
/// which no field is wide enough to store.
macro_rules! choices {
    ($(
        $(#[$meta:meta])*
        pub enum $name:ident {
            $($(#[$variant_meta:meta])* $variant:ident = $bits:literal,)*
        }
    )*) => {$(
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[repr(u16)]
        pub enum $name {
            $($(#[$variant_meta])* $variant = $bits,)*
            Invalid = u16::MAX,
        }

        impl $name {
            pub const ALL: &[Self] = &[$(Self::$variant),*];

            pub const fn from_bits(bits: u16) -> Self {
                match bits {
                    $($bits => Self::$variant,)*
                    _ => Self::Invalid,
                }
            }

            pub const fn into_bits(self) -> u16 {
                self as u16
            }

            pub const fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => stringify!($variant),)*
                    Self::Invalid => "Invalid",
                }
            }
        }

        impl Default for $name {
            fn default() -> Self {
                Self::ALL[0]
            }
        }

        impl $crate::declare::Inspect for $name {
            fn inspect(&self, field: &'static str, inspector: &mut $crate::declare::Inspector<'_>) {
                match self {
                    Self::Invalid => inspector.reject($crate::declare::Flaw::Invalid(field)),
                    _ => inspector.note(field, self.name()),
                }
            }
        }
    )*};
}

/// A `#[bitfield]` of one or two 32-bit words, from its lowest bit up.
macro_rules! word {
    ($(
        $(#[$($meta:tt)*])*
        pub struct $name:ident($int:ident) {
            $($(#[$($field_meta:tt)*])* pub $field:ident: $type:ident,)*
        }
    )*) => {$(
        $(#[$($meta)*])*
        #[bitfield_struct::bitfield($int)]
        #[derive(PartialEq, Eq, Hash, bytemuck::Pod, bytemuck::Zeroable)]
        pub struct $name {
            $($(#[$($field_meta)*])* pub $field: $type,)*
        }

        impl $crate::declare::Packed for $name {
            const SIZE: usize = size_of::<$int>();

            #[inline]
            fn read(bytes: &[u8]) -> Self {
                Self::from_bits($crate::declare::Packed::read(bytes))
            }

            #[inline]
            fn write(&self, bytes: &mut [u8]) {
                $crate::declare::Packed::write(&self.into_bits(), bytes);
            }
        }

        impl $crate::declare::Inspect for $name {
            fn inspect(&self, _: &'static str, inspector: &mut $crate::declare::Inspector<'_>) {
                $(self.$field().inspect(concat!(stringify!($name), ".", stringify!($field)), inspector);)*
            }
        }
    )*};
}

/// Consecutive words in memory. The stated size is checked against the fields.
macro_rules! descriptor {
    ($(
        $(#[$meta:meta])*
        pub struct $name:ident(size = $size:literal, align = $align:literal) {
            $($(#[$field_meta:meta])* pub $field:ident: $type:ty $(= $default:expr)?,)*
        }
    )*) => {$(
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, PartialEq)]
        // With its fields in the GPU's order, packing is a plain copy.
        #[repr(C)]
        pub struct $name {
            $($(#[$field_meta])* pub $field: $type,)*
        }

        const _: () = assert!(0 $(+ <$type as $crate::declare::Packed>::SIZE)* == $size);

        impl Default for $name {
            fn default() -> Self {
                Self { $($field: descriptor!(@default $($default)?),)* }
            }
        }

        impl $crate::declare::Packed for $name {
            const SIZE: usize = $size;

            #[inline]
            fn read(mut bytes: &[u8]) -> Self {
                Self { $($field: $crate::declare::read_next(&mut bytes),)* }
            }

            #[inline]
            fn write(&self, mut bytes: &mut [u8]) {
                $($crate::declare::write_next(&self.$field, &mut bytes);)*
            }
        }

        impl $crate::declare::Inspect for $name {
            fn inspect(&self, _: &'static str, inspector: &mut $crate::declare::Inspector<'_>) {
                $(self.$field.inspect(concat!(stringify!($name), ".", stringify!($field)), inspector);)*
            }
        }

        impl $crate::declare::Descriptor for $name {
            const NAME: &'static str = stringify!($name);
            const ALIGN: u64 = $align;
            type Bytes = [u8; $size];

            #[inline]
            fn pack(&self) -> [u8; $size] {
                let mut bytes = [0; $size];
                $crate::declare::Packed::write(self, &mut bytes);
                bytes
            }
        }
    )*};
    (@default) => { Default::default() };
    (@default $value:expr) => { $value };
}

pub(crate) use {choices, descriptor, word};
