//! The versions of Panfrost's interface, and the calls of 1.4 and 1.5, which only the shim makes.
//!
//! Source: Linux 7.2, `panfrost_drv.c` and `panfrost_job.c`.

use std::ffi::OsString;

use embla_winsys::{BoHandle, Errno, Version};

use super::{Model, OpenError};

pub(super) const OLDEST: Version = Version { major: 1, minor: 2 };
pub(super) const WITH_TIMESTAMPS: Version = Version { major: 1, minor: 3 };
const WITH_LABELS: Version = Version { major: 1, minor: 4 };
pub(super) const WITH_CONTEXTS: Version = Version { major: 1, minor: 5 };
pub(super) const NEWEST: Version = Version::WITH_CACHED_BUFFERS;

/// Low and medium. High needs a privilege, which the model's programs lack.
pub(super) const ALLOWED_PRIORITIES: u64 = 0b11;
const HIGH_PRIORITY: u32 = 2;
/// Beside the default one.
const MOST_CONTEXTS: u32 = 64;
/// With its NUL.
const MOST_LABEL_BYTES: usize = 4096;

pub(super) fn named(name: Option<OsString>) -> Result<Version, OpenError> {
    let Some(name) = name else { return Ok(NEWEST) };
    let mut offered = (OLDEST.minor..=NEWEST.minor).map(|minor| Version { major: 1, minor });
    offered.find(|version| name == *version.to_string()).ok_or(OpenError::Interface(name))
}

impl Model {
    /// An ioctl or a parameter from a later interface is `EINVAL`.
    pub(super) fn require(&self, interface: Version) -> Result<(), Errno> {
        if self.interface >= interface { Ok(()) } else { Err(Errno::EINVAL) }
    }

    /// `SET_LABEL_BO`. Only debugfs would show the label.
    pub fn set_label(&self, bo: BoHandle, label: &[u8]) -> Result<(), Errno> {
        self.require(WITH_LABELS)?;
        self.state().buffers.get(bo)?;
        if label.len() < MOST_LABEL_BYTES { Ok(()) } else { Err(Errno::E2BIG) }
    }

    /// `JM_CTX_CREATE`. All contexts share the model's one queue, which is an order that Linux may
    /// choose too.
    pub fn create_context(&self, priority: u32) -> Result<u32, Errno> {
        self.require(WITH_CONTEXTS)?;
        match priority {
            ..HIGH_PRIORITY => {}
            HIGH_PRIORITY => return Err(Errno::EACCES),
            _ => return Err(Errno::EINVAL),
        }
        let contexts = &mut self.state().contexts;
        (1..=MOST_CONTEXTS).find(|&handle| contexts.insert(handle)).ok_or(Errno::EBUSY)
    }

    /// `JM_CTX_DESTROY`. Its chains still run, as if they had been quick.
    pub fn destroy_context(&self, context: u32) -> Result<(), Errno> {
        if self.state().contexts.remove(&context) { Ok(()) } else { Err(Errno::EINVAL) }
    }

    /// Checks the two words that interface 1.5 added to `SUBMIT`, and that older ones never read.
    pub fn check_context(&self, context: u32, pad: u32) -> Result<(), Errno> {
        let is_valid = pad == 0 && (context == 0 || self.state().contexts.contains(&context));
        if is_valid || self.interface < WITH_CONTEXTS { Ok(()) } else { Err(Errno::EINVAL) }
    }
}
