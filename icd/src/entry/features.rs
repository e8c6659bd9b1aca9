//! Shows the driver's table of features each structure of a chain.

use ash::{prelude::VkResult, vk};
use embla_driver::api::{FeatureQuery, FeatureRequest, Features};

use super::physical_device::PhysicalDevice;
use crate::ffi::{In, InLink, InOut, Out, OutLink};

impl FeatureRequest for InLink<'_> {
    fn downcast<T: vk::TaggedStructure>(&self) -> Option<&T> {
        self.get().map(In::into_ref)
    }
}

impl FeatureQuery for OutLink<'_> {
    fn downcast<T: vk::TaggedStructure>(&mut self) -> Option<&mut T> {
        self.get_mut()
    }
}

pub(crate) fn get(device: &PhysicalDevice, out: Out<vk::PhysicalDeviceFeatures>) {
    let mut features = vk::PhysicalDeviceFeatures::default();
    device.gpu.features().report_core(&mut features);
    out.set(features);
}

pub(crate) fn get2(device: &PhysicalDevice, mut out: InOut<vk::PhysicalDeviceFeatures2>) {
    let supported = device.gpu.features();
    supported.report_core(&mut out.features);
    out.chain().for_each(|mut link| supported.report(&mut link));
}

pub(super) fn requested(info: In<vk::DeviceCreateInfo>) -> VkResult<Features> {
    let mut requested = Features::default();
    let chained = info.find::<vk::PhysicalDeviceFeatures2>().map(|it| it.features);
    if let Some(core) = info.p_enabled_features().map(|it| *it).or(chained) {
        requested.enable_core(&core)?;
    }
    info.chain().try_for_each(|link| requested.enable(&link))?;
    Ok(requested)
}
