//! What a run stores.

pub mod out_dir;

pub use out_dir::OutDir;
