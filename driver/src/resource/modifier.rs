//! DRM format modifiers: the layouts of an image that other devices understand.
//!
//! Sources: Linux's `drm_fourcc.h`, and `pan_image_layout_init` and `panfrost_from_legacy_stride`
//! in Mesa's `pan_layout.c`.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Modifier {
    /// `DRM_FORMAT_MOD_ARM_16X16_BLOCK_U_INTERLEAVED`: the tiles of an optimal image.
    Tiled,
    Linear,
}

impl Modifier {
    /// The fastest comes first.
    pub const ALL: [Self; 2] = [Self::Tiled, Self::Linear];

    pub fn code(self) -> u64 {
        match self {
            Self::Tiled => 0x0810_0000_0000_0001,
            Self::Linear => 0,
        }
    }

    pub(crate) fn from_code(code: u64) -> Option<Self> {
        Self::ALL.into_iter().find(|modifier| modifier.code() == code)
    }
}

/// Where another device has put one plane of an image.
#[derive(Clone, Copy, Debug)]
pub struct Placement {
    pub offset: u64,
    /// Bytes for each row of texels. A row of tiles takes sixteen times as many.
    pub pitch: u64,
}
