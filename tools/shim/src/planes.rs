//! The display controller's planes, which list AFBC much as an RK3399's do.
//!
//! Source: Linux 6.12, `drm_plane.c` and `rockchip/rockchip_{drm_vop.h,vop_reg.c}`.

use std::ffi::c_char;

use drm_ffi as drm;
use embla_winsys::Errno;

use crate::ioctl::{Call, Outcome, ensure};

pub(crate) const XRGB: u32 = u32::from_le_bytes(*b"XR24");
const XBGR: u32 = u32::from_le_bytes(*b"XB24");
const FORMATS: [u32; 2] = [XBGR, XRGB];

pub(crate) const LINEAR: u64 = 0;
/// Sparse superblocks of 16x16 pixels, with the colour transform.
pub(crate) const AFBC: u64 = 0x0800_0000_0000_0051;

const TYPE: u32 = 21;
const IN_FORMATS: u32 = 22;

/// What `EMBLA_SIM_DISPLAY_AFBC` makes of the monitor's CRTC.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Decoder {
    Works,
    /// Its plane lists AFBC only with red first, as an S912's does.
    Unlisted,
    NoFramebuffer,
    NoScanout,
}

impl Decoder {
    pub(crate) fn get() -> Self {
        match std::env::var("EMBLA_SIM_DISPLAY_AFBC").as_deref() {
            Ok("unlisted") => Self::Unlisted,
            Ok("no-framebuffer") => Self::NoFramebuffer,
            Ok("no-scanout") => Self::NoScanout,
            _ => Self::Works,
        }
    }
}

struct Plane {
    /// Also that of its blob of formats.
    id: u32,
    crtcs: u32,
    is_primary: bool,
}

/// The last is the one that the monitor shows.
const PLANES: [Plane; 3] = [
    Plane { id: 11, crtcs: 0b01, is_primary: true },
    Plane { id: 12, crtcs: 0b11, is_primary: false },
    Plane { id: 13, crtcs: 0b10, is_primary: true },
];

impl Plane {
    fn find(id: u32) -> Result<&'static Self, Errno> {
        PLANES.iter().find(|plane| plane.id == id).ok_or(Errno::ENOENT)
    }

    /// A `drm_format_modifier_blob`. The other planes list AFBC just when the monitor's does not.
    fn blob(&self) -> Vec<u8> {
        let lists_afbc = (self.id == PLANES[2].id) != (Decoder::get() == Decoder::Unlisted);
        let header = [1, 0, 2, 24, 2, 32, FORMATS[0], FORMATS[1]].map(u32::to_ne_bytes);
        let entries = [0b11, 0, LINEAR, if lists_afbc { 0b11 } else { 0b01 }, 0, AFBC];
        [header.as_flattened(), entries.map(u64::to_ne_bytes).as_flattened()].concat()
    }
}

/// A client sees primary planes only once it has asked to.
pub(crate) fn describe(call: &Call, sees_all: bool) -> Outcome {
    match call.number() {
        0xb5 => call.with(|a: &mut drm::drm_mode_get_plane_res| {
            let seen = PLANES.iter().filter(|plane| sees_all || !plane.is_primary);
            call.fill(a.plane_id_ptr, &mut a.count_planes, &Vec::from_iter(seen.map(|it| it.id)));
            Ok(())
        }),
        0xb6 => call.with(|a: &mut drm::drm_mode_get_plane| {
            a.possible_crtcs = Plane::find(a.plane_id)?.crtcs;
            call.fill(a.format_type_ptr, &mut a.count_format_types, &FORMATS);
            Ok(())
        }),
        0xb9 => call.with(|a: &mut drm::drm_mode_obj_get_properties| {
            ensure(a.obj_type == drm::DRM_MODE_OBJECT_PLANE, Errno::ENOENT)?;
            let (plane, mut room) = (Plane::find(a.obj_id)?, a.count_props);
            let values: [u64; 2] = [plane.is_primary.into(), plane.id.into()];
            call.fill(a.prop_values_ptr, &mut room, &values);
            call.fill(a.props_ptr, &mut a.count_props, &[TYPE, IN_FORMATS]);
            Ok(())
        }),
        0xaa => call.with(|a: &mut drm::drm_mode_get_property| {
            let (name, kind) = match a.prop_id {
                TYPE => ("type", drm::DRM_MODE_PROP_ENUM),
                IN_FORMATS => ("IN_FORMATS", drm::DRM_MODE_PROP_BLOB),
                _ => return Err(Errno::ENOENT),
            };
            a.name = std::array::from_fn(|nth| *name.as_bytes().get(nth).unwrap_or(&0) as c_char);
            (a.flags, a.count_values, a.count_enum_blobs) = (kind, 0, 0);
            Ok(())
        }),
        _ => call.with(|a: &mut drm::drm_mode_get_blob| {
            call.fill(a.data, &mut a.length, &Plane::find(a.blob_id)?.blob());
            Ok(())
        }),
    }
}
