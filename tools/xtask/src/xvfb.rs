//! An X server without a display.

use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Child, Command, Stdio};

use anyhow::{Context, Result};

pub(crate) struct Xvfb {
    server: Child,
    /// The value for `DISPLAY`.
    pub(crate) display: String,
}

impl Xvfb {
    /// The screen is the file `Xvfb_screen0` in `folder`.
    pub(crate) fn start(size: [usize; 2], folder: &Path) -> Result<Self> {
        Self::with_dpi(size, None, folder)
    }

    pub(crate) fn with_dpi(
        [width, height]: [usize; 2],
        dpi: Option<u32>,
        folder: &Path,
    ) -> Result<Self> {
        let mut command = Command::new("Xvfb");
        command.args(dpi.iter().flat_map(|dpi| ["-dpi".to_owned(), dpi.to_string()]));
        command.args(["-displayfd", "1", "-nolisten", "tcp", "-noreset", "-nocursor"]);
        command.args(["-screen", "0", &format!("{width}x{height}x24"), "-fbdir"]).arg(folder);
        let server = command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn();
        let mut xvfb =
            Self { server: server.context("cannot start Xvfb")?, display: String::new() };
        // The server names its display once it is ready.
        let output = xvfb.server.stdout.take().map(BufReader::new);
        let number = output.and_then(|output| output.lines().next());
        xvfb.display = format!(":{}", number.context("Xvfb did not start")??);
        Ok(xvfb)
    }
}

impl Drop for Xvfb {
    fn drop(&mut self) {
        // SAFETY: the process is our child, not yet waited for. Unlike `kill`, this signal lets it
        // remove its socket.
        unsafe { libc::kill(self.server.id().cast_signed(), libc::SIGTERM) };
        let _ = self.server.wait();
    }
}
