//! Finding the code that a program jumps to, and knowing when that still holds.

use std::sync::Arc;

use shader_translate::link::{CodeMemory, Run, link};
use shader_translate::trace::TraceMemory;
use shader_translate::{Code, Error, Isa, Program};

use crate::{code, config};

/// Some words at each of some addresses.
struct Pieces(Vec<(u64, Vec<u32>)>);

impl Pieces {
    fn from(&self, address: u64) -> &[u32] {
        let mut rests =
            self.0.iter().filter_map(|(start, words)| words.get(address.checked_sub(*start)? as usize / 4..));
        rests.next().unwrap_or_default()
    }
}

impl TraceMemory for Pieces {
    fn read(&mut self, address: u64, words: &mut [u32]) -> bool {
        self.from(address).get(..words.len()).map(|found| words.copy_from_slice(found)).is_some()
    }
}

impl CodeMemory for Pieces {
    type Error = Error;

    fn code(&mut self, address: u64, entries: &[u32]) -> Result<Vec<u32>, Error> {
        Code::read_from(Isa::Gfx10_3, entries, |offset, wanted| {
            wanted.iter_mut().zip(self.from(address + 4 * u64::from(offset))).map(|(to, from)| *to = *from).count()
        })
    }

    fn holds(&mut self, address: u64, words: &[u32]) -> bool {
        self.from(address).starts_with(words)
    }
}

fn linked(text: &str, user_data: &[u32], memory: &mut Pieces) -> Arc<Program> {
    let run = Run { user_data, ..Run::default() };
    link(code(text).words, &run, memory, |code| Program::new(code, config()).map(Arc::new)).unwrap()
}

const CALL_AND_STORE: &str = "s_swappc_b64 s[0:1], s[0:1]\n buffer_store_dword v4, off, s[4:7], 0";

fn fetch_shader(number: u32) -> Vec<u32> {
    code(&format!("v_mov_b32 v4, {number}\n s_setpc_b64 s[0:1]")).words
}

#[test]
fn a_fetch_shader_is_inlined_with_no_check_left_and_is_part_of_the_hash() {
    let program = linked(CALL_AND_STORE, &[0x1000, 0], &mut Pieces(vec![(0x1000, fetch_shader(0x1234))]));
    assert_eq!((program.user_data_of_jumps(), program.code().subroutines[0].words.len()), (0b11, 3));
    assert_ne!(program.code().hash(), code(CALL_AND_STORE).hash());
    let ir = program.ir().to_string();
    assert!(ir.contains("0x1234") && !ir.contains("Fault") && !ir.contains("ProgramAddress"), "{ir}");
}

#[test]
fn a_program_serves_wherever_the_same_fetch_shader_lies_and_for_no_other() {
    let memory = &mut Pieces(vec![(0x1000, fetch_shader(7)), (0x2000, fetch_shader(7)), (0x3000, fetch_shader(8))]);
    let program = linked(CALL_AND_STORE, &[0x1000, 0], memory);
    let serves = [0x1000, 0x2000, 0x3000, 0x4000]
        .map(|low| program.is_linked_for(&Run { user_data: &[low, 0], ..Run::default() }, memory));
    assert_eq!(serves, [true, true, false, false]);
}

#[test]
fn a_program_is_linked_again_once_its_table_holds_another_function() {
    let text = format!("s_lshl_b32 s10, s8, 3\n s_load_dwordx2 s[0:1], s[0:1], s10\n{CALL_AND_STORE}");
    let functions = (1..4).map(|n| (0x100_0000 * u64::from(n), fetch_shader(n)));
    let memory =
        &mut Pieces([(0x100, vec![0x100_0000, 0, 0, 0, 0x200_0000, 0])].into_iter().chain(functions).collect());
    let (program, run) = (linked(&text, &[0x100, 0], memory), Run { user_data: &[0x100, 0], ..Run::default() });
    assert!(program.code().subroutines.len() == 2 && program.is_linked_for(&run, memory));
    memory.0[0].1[2] = 0x300_0000;
    assert!(!program.is_linked_for(&run, memory));
}
