//! Images: their layouts on the device, the cache, clears through metadata, sampling and presenting.

mod cache;
mod clears;
mod formats;
pub mod kit;
mod layouts;
mod presenting;
mod sampling;
mod sparse;
