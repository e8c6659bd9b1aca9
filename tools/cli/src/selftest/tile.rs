//! Probes of shaders that read the tile buffer, and of attachments that seldom leave it.

use embla_tests::{Gpu, GraphicsDesc, Image, ImageDesc, ImageUsage, Resource, vk};

use super::reading::Reading;
use super::rig::{self, BLACK, RGBA8, SIDE, spirv};
use super::subpasses::Subpasses;

const BY_REGION: vk::DependencyFlags = vk::DependencyFlags::BY_REGION;
const HALVES: vk::Format = vk::Format::R16G16B16A16_SFLOAT;

fn input(format: vk::Format, width: u32, height: u32) -> ImageDesc {
    let usage = ImageDesc::target(format, width, height).usage & !ImageUsage::TRANSFER_SRC;
    ImageDesc::plain(format, width, height).with(usage | ImageUsage::INPUT_ATTACHMENT)
}

/// What [`sample_by_sample`] leaves in a sample.
fn own_colour(sample: usize) -> [f32; 4] {
    [1.0, 2.0, 3.0, 4.0].map(|channel| channel * (sample + 1) as f32)
}

/// A draw for each sample, none of which reads the tile.
fn sample_by_sample(desc: GraphicsDesc<'_>) -> [(GraphicsDesc<'_>, [f32; 5]); 4] {
    const MASKS: &[u32] = &[1, 2, 4, 8];
    [0, 1, 2, 3].map(|sample| {
        let multisample = desc.multisample.sample_mask(&MASKS[sample..=sample]);
        (GraphicsDesc { multisample, ..desc }, rig::paint(own_colour(sample), 0.0))
    })
}

/// Every sample of the pixels on the diagonal.
fn samples(gpu: &Gpu, image: &Image) -> Vec<f32> {
    let places = (0..4 * SIDE).map(|it| [it / 4, it / 4, it % 4, 0].map(|number| number as f32));
    let texture = Resource::Texture(image.view, gpu.sampler(&Default::default()));
    rig::look_up(gpu, spirv!("pick.comp"), texture, &Vec::from_iter(places))
}

/// Each sample has its own colour, and one thread adds to three of them, at 16, 32 and 64 bits a
/// sample. Then one thread reads all four of an input attachment.
pub(super) fn pixel_merge(gpu: &Gpu) -> Reading {
    const ADDED: f32 = 0.5;
    let (vertex, fragment) = (spirv!("cover.vert"), spirv!("paint.frag"));
    let draws = sample_by_sample(GraphicsDesc::new(vertex, fragment));
    let mut adding = rig::adding(GraphicsDesc::new(vertex, fragment));
    adding.multisample = adding.multisample.sample_mask(&[0b1101]);
    let (mut values, mut expected) = (Vec::<f32>::new(), Vec::<f32>::new());
    for (format, channels) in
        [(vk::Format::R16_SFLOAT, 1), (vk::Format::R16G16_SFLOAT, 2), (HALVES, 4)]
    {
        let image = rig::multisampled(gpu, format);
        let pass = gpu.pass(&[(&image, BLACK)]);
        let all = draws.into_iter().chain([(adding, rig::paint([ADDED; 4], 0.0))]);
        gpu.run(|commands| {
            commands.render(&pass, || {
                for (desc, constants) in all {
                    let pipeline = gpu.graphics_pipeline(&pass, gpu.bindings(&[]), desc);
                    commands.bind(&pipeline);
                    commands.push(&pipeline, &constants);
                    commands.draw(3);
                }
            });
        });
        values.extend(samples(gpu, &image).chunks(4).flat_map(|colour| &colour[..channels]));
        for sample in (0..SIDE).flat_map(|_| 0..4) {
            let sum = own_colour(sample).map(|it| if sample == 1 { it } else { it + ADDED });
            expected.extend(&sum[..channels]);
        }
    }

    let desc = ImageDesc { samples: vk::SampleCountFlags::TYPE_4, ..input(HALVES, SIDE, SIDE) };
    let (inputs, result) = (&[gpu.image(desc)], &rig::multisampled(gpu, HALVES));
    let reader = spirv!("spread.frag");
    Subpasses { inputs, draws: &draws, reader, result, dependency: BY_REGION }.run(gpu);
    values.extend(samples(gpu, result));
    expected.extend((0..4 * SIDE).flat_map(|_| [0, 1, 2, 3].map(|sample| own_colour(sample)[0])));
    Reading::exact(values, expected)
}

/// Four inputs, of which the middle two are raw in the tile buffer, and a fifth target.
fn deferred(
    gpu: &Gpu,
    [width, height]: [u32; 2],
    create: fn(&Gpu, ImageDesc) -> Image,
    dependency: vk::DependencyFlags,
) -> Reading {
    let formats = [RGBA8, vk::Format::R16G16_SFLOAT, vk::Format::R32_UINT, RGBA8];
    let inputs = &formats.map(|format| create(gpu, input(format, width, height)));
    let (vertex, writer) = (spirv!("cover.vert"), spirv!("layers.frag"));
    let draws = &[(GraphicsDesc::new(vertex, writer), [0.0; 5])];
    let result = &gpu.image(ImageDesc::target(rig::WORDS, width, height));
    Subpasses { inputs, draws, reader: spirv!("inputs.frag"), result, dependency }.run(gpu);
    let expected = (0..width * height).map(|index| {
        let (x, y) = (index % width, index / width);
        let [first, last] = [[x as u8, y as u8, 1, 2], [3, 4, x as u8, y as u8]];
        [u32::from_le_bytes(first), x << 16 | y, !(x << 16 | y), u32::from_le_bytes(last)]
    });
    // A step that meets every tile.
    let step = if width > SIDE { 61 } else { 1 };
    let pixels = gpu.download::<[u32; 4]>(result, 0).into_iter();
    Reading::exact(pixels.step_by(step).flatten(), expected.step_by(step).flatten())
}

pub(super) fn inputs(gpu: &Gpu) -> Reading {
    deferred(gpu, [SIDE; 2], Gpu::image, BY_REGION)
}

/// The second subpass waits for every pixel of the first, so the attachments go to memory. Each is
/// larger than the 2 MiB by which the kernel grows a buffer.
pub(super) fn lazy_memory(gpu: &Gpu) -> Reading {
    deferred(gpu, [1024, 528], transient, vk::DependencyFlags::empty())
}

fn transient(gpu: &Gpu, desc: ImageDesc) -> Image {
    let lazily = |needs| gpu.allocate(needs, vk::MemoryPropertyFlags::LAZILY_ALLOCATED);
    gpu.image_in(desc.with(ImageUsage::TRANSIENT_ATTACHMENT), lazily)
}

/// Each pixel has its own depth, in fixed and in floating point.
pub(super) fn depth(gpu: &Gpu) -> Reading {
    const STENCIL: u32 = 0xa5;
    let (vertex, writer) = (spirv!("cover.vert"), spirv!("slope.frag"));
    let mut desc = GraphicsDesc::new(vertex, writer).with_depth_test(vk::CompareOp::ALWAYS);
    let mark = vk::StencilOpState::default().compare_op(vk::CompareOp::ALWAYS).write_mask(0xff);
    let mark = mark.pass_op(vk::StencilOp::REPLACE).reference(STENCIL);
    desc.depth_stencil = desc.depth_stencil.stencil_test_enable(true).front(mark).back(mark);
    let read = |format| {
        let (inputs, draws) = (&[gpu.image(input(format, SIDE, SIDE))], &[(desc, [0.0; 5])]);
        let (reader, result) = (spirv!("depths.frag"), &rig::target(gpu, vk::Format::R32G32_UINT));
        Subpasses { inputs, draws, reader, result, dependency: BY_REGION }.run(gpu);
        gpu.download::<[u32; 2]>(result, 0).concat()
    };
    let values = [vk::Format::D24_UNORM_S8_UINT, vk::Format::D32_SFLOAT_S8_UINT].map(read);
    let expected = rig::pixels().flat_map(|[x, y]| [x + 64 * y, STENCIL]);
    Reading::exact(values.concat(), expected.clone().chain(expected))
}
