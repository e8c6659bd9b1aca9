//! An X server whose screen is a file.

use std::fs;

use anyhow::{Context, Result};
use tempfile::TempDir;
use x11rb::connection::Connection;
use x11rb::protocol::Event;
use x11rb::protocol::damage::{ConnectionExt, ReportLevel};
use x11rb::rust_connection::RustConnection;

use super::picture::Picture;
use crate::xvfb::Xvfb;

pub(super) struct Screen {
    pub(super) server: Xvfb,
    size: [usize; 2],
    folder: TempDir,
}

impl Screen {
    pub(super) fn start(size: [usize; 2]) -> Result<Self> {
        Self::with_dpi(size, None)
    }

    pub(super) fn with_dpi(size: [usize; 2], dpi: Option<u32>) -> Result<Self> {
        let folder = TempDir::new()?;
        Ok(Self { server: Xvfb::with_dpi(size, dpi, folder.path())?, size, folder })
    }

    /// May catch a client halfway through a frame.
    pub(super) fn picture(&self) -> Result<Picture> {
        // An XWD file ends with its pixels.
        let (file, [width, height]) =
            (fs::read(self.folder.path().join("Xvfb_screen0"))?, self.size);
        let start =
            file.len().checked_sub(4 * width * height).context("the screen is cut short")?;
        Ok(Picture::new(
            width,
            file[start..].as_chunks().0.iter().map(|&[b, g, r, _]| [r, g, b]).collect(),
        ))
    }

    pub(super) fn updates(&self) -> Result<Updates> {
        let (connection, screen) = RustConnection::connect(Some(&self.server.display))?;
        connection.damage_query_version(1, 1)?.reply()?;
        let (id, root) = (connection.generate_id()?, connection.setup().roots[screen].root);
        connection.damage_create(id, root, ReportLevel::RAW_RECTANGLES)?.check()?;
        Ok(Updates(connection))
    }
}

/// The requests that draw on a screen. A presented frame is one, even if it changes no pixel.
pub(super) struct Updates(RustConnection);

impl Updates {
    /// Whether there has been another. Does not wait.
    pub(super) fn take_one(&self) -> Result<bool> {
        Ok(matches!(self.0.poll_for_event()?, Some(Event::DamageNotify(_))))
    }
}
