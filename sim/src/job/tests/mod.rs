//! Job chains built by hand and submitted through the kernel interface.

mod afbc;
mod checksums;
mod draws;
mod order;
mod rules;
mod shaders;
mod stale;
mod time;

use std::fs::File;
use std::os::unix::fs::FileExt;

use embla_hw::GpuVa;
use embla_hw::desc::*;
use embla_hw::format::{DepthTileFormat, Swizzle, TileFormat, WritebackFormat, ZsFormat};
use embla_hw::isa::{Body, Bundle, Tag};
use embla_winsys::{BoFlags, BoHandle, FenceStatus, Kernel, Requirements, Submit};

use crate::{Fault, Model};

const ARENA_BYTES: u32 = 4 << 20;
/// The side of a scene's framebuffer: a block and a partial tile.
const SIDE: u32 = 40;

/// A model with one buffer to allocate from.
pub(crate) struct Bench {
    pub(crate) model: Model,
    pub(crate) arena: BoHandle,
    file: File,
    /// The arena's offset in the file, less its address.
    file_bias: u64,
    next: GpuVa,
}

impl Bench {
    pub(crate) fn new(gpu: &str) -> Self {
        Self::on(Model::new(gpu).unwrap())
    }

    fn on(model: Model) -> Self {
        let arena = model.create_bo(ARENA_BYTES, BoFlags::EXECUTABLE).unwrap();
        let file_bias = model.mmap_offset(arena.handle).unwrap() - arena.address;
        let file = model.file().try_clone_to_owned().unwrap().into();
        Self { model, arena: arena.handle, file, file_bias, next: GpuVa(arena.address) }
    }

    pub(crate) fn reserve(&mut self, bytes: u64) -> GpuVa {
        let address = self.next;
        self.next = GpuVa(address.0 + bytes).align_up(64);
        address
    }

    pub(crate) fn write(&self, address: GpuVa, bytes: &[u8]) {
        self.file.write_all_at(bytes, address.0 + self.file_bias).unwrap();
    }

    pub(crate) fn read<T: bytemuck::Pod>(&self, address: GpuVa) -> T {
        let mut value = T::zeroed();
        self.file
            .read_exact_at(bytemuck::bytes_of_mut(&mut value), address.0 + self.file_bias)
            .unwrap();
        value
    }

    pub(crate) fn put(&mut self, bytes: impl AsRef<[u8]>) -> GpuVa {
        let address = self.reserve(bytes.as_ref().len() as u64);
        self.write(address, bytes.as_ref());
        address
    }

    /// Code without branches.
    fn shader(&mut self, bundles: &[(Tag, Body)]) -> GpuVa {
        let mut code = Vec::new();
        for (index, &(tag, body)) in bundles.iter().enumerate() {
            let next = bundles.get(index + 1).map_or(Tag::End, |next| next.0);
            Bundle { tag, next, body }.encode(&mut code);
        }
        GpuVa(self.put(code).0 | bundles[0].0 as u64)
    }

    /// Links packed jobs into a chain, and gives the first.
    pub(crate) fn chain(&mut self, jobs: &[&[u8]]) -> GpuVa {
        jobs.iter().rev().fold(GpuVa::NULL, |next, job| {
            let address = self.put(job);
            self.write(GpuVa(address.0 + JobHeader::NEXT_OFFSET as u64), &next.0.to_le_bytes());
            address
        })
    }

    fn submit(&self, first_job: GpuVa, requirements: Requirements) -> Result<(), Fault> {
        let done = self.model.create_syncobj(false).unwrap();
        let submit = Submit {
            first_job: first_job.0,
            requirements,
            waits: &[],
            signal: Some(done),
            bos: &[self.arena],
        };
        self.model.submit(&submit).unwrap();
        let succeeded =
            self.model.fence_info(done).map(|it| it.status) == Ok(FenceStatus::Succeeded);
        let fault = self.model.take_fault();
        assert_eq!(succeeded, fault.is_none());
        fault.map_or(Ok(()), Err)
    }

    fn run(&mut self, jobs: &[&[u8]]) -> Result<(), Fault> {
        let first = self.chain(jobs);
        self.submit(first, Requirements::NONE)
    }
}

fn header(kind: JobType, index: u16, dependency: u16) -> JobHeader {
    let control =
        JobControl::new().with_job_type(kind).with_index(index).with_dependency_1(dependency);
    JobHeader { control, ..Default::default() }
}

pub(crate) fn zeroing(address: GpuVa) -> WriteValueJob {
    WriteValueJob { header: header(JobType::WriteValue, 1, 0), address, ..Default::default() }
}

/// A valid pass for a test to spoil: red is cleared, and a strip without a shader writes depth.
struct Scene {
    framebuffer: Framebuffer,
    zs: ZsExtension,
    target: RenderTarget,
    state: RendererState,
    viewport: Viewport,
    draw: TilerJob,
    fragment: FragmentJob,
}

impl Scene {
    /// The strip covers the pixels from (8, 8) to (23, 23), at a depth of 0.25.
    fn new(bench: &mut Bench) -> Self {
        let corners: [[f32; 4]; 4] =
            [[8.0, 8.0], [24.0, 8.0], [8.0, 24.0], [24.0, 24.0]].map(|[x, y]| [x, y, 0.25, 1.0]);
        let (list, heap) = (bench.reserve(0x8000), bench.reserve(0x1000));
        let mut surface = || TargetBuffer {
            base: bench.reserve(0x10000),
            row_stride: 256,
            surface_stride: 0x4000,
        };
        let (zs, buffer) = (surface(), surface());
        let pointer = FramebufferPointer::new().with_pointer(bench.reserve(256));
        let layout = FramebufferLayout::new().with_tile_size_log2(8).with_color_allocation(4096);
        let parameters = FramebufferParameters {
            extent: FramebufferExtent::new().with_width(SIDE).with_height(SIDE),
            bound_max_x: SIDE as u16 - 1,
            bound_max_y: SIDE as u16 - 1,
            layout: layout.with_tie_break_rule(TieBreakRule::InMinus180Out0),
            zs: FramebufferZs::new()
                .with_depth_format(DepthTileFormat::D32)
                .with_depth_write(true)
                .with_has_zs_extension(true),
            depth_clear: 1.0,
            ..Default::default()
        };
        let tiler = TilerContext {
            polygon_list_size: 0x7000,
            hierarchy: TilerHierarchy::new().with_mask(1),
            polygon_list: list,
            polygon_list_body: GpuVa(list.0 + 0x200),
            heap_start: heap,
            heap_end: GpuVa(heap.0 + 0x1000),
        };
        let zs_writeback = ZsWriteback::new()
            .with_zs_format(ZsFormat::D32)
            .with_zs_block_format(BlockFormat::Linear);
        let writeback =
            TargetWriteback::new().with_enable(true).with_format(WritebackFormat::R8G8B8A8);
        let writeback =
            writeback.with_block_format(BlockFormat::Linear).with_swizzle(Swizzle::RGBA);
        let properties = RendererProperties::new().with_depth_source(DepthSource::FixedFunction);
        let multisample =
            MultisampleMisc::new().with_sample_mask(0xffff).with_depth_function(CompareFunc::Less);
        Self {
            framebuffer: Framebuffer { parameters, tiler, ..Default::default() },
            zs: ZsExtension {
                writeback: zs_writeback.with_zs_clean_pixel_write(true),
                zs,
                ..Default::default()
            },
            target: RenderTarget {
                tile: TargetTile::new().with_format(TileFormat::R8G8B8A8),
                writeback: writeback.with_clean_pixel_write(true),
                buffer,
                clear: [0xff00_00ff; 4],
                ..Default::default()
            },
            state: RendererState {
                shader: GpuVa(Tag::End as u64),
                properties: properties.with_force_early_z(true).with_work_register_count(1),
                multisample: multisample.with_depth_write(true),
                stencil_misc: StencilMaskMisc::new().with_alpha_test(CompareFunc::Always),
                ..Default::default()
            },
            viewport: Viewport { scissor_max_x: 99, scissor_max_y: 99, ..Default::default() },
            draw: TilerJob {
                header: header(JobType::Tiler, 2, 1),
                invocation: Invocation {
                    sizes: 3,
                    shifts: InvocationShifts::new().with_workgroups_z(32),
                },
                primitive: Primitive {
                    flags: PrimitiveFlags::new().with_draw_mode(DrawMode::TriangleStrip),
                    index_count_minus_one: 3,
                    ..Default::default()
                },
                draw: Draw {
                    position: bench.put(bytemuck::bytes_of(&corners)),
                    state: bench.reserve(128),
                    viewport: bench.reserve(32),
                    thread_storage: GpuVa(pointer.into_bits()),
                    ..Default::default()
                },
                primitive_size: 0,
            },
            fragment: FragmentJob {
                header: header(JobType::Fragment, 1, 0),
                bounds: TileBounds::new().with_max_x(2).with_max_y(2),
                framebuffer: pointer.with_has_zs_extension(true),
                ..Default::default()
            },
        }
    }

    fn upload(&self, bench: &Bench) {
        let framebuffer =
            [&self.framebuffer.pack()[..], &self.zs.pack(), &self.target.pack()].concat();
        bench.write(self.fragment.framebuffer.pointer(), &framebuffer);
        bench.write(
            self.draw.draw.state,
            &[&self.state.pack()[..], &Blend::DISABLED.pack()].concat(),
        );
        bench.write(self.draw.draw.viewport, &self.viewport.pack());
    }

    fn zeroing(&self) -> WriteValueJob {
        zeroing(self.framebuffer.tiler.polygon_list)
    }

    fn tile(&self, bench: &mut Bench) -> Result<(), Fault> {
        self.upload(bench);
        bench.run(&[&self.zeroing().pack(), &self.draw.pack()])
    }

    fn shade(&self, bench: &mut Bench) -> Result<(), Fault> {
        let job = bench.put(self.fragment.pack());
        bench.submit(job, Requirements::FRAGMENT)
    }

    fn render(&self, bench: &mut Bench) -> Result<(), Fault> {
        self.tile(bench).and_then(|()| self.shade(bench))
    }

    fn depth(&self, bench: &Bench, x: u64, y: u64) -> f32 {
        bench.read(GpuVa(self.zs.zs.base.0 + 256 * y + 4 * x))
    }
}
