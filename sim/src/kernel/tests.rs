//! The kernel interface, as a program sees it.
