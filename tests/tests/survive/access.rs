//! Indices that point outside what they index. The model faults on any access to unmapped memory.

use embla_tests::Resource::{
    self, Array, Storage, StorageImage, StorageTexels, Texture, Uniform, UniformTexels,
};
use embla_tests::{Buffer, BufferUsage, Config, Gpu, ImageDesc, ImageUsage, shader, vk};

use crate::{alone, config, gpu};

/// With scales of 4 and 16, several of these wrap around 32 bits.
const WILD: [u32; 12] = [
    64,
    65,
    4096,
    65_536,
    1 << 20,
    1 << 28,
    (1 << 28) + 70,
    (1 << 30) - 1,
    1 << 30,
    i32::MAX as u32,
    1 << 31,
    u32::MAX,
];
const INSIDE: u32 = 0x1111_1111;

/// Runs `main` for each wild index `n`, and gives what it left in `seen`.
fn with_wild_indices(gpu: &Gpu, resources: &[Resource<'_>], globals: &str, main: &str) -> Vec<u32> {
    let source = format!(
        "#version 450
        layout(binding = {}) buffer Wild {{ uint wild[]; }};
        {globals}
        void main() {{
            uint n = wild[gl_WorkGroupID.x], seen = 0u;
            {main}
            wild[gl_WorkGroupID.x] = seen;
        }}",
        resources.len()
    );
    let wild = gpu.storage_buffer(&WILD);
    let resources = [resources, &[Storage(wild)]].concat();
    gpu.dispatch(&shader::glsl("comp", &source), &resources, [WILD.len() as u32, 1, 1]);
    wild.read()
}

/// A buffer of 64 words in the middle of its memory, and a view of all that memory.
fn fenced(gpu: &Gpu) -> (Buffer<'_>, Buffer<'_>) {
    let texels = BufferUsage::UNIFORM_TEXEL_BUFFER | BufferUsage::STORAGE_TEXEL_BUFFER;
    let usage = texels | BufferUsage::UNIFORM_BUFFER | BufferUsage::STORAGE_BUFFER;
    let whole = gpu.buffer(usage, &[[!INSIDE; 64], [INSIDE; 64], [!INSIDE; 64]]);
    (gpu.alias(whole, 256..512), whole)
}

#[test]
fn robust_accesses_stay_inside_their_buffers() {
    alone(|| {
        let gpu = Gpu::new(Config { robust_buffer_access: true, ..config() });
        let (buffer, whole) = fenced(&gpu);
        let info = vk::BufferViewCreateInfo::default().buffer(buffer.raw).range(vk::WHOLE_SIZE);
        let view =
            unsafe { gpu.device.create_buffer_view(&info.format(vk::Format::R32_UINT), None) };
        let view = gpu.own(view, ash::Device::destroy_buffer_view);
        let pair = [Storage(buffer); 2];
        let resources = [
            Storage(buffer),
            Uniform(buffer),
            UniformTexels(view),
            StorageTexels(view),
            Array(&pair),
        ];
        let globals = "layout(binding = 0) buffer Words { uint words[]; };
            layout(binding = 1) uniform Rows { uvec4 rows[16]; };
            layout(binding = 2) uniform usamplerBuffer texels;
            layout(binding = 3, r32ui) uniform uimageBuffer stored;
            layout(binding = 4) buffer Pair { uvec4 rows[]; } pair[2];
            const uint INSIDE = 0x11111111u;";
        let main = "seen = words[n] | rows[n].y | texelFetch(texels, int(n)).x | imageLoad(stored, int(n)).x;
            seen |= pair[n].rows[0].x | pair[1].rows[n].w | atomicExchange(words[n], INSIDE);
            words[n] = INSIDE;
            pair[n].rows[n] = uvec4(INSIDE);
            imageStore(stored, int(n), uvec4(INSIDE));
            imageAtomicExchange(stored, int(n), INSIDE);";
        let seen = with_wild_indices(&gpu, &resources, globals, main);
        assert!(seen.iter().all(|seen| seen & !INSIDE == 0), "{seen:x?}");
        assert_eq!(whole.read::<[u32; 64]>(), [[!INSIDE; 64], [INSIDE; 64], [!INSIDE; 64]]);
    });
}

#[test]
fn accesses_stay_inside_their_images() {
    alone(|| {
        let device_extensions = &[vk::EXT_IMAGE_ROBUSTNESS_NAME];
        let config = Config { robust_buffer_access: true, device_extensions, ..config() };
        let mut robust =
            vk::PhysicalDeviceImageRobustnessFeatures::default().robust_image_access(true);
        let gpu = Gpu::with_features(config, |info| info.push_next(&mut robust));
        let image = gpu.image(
            ImageDesc::texture(vk::Format::R32_UINT, 4, 4)
                .with(ImageUsage::STORAGE | ImageUsage::TRANSFER_SRC),
        );
        gpu.upload(&image, 0, &[INSIDE; 16]);
        let textures = [Texture(image.view, gpu.sampler(&Default::default())); 2];
        let images = [StorageImage(image.view); 2];
        let globals = "layout(binding = 0) uniform usampler2D textures[2];
            layout(binding = 1, r32ui) uniform uimage2D images[2];";
        let main = "for (int axis = 0; axis < 3; axis++) {
                ivec3 at = ivec3(equal(ivec3(0, 1, 2), ivec3(axis))) * int(n);
                seen |= texelFetch(textures[1], at.xy, at.z).x | imageLoad(images[1], at.xy).x;
                seen |= texelFetch(textures[n], ivec2(1), 0).x | imageLoad(images[n], ivec2(1)).x;
                imageStore(images[at.z], at.xy, uvec4(0x11111111u));
            }";
        let seen = with_wild_indices(&gpu, &[Array(&textures), Array(&images)], globals, main);
        assert!(seen.iter().all(|seen| seen & !INSIDE == 0), "{seen:x?}");
        assert_eq!(gpu.download::<u32>(&image, 0), [INSIDE; 16]);
    });
}

#[test]
fn wild_shared_and_private_indices_need_no_robustness() {
    alone(|| {
        let globals = "shared uvec4 common_rows[5]; uint many[300]; const uint TABLE[5] = { 2, 3, 5, 7, 11 };";
        let main = "uint few[4] = { 1, 2, 3, 4 };
            vec4 lanes = vec4(n);
            common_rows[n] = uvec4(n);
            atomicAdd(common_rows[n + 1u].x, 1u);
            many[n] = n;
            few[n] = n;
            lanes[n] = 1.0;
            uint any = common_rows[n - 1u].y + many[n ^ 1u] + few[n ^ 1u] + TABLE[n] + uint(lanes[n ^ 1u]);
            seen = any | 1u;";
        let seen = with_wild_indices(&gpu(), &[], globals, main);
        assert!(seen.iter().all(|seen| seen & 1 == 1), "{seen:x?}");
    });
}

#[test]
fn new_memory_shows_nothing_that_was_there_before() {
    alone(|| {
        let gpu = gpu();
        let info = vk::MemoryAllocateInfo::default().allocation_size(1 << 16).memory_type_index(1);
        for _ in 0..3 {
            unsafe {
                let memory = gpu.device.allocate_memory(&info, None).unwrap();
                let start = gpu.device.map_memory(memory, 0, vk::WHOLE_SIZE, Default::default());
                let bytes = std::slice::from_raw_parts_mut(start.unwrap().cast::<u8>(), 1 << 16);
                assert!(bytes.iter().all(|&byte| byte == 0));
                bytes.fill(0x5a);
                gpu.device.free_memory(memory, None);
            }
        }
    });
}
