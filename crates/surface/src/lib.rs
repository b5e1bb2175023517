//! Formats, tiled layouts and metadata of AMD GPU surfaces, as pure arithmetic.
//!
//! A [`Surface`] is what a descriptor or a target's registers say about memory. Its [`Layout`]
//! gives sizes and spans, and for each level an [`Addressing`]: the one description of where
//! elements lie, which the CPU evaluates and the tiling kernels read as it is.
//!
//! ```
//! use surface::{Element, Extent, Surface, Tiler};
//!
//! let tiling = Tiler::NAVI21.swizzled(27, 0, 0)?; // 64KB_R_X
//! let layout = Surface::flat(Element::texel(4), Extent::new(1920, 1080, 1), tiling).layout()?;
//! assert_eq!(layout.size(), 1920 * 1152 * 4);
//! assert_eq!(layout.addressing(0).offset([1, 0, 0], 0), 4);
//! # Ok::<(), surface::SurfaceError>(())
//! ```

mod addressing;
mod description;
mod format;
pub mod gfx10;
pub mod gfx7;
mod layout;
mod metadata;
mod metadata_tiles;
mod pattern;
mod texel;
mod tiler;

pub use addressing::{Addressing, Row};
pub use description::{Dimension, Element, Extent, Surface, SurfaceError, Tiling};
pub use format::{ComponentSwap, DataFormat, Format, NumberFormat};
pub use layout::{Layout, Level};
pub use metadata::{MetadataKind, MetadataLayout};
pub use tiler::Tiler;
