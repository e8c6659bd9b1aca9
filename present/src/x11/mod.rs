//! X11 windows: frames become pixmaps, which the Present extension shows.
//!
//! Sources: `presentproto.txt` and `dri3proto.txt` of xorgproto 2022.1.

mod dri3;
mod events;
mod presenter;
mod regions;
mod upload;

use std::ffi::c_void;
use std::os::fd::AsRawFd;
use std::sync::Arc;

use nix::sys::socket::{SockaddrStorage, getsockname};
use x11rb::connection::{Connection, RequestConnection};
use x11rb::errors::{ConnectError, ConnectionError, ReplyError, ReplyOrIdError};
use x11rb::protocol::xproto::{ConnectionExt as _, GetGeometryReply, ImageOrder, Window};
use x11rb::xcb_ffi::{XCBConnection, load_libxcb};

pub(crate) use presenter::Presenter;

use crate::{Error, Result, Size, SurfaceInfo};

/// The application's connection to an X server.
///
/// Every request that can fail is checked, so that no error of ours reaches its event queue.
pub struct X11Display(XCBConnection);

impl X11Display {
    /// Borrows an `xcb_connection_t`.
    ///
    /// # Safety
    ///
    /// The connection must stay open for as long as the result is used.
    pub unsafe fn from_xcb(connection: *mut c_void) -> Result<Self> {
        load_libxcb().map_err(lost)?;
        // SAFETY: the caller keeps the connection open, and we do not close it.
        let connection = unsafe { XCBConnection::from_raw_xcb_connection(connection, false) };
        Ok(Self(connection?))
    }

    /// Borrows the XCB connection beneath an Xlib `Display`.
    ///
    /// # Safety
    ///
    /// The display must stay open for as long as the result is used.
    pub unsafe fn from_xlib(display: *mut c_void) -> Result<Self> {
        type GetConnection = unsafe extern "C" fn(*mut c_void) -> *mut c_void;
        // SAFETY: the library runs nothing when loaded, the type is that of `Xlib-xcb.h`, and the
        // connection belongs to the display, which the caller keeps open.
        unsafe {
            let library = libloading::Library::new("libX11-xcb.so.1")?;
            Self::from_xcb(library.get::<GetConnection>(b"XGetXCBConnection\0")?(display))
        }
    }

    /// Whether windows of this visual take our frames as they are.
    pub fn supports_visual(&self, visual_id: u32) -> bool {
        let setup = self.0.setup();
        let four_bytes =
            |depth| setup.pixmap_formats.iter().any(|f| f.depth == depth && f.bits_per_pixel == 32);
        let depths = setup.roots.iter().flat_map(|screen| &screen.allowed_depths);
        let mut visuals = depths.filter(|d| four_bytes(d.depth)).flat_map(|depth| &depth.visuals);
        setup.image_byte_order == ImageOrder::LSB_FIRST
            && visuals.any(|visual| {
                let masks = [visual.red_mask, visual.green_mask, visual.blue_mask];
                visual.visual_id == visual_id && masks == [0xff_0000, 0xff00, 0xff]
            })
    }

    pub fn window(self, id: u32) -> X11Window {
        X11Window { display: Arc::new(self), id }
    }
}

#[derive(Clone)]
pub struct X11Window {
    display: Arc<X11Display>,
    id: Window,
}

impl X11Window {
    pub(crate) fn describe(&self) -> Result<SurfaceInfo> {
        let geometry = self.checked_geometry()?;
        let has_alpha = geometry.depth == 32;
        let size = Some(size_of_window(&geometry));
        Ok(SurfaceInfo { size, can_ignore_alpha: !has_alpha, can_blend_alpha: has_alpha })
    }

    fn connection(&self) -> &XCBConnection {
        &self.display.0
    }

    /// Fails once the window is closed.
    fn geometry(&self) -> Result<GetGeometryReply> {
        Ok(self.connection().get_geometry(self.id)?.reply()?)
    }

    /// Also fails if the window cannot take our frames.
    fn checked_geometry(&self) -> Result<GetGeometryReply> {
        let attributes = self.connection().get_window_attributes(self.id)?;
        let (geometry, attributes) = (self.geometry(), attributes.reply()?);
        if !self.display.supports_visual(attributes.visual) {
            return Err(Error::UnsupportedVisual);
        }
        geometry
    }

    fn has_extension(&self, name: &'static str) -> Result<bool> {
        Ok(self.connection().extension_information(name)?.is_some())
    }

    /// Sending a file over any other kind of socket would end the connection.
    fn can_send_files(&self) -> bool {
        let address = getsockname::<SockaddrStorage>(self.connection().as_raw_fd());
        address.is_ok_and(|address| address.as_unix_addr().is_some())
    }
}

fn size_of_window(geometry: &GetGeometryReply) -> Size {
    Size { width: geometry.width.into(), height: geometry.height.into() }
}

fn lost(error: impl std::fmt::Display) -> Error {
    Error::Lost(format!("X11: {error}"))
}

macro_rules! loses_the_surface {
    ($($error:ty),*) => {$(
        impl From<$error> for Error {
            fn from(error: $error) -> Self {
                lost(error)
            }
        }
    )*};
}

loses_the_surface!(ConnectError, ConnectionError, ReplyError, ReplyOrIdError, libloading::Error);
