//! The ways to write descriptors: directly, through a template, and pushed in a command buffer.

use std::ffi::c_void;

use ash::{prelude::VkResult, vk};
use embla_driver::api::{
    Buffer, BufferView, CommandBuffer, DescriptorSet, DescriptorWrite, ImageView, PipelineLayout,
    Sampler,
};

use super::descriptor::has_sampler;
use super::{Device, bind_points};
use crate::ffi::{Array, Callbacks, Count, In, Object, Out, Parent, bytes};

type Type = vk::DescriptorType;

pub(crate) fn update_sets(
    _: &Device,
    write_count: Count,
    writes: Array<vk::WriteDescriptorSet>,
    copy_count: Count<1>,
    copies: Array<vk::CopyDescriptorSet, 1>,
) {
    for info in writes.take(write_count).each() {
        // SAFETY: `dstSet` is live in this command. Only a push ignores it.
        write(unsafe { DescriptorSet::borrow(info.dst_set) }, info);
    }
    for copy in copies.take(copy_count).each() {
        copy.dst_set().copy(
            (copy.dst_binding, copy.dst_array_element),
            copy.src_set(),
            (copy.src_binding, copy.src_array_element),
            copy.descriptor_count,
        );
    }
}

pub(crate) fn cmd_push(
    commands: &mut CommandBuffer,
    point: vk::PipelineBindPoint,
    layout: &PipelineLayout,
    index: u32,
    count: Count,
    writes: Array<vk::WriteDescriptorSet>,
) {
    commands.push_descriptors(point, layout, index, |set| {
        writes.take(count).each().for_each(|info| write(set, info));
    });
}

pub(crate) fn cmd_push2(commands: &mut CommandBuffer, info: In<vk::PushDescriptorSetInfoKHR>) {
    for point in bind_points(info.stage_flags) {
        commands.push_descriptors(point, info.layout(), info.set, |set| {
            info.p_descriptor_writes().each().for_each(|info| write(set, info));
        });
    }
}

pub(crate) struct Template {
    entries: Vec<vk::DescriptorUpdateTemplateEntry>,
    /// The bind point counts only if the template is pushed.
    point: vk::PipelineBindPoint,
}

pub(crate) fn create_template(
    device: Parent<Device>,
    info: In<vk::DescriptorUpdateTemplateCreateInfo>,
    callbacks: Callbacks,
    out: Out<vk::DescriptorUpdateTemplate>,
) -> VkResult<()> {
    let entries = info.p_descriptor_update_entries().to_vec();
    device.create(Template { entries, point: info.pipeline_bind_point }, callbacks, out)
}

pub(crate) fn update_with_template(
    _: &Device,
    set: &DescriptorSet,
    template: &Template,
    data: *const c_void,
) {
    // SAFETY: `pData` holds valid descriptors where the template's entries say.
    template.entries.iter().for_each(|entry| unsafe { apply(set, entry, data) });
}

pub(crate) fn cmd_push_with_template(
    commands: &mut CommandBuffer,
    template: &Template,
    layout: &PipelineLayout,
    index: u32,
    data: *const c_void,
) {
    commands.push_descriptors(template.point, layout, index, |set| {
        // SAFETY: `pData` holds valid descriptors where the template's entries say.
        template.entries.iter().for_each(|entry| unsafe { apply(set, entry, data) });
    });
}

pub(crate) fn cmd_push_with_template2(
    commands: &mut CommandBuffer,
    info: In<vk::PushDescriptorSetWithTemplateInfoKHR>,
) {
    let (template, layout) = (info.descriptor_update_template(), info.layout());
    cmd_push_with_template(commands, template, layout, info.set, info.p_data);
}

fn write(set: &DescriptorSet, info: In<vk::WriteDescriptorSet>) {
    let (first, stride) = match info.descriptor_type {
        Type::UNIFORM_TEXEL_BUFFER | Type::STORAGE_TEXEL_BUFFER => {
            untyped(info.p_texel_buffer_view)
        }
        Type::INLINE_UNIFORM_BLOCK => {
            let block = info.find::<vk::WriteDescriptorSetInlineUniformBlock>();
            (block.map_or(std::ptr::null(), |block| block.p_data), 1)
        }
        ty if is_buffer(ty) => untyped(info.p_buffer_info),
        _ => untyped(info.p_image_info),
    };
    let entry = vk::DescriptorUpdateTemplateEntry {
        dst_binding: info.dst_binding,
        dst_array_element: info.dst_array_element,
        descriptor_count: info.descriptor_count,
        descriptor_type: info.descriptor_type,
        offset: 0,
        stride,
    };
    // SAFETY: the array that the type selects has `descriptorCount` valid elements.
    unsafe { apply(set, &entry, first) };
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
/// The structures must be readable, and the handles in them live or null unless Vulkan ignores them.
unsafe fn apply(
    set: &DescriptorSet,
    entry: &vk::DescriptorUpdateTemplateEntry,
    data: *const c_void,
) {
    let (binding, element, ty) =
        (entry.dst_binding, entry.dst_array_element, entry.descriptor_type);
    if ty == Type::INLINE_UNIFORM_BLOCK {
        // SAFETY: for an inline block, the entry's count is that of the bytes at its offset.
        let bytes = unsafe { bytes(data.byte_add(entry.offset), entry.descriptor_count as usize) };
        return set.write_inline(binding, element, bytes);
    }
    let takes_sampler = has_sampler(ty) && !set.has_immutable_samplers(binding, element);
    // SAFETY: each structure is where `entry` says, is read unaligned, and has only those handles
    // borrowed that Vulkan does not ignore.
    let decode = |index| unsafe {
        let at = data.byte_add(entry.offset + index * entry.stride);
        if matches!(ty, Type::UNIFORM_TEXEL_BUFFER | Type::STORAGE_TEXEL_BUFFER) {
            DescriptorWrite::TexelBuffer(BufferView::borrow_optional(
                at.cast::<vk::BufferView>().read_unaligned(),
            ))
        } else if is_buffer(ty) {
            let info = at.cast::<vk::DescriptorBufferInfo>().read_unaligned();
            let buffer = Buffer::borrow_optional(info.buffer);
            DescriptorWrite::Buffer { buffer, offset: info.offset, size: info.range }
        } else {
            let info = at.cast::<vk::DescriptorImageInfo>().read_unaligned();
            DescriptorWrite::Image {
                view: (ty != Type::SAMPLER)
                    .then(|| ImageView::borrow_optional(info.image_view))
                    .flatten(),
                // Vulkan wants a sampler even beside a null view, but Zink writes none.
                sampler: takes_sampler.then(|| Sampler::borrow_optional(info.sampler)).flatten(),
            }
        }
    };
    set.write(binding, element, (0..entry.descriptor_count as usize).map(decode));
}
