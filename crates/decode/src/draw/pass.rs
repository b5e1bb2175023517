//! One of the host draws that stand for a draw which no host can make at once.

use crate::register_file::RegisterFile;
use pm4::registers::*;

/// The registers that differ from the guest's, with which it is an ordinary draw. Later entries replace earlier ones.
#[derive(Clone, Debug, Default)]
pub(super) struct Pass(Vec<(Register, u32)>);

impl Pass {
    pub fn set(&mut self, register: Register, value: u32) {
        self.0.push((register, value));
    }

    /// Sets its registers, and gives the pass that puts them back.
    pub fn apply(&self, registers: &mut RegisterFile) -> Self {
        let before = Self(self.0.iter().map(|&(register, _)| (register, registers.get(register))).collect());
        for &(register, value) in &self.0 {
            registers.set(register, value);
        }
        before
    }

    /// Has it write no depth and count no samples, which another pass does.
    pub fn leave_depth_and_counts(&mut self, registers: &RegisterFile) {
        self.set(DB_DEPTH_CONTROL, registers.get(DB_DEPTH_CONTROL) & !DB_DEPTH_CONTROL::Z_WRITE_ENABLE.mask());
        self.set(DB_COUNT_CONTROL, 0);
    }

    /// Has it draw only front faces, or only back faces.
    pub fn keep_face(&mut self, registers: &RegisterFile, is_back: bool) {
        let culled = if is_back { PA_SU_SC_MODE_CNTL::CULL_FRONT } else { PA_SU_SC_MODE_CNTL::CULL_BACK };
        self.set(PA_SU_SC_MODE_CNTL, registers.get(PA_SU_SC_MODE_CNTL) | culled.mask());
    }
}
