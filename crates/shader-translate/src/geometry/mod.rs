//! Vertex work that runs as compute.

/// What such a program starts with and gives.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Abi {}

impl Abi {
    /// How many waves a workgroup has.
    pub fn waves(&self) -> u32 {
        1
    }
}
