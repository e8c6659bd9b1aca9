//! What every table of opcodes declares.

/// An enum whose variants have an encoding and a name in the disassembly.
macro_rules! opcodes {
    ($(#[$meta:meta])* $name:ident { $($op:ident, $text:literal, $code:literal;)* }) => {
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[repr(u8)]
        pub enum $name {
            $($op = $code,)*
        }

        impl $name {
            pub const ALL: &[Self] = &[$(Self::$op,)*];

            pub const fn from_code(code: u8) -> Option<Self> {
                match code {
                    $($code => Some(Self::$op),)*
                    _ => None,
                }
            }

            pub const fn name(self) -> &'static str {
                match self {
                    $(Self::$op => $text,)*
                }
            }
        }
    };
}

pub(super) use opcodes;
