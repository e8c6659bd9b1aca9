//! Copies frames to an X11 window: through MIT-SHM, or in requests when the server is remote.

use std::ffi::c_void;
use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;
use std::sync::Arc;

use memmap2::MmapMut;
use nix::sys::memfd::{MFdFlags, memfd_create};
use nix::sys::socket::{SockaddrStorage, getsockname};
use x11rb::connection::{Connection, RequestConnection};
use x11rb::errors::{ConnectionError, ReplyError, ReplyOrIdError};
use x11rb::protocol::shm::{self, ConnectionExt as _};
use x11rb::protocol::xproto::{
    ConnectionExt as _, CreateGCAux, Gcontext, GetGeometryReply, ImageFormat, ImageOrder, Window,
};
use x11rb::xcb_ffi::{XCBConnection, load_libxcb};

use super::{Error, Fit, Frame, Size, WindowInfo};

const PIXEL_BYTES: usize = 4;
/// The fixed part of a `PutImage` request, with the longer length field of BIG-REQUESTS.
const PUT_IMAGE_HEADER_BYTES: usize = 28;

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
    pub unsafe fn from_xcb(connection: *mut c_void) -> Result<Self, Error> {
        load_libxcb().map_err(|error| Error::Library(error.to_string()))?;
        // SAFETY: the caller keeps the connection open, and we do not close it.
        let connection = unsafe { XCBConnection::from_raw_xcb_connection(connection, false) };
        Ok(Self(connection?))
    }

    /// Borrows the XCB connection beneath an Xlib `Display`.
    ///
    /// # Safety
    ///
    /// The display must stay open for as long as the result is used.
    pub unsafe fn from_xlib(display: *mut c_void) -> Result<Self, Error> {
        type GetConnection = unsafe extern "C" fn(*mut c_void) -> *mut c_void;
        let failed = |error: libloading::Error| Error::Library(error.to_string());
        // SAFETY: the library runs nothing when loaded, the type is that of `Xlib-xcb.h`, and the
        // connection belongs to the display, which the caller keeps open.
        unsafe {
            let library = libloading::Library::new("libX11-xcb.so.1").map_err(failed)?;
            let get = library.get::<GetConnection>(b"XGetXCBConnection\0").map_err(failed)?;
            Self::from_xcb(get(display))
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

    pub(super) fn describe(&self, window: Window) -> Result<WindowInfo, Error> {
        let attributes = self.0.get_window_attributes(window)?;
        let geometry = self.0.get_geometry(window)?.reply()?;
        if !self.supports_visual(attributes.reply()?.visual) {
            return Err(Error::UnsupportedVisual);
        }
        Ok(WindowInfo { size: size_of_window(&geometry), has_alpha: geometry.depth == 32 })
    }

    /// Hands the server a file to read frames from, if it can take one.
    fn share(&self, file: File) -> Result<Option<shm::Seg>, Error> {
        let address = getsockname::<SockaddrStorage>(self.0.as_raw_fd());
        let is_local = address.is_ok_and(|address| address.as_unix_addr().is_some());
        if !is_local || self.0.extension_information(shm::X11_EXTENSION_NAME)?.is_none() {
            return Ok(None);
        }
        let segment = self.0.generate_id()?;
        // A server older than MIT-SHM 1.2, or a proxy, refuses.
        let attached = self.0.shm_attach_fd(segment, file, true)?.check();
        Ok(attached.is_ok().then_some(segment))
    }
}

pub(super) struct Presenter {
    display: Arc<X11Display>,
    window: Window,
    depth: u8,
    context: Gcontext,
    size: Size,
    /// The frame with no gaps between rows, which the server also maps if there is a `segment`.
    pixels: MmapMut,
    segment: Option<shm::Seg>,
}

impl Presenter {
    pub(super) fn new(
        display: &Arc<X11Display>,
        window: Window,
        size: Size,
    ) -> Result<Self, Error> {
        let depth = if display.describe(window)?.has_alpha { 32 } else { 24 };
        let (file, pixels) = shared_memory(size).map_err(ConnectionError::from)?;
        let context = display.0.generate_id()?;
        display.0.create_gc(context, window, &CreateGCAux::new().graphics_exposures(0))?.check()?;
        let segment = display.share(file)?;
        Ok(Self { display: Arc::clone(display), window, depth, context, size, pixels, segment })
    }

    pub(super) fn present(&mut self, frame: Frame<'_>) -> Result<Fit, Error> {
        let row_bytes = self.row_bytes();
        for (y, row) in self.pixels.chunks_exact_mut(row_bytes).enumerate() {
            frame.memory.read(frame.offset + y * frame.stride, row);
        }
        match self.segment {
            Some(segment) => self.put_shared(segment)?,
            None => self.put_in_requests()?,
        }
        // The server answers in order, so by this reply it has finished reading `pixels`.
        let geometry = self.display.0.get_geometry(self.window)?.reply()?;
        Ok(if size_of_window(&geometry) == self.size { Fit::Exact } else { Fit::Resized })
    }

    fn row_bytes(&self) -> usize {
        self.size.width as usize * PIXEL_BYTES
    }

    fn put_shared(&self, segment: shm::Seg) -> Result<(), ConnectionError> {
        let (width, height) = (self.size.width as u16, self.size.height as u16);
        let request = shm::PutImageRequest {
            drawable: self.window,
            gc: self.context,
            total_width: width,
            total_height: height,
            src_width: width,
            src_height: height,
            depth: self.depth,
            format: ImageFormat::Z_PIXMAP.into(),
            shmseg: segment,
            ..Default::default()
        };
        self.display.0.send_trait_request_without_reply(request)?.ignore_error();
        Ok(())
    }

    fn put_in_requests(&self) -> Result<(), ConnectionError> {
        let connection = &self.display.0;
        let room = connection.maximum_request_bytes() - PUT_IMAGE_HEADER_BYTES;
        let band_rows = (room / self.row_bytes()).max(1);
        for (index, band) in self.pixels.chunks(band_rows * self.row_bytes()).enumerate() {
            let (width, rows) = (self.size.width as u16, (band.len() / self.row_bytes()) as u16);
            let (format, y) = (ImageFormat::Z_PIXMAP, (index * band_rows) as i16);
            connection
                .put_image(
                    format,
                    self.window,
                    self.context,
                    width,
                    rows,
                    0,
                    y,
                    0,
                    self.depth,
                    band,
                )?
                .ignore_error();
        }
        Ok(())
    }

    fn release(&self) -> Result<(), ConnectionError> {
        let connection = &self.display.0;
        if let Some(segment) = self.segment {
            connection.shm_detach(segment)?.ignore_error();
        }
        connection.free_gc(self.context)?.ignore_error();
        connection.flush()
    }
}

impl Drop for Presenter {
    fn drop(&mut self) {
        if let Err(error) = self.release() {
            log::debug!("cannot free a swapchain's X11 resources: {error}");
        }
    }
}

fn shared_memory(size: Size) -> io::Result<(File, MmapMut)> {
    let file = File::from(memfd_create("embla-frame", MFdFlags::MFD_CLOEXEC)?);
    file.set_len(u64::from(size.width) * u64::from(size.height) * PIXEL_BYTES as u64)?;
    // SAFETY: the file has no name, and the server maps it only to read.
    let pixels = unsafe { MmapMut::map_mut(&file) }?;
    Ok((file, pixels))
}

fn size_of_window(geometry: &GetGeometryReply) -> Size {
    Size { width: geometry.width.into(), height: geometry.height.into() }
}

impl From<ConnectionError> for Error {
    fn from(error: ConnectionError) -> Self {
        ReplyOrIdError::from(error).into()
    }
}

impl From<ReplyError> for Error {
    fn from(error: ReplyError) -> Self {
        ReplyOrIdError::from(error).into()
    }
}
