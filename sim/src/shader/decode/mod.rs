//! Turns a shader's bundles into blocks of steps, refusing whatever breaks a rule or is unknown.
//!
//! Source: Mesa 25.0.7's `src/panfrost/midgard`. Where its comments and its emitter disagree, the
//! emitter is what has run on a chip.

mod alu;
mod branch;
mod builder;
mod fetch;
mod float;
mod integer;
mod load_store;
mod memory;
mod operands;
mod registers;
mod texture;
mod typed;
mod usage;
mod wide;

use std::collections::BTreeMap;

use embla_hw::gpu::{Gpu, Quirks};
use embla_hw::isa::{Body, LdStOp, LdStWord, Tag};

use self::builder::Builder;
use self::fetch::{Fetched, Listing};
use self::registers::InFlight;
pub(super) use self::usage::Usage;
use super::ops::{Block, Code, Exit};
use super::{Behaviour, Counts, Declaration, Stage};
use crate::fault::{Result, require};
use crate::memory::Memory;
use crate::timing;
use crate::usage::Bucket;

pub(super) struct Decoded {
    pub code: Code,
    pub behaviour: Behaviour,
    pub usage: Usage,
    /// How many bytes the bundles span.
    pub len: usize,
}

struct Decoder {
    declared: Declaration,
    quirks: Quirks,
    builder: Builder,
    behaviour: Behaviour,
    usage: Usage,
    in_flight: Option<InFlight>,
    /// The bytes of each uniform register that the current block has read.
    uniforms_read: BTreeMap<u8, u16>,
}

pub(super) fn decode(memory: &Memory, declared: Declaration) -> Result<Decoded> {
    let Declaration { work_registers: work, uniform_registers: uniforms, .. } = declared;
    require!(
        u32::from(work) <= Gpu::MAX_WORK_REGISTERS
            && u32::from(work) + u32::from(uniforms) <= Gpu::MAX_REGISTERS,
        6,
        "{work} work and {uniforms} uniform registers are declared"
    );
    let listing = Listing::fetch(memory, declared.pointer)?;
    let mut decoder = Decoder {
        declared,
        quirks: declared.gpu.quirks(),
        builder: Builder::default(),
        behaviour: Behaviour::default(),
        usage: Usage::new(),
        in_flight: None,
        uniforms_read: BTreeMap::new(),
    };
    let stage = declared.stage;
    let (work, uniforms) =
        (Bucket::of(work.into(), &[0, 4, 7, 8]), Bucket::of(uniforms.into(), &[0, 8, 16]));
    decoder.usage.add("registers.work", format_args!("{stage:?} {work}"));
    decoder.usage.add("registers.uniform", format_args!("{stage:?} {uniforms}"));
    let blocks =
        listing.blocks().map(|bundles| decoder.block(bundles, &listing)).collect::<Result<_>>()?;
    let Decoder { builder, behaviour, usage, .. } = decoder;
    let (extras, read_first) = builder.finish();
    Ok(Decoded { code: Code { blocks, extras, read_first }, behaviour, usage, len: listing.len() })
}

impl Decoder {
    fn block(&mut self, bundles: &[Fetched], listing: &Listing) -> Result<Block> {
        let mut counts = Counts::default();
        let mut exit = Exit::Continue;
        for fetched in bundles {
            exit = self
                .bundle(fetched, listing, &mut counts)
                .map_err(|fault| fault.at(fetched.address))?;
        }
        let last = &bundles[bundles.len() - 1];
        let next = listing.block_at(last.bundle.next, last.end());
        Ok(Block {
            steps: self.builder.end_block(),
            exit,
            next,
            counts,
            uniforms: std::mem::take(&mut self.uniforms_read).into_iter().collect(),
            exit_address: last.address,
        })
    }

    fn bundle(
        &mut self,
        fetched: &Fetched,
        listing: &Listing,
        counts: &mut Counts,
    ) -> Result<Exit> {
        self.builder.begin_bundle(fetched.address);
        self.advance_in_flight(fetched)?;
        let exit = match &fetched.bundle.body {
            Body::Alu(alu) => {
                counts.arithmetic += 1;
                counts.longest_thread += timing::ARITHMETIC_LATENCY;
                let written = self.alu_bundle(alu, fetched.address)?;
                self.branch(alu, fetched, &written, listing)?
            }
            Body::LoadStore(words) => {
                counts.load_store += 1;
                counts.longest_thread += timing::LOAD_STORE_LATENCY;
                let is_used = |word: &&LdStWord| word.op() != Some(LdStOp::Nop);
                counts.accesses += words.iter().filter(is_used).count() as u64;
                counts.memory_bytes += words.map(load_store::memory_bytes).iter().sum::<u64>();
                self.load_store_bundle(*words)?;
                Exit::Continue
            }
            Body::Texture(word) => {
                counts.texture += 1;
                counts.longest_thread += timing::TEXTURE_LATENCY;
                self.texture_bundle(*word, fetched.bundle.tag)?
            }
        };
        require!(
            fetched.bundle.next != Tag::End
                || self.in_flight.is_none_or(|texture| texture.bundles == 0),
            10,
            "the out-of-order count runs past the end of the shader"
        );
        Ok(exit)
    }

    fn is_stage(&self, stage: Stage) -> bool {
        self.declared.stage == stage
    }

    /// Whether the shader has a tile to read and write.
    fn has_tile(&self) -> bool {
        matches!(self.declared.stage, Stage::Fragment | Stage::Blend)
    }
}
