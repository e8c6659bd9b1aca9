//! Surfaces: headless, XCB and Xlib.

use std::ffi::c_void;
use std::sync::Arc;

use ash::{prelude::VkResult, vk};
use embla_driver::api::Surface;
use embla_winsys::present::{self, X11Display};

use super::instance::Instance;
use super::physical_device::PhysicalDevice;
use crate::ffi::{Callbacks, In, InOut, Out, OutArray, Owned, Parent};

pub(crate) fn create_headless(
    instance: Parent<Instance>,
    _: In<vk::HeadlessSurfaceCreateInfoEXT>,
    callbacks: Callbacks,
    out: Out<vk::SurfaceKHR>,
) -> VkResult<()> {
    instance.create(Surface(present::Surface::Headless), callbacks, out)
}

pub(crate) fn create_xcb(
    instance: Parent<Instance>,
    info: In<vk::XcbSurfaceCreateInfoKHR>,
    callbacks: Callbacks,
    out: Out<vk::SurfaceKHR>,
) -> VkResult<()> {
    // SAFETY: valid usage keeps the connection open for as long as the surface is used.
    let display = unsafe { X11Display::from_xcb(info.connection) };
    instance.create(x11(display, info.window)?, callbacks, out)
}

pub(crate) fn create_xlib(
    instance: Parent<Instance>,
    info: In<vk::XlibSurfaceCreateInfoKHR>,
    callbacks: Callbacks,
    out: Out<vk::SurfaceKHR>,
) -> VkResult<()> {
    // SAFETY: valid usage keeps the display open for as long as the surface is used.
    let display = unsafe { X11Display::from_xlib(info.dpy) };
    // Xlib widens the protocol's 32-bit ids to `long`.
    instance.create(x11(display, info.window as _)?, callbacks, out)
}

fn x11(display: Result<X11Display, present::Error>, window: u32) -> VkResult<Surface> {
    let display = display.map_err(|error| {
        log::error!("cannot create a surface: {error}");
        vk::Result::ERROR_UNKNOWN
    })?;
    Ok(Surface(present::Surface::X11 { display: Arc::new(display), window }))
}

pub(crate) fn destroy(_: &Instance, surface: Option<Owned<Surface>>, callbacks: Callbacks) {
    if let Some(surface) = surface {
        surface.destroy(callbacks);
    }
}

pub(crate) fn get_xcb_support(
    _: &PhysicalDevice,
    _family: u32,
    connection: *mut c_void,
    visual: u32,
) -> bool {
    // SAFETY: valid usage.
    unsafe { X11Display::from_xcb(connection) }.is_ok_and(|display| display.supports_visual(visual))
}

pub(crate) fn get_xlib_support(
    _: &PhysicalDevice,
    _family: u32,
    display: *mut c_void,
    visual: u32,
) -> bool {
    // SAFETY: valid usage.
    unsafe { X11Display::from_xlib(display) }.is_ok_and(|display| display.supports_visual(visual))
}

pub(crate) fn get_support(
    _: &PhysicalDevice,
    _family: u32,
    surface: &Surface,
    out: Out<vk::Bool32>,
) -> VkResult<()> {
    out.set(surface.is_supported()?.into());
    Ok(())
}

pub(crate) fn get_capabilities(
    device: &PhysicalDevice,
    surface: &Surface,
    out: Out<vk::SurfaceCapabilitiesKHR>,
) -> VkResult<()> {
    out.set(surface.capabilities(&device.gpu)?);
    Ok(())
}

pub(crate) fn get_formats(
    _: &PhysicalDevice,
    surface: &Surface,
    count: InOut<u32>,
    out: OutArray<vk::SurfaceFormatKHR>,
) -> VkResult<()> {
    out.enumerate(count, &surface.formats())
}

pub(crate) fn get_present_modes(
    _: &PhysicalDevice,
    _: &Surface,
    count: InOut<u32>,
    out: OutArray<vk::PresentModeKHR>,
) -> VkResult<()> {
    out.enumerate(count, &Surface::PRESENT_MODES)
}

pub(crate) fn get_present_rectangles(
    device: &PhysicalDevice,
    surface: &Surface,
    count: InOut<u32>,
    out: OutArray<vk::Rect2D>,
) -> VkResult<()> {
    out.enumerate(count, &[surface.capabilities(&device.gpu)?.current_extent.into()])
}
