//! Runs decoded code for a batch, and decides which of its threads go next.
//!
//! Midgard has no warps: each thread has its own program counter. Here the threads that are
//! furthest behind run first, so that those which parted at a branch meet again after it.

mod file;
mod global;
mod local;
mod memory;
mod start;
mod units;
mod writeout;

use smallvec::SmallVec;

use self::file::File;
use self::local::Shared;
use super::ops::{Block, BlockId, END, Exit, Register, Step, Test, Word};
use super::{Counts, Io, LANES, Launch, Mask, POISON, Quads, Row, Vec4, lanes_of};
use crate::fault::{Fault, Result, require};
use crate::planted::{self, Defect};

/// One thread cannot run this many bundles within the kernel's time limit, even at 800 MHz with
/// a bundle leaving the deep pipeline every 12 cycles.
const BUNDLE_LIMIT: u64 = 1 << 25;

/// After this many backward branches, a loop may be waiting for a thread that is not running.
const PATIENCE: u32 = 256;

/// Threads, by the block that they run next.
#[derive(Default)]
struct Queue(SmallVec<[(BlockId, Mask); 8]>);

impl Queue {
    fn push(&mut self, block: BlockId, lanes: Mask) {
        match self.0.binary_search_by(|(other, _)| block.cmp(other)) {
            Ok(index) => self.0[index].1 |= lanes,
            Err(index) => self.0.insert(index, (block, lanes)),
        }
    }

    /// The threads at the lowest address.
    fn pop(&mut self) -> Option<(BlockId, Mask)> {
        self.0.pop()
    }

    fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

/// Up to [`LANES`] threads of one launch.
pub(super) struct Batch<'a> {
    launch: &'a Launch<'a>,
    file: File,
    /// The threads that have not ended, and those among them that run the current block.
    alive: Mask,
    active: Mask,
    ready: Queue,
    /// Threads that have made way for the others.
    yielded: Queue,
    at_barrier: Queue,
    /// Which of the workgroups that run together each lane belongs to.
    workgroup: [u8; LANES],
    helpers: Mask,
    discarded: Mask,
    tile: writeout::TileState,
    counts: Counts,
    bundles: u64,
    backward_branches: u32,
}

/// Every lane of the quads that have a lane in `lanes`.
fn whole_quads(lanes: Mask) -> Mask {
    let pairs = lanes | lanes >> 1;
    ((pairs | pairs >> 2) & 0x1111_1111_1111_1111) * 0xf
}

/// The lanes in which `row` holds `value`.
fn lanes_equal(row: &Row, value: u32) -> Mask {
    let bytes: [u8; LANES] = std::array::from_fn(|lane| u8::from(row[lane] == value));
    // The product gathers the low bits of eight bytes in its top byte.
    let gather = |bytes: &[u8; 8]| u64::from_le_bytes(*bytes).wrapping_mul(0x0102_0408_1020_4080);
    bytes.as_chunks().0.iter().rev().fold(0, |mask, bytes| mask << 8 | gather(bytes) >> 56)
}

impl<'a> Batch<'a> {
    pub(super) fn new(launch: &'a Launch<'a>, lanes: Mask) -> Self {
        let mut batch = Self {
            launch,
            file: File::take(launch),
            alive: lanes,
            active: 0,
            ready: Queue::default(),
            yielded: Queue::default(),
            at_barrier: Queue::default(),
            workgroup: [0; LANES],
            helpers: 0,
            discarded: 0,
            tile: writeout::TileState::default(),
            counts: Counts::default(),
            bundles: 0,
            backward_branches: 0,
        };
        batch.send(lanes, if launch.program.code.blocks.is_empty() { END } else { 0 });
        batch
    }

    pub(super) fn of_fragments(launch: &'a Launch<'a>, quads: Quads) -> Result<Self> {
        require!(
            quads.helpers || !launch.program.behaviour.needs_helpers,
            11,
            "the shader takes derivatives, but the state's barrier bit is clear"
        );
        let lanes = if quads.helpers { whole_quads(quads.covered) } else { quads.covered };
        let mut batch = Self::new(launch, lanes);
        batch.helpers = lanes & !quads.covered;
        batch.tile.contended = quads.contended;
        Ok(batch)
    }

    pub(super) fn of_blends(
        launch: &'a Launch<'a>,
        lanes: Mask,
        colour: &Vec4,
        second: &Vec4,
    ) -> Self {
        let mut batch = Self::new(launch, lanes);
        for component in 0..4 {
            batch.preload(Register::Work(0).word(component), &colour[component]);
            batch.preload(Register::Work(2).word(component), &second[component]);
        }
        batch.preload(Register::Work(1).word(3), &[writeout::BLEND_RETURN; LANES]);
        batch.tile.ready = lanes;
        batch
    }

    pub(super) fn preload(&mut self, word: Word, value: &Row) {
        self.file.write(word, value);
    }

    pub(super) fn set_workgroup(&mut self, lane: usize, index: usize) {
        self.workgroup[lane] = index as u8;
    }

    pub(super) fn counts(&self) -> Counts {
        self.counts
    }

    pub(super) fn discarded(&self) -> Mask {
        self.discarded
    }

    pub(super) fn run_alone(&mut self, io: &mut dyn Io) -> Result<()> {
        Self::run_together(std::slice::from_mut(self), io, &mut Shared::default())
    }

    /// Runs every thread to its end. A barrier opens once no thread can do anything else, so one
    /// that has ended is not waited for.
    pub(super) fn run_together(
        batches: &mut [Self],
        io: &mut dyn Io,
        shared: &mut Shared,
    ) -> Result<()> {
        while batches.iter().any(|batch| batch.alive != 0) {
            for batch in &mut *batches {
                batch.run_ready(io, shared)?;
            }
            let any_yielded = batches.iter().any(|batch| !batch.yielded.is_empty());
            for batch in &mut *batches {
                let woken = if any_yielded { &mut batch.yielded } else { &mut batch.at_barrier };
                std::mem::swap(&mut batch.ready, woken);
            }
        }
        Ok(())
    }

    fn run_ready(&mut self, io: &mut dyn Io, shared: &mut Shared) -> Result<()> {
        let blocks = &self.launch.program.code.blocks;
        let mut results = [[POISON; LANES]; 4];
        let mut write_mask = None;
        self.file.set_mask(write_mask);
        while let Some((id, lanes)) = self.ready.pop() {
            self.active = lanes & self.alive;
            if self.active == 0 {
                continue;
            }
            let wanted = (self.active != self.alive).then_some(self.active);
            if std::mem::replace(&mut write_mask, wanted) != wanted {
                self.file.set_mask(wanted);
            }
            let block = &blocks[id as usize];
            self.count(block)?;
            if !self.launch.stale.is_empty() {
                self.check_uniforms(block).map_err(|fault| fault.at(block.exit_address))?;
            }
            for step in &block.steps {
                match step {
                    Step::Lanewise { kernel, sources, dest } => {
                        self.file.apply(*kernel, *sources, *dest)
                    }
                    Step::Request(request) => self.request(request, io, shared, &mut results)?,
                }
            }
            self.leave(id, block, io).map_err(|fault| fault.at(block.exit_address))?;
        }
        Ok(())
    }

    #[cold]
    fn check_uniforms(&self, block: &Block) -> Result<()> {
        let Launch { stale, uniforms_at, .. } = *self.launch;
        let mut reads = block.uniforms.iter();
        reads
            .try_for_each(|&(index, bytes)| stale.check(uniforms_at + 16 * u64::from(index), bytes))
    }

    fn count(&mut self, block: &Block) -> Result<()> {
        let Counts { arithmetic, load_store, texture, accesses, memory_bytes, longest_thread } =
            block.counts;
        let threads = u64::from(self.active.count_ones());
        self.counts += Counts {
            arithmetic: arithmetic * threads,
            load_store: load_store * threads,
            texture: texture * threads,
            accesses: accesses * threads,
            memory_bytes: memory_bytes * threads,
            longest_thread: self.counts.longest_thread + longest_thread,
        };
        self.bundles += arithmetic + load_store + texture;
        if self.bundles > BUNDLE_LIMIT {
            let message = format!("a shader is still running after {BUNDLE_LIMIT} bundles");
            return Err(Fault::timeout(message).at(block.exit_address));
        }
        Ok(())
    }

    fn leave(&mut self, id: BlockId, block: &Block, io: &mut dyn Io) -> Result<()> {
        let mut lanes = self.active;
        match block.exit {
            Exit::Continue => {}
            Exit::Branch { test, target } => {
                let taken = self.passing(test);
                lanes &= !taken;
                if target <= id && taken != 0 {
                    self.repeat(taken, target);
                } else {
                    self.send(taken, target);
                }
            }
            Exit::Discard(test) => {
                let taken = self.passing(test);
                self.discarded |= taken;
                self.end(taken);
            }
            Exit::WaitForTile => self.tile.ready |= lanes,
            Exit::Writeout { retry, .. } if self.tile.fails(lanes) => {
                let next = if planted::is(Defect::WriteoutNotRetried) { END } else { retry };
                self.send(std::mem::take(&mut lanes), next);
            }
            Exit::Writeout { state, .. } => self.write_out(state, block, io)?,
            Exit::EndHelpers => self.end(lanes & self.helpers),
            Exit::Barrier if block.next == END => {}
            Exit::Barrier => self.at_barrier.push(block.next, std::mem::take(&mut lanes)),
        }
        self.send(lanes, block.next);
        Ok(())
    }

    /// Only 0 and !0 are known to be conditions; here anything but !0 is false.
    fn passing(&self, test: Test) -> Mask {
        match test {
            Test::Always => self.active,
            Test::True(word) => self.active & lanes_equal(self.file.row(word), u32::MAX),
            Test::False(word) => self.active & !lanes_equal(self.file.row(word), u32::MAX),
        }
    }

    fn send(&mut self, lanes: Mask, block: BlockId) {
        if block == END {
            self.end(lanes);
        } else if lanes != 0 {
            self.ready.push(block, lanes);
        }
    }

    /// Takes a backward branch. Threads that spin on an atomic make way for the lock's holder,
    /// and helpers, which may loop on poison, for the threads that they help.
    fn repeat(&mut self, lanes: Mask, block: BlockId) {
        self.backward_branches = self.backward_branches.wrapping_add(1);
        let behaviour = &self.launch.program.behaviour;
        let may_starve_others =
            lanes & !self.helpers == 0 || behaviour.has_atomics && !behaviour.needs_helpers;
        if may_starve_others && self.backward_branches >= PATIENCE {
            self.backward_branches = 0;
            self.yielded.push(block, lanes);
        } else {
            self.ready.push(block, lanes);
        }
    }

    /// Ends threads, and with them the helpers that have nobody left to help.
    fn end(&mut self, lanes: Mask) {
        self.alive &= !lanes;
        self.alive &= !self.helpers | whole_quads(self.alive & !self.helpers);
    }
}

impl Drop for Batch<'_> {
    fn drop(&mut self) {
        self.file.release();
    }
}

/// Splits `lanes` into sets that agree on every row of `keys`, each with one of its lanes.
fn split_by<'r>(keys: &'r [&'r Row], mut lanes: Mask) -> impl Iterator<Item = (usize, Mask)> + 'r {
    std::iter::from_fn(move || {
        let first = lanes_of(lanes).next()?;
        let same = keys.iter().fold(lanes, |same, key| same & lanes_equal(key, key[first]));
        lanes &= !same;
        Some((first, same))
    })
}
