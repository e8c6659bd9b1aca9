//! Fills Vulkan's structures of properties.

use std::ffi::c_char;

use ash::vk;
use embla_driver::api;

use super::physical_device::PhysicalDevice;
use crate::ffi::{InOut, Out, find_mut};

pub(crate) fn get(device: &PhysicalDevice, out: Out<vk::PhysicalDeviceProperties>) {
    out.set(device.gpu.properties());
}

pub(crate) fn get2(device: &PhysicalDevice, mut out: InOut<vk::PhysicalDeviceProperties2>) {
    out.properties = device.gpu.properties();
    // SAFETY: valid usage.
    if let Some(driver) = unsafe { find_mut::<vk::PhysicalDeviceDriverProperties>(out.p_next) } {
        // Khronos has given us neither an id nor a conformance version.
        driver.driver_id = vk::DriverId::from_raw(0);
        driver.conformance_version = vk::ConformanceVersion::default();
        driver.driver_name = text(api::PhysicalDevice::DRIVER_NAME.to_bytes());
        driver.driver_info = text(api::PhysicalDevice::DRIVER_VERSION.as_bytes());
    }
}

fn text<const N: usize>(bytes: &[u8]) -> [c_char; N] {
    std::array::from_fn(|index| bytes.get(index).map_or(0, |&byte| byte as c_char))
}
