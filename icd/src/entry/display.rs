//! Displays, their modes and their planes.
//!
//! These handles are addresses that we only ever look up, since the loader hands every driver the
//! modes of the others.

use std::sync::Arc;

use ash::prelude::VkResult;
use ash::vk::{self, Handle};
use embla_driver::api::display;
use embla_present::kms::{Display, Displays, Mode, Output};

use super::physical_device::PhysicalDevice;
use crate::ffi::call::Arg;
use crate::ffi::{Callbacks, In, InOut, Out, OutArray};

impl Arg for vk::DisplayKHR {
    type Raw = Self;
    unsafe fn decode(handle: Self) -> Self {
        handle
    }
}

impl Arg for vk::DisplayModeKHR {
    type Raw = Self;
    unsafe fn decode(handle: Self) -> Self {
        handle
    }
}

fn handle<H: Handle, T>(object: &T) -> H {
    H::from_raw(std::ptr::from_ref(object).addr() as u64)
}

fn display_handle(display: &Arc<Display>) -> vk::DisplayKHR {
    handle::<_, Display>(display)
}

fn find_display(device: &PhysicalDevice, wanted: vk::DisplayKHR) -> VkResult<Arc<Display>> {
    let found = device.displays.known().into_iter().find(|it| display_handle(it) == wanted);
    found.ok_or(vk::Result::ERROR_UNKNOWN)
}

pub(super) fn find_output(displays: &Displays, wanted: vk::DisplayModeKHR) -> Option<Output> {
    displays.known().into_iter().find_map(|display| {
        let mode = *display.modes().iter().find(|&mode| wanted == handle::<_, Mode>(mode))?;
        Some(Output { display, mode })
    })
}

/// The names last as long as the instance, which forgets no display.
fn displays(device: &PhysicalDevice) -> Vec<vk::DisplayPropertiesKHR<'static>> {
    let describe = |it: &Arc<Display>| display::properties(it).display(display_handle(it));
    device.displays.probe().iter().map(describe).collect()
}

/// There is a plane for each display seen so far. It shows nothing once its display has gone.
fn planes(device: &PhysicalDevice) -> Vec<vk::DisplayPlanePropertiesKHR> {
    let present = Vec::from_iter(device.displays.probe().iter().map(display_handle));
    let plane = |it| {
        let current = Some(display_handle(it)).filter(|display| present.contains(display));
        vk::DisplayPlanePropertiesKHR::default().current_display(current.unwrap_or_default())
    };
    device.displays.known().iter().map(plane).collect()
}

fn modes(
    device: &PhysicalDevice,
    of: vk::DisplayKHR,
) -> VkResult<Vec<vk::DisplayModePropertiesKHR>> {
    let describe = |mode: &Mode| vk::DisplayModePropertiesKHR {
        display_mode: handle(mode),
        parameters: display::parameters(mode),
    };
    Ok(find_display(device, of)?.modes().iter().map(describe).collect())
}

fn capabilities(
    device: &PhysicalDevice,
    mode: vk::DisplayModeKHR,
) -> VkResult<vk::DisplayPlaneCapabilitiesKHR> {
    let output = find_output(&device.displays, mode).ok_or(vk::Result::ERROR_UNKNOWN)?;
    Ok(display::plane_capabilities(&output.mode))
}

pub(crate) fn get_displays(
    device: &PhysicalDevice,
    count: InOut<u32>,
    out: OutArray<vk::DisplayPropertiesKHR>,
) -> VkResult<()> {
    out.enumerate(count, &displays(device))
}

pub(crate) fn get_displays2(
    device: &PhysicalDevice,
    count: InOut<u32>,
    out: OutArray<vk::DisplayProperties2KHR>,
) -> VkResult<()> {
    out.enumerate_into(count, &displays(device), |out, &it| out.display_properties = it)
}

pub(crate) fn get_planes(
    device: &PhysicalDevice,
    count: InOut<u32>,
    out: OutArray<vk::DisplayPlanePropertiesKHR>,
) -> VkResult<()> {
    out.enumerate(count, &planes(device))
}

pub(crate) fn get_planes2(
    device: &PhysicalDevice,
    count: InOut<u32>,
    out: OutArray<vk::DisplayPlaneProperties2KHR>,
) -> VkResult<()> {
    out.enumerate_into(count, &planes(device), |out, &it| out.display_plane_properties = it)
}

pub(crate) fn get_plane_displays(
    device: &PhysicalDevice,
    plane: u32,
    count: InOut<u32>,
    out: OutArray<vk::DisplayKHR>,
) -> VkResult<()> {
    let display = planes(device).get(plane as usize).map(|plane| plane.current_display);
    out.enumerate(count, display.filter(|display| !display.is_null()).as_slice())
}

pub(crate) fn get_modes(
    device: &PhysicalDevice,
    display: vk::DisplayKHR,
    count: InOut<u32>,
    out: OutArray<vk::DisplayModePropertiesKHR>,
) -> VkResult<()> {
    out.enumerate(count, &modes(device, display)?)
}

pub(crate) fn get_modes2(
    device: &PhysicalDevice,
    display: vk::DisplayKHR,
    count: InOut<u32>,
    out: OutArray<vk::DisplayModeProperties2KHR>,
) -> VkResult<()> {
    out.enumerate_into(count, &modes(device, display)?, |out, &it| out.display_mode_properties = it)
}

pub(crate) fn create_mode(
    device: &PhysicalDevice,
    display: vk::DisplayKHR,
    info: In<vk::DisplayModeCreateInfoKHR>,
    _: Callbacks,
    out: Out<vk::DisplayModeKHR>,
) -> VkResult<()> {
    let display = find_display(device, display)?;
    let mode = display::find_mode(&display, info.parameters);
    out.set(handle(mode.ok_or(vk::Result::ERROR_INITIALIZATION_FAILED)?));
    Ok(())
}

pub(crate) fn get_plane_capabilities(
    device: &PhysicalDevice,
    mode: vk::DisplayModeKHR,
    _plane: u32,
    out: Out<vk::DisplayPlaneCapabilitiesKHR>,
) -> VkResult<()> {
    out.set(capabilities(device, mode)?);
    Ok(())
}

pub(crate) fn get_plane_capabilities2(
    device: &PhysicalDevice,
    info: In<vk::DisplayPlaneInfo2KHR>,
    mut out: InOut<vk::DisplayPlaneCapabilities2KHR>,
) -> VkResult<()> {
    out.capabilities = capabilities(device, info.mode)?;
    Ok(())
}
