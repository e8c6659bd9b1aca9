//! Present's events, in a queue that the application never sees.
//!
//! `x11rb` lacks libxcb's special queues. Source: `xcb.h` and `xcbext.h` of libxcb 1.15.

use std::ffi::{c_char, c_void};
use std::os::fd::AsFd;
use std::ptr::{self, NonNull};
use std::sync::atomic::{AtomicI32, AtomicPtr};

use embla_winsys::{Deadline, wait_for_file};
use libloading::Library;
use nix::poll::PollFlags;
use x11rb::connection::Connection;
use x11rb::protocol::present::{self, CompleteNotifyEvent, ConnectionExt as _, EventMask};
use x11rb::x11_utils::TryParse;

use super::{X11Window, lost};
use crate::Result;

/// `xcb_extension_t`, in which libxcb keeps a number of its own.
#[repr(C)]
struct Extension(AtomicPtr<c_char>, AtomicI32);

static PRESENT: Extension =
    Extension(AtomicPtr::new(c"Present".as_ptr().cast_mut()), AtomicI32::new(0));

type Register = unsafe extern "C" fn(*mut c_void, &Extension, u32, *mut u32) -> *mut c_void;
type Poll = unsafe extern "C" fn(*mut c_void, *mut c_void) -> *mut u8;
type Unregister = unsafe extern "C" fn(*mut c_void, *mut c_void);

pub(super) enum Event {
    /// The frame was shown or skipped, at this count of refreshes.
    Complete {
        serial: u32,
        refresh: u64,
    },
    Idle {
        pixmap: u32,
    },
}

pub(super) struct Events {
    window: X11Window,
    id: present::Event,
    queue: NonNull<c_void>,
    poll: Poll,
    unregister: Unregister,
    _library: Library,
}

// SAFETY: libxcb locks the connection in every call that takes the queue.
unsafe impl Send for Events {}

impl Events {
    /// Gives `None` if the server lacks Present.
    pub(super) fn select(window: &X11Window) -> Result<Option<Self>> {
        if !window.has_extension(present::X11_EXTENSION_NAME)? {
            return Ok(None);
        }
        let connection = window.connection();
        connection.present_query_version(1, 0)?.reply()?;
        let id = connection.generate_id()?;
        // SAFETY: the application has the library open already, and the types are those of `xcb.h`.
        let events = unsafe {
            let library = Library::new("libxcb.so.1")?;
            let register = *library.get::<Register>(b"xcb_register_for_special_xge\0")?;
            let poll = *library.get(b"xcb_poll_for_special_event\0")?;
            let unregister = *library.get(b"xcb_unregister_for_special_event\0")?;
            let queue =
                register(connection.get_raw_xcb_connection(), &PRESENT, id, ptr::null_mut());
            let queue = NonNull::new(queue).ok_or_else(|| lost("libxcb gives no event queue"))?;
            Self { window: window.clone(), id, queue, poll, unregister, _library: library }
        };
        events.set_mask(EventMask::COMPLETE_NOTIFY | EventMask::IDLE_NOTIFY)?;
        Ok(Some(events))
    }

    /// The events that have come, after waiting for the connection if there is none.
    pub(super) fn take(&self, deadline: Deadline) -> Result<Vec<Event>> {
        let drain = || Vec::from_iter(std::iter::from_fn(|| self.next_raw()).filter_map(parse));
        let (events, connection) = (drain(), self.window.connection());
        if !events.is_empty() {
            return Ok(events);
        }
        connection.has_error().map_or(Ok(()), Err)?;
        wait_for_file(connection.as_fd(), PollFlags::POLLIN, deadline).map_err(lost)?;
        Ok(drain())
    }

    /// An event as it was on the wire.
    fn next_raw(&self) -> Option<Vec<u8>> {
        let connection = self.window.connection().get_raw_xcb_connection();
        // SAFETY: the queue is registered. An event is ours to free, and has 32 bytes, a sequence
        // number that libxcb puts in, and as many more words as its second word says.
        unsafe {
            let event = NonNull::new((self.poll)(connection, self.queue.as_ptr()))?.as_ptr();
            let more = 4 * event.cast::<u32>().add(1).read() as usize;
            let whole = std::slice::from_raw_parts(event, 36 + more);
            let bytes = [&whole[..32], &whole[36..]].concat();
            libc::free(event.cast());
            Some(bytes)
        }
    }

    /// By the time this returns, the server has obeyed.
    fn set_mask(&self, mask: EventMask) -> Result<()> {
        Ok(self.window.connection().present_select_input(self.id, self.window.id, mask)?.check()?)
    }
}

impl Drop for Events {
    fn drop(&mut self) {
        // This fails for a closed window, which sends no events either.
        let _ = self.set_mask(EventMask::NO_EVENT);
        let connection = self.window.connection().get_raw_xcb_connection();
        // SAFETY: the queue is registered, and is not used again.
        unsafe { (self.unregister)(connection, self.queue.as_ptr()) };
    }
}

fn parse(bytes: Vec<u8>) -> Option<Event> {
    match u16::from_ne_bytes([bytes[8], bytes[9]]) {
        present::COMPLETE_NOTIFY_EVENT => {
            let (event, _) = CompleteNotifyEvent::try_parse(&bytes).ok()?;
            let is_frame = event.kind == present::CompleteKind::PIXMAP;
            is_frame.then_some(Event::Complete { serial: event.serial, refresh: event.msc })
        }
        present::IDLE_NOTIFY_EVENT => {
            Some(Event::Idle { pixmap: present::IdleNotifyEvent::try_parse(&bytes).ok()?.0.pixmap })
        }
        _ => None,
    }
}
