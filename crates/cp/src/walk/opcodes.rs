//! Which code prepares each kind of packet.

use super::{Flow, Walk};
use decode::dispatch;
use decode::register_file::Internal;
use decode::statistics;
use operations::{Cause, Groups};
use pm4::packet::*;
use pm4::registers::{IA_MULTI_VGT_PARAM, VGT_INDEX_TYPE, VGT_LS_HS_CONFIG, VGT_NUM_INSTANCES, VGT_PRIMITIVE_TYPE};

/// The packet whose body is being decoded.
#[derive(Clone, Copy)]
pub(super) struct Packet<'a> {
    pub kind: Kind,
    words: &'a [u32],
}

impl<'a> Packet<'a> {
    #[inline]
    pub fn body(self) -> &'a [u32] {
        &self.words[1..]
    }

    /// The body after the dwords that every packet of its kind has.
    #[inline]
    pub fn data(self) -> &'a [u32] {
        &self.words[1 + self.kind.body()..]
    }

    pub fn invalid(self, problem: &'static str) -> Cause {
        Cause::packet(problem, self.words)
    }
}

impl Walk<'_> {
    /// Prepares one packet. If it fails, whatever it added is taken back, but not the registers that it set.
    #[inline]
    pub(super) fn packet(&mut self, header: Header, words: &[u32]) -> Result<Flow, Cause> {
        use Kind as K;
        let kind = header.kind().map_err(|problem| Cause::packet(problem, words))?;
        let packet = Packet { kind, words };
        let body = packet.body();
        let registers = &mut *self.cx.registers;
        match kind {
            // Work is ordered by its spans, so the guest's barriers and cache controls have nothing to do.
            K::SURFACE_SYNC | K::ACQUIRE_MEM => self.cx.barrier(),
            K::PFP_SYNC_ME | K::PRIME_UTCL2 => {}
            K::PREAMBLE_CNTL | K::SWITCH_BUFFER | K::FRAME_CONTROL => {}
            K::NOP => self.marker(body),
            K::WAIT_FOR_WRITE_CONFIRM | K::HDP_FLUSH | K::INVALIDATE_TLBS | K::INDIRECT_BUFFER_END => {}
            // These change how fast work runs, or what a profiler sees.
            K::SET_QUEUE_REG | K::PERFMON_CONTROL => {}
            // The layout of its report is not public. Titles go on with the buffer as they left it.
            K::GET_LOD_STATS => {}
            K::ATOMIC_GDS
            | K::DRAW_INDEX_MULTI_AUTO
            | K::SET_SH_REG_OFFSET
            | K::DISPATCH_TASKMESH_GFX
            | K::DISPATCH_DRAW_PREAMBLE
            | K::DISPATCH_DRAW => return Err(Cause::unsupported(format!("{kind:?}"))),

            K::SET_CONFIG_REG | K::SET_SH_REG | K::SET_SH_REG_INDEX | K::SET_CONTEXT_REG => self.set(packet)?,
            K::SET_CONTEXT_REG_INDEX | K::SET_UCONFIG_REG | K::SET_UCONFIG_REG_INDEX => self.set(packet)?,
            K::LOAD_CONFIG_REG | K::LOAD_SH_REG | K::LOAD_CONTEXT_REG | K::LOAD_UCONFIG_REG => {
                self.load_image(packet)?
            }
            K::LOAD_SH_REG_INDEX | K::LOAD_CONTEXT_REG_INDEX | K::LOAD_UCONFIG_REG_INDEX => self.load(packet)?,
            K::CONTEXT_REG_RMW => self.modify(packet)?,
            K::CLEAR_STATE => self.clear_state(packet)?,
            K::SET_CONTEXT_REG_INDIRECT => self.set(packet)?,
            K::REG_RMW => self.modify_any(packet)?,
            K::CONTEXT_PUSH => registers.push_context(),
            K::CONTEXT_POP => registers.pop_context(),
            K::CONTEXT_CONTROL => self.control_shadowing(body),
            K::SET_BASE => self.set_base(header, body),

            K::INDEX_BASE => registers.set_internal(Internal::IndexBase, INDEX_BASE::ADDRESS.wide(body)),
            K::INDEX_BUFFER_SIZE => {
                registers.set_internal(Internal::IndexBufferSize, INDEX_BUFFER_SIZE::INDICES.wide(body))
            }
            K::INDEX_ATTRIBUTES_INDIRECT => self.load_index_buffer(body)?,
            K::INDEX_TYPE => registers.set(VGT_INDEX_TYPE, INDEX_TYPE::VALUE.get(body)),
            K::NUM_INSTANCES => registers.set(VGT_NUM_INSTANCES, NUM_INSTANCES::INSTANCES.get(body)),
            K::DRAW_PREAMBLE => {
                registers.set(VGT_PRIMITIVE_TYPE, DRAW_PREAMBLE::PRIMITIVE_TYPE.get(body));
                registers.set(IA_MULTI_VGT_PARAM, DRAW_PREAMBLE::MULTI_VGT_PARAM.get(body));
                registers.set(VGT_LS_HS_CONFIG, DRAW_PREAMBLE::LS_HS_CONFIG.get(body));
            }
            K::DRAW_INDEX_AUTO | K::DRAW_INDEX_2 | K::DRAW_INDEX_OFFSET_2 | K::DRAW_INDEX_MULTI_INSTANCED => {
                self.draw_direct(packet)?;
            }
            K::DRAW_INDIRECT | K::DRAW_INDIRECT_MULTI_SHORT | K::DRAW_INDIRECT_MULTI | K::DRAW_INDIRECT_COUNT_MULTI => {
                self.draw_indirect(packet, false)?
            }
            K::DRAW_INDEX_INDIRECT
            | K::DRAW_INDEX_INDIRECT_MULTI_SHORT
            | K::DRAW_INDEX_INDIRECT_MULTI
            | K::DRAW_INDEX_INDIRECT_COUNT_MULTI => self.draw_indirect(packet, true)?,
            K::DISPATCH_MESH_INDIRECT_MULTI => self.draw_meshes(packet)?,
            K::OCCLUSION_QUERY => self.sum_occlusion(body)?,
            K::STRMOUT_BUFFER_UPDATE => self.update_streamout(packet)?,

            K::DISPATCH_DIRECT => {
                use DISPATCH_DIRECT::*;
                let ends = [DIM_X.get(body), DIM_Y.get(body), DIM_Z.get(body)];
                self.dispatch(Groups::Direct(ends), INITIATOR.get(body))?;
            }
            K::DISPATCH_INDIRECT => {
                use DISPATCH_INDIRECT::*;
                let groups = Groups::Indirect(self.dispatch_arguments(OFFSET.get(body)));
                self.dispatch(groups, INITIATOR.get(body))?;
            }
            K::DISPATCH_INDIRECT_ADDRESS => {
                use DISPATCH_INDIRECT_ADDRESS::*;
                self.dispatch(Groups::Indirect(ADDRESS.address(body)), INITIATOR.get(body))?;
            }

            K::WRITE_DATA => self.write_data(packet)?,
            K::COPY_DATA => self.copy_data(packet)?,
            K::DMA_DATA | K::CP_DMA => self.dma(packet)?,
            K::COND_WRITE => self.write_if(packet)?,
            K::ATOMIC_MEM => return self.atomic(packet),
            K::MEM_SEMAPHORE | K::MEM_SEMAPHORE_GFX7 => return self.semaphore(packet),

            K::EVENT_WRITE => self.event(packet)?,
            K::EVENT_WRITE_EOP | K::RELEASE_MEM => {
                self.cx.barrier();
                self.release(packet)?
            }
            K::EVENT_WRITE_EOS => self.end_of_shader(packet)?,

            K::INDIRECT_BUFFER | K::INDIRECT_BUFFER_CONST => return Ok(Self::jump(body)),
            K::COND_INDIRECT_BUFFER => return self.branch(packet),
            K::COND_EXEC => return self.execute_if(body),
            K::PRED_EXEC if PRED_EXEC::DEVICE_SELECT.get(body) & 1 == 0 => {
                return Ok(Flow::Skip(PRED_EXEC::DWORDS.get(body) as usize));
            }
            K::PRED_EXEC => {}
            K::SET_PREDICATION | K::SET_PREDICATION_GFX7 => self.set_predication(packet)?,
            K::WAIT_REG_MEM | K::WAIT_REG_MEM64 => return self.wait(packet),
            K::REWIND => return self.rewind(packet),

            K::DUMP_CONST_RAM if DUMP_CONST_RAM::INCREMENT_CE.is_set(body) => {
                self.constant_ram(packet)?;
                return self.count(packet);
            }
            K::LOAD_CONST_RAM | K::WRITE_CONST_RAM | K::DUMP_CONST_RAM => self.constant_ram(packet)?,
            K::INCREMENT_CE_COUNTER
            | K::INCREMENT_DE_COUNTER
            | K::WAIT_ON_CE_COUNTER
            | K::WAIT_ON_DE_COUNTER_DIFF
            | K::SET_CE_DE_COUNTERS => return self.count(packet),
        }
        Ok(Flow::Next)
    }

    #[inline]
    fn dispatch(&mut self, groups: Groups, initiator: u32) -> Result<(), Cause> {
        dispatch::prepare(&mut self.cx.decoder(), groups, initiator)?;
        // A packet that read too early is prepared again, and must count once.
        if self.cx.registers.counts_statistics() && self.cx.reads.unsettled.is_none() {
            statistics::count_dispatch(&mut self.cx.decoder(), groups, initiator)?;
        }
        Ok(())
    }
}
