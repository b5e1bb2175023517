//! What can go wrong on the host.

use ash::vk;

/// Why the host could not open a device or run an operation.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The machine has no Vulkan driver.
    #[error(
        "no Vulkan adapter was found: install your GPU's Vulkan driver, or lavapipe \
         (Debian and Ubuntu: `apt install mesa-vulkan-drivers`)"
    )]
    NoAdapter,
    /// No adapter has the name that was asked for.
    #[error("no adapter's name contains \"{wanted}\"; this machine has: {}", found.join(", "))]
    NoSuchAdapter {
        /// The text that was looked for.
        wanted: String,
        /// The names of the adapters that exist.
        found: Vec<String>,
    },
    /// The adapter lacks something that every guest needs.
    #[error("the adapter \"{adapter}\" lacks {lacks}: install a newer Vulkan driver")]
    UnfitAdapter {
        /// The adapter's name.
        adapter: String,
        /// The missing version, extension or feature.
        lacks: &'static str,
    },
    /// The frontend's own device cannot be used, for this reason.
    #[error("the frontend's Vulkan device cannot be adopted: {0}")]
    UnfitDevice(&'static str),
    /// `DOORBELL_QUIRKS` names a quirk that does not exist.
    #[error("DOORBELL_QUIRKS names \"{0}\", which is no quirk: `doorbell adapters --verbose` lists this machine's")]
    UnknownQuirk(String),
    /// A backend runs one title.
    #[error("the title has been named already")]
    TitleIsSet,
    /// The driver lost the device. Nothing more can run on it.
    #[error("the host GPU was lost")]
    DeviceLost,
    /// The host or its GPU has no memory left.
    #[error("the host GPU is out of memory")]
    OutOfMemory,
    /// The driver refused a call for another reason.
    #[error("the Vulkan driver failed: {0}")]
    Driver(String),
    /// The guest asked for something that this host cannot do.
    #[error("{0} is not supported")]
    Unsupported(String),
}

impl From<Error> for operations::Cause {
    fn from(error: Error) -> Self {
        match error {
            Error::Unsupported(what) => Self::unsupported(what),
            other => Self::Device(other.to_string()),
        }
    }
}

impl From<vk::Result> for Error {
    fn from(result: vk::Result) -> Self {
        match result {
            vk::Result::ERROR_DEVICE_LOST => Self::DeviceLost,
            vk::Result::ERROR_OUT_OF_HOST_MEMORY
            | vk::Result::ERROR_OUT_OF_DEVICE_MEMORY
            | vk::Result::ERROR_OUT_OF_POOL_MEMORY
            | vk::Result::ERROR_TOO_MANY_OBJECTS => Self::OutOfMemory,
            other => Self::Driver(other.to_string()),
        }
    }
}

impl From<gpu_allocator::AllocationError> for Error {
    fn from(error: gpu_allocator::AllocationError) -> Self {
        match error {
            gpu_allocator::AllocationError::OutOfMemory => Self::OutOfMemory,
            other => Self::Driver(other.to_string()),
        }
    }
}
