//! Images: their layouts on the device, the cache, clears through metadata, sampling and presenting.

mod cache;
mod clears;
pub mod kit;
mod layouts;
mod presenting;
mod sampling;
