//! The ways in which the layer fails.

use std::collections::TryReserveError;

pub type Result<T> = std::result::Result<T, Error>;

#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    #[error("out of GPU memory")]
    OutOfDeviceMemory,
    #[error("out of host memory")]
    OutOfHostMemory,
    #[error("a command uses memory that has been freed")]
    Freed,
    #[error("cannot map GPU memory")]
    MapFailed,
    #[error("cannot compile the shader: {0}")]
    Compile(String),
    #[error("the shaders are in no cache, and may not be compiled")]
    CompileRequired,
    #[error("not supported: {0}")]
    Unsupported(String),
    /// A job faulted or timed out, or the kernel refused a request. Names the cause.
    #[error("the GPU is lost: {0}")]
    DeviceLost(String),
}

impl From<TryReserveError> for Error {
    fn from(_: TryReserveError) -> Self {
        Self::OutOfHostMemory
    }
}

impl From<embla_compiler::Error> for Error {
    fn from(error: embla_compiler::Error) -> Self {
        Self::Compile(error.to_string())
    }
}
