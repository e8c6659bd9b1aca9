//! Surfaces: headless, XCB, Xlib, Wayland and display planes.

use std::ffi::c_void;
use std::sync::OnceLock;

use ash::prelude::VkResult;
use ash::vk::{self, Handle};
use embla_driver::api;
use embla_present::{self as present, WaylandSurface, X11Display, kms};

use super::display;
use super::instance::Instance;
use super::physical_device::PhysicalDevice;
use crate::ffi::call::Arg;
use crate::ffi::{Callbacks, In, InOut, Object, Out, OutArray, Owned, Parent, is_ours};

/// The loader makes a surface in every driver, even one without a device, so no window-system
/// library is touched until it is used.
pub(crate) struct Surface {
    target: Target,
    opened: OnceLock<VkResult<api::Surface>>,
}

/// What the application gave.
pub(crate) enum Target {
    Headless,
    Xcb {
        connection: *mut c_void,
        window: u32,
    },
    Xlib {
        display: *mut c_void,
        window: u32,
    },
    Wayland {
        display: *mut c_void,
        surface: *mut c_void,
    },
    /// The output is `None` if the display is another driver's.
    Display(Option<kms::Output>),
}

// SAFETY: libxcb and libwayland lock their connections, and Vulkan has an Xlib program call
// `XInitThreads`.
unsafe impl Send for Target {}
// SAFETY: as for `Send`.
unsafe impl Sync for Target {}

impl From<Target> for Surface {
    fn from(target: Target) -> Self {
        Self { target, opened: OnceLock::new() }
    }
}

impl Target {
    fn open(&self) -> Result<present::Surface, present::Error> {
        use present::Surface as Opened;
        // SAFETY: Vulkan requires the connection and the native surface to outlive the surface.
        Ok(unsafe {
            match *self {
                Self::Headless => Opened::Headless,
                Self::Xcb { connection, window } => {
                    Opened::X11(X11Display::from_xcb(connection)?.window(window))
                }
                Self::Xlib { display, window } => {
                    Opened::X11(X11Display::from_xlib(display)?.window(window))
                }
                Self::Wayland { display, surface } => {
                    Opened::Wayland(WaylandSurface::new(display, surface)?)
                }
                Self::Display(Some(ref output)) => Opened::Display(output.clone()),
                Self::Display(None) => {
                    return Err(present::Error::Lost("its display is another driver's".into()));
                }
            }
        })
    }
}

/// A surface parameter. For a platform that we lack, the loader passes a structure of its own
/// instead of a handle of ours, and this holds nothing. So it does for the null handle, which
/// another driver's `VK_GOOGLE_surfaceless_query` lets the application pass.
pub(crate) struct AnySurface(Option<&'static Surface>);

impl Arg for AnySurface {
    type Raw = vk::SurfaceKHR;
    unsafe fn decode(handle: vk::SurfaceKHR) -> Self {
        // SAFETY: the handle is null, a live one of ours, or the loader's `VkIcdSurfaceBase`, which
        // starts with a small 32-bit number.
        Self(unsafe { is_ours(handle.as_raw()).then(|| Surface::borrow(handle)) })
    }
}

impl AnySurface {
    pub(super) fn open(&self) -> VkResult<&api::Surface> {
        let Surface { target, opened } = self.0.ok_or(vk::Result::ERROR_SURFACE_LOST_KHR)?;
        opened.get_or_init(|| api::Surface::new(target.open())).as_ref().map_err(|&code| code)
    }
}

pub(crate) fn create_headless(
    instance: Parent<Instance>,
    _: In<vk::HeadlessSurfaceCreateInfoEXT>,
    callbacks: Callbacks,
    out: Out<vk::SurfaceKHR>,
) -> VkResult<()> {
    instance.create(Surface::from(Target::Headless), callbacks, out)
}

pub(crate) fn create_xcb(
    instance: Parent<Instance>,
    info: In<vk::XcbSurfaceCreateInfoKHR>,
    callbacks: Callbacks,
    out: Out<vk::SurfaceKHR>,
) -> VkResult<()> {
    let target = Target::Xcb { connection: info.connection, window: info.window };
    instance.create(Surface::from(target), callbacks, out)
}

pub(crate) fn create_xlib(
    instance: Parent<Instance>,
    info: In<vk::XlibSurfaceCreateInfoKHR>,
    callbacks: Callbacks,
    out: Out<vk::SurfaceKHR>,
) -> VkResult<()> {
    // Xlib widens the protocol's 32-bit ids to `long`.
    let target = Target::Xlib { display: info.dpy, window: info.window as _ };
    instance.create(Surface::from(target), callbacks, out)
}

pub(crate) fn create_wayland(
    instance: Parent<Instance>,
    info: In<vk::WaylandSurfaceCreateInfoKHR>,
    callbacks: Callbacks,
    out: Out<vk::SurfaceKHR>,
) -> VkResult<()> {
    let target = Target::Wayland { display: info.display, surface: info.surface };
    instance.create(Surface::from(target), callbacks, out)
}

/// The plane's capabilities leave nothing to choose but the mode.
pub(crate) fn create_display_plane(
    instance: Parent<Instance>,
    info: In<vk::DisplaySurfaceCreateInfoKHR>,
    callbacks: Callbacks,
    out: Out<vk::SurfaceKHR>,
) -> VkResult<()> {
    let target = Target::Display(display::find_output(&instance.displays, info.display_mode));
    instance.create(Surface::from(target), callbacks, out)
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
    // SAFETY: the application passes an open `xcb_connection_t`, used only in this call.
    unsafe { X11Display::from_xcb(connection) }.is_ok_and(|display| display.supports_visual(visual))
}

pub(crate) fn get_xlib_support(
    _: &PhysicalDevice,
    _family: u32,
    display: *mut c_void,
    visual: u32,
) -> bool {
    // SAFETY: the application passes an open Xlib `Display`, used only in this call.
    unsafe { X11Display::from_xlib(display) }.is_ok_and(|display| display.supports_visual(visual))
}

pub(crate) fn get_wayland_support(_: &PhysicalDevice, _family: u32, _display: *mut c_void) -> bool {
    WaylandSurface::is_available()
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
    out.set(surface.open()?.capabilities(&device.gpu, None)?);
    Ok(())
}

pub(crate) fn get_capabilities2(
    device: &PhysicalDevice,
    info: In<vk::PhysicalDeviceSurfaceInfo2KHR>,
    mut out: InOut<vk::SurfaceCapabilities2KHR>,
) -> VkResult<()> {
    let (surface, mode) = (info.surface(), info.find::<vk::SurfacePresentModeEXT>());
    let (surface, mode) = (surface.open()?, mode.map(|it| it.present_mode));
    let limits = surface.capabilities(&device.gpu, mode)?;
    out.surface_capabilities = limits;
    if let Some(scaling) = out.find_mut() {
        surface.report_scaling(&limits, scaling);
    }
    if let Some((list, mode)) = out.find_mut::<vk::SurfacePresentModeCompatibilityEXT>().zip(mode) {
        // SAFETY: the array is null, or has room for as many modes as the count says.
        let (count, modes) = unsafe {
            (
                InOut::decode(&raw mut list.present_mode_count),
                OutArray::decode(list.p_present_modes),
            )
        };
        // Here a list that is cut short is no failure.
        let _ = modes.enumerate(count, &surface.modes_compatible_with(mode));
    }
    Ok(())
}

pub(crate) fn get_formats2(
    _: &PhysicalDevice,
    info: In<vk::PhysicalDeviceSurfaceInfo2KHR>,
    count: InOut<u32>,
    out: OutArray<vk::SurfaceFormat2KHR>,
) -> VkResult<()> {
    let formats = info.surface().open()?.formats();
    out.enumerate_into(count, &formats, |out, &format| out.surface_format = format)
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
    surface: AnySurface,
    count: InOut<u32>,
    out: OutArray<vk::PresentModeKHR>,
) -> VkResult<()> {
    out.enumerate(count, &surface.open()?.present_modes())
}

pub(crate) fn get_present_rectangles(
    device: &PhysicalDevice,
    surface: AnySurface,
    count: InOut<u32>,
    out: OutArray<vk::Rect2D>,
) -> VkResult<()> {
    out.enumerate(count, &[surface.open()?.capabilities(&device.gpu, None)?.current_extent.into()])
}
