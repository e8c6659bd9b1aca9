//! Any bytes must give valid IR or an error.

#![no_main]

#[path = "../../fuzz/src/damage/words.rs"]
mod words;

use embla_compiler::ir;
use embla_compiler::spirv::{self, Request};
use libfuzzer_sys::{fuzz_mutator, fuzz_target, fuzzer_mutate};

fuzz_target!(|bytes: &[u8]| {
    let Ok(words) = spirv::words_from_bytes(bytes) else { return };
    // The generator's number means nothing to the reader, so it can choose the request.
    let choice = words.get(2).copied().unwrap_or(0);
    let specialization = [(choice & 15, u64::from(choice >> 24))];
    let entries = spirv::entry_points(&words).unwrap_or_default();
    let entry = entries.last();
    let request = Request {
        entry: entry.map(|entry| entry.name.as_str()),
        stage: entry.map(|entry| entry.stage),
        specialization: &specialization[..(choice >> 4 & 1) as usize],
        robust_buffers: choice & 32 != 0,
        ..Request::default()
    };
    if let Ok(shader) = spirv::translate(&words, &request) {
        ir::validate(&shader).unwrap();
    }
});

// Most of libFuzzer's own changes would end in the parser.
fuzz_mutator!(|bytes: &mut [u8], size: usize, room: usize, seed: u32| {
    let mut rng = fastrand::Rng::with_seed(seed.into());
    if rng.u8(..4) == 0 {
        return fuzzer_mutate(bytes, size, room) & !3;
    }
    let mut words = bytes[..size].as_chunks().0.iter().map(|&it| u32::from_le_bytes(it)).collect();
    words::damage(&mut rng, &mut words);
    let damaged: &[u8] = bytemuck::cast_slice(&words);
    let size = damaged.len().min(room & !3);
    bytes[..size].copy_from_slice(&damaged[..size]);
    size
});
