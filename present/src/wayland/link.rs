//! Our own event queue on the application's connection, and the globals that we bind on it.

use std::ffi::c_void;
use std::io::ErrorKind;
use std::marker::PhantomData;
use std::os::fd::OwnedFd;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use embla_winsys::{Deadline, wait_for_file};
use nix::poll::PollFlags;
use wayland_client::backend::protocol::{Argument, Message};
use wayland_client::backend::{Backend, ObjectData, ObjectId, WaylandError};
use wayland_client::protocol::wl_callback::WlCallback;
use wayland_client::protocol::wl_display;
use wayland_client::protocol::wl_registry::{self, WlRegistry};
use wayland_client::protocol::wl_shm::WlShm;
use wayland_client::{Connection, Proxy};
use wayland_protocols::wp::linux_dmabuf::zv1::client::zwp_linux_dmabuf_v1::{
    self, ZwpLinuxDmabufV1,
};
use wayland_protocols::wp::presentation_time::client::wp_presentation::WpPresentation;

use super::lost;
use crate::{Result, lock};

/// The first version that lists modifiers, and the last that does so unasked.
const DMA_BUF_VERSION: u32 = 3;

pub(super) struct Link {
    pub(super) shm: Option<WlShm>,
    pub(super) dma_buf: Option<ZwpLinuxDmabufV1>,
    pub(super) presentation: Option<WpPresentation>,
    /// The DRM formats and modifiers that `dma_buf` takes.
    modifiers: Arc<Mutex<Vec<(u32, u64)>>>,
    pub(super) connection: Connection,
}

impl Link {
    /// # Safety
    ///
    /// libwayland must be available, and the `wl_display` must outlive the result.
    pub(super) unsafe fn new(display: *mut c_void) -> Result<Self> {
        // SAFETY: the caller's promise.
        let connection =
            Connection::from_backend(unsafe { Backend::from_foreign_display(display.cast()) });
        let (shm, dma_buf, presentation, modifiers) = Default::default();
        let mut link = Self { shm, dma_buf, presentation, modifiers, connection };
        let registry = Registry::read(&link)?;
        link.shm = registry.bind(1, drop)?;
        link.presentation = registry.bind(1, drop)?;
        let modifiers = Arc::clone(&link.modifiers);
        link.dma_buf = registry.bind(DMA_BUF_VERSION, move |event| {
            if let zwp_linux_dmabuf_v1::Event::Modifier { format, modifier_hi, modifier_lo } = event
            {
                lock(&modifiers)
                    .push((format, u64::from(modifier_hi) << 32 | u64::from(modifier_lo)));
            }
        })?;
        // It has no request that ends it, and would queue every later announcement.
        link.connection.backend().destroy_object(&registry.proxy.id()).map_err(lost)?;
        link.round_trip()?;
        Ok(link)
    }

    pub(super) fn takes(&self, format: u32, modifier: u64) -> bool {
        lock(&self.modifiers).contains(&(format, modifier))
    }

    /// Sends our requests and handles our events until `done` holds. Says whether it did in time.
    pub(super) fn wait(&self, deadline: Deadline, done: impl Fn() -> bool) -> Result<bool> {
        let mut is_late = false;
        loop {
            // From here on no other thread can take the event that would make `done` hold.
            let reading = self.connection.prepare_read();
            self.connection.backend().dispatch_inner_queue().map_err(lost)?;
            let is_sent = unless_blocked(self.connection.flush())?;
            if done() || is_late {
                return Ok(done());
            }
            // There is none while events are queued for us.
            let Some(reading) = reading else { continue };
            let events =
                PollFlags::POLLIN | if is_sent { PollFlags::empty() } else { PollFlags::POLLOUT };
            if wait_for_file(reading.connection_fd(), events, deadline).map_err(lost)? {
                unless_blocked(reading.read())?;
            }
            is_late = deadline.remaining().is_zero();
        }
    }

    pub(super) fn round_trip(&self) -> Result<()> {
        let is_done = Arc::new(AtomicBool::new(false));
        let flag = Arc::clone(&is_done);
        let done = listener::<WlCallback>(move |_| flag.store(true, Ordering::Release));
        let display = self.connection.display();
        display.send_constructor::<WlCallback>(wl_display::Request::Sync {}, done).map_err(lost)?;
        self.wait(Deadline::NEVER, || is_done.load(Ordering::Acquire)).map(drop)
    }
}

impl Drop for Link {
    fn drop(&mut self) {
        self.dma_buf.iter().for_each(ZwpLinuxDmabufV1::destroy);
        self.presentation.iter().for_each(WpPresentation::destroy);
        // What is left unsent goes with the application's next requests.
        let _ = self.connection.flush();
    }
}

struct Registry {
    proxy: WlRegistry,
    /// The interface, version and name of each.
    globals: Vec<(String, u32, u32)>,
}

impl Registry {
    fn read(link: &Link) -> Result<Self> {
        let globals = Arc::new(Mutex::new(Vec::new()));
        let list = Arc::clone(&globals);
        let note = listener::<WlRegistry>(move |event| {
            if let wl_registry::Event::Global { name, interface, version } = event {
                lock(&list).push((interface, version, name));
            }
        });
        let request = wl_display::Request::GetRegistry {};
        let proxy = link.connection.display().send_constructor(request, note).map_err(lost)?;
        link.round_trip()?;
        Ok(Self { proxy, globals: std::mem::take(&mut lock(&globals)) })
    }

    fn bind<I: Proxy + 'static>(
        &self,
        version: u32,
        on_event: impl Fn(I::Event) + Send + Sync + 'static,
    ) -> Result<Option<I>> {
        let found = self.globals.iter().find(|it| it.0 == I::interface().name && it.1 >= version);
        let bind = |&(_, _, name): &(String, u32, u32)| {
            let request = wl_registry::Request::Bind { name, id: (I::interface(), version) };
            self.proxy.send_constructor(request, listener::<I>(on_event)).map_err(lost)
        };
        found.map(bind).transpose()
    }
}

/// Says whether the call went through.
fn unless_blocked<T>(outcome: Result<T, WaylandError>) -> Result<bool> {
    match outcome {
        Err(WaylandError::Io(error)) if error.kind() == ErrorKind::WouldBlock => Ok(false),
        outcome => outcome.map(|_| true).map_err(lost),
    }
}

/// Handles the events of an object that makes no others.
pub(super) fn listener<I: Proxy + 'static>(
    on_event: impl Fn(I::Event) + Send + Sync + 'static,
) -> Arc<dyn ObjectData> {
    Arc::new(Listener::<I, _> { on_event, child: None, interface: PhantomData })
}

/// Handles the events of an object, and gives `child` those of any that they make.
pub(super) fn parent_listener<I: Proxy + 'static>(
    on_event: impl Fn(I::Event) + Send + Sync + 'static,
    child: Arc<dyn ObjectData>,
) -> Arc<dyn ObjectData> {
    Arc::new(Listener::<I, _> { on_event, child: Some(child), interface: PhantomData })
}

struct Listener<I, F> {
    on_event: F,
    child: Option<Arc<dyn ObjectData>>,
    interface: PhantomData<fn(I)>,
}

impl<I: Proxy + 'static, F: Fn(I::Event) + Send + Sync + 'static> ObjectData for Listener<I, F> {
    fn event(
        self: Arc<Self>,
        backend: &Backend,
        message: Message<ObjectId, OwnedFd>,
    ) -> Option<Arc<dyn ObjectData>> {
        let makes_child = message.args.iter().any(|it| matches!(it, Argument::NewId(_)));
        if let Ok((_, event)) = I::parse_event(&Connection::from_backend(backend.clone()), message)
        {
            (self.on_event)(event);
        }
        self.child.clone().filter(|_| makes_child)
    }

    fn destroyed(&self, _: ObjectId) {}
}
