//! Calibrated timestamps.

use ash::{prelude::VkResult, vk};
use embla_driver::api::TIME_DOMAINS;

use super::Device;
use super::physical_device::PhysicalDevice;
use crate::ffi::{Array, Count, InOut, Out, OutArray};

pub(crate) fn get_domains(
    _: &PhysicalDevice,
    count: InOut<u32>,
    out: OutArray<vk::TimeDomainKHR>,
) -> VkResult<()> {
    out.enumerate(count, &TIME_DOMAINS)
}

pub(crate) fn read(
    device: &Device,
    count: Count,
    infos: Array<vk::CalibratedTimestampInfoKHR>,
    out: OutArray<u64>,
    out_deviation: Out<u64>,
) -> VkResult<()> {
    let (times, deviation) =
        device.read_clocks(infos.take(count).each().map(|it| it.time_domain))?;
    out.store_up_to(count, times.into_iter());
    out_deviation.set(deviation);
    Ok(())
}
