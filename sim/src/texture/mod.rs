//! The texture unit.
//!
//! Mesa's descriptors and instructions say what is asked; the arithmetic is that of the Vulkan
//! specification's "Image Operations", with eight fractional bits in weights and levels. Where an
//! API leaves a result undefined and Mesa never relies on it, the result is poison.

mod afbc;
mod cube;
mod filter;
mod lod;
mod rows;
mod sampler;
mod table;
#[cfg(test)]
mod tests;
mod texels;
mod view;

use embla_hw::GpuVa;
use embla_hw::desc::{self, Draw, Packed, RendererState, Texture, TextureLayout};

use self::filter::Lookup;
use self::sampler::Sampler;
use self::table::Table;
use self::texels::{put, swizzle};
use self::view::{Reader, View};
use crate::afbc::RULE;
use crate::chip::Chip;
use crate::counters::Counters;
use crate::descriptor;
use crate::fault::{Fault, Result, known, require};
use crate::format::Class;
use crate::memory::Memory;
use crate::shader::{
    Dimension, Filtering, Level, Mask, POISON, TextureRequest, ValueType, Vec4, lanes_of,
};

/// The textures and samplers of one shader stage, each decoded when a thread first uses it.
pub(crate) struct Textures<'m> {
    memory: &'m Memory,
    has_afbc: bool,
    texture_table: u64,
    sampler_table: u64,
    views: Table<Result<View<'m>>>,
    samplers: Table<Result<Sampler>>,
}

impl<'m> Textures<'m> {
    pub(crate) fn new(chip: Chip, memory: &'m Memory, draw: &Draw, state: &RendererState) -> Self {
        Self {
            memory,
            has_afbc: chip.has_afbc(),
            texture_table: draw.textures.0,
            sampler_table: draw.samplers.0,
            views: Table::new(state.texture_count.into()),
            samplers: Table::new(state.sampler_count.into()),
        }
    }

    /// What has been read so far.
    pub(crate) fn work(&self) -> Counters {
        let mut work = Counters::default();
        for view in self.views.decoded().flatten() {
            work += view.work();
        }
        work
    }

    /// Runs one texture instruction, and fills `out` for `lanes`.
    pub(crate) fn sample(
        &self,
        request: &TextureRequest<'_>,
        lanes: Mask,
        out: &mut Vec4,
    ) -> Result<()> {
        let view = self.view(request.texture)?;
        known!(
            view.dimension == request.dimension,
            "a {:?} instruction on a {:?} texture",
            request.dimension,
            view.dimension
        );
        let mut reader = Reader::new(self.memory, view, lanes);
        if request.level == Level::Fetch {
            known!(view.dimension != Dimension::Cube, "a fetch from a cube");
            known!(request.filtering == Filtering::Normal, "a fetch with {:?}", request.filtering);
            // A fetch needs a sampler to be there, but Mesa lets it hold anything.
            self.memory.span(self.sampler_address(request.sampler)?, desc::Sampler::SIZE)?;
            let served = rows::fetch(&mut reader, request, lanes, out)?;
            for lane in lanes_of(lanes & !served) {
                put(out, lane, reader.fetch(request, lane)?);
            }
        } else {
            let mut lookup = Lookup::new(reader, self.sampler(request.sampler)?, request)?;
            if let Some(component) = lookup.gathered() {
                for lane in lanes_of(lanes) {
                    put(out, lane, lookup.gather(lane, component)?);
                }
                return Ok(());
            }
            lookup.sample(lanes, out)?;
        }
        if (request.ty == ValueType::Float) != (view.class == Class::Float) {
            out.as_flattened_mut().fill(POISON);
        } else if let Some(channels) = view.channels {
            swizzle(out, channels, view.class);
        }
        Ok(())
    }

    fn view(&self, index: u32) -> Result<&View<'m>> {
        let count = self.views.len();
        require!((index as usize) < count, 20, "texture {index} of the {count} that the state has");
        let decode = || {
            let address =
                self.memory.read(self.texture_table.wrapping_add(8 * u64::from(index)))?;
            let texture: Texture = descriptor::read(self.memory, GpuVa(address))?;
            let is_afbc = texture.storage.layout() == TextureLayout::Afbc;
            require!(self.has_afbc || !is_afbc, RULE, "an AFBC texture on a GPU without AFBC");
            View::new(self.memory, address, &texture).map_err(|fault| fault.at(address))
        };
        self.views.get_or_init(index as usize, decode).as_ref().map_err(Fault::clone)
    }

    fn sampler_address(&self, index: u32) -> Result<u64> {
        let count = self.samplers.len();
        require!((index as usize) < count, 20, "sampler {index} of the {count} that the state has");
        Ok(self.sampler_table.wrapping_add(u64::from(index) * desc::Sampler::SIZE as u64))
    }

    fn sampler(&self, index: u32) -> Result<&Sampler> {
        let address = self.sampler_address(index)?;
        let decode = || {
            Sampler::new(&descriptor::read(self.memory, GpuVa(address))?)
                .map_err(|fault| fault.at(address))
        };
        self.samplers.get_or_init(index as usize, decode).as_ref().map_err(Fault::clone)
    }
}
