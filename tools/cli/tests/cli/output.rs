//! Standard output and error that cannot be written.

use std::fs::File;
use std::io;
use std::process::Stdio;

use crate::Installation;

fn full() -> Stdio {
    File::options().write(true).open("/dev/full").unwrap().into()
}

fn broken() -> Stdio {
    io::pipe().unwrap().1.into()
}

/// Each command with its status. The first three print a product, and the rest only remarks.
const COMMANDS: [(&str, i32); 12] = [
    ("completions bash", 0),
    ("compile comp.spv", 0),
    ("decode --salvage cut.trace", 0),
    ("replay --salvage cut.trace", 0),
    ("replay refused.trace", 1),
    ("replay absent.trace", 1),
    ("no-such-command", 2),
    ("run -- true", 0),
    ("dispatch comp.spv --zeros 0=4", 0),
    ("selftest one-job", 0),
    ("install --user --force", 0),
    ("uninstall --user", 0),
];
const PRODUCTS: usize = 3;

#[test]
fn no_command_panics_and_only_a_lost_product_changes_its_status() {
    let embla = Installation::new();
    embla.write_glsl("comp.spv", "#version 450\nvoid main() {}");
    let mut trace = include_bytes!("version-1.trace").to_vec();
    embla.write("cut.trace", &trace[..trace.len() - 1]);
    trace[12] = 2;
    embla.write("refused.trace", &trace);

    for (index, (arguments, status)) in COMMANDS.into_iter().enumerate() {
        let run = |out: Stdio, errors: Stdio| {
            let mut command = embla.command(arguments);
            command.env("EMBLA_DEBUG", "ir").stdout(out).stderr(errors).status().unwrap().code()
        };
        let statuses = [run(Stdio::null(), full()), run(broken(), broken()), run(full(), full())];
        let when_lost = if index < PRODUCTS { 1 } else { status };
        assert_eq!(statuses, [status, status, when_lost].map(Some), "{arguments}");
    }
}
