//! Copies frames to the server: through MIT-SHM, or in requests when it is remote.

use embla_winsys::Mapping;
use x11rb::connection::{Connection, RequestConnection};
use x11rb::protocol::shm::{self, ConnectionExt as _};
use x11rb::protocol::xproto::{
    ConnectionExt as _, CreateGCAux, Drawable, Gcontext, ImageFormat, PutImageRequest,
};

use super::X11Window;
use crate::Result;
use crate::images::Images;

/// The fixed part of a `PutImage` request, with the longer length field of BIG-REQUESTS.
const PUT_IMAGE_HEADER_BYTES: usize = 28;

pub(super) struct Uploader {
    window: X11Window,
    images: Images,
    depth: u8,
    context: Gcontext,
    /// Memory that the server maps too, if it can.
    shared: Option<(shm::Seg, Mapping)>,
}

impl Uploader {
    pub(super) fn new(window: &X11Window, images: &Images, depth: u8) -> Result<Self> {
        let connection = window.connection();
        let (context, values) =
            (connection.generate_id()?, CreateGCAux::new().graphics_exposures(0));
        connection.create_gc(context, window.id, &values)?.check()?;
        let shared = share(window, images)?;
        let way = if shared.is_some() { "through shared memory" } else { "in requests" };
        log::info!("frames are copied to the X server {way}");
        Ok(Self { window: window.clone(), images: images.clone(), depth, context, shared })
    }

    /// The server must have answered a later request before this is called again.
    pub(super) fn put(&mut self, image: usize, target: Drawable, at: [i16; 2]) -> Result<()> {
        let Some((segment, ref mut memory)) = self.shared else {
            return self.put_in_requests(image, target, at);
        };
        self.images.copy(image, memory)?;
        self.put_shared(segment, target, at)
    }

    fn put_shared(
        &self,
        segment: shm::Seg,
        drawable: Drawable,
        [dst_x, dst_y]: [i16; 2],
    ) -> Result<()> {
        let size = self.images.layout.size;
        let (width, height) = (size.width as u16, size.height as u16);
        let request = shm::PutImageRequest {
            drawable,
            gc: self.context,
            total_width: width,
            total_height: height,
            src_width: width,
            src_height: height,
            dst_x,
            dst_y,
            depth: self.depth,
            format: ImageFormat::Z_PIXMAP.into(),
            shmseg: segment,
            ..Default::default()
        };
        self.window.connection().send_trait_request_without_reply(request)?.ignore_error();
        Ok(())
    }

    fn put_in_requests(&self, image: usize, drawable: Drawable, [x, y]: [i16; 2]) -> Result<()> {
        let (connection, layout) = (self.window.connection(), self.images.layout);
        let room = connection.maximum_request_bytes() - PUT_IMAGE_HEADER_BYTES;
        let band_rows = (room / layout.row_bytes()).max(1);
        let (height, mut band) = (layout.size.height as usize, Vec::new());
        for first in (0..height).step_by(band_rows) {
            let rows = band_rows.min(height - first);
            band.resize(rows * layout.row_bytes(), 0);
            self.images.read(image, first, &mut band)?;
            let request = PutImageRequest {
                format: ImageFormat::Z_PIXMAP,
                drawable,
                gc: self.context,
                width: layout.size.width as u16,
                height: rows as u16,
                dst_x: x,
                dst_y: y.saturating_add(first as i16),
                left_pad: 0,
                depth: self.depth,
                data: band.as_slice().into(),
            };
            connection.send_trait_request_without_reply(request)?.ignore_error();
        }
        Ok(())
    }
}

impl Drop for Uploader {
    fn drop(&mut self) {
        // A connection that fails has freed everything.
        let connection = self.window.connection();
        let detached = self.shared.as_ref().map(|&(segment, _)| connection.shm_detach(segment));
        let freed = [detached, Some(connection.free_gc(self.context))];
        freed.into_iter().flatten().flatten().for_each(|request| request.ignore_error());
        let _ = connection.flush();
    }
}

/// Hands the server a file to read frames from, if it can take one.
fn share(window: &X11Window, images: &Images) -> Result<Option<(shm::Seg, Mapping)>> {
    if !window.can_send_files() || !window.has_extension(shm::X11_EXTENSION_NAME)? {
        return Ok(None);
    }
    let (segment, (memory, file)) = (window.connection().generate_id()?, images.shared_memory()?);
    // A server older than MIT-SHM 1.2, or a proxy, refuses.
    let attached = window.connection().shm_attach_fd(segment, file, true)?.check();
    Ok(attached.is_ok().then_some((segment, memory)))
}
