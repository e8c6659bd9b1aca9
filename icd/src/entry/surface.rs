//! Surfaces: headless, XCB and Xlib.

use std::ffi::c_void;
use std::sync::Arc;

use ash::prelude::VkResult;
use ash::vk::{self, Handle};
use embla_driver::api::Surface;
use embla_winsys::present::{self, X11Display};

use super::instance::Instance;
use super::physical_device::PhysicalDevice;
use crate::ffi::call::Arg;
use crate::ffi::{Callbacks, In, InOut, Object, Out, OutArray, Owned, Parent, is_ours};

/// What the application gave. The loader makes one in every driver, even one without a device, so
/// no window-system library is touched until it is used.
pub(crate) enum Target {
    Headless,
    Xcb { connection: *mut c_void, window: u32 },
    Xlib { display: *mut c_void, window: u32 },
}

/// A surface parameter. For a platform that we lack, the loader passes a structure of its own
/// instead of a handle of ours, and this holds nothing.
pub(crate) struct AnySurface(Option<&'static Target>);

impl Arg for AnySurface {
    type Raw = vk::SurfaceKHR;
    unsafe fn decode(handle: vk::SurfaceKHR) -> Self {
        // SAFETY: valid usage. The loader's `VkIcdSurfaceBase` starts with a small 32-bit number.
        Self(unsafe { is_ours(handle.as_raw()).then(|| Target::borrow(handle)) })
    }
}

impl AnySurface {
    pub(super) fn open(&self) -> VkResult<Surface> {
        let lost = vk::Result::ERROR_SURFACE_LOST_KHR;
        // SAFETY: valid usage keeps the connection open for as long as the surface is used.
        let (display, window) = unsafe {
            match *self.0.ok_or(lost)? {
                Target::Headless => return Ok(Surface(present::Surface::Headless)),
                Target::Xcb { connection, window } => (X11Display::from_xcb(connection), window),
                Target::Xlib { display, window } => (X11Display::from_xlib(display), window),
            }
        };
        let display = display
            .inspect_err(|error| log::warn!("cannot use a surface: {error}"))
            .or(Err(lost))?;
        Ok(Surface(present::Surface::X11 { display: Arc::new(display), window }))
    }
}

pub(crate) fn create_headless(
    instance: Parent<Instance>,
    _: In<vk::HeadlessSurfaceCreateInfoEXT>,
    callbacks: Callbacks,
    out: Out<vk::SurfaceKHR>,
) -> VkResult<()> {
    instance.create(Target::Headless, callbacks, out)
}

pub(crate) fn create_xcb(
    instance: Parent<Instance>,
    info: In<vk::XcbSurfaceCreateInfoKHR>,
    callbacks: Callbacks,
    out: Out<vk::SurfaceKHR>,
) -> VkResult<()> {
    instance.create(
        Target::Xcb { connection: info.connection, window: info.window },
        callbacks,
        out,
    )
}

pub(crate) fn create_xlib(
    instance: Parent<Instance>,
    info: In<vk::XlibSurfaceCreateInfoKHR>,
    callbacks: Callbacks,
    out: Out<vk::SurfaceKHR>,
) -> VkResult<()> {
    // Xlib widens the protocol's 32-bit ids to `long`.
    instance.create(Target::Xlib { display: info.dpy, window: info.window as _ }, callbacks, out)
}

pub(crate) fn destroy(_: &Instance, surface: Option<Owned<Target>>, callbacks: Callbacks) {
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
    surface: AnySurface,
    out: Out<vk::Bool32>,
) -> VkResult<()> {
    out.set(surface.open().map_or(Ok(false), |surface| surface.is_supported())?.into());
    Ok(())
}

pub(crate) fn get_capabilities(
    device: &PhysicalDevice,
    surface: AnySurface,
    out: Out<vk::SurfaceCapabilitiesKHR>,
) -> VkResult<()> {
    out.set(surface.open()?.capabilities(&device.gpu)?);
    Ok(())
}

pub(crate) fn get_formats(
    _: &PhysicalDevice,
    surface: AnySurface,
    count: InOut<u32>,
    out: OutArray<vk::SurfaceFormatKHR>,
) -> VkResult<()> {
    out.enumerate(count, &surface.open()?.formats())
}

pub(crate) fn get_present_modes(
    _: &PhysicalDevice,
    _: AnySurface,
    count: InOut<u32>,
    out: OutArray<vk::PresentModeKHR>,
) -> VkResult<()> {
    out.enumerate(count, &Surface::PRESENT_MODES)
}

pub(crate) fn get_present_rectangles(
    device: &PhysicalDevice,
    surface: AnySurface,
    count: InOut<u32>,
    out: OutArray<vk::Rect2D>,
) -> VkResult<()> {
    out.enumerate(count, &[surface.open()?.capabilities(&device.gpu)?.current_extent.into()])
}
