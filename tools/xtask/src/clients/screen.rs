//! An X server whose screen is a file.

use std::fs;

use anyhow::{Context, Result};
use tempfile::TempDir;

use super::picture::{HEIGHT, Picture, WIDTH};
use crate::xvfb::Xvfb;

pub(super) struct Screen {
    pub(super) server: Xvfb,
    folder: TempDir,
}

impl Screen {
    pub(super) fn start() -> Result<Self> {
        let folder = TempDir::new()?;
        Ok(Self { server: Xvfb::start([WIDTH, HEIGHT], folder.path())?, folder })
    }

    /// May catch a client halfway through a frame.
    pub(super) fn picture(&self) -> Result<Picture> {
        // An XWD file ends with its pixels.
        let file = fs::read(self.folder.path().join("Xvfb_screen0"))?;
        let pixels =
            file.last_chunk::<{ 4 * WIDTH * HEIGHT }>().context("the screen is cut short")?;
        Picture::from_frames(pixels.as_chunks().0.iter().map(|&[b, g, r, _]| [r, g, b]).collect())
    }
}
