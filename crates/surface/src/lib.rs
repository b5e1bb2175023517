//! Formats, tiled layouts and metadata of AMD GPU surfaces, as pure arithmetic.
