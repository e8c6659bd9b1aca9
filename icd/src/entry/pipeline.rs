//! Shader modules, pipeline layouts, caches and pipelines.

use std::ffi::{CStr, c_void};
use std::sync::Arc;
use std::time::Instant;

use ash::{prelude::VkResult, vk};
use embla_driver::api::{
    CommandBuffer, Error, Lookup, Pipeline, PipelineCache, PipelineLayout, SetLayout, ShaderModule,
    ShaderStage,
};

use super::{Device, graphics_state, worse};
use crate::ffi::{
    Allocator, Array, Callbacks, In, InOut, Object, Out, OutArray, Owned, Parent, bytes, find,
    slice,
};

pub(crate) fn create_shader_module(
    device: Parent<Device>,
    info: In<vk::ShaderModuleCreateInfo>,
    callbacks: Callbacks,
    out: Out<vk::ShaderModule>,
) -> VkResult<()> {
    // SAFETY: valid usage. Read as bytes, since applications often misalign embedded code.
    let (words, _) = unsafe { bytes(info.p_code.cast(), info.code_size) }.as_chunks();
    let mut code = Vec::new();
    code.try_reserve_exact(words.len()).or(Err(vk::Result::ERROR_OUT_OF_HOST_MEMORY))?;
    code.extend(words.iter().copied().map(u32::from_ne_bytes));
    device.create(ShaderModule::new(code), callbacks, out)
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
    unsafe { sources.objects(count) }.for_each(|source| cache.merge(source));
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
        let common = |info: &vk::ComputePipelineCreateInfo| (info.flags, info.p_next);
        let allocator = device.allocator(callbacks);
        create_each(infos.take(count), common, cache, allocator, out, |info, lookup| {
            Pipeline::compute(&device, lookup, Object::borrow(info.layout), &shader(&info.stage)?)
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
        let common = |info: &vk::GraphicsPipelineCreateInfo| (info.flags, info.p_next);
        let allocator = device.allocator(callbacks);
        create_each(infos.take(count), common, cache, allocator, out, |info, lookup| {
            let shaders = slice(info.p_stages, info.stage_count).iter().map(|info| shader(info));
            let shaders = shaders.collect::<VkResult<Vec<_>>>()?;
            let dynamic = info.p_dynamic_state.as_ref();
            let dynamic =
                dynamic.map_or(&[][..], |it| slice(it.p_dynamic_states, it.dynamic_state_count));
            let state = graphics_state::decode(info, dynamic)?;
            Pipeline::graphics(
                &device,
                lookup,
                Object::borrow(info.layout),
                &shaders,
                state,
                dynamic,
            )
        })
    }
}

/// Tries every pipeline. One that fails gets a null handle, and the first error is the result.
/// `common` gives a description's flags and chain.
///
/// # Safety
/// `out` must have an element for each of `infos`, and the chains must be valid.
unsafe fn create_each<Info>(
    infos: &[Info],
    common: impl Fn(&Info) -> (vk::PipelineCreateFlags, *const c_void),
    cache: Option<&PipelineCache>,
    allocator: Allocator,
    out: OutArray<vk::Pipeline>,
    create: impl Fn(&Info, &mut Lookup) -> VkResult<Pipeline>,
) -> VkResult<()> {
    use vk::PipelineCreateFlags as Flags;
    // SAFETY: the caller's promise.
    unsafe { out.store(infos.iter().map(|_| vk::Pipeline::null())) };
    let (mut outcome, mut pipelines) = (vk::Result::SUCCESS, Vec::new());
    for info in infos {
        let ((flags, next), start) = (common(info), Instant::now());
        let must_hit = flags.contains(Flags::FAIL_ON_PIPELINE_COMPILE_REQUIRED);
        let mut lookup = PipelineCache::lookup(cache, must_hit);
        let pipeline = create(info, &mut lookup).and_then(|pipeline| allocator.own(pipeline));
        let failure = pipeline.as_ref().err().copied();
        pipelines.push(pipeline.ok());
        // SAFETY: the caller's promise.
        unsafe { give_feedback(next, failure.is_none().then(|| feedback(start, &lookup))) };
        outcome = failure.map_or(outcome, |failure| worse(outcome, failure));
        if failure.is_some() && flags.contains(Flags::EARLY_RETURN_ON_FAILURE) {
            break;
        }
    }
    let handle = |pipeline: Option<Owned<_>>| pipeline.map(Owned::into_handle).unwrap_or_default();
    // SAFETY: the caller's promise.
    unsafe { out.store(pipelines.into_iter().map(handle)) };
    outcome.result()
}

fn feedback(start: Instant, lookup: &Lookup) -> vk::PipelineCreationFeedback {
    use vk::PipelineCreationFeedbackFlags as Flags;
    let hit = if lookup.hit() { Flags::APPLICATION_PIPELINE_CACHE_HIT } else { Flags::empty() };
    let duration = start.elapsed().as_nanos() as u64;
    vk::PipelineCreationFeedback { flags: Flags::VALID | hit, duration }
}

/// The stages are compiled and cached together, so only the whole has feedback.
///
/// # Safety
/// `next` must be a valid chain.
unsafe fn give_feedback(next: *const c_void, feedback: Option<vk::PipelineCreationFeedback>) {
    // SAFETY: the caller's promise.
    unsafe {
        if let Some(it) = find::<vk::PipelineCreationFeedbackCreateInfo>(next) {
            it.p_pipeline_creation_feedback.write(feedback.unwrap_or_default());
            for stage in 0..it.pipeline_stage_creation_feedback_count as usize {
                it.p_pipeline_stage_creation_feedbacks.add(stage).write(Default::default());
            }
        }
    }
}

/// # Safety
/// `info` must follow valid usage.
unsafe fn shader<'a>(info: &vk::PipelineShaderStageCreateInfo<'a>) -> VkResult<ShaderStage<'a>> {
    // SAFETY: the caller's promise.
    let (module, entry, entries, data, required) = unsafe {
        let constants = info.p_specialization_info.as_ref().copied().unwrap_or_default();
        (
            ShaderModule::borrow(info.module),
            CStr::from_ptr(info.p_name),
            slice(constants.p_map_entries, constants.map_entry_count),
            bytes(constants.p_data, constants.data_size),
            find::<vk::PipelineShaderStageRequiredSubgroupSizeCreateInfo>(info.p_next),
        )
    };
    let invalid = |what: &str| Error::Compile(what.to_owned());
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
        specialization: specialization.collect::<Result<_, Error>>()?,
        required_subgroup_size: required.map(|it| it.required_subgroup_size),
    })
}

pub(crate) fn cmd_bind(
    commands: &mut CommandBuffer,
    _: vk::PipelineBindPoint,
    pipeline: &Pipeline,
) {
    commands.bind_pipeline(pipeline);
}
