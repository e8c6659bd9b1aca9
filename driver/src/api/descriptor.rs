//! Descriptor sets, and the writes and copies that update them.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use super::{Buffer, ImageView};
use crate::pipe::{self, BindingDesc, BufferView, Sampler, SetLayout};

/// The new contents of one descriptor.
pub enum DescriptorWrite<'a> {
    Buffer {
        buffer: &'a Buffer,
        offset: u64,
        size: u64,
    },
    TexelBuffer(&'a BufferView),
    /// What is `None` stays as it is.
    Image {
        view: Option<&'a ImageView>,
        sampler: Option<&'a Sampler>,
    },
}

pub struct DescriptorSet {
    layout: Arc<SetLayout>,
    set: Mutex<pipe::DescriptorSet>,
}

impl DescriptorSet {
    pub fn new(layout: &Arc<SetLayout>) -> Self {
        Self { layout: layout.clone(), set: Mutex::new(pipe::DescriptorSet::new(layout)) }
    }

    pub(super) fn lock(&self) -> MutexGuard<'_, pipe::DescriptorSet> {
        self.set.lock().unwrap_or_else(PoisonError::into_inner)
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
        for (descriptor, write) in
            self.lock().descriptors_mut(binding, element).iter_mut().zip(writes)
        {
            match write {
                DescriptorWrite::Buffer { buffer, offset, size } => {
                    descriptor.buffer = buffer.range(offset, size);
                }
                DescriptorWrite::TexelBuffer(view) => descriptor.view = view.descriptor(),
                DescriptorWrite::Image { view, sampler } => {
                    descriptor.view = view.map_or(descriptor.view, |view| view.0.descriptor());
                    descriptor.sampler = sampler.copied().unwrap_or(descriptor.sampler);
                }
            }
        }
    }

    /// Copies `count` descriptors between two `(binding, element)` places. `source` may be this set.
    pub fn copy(&self, to: (u32, u32), source: &Self, from: (u32, u32), count: u32) {
        let copied = source.lock().descriptors(from.0, from.1)[..count as usize].to_vec();
        let keep_samplers = self.has_immutable_samplers(to.0, to.1);
        for (descriptor, new) in self.lock().descriptors_mut(to.0, to.1).iter_mut().zip(copied) {
            let sampler = if keep_samplers { descriptor.sampler } else { new.sampler };
            *descriptor = pipe::Descriptor { sampler, ..new };
        }
    }
}
