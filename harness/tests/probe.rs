//! The probe as C code: the unit tests of its lowest layer, and the order of its layers.
