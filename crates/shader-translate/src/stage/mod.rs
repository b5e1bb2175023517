//! The vertex and pixel stages.

/// What a vertex shader starts with and gives.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct VertexStage {}

/// What a pixel shader starts with and gives.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct PixelStage {}
