//! The clients that other programs run on: a browser and a compositor.

use anyhow::{Context, Result};

use super::INTERFACES;
use super::check::{Checker, RESULT};
use super::install::{DESKTOP, Root};
use super::launch::{Driver, Launch, Launcher};
use super::picture::{HEIGHT, Picture, WIDTH};

/// The first that a compositor takes in an empty folder.
const SOCKET: &str = "wayland-1";

pub(super) fn chromium(checker: &mut Checker) -> Result<()> {
    let mut chromium = Launch::new(DESKTOP.install()?.boxed("lib/chromium/chromium")?)
        .fixtures("chromium")
        .words(&format!(
            "--no-first-run --disable-background-networking --disable-component-update \
             --disable-sync --disable-quic --user-data-dir=profile --enable-logging=stderr \
             --ozone-platform=x11 --kiosk --window-size={WIDTH},{HEIGHT} --window-position=0,0 \
             --enable-unsafe-webgpu --ignore-gpu-blocklist"
        ))
        // The model is slower than the watchdog allows, and a bar would warn of our flags.
        .words("--disable-gpu-watchdog --test-type");
    // SAFETY: `geteuid` takes nothing and cannot fail.
    if unsafe { libc::geteuid() } == 0 {
        chromium = chromium.words("--no-sandbox");
    }
    // On lavapipe it has no WebGL 2, and passes over it for WebGPU. So the reference is its own
    // SwiftShader, to which it would also fall back from Embla without a word.
    let peer = chromium.clone().words(
        "--use-angle=swiftshader --use-vulkan=swiftshader --use-webgpu-adapter=swiftshader \
         --enable-unsafe-swiftshader --enable-features=Vulkan",
    );
    let ours = chromium
        .words("--use-angle=vulkan --enable-features=Vulkan,VulkanFromANGLE,DefaultANGLEVulkan");
    for (page, driver) in [("webgl", "The driver is ANGLE (ARM"), ("webgpu", "The driver is arm")] {
        let [ours, peer] = [&ours, &peer].map(|it| it.clone().argument(format!("{page}.html")));
        let (name, ready) = (format!("chromium-{page}"), "The page is drawn");
        checker.window_like(&name, &ours.logging(driver), &peer, ready);
    }
    Ok(())
}

pub(super) fn sway(checker: &mut Checker) -> Result<()> {
    let root = DESKTOP.install()?;
    let cube =
        Launch::new(root.boxed("bin/vkcube")?).words(&format!("--width {WIDTH} --height {HEIGHT}"));
    for interface in INTERFACES {
        let name = format!("sway-{interface}");
        let shoot = |launcher: &_| composite(launcher, &name, &root, &cube, interface);
        // With XCB it would move its window out of the corner.
        checker.screenshot(&name, shoot, &cube.clone().words("--wsi xlib"));
    }
    Ok(())
}

/// A screenshot of vkcube, which fills sway's one output.
fn composite(
    launcher: &Launcher,
    name: &str,
    root: &Root,
    cube: &Launch,
    interface: &str,
) -> Result<Picture> {
    const FENCES: &str = "frames go to the compositor with fences";
    let on_shim = |launch: Launch| launch.on_shim().env("EMBLA_SIM_INTERFACE", interface);
    let sway = on_shim(Launch::new(root.boxed("bin/sway")?))
        .fixtures("sway")
        .words("--verbose --config config")
        .env("WLR_BACKENDS", "headless")
        .env("WLR_RENDERER", "vulkan")
        .env("WLR_RENDER_DRM_DEVICE", "/dev/dri/renderD128")
        .env("WLR_SCENE_DISABLE_DIRECT_SCANOUT", "1")
        // GBM allocates the output's buffers, and Debian builds Mesa's Panfrost only for Arm.
        .env("MESA_LOADER_DRIVER_OVERRIDE", "zink")
        .logging("Found matching Vulkan physical device");
    let mut sway = launcher.start(name, &sway, Driver::Embla)?;
    sway.until(|sway| Ok(sway.log()?.contains("Running compositor")))?;
    let socket = sway.home().join(SOCKET);

    let cube = on_shim(cube.clone()).words("--wsi wayland").env("WAYLAND_DISPLAY", &socket);
    let cube = cube.logging("the compositor takes frames without a copy");
    let mut cube = launcher.start(&format!("{name}-vkcube"), &cube, Driver::Embla)?;
    cube.until(|cube| Ok(cube.log()?.contains(FENCES)))?;

    let grim = Launch::new(root.boxed("bin/grim")?).words("-t ppm").argument(RESULT);
    let (grim, mut picture) = (grim.env("WAYLAND_DISPLAY", &socket), None);
    // The window may not be there yet, and sway's empty output has one colour.
    cube.until(|_| {
        let grim = launcher.start(&format!("{name}-grim"), &grim, Driver::Lavapipe)?.finish()?;
        let file = grim.read(RESULT)?;
        let header = format!("P6\n{WIDTH} {HEIGHT}\n255\n");
        let pixels =
            file.strip_prefix(header.as_bytes()).context("the screenshot's size is wrong")?;
        Ok(!picture.insert(Picture::from_frames(pixels.as_chunks().0.to_vec())?).is_plain())
    })?;
    cube.check_driver()?;
    sway.check_driver()?;
    picture.context("there is no screenshot")
}
