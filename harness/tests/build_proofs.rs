//! Tests of build_proofs.
