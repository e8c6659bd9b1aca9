//! Tests that need a process of their own, for its environment, limits or totals.

use std::process::Command;
use std::{env, thread};

const MARK: &str = "EMBLA_TEST_ALONE";

/// Whether this process was started by [`again`].
pub fn is_child() -> bool {
    env::var_os(MARK).is_some()
}

/// Starts the calling test again through `launcher`, a command whose last word is this program,
/// and gives what it wrote to standard error. Fails if it does.
pub fn again(launcher: &mut Command) -> String {
    let name = thread::current().name().expect("the harness names a test's thread").to_owned();
    launcher.args(["--exact", "--include-ignored", "--nocapture", &name]).env(MARK, "");
    let output = launcher.output().unwrap();
    let [out, errors] = [&output.stdout, &output.stderr].map(|text| String::from_utf8_lossy(text));
    assert!(output.status.success() && out.contains("ok. 1 passed"), "{out}{errors}");
    errors.into_owned()
}

/// Runs `body` in a new process, which `prepare` sets up. Gives its standard error, and `None` to
/// that process itself.
pub fn run(prepare: impl FnOnce(&mut Command), body: impl FnOnce()) -> Option<String> {
    if is_child() {
        body();
        return None;
    }
    let mut command = Command::new(env::current_exe().unwrap());
    prepare(&mut command);
    Some(again(&mut command))
}
