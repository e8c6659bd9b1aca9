//! XFixes regions, in which Present takes a frame's damage.
//!
//! Source: `fixesproto.txt` of xorgproto 2022.1.

use x11rb::connection::Connection;
use x11rb::protocol::xfixes::{self, ConnectionExt as _};
use x11rb::protocol::xproto;

use super::X11Window;
use crate::{Rectangle, Result};

/// The version holds for the whole connection, so a lower one could take from the application.
const NEWEST: u32 = 6;
const WITH_REGIONS: u32 = 2;

pub(super) struct Regions(X11Window);

impl Regions {
    pub(super) fn query(window: &X11Window) -> Result<Option<Self>> {
        if !window.has_extension(xfixes::X11_EXTENSION_NAME)? {
            return Ok(None);
        }
        let version = window.connection().xfixes_query_version(NEWEST, 0)?.reply()?;
        Ok((version.major_version >= WITH_REGIONS).then(|| Self(window.clone())))
    }

    pub(super) fn make(&self, parts: &[Rectangle]) -> Result<Region<'_>> {
        let convert = |&Rectangle { x, y, size }: &Rectangle| xproto::Rectangle {
            x: x as i16,
            y: y as i16,
            width: size.width as u16,
            height: size.height as u16,
        };
        let (id, parts) =
            (self.0.connection().generate_id()?, Vec::from_iter(parts.iter().map(convert)));
        self.0.connection().xfixes_create_region(id, &parts)?.ignore_error();
        Ok(Region { window: &self.0, id })
    }
}

/// Present keeps a copy, so it can go once the request is sent.
pub(super) struct Region<'a> {
    window: &'a X11Window,
    pub(super) id: xfixes::Region,
}

impl Drop for Region<'_> {
    fn drop(&mut self) {
        // A connection that fails has freed everything.
        if let Ok(request) = self.window.connection().xfixes_destroy_region(self.id) {
            request.ignore_error();
        }
    }
}
