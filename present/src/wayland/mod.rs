//! Wayland surfaces. Vulkan wants a frame committed during `vkQueuePresentKHR`, in order with the
//! application's own requests, so there is no thread here.
//!
//! Sources: `wayland.xml` of Wayland 1.21, `linux-dmabuf-unstable-v1.xml` and
//! `presentation-time.xml`.

mod buffers;
mod link;
mod presenter;

use std::ffi::c_void;
use std::sync::{Arc, Mutex, Weak};

use wayland_client::Proxy;
use wayland_client::backend::ObjectId;
use wayland_client::protocol::wl_surface::WlSurface;

use link::Link;
pub(crate) use presenter::Presenter;

use crate::{Error, Result, lock};

/// The application's `wl_display` and `wl_surface`.
pub struct WaylandSurface {
    display: *mut c_void,
    surface: *mut c_void,
    /// Only chains keep it, since the display need not outlive them.
    link: Mutex<Weak<Link>>,
}

// SAFETY: libwayland locks the display in every call, and our objects have a queue of their own.
unsafe impl Send for WaylandSurface {}
// SAFETY: as for `Send`.
unsafe impl Sync for WaylandSurface {}

impl WaylandSurface {
    /// Fails if there is no libwayland.
    ///
    /// # Safety
    ///
    /// Both objects must live for as long as any chain that is made for the result.
    pub unsafe fn new(display: *mut c_void, surface: *mut c_void) -> Result<Self> {
        let surface = Self { display, surface, link: Mutex::default() };
        Self::is_available().then_some(surface).ok_or_else(|| lost("cannot load libwayland-client"))
    }

    /// Every compositor takes our frames, at the least through `wl_shm`.
    pub fn is_available() -> bool {
        wayland_sys::client::is_lib_available()
    }

    fn open(&self) -> Result<(Arc<Link>, WlSurface)> {
        let mut known = lock(&self.link);
        // SAFETY: `new` was promised that both are live.
        let (link, id) = unsafe {
            let link = known.upgrade().map_or_else(|| Link::new(self.display).map(Arc::new), Ok)?;
            (link, ObjectId::from_ptr(WlSurface::interface(), self.surface.cast()))
        };
        *known = Arc::downgrade(&link);
        let surface = id.and_then(|id| WlSurface::from_id(&link.connection, id)).map_err(lost)?;
        Ok((link, surface))
    }
}

fn lost(error: impl std::fmt::Display) -> Error {
    Error::Lost(format!("Wayland: {error}"))
}
