//! On Mesa's lavapipe, which shares no code with Embla.

use embla_tests::{BufferUsage, Config, Driver, Gpu, Resource, vk};

use super::Buffers;
use crate::generate::{CONSTANTS, Program};

/// A device keeps all that was made on it, so it should run no more than a few hundred programs.
pub(crate) struct Lavapipe(Gpu);

impl Lavapipe {
    pub(crate) fn new() -> Self {
        // The layer would only repeat `spirv-val`, which has seen each program.
        let config = Config {
            driver: Driver::Lavapipe,
            validation: false,
            api_version: vk::API_VERSION_1_2,
            ..Config::default()
        };
        let mut v11 =
            vk::PhysicalDeviceVulkan11Features::default().storage_buffer16_bit_access(true);
        let mut v12 = vk::PhysicalDeviceVulkan12Features::default()
            .storage_buffer8_bit_access(true)
            .shader_int8(true);
        Self(Gpu::with_features(config, |info| info.push_next(&mut v11).push_next(&mut v12)))
    }

    pub(crate) fn run(&self, program: &Program) -> Buffers {
        let usage = BufferUsage::STORAGE_BUFFER | BufferUsage::UNIFORM_BUFFER;
        let buffers = program.buffers.each_ref().map(|bytes| self.0.buffer(usage, bytes));
        let mut resources = buffers.map(Resource::Storage);
        resources[CONSTANTS as usize] = Resource::Uniform(buffers[CONSTANTS as usize]);
        self.0.dispatch(&program.spirv, &resources, [program.groups, 1, 1]);
        buffers.iter().map(|buffer| buffer.read()).collect()
    }
}
