//! Telling how a chain ended.

use embla_hw::GpuVa;
use embla_hw::desc::JobHeader;
use embla_winsys::{Errno, FenceStatus};

use crate::encode::Jobs;
use crate::error::{Error, Result};

/// The kernel signals the fence of a failed chain too. That of Linux 6.1 then shows a time-out but
/// no fault, and asking it takes a file descriptor, so the jobs' own headers are read as well.
/// Sources: `drm_sched_job_done` in Linux, and Mesa's `pandecode_abort_on_fault`.
pub(crate) fn check(jobs: &Jobs, status: std::result::Result<FenceStatus, Errno>) -> Result<()> {
    let what = match status {
        Ok(FenceStatus::Failed(Errno::ECANCELED)) => "timed out",
        Ok(FenceStatus::Failed(_)) => "faulted",
        _ if unfinished_job(jobs, jobs.tail).is_none() => return Ok(()),
        Ok(_) => "faulted",
        Err(_) => "failed",
    };
    let job = unfinished_job(jobs, jobs.first).unwrap_or_default();
    Err(Error::DeviceLost(format!("the chain at {} {what}{job}", jobs.first)))
}

/// Describes the job that faulted, from this one on, or else the first that did not finish.
fn unfinished_job(jobs: &Jobs, from: GpuVa) -> Option<String> {
    let (job, header) = (jobs.headers(from))
        .filter(|(_, header)| header.exception_status != JobHeader::DONE)
        .min_by_key(|(_, header)| header.exception_status == 0)?;
    Some(format!(
        ": {} job {} at {job} has status {:#x} and fault address {}",
        header.control.job_type().name(),
        header.control.index(),
        header.exception_status,
        header.fault_pointer,
    ))
}
