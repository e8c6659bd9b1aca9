//! Descriptor set layouts, pools and sets, and push constants.

use std::ffi::c_void;

use ash::{prelude::VkResult, vk};
use embla_driver::api::{
    Buffer, CommandBuffer, DescriptorSet, DescriptorWrite, ImageView, PipelineLayout,
};
use embla_driver::pipe::{BindingDesc, BufferView, Sampler, SetLayout};

use super::Device;
use crate::ffi::{Array, Callbacks, In, Members, Object, Out, OutArray, Parent, bytes, slice};

type Type = vk::DescriptorType;

fn has_sampler(ty: Type) -> bool {
    matches!(ty, Type::SAMPLER | Type::COMBINED_IMAGE_SAMPLER)
}

pub(crate) fn create_layout(
    device: Parent<Device>,
    info: In<vk::DescriptorSetLayoutCreateInfo>,
    callbacks: Callbacks,
    out: Out<vk::DescriptorSetLayout>,
) -> VkResult<()> {
    let binding = |it: &vk::DescriptorSetLayoutBinding| {
        // Other types ignore the pointer, so it may be anything.
        let samplers = if has_sampler(it.descriptor_type) { it.descriptor_count } else { 0 };
        // SAFETY: valid usage.
        let immutable_samplers = unsafe {
            slice(it.p_immutable_samplers, samplers)
                .iter()
                .map(|&it| *Sampler::borrow(it))
                .collect()
        };
        let (binding, ty, count) = (it.binding, it.descriptor_type, it.descriptor_count);
        BindingDesc { binding, ty, count, immutable_samplers }
    };
    // SAFETY: valid usage.
    let bindings = unsafe { slice(info.p_bindings, info.binding_count) };
    device.create(SetLayout::new(bindings.iter().map(binding).collect()), callbacks, out)
}

/// Descriptors live on the heap, so a pool runs out only of sets.
pub(crate) struct Pool {
    sets: Members<DescriptorSet>,
    max_sets: usize,
}

pub(crate) fn create_pool(
    device: Parent<Device>,
    info: In<vk::DescriptorPoolCreateInfo>,
    callbacks: Callbacks,
    out: Out<vk::DescriptorPool>,
) -> VkResult<()> {
    let sets = Members::new(device.allocator(callbacks));
    device.create(Pool { sets, max_sets: info.max_sets as usize }, callbacks, out)
}

pub(crate) fn reset_pool(
    _: &Device,
    pool: &mut Pool,
    _: vk::DescriptorPoolResetFlags,
) -> VkResult<()> {
    pool.sets.clear();
    Ok(())
}

pub(crate) fn allocate_sets(
    _: &Device,
    info: In<vk::DescriptorSetAllocateInfo>,
    out: OutArray<vk::DescriptorSet>,
) -> VkResult<()> {
    // SAFETY: valid usage, by which the pool is ours alone and `out` has an element for each set.
    unsafe {
        let pool = Pool::borrow_mut(info.descriptor_pool);
        let layouts = slice(info.p_set_layouts, info.descriptor_set_count);
        let fits = pool.sets.len() + layouts.len() <= pool.max_sets;
        let set = |&layout| match fits {
            true => Ok(DescriptorSet::new(Object::borrow(layout))),
            false => Err(vk::Result::ERROR_OUT_OF_POOL_MEMORY),
        };
        pool.sets.add(layouts.iter().map(set), out)
    }
}

pub(crate) fn free_sets(
    _: &Device,
    pool: &mut Pool,
    count: u32,
    sets: Array<vk::DescriptorSet>,
) -> VkResult<()> {
    // SAFETY: valid usage.
    pool.sets.remove(unsafe { sets.take(count) });
    Ok(())
}

pub(crate) fn update_sets(
    _: &Device,
    write_count: u32,
    writes: Array<vk::WriteDescriptorSet>,
    copy_count: u32,
    copies: Array<vk::CopyDescriptorSet>,
) {
    // SAFETY: valid usage.
    unsafe {
        for write in writes.take(write_count) {
            let (first, stride) = match write.descriptor_type {
                Type::UNIFORM_TEXEL_BUFFER | Type::STORAGE_TEXEL_BUFFER => {
                    untyped(write.p_texel_buffer_view)
                }
                ty if is_buffer(ty) => untyped(write.p_buffer_info),
                _ => untyped(write.p_image_info),
            };
            let entry = vk::DescriptorUpdateTemplateEntry {
                dst_binding: write.dst_binding,
                dst_array_element: write.dst_array_element,
                descriptor_count: write.descriptor_count,
                descriptor_type: write.descriptor_type,
                offset: 0,
                stride,
            };
            apply(DescriptorSet::borrow(write.dst_set), &entry, first);
        }
        for copy in copies.take(copy_count) {
            DescriptorSet::borrow(copy.dst_set).copy(
                (copy.dst_binding, copy.dst_array_element),
                DescriptorSet::borrow(copy.src_set),
                (copy.src_binding, copy.src_array_element),
                copy.descriptor_count,
            );
        }
    }
}

fn untyped<T>(array: *const T) -> (*const c_void, usize) {
    (array.cast(), size_of::<T>())
}

fn is_buffer(ty: Type) -> bool {
    matches!(
        ty,
        Type::UNIFORM_BUFFER
            | Type::STORAGE_BUFFER
            | Type::UNIFORM_BUFFER_DYNAMIC
            | Type::STORAGE_BUFFER_DYNAMIC
    )
}

/// Writes descriptors from the application's structures, which `entry` finds in `data`.
///
/// # Safety
/// The structures must be readable, and the handles in them live unless Vulkan ignores them.
unsafe fn apply(
    set: &DescriptorSet,
    entry: &vk::DescriptorUpdateTemplateEntry,
    data: *const c_void,
) {
    let (binding, element, ty) =
        (entry.dst_binding, entry.dst_array_element, entry.descriptor_type);
    let takes_sampler = has_sampler(ty) && !set.has_immutable_samplers(binding, element);
    // SAFETY: the caller's promise.
    let decode = |index| unsafe {
        let at = data.byte_add(entry.offset + index * entry.stride);
        if matches!(ty, Type::UNIFORM_TEXEL_BUFFER | Type::STORAGE_TEXEL_BUFFER) {
            DescriptorWrite::TexelBuffer(BufferView::borrow(
                at.cast::<vk::BufferView>().read_unaligned(),
            ))
        } else if is_buffer(ty) {
            let info = at.cast::<vk::DescriptorBufferInfo>().read_unaligned();
            let buffer = Buffer::borrow(info.buffer);
            DescriptorWrite::Buffer { buffer, offset: info.offset, size: info.range }
        } else {
            let info = at.cast::<vk::DescriptorImageInfo>().read_unaligned();
            DescriptorWrite::Image {
                view: (ty != Type::SAMPLER).then(|| ImageView::borrow(info.image_view)),
                sampler: takes_sampler.then(|| Sampler::borrow(info.sampler)),
            }
        }
    };
    set.write(binding, element, (0..entry.descriptor_count as usize).map(decode));
}

pub(crate) fn cmd_bind_sets(
    commands: &mut CommandBuffer,
    point: vk::PipelineBindPoint,
    _: &PipelineLayout,
    first: u32,
    count: u32,
    sets: Array<vk::DescriptorSet>,
    offset_count: u32,
    offsets: Array<u32>,
) {
    // SAFETY: valid usage.
    let (sets, offsets) = unsafe { (sets.objects(count), offsets.take(offset_count)) };
    commands.bind_descriptor_sets(point, first, &sets, offsets);
}

pub(crate) fn cmd_push_constants(
    commands: &mut CommandBuffer,
    _: &PipelineLayout,
    _: vk::ShaderStageFlags,
    offset: u32,
    size: u32,
    values: *const c_void,
) {
    // SAFETY: valid usage.
    commands.recorder().push_constants(offset, unsafe { bytes(values, size as usize) });
}
