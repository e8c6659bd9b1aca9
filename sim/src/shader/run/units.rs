//! The steps that leave the register file: calls on the fixed-function units, and derivatives.

use super::{Batch, Shared, split_by};
use crate::fault::{Result, require};
use crate::shader::ops::{Action, Request, Texture, Typed, Word};
use crate::shader::{Io, LANES, Mask, POISON, Row, Slot, TextureRequest, TileRead, Vec4, lanes_of};

/// Calls `serve` for each set of lanes that agree on `keys`, with one lane of the set.
fn for_each_key(
    keys: &[&Row],
    lanes: Mask,
    out: &mut Vec4,
    serve: &mut dyn FnMut(usize, Mask, &mut Vec4) -> Result<()>,
) -> Result<()> {
    for (first, same) in split_by(keys, lanes) {
        if same == lanes {
            return serve(first, lanes, out);
        }
        let mut part = [[POISON; LANES]; 4];
        serve(first, same, &mut part)?;
        for (out, part) in out.iter_mut().zip(&part) {
            lanes_of(same).for_each(|lane| out[lane] = part[lane]);
        }
    }
    Ok(())
}

fn poison(rows: &mut [Row], lanes: Mask) {
    for lane in lanes_of(lanes) {
        rows.iter_mut().for_each(|row| row[lane] = POISON);
    }
}

impl Batch<'_> {
    #[inline(never)]
    pub(super) fn request(
        &mut self,
        request: &Request,
        io: &mut dyn Io,
        shared: &mut Shared,
        out: &mut Vec4,
    ) -> Result<()> {
        self.perform(&request.action, io, shared, out)
            .map_err(|fault| fault.at(request.address))?;
        for (dest, row) in request.results.iter().zip(out) {
            if let Some(dest) = dest {
                self.file.write(*dest, row);
            }
        }
        Ok(())
    }

    fn perform(
        &mut self,
        action: &Action,
        io: &mut dyn Io,
        shared: &mut Shared,
        out: &mut Vec4,
    ) -> Result<()> {
        match action {
            Action::Wide { kernel, sources } => {
                kernel(out, sources.map(|word| self.file.row(word)))
            }
            Action::Address(address) => self.effective_address(address, out),
            Action::Load { address, bytes, kept } => {
                self.load(address, usize::from(*bytes), *kept, shared, out)?
            }
            Action::Store { address, value, byte_mask } => {
                self.store(address, *value, *byte_mask, shared)?
            }
            Action::Disjoint(pair) => self.check_disjoint(pair)?,
            Action::Atomic(atomic) => self.atomic(atomic, shared, out)?,
            Action::Typed { access, slot, index: None } => {
                self.typed(access, *slot, self.active, io, out)?
            }
            Action::Typed { access, slot, index: Some(index) } => {
                let index = self.file.row(*index);
                for_each_key(&[index], self.active, out, &mut |lane, lanes, out| {
                    let slot = Slot { index: slot.index.wrapping_add(index[lane]), ..*slot };
                    self.typed(access, slot, lanes, io, out)
                })?;
            }
            Action::Coverage => io.coverage(&mut out[0])?,
            Action::SampleId => io.sample_id(&mut out[0])?,
            Action::LoadTile { target, sample } => {
                require!(
                    self.active & !self.tile.ready == 0,
                    9,
                    "the tile is read before the branch that waits for it"
                );
                let read = match sample {
                    Some(sample) => TileRead::Raw {
                        sample: self.file.row(*sample),
                        by_register: sample.is_register(),
                    },
                    None => TileRead::Converted,
                };
                io.load_tile(*target, read, self.active, out)?;
            }
            Action::Texture(texture) => self.texture(texture, io, out)?,
            Action::Derivative { sources, step, skip_helpers } => {
                self.derivative(*sources, usize::from(*step), out);
                poison(&mut out[..2], self.active & !self.wanting_texels(*skip_helpers));
            }
        }
        Ok(())
    }

    fn typed(
        &self,
        access: &Typed,
        slot: Slot,
        lanes: Mask,
        io: &mut dyn Io,
        out: &mut Vec4,
    ) -> Result<()> {
        let file = &self.file;
        match *access {
            Typed::LoadAttribute => io.load_attribute(slot, lanes, out),
            Typed::LoadVarying(how) => io.load_varying(slot, how, lanes, out),
            Typed::StoreVarying(value) => io.store_varying(slot, lanes, &file.gather(value)),
            Typed::LoadImage(at) => io.images().load(slot, &file.gather(at), lanes, out),
            Typed::ImageAddress(at) => io.images().address(slot, &file.gather(at), lanes, out),
            Typed::StoreImage(at, value) => {
                io.images().store(slot, &file.gather(at), lanes, &file.gather(value))
            }
        }
    }

    fn wanting_texels(&self, skip_helpers: bool) -> Mask {
        if skip_helpers { self.active & !self.helpers } else { self.active }
    }

    fn texture(&self, op: &Texture, io: &mut dyn Io, out: &mut Vec4) -> Result<()> {
        let row = |word| self.file.row(word);
        let direction = op.direction.map(|words| self.file.gather(words));
        let mut sample = |lane: usize, lanes: Mask, out: &mut Vec4| {
            let request = TextureRequest {
                texture: row(op.texture)[lane],
                sampler: row(op.sampler)[lane],
                dimension: op.dimension,
                level: op.level,
                filtering: op.filtering,
                ty: op.ty,
                coords: op.coords.map(row),
                direction: direction.as_ref(),
                lod: row(op.lod),
                offset: op.offset.map(|words| words.map(row)),
                present: self.active,
            };
            io.images().sample(&request, lanes, out)
        };
        let lanes = self.wanting_texels(op.skip_helpers);
        let handles = [row(op.texture), row(op.sampler)];
        for_each_key(if op.indirect { &handles } else { &[] }, lanes, out, &mut sample)?;
        poison(out, self.active & !lanes);
        Ok(())
    }

    /// Each row or column of a quad has its own difference. It is poison if either end is absent.
    fn derivative(&self, sources: [Word; 2], step: usize, out: &mut Vec4) {
        for (source, out) in sources.into_iter().zip(&mut *out) {
            let value = |lane: usize| f32::from_bits(self.file.row(source)[lane % LANES]);
            *out = std::array::from_fn(|lane| (value(lane | step) - value(lane & !step)).to_bits());
        }
        let first_of_pairs: Mask =
            if step == 1 { 0x5555_5555_5555_5555 } else { 0x3333_3333_3333_3333 };
        let whole_pairs = self.active & self.active >> step & first_of_pairs;
        poison(&mut out[..2], self.active & !(whole_pairs | whole_pairs << step));
    }
}
