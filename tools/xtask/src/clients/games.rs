//! The clients whose submits are counted. Each shows a scene at 720p for as long as it runs.

use std::ffi::OsString;

use anyhow::Result;

use super::check::Checker;
use super::install::{SID, TRIXIE};
use super::launch::Launch;
use super::submits::SIZE;
use super::windowed;

fn size() -> String {
    format!("{}x{}", SIZE[0], SIZE[1])
}

pub(super) fn godot(checker: &mut Checker) -> Result<()> {
    let godot = windowed::godot_scene("mobile")?.option("--resolution", size());
    checker.submits("godot-720p", &godot.words("-- --keep-drawing"));
    Ok(())
}

/// One kart waits at the start of a track whose lamps make the game use its deferred renderer.
pub(super) fn supertuxkart(checker: &mut Checker) -> Result<()> {
    let root = SID.install()?;
    let game = Launch::new(root.program("games/supertuxkart"))
        .env("SUPERTUXKART_DATADIR", root.usr("share/games/supertuxkart"))
        .words(&format!(
            "--render-driver=vulkan --windowed --screensize={} --no-sound --disable-hd-textures \
             --xmas=2 --race-now --track=lighthouse --numkarts=1 --seed=1",
            size()
        ));
    checker.submits("supertuxkart", &game.offline());
    Ok(())
}

/// The start of one of the game's own test skirmishes.
pub(super) fn warzone(checker: &mut Checker) -> Result<()> {
    // Unstable's 4.7.0 crashes before it makes a device, on lavapipe too.
    let root = TRIXIE.install()?;
    let mut data = OsString::from("--datadir=");
    data.push(root.usr("share/games/warzone2100"));
    // Debian's `warzone2100` is a script that expects the game in `/usr`.
    let game = Launch::new(root.program("games/warzone2100.real"))
        .fixtures("warzone")
        .argument(data)
        .words(&format!(
            "--configdir=. --gfxbackend=vulkan --window --resolution={} --nosound \
             --autogame --skirmish=highground.json",
            size()
        ));
    checker.submits("warzone", &game.offline());
    Ok(())
}
