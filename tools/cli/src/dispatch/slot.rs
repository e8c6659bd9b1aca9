//! The places where a shader takes its data, and options of the form `SLOT=VALUE`.

use std::ffi::{OsStr, OsString};
use std::fmt;
use std::os::unix::ffi::OsStrExt;

use anyhow::{Context, Result, ensure};
use embla_compiler::abi::Descriptor;
use embla_driver::direct::limits::DESCRIPTOR_SETS;

/// Far more than the hardware's tables hold.
const MAX_ELEMENTS: u32 = 1 << 16;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Slot {
    /// Also a kernel's parameter, whose position is the binding in set 0.
    Descriptor(Descriptor),
    PushConstants,
}

impl Slot {
    pub(super) fn parameter(position: u32) -> Self {
        Self::Descriptor(Descriptor { set: 0, binding: position, element: 0 })
    }

    fn parse(text: &str) -> Result<Self> {
        if text == "push" {
            return Ok(Self::PushConstants);
        }
        let (set, rest) = text.split_once('.').unwrap_or(("0", text));
        let (binding, element) = rest.split_once(':').unwrap_or((rest, "0"));
        let number = |part: &str| {
            part.parse()
                .ok()
                .with_context(|| format!("{text:?} is not [SET.]BINDING[:ELEMENT] or push"))
        };
        let (set, binding, element) = (number(set)?, number(binding)?, number(element)?);
        ensure!((set as usize) < DESCRIPTOR_SETS, "there are only {DESCRIPTOR_SETS} sets");
        ensure!(element < MAX_ELEMENTS, "a binding has at most {MAX_ELEMENTS} elements");
        Ok(Self::Descriptor(Descriptor { set, binding, element }))
    }
}

impl fmt::Display for Slot {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::PushConstants => f.write_str("push"),
            Self::Descriptor(Descriptor { set, binding, element: 0 }) => {
                write!(f, "{set}.{binding}")
            }
            Self::Descriptor(Descriptor { set, binding, element }) => {
                write!(f, "{set}.{binding}:{element}")
            }
        }
    }
}

/// Parses every use of one option. A value is whatever follows the first `=`.
pub(super) fn assignments<T>(
    option: &str,
    uses: &[OsString],
    parse: impl Fn(&OsStr) -> Result<T>,
) -> Result<Vec<(Slot, T)>> {
    let assignment = |whole: &OsString| {
        let mut parts = whole.as_bytes().splitn(2, |&byte| byte == b'=').map(OsStr::from_bytes);
        let (slot, value) = parts.next().zip(parts.next()).context("expected SLOT=VALUE")?;
        anyhow::Ok((Slot::parse(&slot.to_string_lossy())?, parse(value)?))
    };
    let blame =
        |whole| assignment(whole).with_context(|| format!("--{option} {}", whole.display()));
    uses.iter().map(blame).collect()
}
