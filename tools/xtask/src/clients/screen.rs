//! An X server whose screen is a file.

use std::fs;
use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};

use anyhow::{Context, Result};
use tempfile::TempDir;

use super::picture::{HEIGHT, Picture, WIDTH};

pub(super) struct Screen {
    server: Child,
    folder: TempDir,
    /// The value for `DISPLAY`.
    pub(super) display: String,
}

impl Screen {
    pub(super) fn start() -> Result<Self> {
        let folder = TempDir::new()?;
        let mut command = Command::new("Xvfb");
        command.args(["-displayfd", "1", "-nolisten", "tcp", "-noreset", "-nocursor"]);
        command
            .args(["-screen", "0", &format!("{WIDTH}x{HEIGHT}x24"), "-fbdir"])
            .arg(folder.path());
        let server = command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn();
        let mut screen =
            Self { server: server.context("cannot start Xvfb")?, folder, display: String::new() };
        // The server names its display once it is ready.
        let output = screen.server.stdout.take().map(BufReader::new);
        let number = output.and_then(|output| output.lines().next());
        screen.display = format!(":{}", number.context("Xvfb did not start")??);
        Ok(screen)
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

impl Drop for Screen {
    fn drop(&mut self) {
        // SAFETY: the process is our child, not yet waited for. Unlike `kill`, this signal lets it
        // remove its socket.
        unsafe { libc::kill(self.server.id().cast_signed(), libc::SIGTERM) };
        let _ = self.server.wait();
    }
}
