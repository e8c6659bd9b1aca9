//! Wayland surfaces. Vulkan wants a frame committed during `vkQueuePresentKHR`, in order with the
//! application's own requests, so there is no thread here.
//!
//! Sources: `wayland.xml` of Wayland 1.21, and `linux-dmabuf-unstable-v1.xml`.

mod buffers;
mod link;

use std::ffi::c_void;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, Weak};
use std::time::Duration;

use embla_winsys::Deadline;
use wayland_client::Proxy;
use wayland_client::backend::ObjectId;
use wayland_client::protocol::wl_callback::WlCallback;
use wayland_client::protocol::wl_surface::{self, WlSurface};

use buffers::Buffers;
use link::{Link, listener};

use crate::ledger::Ledger;
use crate::supply::{Agreed, Supply};
use crate::{Error, Pacing, Result, lock};

/// A hidden window gets no frame callbacks, yet presenting must end.
const FRAME_PATIENCE: Duration = Duration::from_secs(1);
/// From then on. Programs that keep time by their frames must not crawl while out of sight.
const HIDDEN_FRAME: Duration = Duration::from_millis(33);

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

pub(crate) struct Presenter {
    buffers: Buffers,
    surface: WlSurface,
    ledger: Arc<Ledger>,
    pacing: Pacing,
    /// A frame callback is on its way.
    awaits_turn: Arc<AtomicBool>,
    /// The last frame did not get its turn.
    is_hidden: AtomicBool,
    /// Dropped last, with the queue that the rest is on.
    link: Arc<Link>,
}

impl Presenter {
    pub(crate) fn new(
        surface: &WaylandSurface,
        supply: &Supply<'_>,
        ledger: &Arc<Ledger>,
    ) -> Result<(Self, Agreed)> {
        let (link, surface) = surface.open()?;
        let (buffers, agreed) = Buffers::new(&link, supply, ledger)?;
        let (ledger, pacing) = (Arc::clone(ledger), supply.desc.pacing);
        let (awaits_turn, is_hidden) = Default::default();
        Ok((Self { buffers, surface, ledger, pacing, awaits_turn, is_hidden, link }, agreed))
    }

    pub(crate) fn acquire(&self, deadline: Deadline) -> Result<Option<usize>> {
        if let Err(error) = self.link.wait(deadline, || self.ledger.has_free()) {
            self.ledger.report(Err(error));
        }
        self.ledger.acquire(Deadline::PAST)
    }

    pub(crate) fn commit(&self, image: usize) -> Result<()> {
        let buffer = self.buffers.prepare(image)?;
        if self.pacing == Pacing::Fifo {
            self.take_turn()?;
        }
        self.ledger.lend(image);
        self.surface.attach(Some(buffer), 0, 0);
        // Every version of the surface has this form, and it covers any scale.
        self.surface.damage(0, 0, i32::MAX, i32::MAX);
        self.surface.commit();
        self.link.wait(Deadline::PAST, || false).map(drop)
    }

    /// Waits until the compositor has drawn the last frame, and asks to hear of the next.
    fn take_turn(&self) -> Result<()> {
        let is_turn = || !self.awaits_turn.load(Ordering::Acquire);
        let patience =
            if self.is_hidden.load(Ordering::Relaxed) { HIDDEN_FRAME } else { FRAME_PATIENCE };
        let got_turn = self.link.wait(Deadline::after(patience), is_turn)?;
        self.is_hidden.store(!got_turn, Ordering::Relaxed);
        if got_turn {
            self.awaits_turn.store(true, Ordering::Release);
            let awaits_turn = Arc::clone(&self.awaits_turn);
            let done = listener::<WlCallback>(move |_| awaits_turn.store(false, Ordering::Release));
            self.surface
                .send_constructor::<WlCallback>(wl_surface::Request::Frame {}, done)
                .map_err(lost)?;
        }
        Ok(())
    }
}

fn lost(error: impl std::fmt::Display) -> Error {
    Error::Lost(format!("Wayland: {error}"))
}
