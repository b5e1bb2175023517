//! Doorbell's wgpu backend: residency, images, pipelines, passes and tessellation.
