//! What a texture descriptor and its surfaces must say of AFBC. Source: Mesa's `pan_texture.c`.

use std::sync::Arc;

use embla_hw::afbc::{Layout, Mode, YTR_TAG};
use embla_hw::desc::{Surface, Texture, TextureDimension};

use super::table::Table;
use crate::afbc::{self, RULE, Source};
use crate::fault::{Fault, Result, known, require};
use crate::memory::Memory;
use crate::usage::note_text;

/// The surfaces of a compressed texture.
pub(super) struct Sources {
    mode: Mode,
    ytr: bool,
    opened: Table<Arc<Source>>,
}

impl Sources {
    pub(super) fn new(texture: &Texture, ytr: bool, surfaces: usize) -> Result<Self> {
        let Texture { extent, storage, .. } = texture;
        let (pixel, dimension) = (storage.format(), storage.dimension());
        let format = pixel.format();
        let Some(mode) = Mode::of_texture(format) else {
            return Err(Fault::rule(RULE, format!("AFBC with the format {format:?}")));
        };
        require!(!ytr || mode.allows_ytr(), RULE, "YTR with the channels {mode:?}");
        let is_flat = matches!(dimension, TextureDimension::D2 | TextureDimension::Cube);
        require!(is_flat, RULE, "AFBC in a {dimension:?} texture");
        require!(extent.depth() == 1, RULE, "AFBC with {} samples", extent.depth());

        afbc::note_use("afbc.texture", format.name(), pixel.srgb(), ytr, pixel.swizzle());
        let is_one_superblock =
            Layout::new(mode, extent.width(), extent.height()).superblocks() == 1;
        let shapes = [
            (true, ""),
            (storage.levels() > 1, " with levels"),
            (extent.array_size() > 1, " with layers"),
            (is_one_superblock, " of one superblock"),
        ];
        for (_, shape) in shapes.into_iter().filter(|(has, _)| *has) {
            note_text("afbc.shape", format_args!("{dimension:?}{shape}"));
        }
        Ok(Self { mode, ytr, opened: Table::new(surfaces) })
    }

    /// The `index`th surface, which belongs to a level of this extent.
    pub(super) fn open(
        &self,
        memory: &Memory,
        index: usize,
        surface: &Surface,
        [width, height, _]: [i32; 3],
    ) -> Result<&Source> {
        // Mesa says that the field is an offset in y here.
        known!(surface.row_stride == 0, "a row stride in an AFBC surface");
        let source = || {
            let layout = Layout::new(self.mode, width as u32, height as u32);
            memory.afbc.source(surface.pointer.0 & !YTR_TAG, layout, self.ytr)
        };
        Ok(self.opened.get_or_init(index, source))
    }
}
