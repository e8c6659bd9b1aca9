//! The clients that use OpenGL, which `embla run --opengl` gives them through Zink.

use anyhow::{Result, ensure};

use super::check::Checker;
use super::install::{OPENGL, ZINK, triplet};
use super::launch::Launch;
use super::picture::{HEIGHT, WIDTH};
use super::screen::Screen;

/// Lines of `glxinfo -B`.
const VERSIONS: [&str; 3] = [
    "OpenGL core profile version string: 4.6 ",
    "OpenGL version string: 4.6 ",
    "OpenGL ES profile version string: OpenGL ES 3.2 ",
];

pub(super) fn zink(checker: &mut Checker) -> Result<()> {
    let (root, screen) = (ZINK.install()?, Screen::start([WIDTH, HEIGHT])?);
    let on_screen = |launch: Launch| launch.on_zink().env("DISPLAY", &screen.server.display);
    for (suite, root) in [("trixie", &OPENGL.install()?), ("sid", &root)] {
        let glxinfo = on_screen(Launch::new(root.boxed("bin/glxinfo")?)).words("-B").idle();
        checker.report(&format!("zink-versions-{suite}"), &glxinfo, |log| {
            for line in VERSIONS {
                ensure!(log.contains(line), "it does not print {line:?}");
            }
            Ok("OpenGL 4.6 and OpenGL ES 3.2".to_owned())
        });
    }
    for program in ["glmark2-es2", "glmark2"] {
        let glmark2 = on_screen(Launch::new(root.boxed(&format!("bin/{program}"))?));
        let glmark2 = glmark2.words("--off-screen --validate").printing_result();
        checker.successes(&format!("zink-{program}"), &glmark2, ": Validation: Success");
    }
    Ok(())
}

/// A spectator's view of a map, with four samples.
pub(super) fn openarena(checker: &mut Checker) -> Result<()> {
    let screen = Screen::start([WIDTH, HEIGHT])?;
    // Debian's `openarena` is a script, and the box has no shell.
    let game = Launch::new(OPENGL.install()?.boxed("lib/ioquake3/ioquake3")?)
        .on_zink()
        .env("DISPLAY", &screen.server.display)
        .words("+set com_basegame baseoa +set fs_basepath /usr/lib/openarena +set fs_homepath .")
        .words(&format!(
            "+set s_initsound 0 +set net_enabled 0 +set cl_renderer opengl1 +set r_fullscreen 0 \
             +set r_mode -1 +set r_customwidth {WIDTH} +set r_customheight {HEIGHT} \
             +set r_ext_multisample 4 +set cg_draw2D 0 +set con_notifytime 0"
        ))
        // Spectators have a fixed place on this map, and `fixedtime` makes the clock count frames.
        .words("+devmap oa_dm4 +fixedtime 50 +wait 10 +team spectator +wait 20")
        // It is not told to quit: Zink may then destroy a swapchain that it has yet to present to.
        .words("+screenshot frame +wait 4 +echo Saved:")
        // It would take one sample if it were refused four.
        .using("sample_pattern Rotated4x");
    checker.targa("openarena", &game, "baseoa/screenshots/frame.tga", "Saved:");
    Ok(())
}

/// It needs OpenGL 4.3.
pub(super) fn blender(checker: &mut Checker) -> Result<()> {
    let blender = Launch::new(OPENGL.install()?.boxed("bin/blender")?)
        .on_zink()
        .fixtures("blender")
        .words("--background --factory-startup --python-exit-code 1 --python scene.py")
        // Only installing these two makes the links that lead to them.
        .env("LD_LIBRARY_PATH", format!("/usr/lib/{0}/blas:/usr/lib/{0}/lapack", triplet()));
    checker.targa("blender", &blender, "frame.tga", "Saved:");
    Ok(())
}
