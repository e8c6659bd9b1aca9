//! An X server of a test's own.

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};

pub(crate) struct Xvfb {
    server: Child,
    /// The value for `DISPLAY`.
    pub(crate) display: String,
}

impl Xvfb {
    pub(crate) fn start(arguments: &[&str]) -> Self {
        let mut server = Command::new("Xvfb")
            .args(["-displayfd", "1", "-nolisten", "tcp", "-noreset", "-screen", "0", "640x640x24"])
            .args(arguments)
            .env_remove("LD_PRELOAD")
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()
            .expect("cannot start Xvfb");
        // The server names its display once it is ready.
        let number = BufReader::new(server.stdout.take().unwrap()).lines().next();
        Self { display: format!(":{}", number.expect("Xvfb did not start").unwrap()), server }
    }
}

impl Drop for Xvfb {
    fn drop(&mut self) {
        self.server.kill().unwrap();
        self.server.wait().unwrap();
    }
}
