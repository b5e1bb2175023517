//! Tessellation, geometry shaders and streamout.
