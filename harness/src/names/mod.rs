//! Looks up the names of call sites, once per run and module.
