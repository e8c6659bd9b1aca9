//! Long runs of OpenGL's test suites, which survive crashes and interruptions.

pub(crate) mod expected;
pub(crate) mod results;
pub(crate) mod runner;
