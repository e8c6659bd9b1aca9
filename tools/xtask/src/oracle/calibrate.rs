//! `cargo xtask calibrate`: the model's time for frames of glmark2 on Mesa, beside a board's.

use anyhow::{Context, Result, ensure};

use super::glmark2::Glmark2;
use crate::mesa::{Device, Mesa};
use crate::process::Run;
use crate::workspace::{self, Binaries};

/// Milliseconds a frame on an RK3399. Every other scene, from the first, is fitted to.
///
/// Source: pull request 436 of `radxa/kernel`: glmark2 in a window of 800x600, on Mesa 22.3.6.
const BOARD: [(&str, f64); 14] = [
    ("build:use-vbo=true", 1.061),
    ("texture:texture-filter=nearest", 0.823),
    ("texture:texture-filter=linear", 0.841),
    ("texture:texture-filter=mipmap", 0.799),
    ("shading:shading=gouraud", 1.635),
    ("shading:shading=blinn-phong-inf", 1.591),
    ("shading:shading=phong", 1.919),
    ("shading:shading=cel", 1.864),
    ("bump:bump-render=normals", 0.737),
    ("bump:bump-render=high-poly", 3.649),
    ("bump:bump-render=height", 0.782),
    ("effect2d:kernel=1,1,1,1,1;1,1,1,1,1;1,1,1,1,1;", 3.304),
    ("effect2d:kernel=0,1,0;1,-4,1;0,1,0;", 1.258),
    ("pulsar:light=false:quads=5:texture=false", 0.799),
];
/// The RK3399's highest clock. The source does not state one.
const MEGAHERTZ: f64 = 800.0;
const WIDTH: u32 = 800;
const HEIGHT: u32 = 600;
const CORES: f64 = 4.0;
const TOLERANCE: f64 = 0.35;

#[derive(clap::Args)]
pub(crate) struct Options {
    #[command(flatten)]
    binaries: Binaries,
}

struct Frame {
    board_ms: f64,
    model_ms: f64,
    tiles: f64,
    primitives: f64,
}

impl Frame {
    /// The frame is a run's last fragment chain over the whole surface and the chain before it,
    /// which Mesa does not let overlap. What follows decompresses a pixel for glmark2 to check.
    fn read(counters: &str, board_ms: f64) -> Result<Self> {
        let whole = format!(" tiles={} ", WIDTH.div_ceil(16) * HEIGHT.div_ceil(16));
        let chains = counters.lines().rev().skip_while(|chain| !chain.contains(&whole)).take(2);
        let fields = || chains.clone().flat_map(str::split_whitespace);
        let sum = |prefix: &str| -> f64 {
            fields().filter_map(|field| field.strip_prefix(prefix)?.parse::<f64>().ok()).sum()
        };
        let (tiles, primitives) = (sum("tiles="), sum("primitives="));
        ensure!(tiles > 0.0 && primitives > 0.0, "no two chains are a frame");
        Ok(Self { board_ms, model_ms: sum("busy_ns=") / 1e6, tiles, primitives })
    }

    fn error(&self) -> f64 {
        self.model_ms / self.board_ms - 1.0
    }
}

pub(crate) fn run(options: &Options) -> Result<()> {
    let (mesa, glmark2) = (Mesa::install()?, Glmark2::install()?);
    let device = Device::Model { mesa: &mesa, shim: &options.binaries.get(workspace::SHIM)? };
    println!("| Scene | Fitted | Board, ms | Model, ms | Error |\n|---|---|--:|--:|--:|");
    let mut frames = Vec::new();
    for (nth, (scene, board_ms)) in BOARD.into_iter().enumerate() {
        let counters = tempfile::NamedTempFile::new()?;
        let mut command = glmark2.start(device);
        device.select(&mut command);
        command.env("EMBLA_SIM_MHZ", MEGAHERTZ.to_string());
        command.env("EMBLA_SIM_COUNTERS", counters.path());
        command
            .args(["--size", &format!("{WIDTH}x{HEIGHT}"), "--benchmark", scene])
            .read_quietly()?;
        let frame =
            Frame::read(&workspace::read_text(counters.path())?, board_ms).context(scene)?;
        let fitted = if nth % 2 == 0 { "yes" } else { "no" };
        let (model_ms, percent) = (frame.model_ms, 100.0 * frame.error());
        println!("| `{scene}` | {fitted} | {board_ms:.3} | {model_ms:.3} | {percent:+.0}% |");
        frames.push(frame);
    }

    let [tile, primitive] = corrections(frames.iter().step_by(2));
    println!("\nA new fit would add {tile:.0} cycles to a tile and {primitive:.1} to a primitive.");
    let worst = frames.iter().map(|frame| frame.error().abs()).fold(0.0, f64::max);
    ensure!(worst <= TOLERANCE, "a scene is {:.0}% off", 100.0 * worst);
    Ok(())
}

/// The changes to the cycles of a tile and of a primitive that give the least sum of squared
/// relative errors.
fn corrections<'a>(frames: impl Iterator<Item = &'a Frame>) -> [f64; 2] {
    let [mut tt, mut tp, mut pp, mut te, mut pe] = [0.0; 5];
    for frame in frames {
        let cycles = frame.board_ms * MEGAHERTZ * 1000.0;
        let (t, p, e) = (frame.tiles / CORES / cycles, frame.primitives / cycles, -frame.error());
        [tt, tp, pp, te, pe] = [tt + t * t, tp + t * p, pp + p * p, te + t * e, pe + p * e];
    }
    [te * pp - pe * tp, pe * tt - te * tp].map(|numerator| numerator / (tt * pp - tp * tp))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_fit_finds_the_cycles_that_are_missing() {
        let frames =
            [(1900.0, 10.0), (1900.0, 48_000.0), (100.0, 7000.0)].map(|(tiles, primitives)| {
                let missing_ms = (tiles / CORES * 200.0 - primitives * 3.0) / MEGAHERTZ / 1000.0;
                Frame { board_ms: 1.0 + missing_ms, model_ms: 1.0, tiles, primitives }
            });
        assert_eq!(corrections(frames.iter()).map(f64::round), [200.0, -3.0]);
    }
}
