//! Barriers that name one stage and one access on each side.

use embla_tests::{Access, Commands, Gpu, vk};

use super::relay::{NEW, OLD, Relay, Route};

/// Runs `record` for every route, and lists those whose reader does not report `expected`.
fn check(expected: u32, record: impl Fn(&Commands, &Relay, Access, Access)) {
    let gpu = Gpu::embla();
    let is_wrong = |&route: &Route| {
        let relay = Relay::new(&gpu, route);
        gpu.run(|commands| record(commands, &relay, route.writing().0, route.reading().0));
        relay.report() != expected
    };
    let wrong = Vec::from_iter(Route::all().filter(|route| gpu.scoped(|| is_wrong(route))));
    assert!(wrong.is_empty(), "{} are wrong: {wrong:?}", wrong.len());
}

#[test]
fn a_read_follows_the_write_before_it() {
    check(NEW, |commands, relay, write, read| {
        relay.write(commands);
        commands.barrier(write, read);
        relay.read(commands);
    });
}

#[test]
fn a_write_follows_the_read_before_it() {
    check(OLD, |commands, relay, write, read| {
        relay.read(commands);
        commands.barrier(read.execution(), write.execution());
        relay.write(commands);
    });
}

/// Neither barrier names both ends, and the stage that links them has no work.
#[test]
fn two_barriers_form_a_chain() {
    for link in [Access::COMPUTE_READ, Access::FRAGMENT_READ].map(Access::execution) {
        check(NEW, |commands, relay, write, read| {
            relay.write(commands);
            commands.barrier(write, link);
            commands.barrier(link, read);
            relay.read(commands);
        });
    }
}

#[test]
fn an_event_orders_what_a_barrier_would() {
    let gpu = Gpu::embla();
    for route in Route::all() {
        let (write, read) = (route.writing().0, route.reading().0);
        let memory =
            [vk::MemoryBarrier::default().src_access_mask(write.mask).dst_access_mask(read.mask)];
        let (relay, event) = (Relay::new(&gpu, route), gpu.event());
        gpu.run(|c| unsafe {
            relay.write(c);
            c.device.cmd_set_event(c.raw, event, write.stages);
            c.device.cmd_wait_events(c.raw, &[event], write.stages, read.stages, &memory, &[], &[]);
            relay.read(c);
        });
        assert_eq!(relay.report(), NEW, "{route:?}");
    }
}
