//! `embla run`.

use std::fs;

use crate::Installation;

#[test]
fn the_program_sees_the_chosen_model_and_no_other_driver() {
    let outcome = Installation::new().embla("run --gpu t760 -- vulkaninfo --summary");
    assert!(outcome.errors.contains("model of a Mali-T760"), "{}", outcome.errors);
    let report = outcome.success();
    let names: Vec<&str> = report.lines().filter(|line| line.contains("deviceName")).collect();
    assert!(matches!(names[..], [only] if only.ends_with("= Mali-T760 (model)")), "{report}");
}

#[test]
fn the_flag_beats_the_variable() {
    let (embla, variable) = (Installation::new(), [("EMBLA_SIM", "t820")]);
    assert_eq!(embla.embla_with("run printenv EMBLA_SIM", &variable).success(), "t820\n");
    assert_eq!(
        embla.embla_with("run --gpu t880 printenv EMBLA_SIM", &variable).success(),
        "t880\n"
    );
}

#[test]
fn the_exit_status_is_the_programs() {
    assert_eq!(Installation::new().embla("run -- sh -c exit\t7").status, Some(7));
}

#[test]
fn an_unknown_gpu_is_refused() {
    let embla = Installation::new();
    embla.embla("run --gpu g52 -- true").assert_refusal(&["--gpu", "g52", "t860"]);
    embla.embla_with("run -- true", &[("EMBLA_SIM", "1")]).assert_refusal(&["EMBLA_SIM", "t860"]);
}

#[test]
fn a_missing_library_or_program_is_named() {
    let embla = Installation::new();
    let outcome = embla.embla("run -- ./absent");
    assert!(outcome.status == Some(1) && outcome.errors.contains("cannot run ./absent"));
    fs::remove_file(embla.0.path().join("libvulkan_embla.so")).unwrap();
    embla.embla("run -- true").assert_refusal(&["libvulkan_embla.so is missing"]);
}

#[test]
fn opengl_is_zinks_on_the_chosen_model() {
    let software = [("LIBGL_ALWAYS_SOFTWARE", "1"), ("GALLIUM_DRIVER", "llvmpipe")];
    let wflinfo = "run --gpu t760 --opengl -- wflinfo --platform surfaceless_egl --api";
    for (api, version) in
        [("gl --version 4.6 --profile core", "4.6 (Core"), ("gles3", "OpenGL ES 3.2")]
    {
        let outcome = Installation::new().embla_with(&format!("{wflinfo} {api}"), &software);
        assert!(outcome.errors.contains("Zink gives OpenGL 4.6"), "{}", outcome.errors);
        let report = outcome.success();
        for part in ["renderer string: zink", "Mali-T760 (model)", version] {
            assert!(report.contains(part), "{report}");
        }
    }
}

#[test]
fn without_opengl_the_program_does_not_start_and_the_cause_is_named() {
    let embla = Installation::new();
    // The first file that the dynamic linker finds for a library is the only one that it tries.
    for library in ["no-egl/libEGL.so.1", "no-egl/libEGL.so", "no-loader/libvulkan.so.1"] {
        embla.write(library, b"no library");
    }
    for (gpu, variable, cause) in [
        ("t860", ("LD_LIBRARY_PATH", "no-egl"), "libEGL.so.1 is missing"),
        ("t860", ("LD_LIBRARY_PATH", "no-loader"), "the Vulkan loader is missing"),
        ("t860", ("__EGL_VENDOR_LIBRARY_DIRS", "absent"), "Mesa's EGL is missing"),
        ("t720", ("EMBLA_DEBUG", ""), "does not take this device"),
    ] {
        let outcome = embla.embla_with(&format!("run --gpu {gpu} --opengl echo ran"), &[variable]);
        assert_eq!((outcome.status, &*outcome.out), (Some(1), ""), "{}", outcome.errors);
        assert!(outcome.errors.contains(cause), "{}", outcome.errors);
    }
}
