//! Type-checking for the 32-bit boards.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};

use crate::debian::PrivateApt;
use crate::process::{self, Run};
use crate::workspace;

/// The RK3288's.
const TARGET: &str = "armv7-unknown-linux-gnueabihf";

pub(crate) fn check() -> Result<()> {
    let mut cargo = workspace::cargo(&["check", "--workspace", "--target", TARGET]);
    cargo.args(["--exclude", "xtask"]).env("CARGO_TARGET_DIR", workspace::target().join("cross"));
    if !has_standard_library()? {
        let advice = format!("no Rust for {TARGET}: run `rustup target add {TARGET}`");
        let usr = debian_toolchain().context(advice)?.join("usr");
        let libraries = usr.join("lib").join(format!("{}-linux-gnu", std::env::consts::ARCH));
        cargo.env("RUSTC", usr.join("bin/rustc")).env("LD_LIBRARY_PATH", libraries);
    }
    cargo.run()
}

fn has_standard_library() -> Result<bool> {
    let print = ["--print", "target-libdir", "--target", TARGET];
    Ok(Path::new(Command::new("rustc").args(print).read()?.trim()).is_dir())
}

/// Debian 12's current Rust with its armhf library, unpacked in the cache. Unlike a rustup target,
/// it can be had wherever our other packages can.
fn debian_toolchain() -> Result<PathBuf> {
    let folder = workspace::cache()?.join("rust-armhf");
    if !folder.is_dir() {
        ensure!(process::find("apt-get").is_some(), "there is no apt to fetch Debian's");
        eprintln!("Unpacking rustc-web and libstd-rust-web-dev:armhf in {}", folder.display());
        let apt = PrivateApt::with_architecture("armhf")?;
        let with_dependencies = ["install", "--yes", "--download-only", "--no-install-recommends"];
        apt.command().args(with_dependencies).arg("rustc-web").run()?;
        let packages = ["rustc-web", "libstd-rust-web-dev", "libstd-rust-web-dev:armhf"];
        apt.command().arg("download").args(packages).run()?;
        apt.unpack_into(&folder)?;
    }
    Ok(folder)
}
