//! Descriptor sets, and the writes and copies that update them.

use std::ops::Range;
use std::sync::{Arc, Mutex, MutexGuard};

use ash::prelude::VkResult;

use super::{BindingDesc, Buffer, BufferView, Device, ImageView, Sampler, SetLayout};
use crate::lock;
use crate::resource::{self, Block, GpuRange};

/// The new contents of one descriptor. A buffer or a view that is `None` makes it a null one.
pub enum DescriptorWrite<'a> {
    Buffer {
        buffer: Option<&'a Buffer>,
        offset: u64,
        size: u64,
    },
    TexelBuffer(Option<&'a BufferView>),
    /// A sampler that is `None` stays as it is.
    Image {
        view: Option<&'a ImageView>,
        sampler: Option<&'a Sampler>,
    },
}

pub struct DescriptorSet {
    layout: Arc<SetLayout>,
    set: Mutex<resource::DescriptorSet>,
    /// The memory of each inline uniform block, with its binding and size, in order.
    inline_blocks: Vec<(u32, usize, Mutex<Block>)>,
}

impl DescriptorSet {
    /// A layout for push descriptors has no inline uniform blocks.
    pub(super) fn for_pushes(layout: &Arc<SetLayout>) -> Self {
        let set = Mutex::new(resource::DescriptorSet::new(layout));
        Self { layout: layout.clone(), set, inline_blocks: Vec::new() }
    }

    pub fn new(device: &Device, layout: &Arc<SetLayout>) -> VkResult<Self> {
        let mut set = Self::for_pushes(layout);
        for desc in layout.bindings().iter().filter(|it| it.is_inline_block() && it.count > 0) {
            let size = u64::from(desc.count);
            let block = device.inner.pools.data.alloc(size + resource::SLACK)?;
            let range = GpuRange { va: block.va(), size };
            set.lock().update((desc.binding, 0), [range], |it, range| it.buffer = range);
            set.inline_blocks.push((desc.binding, size as usize, Mutex::new(block)));
        }
        Ok(set)
    }

    #[inline]
    pub(super) fn lock(&self) -> MutexGuard<'_, resource::DescriptorSet> {
        lock(&self.set)
    }

    /// Immutable samplers cannot be compared, so layouts that have any must be the same object.
    pub(super) fn is_compatible_with(&self, layout: &Arc<SetLayout>) -> bool {
        let (ours, theirs) = (self.layout.bindings(), layout.bindings());
        let same = |(a, b): (&BindingDesc, &BindingDesc)| {
            (a.binding, a.ty, a.count) == (b.binding, b.ty, b.count)
                && a.immutable_samplers.is_empty()
                && b.immutable_samplers.is_empty()
        };
        Arc::ptr_eq(&self.layout, layout)
            || ours.len() == theirs.len() && ours.iter().zip(theirs).all(same)
    }

    /// Whether an update that starts at this element must leave the samplers alone. The element
    /// may lie beyond its binding, in one that follows.
    pub fn has_immutable_samplers(&self, binding: u32, mut element: u32) -> bool {
        let bindings = self.layout.bindings();
        for candidate in &bindings[bindings.partition_point(|other| other.binding < binding)..] {
            match element.checked_sub(candidate.count) {
                Some(rest) => element = rest,
                None => return !candidate.immutable_samplers.is_empty(),
            }
        }
        false
    }

    pub fn write<'a>(
        &self,
        binding: u32,
        element: u32,
        writes: impl Iterator<Item = DescriptorWrite<'a>>,
    ) {
        self.lock().update((binding, element), writes, |descriptor, write| match write {
            DescriptorWrite::Buffer { buffer, offset, size } => {
                descriptor.buffer = buffer.map(|it| it.range(offset, size)).unwrap_or_default();
            }
            DescriptorWrite::TexelBuffer(view) => {
                descriptor.view = view.map(BufferView::descriptor).unwrap_or_default();
            }
            DescriptorWrite::Image { view, sampler } => {
                descriptor.view = view.map(|view| view.0.descriptor()).unwrap_or_default();
                descriptor.sampler = sampler.copied().unwrap_or(descriptor.sampler);
            }
        });
    }

    /// Writes to inline uniform blocks, which no pending work may be reading.
    pub fn write_inline(&self, binding: u32, offset: u32, bytes: &[u8]) {
        for (block, at, piece) in self.inline_pieces(binding, offset, bytes.len()) {
            lock(block).write(at, &bytes[piece]);
        }
    }

    /// Splits `length` bytes among the blocks that they run through: each block, the offset in it,
    /// and its share of the bytes.
    fn inline_pieces(
        &self,
        binding: u32,
        offset: u32,
        length: usize,
    ) -> Vec<(&Mutex<Block>, u32, Range<usize>)> {
        let (mut pieces, mut skip, mut done) = (Vec::new(), offset as usize, 0);
        for (_, size, block) in self.inline_blocks.iter().filter(|block| block.0 >= binding) {
            let share = size.saturating_sub(skip).min(length - done);
            if share > 0 {
                pieces.push((block, skip as u32, done..done + share));
            }
            (skip, done) = (skip.saturating_sub(*size), done + share);
        }
        pieces
    }

    /// Copies `count` descriptors between two `(binding, element)` places. `source` may be this set.
    pub fn copy(&self, to: (u32, u32), source: &Self, from: (u32, u32), count: u32) {
        if self.layout.binding(to.0).is_some_and(BindingDesc::is_inline_block) {
            let mut bytes = vec![0; count as usize];
            for (block, at, piece) in source.inline_pieces(from.0, from.1, bytes.len()) {
                lock(block).read(at, &mut bytes[piece]);
            }
            return self.write_inline(to.0, to.1, &bytes);
        }
        let copied = source.lock().descriptors(from.0, from.1)[..count as usize].to_vec();
        let keep_samplers = self.has_immutable_samplers(to.0, to.1);
        self.lock().update(to, copied, |descriptor, new| {
            let sampler = if keep_samplers { descriptor.sampler } else { new.sampler };
            *descriptor = resource::Descriptor { sampler, ..new };
        });
    }
}
