//! The ways in which compiling fails.

/// Why a shader was not compiled.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// The module is malformed, or uses something that the front end does not know.
    #[error("{0}")]
    Spirv(String),
    /// The shader is valid, but cannot run on this GPU.
    #[error("{0} is not supported")]
    Unsupported(String),
    #[error("the shader needs {needed} {what}, and the limit is {limit}")]
    Limit { what: &'static str, needed: u64, limit: u64 },
    /// A bug of ours, caught before it became wrong code.
    #[error("internal compiler error: {0}")]
    Internal(String),
}

impl Error {
    pub(crate) fn check_limit<T: Into<u64>>(
        what: &'static str,
        needed: T,
        limit: T,
    ) -> Result<(), Self> {
        let (needed, limit) = (needed.into(), limit.into());
        if needed > limit { Err(Self::Limit { what, needed, limit }) } else { Ok(()) }
    }
}
