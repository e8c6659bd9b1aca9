//! Descriptor sets, which stay on the CPU: the hardware has only flat tables for each stage, and
//! a draw fills those with the descriptors that its shaders use.

use std::sync::{Arc, LazyLock};

use ash::vk;
use embla_compiler::abi;

use super::memory::GpuRange;
use super::sampler::Sampler;
use super::view::ViewDescriptor;
use crate::error::{Error, Result};

/// One array element of a binding. Its type says which fields count.
#[derive(Clone, Copy, Debug, Default)]
pub struct Descriptor {
    pub buffer: GpuRange,
    pub view: ViewDescriptor,
    pub sampler: Sampler,
}

impl Descriptor {
    #[cold]
    pub(crate) fn null() -> &'static Self {
        static NULL: LazyLock<Descriptor> = LazyLock::new(Descriptor::default);
        &NULL
    }

    /// It has been given no buffer and no view.
    fn is_null(&self) -> bool {
        self.buffer.size == 0 && self.view.is_null()
    }
}

#[derive(Clone, Debug)]
pub struct BindingDesc {
    pub binding: u32,
    pub ty: vk::DescriptorType,
    /// Of an inline uniform block, its bytes.
    pub count: u32,
    /// Empty, or `count` samplers.
    pub immutable_samplers: Vec<Sampler>,
}

impl BindingDesc {
    pub(crate) fn is_inline_block(&self) -> bool {
        self.ty == vk::DescriptorType::INLINE_UNIFORM_BLOCK
    }

    /// An inline uniform block takes one, as a uniform buffer whose memory the set's owner keeps.
    fn descriptor_count(&self) -> u32 {
        if self.is_inline_block() { self.count.min(1) } else { self.count }
    }

    fn is_dynamic(&self) -> bool {
        use vk::DescriptorType as Type;
        matches!(self.ty, Type::UNIFORM_BUFFER_DYNAMIC | Type::STORAGE_BUFFER_DYNAMIC)
    }
}

/// Counts of the descriptors, and of the dynamic ones among them.
#[derive(Clone, Copy, Default)]
struct Counts {
    all: u32,
    dynamic: u32,
}

pub struct SetLayout {
    bindings: Vec<BindingDesc>,
    /// What comes before each binding.
    starts: Vec<Counts>,
    total: Counts,
}

impl SetLayout {
    /// Far more than a pipeline can use. A write may have to copy a set and cannot fail, so sets
    /// must stay small beside the process's memory.
    const MAX_DESCRIPTORS: u64 = 1 << 16;

    pub fn supports(bindings: &[BindingDesc]) -> bool {
        let counts = bindings.iter().map(|desc| u64::from(desc.descriptor_count()));
        counts.sum::<u64>() <= Self::MAX_DESCRIPTORS
    }

    /// The bindings may come in any order.
    pub fn new(mut bindings: Vec<BindingDesc>) -> Arc<Self> {
        bindings.sort_by_key(|desc| desc.binding);
        let (mut starts, mut total) = (Vec::new(), Counts::default());
        for desc in &bindings {
            starts.push(total);
            total.all += desc.descriptor_count();
            total.dynamic += if desc.is_dynamic() { desc.count } else { 0 };
        }
        Arc::new(Self { bindings, starts, total })
    }

    /// Sorted by number.
    pub(crate) fn bindings(&self) -> &[BindingDesc] {
        &self.bindings
    }

    pub(crate) fn binding(&self, number: u32) -> Option<&BindingDesc> {
        self.find(number).map(|(desc, _)| desc)
    }

    /// How many dynamic offsets a set takes.
    pub(crate) fn dynamic_count(&self) -> usize {
        self.total.dynamic as usize
    }

    fn find(&self, number: u32) -> Option<(&BindingDesc, Counts)> {
        let nth = self.bindings.binary_search_by_key(&number, |desc| desc.binding).ok()?;
        Some((&self.bindings[nth], self.starts[nth]))
    }

    fn index(&self, binding: u32, element: u32) -> usize {
        let index = self.find(binding).map_or(u32::MAX, |(_, start)| start.all + element);
        index.min(self.total.all) as usize
    }
}

/// A set's descriptors. Cloning is cheap, and a write never disturbs a clone.
#[derive(Clone)]
pub struct DescriptorSet {
    layout: Arc<SetLayout>,
    pub(crate) descriptors: Arc<[Descriptor]>,
    /// How many are null, not counting mere samplers.
    nulls: u32,
}

impl DescriptorSet {
    /// Immutable samplers are filled in; the caller leaves them alone.
    pub fn new(layout: &Arc<SetLayout>) -> Self {
        let descriptors = std::iter::repeat_n(*Descriptor::null(), layout.total.all as usize);
        let counted = layout.bindings.iter().filter(|desc| desc.ty != vk::DescriptorType::SAMPLER);
        let nulls = counted.map(BindingDesc::descriptor_count).sum();
        let mut set =
            Self { layout: Arc::clone(layout), descriptors: descriptors.collect(), nulls };
        for desc in layout.bindings.iter().filter(|desc| !desc.immutable_samplers.is_empty()) {
            set.update((desc.binding, 0), &desc.immutable_samplers, |it, new| it.sampler = *new);
        }
        set
    }

    pub fn layout(&self) -> &Arc<SetLayout> {
        &self.layout
    }

    /// From this element to the end of the set, so that updates run on into the next bindings.
    pub(crate) fn descriptors(&self, binding: u32, element: u32) -> &[Descriptor] {
        &self.descriptors[self.layout.index(binding, element)..]
    }

    /// Changes one descriptor for each of `items`, from a binding's element on.
    pub fn update<T>(
        &mut self,
        (binding, element): (u32, u32),
        items: impl IntoIterator<Item = T>,
        change: impl Fn(&mut Descriptor, T),
    ) {
        let rest = &mut Arc::make_mut(&mut self.descriptors)[self.layout.index(binding, element)..];
        for (descriptor, item) in rest.iter_mut().zip(items) {
            let was_null = descriptor.is_null();
            change(descriptor, item);
            let gained = i32::from(descriptor.is_null()) - i32::from(was_null);
            self.nulls = self.nulls.wrapping_add_signed(gained);
        }
    }

    pub(crate) fn has_nulls(&self) -> bool {
        self.nulls != 0
    }
}

/// Where a draw finds a descriptor among the bound sets. An index past the end finds none.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Slot {
    pub(crate) set: u32,
    pub(crate) index: u32,
    /// Among the set's dynamic offsets.
    pub(crate) dynamic: u32,
}

impl Slot {
    pub(crate) const NONE: Self = Self { set: 0, index: u32::MAX, dynamic: u32::MAX };

    pub(crate) fn find(sets: &[Arc<SetLayout>], wanted: abi::Descriptor) -> Result<Self> {
        let abi::Descriptor { set, binding, element } = wanted;
        let found = sets.get(set as usize).and_then(|layout| layout.find(binding));
        let (desc, start) = found.ok_or_else(|| {
            Error::Compile(format!("it uses set {set}, binding {binding}, which the layout lacks"))
        })?;
        if element >= desc.descriptor_count() {
            return Ok(Self::NONE);
        }
        let dynamic = if desc.is_dynamic() { start.dynamic + element } else { u32::MAX };
        Ok(Self { set, index: start.all + element, dynamic })
    }
}
