//! A FIFO log for Dolphin: one frame of commands to the GameCube's GPU, which draws two lit,
//! textured rings through each other above a chequered floor.
//!
//! Sources: Dolphin's `FifoDataFile.cpp`, `BPMemory.h`, `CPMemory.h` and `XFMemory.h`.

use std::f32::consts::TAU;

use super::picture;

const WIDTH: u32 = picture::WIDTH as u32;
const HEIGHT: u32 = picture::HEIGHT as u32;
/// The rasteriser's coordinates of the frame's corner.
const ORIGIN: u32 = 342;
const FARTHEST: u32 = 0xff_ffff;
/// Addresses in the console's memory.
const TEXTURE: u32 = 0x10_0000;
const FRAME: u32 = 0x20_0000;
const FIFO: [u32; 2] = [0x40_0000, 0x50_0000];
const BANK_WORDS: [u32; 4] = [256, 256, 4096, 88];

#[derive(Default)]
struct Commands(Vec<u8>);

impl Commands {
    fn words(&mut self, words: &[u32]) {
        self.0.extend(words.iter().flat_map(|word| word.to_be_bytes()));
    }

    /// Sets a register of the rasteriser and what follows it.
    fn bp(&mut self, register: u32, value: u32) {
        self.0.push(0x61);
        self.words(&[register << 24 | value]);
    }

    /// Sets a register of the vertex reader.
    fn cp(&mut self, register: u8, value: u32) {
        self.0.extend([0x08, register]);
        self.words(&[value]);
    }

    /// Writes to the transform unit.
    fn xf(&mut self, address: u32, values: &[u32]) {
        self.0.push(0x10);
        self.words(&[(values.len() as u32 - 1) << 16 | address]);
        self.words(values);
    }

    fn xf_floats<const N: usize>(&mut self, address: u32, values: [f32; N]) {
        self.xf(address, &values.map(f32::to_bits));
    }

    fn set_up_vertices(&mut self) {
        let (float, rgba8, texture_matrix) = (4, 5, 30);
        self.cp(0x50, 1 << 9 | 1 << 11 | 1 << 13); // Position, normal and colour are inline,
        self.cp(0x60, 1); // as is one texture coordinate.
        self.cp(0x70, 1 | float << 1 | float << 10 | 1 << 13 | rgba8 << 14 | 1 << 21 | float << 22);
        self.xf(0x1008, &[1 | 1 << 2 | 1 << 4]); // The same, counted.
        self.cp(0x30, texture_matrix << 6);
        self.xf(0x1018, &[texture_matrix << 6]);
        self.xf_floats(4 * texture_matrix, [1.0, 0.0, 0.0, 0.0, 0.0, 1.0, 0.0, 0.0]);
        self.xf(0x103f, &[1, 5 << 7]); // One coordinate, from the vertex.
    }

    fn set_up_camera(&mut self) {
        let (sin, cos) = 0.45_f32.sin_cos();
        self.xf_floats(0, [1.0, 0.0, 0.0, 0.0, 0.0, cos, -sin, 0.0, 0.0, sin, cos, -5.5]);
        self.xf_floats(0x400, [1.0, 0.0, 0.0, 0.0, cos, -sin, 0.0, sin, cos]);
        let [x, y, origin, z] = [WIDTH / 2, HEIGHT / 2, ORIGIN, FARTHEST].map(|it| it as f32);
        self.xf_floats(0x101a, [x, -y, z, origin + x, origin + y, z]);
        let (zoom, near, far) = (2.4, 1.0, 20.0);
        let depth = near / (near - far);
        self.xf_floats(0x1020, [zoom * y / x, 0.0, zoom, 0.0, depth, depth * far, 0.0]);
    }

    fn set_up_light(&mut self) {
        self.xf(0x603, &[0xe0d8_c0ff]); // Its colour,
        self.xf_floats(0x60a, [-3.0, 4.0, -1.0]); // and its place.
        self.xf(0x1009, &[1, 0x3038_50ff]); // One channel, and its ambient light.
        self.xf(0x100e, &[1 | 1 << 1 | 1 << 2 | 2 << 7]); // The vertex's colour, lit diffusely.
    }

    fn set_up_pixels(&mut self) {
        self.bp(0x00, 1 | 1 << 4); // One texture coordinate, colour and combiner.
        self.bp(0x20, ORIGIN << 12 | ORIGIN); // The scissor.
        self.bp(0x21, (ORIGIN + WIDTH - 1) << 12 | (ORIGIN + HEIGHT - 1));
        self.bp(0x59, (ORIGIN / 2) << 10 | (ORIGIN / 2));
        self.bp(0x28, 1 << 6); // Texturing is on.
        self.bp(0x30, 7); // Coordinates count eight texels across,
        self.bp(0x31, 7); // and down.
        self.bp(0x80, 1 | 1 << 2 | 1 << 4 | 1 << 7); // Repeated and filtered.
        self.bp(0x88, 7 | 7 << 10 | 1 << 20); // 8x8 bytes of intensity.
        self.bp(0x94, TEXTURE >> 5);
        self.bp(0xc0, 1 << 19 | 0xf8af); // Texture times colour.
        self.bp(0xf6, 1 << 2); // Channels keep their order.
        self.bp(0xf7, 2 | 3 << 2);
        self.bp(0xf3, 7 << 16 | 7 << 19); // Any alpha passes.
        self.bp(0x40, 1 | 3 << 1 | 1 << 4); // Nearer pixels pass, and write their depth.
        self.bp(0x41, 1 << 3); // Colours are written.
    }

    /// Copies the frame to memory, for the screen or as a texture, and clears it.
    fn copy_and_clear(&mut self, for_screen: bool) {
        self.bp(0x4a, (HEIGHT - 1) << 10 | (WIDTH - 1));
        self.bp(0x4b, FRAME >> 5);
        self.bp(0x4d, 2 * WIDTH / 32);
        self.bp(0x4e, 256); // No scaling,
        self.bp(0x53, 21 << 12 | 22 << 18); // and no blur.
        self.bp(0x54, 21);
        self.bp(0x4f, 0xff18); // The new colour,
        self.bp(0x50, 0x2040);
        self.bp(0x51, FARTHEST); // and depth.
        self.bp(0x52, 3 | 1 << 11 | u32::from(for_screen) << 14);
    }

    /// Draws quads. `point` gives the position and normal at two parameters from 0 to 1.
    fn surface(
        &mut self,
        color: u32,
        repeats: [f32; 2],
        point: impl Fn(f32, f32) -> [[f32; 3]; 2],
    ) {
        const STEPS: u16 = 24;
        self.0.push(0x80);
        self.0.extend((4 * STEPS * STEPS).to_be_bytes());
        for quad in 0..STEPS * STEPS {
            for (across, down) in [(0, 0), (1, 0), (1, 1), (0, 1)] {
                let steps = [quad % STEPS + across, quad / STEPS + down];
                let [u, v] = steps.map(|step| f32::from(step) / f32::from(STEPS));
                point(u, v).iter().for_each(|vector| self.words(&vector.map(f32::to_bits)));
                self.words(&[color, (u * repeats[0]).to_bits(), (v * repeats[1]).to_bits()]);
            }
        }
    }
}

/// A ring that lies flat, around the origin.
fn ring(u: f32, v: f32) -> [[f32; 3]; 2] {
    let ((z, x), (up, out)) = ((TAU * u).sin_cos(), (TAU * v).sin_cos());
    let radius = 1.0 + 0.33 * out;
    [[radius * x, 0.33 * up, radius * z], [out * x, up, out * z]]
}

fn frame() -> Vec<u8> {
    let mut commands = Commands::default();
    commands.set_up_vertices();
    commands.set_up_camera();
    commands.set_up_light();
    commands.set_up_pixels();
    commands.copy_and_clear(false);
    commands.surface(0xc0c8_c0ff, [5.0; 2], |u, v| {
        [[8.0 * u - 4.0, -1.35, 8.0 * v - 5.0], [0.0, 1.0, 0.0]]
    });
    commands.surface(0xff70_30ff, [8.0, 2.0], |u, v| {
        let [[x, y, z], normal] = ring(u, v);
        [[x - 0.5, y, z], normal]
    });
    commands.surface(0x50b0_ffff, [8.0, 2.0], |u, v| {
        let [[x, y, z], normal] = ring(u, v).map(|[x, y, z]| [x, z, y]);
        [[x + 0.5, y, z], normal]
    });
    commands.copy_and_clear(true);
    commands.0
}

/// A header, one frame, its one write to memory, the texels of that, the commands, and zeros.
pub(super) fn fifo_log() -> Vec<u8> {
    // Texels lie in blocks of 8x4, so an 8x8 texture is simply its rows.
    let texels =
        Vec::from_iter((0..64).map(|at| if (at / 4 + at / 32) % 2 == 0 { 255 } else { 150 }));
    let commands = frame();
    let (frame_at, write_at, texels_at, commands_at) = (128, 192, 216, 280);
    let mut file = Vec::new();
    // Offsets take two words.
    let mut put = |at: u32, words: &[u32]| {
        file.resize(at as usize, 0);
        file.extend(words.iter().flat_map(|word| word.to_le_bytes()));
    };
    put(0, &[0x0d01_f1f0, 3, 1]); // The format, its version, and the least that can read it.
    // The four banks of registers all start as zeros.
    for (at, words) in (12..).step_by(12).zip(BANK_WORDS) {
        put(at, &[commands_at + commands.len() as u32, 0, words]);
    }
    put(60, &[frame_at, 0, 1]);
    put(frame_at, &[commands_at, 0, commands.len() as u32, FIFO[0], FIFO[1], write_at, 0, 1]);
    put(write_at, &[0, TEXTURE, texels_at, 0, texels.len() as u32, 1]);
    [file, texels, commands, vec![0; 4 * BANK_WORDS[2] as usize]].concat()
}
