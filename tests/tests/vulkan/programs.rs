//! Other people's programs, unmodified, and the library as the loader sees it.

use std::fs;
use std::path::Path;
use std::process::Command;

use embla_tests::{Picture, drivers};

use crate::xvfb::Xvfb;

pub(crate) fn on_embla(program: &str) -> Command {
    let mut command = Command::new(program);
    command.env_remove("VK_DRIVER_FILES").envs(drivers::embla_environment());
    command.env_remove("DISPLAY").env_remove("WAYLAND_DISPLAY");
    command
}

/// Runs a program to a successful end, and gives its standard output and error.
pub(crate) fn run(command: &mut Command) -> (String, String) {
    let output = command.output().unwrap_or_else(|error| panic!("{command:?}: {error}"));
    let [out, errors] =
        [output.stdout, output.stderr].map(|b| String::from_utf8_lossy(&b).into_owned());
    assert!(output.status.success(), "{command:?}: {}\n{out}\n{errors}", output.status);
    (out, errors)
}

#[test]
fn vulkaninfo_completes() {
    let x = Xvfb::start(&[]);
    let (report, _) = run(on_embla("vulkaninfo").arg("--show-formats").env("DISPLAY", &x.display));
    for expected in
        ["= Mali-T", "VK_KHR_xcb_surface", "VK_KHR_xlib_surface", "FORMAT_B8G8R8A8_UNORM"]
    {
        assert!(report.contains(expected), "no {expected:?} in:\n{report}");
    }
}

#[test]
fn the_drm_node_is_named() {
    let shim = drivers::built_library("libembla_shim.so");
    let (report, _) = run(on_embla("vulkaninfo").env("LD_PRELOAD", shim).env_remove("EMBLA_SIM"));
    let report = report.replace(' ', "");
    for expected in ["hasRender=true", "renderMajor=226", "renderMinor=128"] {
        assert!(report.contains(expected), "no {expected:?} in:\n{report}");
    }
}

#[test]
fn no_window_system_library_is_linked() {
    let (headers, _) = run(Command::new("objdump").arg("-p").arg(drivers::embla_library()));
    let needed = Vec::from_iter(headers.lines().filter(|line| line.contains("NEEDED")));
    let is_foreign =
        |line: &&str| ["xcb", "X11", "wayland", "drm"].iter().any(|it| line.contains(it));
    assert!(!needed.is_empty() && !needed.iter().any(is_foreign), "{needed:?}");
}

#[test]
fn a_capture_of_vkcube_replays_as_on_lavapipe() {
    let (x, folder) = (Xvfb::start(&[]), tempfile::tempdir().unwrap());
    let (out, errors) = run(on_embla("vkcube")
        .args(["--c", "12"])
        .current_dir(&folder)
        .env("DISPLAY", &x.display)
        .env("VK_INSTANCE_LAYERS", "VK_LAYER_LUNARG_gfxreconstruct")
        .env("GFXRECON_CAPTURE_FILE", "cube.gfxr")
        .env("GFXRECON_CAPTURE_FILE_TIMESTAMP", "false"));
    assert!((out + &errors).contains("Mali-T"), "vkcube chose another device");

    let replay = |manifest: &Path, name: &str| {
        run(on_embla("gfxrecon-replay")
            .args([
                "-m",
                "rebind",
                "--screenshots",
                "2,11",
                "--screenshot-prefix",
                name,
                "cube.gfxr",
            ])
            .current_dir(&folder)
            .env("DISPLAY", &x.display)
            .env("VK_ICD_FILENAMES", manifest));
        [2, 11].map(|frame| screenshot(&folder.path().join(format!("{name}_frame_{frame}.bmp"))))
    };
    let [early, late] = replay(drivers::embla_manifest(), "embla");
    let references = replay(&drivers::lavapipe_manifest(), "lavapipe");
    early.assert_resembles(&references[0]);
    late.assert_resembles(&references[1]);
    assert!(early != late, "the cube stands still");
}

/// GFXReconstruct writes one kind of BMP: BGRA, bottom row first, after a fixed header.
pub(crate) fn screenshot(path: &Path) -> Picture {
    let file = fs::read(path).unwrap();
    let [width, height] =
        [18, 22].map(|at| u32::from_le_bytes(file[at..][..4].try_into().unwrap()));
    let rows = file[54..].as_chunks().0.rchunks(width as usize);
    let pixels: Vec<_> = rows.flatten().map(|&[b, g, r, a]| [r, g, b, a]).collect();
    assert_eq!(pixels.len() as u32, width * height);
    Picture { width, height, pixels }
}

#[test]
fn the_library_exports_only_the_loaders_entry_points() {
    let options = ["--dynamic", "--defined-only", "--format=just-symbols"];
    let (symbols, _) = run(Command::new("nm").args(options).arg(drivers::embla_library()));
    let expected = [
        "vk_icdGetInstanceProcAddr",
        "vk_icdGetPhysicalDeviceProcAddr",
        "vk_icdNegotiateLoaderICDInterfaceVersion",
    ];
    assert_eq!(symbols.lines().collect::<Vec<_>>(), expected);
}

/// What `vulkaninfo --summary` gives with these drivers, and no shim.
fn summary(manifests: &[&Path], model: Option<&str>) -> (String, String) {
    let mut command = on_embla("vulkaninfo");
    command.arg("--summary").env("VK_ICD_FILENAMES", std::env::join_paths(manifests).unwrap());
    command.env_remove("LD_PRELOAD").env_remove("EMBLA_LOG").env_remove("EMBLA_SIM");
    run(command.envs(model.map(|name| ("EMBLA_SIM", name))))
}

#[test]
fn without_the_model_only_a_real_mali_is_offered_and_nothing_is_printed() {
    let lavapipe = drivers::lavapipe_manifest();
    let (report, errors) = summary(&[drivers::embla_manifest(), &lavapipe], None);
    let is_panfrost = |node: fs::DirEntry| node.path().join("device/driver/../panfrost").exists();
    let has_mali = fs::read_dir("/sys/class/drm").into_iter().flatten().flatten().any(is_panfrost);
    assert!(report.contains("llvmpipe") && !report.contains("(model)"), "{report}");
    assert_eq!(report.contains("Mali-"), has_mali, "{report}");
    assert_eq!(errors, summary(&[&lavapipe], None).1);
}

#[test]
fn an_unknown_model_gets_one_message() {
    let (report, errors) =
        summary(&[drivers::embla_manifest(), &drivers::lavapipe_manifest()], Some("g52"));
    assert!(report.contains("llvmpipe") && !report.contains("Mali-"), "{report}");
    let messages: Vec<&str> = errors.lines().filter(|line| line.starts_with("embla")).collect();
    assert!(
        matches!(messages[..], [only] if only.contains("EMBLA_SIM") && only.contains("g52")),
        "{errors}"
    );
}
