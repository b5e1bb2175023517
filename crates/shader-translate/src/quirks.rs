//! The ways in which drivers depart from Vulkan, or from each other where Vulkan lets them.

bitflags::bitflags! {
    /// What a driver does that a shader has to allow for, or may profit from. The host says which apply.
    ///
    /// With none set, a shader relies only on what Vulkan promises and its [`Capabilities`](crate::Capabilities) say.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    pub struct Quirks: u32 {
        /// Every loop ends after one round, in silence, once a shader has gone round 65,535 times in all. Seen on
        /// lavapipe 22 and 26. A last loop of four rounds finds that out, and reports a fault.
        const CUTS_LOOPS = 1 << 0;
        /// A workgroup ends when its first subgroup does, though others wait at a barrier. Seen on lavapipe 22.
        /// Invocations that are done go on meeting barriers until all are.
        const ENDS_WORKGROUPS_EARLY = 1 << 1;
        /// A memory barrier wider than a subgroup also waits, so that waves which skip it hang the others. Seen on
        /// lavapipe 22. Fences get the subgroup's scope.
        const FENCES_WAIT = 1 << 2;
        /// Loads give zero to the helpers of a quad, and to the lanes that fill up a vector, which still run every
/// loop. Seen on lavapipe 22. The quad's pixels load for the first, and the second get no budget for loops.
        const HELPERS_LOAD_ZERO = 1 << 3;
        /// `x + 0` becomes `x` and `x * 0` becomes 0, whatever `x` is. Seen on lavapipe 22. Such zeros are computed
        /// at run time.
        const FOLDS_ZEROS = 1 << 4;
        /// A double's ties round toward zero, and one that rounds to zero loses its sign. Seen on lavapipe 22.
        const MISROUNDS_DOUBLES = 1 << 5;
        /// Minima, maxima and clamps do not tell the two zeros apart, as x86's instructions do not. Seen on lavapipe.
        const CONFUSES_ZEROS = 1 << 6;
        /// With no float control to ask for it, compute shaders keep denormal singles, and the other stages flush
        /// them. Lavapipe sets the processor to flush only while it draws.
        const FLUSHES_ONLY_IN_DRAWS = 1 << 7;
        /// Only speed. A subgroup is one vector of a processor with coherent caches, so it needs no barrier to stay in
        /// step, and no access needs marking to be seen. That is how lavapipe runs.
        const COHERENT_VECTORS = 1 << 8;
        /// Only speed. Each access becomes a loop over the subgroup, and compile time grows with the square of their
        /// number. Seen on lavapipe. Accesses are written once for all of an invocation's lanes, and never widened.
        const SERIAL_ACCESSES = 1 << 9;
        /// Only speed. A vote or a ballot becomes such a loop too, and is slower than shuffles. Seen on lavapipe.
        const SLOW_VOTES = 1 << 10;
        /// Only speed. With no float control to ask for it, denormal singles are flushed by everything but minima,
        /// maxima and rounding up or down. Seen on NVIDIA's H100 and lavapipe 26. Without it, each operation is
/// flushed by hand.
        const FLUSHES_IN_ARITHMETIC = 1 << 11;
        /// `low < high` is true, NaN or not, where one is a constant and the other's sign would decide it. Seen on
        /// NVIDIA's H100.
        const COMPARES_NANS_BY_SIGN = 1 << 12;
        /// The inverse root of a double takes a NaN whose high half has no fraction for infinity. Seen on NVIDIA's H100.
        const MISSES_LOW_NANS = 1 << 13;
        /// A conversion to a half is dropped if the half is widened again. Seen on NVIDIA's H100.
        const DROPS_HALF_ROUNDING = 1 << 14;
        /// Arithmetic on singles gives one NaN, 0x7fffffff, where AMD's hands on its operand's. CUDA's manual says so
        /// of NVIDIA's GPUs. A result whose bits are looked at gets AMD's.
        const CANONICAL_NANS = 1 << 15;
        /// A subgroup's barrier waits for the whole workgroup, whose waves meet different numbers of them. Seen on
        /// lavapipe 22 and 26, whose subgroups are always in step. Only the barrier's ordering of memory is kept.
        const SUBGROUP_BARRIERS_WAIT = 1 << 20;
        /// Only speed. Device memory may be read and written at any address, as on the processors that lavapipe runs
        /// on. Without it, a misaligned access takes a branch and moves one byte at a time.
        const IGNORES_ALIGNMENT = 1 << 16;
    }
}

impl Quirks {
    /// All that have been seen on some version of lavapipe.
    pub const LAVAPIPE: Self = Self::CUTS_LOOPS
        .union(Self::ENDS_WORKGROUPS_EARLY)
        .union(Self::FENCES_WAIT)
        .union(Self::HELPERS_LOAD_ZERO)
        .union(Self::FOLDS_ZEROS)
        .union(Self::MISROUNDS_DOUBLES)
        .union(Self::CONFUSES_ZEROS)
        .union(Self::FLUSHES_ONLY_IN_DRAWS)
        .union(Self::COHERENT_VECTORS)
        .union(Self::SERIAL_ACCESSES)
        .union(Self::SUBGROUP_BARRIERS_WAIT)
        .union(Self::IGNORES_ALIGNMENT)
        .union(Self::SLOW_VOTES);

    /// Those of NVIDIA's own driver.
    pub const NVIDIA: Self = Self::FLUSHES_IN_ARITHMETIC
        .union(Self::COMPARES_NANS_BY_SIGN)
        .union(Self::MISSES_LOW_NANS)
        .union(Self::DROPS_HALF_ROUNDING)
        .union(Self::CANONICAL_NANS);
}
