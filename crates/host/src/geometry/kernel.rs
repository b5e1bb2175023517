//! The kernels that feed and follow a draw's programs.

/// One entry point of the WGSL in `kernels/`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kernel {
    Plan,
    Scan,
    FindRestarts,
    CountRestarted,
    ListRestarted,
    Assemble,
    CutMesh,
    FillFromPatterns,
    CountSteps,
    PlanDraws,
    EmitSteps,
    EmitIndices,
    CountEmitted,
    ListEmitted,
    CountPrimitives,
    GatherPrimitives,
    Reserve,
    Resume,
}

macro_rules! module {
    ($($file:literal),*) => {
        concat!(include_str!("kernels/group.wgsl"), $(include_str!(concat!("kernels/", $file, ".wgsl"))),*)
    };
}

impl Kernel {
    /// Its module and its name there.
    pub const fn source(self) -> (&'static str, &'static str) {
        const RESTART: &str = module!("topology", "restart");
        const ASSEMBLE: &str = module!("topology", "assemble", "share");
        const TESSELLATE: &str = module!("partition", "domain", "tessellate");
        const EMITTED: &str = module!("emitted");
        const GATHER: &str = module!("gather");
        const STREAMOUT: &str = module!("streamout");
        match self {
            Self::Plan => (module!("plan"), "plan"),
            Self::Scan => (module!("scan"), "scan"),
            Self::FindRestarts => (RESTART, "find_restarts"),
            Self::CountRestarted => (RESTART, "count_restarted"),
            Self::ListRestarted => (RESTART, "list_restarted"),
            Self::Assemble => (ASSEMBLE, "assemble"),
            Self::CutMesh => (ASSEMBLE, "cut_mesh"),
            Self::FillFromPatterns => (ASSEMBLE, "fill_from_patterns"),
            Self::CountSteps => (TESSELLATE, "count_steps"),
            Self::PlanDraws => (TESSELLATE, "plan_draws"),
            Self::EmitSteps => (TESSELLATE, "emit_steps"),
            Self::EmitIndices => (TESSELLATE, "emit_indices"),
            Self::CountEmitted => (EMITTED, "count_emitted"),
            Self::ListEmitted => (EMITTED, "list_emitted"),
            Self::CountPrimitives => (GATHER, "count_primitives"),
            Self::GatherPrimitives => (GATHER, "gather_primitives"),
            Self::Reserve => (STREAMOUT, "reserve"),
            Self::Resume => (STREAMOUT, "resume"),
        }
    }
}
