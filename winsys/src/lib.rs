//! The Panfrost kernel interface, and presentation to window systems.
