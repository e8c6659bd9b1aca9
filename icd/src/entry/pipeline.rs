//! Shader modules, pipeline layouts, caches and pipelines.

use std::borrow::Cow;
use std::ffi::c_void;
use std::sync::Arc;
use std::time::Instant;

use ash::{prelude::VkResult, vk};
use embla_driver::api::{
    Bounds, CommandBuffer, Error, Lookup, Pipeline, PipelineCache, PipelineLayout, Robustness,
    SetLayout, ShaderModule, ShaderStage,
};

use super::{Device, graphics_state, worse};
use crate::ffi::{
    Allocator, Array, Callbacks, Count, In, InOut, Out, OutArray, Owned, Parent, bytes,
};

pub(crate) fn create_shader_module(
    device: Parent<Device>,
    info: In<vk::ShaderModuleCreateInfo>,
    callbacks: Callbacks,
    out: Out<vk::ShaderModule>,
) -> VkResult<()> {
    device.create(shader_module(info)?, callbacks, out)
}

fn shader_module(info: In<vk::ShaderModuleCreateInfo>) -> VkResult<ShaderModule> {
    // SAFETY: `pCode` has `codeSize` bytes. Programs misalign them, so they are not read as words.
    let (words, _) = unsafe { bytes(info.p_code.cast(), info.code_size) }.as_chunks();
    let mut code = Vec::new();
    code.try_reserve_exact(words.len()).or(Err(vk::Result::ERROR_OUT_OF_HOST_MEMORY))?;
    code.extend(words.iter().copied().map(u32::from_ne_bytes));
    Ok(ShaderModule::new(code))
}

pub(crate) fn create_layout(
    device: Parent<Device>,
    info: In<vk::PipelineLayoutCreateInfo>,
    callbacks: Callbacks,
    out: Out<vk::PipelineLayout>,
) -> VkResult<()> {
    let sets = info.p_set_layouts().objects::<Arc<SetLayout>>().cloned().collect();
    device.create(PipelineLayout { sets }, callbacks, out)
}

pub(crate) fn create_cache(
    device: Parent<Device>,
    info: In<vk::PipelineCacheCreateInfo>,
    callbacks: Callbacks,
    out: Out<vk::PipelineCache>,
) -> VkResult<()> {
    // SAFETY: `pInitialData` has `initialDataSize` bytes, unless that is zero.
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
        // SAFETY: a `pData` that is not null has `size` bytes, and `data` is no longer.
        unsafe { out.cast::<u8>().copy_from(data.as_ptr(), data.len()) };
    }
    *size = data.len();
    outcome
}

pub(crate) fn merge_caches(
    _: &Device,
    cache: &PipelineCache,
    count: Count,
    sources: Array<vk::PipelineCache>,
) -> VkResult<()> {
    sources.take(count).objects().for_each(|source| cache.merge(source));
    Ok(())
}

pub(crate) fn create_compute(
    device: Parent<Device>,
    cache: Option<&PipelineCache>,
    count: Count,
    infos: Array<vk::ComputePipelineCreateInfo>,
    callbacks: Callbacks,
    out: OutArray<vk::Pipeline>,
) -> VkResult<()> {
    let infos = infos.take(count).each().map(|info| (info, info.flags));
    create_each(infos, cache, device.allocator(callbacks), (count, out), |info, lookup| {
        Pipeline::compute(
            &device,
            lookup,
            info.layout(),
            &shader(&device, info.stage(), info.find())?,
        )
    })
}

pub(crate) fn create_graphics(
    device: Parent<Device>,
    cache: Option<&PipelineCache>,
    count: Count,
    infos: Array<vk::GraphicsPipelineCreateInfo>,
    callbacks: Callbacks,
    out: OutArray<vk::Pipeline>,
) -> VkResult<()> {
    let infos = infos.take(count).each().map(|info| (info, info.flags));
    create_each(infos, cache, device.allocator(callbacks), (count, out), |info, lookup| {
        let shaders = info.p_stages().each().map(|stage| shader(&device, stage, info.find()));
        let shaders = shaders.collect::<VkResult<Vec<_>>>()?;
        let dynamic = info.p_dynamic_state().map(|it| it.p_dynamic_states()).unwrap_or_default();
        let state = graphics_state::decode(&device, info, &dynamic)?;
        Pipeline::graphics(&device, lookup, info.layout(), &shaders, state, &dynamic)
    })
}

/// Tries every pipeline. One that fails gets a null handle, and the first error is the result.
fn create_each<'a, Info: vk::TaggedStructure + 'a>(
    infos: impl Iterator<Item = (In<'a, Info>, vk::PipelineCreateFlags)>,
    cache: Option<&PipelineCache>,
    allocator: Allocator,
    (count, out): (Count, OutArray<vk::Pipeline>),
    create: impl Fn(In<'a, Info>, &mut Lookup) -> VkResult<Pipeline>,
) -> VkResult<()> {
    use vk::PipelineCreateFlags as Flags;
    out.store_up_to(count, std::iter::repeat(vk::Pipeline::null()));
    let (mut outcome, mut pipelines) = (vk::Result::SUCCESS, Vec::new());
    for (info, flags) in infos {
        // The first 32 bits mean the same in both forms.
        let wide = info.find::<vk::PipelineCreateFlags2CreateInfoKHR>();
        let flags = wide.map_or(flags, |it| Flags::from_raw(it.flags.as_raw() as u32));
        let start = Instant::now();
        let must_hit = flags.contains(Flags::FAIL_ON_PIPELINE_COMPILE_REQUIRED);
        let mut lookup = PipelineCache::lookup(cache, must_hit);
        let pipeline = create(info, &mut lookup).and_then(|pipeline| allocator.own(pipeline));
        let failure = pipeline.as_ref().err().copied();
        pipelines.push(pipeline.ok());
        if let Some(request) = info.find() {
            give_feedback(request, failure.is_none().then(|| feedback(start, &lookup)));
        }
        outcome = failure.map_or(outcome, |failure| worse(outcome, failure));
        if failure.is_some() && flags.contains(Flags::EARLY_RETURN_ON_FAILURE) {
            break;
        }
    }
    let handle = |pipeline: Option<Owned<_>>| pipeline.map(Owned::into_handle).unwrap_or_default();
    out.store_up_to(count, pipelines.into_iter().map(handle));
    outcome.result()
}

fn feedback(start: Instant, lookup: &Lookup) -> vk::PipelineCreationFeedback {
    use vk::PipelineCreationFeedbackFlags as Flags;
    let hit = if lookup.hit() { Flags::APPLICATION_PIPELINE_CACHE_HIT } else { Flags::empty() };
    let duration = start.elapsed().as_nanos() as u64;
    vk::PipelineCreationFeedback { flags: Flags::VALID | hit, duration }
}

/// The stages are compiled and cached together, so only the whole has feedback.
fn give_feedback(
    request: In<vk::PipelineCreationFeedbackCreateInfo>,
    feedback: Option<vk::PipelineCreationFeedback>,
) {
    // SAFETY: the request points to room for the pipeline's feedback, and for that many stages'.
    unsafe {
        request.p_pipeline_creation_feedback.write(feedback.unwrap_or_default());
        for stage in 0..request.pipeline_stage_creation_feedback_count as usize {
            request.p_pipeline_stage_creation_feedbacks.add(stage).write(Default::default());
        }
    }
}

/// What a stage of a pipeline needs, given what the stage or else the pipeline asks for.
fn robustness(
    device: &Device,
    stage: vk::ShaderStageFlags,
    asked: Option<In<vk::PipelineRobustnessCreateInfoEXT>>,
) -> Robustness {
    let (default, asked) = (device.robustness(), asked.map(|it| *it).unwrap_or_default());
    // Buffers and images number their behaviours alike, from the device's default on.
    let bounds = |default, behavior: i32| {
        let all = [default, Bounds::Unchecked, Bounds::Robust, Bounds::Robust2];
        all.get(behavior as usize).copied().unwrap_or(default)
    };
    let inputs = (stage == vk::ShaderStageFlags::VERTEX).then_some(asked.vertex_inputs);
    let buffers = [asked.storage_buffers, asked.uniform_buffers].into_iter().chain(inputs);
    Robustness {
        buffers: buffers
            .map(|it| bounds(default.buffers, it.as_raw()))
            .fold(Bounds::Unchecked, Ord::max),
        images: bounds(default.images, asked.images.as_raw()),
    }
}

fn shader<'a>(
    device: &Device,
    info: In<'a, vk::PipelineShaderStageCreateInfo<'a>>,
    of_pipeline: Option<In<'a, vk::PipelineRobustnessCreateInfoEXT<'a>>>,
) -> VkResult<ShaderStage<'a>> {
    let constants = info.p_specialization_info();
    let entries = constants.map(|it| it.p_map_entries()).unwrap_or_default();
    // SAFETY: `VUID-VkSpecializationInfo-pData-parameter` gives `pData` `dataSize` bytes.
    let data = constants.map_or(&[][..], |it| unsafe { bytes(it.p_data, it.data_size) });
    let required = info.find::<vk::PipelineShaderStageRequiredSubgroupSizeCreateInfo>();
    let invalid = |what: &str| Error::Compile(what.to_owned());
    let specialization = entries.iter().map(|entry| {
        let value = data.get(entry.offset as usize..).and_then(|rest| rest.get(..entry.size));
        let value =
            value.ok_or_else(|| invalid("a specialization constant lies outside its data"))?;
        Ok((entry.constant_id, value.iter().rfold(0, |bits, &byte| bits << 8 | u64::from(byte))))
    });
    Ok(ShaderStage {
        stage: info.stage,
        module: match info.module() {
            Some(module) => Cow::Borrowed(module),
            None => Cow::Owned(shader_module(
                info.find().ok_or_else(|| invalid("a stage has no code"))?,
            )?),
        },
        robustness: robustness(device, info.stage, info.find().or(of_pipeline)),
        entry: info
            .p_name()
            .to_str()
            .map_err(|_| invalid("the entry point's name is not UTF-8"))?,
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
