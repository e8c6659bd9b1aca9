//! Runs a case through the Vulkan loader, with one submission.

#![allow(clippy::undocumented_unsafe_blocks, reason = "all are Vulkan calls, as in `embla-tests`")]

mod capture;
mod images;
mod pipeline;
mod record;
mod vertices;

use std::collections::HashMap;
use std::ffi::CStr;
use std::panic::{AssertUnwindSafe, catch_unwind};

use anyhow::{Context, Result, ensure};
use ash::vk::{self, FormatFeatureFlags as Feature, ImageAspectFlags as Aspect};
use ash::{ext, khr};
use embla_tests::{Config, Driver, Gpu, ImageDesc, Pipeline, Resource};

use self::capture::Captures;
use self::images::Images;
use self::record::Recorder;
use super::case::Case;
use super::format::Format;
use super::outcome::Found;
use super::shaders::{MARKS_SIDE, TEXTURE_SIDE, texel};

const EXTENSIONS: &[&CStr] = &[
    ext::_4444_formats::NAME,
    ext::extended_dynamic_state::NAME,
    ext::extended_dynamic_state2::NAME,
    ext::index_type_uint8::NAME,
    ext::primitive_topology_list_restart::NAME,
    ext::provoking_vertex::NAME,
    ext::shader_demote_to_helper_invocation::NAME,
    ext::shader_viewport_index_layer::NAME,
    ext::transform_feedback::NAME,
    ext::vertex_attribute_divisor::NAME,
    khr::dynamic_rendering::NAME,
];

/// What a device can render to.
pub(super) struct Offer {
    pub name: String,
    pub colors: Vec<vk::Format>,
    pub depth_stencils: Vec<vk::Format>,
    pub color_targets: usize,
    pub sample_counts: Vec<usize>,
}

/// Keeps a device for each choice of the features that change how shaders are compiled.
pub(super) struct Runner {
    config: Config,
    devices: HashMap<(bool, bool), Device>,
}

impl Runner {
    pub(super) fn new(driver: Driver, validation: bool) -> Self {
        let config = Config {
            driver,
            validation,
            api_version: vk::API_VERSION_1_2,
            device_extensions: EXTENSIONS,
            ..Config::default()
        };
        Self { config, devices: HashMap::new() }
    }

    /// That of Embla, less the formats that another driver which runs the cases lacks.
    pub(super) fn offer(&self) -> Result<Offer> {
        let gpus = [Driver::Embla, self.config.driver]
            .map(|driver| Gpu::new(Config { driver, validation: false, ..self.config }));
        let gpu = &gpus[0];
        let core = (1..=vk::Format::ASTC_12X12_SRGB_BLOCK.as_raw()).map(vk::Format::from_raw);
        let all =
            core.chain([vk::Format::A4R4G4B4_UNORM_PACK16, vk::Format::A4B4G4R4_UNORM_PACK16]);
        let with = |feature, aspect| -> Result<Vec<_>> {
            let known = |it| Format::new(it, aspect).map(|_| it);
            let has = |Gpu { instance, physical, .. }: &Gpu, format| {
                let it =
                    unsafe { instance.get_physical_device_format_properties(*physical, format) };
                it.optimal_tiling_features.contains(feature)
            };
            let offered = all.clone().filter(|&format| gpus.iter().all(|gpu| has(gpu, format)));
            offered.map(|it| known(it).with_context(|| format!("{it:?} is not known"))).collect()
        };
        let mut points = vk::PhysicalDevicePointClippingProperties::default();
        let mut properties = vk::PhysicalDeviceProperties2::default().push_next(&mut points);
        unsafe { gpu.instance.get_physical_device_properties2(gpu.physical, &mut properties) };
        let limits = properties.properties.limits;
        ensure!(
            points.point_clipping_behavior == vk::PointClippingBehavior::USER_CLIP_PLANES_ONLY,
            "the calculation does not clip points to the sides of the view volume"
        );
        let counts = limits.framebuffer_color_sample_counts.as_raw() as usize;
        ensure!(counts & !(1 | 4) == 0, "the calculation knows only where 1 or 4 samples lie");
        Ok(Offer {
            name: gpu.name(),
            colors: with(Feature::COLOR_ATTACHMENT, Aspect::COLOR)?,
            depth_stencils: with(Feature::DEPTH_STENCIL_ATTACHMENT, Aspect::DEPTH)?,
            color_targets: limits.max_color_attachments as usize,
            sample_counts: [1, 4].into_iter().filter(|it| counts & it != 0).collect(),
        })
    }

    /// Fails on any error of Vulkan's, such as a lost device, or a complaint of the layer's.
    pub(super) fn run(&mut self, case: &Case) -> Result<Found, String> {
        let key = (case.frame.robust, case.frame.anisotropy);
        let config = Config { robust_buffer_access: key.0, anisotropy: key.1, ..self.config };
        let device = self.devices.remove(&key).unwrap_or_else(|| Device::new(config));
        // The harness panics, and the device goes with the panic.
        let outcome = catch_unwind(AssertUnwindSafe(move || (device.run(case), device)));
        let (found, device) = outcome.map_err(|panic| {
            panic.downcast::<String>().map_or_else(|_| "a panic".into(), |message| *message)
        })?;
        self.devices.insert(key, device);
        Ok(found)
    }
}

struct Device {
    gpu: Gpu,
    rendering: khr::dynamic_rendering::Device,
    dynamic: ext::extended_dynamic_state::Device,
    dynamic2: ext::extended_dynamic_state2::Device,
    texture: Resource<'static>,
    readers: [Pipeline; 3],
}

impl Device {
    fn new(config: Config) -> Self {
        let mut a = vk::PhysicalDevice4444FormatsFeaturesEXT::default()
            .format_a4r4g4b4(true)
            .format_a4b4g4r4(true);
        let mut b = vk::PhysicalDeviceExtendedDynamicStateFeaturesEXT::default()
            .extended_dynamic_state(true);
        let mut c = vk::PhysicalDeviceExtendedDynamicState2FeaturesEXT::default()
            .extended_dynamic_state2(true);
        let mut d = vk::PhysicalDeviceIndexTypeUint8FeaturesEXT::default().index_type_uint8(true);
        let mut e = vk::PhysicalDeviceProvokingVertexFeaturesEXT::default()
            .provoking_vertex_last(true)
            .transform_feedback_preserves_provoking_vertex(true);
        let mut f = vk::PhysicalDeviceShaderDemoteToHelperInvocationFeatures::default()
            .shader_demote_to_helper_invocation(true);
        let mut g = vk::PhysicalDeviceVertexAttributeDivisorFeaturesEXT::default()
            .vertex_attribute_instance_rate_divisor(true);
        let mut h = vk::PhysicalDeviceDynamicRenderingFeatures::default().dynamic_rendering(true);
        let mut i =
            vk::PhysicalDeviceTransformFeedbackFeaturesEXT::default().transform_feedback(true);
        let mut j = vk::PhysicalDevicePrimitiveTopologyListRestartFeaturesEXT::default()
            .primitive_topology_list_restart(true)
            .primitive_topology_patch_list_restart(true);
        let gpu = Gpu::with_features(config, |info| {
            let info = info.push_next(&mut a).push_next(&mut b).push_next(&mut c).push_next(&mut d);
            let info = info.push_next(&mut e).push_next(&mut f).push_next(&mut g).push_next(&mut h);
            info.push_next(&mut i).push_next(&mut j)
        });
        Self {
            rendering: khr::dynamic_rendering::Device::new(&gpu.instance, &gpu.device),
            dynamic: ext::extended_dynamic_state::Device::new(&gpu.instance, &gpu.device),
            dynamic2: ext::extended_dynamic_state2::Device::new(&gpu.instance, &gpu.device),
            texture: texture(&gpu, config.anisotropy),
            readers: images::readers(&gpu),
            gpu,
        }
    }

    fn run(&self, case: &Case) -> Found {
        let gpu = &self.gpu;
        gpu.scoped(|| {
            let (images, mut captures) = (Images::new(gpu, case), Captures::new(gpu, case));
            let marks = gpu.storage_buffer(&[0_u32; MARKS_SIDE * MARKS_SIDE]);
            let bindings = gpu.bindings(&[self.texture, Resource::Storage(marks)]);
            let queries = case.passes.iter().filter(|pass| pass.scope.occlusion_query).count();
            let info = vk::QueryPoolCreateInfo::default().query_count(queries as u32 + 1);
            let created = unsafe { gpu.device.create_query_pool(&info, None) };
            let pool = gpu.own(created, ash::Device::destroy_query_pool);
            gpu.run(|commands| {
                unsafe { gpu.device.cmd_reset_query_pool(commands.raw, pool, 0, info.query_count) };
                images.prepare(commands);
                captures.prepare(commands);
                Recorder::new(self, commands, bindings, &case.frame, &mut captures).passes(
                    &case.passes,
                    &images,
                    pool,
                );
                images.save(commands, &self.readers);
            });
            let (mut found, marks) = (images.found(), marks.read::<u32>());
            let mark = |[x, y]: [i32; 2]| f64::from(marks[y as usize * MARKS_SIDE + x as usize]);
            found.marks = case.frame.rect().pixels().map(mark).collect();
            found.captures = captures.found();
            if queries > 0 {
                found.counts.resize(queries, 0);
                let flags = vk::QueryResultFlags::TYPE_64 | vk::QueryResultFlags::WAIT;
                unsafe { gpu.device.get_query_pool_results(pool, 0, &mut found.counts, flags) }
                    .unwrap();
            }
            found
        })
    }
}

fn texture(gpu: &Gpu, anisotropy: bool) -> Resource<'static> {
    let image = gpu.image(ImageDesc {
        levels: TEXTURE_SIDE.ilog2() + 1,
        ..ImageDesc::texture(vk::Format::R8G8B8A8_UNORM, TEXTURE_SIDE, TEXTURE_SIDE)
    });
    for level in 0..image.desc.levels {
        let side = TEXTURE_SIDE >> level;
        let texels: Vec<_> = (0..side * side).map(|nth| texel(level, nth / side)).collect();
        gpu.upload(&image, level, &texels);
    }
    let sampler = vk::SamplerCreateInfo::default()
        .mag_filter(vk::Filter::LINEAR)
        .min_filter(vk::Filter::LINEAR)
        .anisotropy_enable(anisotropy)
        .max_anisotropy(16.0)
        .max_lod(vk::LOD_CLAMP_NONE);
    Resource::Texture(image.view, gpu.sampler(&sampler))
}
