//! Shader modules, pipeline layouts, caches and pipelines.

use std::ffi::{CStr, c_void};
use std::sync::Arc;

use ash::{prelude::VkResult, vk};
use embla_driver::api::{
    CommandBuffer, Pipeline, PipelineCache, PipelineLayout, ShaderModule, ShaderStage,
};
use embla_driver::pipe::{self, SetLayout};

use super::{Device, graphics_state};
use crate::ffi::{
    Allocator, Array, Callbacks, In, InOut, Object, Out, OutArray, Parent, bytes, slice,
};

pub(crate) fn create_shader_module(
    device: Parent<Device>,
    info: In<vk::ShaderModuleCreateInfo>,
    callbacks: Callbacks,
    out: Out<vk::ShaderModule>,
) -> VkResult<()> {
    // SAFETY: valid usage. Read as bytes, since applications often misalign embedded code.
    let (words, _) = unsafe { bytes(info.p_code.cast(), info.code_size) }.as_chunks();
    let module = ShaderModule(words.iter().copied().map(u32::from_ne_bytes).collect());
    device.create(module, callbacks, out)
}

pub(crate) fn create_layout(
    device: Parent<Device>,
    info: In<vk::PipelineLayoutCreateInfo>,
    callbacks: Callbacks,
    out: Out<vk::PipelineLayout>,
) -> VkResult<()> {
    // SAFETY: valid usage.
    let sets = unsafe {
        let handles = slice(info.p_set_layouts, info.set_layout_count);
        handles.iter().map(|&handle| Arc::<SetLayout>::borrow(handle).clone()).collect()
    };
    device.create(PipelineLayout { sets }, callbacks, out)
}

pub(crate) fn create_cache(
    device: Parent<Device>,
    info: In<vk::PipelineCacheCreateInfo>,
    callbacks: Callbacks,
    out: Out<vk::PipelineCache>,
) -> VkResult<()> {
    // SAFETY: valid usage.
    let data = unsafe { bytes(info.p_initial_data, info.initial_data_size) };
    device.create(PipelineCache::new(&device, data), callbacks, out)
}

pub(crate) fn get_cache_data(
    _: &Device,
    cache: &PipelineCache,
    mut size: InOut<usize>,
    out: *mut c_void,
) -> VkResult<()> {
    let mut data = cache.data(usize::MAX);
    let mut outcome = Ok(());
    if !out.is_null() {
        if data.len() > *size {
            (data, outcome) = (cache.data(*size), Err(vk::Result::INCOMPLETE));
        }
        // SAFETY: valid usage makes `size` bytes writable, and `data` is no longer.
        unsafe { out.cast::<u8>().copy_from(data.as_ptr(), data.len()) };
    }
    *size = data.len();
    outcome
}

pub(crate) fn merge_caches(
    _: &Device,
    cache: &PipelineCache,
    count: u32,
    sources: Array<vk::PipelineCache>,
) -> VkResult<()> {
    // SAFETY: valid usage.
    unsafe { sources.objects(count) }.into_iter().for_each(|source| cache.merge(source));
    Ok(())
}

pub(crate) fn create_compute(
    device: Parent<Device>,
    cache: Option<&PipelineCache>,
    count: u32,
    infos: Array<vk::ComputePipelineCreateInfo>,
    callbacks: Callbacks,
    out: OutArray<vk::Pipeline>,
) -> VkResult<()> {
    // SAFETY: valid usage.
    unsafe {
        create_each(infos.take(count), device.allocator(callbacks), out, |info| {
            Pipeline::compute(&device, cache, Object::borrow(info.layout), &shader(&info.stage)?)
        })
    }
}

pub(crate) fn create_graphics(
    device: Parent<Device>,
    cache: Option<&PipelineCache>,
    count: u32,
    infos: Array<vk::GraphicsPipelineCreateInfo>,
    callbacks: Callbacks,
    out: OutArray<vk::Pipeline>,
) -> VkResult<()> {
    // SAFETY: valid usage.
    unsafe {
        create_each(infos.take(count), device.allocator(callbacks), out, |info| {
            let shaders = slice(info.p_stages, info.stage_count).iter().map(|info| shader(info));
            let shaders = shaders.collect::<VkResult<Vec<_>>>()?;
            let dynamic = info.p_dynamic_state.as_ref();
            let dynamic =
                dynamic.map_or(&[][..], |it| slice(it.p_dynamic_states, it.dynamic_state_count));
            let state = graphics_state::decode(info, dynamic);
            Pipeline::graphics(
                &device,
                cache,
                Object::borrow(info.layout),
                &shaders,
                state,
                dynamic,
            )
        })
    }
}

/// Tries every pipeline. One that fails gets a null handle, and the first failure is the result.
///
/// # Safety
/// `out` must have an element for each of `infos`.
unsafe fn create_each<Info>(
    infos: &[Info],
    allocator: Allocator,
    out: OutArray<vk::Pipeline>,
    create: impl Fn(&Info) -> VkResult<Pipeline>,
) -> VkResult<()> {
    // SAFETY: the caller's promise. A panic must leave no garbage for the application to destroy.
    unsafe { out.store(infos.iter().map(|_| vk::Pipeline::null())) };
    let mut outcome = Ok(());
    let handles = infos.iter().map(|info| match create(info).and_then(|it| allocator.own(it)) {
        Ok(pipeline) => pipeline.into_handle(),
        Err(error) => {
            outcome = outcome.and(Err(error));
            vk::Pipeline::null()
        }
    });
    // SAFETY: the caller's promise.
    unsafe { out.store(handles) };
    outcome
}

/// # Safety
/// `info` must follow valid usage.
unsafe fn shader<'a>(info: &vk::PipelineShaderStageCreateInfo<'a>) -> VkResult<ShaderStage<'a>> {
    // SAFETY: the caller's promise.
    let (module, entry, entries, data) = unsafe {
        let constants = info.p_specialization_info.as_ref().copied().unwrap_or_default();
        (
            ShaderModule::borrow(info.module),
            CStr::from_ptr(info.p_name),
            slice(constants.p_map_entries, constants.map_entry_count),
            bytes(constants.p_data, constants.data_size),
        )
    };
    let invalid = |what: &str| pipe::Error::Compile(what.to_owned());
    let specialization = entries.iter().map(|entry| {
        let value = data.get(entry.offset as usize..).and_then(|rest| rest.get(..entry.size));
        let value =
            value.ok_or_else(|| invalid("a specialization constant lies outside its data"))?;
        Ok((entry.constant_id, value.iter().rfold(0, |bits, &byte| bits << 8 | u64::from(byte))))
    });
    Ok(ShaderStage {
        stage: info.stage,
        module,
        entry: entry.to_str().map_err(|_| invalid("the entry point's name is not UTF-8"))?,
        specialization: specialization.collect::<pipe::Result<_>>()?,
    })
}

pub(crate) fn cmd_bind(
    commands: &mut CommandBuffer,
    _: vk::PipelineBindPoint,
    pipeline: &Pipeline,
) {
    commands.bind_pipeline(pipeline);
}
