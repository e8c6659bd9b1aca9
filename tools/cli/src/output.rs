//! Lines that are no command's product. If they cannot be written, as to a full disk or a reader
//! that has gone, the command still does its work and gives its true status.

use std::fmt::Display;
use std::io::{self, Write};

/// Prints on standard output what a command has done or found.
pub(crate) fn say(line: impl Display) {
    let _ = writeln!(io::stdout(), "{line}");
}

/// Prints on standard error, after the command's name.
pub(crate) fn tell(message: impl Display) {
    let _ = writeln!(io::stderr(), "embla: {message}");
}
