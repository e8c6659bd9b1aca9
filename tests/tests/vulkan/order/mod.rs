//! Barriers and semaphores, between every kind of writer and reader.
//!
//! Each resource and barrier has only what its case needs, so the driver takes its narrow paths.
//! The model runs a chain only when something waits for it, and lets a later one overtake, so a
//! dependency that the driver drops gives a wrong number every time.

mod barriers;
mod indices;
mod readback;
mod relay;
mod semaphores;
mod work;

use embla_tests::{Config, Gpu, vk};

fn gpu() -> Gpu {
    gpu_with(Config::default())
}

fn gpu_with(config: Config) -> Gpu {
    let mut v12 = vk::PhysicalDeviceVulkan12Features::default()
        .timeline_semaphore(true)
        .buffer_device_address(true);
    let config = Config { api_version: vk::API_VERSION_1_2, ..config };
    Gpu::with_features(config, |info| info.push_next(&mut v12))
}
