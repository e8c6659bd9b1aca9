//! Calibrated timestamps: the clock of timestamp queries, read beside the host's.

use ash::{prelude::VkResult, vk};
use embla_winsys::{Param, Time};

use super::Device;
use crate::submit::nanoseconds;

pub const TIME_DOMAINS: [vk::TimeDomainKHR; 3] = [
    vk::TimeDomainKHR::DEVICE,
    vk::TimeDomainKHR::CLOCK_MONOTONIC,
    vk::TimeDomainKHR::CLOCK_MONOTONIC_RAW,
];

impl Device {
    /// Reads each clock in nanoseconds, and says how far apart in time the readings can be.
    pub fn read_clocks(
        &self,
        domains: impl Iterator<Item = vk::TimeDomainKHR>,
    ) -> VkResult<(Vec<u64>, u64)> {
        let read = |domain| match domain {
            vk::TimeDomainKHR::DEVICE => self.device_time(),
            vk::TimeDomainKHR::CLOCK_MONOTONIC_RAW => Ok(Time::monotonic_raw().0),
            _ => Ok(Time::monotonic().0),
        };
        let start = Time::monotonic_raw();
        let times = domains.map(read).collect::<VkResult<_>>()?;
        // A reading is up to a tick old.
        let tick = self.inner.timestamp_hertz().map_or(0, |hertz| nanoseconds(1, hertz)) + 1;
        Ok((times, Time::monotonic_raw().0 - start.0 + tick))
    }

    /// Queries have the GPU's counter where there are timestamp jobs, and else the fences' clock.
    fn device_time(&self) -> VkResult<u64> {
        let Some(hertz) = self.inner.timestamp_hertz() else { return Ok(self.kernel().now().0) };
        let ticks = self.kernel().param(Param::SYSTEM_TIMESTAMP).map_err(|error| {
            log::error!("cannot read the GPU's timestamp: {error}");
            vk::Result::ERROR_UNKNOWN
        })?;
        Ok(nanoseconds(ticks, hertz))
    }
}
