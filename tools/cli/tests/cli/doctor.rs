//! `embla doctor`, on each fault that it knows.

use std::fs::{self, Permissions};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::os::unix::process::CommandExt;

use crate::install::{USER_MANIFESTS, manifest};
use crate::{Installation, Outcome};

const DEVICE: &str = "board/sys/bus/platform/devices/ff9a0000.gpu";
const NODE: &str = "board/dev/dri/renderD128";

impl Outcome {
    /// Checks for status 1, and a fault with these words whose remedy has those.
    #[track_caller]
    fn assert_fault(&self, what: &str, remedy: &str) {
        let lines: Vec<&str> = self.out.lines().collect();
        let is_it = |pair: &[&str]| {
            pair[0].starts_with("FAULT") && pair[0].contains(what) && pair[1].contains(remedy)
        };
        assert!(lines.windows(2).any(is_it), "{}{}", self.out, self.errors);
        assert_eq!(self.status, Some(1));
    }
}

/// A board, in the folder `board`, whose device tree has this device and which has no render node.
fn board(compatible: &str, driver: Option<&str>) -> Installation {
    let embla = Installation::new();
    embla.write(&format!("{DEVICE}/of_node/compatible"), compatible.as_bytes());
    if let Some(driver) = driver {
        symlink(format!("../../drivers/{driver}"), embla.path(DEVICE).join("driver")).unwrap();
    }
    embla
}

#[test]
fn a_sound_board_has_no_fault_before_or_after_install() {
    let embla = Installation::new();
    let report = embla.embla_on_mali("doctor", &[]).success();
    assert!(report.contains("Mali-T860") && report.contains("not registered"), "{report}");
    embla.embla("install --user --force").success();
    let report = embla.embla_on_mali("doctor", &[]).success();
    assert!(report.contains("is registered in"), "{report}");
}

#[test]
fn a_mistyped_root_is_no_board() {
    Installation::new()
        .embla("doctor --root bord")
        .assert_refusal(&["--root bord", "No such file"]);
}

#[test]
fn a_missing_render_node_is_explained() {
    const MALI: &str = "rockchip,rk3399-mali\0arm,mali-t860\0";
    for (compatible, driver, what, remedy) in [
        ("arm,mali-dp650\0", Some("mali-dp"), "no Mali GPU", "device tree"),
        (MALI, None, "no kernel driver", "modprobe panfrost"),
        (MALI, Some("mali"), "mali_kbase", "mainline"),
        (MALI, Some("panfrost"), "no render node", "container"),
        ("arm,mali-400\0", Some("lima"), "lima", "Mesa"),
    ] {
        board(compatible, driver).embla("doctor --root board").assert_fault(what, remedy);
    }
    let without_device_tree = Installation::new();
    without_device_tree.write("board/dev/mali0", b"");
    without_device_tree.embla("doctor --root board").assert_fault("mali_kbase", "mainline");
}

#[test]
fn a_render_node_that_does_not_open_is_explained() {
    const CAP_DAC_OVERRIDE: libc::c_ulong = 1;
    let embla = Installation::new();
    embla.write(NODE, b"");
    embla.embla("doctor --root board").assert_fault("does not work", "dmesg");

    fs::set_permissions(embla.path(NODE), Permissions::from_mode(0o444)).unwrap();
    let mut doctor = embla.command("doctor --root board");
    // SAFETY: `prctl` is safe after a fork. It makes root heed the mode, and fails for anyone else.
    unsafe {
        doctor.pre_exec(|| {
            libc::prctl(libc::PR_CAPBSET_DROP, CAP_DAC_OVERRIDE);
            Ok(())
        });
    }
    Outcome::of(&mut doctor).assert_fault("may not open", "usermod");
}

#[test]
fn a_gpu_or_kernel_that_gets_no_device_is_explained_and_logged() {
    let embla = Installation::new();
    embla.embla("install --user --force").success();
    for (variable, what, remedy) in [
        (("EMBLA_SIM_FAULT", "t620"), "Mali-T620", "Mesa"),
        (("EMBLA_SIM_FAULT", "g52"), "Bifrost", "Mesa"),
        (("EMBLA_SIM_FAULT", "old-kernel"), "interface 1.0", "mainline"),
        (("EMBLA_SIM", "t720"), "one colour target", "EMBLA_DEBUG=t720"),
    ] {
        embla.embla_on_mali("doctor", &[variable]).assert_fault(what, remedy);
        let mut vulkaninfo = std::process::Command::new("vulkaninfo");
        vulkaninfo.arg("--summary").env_clear().envs([variable, ("EMBLA_LOG", "info")]);
        vulkaninfo.env("VK_ICD_FILENAMES", embla.path(&manifest(USER_MANIFESTS)));
        vulkaninfo.env("LD_PRELOAD", embla_tests::drivers::built_library("libembla_shim.so"));
        let Outcome { out, errors, .. } = Outcome::of(&mut vulkaninfo);
        assert!(!out.contains("Mali") && errors.contains(what), "{out}{errors}");
    }
}

#[test]
fn a_broken_loader_or_library_is_explained() {
    let embla = Installation::new();
    embla.write("lib/libvulkan.so.1", b"broken");
    let outcome = embla.embla_with("doctor", &[("LD_LIBRARY_PATH", "lib")]);
    outcome.assert_fault("no working Vulkan loader", "libvulkan1");
    fs::remove_file(embla.path("libvulkan_embla.so")).unwrap();
    embla.embla("doctor").assert_fault("is missing", "install Embla again");
    embla.write("libvulkan_embla.so", b"broken");
    embla.embla("doctor").assert_fault("does not load", "this processor");
}

#[test]
fn stale_and_damaged_manifests_are_named() {
    let embla = Installation::new();
    embla.write(&format!("{USER_MANIFESTS}/libvulkan_embla.so"), b"an older build");
    let naming = |library| format!(r#"{{"ICD": {{"library_path": "{library}"}}}}"#);
    for (text, what) in [
        (naming("/absent/libvulkan_embla.so"), "is stale: it names /absent"),
        (naming("libvulkan_embla.absent.so"), "is stale"),
        (naming("./libvulkan_embla.so"), "another build"),
        ("{".into(), "is damaged"),
    ] {
        embla.write(&manifest(USER_MANIFESTS), text.as_bytes());
        embla.embla("doctor").assert_fault(what, "embla install");
    }
}

#[test]
fn duplicate_manifests_and_settings_that_hide_the_gpu_are_named() {
    let embla = Installation::new();
    embla.embla("install --user --force").success();
    for variable in ["VK_DRIVER_FILES", "VK_ICD_FILENAMES", "EMBLA_SIM"] {
        let outcome = embla.embla_with("doctor", &[(variable, "t860")]);
        outcome.assert_fault(variable, &format!("unset {variable}"));
    }
    let text = fs::read(embla.path(&manifest(USER_MANIFESTS))).unwrap();
    embla.write("home/.config/vulkan/icd.d/mine.json", &text);
    embla.embla("doctor").assert_fault("mine.json", "keep one");
}
