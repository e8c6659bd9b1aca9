//! `EMBLA_LOG`: what reaches standard error.
//!
//! Each of our libraries has its own copy of the `log` crate, so this leaves the application's logger alone.

use std::io::Write;
use std::sync::Once;

use log::{LevelFilter, Log, Metadata, Record};

/// Errors are what stops the application's work: a wrong setting, a refused shader, a lost device.
const DEFAULT_LEVEL: LevelFilter = LevelFilter::Error;

struct StandardError;

impl Log for StandardError {
    fn enabled(&self, metadata: &Metadata) -> bool {
        metadata.level() <= log::max_level()
    }

    fn log(&self, record: &Record) {
        let level = record.level().as_str().to_lowercase();
        // One write keeps the lines of several threads whole. A failure has nowhere to go.
        let _ =
            std::io::stderr().write_all(format!("embla: {level}: {}\n", record.args()).as_bytes());
    }

    fn flush(&self) {}
}

/// Sends the log to standard error, at the level that `EMBLA_LOG` names.
pub fn init() {
    static INIT: Once = Once::new();
    INIT.call_once(|| {
        if log::set_logger(&StandardError).is_err() {
            return;
        }
        log::set_max_level(DEFAULT_LEVEL);
        if let Some(value) = std::env::var_os("EMBLA_LOG").filter(|value| !value.is_empty()) {
            match value.to_string_lossy().parse() {
                Ok(level) => log::set_max_level(level),
                Err(_) => log::error!(
                    "EMBLA_LOG={value:?} is no level: use off, error, warn, info, debug or trace"
                ),
            }
        }
    });
}
