//! The model as a Panfrost render node, through LD_PRELOAD.
