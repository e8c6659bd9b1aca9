//! The ways in which a module is refused.

use std::fmt::Display;

pub(super) type Result<T> = std::result::Result<T, Error>;

/// Why a module was refused. The message names the capability or instruction.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    pub kind: ErrorKind,
    message: Box<str>,
}

/// The kinds of [`Error`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ErrorKind {
    /// It is not SPIR-V, or breaks one of its rules.
    Malformed,
    /// It uses something that this compiler lacks.
    Unsupported,
    /// It is beyond one of the [`super::limits`].
    TooLarge,
    /// No entry point, or more than one, answers the request.
    EntryPoint,
}

impl Error {
    pub(super) fn new(kind: ErrorKind, message: impl Display) -> Self {
        Self { kind, message: message.to_string().into() }
    }

    /// Adds the instruction at fault.
    pub(super) fn at(self, op: spirv::Op, word: u32) -> Self {
        Self::new(self.kind, format_args!("{self} (Op{op:?} at word {word})"))
    }
}

#[cold]
pub(super) fn malformed(what: impl Display) -> Error {
    Error::new(ErrorKind::Malformed, format_args!("malformed SPIR-V: {what}"))
}

#[cold]
pub(super) fn unsupported(what: impl Display) -> Error {
    Error::new(ErrorKind::Unsupported, format_args!("{what} is not supported"))
}

#[cold]
pub(super) fn too_large(what: &str, limit: impl Display) -> Error {
    Error::new(ErrorKind::TooLarge, format_args!("the module has over {limit} {what}"))
}

/// Refuses the module as malformed unless `holds`.
pub(super) fn ensure(holds: bool, what: &str) -> Result<()> {
    if holds { Ok(()) } else { Err(malformed(what)) }
}
