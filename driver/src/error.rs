//! The ways in which the driver fails.

use std::collections::TryReserveError;

use embla_winsys::Errno;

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
    #[error("invalid usage: {0}")]
    Misuse(&'static str),
    /// A job faulted or timed out, or the kernel refused a request. Names the cause.
    #[error("the GPU is lost: {0}")]
    DeviceLost(String),
}

impl Error {
    /// Work that has been accepted cannot be taken back, so its every failure loses the device.
    pub(crate) fn into_cause(self) -> String {
        if let Self::DeviceLost(cause) = self { cause } else { self.to_string() }
    }

    /// The kernel has refused to do `what`. Only a lack of memory can pass.
    pub(crate) fn refused(what: &'static str) -> impl Fn(Errno) -> Self {
        move |errno| match errno {
            Errno::ENOMEM | Errno::ENOSPC => Self::OutOfDeviceMemory,
            _ => Self::DeviceLost(format!("the kernel did not {what}: {errno}")),
        }
    }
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
