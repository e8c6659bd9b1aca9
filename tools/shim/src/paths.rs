//! What `/dev` and `/sys` say of the node. Source: the reads in libdrm's `xf86drm.c`.

use std::ffi::{CStr, c_int};

pub(crate) const NODE_FOLDER: &CStr = c"/dev/dri";
pub(crate) const NODE_NAME: &CStr = c"renderD128";
pub(crate) const NODE: &CStr = c"/dev/dri/renderD128";
pub(crate) const CARD_NAME: &CStr = c"card0";
pub(crate) const CARD: &CStr = c"/dev/dri/card0";

/// Its presence marks the character device as a DRM node.
pub(crate) const DRM_FOLDER: &CStr = c"/sys/dev/char/226:128/device/drm";

pub(crate) const SUBSYSTEM_LINK: &CStr = c"/sys/dev/char/226:128/device/subsystem";
pub(crate) const SUBSYSTEM: &CStr = c"../../../bus/platform";

const UEVENTS: [(&CStr, &CStr); 2] = [
    (c"/sys/dev/char/226:128/uevent", c"MAJOR=226\nMINOR=128\nDEVNAME=dri/renderD128\n"),
    (
        c"/sys/dev/char/226:128/device/uevent",
        c"DRIVER=panfrost\nOF_FULLNAME=/gpu\nOF_COMPATIBLE_0=arm,mali-midgard\nOF_COMPATIBLE_N=1\n",
    ),
];

/// The text of a file that we stand in for.
pub(crate) fn contents(path: &CStr) -> Option<&'static CStr> {
    UEVENTS.iter().find(|(name, _)| *name == path).map(|(_, text)| *text)
}

/// What anyone may do with a path that we stand in for.
pub(crate) fn permissions(path: &CStr) -> Option<c_int> {
    if [NODE, CARD].contains(&path) {
        Some(libc::R_OK | libc::W_OK)
    } else if [NODE_FOLDER, DRM_FOLDER, SUBSYSTEM_LINK].contains(&path) {
        Some(libc::R_OK | libc::X_OK)
    } else {
        contents(path).map(|_| libc::R_OK)
    }
}

/// Makes a file's status into the node's.
pub(crate) fn show_as_node(status: &mut libc::stat64) {
    status.st_mode = libc::S_IFCHR | 0o666;
    status.st_rdev = libc::makedev(226, 128);
    status.st_nlink = 1;
    status.st_size = 0;
}
