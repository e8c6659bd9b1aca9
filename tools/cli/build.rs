//! With the feature `bundled`, builds the driver's library for `embla` to carry.
//!
//! Cargo cannot hand one package another's `cdylib`, so this runs it a second time.

use std::path::PathBuf;
use std::process::Command;
use std::{env, io};

fn main() -> io::Result<()> {
    println!("cargo::rerun-if-changed=build.rs");
    if env::var_os("CARGO_FEATURE_BUNDLED").is_none() {
        return Ok(());
    }
    for sources in ["Cargo.lock", "compiler", "driver", "hw", "icd", "present", "sim", "winsys"] {
        println!("cargo::rerun-if-changed=../../{sources}");
    }
    let variable = |name| env::var_os(name).expect("Cargo sets it for build scripts");
    let (folder, target) = (PathBuf::from(variable("OUT_DIR")), variable("TARGET"));
    let mut cargo = Command::new(variable("CARGO"));
    cargo.args(["build", "--locked", "--package", "embla-icd", "--target"]).arg(&target);
    cargo.arg("--target-dir").arg(&folder);
    if variable("PROFILE") == "release" {
        cargo.arg("--release");
    }
    if !cargo.status()?.success() {
        return Err(io::Error::other("cannot build libvulkan_embla.so"));
    }
    let library = folder.join(target).join(variable("PROFILE")).join("libvulkan_embla.so");
    println!("cargo::rustc-env=EMBLA_BUNDLED_LIBRARY={}", library.display());
    Ok(())
}
