//! The float controls that a module declares, and what its host then does with denormal singles.

use rspirv::spirv::{Capability, ExecutionMode};

use super::emitter::Emitter;
use crate::capabilities::{Capabilities, FloatControls};
use crate::error::{Error, Result};
use crate::program::Program;
use crate::quirks::Quirks;

/// What a host's own operations do with denormal singles, in one module.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Denormals {
    Kept,
    Flushed,
    /// Flushed by all but minima, maxima and rounding up or down.
    FlushedInArithmetic,
    /// Each operation may do either.
    Unspecified,
}

impl Denormals {
    pub fn of(program: &Program, host: &Capabilities) -> Self {
        if program.keeps_denormals && host.single.contains(FloatControls::PRESERVES_DENORMALS) {
            Self::Kept
        } else if host.single.contains(FloatControls::FLUSHES_DENORMALS) {
            Self::Flushed
        } else if host.quirks.contains(Quirks::FLUSHES_ONLY_IN_DRAWS) {
            if program.is_compute() { Self::Kept } else { Self::Flushed }
        } else if host.quirks.contains(Quirks::FLUSHES_IN_ARITHMETIC) {
            Self::FlushedInArithmetic
        } else {
            Self::Unspecified
        }
    }

    /// Whether sums, products and comparisons may see or give a denormal.
    pub fn reach_arithmetic(self) -> bool {
        matches!(self, Self::Kept | Self::Unspecified)
    }
}

/// The capability and the execution mode that declare each control.
const DECLARATIONS: [(FloatControls, Capability, ExecutionMode); 4] = [
    (FloatControls::PRESERVES_SPECIALS, Capability::SignedZeroInfNanPreserve, ExecutionMode::SignedZeroInfNanPreserve),
    (FloatControls::PRESERVES_DENORMALS, Capability::DenormPreserve, ExecutionMode::DenormPreserve),
    (FloatControls::FLUSHES_DENORMALS, Capability::DenormFlushToZero, ExecutionMode::DenormFlushToZero),
    (FloatControls::ROUNDS_TO_NEAREST, Capability::RoundingModeRTE, ExecutionMode::RoundingModeRTE),
];

impl Emitter<'_> {
    /// Asks the host for all that results rely on, in each width that the module uses.
    pub(super) fn float_controls(&mut self) -> Result<()> {
        let host = self.options.capabilities;
        let [has_halves, has_doubles] = [Capability::Float16, Capability::Float64].map(|it| self.has_capability(it));
        if has_doubles && !host.float64 {
            return Err(Error::unsupported(if self.stands_in_with_doubles {
                "denormal singles on a host with neither shaderDenormPreserveFloat32 nor shaderFloat64"
            } else {
                "double precision on a host without shaderFloat64"
            }));
        }
        let [preserve, flush] = [FloatControls::PRESERVES_DENORMALS, FloatControls::FLUSHES_DENORMALS];
        self.declare_controls(32, host.single - if self.denormals == Denormals::Kept { flush } else { preserve });
        if has_halves {
            self.declare_controls(16, host.half - flush);
        }
        if has_doubles {
            self.declare_controls(64, host.double - flush);
        }
        Ok(())
    }

    fn declare_controls(&mut self, width: u32, controls: FloatControls) {
        for (control, capability, mode) in DECLARATIONS {
            if controls.contains(control) {
                self.capability(capability);
                self.execution_mode(mode, &[width]);
            }
        }
    }
}
