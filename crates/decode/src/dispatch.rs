//! From the compute registers and a dispatch packet to a [`Dispatch`].

use crate::decoder::Decoder;
use memory::Span;
use operations::{Cause, Dispatch, Groups, Operation};
use pm4::registers::*;
use shader_translate::trace::{
    GWS_RESOURCES, IdRange, ORDERED_TURNS, SYNC_OFFSET, TraceArenas, TraceInput, Traced, Unbounded,
};
use shader_translate::{ComputeStage, Config, Ordering, Stage, WaveSize};
use std::array::from_fn;

const USER_DATA: usize = ComputeStage::LAST_GROUP as usize;
const MOST_THREADS: u64 = 1024;
const MOST_LDS_BYTES: u32 = 64 << 10;
const LDS_GRANULE: u32 = 512;
const SCRATCH_GRANULE: u32 = 1024;

/// The compute program that a queue's registers describe, with the grid that a packet gives it.
#[derive(Clone, Debug)]
pub struct Pipeline {
    config: Config,
    first_group: [u32; 3],
    groups: Groups,
}

impl Pipeline {
    /// `groups` is the packet's own: the id past the last workgroup, or thread, on each axis.
    /// An empty grid has no pipeline, whatever the registers hold.
    fn decode(cx: &mut Decoder<'_>, groups: Groups, initiator: u32) -> Result<Option<Self>, Cause> {
        use COMPUTE_DISPATCH_INITIATOR::*;
        use COMPUTE_NUM_THREAD_X::*;
        let sizes: [u32; 3] = from_fn(|axis| cx.registers.get(COMPUTE_NUM_THREAD_X.at(axis)));
        let threads = sizes.map(|size| NUM_THREAD_FULL.get(size));
        let starts = !FORCE_START_AT_000.is_set(initiator);
        let mut first_group = from_fn(|axis| if starts { cx.registers.get(COMPUTE_START_X.at(axis)) } else { 0 });
        let (in_threads, partial) = (USE_THREAD_DIMENSIONS.is_set(initiator), PARTIAL_TG_EN.is_set(initiator));
        let mut partial_threads = [0; 3];
        let ordered = if ORDERED_APPEND_MODE.is_set(initiator) { Ordering::Workgroups } else { Ordering::Waves };
        let ordering = ORDERED_APPEND_ENBL.is_set(initiator).then_some(ordered);
        let ends = match groups {
            Groups::Direct(ends) => Some(ends),
            // The program needs to know such a grid, so it cannot be left for the device to read.
            Groups::Indirect(address) if in_threads || partial || ordering.is_some() || first_group != [0; 3] => {
                Some(cx.read_array(address)?)
            }
            Groups::Indirect(address) => cx.memory.require_mapped(address.span(12)).map(|()| None)?,
        };
        let mut groups = groups;
        if let Some(mut ends) = ends {
            for axis in 0..3 {
                let full = threads[axis].max(1);
                if in_threads {
                    partial_threads[axis] = ends[axis] % full;
                    (first_group[axis], ends[axis]) = (first_group[axis] / full, ends[axis].div_ceil(full));
                } else if partial {
                    partial_threads[axis] = NUM_THREAD_PARTIAL.get(sizes[axis]).min(full) % full;
                }
            }
            let counts = from_fn(|axis| ends[axis].saturating_sub(first_group[axis]));
            if counts.contains(&0) {
                return Ok(None);
            }
            Groups::check(counts)?;
            groups = Groups::Direct(counts);
        }
        if !(1..=MOST_THREADS).contains(&threads.iter().map(|&count| u64::from(count)).product()) {
            let problem = format!("a workgroup has 1 to {MOST_THREADS} threads, not {threads:?}");
            return Err(Cause::register(COMPUTE_NUM_THREAD_X, sizes[0], problem));
        }
        if ordering == Some(Ordering::Waves) && partial_threads != [0; 3] {
            return Err(Cause::unsupported("ordering the waves of partial workgroups"));
        }
        let wave32 = cx.guest.family() == Family::Rdna && CS_W32_EN.is_set(initiator);
        let wave = if wave32 { WaveSize::Wave32 } else { WaveSize::Wave64 };
        Ok(Some(Self { config: config(cx, wave, [threads, partial_threads], ordering)?, first_group, groups }))
    }

    /// The spans that a traced dispatch may write, found without translating or running its program.
    pub fn dispatch_write_spans<'a>(
        traced: &Traced,
        arenas: &'a TraceArenas,
    ) -> Result<impl Iterator<Item = Span> + use<'a>, Unbounded> {
        operations::buffer_write_spans(traced, arenas)
    }

    /// How many threads a dispatch has whose packet gives `ends`.
    pub(crate) fn threads(cx: &mut Decoder<'_>, ends: [u32; 3], initiator: u32) -> Result<u64, Cause> {
        let Some(Self { config: Config { stage: Stage::Compute(stage), .. }, groups: Groups::Direct(counts), .. }) =
            Self::decode(cx, Groups::Direct(ends), initiator)?
        else {
            return Ok(0);
        };
        let along = |axis: usize| {
            let [full, partial] = [stage.threads[axis], stage.partial_threads[axis]].map(u64::from);
            u64::from(counts[axis] - 1) * full + if partial == 0 { full } else { partial }
        };
        Ok((0..3).map(along).product())
    }

    fn group_ids(&self) -> [IdRange; 3] {
        match self.groups {
            Groups::Direct(counts) => from_fn(|axis| IdRange::counted(self.first_group[axis], counts[axis])),
            Groups::Indirect(_) => [IdRange::ANY; 3],
        }
    }
}

fn config(
    cx: &Decoder<'_>,
    wave: WaveSize,
    [threads, partial_threads]: [[u32; 3]; 2],
    ordering: Option<Ordering>,
) -> Result<Config, Cause> {
    use COMPUTE_PGM_RSRC2::*;
    let (first, second) = (cx.registers.get(COMPUTE_PGM_RSRC1), cx.registers.get(COMPUTE_PGM_RSRC2));
    let lds_bytes = LDS_SIZE.get(second) * LDS_GRANULE;
    if lds_bytes > MOST_LDS_BYTES {
        return Err(Cause::register(COMPUTE_PGM_RSRC2, second, "a workgroup has at most 64 KiB of LDS"));
    }
    let shares = cx.guest.family() == Family::Rdna
        && wave.lanes() == 64
        && cx.registers.is_set(COMPUTE_PGM_RSRC3::SHARED_VGPR_CNT);
    let saturates_halves = cx.guest.family() == Family::Rdna && COMPUTE_PGM_RSRC1::FP16_OVFL.is_set(first);
    let own_vgprs = (COMPUTE_PGM_RSRC1::VGPRS.get(first) + 1) * 4;
    let wave_scratch = cx.registers.field(COMPUTE_TMPRING_SIZE::WAVESIZE) * SCRATCH_GRANULE;
    Ok(Config {
        isa: cx.guest.generation.isa(),
        wave,
        mode: Config::mode_from_rsrc1(first) | if saturates_halves { Config::FP16_OVFL } else { 0 },
        has_trap_handler: TRAP_PRESENT.is_set(second),
        first_shared_vgpr: u8::try_from(own_vgprs).ok().filter(|_| shares),
        lds_bytes,
        scratch_bytes: if SCRATCH_EN.is_set(second) { wave_scratch / wave.lanes() } else { 0 },
        stage: Stage::Compute(ComputeStage {
            threads: threads.map(|count| count as u16),
            partial_threads: partial_threads.map(|count| count as u16),
            user_sgprs: USER_SGPR.get(second).min(USER_DATA as u32) as u8,
            group_ids: [TGID_X_EN, TGID_Y_EN, TGID_Z_EN].map(|field| field.is_set(second)),
            group_info: TG_SIZE_EN.is_set(second),
            scratch_offset: SCRATCH_EN.is_set(second),
            ordering,
        }),
    })
}

/// Prepares a dispatch packet.
pub fn prepare(cx: &mut Decoder<'_>, groups: Groups, initiator: u32) -> Result<(), Cause> {
    let Some(pipeline) = Pipeline::decode(cx, groups, initiator)? else { return Ok(()) };
    let ids = pipeline.group_ids();
    let mut user_data = [0; USER_DATA + 6];
    user_data[..USER_DATA].copy_from_slice(cx.registers.values(COMPUTE_USER_DATA, USER_DATA));
    user_data[USER_DATA..].copy_from_slice([ids.map(|ids| ids.last), pipeline.first_group].as_flattened());
    let address = cx.registers.address(COMPUTE_PGM_LO, COMPUTE_PGM_HI);
    let program = cx.program(address, &pipeline.config, &user_data)?;
    let input = TraceInput { groups: ids, program_address: address.get(), ..Decoder::trace_input(&user_data) };
    let arguments = cx.trace(&program, &input)?;
    if COMPUTE_DISPATCH_INITIATOR::ORDERED_APPEND_ENBL.is_set(initiator) {
        cx.fill(Span::GDS.start + SYNC_OFFSET + 4 * u64::from(GWS_RESOURCES), 0, 4 * u64::from(ORDERED_TURNS))?;
    }
    let Pipeline { first_group, groups, .. } = pipeline;
    cx.push(Operation::Dispatch(Dispatch { program, arguments, first_group, groups }));
    Ok(())
}
