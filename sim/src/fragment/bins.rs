//! Sets up a pass's primitives, culls them and sorts the rest into blocks.

use embla_hw::desc::PointSizeFormat;
use half::f16;

use super::depth_stencil::DepthFormat;
use super::draw::DrawState;
use crate::fault::{Result, require};
use crate::memory::Memory;
use crate::planted::{self, Defect};
use crate::raster::{BLOCK_SIZE, LineStyle, Rect, Shape, Vertex};
use crate::tiler::{Corners, Positions, TiledDraw, Topology};

pub(super) struct Primitive {
    pub(super) shape: Shape,
    pub(super) corners: Corners,
    pub(super) draw: u32,
    pub(super) topology: Topology,
    pub(super) front: bool,
    /// Some samples may lie beyond the near or far plane.
    pub(super) needs_depth_clip: bool,
    pub(super) depth_bias: f32,
}

impl Primitive {
    /// At `position` and the same place in the other pixels of its quad, before bias and clamping.
    #[inline]
    pub(super) fn depths(&self, position: [f64; 2]) -> [f32; 4] {
        let plane = &self.shape.depth;
        let first = plane.at(position);
        [first, first + plane.dx, first + plane.dy, first + plane.dx + plane.dy].map(|z| z as f32)
    }
}

pub(super) struct Bins {
    pub(super) primitives: Vec<Primitive>,
    area: Rect,
    /// `area`, in blocks.
    grid: Rect,
    /// For each block, row by row, the primitives that may touch it.
    lists: Vec<Vec<u32>>,
}

fn in_blocks(area: Rect) -> Rect {
    Rect {
        x0: area.x0 / BLOCK_SIZE,
        y0: area.y0 / BLOCK_SIZE,
        x1: area.x1.div_ceil(BLOCK_SIZE),
        y1: area.y1.div_ceil(BLOCK_SIZE),
    }
}

fn block_at(x: u32, y: u32) -> Rect {
    Rect {
        x0: x * BLOCK_SIZE,
        y0: y * BLOCK_SIZE,
        x1: (x + 1) * BLOCK_SIZE,
        y1: (y + 1) * BLOCK_SIZE,
    }
}

impl Bins {
    pub(super) fn new(area: Rect) -> Self {
        let grid = in_blocks(area);
        let lists = vec![Vec::new(); ((grid.x1 - grid.x0) * (grid.y1 - grid.y0)) as usize];
        Self { primitives: Vec::new(), area, grid, lists }
    }

    pub(super) fn len(&self) -> usize {
        self.lists.len()
    }

    /// The pixels of a block that the job renders, and its primitives in order.
    pub(super) fn block(&self, index: usize) -> (Rect, &[u32]) {
        let (Rect { x0, y0, x1, .. }, n) = (self.grid, index as u32);
        (block_at(x0 + n % (x1 - x0), y0 + n / (x1 - x0)).intersect(self.area), &self.lists[index])
    }

    pub(super) fn add(
        &mut self,
        memory: &Memory,
        depth_format: DepthFormat,
        index: usize,
        draw: &DrawState<'_>,
        tiled: &TiledDraw,
    ) -> Result<()> {
        let mut positions = Positions::new(memory, &draw.job)?;
        for corners in tiled.primitives() {
            let [a, b, c] = corners.vertices;
            let vertices = [positions.read(a)?, positions.read(b)?, positions.read(c)?];
            if is_beyond_depth_range(draw, &vertices) {
                continue;
            }
            let shape = match tiled.topology {
                Topology::Triangles => Shape::triangle(vertices, draw.scissor),
                Topology::Lines => {
                    let aliased = draw.state.stencil_misc.single_sampled_lines()
                        || planted::is(Defect::LinesAliased);
                    let style = if aliased { LineStyle::Aliased } else { LineStyle::Rectangle };
                    let scale = if planted::is(Defect::LinesWide) { 3.0 } else { 1.0 };
                    Shape::line(
                        [vertices[0], vertices[1]],
                        scale * size(memory, draw, a)?,
                        style,
                        draw.scissor,
                    )
                }
                Topology::Points => Shape::point(vertices[0], size(memory, draw, a)?, draw.scissor),
            };
            let Some(shape) = shape else { continue };

            let (flags, masks) = (draw.job.draw.flags, draw.state.stencil_misc);
            let triangle = tiled.topology == Topology::Triangles;
            let front = !triangle || shape.counter_clockwise == flags.front_face_ccw();
            // Culling hits points and lines too. Which way they face for it is not known.
            if (flags.cull_front() && front) || (flags.cull_back() && !(front && triangle)) {
                continue;
            }
            let biased =
                triangle && if front { masks.front_depth_bias() } else { masks.back_depth_bias() };
            let farthest = vertices.iter().fold(0.0, |z, v| v.z.abs().max(z));
            let [near, far] = draw.tests.clip_range;
            self.insert(Primitive {
                corners,
                draw: index as u32,
                topology: tiled.topology,
                front,
                needs_depth_clip: vertices
                    .iter()
                    .any(|v| v.is_behind_eye() || v.z < near || v.z > far),
                depth_bias: if biased {
                    depth_format.bias(&draw.state, &shape.depth, farthest)
                } else {
                    0.0
                },
                shape,
            });
        }
        require!(
            positions.checksum == tiled.checksum,
            16,
            "positions changed after tiling: the tiler job ran before its vertex job (rule 14), \
             or their memory was reused before the fragment job"
        );
        Ok(())
    }

    fn insert(&mut self, primitive: Primitive) {
        let (blocks, grid) = (in_blocks(primitive.shape.bounds), self.grid);
        let small = (blocks.x1 - blocks.x0) * (blocks.y1 - blocks.y0) <= 2;
        for y in blocks.y0..blocks.y1 {
            for x in (blocks.x0..blocks.x1)
                .filter(|&x| small || primitive.shape.may_touch(block_at(x, y)))
            {
                let list = (y - grid.y0) * (grid.x1 - grid.x0) + x - grid.x0;
                self.lists[list as usize].push(self.primitives.len() as u32);
            }
        }
        self.primitives.push(primitive);
    }
}

fn is_beyond_depth_range(draw: &DrawState<'_>, vertices: &[Vertex; 3]) -> bool {
    let (flags, viewport) = (draw.job.primitive.flags, &draw.viewport);
    let all =
        |beyond: &dyn Fn(f32) -> bool| vertices.iter().all(|v| !v.is_behind_eye() && beyond(v.z));
    let always = planted::is(Defect::AlwaysDepthCulls);
    ((flags.low_depth_cull() || always) && all(&|z| z < viewport.min_z))
        || ((flags.high_depth_cull() || always) && all(&|z| z > viewport.max_z))
}

/// A point's size or a line's width, in the 12.4 bits that Mesa's `pan_screen.c` advertises.
fn size(memory: &Memory, draw: &DrawState<'_>, vertex: u32) -> Result<f32> {
    const STEPS: f32 = 16.0;
    let field = draw.job.primitive_size;
    let entry = |bytes: u64| field.wrapping_add(bytes * u64::from(vertex));
    let size = match draw.job.primitive.flags.point_size_format() {
        PointSizeFormat::F16 => f16::from_bits(memory.read(entry(2))?).to_f32(),
        PointSizeFormat::F32 => memory.read(entry(4))?,
        _ => f32::from_bits(field as u32),
    };
    Ok(f32::from((size * STEPS + 0.5) as u16) / STEPS)
}
