//! Leaving out a draw whose pipeline is not ready, for a frontend that prefers a missing object to a stutter.
//!
//! Only what a later frame draws again may be left out. A scene's objects are, and they are known by having both colour
//! and depth targets that are drawn to again and again. Shadow maps, post-processing and baked textures are not.

use operations::{Arenas, Operation};

use crate::image::Images;
use crate::shaders::stores;

/// Whether nothing but the look of a picture is known to depend on `operation`.
pub(crate) fn may_skip(operation: &Operation, arenas: &Arenas, images: &Images) -> bool {
    let Operation::Draw(draw) = operation else { return false };
    let targets = &arenas.draws.targets[draw.raster.targets as usize];
    let dynamic = &arenas.draws.dynamic[draw.raster.dynamic as usize];
    let is_scene =
        dynamic.depth_test.is_some() && targets.depth.is_some() && targets.colors.iter().any(Option::is_some);
    is_scene
        && !dynamic.counts.any()
        && !draw.raster.pixel.iter().chain([&draw.vertex]).any(|shader| stores(shader, arenas))
        && targets.views().all(|view| images.is_redrawn(view))
}
