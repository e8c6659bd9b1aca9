//! `cargo xtask test`: everything that must pass before a change lands.

use std::fs;

use anyhow::Result;

use crate::cross;
use crate::needs::{self, Need, file, library, program};
use crate::process::Run;
use crate::workspace::{self, cargo};

const NEEDS: &[Need] = &[
    needs::LOADER,
    needs::LAVAPIPE,
    needs::GLSLANG,
    needs::SPIRV_TOOLS,
    file("vulkan-validationlayers", "/usr/share/vulkan/explicit_layer.d", "VkLayer_khronos_val"),
    program("vulkan-tools", "vkcube"),
    program("gfxreconstruct", "gfxrecon-replay"),
    program("xvfb", "Xvfb"),
    program("binutils", "nm"),
    library("libx11-xcb1", "libX11-xcb.so.1"),
];

pub(crate) fn run() -> Result<()> {
    needs::install(NEEDS)?;
    step("Formatting");
    cargo(&["fmt", "--all", "--check"]).run()?;
    step("Lints");
    cargo(&["clippy", "--workspace", "--all-targets", "--", "--deny", "warnings"]).run()?;
    step("32-bit Arm");
    cross::check()?;
    step("Tests");
    cargo(&["test", "--workspace", "--no-fail-fast"]).run()?;
    step("The driver without the model, through the shim");
    through_the_shim()
}

fn step(name: &str) {
    eprintln!("\n== {name}");
}

/// Runs the Vulkan tests again on the build that boards get, so that real ioctls carry them.
fn through_the_shim() -> Result<()> {
    let build = workspace::target().join("debug");
    let without_model =
        workspace::make_folder(build.join("without-model"))?.join(workspace::DRIVER);
    // The two builds of the library share a file name, so this one moves aside and the default one
    // is made again.
    cargo(&["build", "--workspace", "--lib", "--no-default-features"]).run()?;
    fs::copy(build.join(workspace::DRIVER), &without_model)?;
    cargo(&["build", "--workspace", "--lib"]).run()?;
    cargo(&["test", "--workspace", "--test", "vulkan"])
        .env("EMBLA_TEST_DRIVER", without_model)
        .env("LD_PRELOAD", build.join(workspace::SHIM))
        .run()
}
