//! Draws that are built from packets and assembled programs, for what drivers' captures do not show.

mod calls;
mod corners;
mod depth;
mod indices;
mod outlines;
mod pixel_waves;
mod preparation;
mod primitives;
mod programs;
mod queries;
mod rasteriser;
mod scaled;
pub(crate) mod scene;
mod targets;
mod vertex_waves;
