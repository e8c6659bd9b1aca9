//! Probes of the assumptions that a compute shader reaches.

use embla_tests::Resource::{Storage, Uniform};
use embla_tests::{Access, Gpu, vk};

use super::reading::Reading;
use super::rig::{self, spirv};

/// The threads in each shader's one workgroup.
const THREADS: usize = 64;

pub(super) fn modifiers(gpu: &Gpu) -> Reading {
    let input = rig::eighths(8 * THREADS);
    let output: Vec<f32> = rig::dispatch(gpu, spirv!("modifiers.comp"), 1, &input, 8 * THREADS);
    let expected = input.as_chunks().0.iter().flat_map(|&[a, b, c, d, e, f, g, h]: &[f32; 8]| {
        [
            -(a * e + b * f + c * g),
            a.min(e).max(0.0),
            (b * f).max(0.0),
            (1.0 / (c + 1.0 / 16.0)).clamp(-1.0, 1.0),
            d.max(h).clamp(-1.0, 1.0),
            g.abs().sqrt().min(1.0),
            (a + h).clamp(0.0, 1.0),
            -d.abs() * h,
        ]
    });
    Reading::exact(output, expected).within(1e-5)
}

pub(super) fn wide_integers(gpu: &Gpu) -> Reading {
    let input = rig::noise(4 * THREADS);
    let output: Vec<u32> = rig::dispatch(gpu, spirv!("wide.comp"), 1, &input, 8 * THREADS);
    let expected = input.as_chunks().0.iter().flat_map(|&[a, b, c, d]: &[u32; 4]| {
        let highest = |word: u32| 31_u32.wrapping_sub((word >> (d & 31)).leading_zeros());
        let long = |low: u32, high: u32| u64::from(high) << 32 | u64::from(low);
        let sums = [long(a, b).wrapping_add(long(c, d)), long(c, a).wrapping_add(b.into())];
        let [first, second] = sums.map(|sum| [sum as u32, (sum >> 32) as u32]);
        [[highest(a), highest(b)], [highest(c), highest(a ^ d)], first, second].concat()
    });
    Reading::exact(output, expected)
}

/// Every value is a multiple of 1/16 under 128, so half floats hold it exactly.
pub(super) fn eight_halves(gpu: &Gpu) -> Reading {
    let input: Vec<f32> =
        rig::eighths(16 * THREADS).iter().map(|it| (it * 4.0).floor() / 4.0).collect();
    let output: Vec<f32> = rig::dispatch(gpu, spirv!("twins.comp"), 1, &input, 12 * THREADS);
    let expected =
        input.as_chunks().0.as_chunks().0.iter().flat_map(|&[a, b, c, d]: &[[f32; 4]; 4]| {
            let dot = |x: [f32; 4]| (0..4).map(|lane| x[lane] * c[3 - lane]).sum::<f32>();
            let mixed =
                |x: [f32; 4]| [0, 1, 2, 3].map(|lane| (x[lane] * c[lane] - d[1]).max(d[lane]));
            [mixed(a), mixed(b), [dot(a), 0.0, dot(b), 0.0]].concat()
        });
    Reading::exact(output, expected)
}

pub(super) fn byte_lanes(gpu: &Gpu) -> Reading {
    let input = rig::noise(4 * THREADS);
    let output: Vec<f32> = rig::dispatch(gpu, spirv!("unpack.comp"), 1, &input, 32 * THREADS);
    let signed = |word: u32, picks: [usize; 4]| {
        picks.map(|n| f32::from(word.to_le_bytes()[n].cast_signed()))
    };
    let unsigned = |word: u32, picks: [usize; 4]| picks.map(|n| f32::from(word.to_le_bytes()[n]));
    let times = |a: [f32; 4], b: [f32; 4]| [0, 1, 2, 3].map(|lane| a[lane] * b[lane] + 0.0);
    let (forward, backward) = ([0, 1, 2, 3], [3, 2, 1, 0]);
    let expected = input.as_chunks().0.iter().flat_map(|&[x, y, z, w]| {
        let mixed = times(unsigned(x, forward), signed(w, backward));
        let plain = times(unsigned(y, [1, 2, 3, 0]), unsigned(z, [2, 3, 0, 1]));
        [
            signed(x, forward),
            signed(y, forward),
            unsigned(z, backward),
            unsigned(w, backward),
            signed(w, [1, 0, 3, 2]),
            times(signed(y, [2, 3, 0, 1]), signed(z, forward)),
            forward.map(|lane| mixed[lane] + plain[lane]),
            times(unsigned(y, [0, 0, 3, 3]), [-3.0, 5.0, 7.0, 127.0]),
        ]
        .concat()
    });
    Reading::exact(output, expected)
}

pub(super) fn round_to_zero(gpu: &Gpu) -> Reading {
    let input: Vec<f32> =
        rig::noise(2 * THREADS).iter().map(|&it| it.cast_signed() as f32).collect();
    let output: Vec<f32> = rig::dispatch(gpu, spirv!("truncate.comp"), 1, &input, THREADS);
    let expected = input.as_chunks().0.iter().map(|&[a, b]| {
        let (exact, nearest) = (f64::from(a) + f64::from(b), a + b);
        f32::from_bits(nearest.to_bits() - u32::from(f64::from(nearest).abs() > exact.abs()))
    });
    Reading::exact(output, expected)
}

/// Each thread swaps two bytes and copies a short, and must leave their neighbours zero.
pub(super) fn short_integers(gpu: &Gpu) -> Reading {
    let input = rig::noise(THREADS);
    let output: Vec<i32> = rig::dispatch(gpu, spirv!("shorts.comp"), 1, &input, 4 * THREADS);
    let threads: &[[i16; 2]] = bytemuck::cast_slice(&input);
    let expected = threads.iter().flat_map(|&[a, b]| {
        [a.wrapping_mul(b).wrapping_add(a), a.min(b), a >> (b & 15), if a < b { a ^ b } else { b }]
    });
    Reading::exact(output, expected)
}

pub(super) fn narrow_access(gpu: &Gpu) -> Reading {
    let input = rig::noise(2 * THREADS);
    let output: Vec<u8> = rig::dispatch(gpu, spirv!("narrow.comp"), 1, &input, 8 * THREADS);
    let threads: &[[u8; 8]] = bytemuck::cast_slice(&input);
    let expected = threads.iter().flat_map(|&[a, _, _, d, _, _, g, h]| [0, d, a, 0, g, h, 0, 0]);
    Reading::exact(output, expected)
}

/// Each thread stores a word while it looks up the next in a uniform buffer.
pub(super) fn pairs(gpu: &Gpu) -> Reading {
    let table = rig::noise(4 * THREADS);
    let (input, output) = (&table[..THREADS], gpu.storage_buffer(&[0_u32; 4 * THREADS]));
    let resources =
        [Storage(gpu.storage_buffer(input)), Storage(output), Uniform(gpu.uniform_buffer(&table))];
    gpu.dispatch(spirv!("pairs.comp"), &resources, [1; 3]);
    let mut expected = input.to_vec();
    for index in 0..3 * THREADS {
        expected.push(table[4 * (expected[index] as usize % THREADS) + index / THREADS]);
    }
    Reading::exact(output.read::<u32>(), expected)
}

/// Each thread swaps its own word, with a comparison that holds only if its input is odd.
pub(super) fn shared_address(gpu: &Gpu) -> Reading {
    let input = rig::noise(THREADS);
    let output: Vec<u32> = rig::dispatch(gpu, spirv!("swap.comp"), 1, &input, 2 * THREADS);
    let expected = input.iter().flat_map(|&word| [word, if word & 1 == 1 { !word } else { word }]);
    Reading::exact(output, expected)
}

/// Two timestamps lie on each side of a dispatch. Times differ from run to run, so the reading is
/// only whether each interval is plausible.
pub(super) fn timestamps(gpu: &Gpu) -> Reading {
    const GROUPS: usize = 4096;
    /// The dispatch moves 2 MiB, which takes longer on any board's memory.
    const LEAST_NANOSECONDS: i64 = 50_000;
    let (device, words) = (&gpu.device, vec![0_u32; GROUPS * THREADS]);
    let buffers = [(); 2].map(|()| Storage(gpu.storage_buffer(&words)));
    let pipeline = gpu.compute_pipeline(spirv!("count.comp"), gpu.bindings(&buffers));
    let info = vk::QueryPoolCreateInfo::default().query_type(vk::QueryType::TIMESTAMP);
    let mut times = [0_i64; 4];
    // SAFETY: the pool has four queries, each of which is reset, written once and waited for.
    unsafe {
        let created = device.create_query_pool(&info.query_count(4), None);
        let pool = gpu.own(created, ash::Device::destroy_query_pool);
        gpu.run(|commands| {
            let last = vk::PipelineStageFlags::BOTTOM_OF_PIPE;
            let stamp = |query| device.cmd_write_timestamp(commands.raw, last, pool, query);
            device.cmd_reset_query_pool(commands.raw, pool, 0, 4);
            (0..2).for_each(stamp);
            commands.bind(&pipeline);
            commands.dispatch([GROUPS as u32, 1, 1]);
            (2..4).for_each(stamp);
        });
        device.get_query_pool_results(pool, 0, &mut times, vk::QueryResultFlags::TYPE_64).unwrap();
    }
    let [before, during, after] = [0, 1, 2].map(|nth| times[nth + 1].wrapping_sub(times[nth]));
    let is_plausible = (LEAST_NANOSECONDS..10_000_000_000).contains(&during);
    Reading::exact([before >= 0, is_plausible, after >= 0], [true; 3])
}

/// Two buffers, small enough to stay in every core's cache, are computed from each other in turn.
pub(super) fn chained_dispatches(gpu: &Gpu) -> Reading {
    const GROUPS: usize = 16;
    const ROUNDS: usize = 32;
    let mut expected = rig::noise(GROUPS * THREADS);
    let [even, odd] = [(); 2].map(|()| Storage(gpu.storage_buffer(&expected)));
    let result = gpu.storage_buffer(&expected);
    let relay =
        |buffers: [_; 2]| gpu.compute_pipeline(spirv!("relay.comp"), gpu.bindings(&buffers));
    let [there, back, out] = [[even, odd], [odd, even], [even, Storage(result)]].map(relay);
    gpu.run(|commands| {
        for pipeline in [there, back].iter().cycle().take(ROUNDS).chain([&out]) {
            commands.bind(pipeline);
            commands.dispatch([GROUPS as u32, 1, 1]);
            commands.barrier(Access::COMPUTE_WRITE, Access::COMPUTE_READ | Access::COMPUTE_WRITE);
            let word = |i: usize| {
                expected[(i + 67) % expected.len()].wrapping_mul(3).wrapping_add(i as u32)
            };
            expected = (0..expected.len()).map(word).collect();
        }
    });
    Reading::exact(result.read::<u32>(), expected)
}
