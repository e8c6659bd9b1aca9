//! Calibrated timestamps, by which programs place their frames in the host's time.

use std::time::Duration;

use ash::{ext, khr};
use embla_tests::{Config, Gpu, chains, vk};
use nix::time::{ClockId, clock_gettime};

const DOMAINS: [vk::TimeDomainKHR; 3] = [
    vk::TimeDomainKHR::DEVICE,
    vk::TimeDomainKHR::CLOCK_MONOTONIC,
    vk::TimeDomainKHR::CLOCK_MONOTONIC_RAW,
];

fn gpu() -> Gpu {
    let device_extensions = &[ext::calibrated_timestamps::NAME, khr::calibrated_timestamps::NAME];
    // The layer predates the second name.
    Gpu::new(Config { device_extensions, validation: false, ..super::config() })
}

/// Under both names, one after the other.
fn read(gpu: &Gpu) -> [(Vec<u64>, u64); 2] {
    let infos = DOMAINS.map(|it| vk::CalibratedTimestampInfoKHR::default().time_domain(it));
    let ext = ext::calibrated_timestamps::Device::new(&gpu.instance, &gpu.device);
    let khr = khr::calibrated_timestamps::Device::new(&gpu.instance, &gpu.device);
    unsafe { [ext.get_calibrated_timestamps(&infos), khr.get_calibrated_timestamps(&infos)] }
        .map(Result::unwrap)
}

#[test]
fn host_times_are_the_hosts() {
    let gpu = gpu();
    let functions = ext::calibrated_timestamps::Instance::new(gpu.entry, &gpu.instance);
    let offered = unsafe { functions.get_physical_device_calibrateable_time_domains(gpu.physical) };
    assert_eq!(offered, Ok(DOMAINS.into()));
    let host = || {
        let clocks = [ClockId::CLOCK_MONOTONIC, ClockId::CLOCK_MONOTONIC_RAW];
        clocks.map(|clock| Duration::from(clock_gettime(clock).unwrap()).as_nanos() as u64)
    };
    let (before, readings, after) = (host(), read(&gpu), host());
    for (times, deviation) in readings {
        assert!((0..2).all(|clock| (before[clock]..=after[clock]).contains(&times[1 + clock])));
        assert!((1..=after[1] - before[1] + 1000).contains(&deviation), "{deviation}");
    }
}

#[test]
fn a_query_lies_between_the_device_times_around_it() {
    let settings = [
        ("EMBLA_SIM_INTERFACE", "1.2"),
        ("EMBLA_SIM_INTERFACE", "1.3"),
        ("EMBLA_DEBUG", "fencetimes"),
    ];
    chains::run_with_each(&settings.each_ref().map(std::slice::from_ref), || {
        let gpu = gpu();
        let info = vk::QueryPoolCreateInfo::default().query_type(vk::QueryType::TIMESTAMP);
        let created = unsafe { gpu.device.create_query_pool(&info.query_count(1), None) };
        let (pool, buffer) = (
            gpu.own(created, ash::Device::destroy_query_pool),
            gpu.storage_buffer(&[0_u32; 1 << 16]),
        );
        for _ in 0..3 {
            let [(before, _), _] = read(&gpu);
            gpu.run(|c| unsafe {
                c.device.cmd_reset_query_pool(c.raw, pool, 0, 1);
                c.device.cmd_fill_buffer(c.raw, buffer.raw, 0, vk::WHOLE_SIZE, 1);
                c.device.cmd_write_timestamp(
                    c.raw,
                    vk::PipelineStageFlags::BOTTOM_OF_PIPE,
                    pool,
                    0,
                );
            });
            let ([_, (after, _)], mut stamp) = (read(&gpu), [0_u64]);
            let flags = vk::QueryResultFlags::TYPE_64;
            unsafe { gpu.device.get_query_pool_results(pool, 0, &mut stamp, flags) }.unwrap();
            assert!(before[0] < stamp[0] && stamp[0] <= after[0], "{before:?} {stamp:?} {after:?}");
        }
    });
}

#[test]
fn the_device_counts_on_while_it_is_idle() {
    let gpu = gpu();
    let [_, (before, _)] = read(&gpu);
    std::thread::sleep(super::SHORT);
    let [_, (after, _)] = read(&gpu);
    assert!(Duration::from_nanos(after[0] - before[0]) >= super::SHORT);
}
