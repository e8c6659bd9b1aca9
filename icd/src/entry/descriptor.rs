//! Descriptor set layouts, pools and sets, and push constants.

use std::ffi::c_void;

use ash::{prelude::VkResult, vk};
use embla_driver::api::{
    BindingDesc, CommandBuffer, DescriptorSet, PipelineLayout, Sampler, SetLayout,
};

use super::Device;
use crate::ffi::{
    Array, Callbacks, In, InOut, Members, Object, Out, OutArray, Parent, bytes, find_mut, slice,
};

type Type = vk::DescriptorType;

pub(super) fn has_sampler(ty: Type) -> bool {
    matches!(ty, Type::SAMPLER | Type::COMBINED_IMAGE_SAMPLER)
}

pub(crate) fn create_layout(
    device: Parent<Device>,
    info: In<vk::DescriptorSetLayoutCreateInfo>,
    callbacks: Callbacks,
    out: Out<vk::DescriptorSetLayout>,
) -> VkResult<()> {
    // SAFETY: valid usage.
    let bindings = unsafe { bindings(&info) };
    if !SetLayout::supports(&bindings) {
        return Err(vk::Result::ERROR_OUT_OF_HOST_MEMORY);
    }
    device.create(SetLayout::new(bindings), callbacks, out)
}

/// # Safety
/// `info` must follow valid usage.
unsafe fn bindings(info: &vk::DescriptorSetLayoutCreateInfo) -> Vec<BindingDesc> {
    let binding = |it: &vk::DescriptorSetLayoutBinding| {
        // Other types ignore the pointer, so it may be anything.
        let samplers = if has_sampler(it.descriptor_type) { it.descriptor_count } else { 0 };
        // SAFETY: for these types the pointer is null, or leads to a live sampler for each element.
        let immutable_samplers = unsafe {
            slice(it.p_immutable_samplers, samplers)
                .iter()
                .map(|&it| *Sampler::borrow(it))
                .collect()
        };
        let (binding, ty, count) = (it.binding, it.descriptor_type, it.descriptor_count);
        BindingDesc { binding, ty, count, immutable_samplers }
    };
    // SAFETY: `binding_count` is the length of the array.
    unsafe { slice(info.p_bindings, info.binding_count) }.iter().map(binding).collect()
}

pub(crate) fn get_layout_support(
    _: &Device,
    info: In<vk::DescriptorSetLayoutCreateInfo>,
    mut out: InOut<vk::DescriptorSetLayoutSupport>,
) {
    // SAFETY: valid usage.
    out.supported = SetLayout::supports(&unsafe { bindings(&info) }).into();
    // SAFETY: valid usage.
    let variable =
        unsafe { find_mut::<vk::DescriptorSetVariableDescriptorCountLayoutSupport>(out.p_next) };
    if let Some(variable) = variable {
        variable.max_variable_descriptor_count = 0;
    }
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
    device: &Device,
    info: In<vk::DescriptorSetAllocateInfo>,
    out: OutArray<vk::DescriptorSet>,
) -> VkResult<()> {
    // SAFETY: valid usage, by which the pool is ours alone and `out` has an element for each set.
    unsafe {
        let pool = Pool::borrow_mut(info.descriptor_pool);
        let layouts = slice(info.p_set_layouts, info.descriptor_set_count);
        let fits = pool.sets.len() + layouts.len() <= pool.max_sets;
        let set = |&layout| match fits {
            true => DescriptorSet::new(device, Object::borrow(layout)),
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
    commands.bind_descriptor_sets(point, first, sets, offsets);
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
    commands.push_constants(offset, unsafe { bytes(values, size as usize) });
}
