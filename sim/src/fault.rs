//! Why the model stopped a job.

use std::fmt;

/// The outcome of anything that the modelled GPU does.
pub(crate) type Result<T> = std::result::Result<T, Fault>;

/// The class of a [`Fault`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cause {
    /// An access to an address where no suitable buffer is mapped.
    Page,
    /// A breach of this numbered rule of `docs/hardware.md`.
    Rule(u8),
    /// An encoding or a value whose meaning on a real chip is not known.
    Unknown,
    /// The chain would outlast the kernel's time limit.
    Timeout,
}

/// A refusal, with the job, address and field that it concerns. One word wide, so that results
/// on hot paths stay small.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Fault(Box<Details>);

#[derive(Clone, Debug, PartialEq, Eq)]
struct Details {
    cause: Cause,
    message: String,
    job: Option<u64>,
    address: Option<u64>,
    field: Option<&'static str>,
}

impl Fault {
    #[cold]
    fn new(cause: Cause, message: String) -> Self {
        Self(Box::new(Details { cause, message, job: None, address: None, field: None }))
    }

    #[cold]
    pub(crate) fn rule(number: u8, message: impl Into<String>) -> Self {
        Self::new(Cause::Rule(number), message.into())
    }

    #[cold]
    pub(crate) fn unknown(message: impl Into<String>) -> Self {
        Self::new(Cause::Unknown, message.into())
    }

    #[cold]
    pub(crate) fn page(address: u64, message: impl Into<String>) -> Self {
        Self::new(Cause::Page, format!("{} at {address:#x}", message.into()))
    }

    #[cold]
    pub(crate) fn timeout(message: impl Into<String>) -> Self {
        Self::new(Cause::Timeout, message.into())
    }

    /// Names the descriptor or bundle at fault, unless a callee already has.
    pub(crate) fn at(mut self, address: u64) -> Self {
        self.0.address.get_or_insert(address);
        self
    }

    /// Names the field at fault, unless a callee already has.
    pub(crate) fn field(mut self, field: &'static str) -> Self {
        self.0.field.get_or_insert(field);
        self
    }

    pub(crate) fn in_job(mut self, header: u64) -> Self {
        self.0.job.get_or_insert(header);
        self
    }

    /// The class of this fault.
    pub fn cause(&self) -> Cause {
        self.0.cause
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Details { cause, message, job, address, field } = &*self.0;
        match cause {
            Cause::Page => write!(f, "page fault: {message}")?,
            Cause::Rule(number) => write!(f, "rule {number}: {message}")?,
            Cause::Unknown => write!(f, "unknown to the model: {message}")?,
            Cause::Timeout => write!(f, "timeout: {message}")?,
        }
        if let Some(field) = field {
            write!(f, "; field {field}")?;
        }
        if let Some(address) = address {
            write!(f, "; address {address:#x}")?;
        }
        if let Some(job) = job {
            write!(f, "; job {job:#x}")?;
        }
        Ok(())
    }
}

impl std::error::Error for Fault {}

/// `require!(condition, rule, "format", ...)` returns a fault under that rule unless the
/// condition holds.
macro_rules! require {
    ($condition:expr, $rule:expr, $($message:tt)+) => {{
        let holds: bool = $condition;
        if !holds {
            return Err($crate::fault::Fault::rule($rule, format!($($message)+)));
        }
    }};
}

/// `known!(condition, "format", ...)` refuses, as unknown, whatever fails the condition.
macro_rules! known {
    ($condition:expr, $($message:tt)+) => {{
        let holds: bool = $condition;
        if !holds {
            return Err($crate::fault::Fault::unknown(format!($($message)+)));
        }
    }};
}

pub(crate) use {known, require};

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_innermost_context_wins() {
        let fault = Fault::rule(17, "misaligned").at(0x40).field("sampler").at(0x80).in_job(0x100);
        assert_eq!(
            fault.to_string(),
            "rule 17: misaligned; field sampler; address 0x40; job 0x100"
        );
    }
}
