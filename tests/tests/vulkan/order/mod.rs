//! Barriers and semaphores, between every kind of writer and reader.
//!
//! Each resource and barrier has only what its case needs, so the driver takes its narrow paths.
//! The model runs a chain only when something waits for it, and lets a later one overtake, so a
//! dependency that the driver drops gives a wrong number every time.

mod barriers;
mod indices;
mod relay;
mod semaphores;
mod work;
