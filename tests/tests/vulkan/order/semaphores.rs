//! Semaphores, with no barrier to do their work for them.

use std::time::Duration;

use embla_tests::{Gpu, vk};

use super::gpu;
use super::relay::{Agent, NEW, Place, Relay, Route};

/// Ample for work that nothing holds back. Only a fault makes a test depend on it.
const GLANCE: u64 = Duration::from_millis(200).as_nanos() as u64;
const PATIENCE: u64 = Duration::from_secs(60).as_nanos() as u64;

/// A fragment job writes and a compute job reads, and the two have queues of their own in the GPU.
const ACROSS_SLOTS: Route =
    Route { place: Place::Image, writer: Agent::Attachment, reader: Agent::Compute };

/// A semaphore, and a value that counts if it is a timeline.
type Point = (vk::Semaphore, u64);

fn submit(
    gpu: &Gpu,
    wait: Option<(Point, vk::PipelineStageFlags)>,
    commands: vk::CommandBuffer,
    signal: Option<Point>,
) -> vk::Fence {
    let (wait, stages) = wait.unzip();
    let ((waits, wait_values), (signals, signal_values)) = (wait.unzip(), signal.unzip());
    let mut values = vk::TimelineSemaphoreSubmitInfo::default()
        .wait_semaphore_values(wait_values.as_slice())
        .signal_semaphore_values(signal_values.as_slice());
    gpu.submit(
        vk::SubmitInfo::default()
            .wait_semaphores(waits.as_slice())
            .wait_dst_stage_mask(stages.as_slice())
            .command_buffers(&[commands])
            .signal_semaphores(signals.as_slice())
            .push_next(&mut values),
    )
}

fn signal(gpu: &Gpu, (semaphore, value): Point) {
    let info = vk::SemaphoreSignalInfo::default().semaphore(semaphore).value(value);
    unsafe { gpu.device.signal_semaphore(&info) }.unwrap();
}

fn is_reached(gpu: &Gpu, (semaphore, value): Point, timeout: u64) -> bool {
    let (semaphores, values) = ([semaphore], [value]);
    let info = vk::SemaphoreWaitInfo::default().semaphores(&semaphores).values(&values);
    unsafe { gpu.device.wait_semaphores(&info, timeout) }.is_ok()
}

fn ends(gpu: &Gpu, fence: vk::Fence, timeout: u64) -> bool {
    unsafe { gpu.device.wait_for_fences(&[fence], true, timeout) }.is_ok()
}

/// Both submissions are queued before the first may start, so the second has every chance to
/// overtake it.
fn each_route_is_ordered_by(gpu: &Gpu, semaphore: vk::Semaphore) {
    let gate = gpu.timeline();
    for (route, value) in Route::all().zip(1..) {
        let relay = Relay::new(gpu, route);
        let (write, read) = (gpu.record(|c| relay.write(c)), gpu.record(|c| relay.read(c)));
        let (opened, written) = ((gate, value), (semaphore, value));
        submit(gpu, Some((opened, route.writing().0.stages)), write, Some(written));
        let fence = submit(gpu, Some((written, route.reading().0.stages)), read, None);
        signal(gpu, opened);
        assert!(ends(gpu, fence, PATIENCE), "{route:?}");
        assert_eq!(relay.report(), NEW, "{route:?}");
    }
}

#[test]
fn a_binary_semaphore_orders_submissions() {
    let gpu = gpu();
    each_route_is_ordered_by(&gpu, gpu.semaphore());
}

#[test]
fn a_timeline_orders_submissions() {
    let gpu = gpu();
    each_route_is_ordered_by(&gpu, gpu.timeline());
}

#[test]
fn work_waits_until_a_timeline_reaches_its_value() {
    let gpu = gpu();
    let (relay, timeline) = (Relay::new(&gpu, ACROSS_SLOTS), gpu.timeline());
    gpu.run(|c| relay.write(c));
    let wait = Some(((timeline, 5), vk::PipelineStageFlags::COMPUTE_SHADER));
    let fence = submit(&gpu, wait, gpu.record(|c| relay.read(c)), None);
    signal(&gpu, (timeline, 4));
    let early = (ends(&gpu, fence, GLANCE), relay.report());
    signal(&gpu, (timeline, 6));
    assert!(ends(&gpu, fence, PATIENCE));
    assert_eq!((early, relay.report()), ((false, 0), NEW));
}

#[test]
fn a_timeline_reaches_its_value_when_the_work_has_ended_and_no_sooner() {
    let gpu = gpu();
    let (relay, timeline, go) = (Relay::new(&gpu, ACROSS_SLOTS), gpu.timeline(), gpu.event());
    gpu.run(|c| relay.write(c));
    let commands = gpu.record(|c| {
        let (host, compute) =
            (vk::PipelineStageFlags::HOST, vk::PipelineStageFlags::COMPUTE_SHADER);
        unsafe { c.device.cmd_wait_events(c.raw, &[go], host, compute, &[], &[], &[]) };
        relay.read(c);
    });
    submit(&gpu, None, commands, Some((timeline, 8)));
    let early = is_reached(&gpu, (timeline, 1), GLANCE);
    unsafe { gpu.device.set_event(go) }.unwrap();
    assert!(is_reached(&gpu, (timeline, 8), PATIENCE));
    assert_eq!((early, relay.report()), (false, NEW));
    assert_eq!(unsafe { gpu.device.get_semaphore_counter_value(timeline) }, Ok(8));
}

/// The later submission cannot end until the host has seen the earlier one's fence.
#[test]
fn a_fence_does_not_wait_for_a_later_submission() {
    let gpu = gpu();
    let (host, compute) = (vk::PipelineStageFlags::HOST, vk::PipelineStageFlags::COMPUTE_SHADER);
    for by_event in [true, false] {
        let (relay, event, timeline) =
            (Relay::new(&gpu, ACROSS_SLOTS), gpu.event(), gpu.timeline());
        let write = gpu.record(|c| relay.write(c));
        let read = gpu.record(|c| {
            c.barrier(ACROSS_SLOTS.writing().0, ACROSS_SLOTS.reading().0);
            if by_event {
                unsafe { c.device.cmd_wait_events(c.raw, &[event], host, compute, &[], &[], &[]) };
            }
            relay.read(c);
        });
        let (gate, wait) = ((timeline, 1), (!by_event).then_some(((timeline, 2), compute)));
        let earlier = submit(&gpu, Some((gate, vk::PipelineStageFlags::ALL_COMMANDS)), write, None);
        let later = submit(&gpu, wait, read, None);
        signal(&gpu, gate);
        let seen = [ends(&gpu, earlier, PATIENCE), ends(&gpu, later, 0)];
        unsafe { gpu.device.set_event(event) }.unwrap();
        signal(&gpu, (timeline, 2));
        assert!(ends(&gpu, later, PATIENCE));
        assert_eq!((seen, relay.report()), ([true, false], NEW));
    }
}
