//! More live texels, image loads and buffer loads than there are registers.

use embla_tests::Resource::{Storage, StorageImage, Texture};
use embla_tests::{Gpu, ImageDesc, ImageUsage, shader, vk};

use super::{assert_near, draw_floats, glsl, pixels};

const TEXELS: u32 = 64;

/// Each way to read texel `i` of a row.
const READS: [&str; 6] = [
    "texelFetch(row, ivec2(i, 0), 0)",
    "texelFetchOffset(row, ivec2(i - 1, int(uv.y)), 0, ivec2(1, 0))",
    "texture(row, vec2((i + 0.5) / 64.0, 0.5))",
    "textureLod(row, vec2((i + 0.5) / 64.0, uv.y), 0.0)",
    "imageLoad(image, ivec2(i, 0))",
    "values[i]",
];

#[test]
fn any_number_of_texels_may_be_live_at_once() {
    let gpu = Gpu::embla();
    let texel = |i: u32| [0, 1, 2, 3].map(|lane| ((4 * i + lane).pow(2) % 61) as f32 / 64.0);
    let texels: Vec<_> = (0..TEXELS).map(texel).collect();
    let desc = ImageDesc::texture(vk::Format::R32G32B32A32_SFLOAT, TEXELS, 1);
    let image = gpu.image(desc.with(ImageUsage::STORAGE));
    gpu.upload(&image, 0, &texels);
    let row = Texture(image.view, gpu.sampler(&Default::default()));
    let resources = [row, StorageImage(image.view), Storage(gpu.storage_buffer(&texels))];
    let vertex = shader::glsl("vert", shader::FULL_SCREEN);

    let mixed = (48, &READS[..]);
    for (count, reads) in READS.chunks(1).flat_map(|read| [(18, read), (40, read)]).chain([mixed]) {
        let read =
            |(i, read)| format!("vec4 t{i}; {{ const int i = {i}; sum += t{i} = {read}; }}\n");
        let reads: String = (0..count).zip(reads.iter().cycle()).map(read).collect();
        let spread: String =
            (0..count).map(|i| format!("color += abs(t{i} - sum / {count}.0);\n")).collect();
        let fragment = glsl(
            "frag",
            &format!(
                "layout(binding = 0) uniform sampler2D row;
                layout(binding = 1, rgba32f) readonly uniform image2D image;
                layout(binding = 2) readonly buffer Values {{ vec4 values[]; }};
                layout(location = 0) in vec2 uv;
                layout(location = 0) out vec4 color;
                void main() {{
                    vec4 sum = color = vec4(0.0);
                    {reads}{spread}
                }}"
            ),
        );
        let expected = [0, 1, 2, 3].map(|lane| {
            let values = || texels[..count].iter().map(|texel| texel[lane]);
            let mean = values().sum::<f32>() / count as f32;
            values().map(|value| (value - mean).abs()).sum()
        });
        assert_near(&draw_floats(&gpu, &vertex, &fragment, &resources), pixels().map(|_| expected));
    }
}
