//! Counting instructions with Valgrind's callgrind.

use std::mem::take;
use std::path::Path;
use std::process::Command;

use anyhow::Result;
use tempfile::TempDir;

use super::rig::{CLIENT, On, Rig};
use crate::process::Run;
use crate::workspace;

/// Functions that a draw should never call.
const COSTLY: [&str; 5] = ["ioctl", "malloc", "calloc", "realloc", "posix_memalign"];

#[derive(Debug, Default, PartialEq, Eq)]
pub(super) struct Cost {
    /// On all threads.
    pub(super) instructions: u64,
    pub(super) costly_calls: u64,
}

fn with_options<'a>(valgrind: &'a mut Command, folder: &TempDir) -> &'a mut Command {
    let output = format!("--callgrind-out-file={}/out", folder.path().display());
    valgrind.args(["--quiet", "--tool=callgrind", "--compress-strings=no", &output])
}

/// The instructions of a whole run of `embla compile --stats`, whether or not it succeeds.
pub(super) fn of_compiling(rig: &Rig, modules: &[impl AsRef<Path>]) -> Result<u64> {
    let (folder, mut valgrind) = (TempDir::new()?, Command::new("valgrind"));
    with_options(&mut valgrind, &folder).arg(rig.embla()).args(["compile", "--stats"]);
    valgrind.args(modules.iter().map(AsRef::as_ref)).env_remove("EMBLA_DEBUG");
    valgrind.env("RUST_BACKTRACE", "0").output()?;
    Ok(parse(&workspace::read_text(&folder.path().join("out"))?, &[]).instructions)
}

/// The label and cost of each stretch that the client marks. The instructions of the client
/// itself and of the shim that stands in for the kernel are left out, with their calls to libc.
pub(super) fn of_client(rig: &Rig, on: On, arguments: &[String]) -> Result<Vec<(String, Cost)>> {
    let (folder, mut valgrind) = (TempDir::new()?, rig.command(on, "valgrind")?);
    with_options(&mut valgrind, &folder).arg("--dump-before=embla_bench_mark");
    let labels = valgrind.arg(&rig.client).args(arguments).read_quietly()?.0;
    let cost = |(label, nth): (&str, u32)| {
        let profile = workspace::read_text(&folder.path().join(format!("out.{}", 2 * nth)))?;
        Ok((label.to_owned(), parse(&profile, &[CLIENT, "shim.so"])))
    };
    labels.lines().zip(1..).map(cost).collect()
}

/// `left_out` holds the endings of file names. Source: "Callgrind Format Specification"
/// in Valgrind's manual.
fn parse(profile: &str, left_out: &[&str]) -> Cost {
    let count = |text: &str, field| text.split(' ').nth(field).and_then(|count| count.parse().ok());
    let (mut cost, mut counted, mut callee) = (Cost::default(), true, "");
    let (mut calls_libc, mut libc_for_others) = (false, 0);
    let mut lines = profile.lines();
    while let Some(line) = lines.next() {
        match line.split_once('=') {
            Some(("ob", object)) => counted = !left_out.iter().any(|end| object.ends_with(end)),
            Some(("cob", object)) => calls_libc = object.contains("/libc.so"),
            Some(("cfn", function)) => callee = function,
            Some(("calls", calls)) => {
                // The next line is the callee's cost, which its own lines repeat.
                let callee_cost = lines.next().and_then(|line| count(line, 1)).unwrap_or(0);
                let calls = count(calls, 0).unwrap_or(0);
                if counted && COSTLY.contains(&callee) {
                    cost.costly_calls += calls;
                }
                // A count of 0 marks a call from before the stretch, such as the one around `main`.
                if take(&mut calls_libc) && !counted && calls > 0 {
                    libc_for_others += callee_cost;
                }
            }
            None if counted && line.starts_with(|c: char| "+-*0123456789".contains(c)) => {
                cost.instructions += count(line, 1).unwrap_or(0);
            }
            _ => {}
        }
    }
    Cost { instructions: cost.instructions - libc_for_others, ..cost }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn callees_and_the_client_are_not_counted() {
        let profile = "summary: 999\nob=/client\nfn=main\n3 100\nob=/driver\nfn=draw\n7 20\n+1 3\n\
            cob=/libc\ncfn=malloc\ncalls=2 50\n* 40\nob=/libc\nfn=malloc\n50 40\ntotals: 163\n";
        assert_eq!(parse(profile, &["client"]), Cost { instructions: 63, costly_calls: 2 });
        assert_eq!(parse(profile, &[]).instructions, 163);
    }

    #[test]
    fn libc_counts_only_for_the_driver() {
        let profile = "ob=/client\nfn=_start\ncob=/libc.so.6\ncfn=start_main\ncalls=0 1\n* 999\n\
            fn=main\ncob=/libc.so.6\ncfn=memset\ncalls=1 5\n* 30\ncfn=own\ncalls=1 9\n* 7\n\
            ob=/driver\nfn=draw\n7 20\ncob=/libc.so.6\ncfn=memset\ncalls=1 5\n* 10\n\
            ob=/libc.so.6\nfn=memset\n5 40\n";
        assert_eq!(parse(profile, &["client"]).instructions, 30);
    }
}
