//! Pixmaps that are the GPU's own buffers.

use embla_winsys::DmaBuf;
use x11rb::connection::{Connection, RequestConnection};
use x11rb::protocol::dri3::{self, ConnectionExt as _};
use x11rb::protocol::xproto::Pixmap;

use super::X11Window;
use crate::images::out_of_memory;
use crate::{Layout, Result};

/// The first with modifiers.
const VERSION: (u32, u32) = (1, 2);
const BITS_PER_PIXEL: u8 = 32;

pub(super) struct Dri3<'a> {
    window: &'a X11Window,
    depth: u8,
    modifiers: Vec<u64>,
}

impl<'a> Dri3<'a> {
    pub(super) fn query(window: &'a X11Window, depth: u8) -> Result<Option<Self>> {
        if !window.can_send_files() || !window.has_extension(dri3::X11_EXTENSION_NAME)? {
            return Ok(None);
        }
        let connection = window.connection();
        let Ok(version) = connection.dri3_query_version(VERSION.0, VERSION.1)?.reply() else {
            return Ok(None);
        };
        let mut modifiers = Vec::new();
        if (version.major_version, version.minor_version) >= VERSION
            && let Ok(lists) =
                connection.dri3_get_supported_modifiers(window.id, depth, BITS_PER_PIXEL)?.reply()
        {
            // The window's, if it has any, are those that need no compositing.
            let has_own = !lists.window_modifiers.is_empty();
            modifiers = if has_own { lists.window_modifiers } else { lists.screen_modifiers };
        }
        Ok(Some(Self { window, depth, modifiers }))
    }

    pub(super) fn lists(&self, modifier: u64) -> bool {
        self.modifiers.contains(&modifier)
    }

    /// Gives no pixmap if the server refuses.
    pub(super) fn import(&self, DmaBuf(file): &DmaBuf, layout: Layout) -> Result<Option<Pixmap>> {
        let (connection, depth, bpp) = (self.window.connection(), self.depth, BITS_PER_PIXEL);
        let (pixmap, file) = (connection.generate_id()?, file.try_clone().map_err(out_of_memory)?);
        let (width, height) = (layout.size.width as u16, layout.size.height as u16);
        let request = if layout.is_linear() {
            let Ok(stride) = u16::try_from(layout.stride) else { return Ok(None) };
            // This request names no modifier. Mesa's `panfrost_resource_from_handle`, which is what
            // the server of a Mali board runs, takes that for linear.
            connection.send_trait_request_without_reply(dri3::PixmapFromBufferRequest {
                pixmap,
                drawable: self.window.id,
                size: layout.bytes,
                width,
                height,
                stride,
                depth,
                bpp,
                pixmap_fd: file,
            })
        } else {
            connection.send_trait_request_without_reply(dri3::PixmapFromBuffersRequest {
                pixmap,
                window: self.window.id,
                width,
                height,
                stride0: layout.stride,
                offset0: 0,
                stride1: 0,
                offset1: 0,
                stride2: 0,
                offset2: 0,
                stride3: 0,
                offset3: 0,
                depth,
                bpp,
                modifier: layout.modifier,
                buffers: vec![file],
            })
        };
        let note = |error: &_| {
            log::info!("the X server refuses the modifier {:#x}: {error}", layout.modifier)
        };
        Ok(request?.check().inspect_err(note).ok().map(|()| pixmap))
    }
}
