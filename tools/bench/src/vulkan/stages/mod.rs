//! What geometry shaders, tessellation and transform feedback cost, beside doing without them.

mod shaders;

use std::f32::consts::{PI, TAU};

use anyhow::{Result, ensure};
use ash::ext::transform_feedback;
use embla_tests::vk::{PrimitiveTopology as Topology, ShaderStageFlags as Stage};
use embla_tests::{
    Bindings, Buffer, BufferUsage, Commands, Config, Driver, Gpu, GraphicsDesc, Image, ImageDesc,
    Load, Pass, Pipeline, Resource, shader, vk,
};

use crate::measure::Counters;

const SIDE: u32 = 512;
const SPRITES: u32 = 10_000;
/// The sphere around the camera has so many bands each way, and so 2,048 triangles.
const BANDS: u32 = 32;
const CLEAR: Load = Load::Color([0.0; 4]);

/// A place and a normal.
type Vertex = [[f32; 4]; 2];

fn sphere() -> (Vec<Vertex>, Vec<u32>) {
    let vertex = |nth: u32| {
        let [around, down] =
            [nth % (BANDS + 1), nth / (BANDS + 1)].map(|it| it as f32 / BANDS as f32);
        let ((x, z), (radius, y)) = ((TAU * around).sin_cos(), (PI * down).sin_cos());
        [[x * radius, y, z * radius, 1.0]; 2]
    };
    let corners =
        |cell: u32| [0, 1, BANDS + 1, 1, BANDS + 2, BANDS + 1].map(|it| it + cell + cell / BANDS);
    ((0..(BANDS + 1).pow(2)).map(vertex).collect(), (0..BANDS * BANDS).flat_map(corners).collect())
}

/// The block `Camera`. Each face looks along an axis, with a right angle of view.
fn camera() -> Vec<[f32; 4]> {
    let face = |face: usize| {
        let mut columns = [
            [1.0, 0.0, 0.0, 0.0],
            [0.0, 1.0, 0.0, 0.0],
            [0.0, 0.0, 1.0, 1.0],
            [0.0, 0.0, -0.1, 0.0],
        ];
        columns[2] = columns[2].map(|it| if face % 2 == 1 { -it } else { it });
        columns[..3].rotate_left(2 - face / 2);
        columns
    };
    let model = (0..4).map(|column| std::array::from_fn(|row| f32::from(row == column)));
    (0..6).flat_map(face).chain(model).chain([[1.0, 2.0, 0.0, 0.01]]).collect()
}

struct Bench<'a> {
    gpu: &'a Gpu,
    bindings: Bindings,
    target: Image,
    pass: Pass,
    sprites: Buffer<'a>,
    mesh: Buffer<'a>,
    indices: Buffer<'a>,
}

pub(crate) fn run() -> Result<()> {
    let config = Config {
        driver: Driver::First,
        validation: false,
        api_version: vk::API_VERSION_1_1,
        device_extensions: &[transform_feedback::NAME],
        anisotropy: false,
        ..Config::default()
    };
    let mut feedback =
        vk::PhysicalDeviceTransformFeedbackFeaturesEXT::default().transform_feedback(true);
    let gpu = &Gpu::with_features(config, |info| info.push_next(&mut feedback));
    let sprite = |nth: u32| {
        let [x, y] = [nth % 100, nth / 100].map(|it| it as f32 / 50.0 - 0.99);
        [[x, y, 1.0, 1.0], [x, y, 0.5, 0.0]]
    };
    let (target, (vertices, indices)) =
        (gpu.image(ImageDesc::target(vk::Format::R8G8B8A8_UNORM, SIDE, SIDE)), sphere());
    let bench = Bench {
        gpu,
        bindings: gpu.bindings(&[Resource::Uniform(gpu.uniform_buffer(&camera()))]),
        pass: gpu.pass(&[(&target, CLEAR)]),
        target,
        sprites: gpu.vertex_buffer(&Vec::from_iter((0..SPRITES).map(sprite))),
        mesh: gpu.vertex_buffer(&vertices),
        indices: gpu.index_buffer(&indices),
    };
    bench.sprites()?;
    bench.capture()?;
    bench.cube()?;
    bench.tessellation()
}

/// The bundles before the rasterizer.
fn vertex_work(counters: &Counters) -> Result<u64> {
    Ok(counters.sum("vert_bundles")? + counters.sum("comp_bundles")?)
}

fn print_waits(name: &str, counters: &Counters, allowed: u64) -> Result<()> {
    println!("waits\t{name}\t{}\t{allowed}", counters.drains()?);
    Ok(())
}

impl Bench<'_> {
    /// `stages` starts with the vertex shader. Only strips are drawn as instances here.
    fn pipeline(&self, pass: &Pass, topology: Topology, stages: &[(&str, String)]) -> Pipeline {
        let modules = Vec::from_iter(stages.iter().map(|(stage, text)| shader::glsl(stage, text)));
        let bit = |stage| match stage {
            "tesc" => Stage::TESSELLATION_CONTROL,
            "tese" => Stage::TESSELLATION_EVALUATION,
            _ => Stage::GEOMETRY,
        };
        let between = Vec::from_iter(
            stages.iter().zip(&modules).skip(1).map(|(it, module)| (bit(it.0), &module[..])),
        );
        let (format, fragment) =
            (vk::Format::R32G32B32A32_SFLOAT, shader::glsl("frag", shaders::COLOR));
        let input_rate =
            vk::VertexInputRate::from_raw((topology == Topology::TRIANGLE_STRIP).into());
        let desc = GraphicsDesc {
            between: &between,
            vertex_buffers: &[vk::VertexInputBindingDescription {
                binding: 0,
                stride: size_of::<Vertex>() as u32,
                input_rate,
            }],
            attributes: &[0, 1].map(|location| vk::VertexInputAttributeDescription {
                location,
                binding: 0,
                format,
                offset: 16 * location,
            }),
            assembly: vk::PipelineInputAssemblyStateCreateInfo::default().topology(topology),
            ..GraphicsDesc::new(&modules[0], &fragment)
        };
        self.gpu.graphics_pipeline(pass, self.bindings, desc)
    }

    /// Counts a frame, once earlier ones have taught the driver what its shaders take.
    fn measure(&self, record: impl Fn(&Commands)) -> Result<Counters> {
        (0..2).for_each(|_| self.gpu.run(&record));
        Counters::of(|| self.gpu.run(&record))
    }

    fn frame(
        &self,
        pipeline: &Pipeline,
        vertices: Buffer,
        draw: impl Fn(&Commands),
    ) -> Result<(Counters, Vec<u32>)> {
        let counters = self.measure(|commands| {
            commands.bind(pipeline);
            commands.bind_vertices(0, vertices);
            commands.render(&self.pass, || draw(commands));
        })?;
        Ok((counters, self.gpu.download(&self.target, 0)))
    }

    fn sprites(&self) -> Result<()> {
        let pipeline = self.pipeline(
            &self.pass,
            Topology::TRIANGLE_STRIP,
            &[("vert", shaders::instanced_sprites())],
        );
        let (plain, expected) = self.frame(&pipeline, self.sprites, |it| unsafe {
            it.device.cmd_draw(it.raw, 4, SPRITES, 0, 0)
        })?;
        let stages = [("vert", shaders::to_world()), ("geom", shaders::expanded_sprites())];
        let pipeline = self.pipeline(&self.pass, Topology::POINT_LIST, &stages);
        let (expanded, picture) = self.frame(&pipeline, self.sprites, |it| it.draw(SPRITES))?;
        ensure_alike("sprites", &picture, &expected)?;
        println!("sprites\t10,000 sprites\t{}\t{}", vertex_work(&expanded)?, vertex_work(&plain)?);
        print_waits("geometry shader", &expanded, 0)
    }

    fn capture(&self) -> Result<()> {
        let feedback = transform_feedback::Device::new(&self.gpu.instance, &self.gpu.device);
        let (feedback, room) = (feedback.fp(), vec![Vertex::default(); SPRITES as usize]);
        let buffer = self.gpu.buffer(BufferUsage::TRANSFORM_FEEDBACK_BUFFER_EXT, &room);
        for (name, topology) in
            [("particles", Topology::POINT_LIST), ("an indexed mesh", Topology::TRIANGLE_LIST)]
        {
            let [plain, captured] = [false, true].map(|captures| {
                let pipeline =
                    self.pipeline(&self.pass, topology, &[("vert", shaders::lit(captures))]);
                let is_mesh = topology == Topology::TRIANGLE_LIST;
                self.frame(
                    &pipeline,
                    if is_mesh { self.mesh } else { self.sprites },
                    |commands| unsafe {
                        let (raw, none) = (commands.raw, std::ptr::null());
                        if captures {
                            (feedback.cmd_bind_transform_feedback_buffers_ext)(
                                raw,
                                0,
                                1,
                                &buffer.raw,
                                &0,
                                none,
                            );
                            (feedback.cmd_begin_transform_feedback_ext)(
                                raw,
                                0,
                                0,
                                none.cast(),
                                none,
                            );
                        }
                        if is_mesh {
                            commands.draw_indexed(self.indices)
                        } else {
                            commands.draw(SPRITES)
                        }
                        if captures {
                            (feedback.cmd_end_transform_feedback_ext)(raw, 0, 0, none.cast(), none);
                        }
                    },
                )
            });
            let ((plain, expected), (captured, picture)) = (plain?, captured?);
            ensure_alike(name, &picture, &expected)?;
            println!("capture\t{name}\t{}\t{}", vertex_work(&captured)?, vertex_work(&plain)?);
            print_waits(&format!("capture of {name}"), &captured, 0)?;
        }
        Ok(())
    }

    fn cube(&self) -> Result<()> {
        let cube = self.gpu.image(ImageDesc {
            layers: 6,
            view_type: vk::ImageViewType::TYPE_2D_ARRAY,
            ..self.target.desc
        });
        let faces = [(); 6].map(|()| self.gpu.image(self.target.desc));
        let passes = faces.each_ref().map(|face| self.gpu.pass(&[(face, CLEAR)]));
        let draw = |pipeline: &Pipeline, passes: &[Pass]| {
            self.measure(|commands| {
                commands.bind(pipeline);
                commands.bind_vertices(0, self.mesh);
                for (face, pass) in (0..).zip(passes) {
                    commands.push::<u32>(pipeline, &[face]);
                    commands.render(pass, || commands.draw_indexed(self.indices));
                }
            })
        };
        let apart = draw(
            &self.pipeline(&self.pass, Topology::TRIANGLE_LIST, &[("vert", shaders::one_face())]),
            &passes,
        )?;
        let (pass, stages) = (
            self.gpu.pass(&[(&cube, CLEAR)]),
            [("vert", shaders::to_world()), ("geom", shaders::all_faces())],
        );
        let layered = draw(&self.pipeline(&pass, Topology::TRIANGLE_LIST, &stages), &[pass])?;
        ensure_alike(
            "a cube map",
            &self.gpu.download(&cube, 0),
            &faces.map(|face| self.gpu.download(&face, 0)).concat(),
        )?;
        println!("cube\tbundles\t{}\t{}", layered.bundles()?, apart.bundles()?);
        println!(
            "cube\tmicroseconds\t{}\t{}",
            layered.span()?.as_micros(),
            apart.span()?.as_micros()
        );
        print_waits("six layers", &layered, 0)
    }

    fn tessellation(&self) -> Result<()> {
        for (name, level, allowed) in
            [("constant", "2.0", 0), ("computed", "2.0 + gl_in[0].gl_Position.y", 1)]
        {
            let stages = [
                ("vert", shaders::to_world()),
                ("tesc", shaders::control(level)),
                ("tese", shaders::evaluation()),
            ];
            let pipeline = self.pipeline(&self.pass, Topology::PATCH_LIST, &stages);
            let (counters, _) =
                self.frame(&pipeline, self.mesh, |it| (0..4).for_each(|_| it.draw(300)))?;
            print_waits(&format!("four draws with {name} levels"), &counters, allowed)?;
        }
        Ok(())
    }
}

/// Only the same work is worth comparing. Two shaders may round a few pixels differently.
fn ensure_alike(name: &str, picture: &[u32], expected: &[u32]) -> Result<()> {
    let differing = picture.iter().zip(expected).filter(|(one, other)| one != other).count();
    let drawn = expected.iter().filter(|&&pixel| pixel != 0).count();
    ensure!(100 * differing < drawn, "{name}: {differing} of {drawn} pixels differ");
    Ok(())
}
