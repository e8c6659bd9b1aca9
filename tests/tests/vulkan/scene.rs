//! The demo's scene.

use embla_tests::{Gpu, scene};

#[test]
fn the_demo_scene_matches_lavapipe() {
    let [embla, lavapipe] = [Gpu::embla(), Gpu::lavapipe()].map(|gpu| scene::draw(&gpu, 400, 225));
    embla.assert_resembles(&lavapipe);
}
